"""The messages of the packet log. docs/reference/formats.md is their specification."""

from typing import Annotated, Any, Literal

import msgpack
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from skysweep.core.errors import InputError
from skysweep.footage.video.reader import Codec, Packet
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose

FORMAT_VERSION = 1
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_NAME_LENGTH = 128

_MAX_SECONDS = 1e10
_MAX_SIDE_PX = 16_384


def check_name(name: str) -> str:
    """Raise `ValueError` unless `name` can be a drone's or a recording's id."""
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"an id is 1 to {MAX_NAME_LENGTH} printable characters")
    return name


Name = Annotated[str, AfterValidator(check_name)]


def recording_key(recording_id: str, edition: str) -> str:
    return f"{recording_id}~{edition}" if edition else recording_id


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Recording(_Model):
    """One unbroken video from one drone: a file, a photo or a connection."""

    drone: Name
    id: Name
    source: str = Field(max_length=1024)
    """This is shown to people, so it never holds credentials."""
    started_at: float = Field(ge=0, lt=_MAX_SECONDS)
    """The Unix time at which `video_time_s` is 0."""
    clock: Literal["capture", "arrival"] = "capture"
    """With `arrival`, the frames were taken an unknown few seconds before their times."""
    optics: Optics = Optics()
    simulated: bool = False
    edition: str = Field("", max_length=64)
    """A file that is sent again under a new edition is analysed again, in place of the last."""
    telemetry_grade: int = Field(0, ge=0)
    """Higher for telemetry that places people better. An edition never replaces one of a higher grade."""

    @property
    def key(self) -> str:
        """Identifies this edition of the recording."""
        return recording_key(self.id, self.edition)


class Chunk(_Model):
    """A short run of packets with the poses round them. Only the first packet may be a keyframe."""

    kind: Literal["chunk"] = "chunk"
    recording: Recording
    sequence: int = Field(ge=0)
    codec: Codec
    packets: list[Packet]
    poses: list[Pose]
    """The poses that came with the video, timed as its packets are."""
    last: bool = False
    damage: str | None = Field(None, max_length=1024)
    """Why a file could not be read to its end, on its last chunk."""

    @model_validator(mode="after")
    def _check_ranges(self) -> "Chunk":
        if not all(0 <= side <= _MAX_SIDE_PX for side in (self.codec.width_px, self.codec.height_px)):
            raise ValueError("the picture size is out of range")
        if any(abs(packet.video_time_s) > _MAX_SECONDS or not packet.data for packet in self.packets):
            raise ValueError("a packet is empty, or its time is out of range")
        return self

    @property
    def drone(self) -> str:
        return self.recording.drone

    @property
    def start_s(self) -> float:
        """The earliest time in it; 0 if it has no packets."""
        return min((packet.video_time_s for packet in self.packets), default=0.0)

    @property
    def starts_at_keyframe(self) -> bool:
        return bool(self.packets) and self.packets[0].keyframe


class PoseReport(_Model):
    """Poses that travel apart from the video, timed in Unix time by the clock that times the video."""

    kind: Literal["poses"] = "poses"
    drone: Name
    poses: list[Pose]


class UnreadFile(_Model):
    """A file of a memory card that could not be sent, for the operation's list of what was not analysed."""

    kind: Literal["unread"] = "unread"
    drone: Name
    source: str = Field(max_length=1024)
    reason: str = Field(max_length=1024)
    has_twin: bool = False


Message = Chunk | PoseReport | UnreadFile
_KINDS: dict[object, type[Message]] = {"chunk": Chunk, "poses": PoseReport, "unread": UnreadFile}


def encode(message: Message) -> bytes:
    fields = {"version": FORMAT_VERSION, **dict(message)}
    packed: bytes = msgpack.packb(fields, default=_plain, strict_types=True)
    if len(packed) > MAX_MESSAGE_BYTES:
        raise InputError(f"drone {message.drone}: a frame is over the {MAX_MESSAGE_BYTES >> 20} MiB limit")
    return packed


def _plain(value: Any) -> object:
    """Turns a record into a map with no unknowns, so that a later version can add fields."""
    if isinstance(value, BaseModel):
        return {name: each for name, each in value if each is not None}
    if hasattr(value, "_asdict"):
        return {name: each for name, each in value._asdict().items() if each is not None}
    return list(value)


def decode(packed: bytes) -> Message:
    """Read a message, or raise `InputError` saying what is wrong with it."""
    try:
        fields = msgpack.unpackb(packed)
    except (ValueError, TypeError) as error:
        raise InputError("a message is not MessagePack, or is cut off") from error
    version = fields.get("version") if isinstance(fields, dict) else None
    if version != FORMAT_VERSION:
        raise InputError(f"a message has format version {version!r:.20}, not {FORMAT_VERSION}")
    if (kind := _KINDS.get(str(fields.get("kind")))) is None:
        raise InputError(f"a message is of the unknown kind {fields.get('kind')!r:.20}")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"a message's {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
