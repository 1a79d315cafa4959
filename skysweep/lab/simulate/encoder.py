"""Writes H.264 video as a drone does: regular keyframes, and frames in the order shown."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from skysweep.core.types import Image

_TICKS_PER_S = 90_000
# Quality 20 keeps the faint detail that fog and darkness leave; the preset keeps rendering short.
_FINE = {"preset": "ultrafast", "crf": "20"}


class H264Writer:
    """A context manager. The file is removed if its block fails, so that no half video is left."""

    def __init__(
        self,
        path: Path,
        size_px: tuple[int, int],
        frame_rate: float,
        keyframe_interval_s: float = 1.0,
        bit_rate_mbit_s: float | None = None,
    ) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._container = av.open(path, "w")
        options = {"bf": "0", "sc_threshold": "0", "g": str(max(round(keyframe_interval_s * frame_rate), 1))}
        if bit_rate_mbit_s is None:
            options |= _FINE
        else:  # This preset has a drone's entropy coding and deblocking, so it costs as much to decode.
            rate = f"{bit_rate_mbit_s}M"
            options |= {"preset": "veryfast", "b": rate, "maxrate": rate, "bufsize": rate}
        stream = self._container.add_stream("libx264", Fraction(frame_rate).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height = size_px
        # Subsampled colour needs even sides.
        encoder.pix_fmt = "yuv444p" if encoder.width % 2 or encoder.height % 2 else "yuv420p"
        encoder.time_base, encoder.thread_count = Fraction(1, _TICKS_PER_S), 1
        self._stream = stream

    def write(self, image: Image, time_s: float) -> None:
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame.pts, frame.time_base = round(time_s * _TICKS_PER_S), Fraction(1, _TICKS_PER_S)
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._container:
            if error_type is None:
                self._container.mux(self._stream.encode(None))
        if error_type is not None:
            self._path.unlink(missing_ok=True)
