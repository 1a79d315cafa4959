"""The messages of the packet log. docs/packet-log.md is their specification."""

from typing import Annotated

import msgpack
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from skysweep.errors import InputError
from skysweep.telemetry.pose import Pose
from skysweep.video.reader import Codec, Packet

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


class Recording(BaseModel):
    """One unbroken video from one drone."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    drone: Name
    id: Name
    source: str = Field(max_length=1024)
    started_at: float = Field(ge=0, lt=_MAX_SECONDS)
    simulated: bool = False


class Chunk(BaseModel):
    """A short run of packets with the poses round them. Only the first packet may be a keyframe."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    recording: Recording
    sequence: int = Field(ge=0)
    codec: Codec
    packets: list[Packet]
    poses: list[Pose]
    last: bool = False

    @model_validator(mode="after")
    def _check_ranges(self) -> "Chunk":
        if not all(0 <= side <= _MAX_SIDE_PX for side in (self.codec.width_px, self.codec.height_px)):
            raise ValueError("the picture size is out of range")
        if any(abs(packet.video_time_s) > _MAX_SECONDS or not packet.data for packet in self.packets):
            raise ValueError("a packet is empty, or its time is out of range")
        return self

    @property
    def starts_at_keyframe(self) -> bool:
        return bool(self.packets) and self.packets[0].keyframe

    def encode(self) -> bytes:
        """The message's bytes."""
        fields = self.model_dump(exclude={"codec", "packets", "poses"})
        fields["codec"] = self.codec._asdict()
        fields["packets"] = [packet._asdict() for packet in self.packets]
        fields["poses"] = [pose._asdict() for pose in self.poses]
        message: bytes = msgpack.packb({"version": FORMAT_VERSION, **fields})
        if len(message) > MAX_MESSAGE_BYTES:
            raise InputError(
                f"{self.recording.source}: a frame is over the {MAX_MESSAGE_BYTES >> 20} MiB limit"
            )
        return message

    @classmethod
    def decode(cls, message: bytes) -> "Chunk":
        """Read a message, or raise `InputError` saying what is wrong with it."""
        try:
            fields = msgpack.unpackb(message)
        except (ValueError, TypeError) as error:
            raise InputError("a message is not MessagePack, or is cut off") from error
        version = fields.get("version") if isinstance(fields, dict) else None
        if version != FORMAT_VERSION:
            raise InputError(f"a message has format version {version!r:.20}, not {FORMAT_VERSION}")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"a message's {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
