"""Keeps the parameter sets that a decoder needs at each keyframe, which a stream need send only once."""

import av

from skysweep.footage.video.decoder import open_decoder
from skysweep.footage.video.reader import Codec

_START_CODE = b"\0\0\1"
_SET_TYPES = {"h264": {7, 8}, "hevc": {32, 33, 34}}

CODECS = frozenset(_SET_TYPES)


class ParameterSets:
    """Follows one H.264 or H.265 stream."""

    def __init__(self, name: str, extradata: bytes) -> None:
        self._name = name
        self._codec: Codec | None = None
        self.replace(extradata)

    def replace(self, extradata: bytes) -> None:
        """Take sets that came apart from the video, as in RTMP."""
        self._length_prefixed = extradata.startswith(b"\1")
        self._extradata = extradata
        self._by_type: dict[int, bytes] = {}
        self._collect(extradata)

    def invalidate(self) -> None:
        """Decode the next keyframe to be sure, as after an encoder's restart."""
        self._codec = None

    def codec_at(self, keyframe: bytes) -> Codec | None:
        """The codec that decodes from this keyframe on, or None if the sets so far are not enough."""
        self._collect(keyframe)
        if self._codec is None or self._codec.extradata != self._extradata:
            self._codec = self._measure(keyframe)
        return self._codec

    def _collect(self, data: bytes) -> None:
        if self._length_prefixed:
            return
        found: dict[int, bytes] = {}
        for unit in filter(None, data.split(_START_CODE)[1:]):
            kind = unit[0] & 0x1F if self._name == "h264" else unit[0] >> 1 & 0x3F
            if kind in _SET_TYPES[self._name]:
                found[kind] = found.get(kind, b"") + b"\0" + _START_CODE + unit.rstrip(b"\0")
        self._by_type |= found
        self._extradata = b"".join(units for _, units in sorted(self._by_type.items()))

    def _measure(self, keyframe: bytes) -> Codec | None:
        """One decode gives the picture's size, and proves that the sets are complete."""
        context = open_decoder(Codec(self._name, self._extradata, 0, 0))
        context.flags2 |= av.codec.context.Flags2.show_all  # A recovery point is not a whole picture.
        try:
            frames = [*context.decode(av.Packet(keyframe)), *context.decode(None)]
        except av.FFmpegError:
            return None
        return Codec(self._name, self._extradata, frames[0].width, frames[0].height) if frames else None
