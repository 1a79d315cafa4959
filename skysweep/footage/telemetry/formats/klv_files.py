"""Recorded KLV: a file of bare packets, or a video's data stream."""

import math
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.klv import KEY_TAIL, KlvDecoder
from skysweep.footage.telemetry.plausible import clean_track
from skysweep.footage.telemetry.record import MAX_POSES, Telemetry, TelemetryFormat, open_telemetry, too_many
from skysweep.geo.pose import Column, Columns, Pose, to_columns

_BLOCK_BYTES = 2**16
_MAX_JITTER_S = 1.0


class KlvRecording:
    """Decodes one stream from labelled pieces. Until `timed`, a pose's `time_s` is the label of its piece."""

    def __init__(self, pieces: Iterable[tuple[float, bytes]], path: Path) -> None:
        self._path, self._decoder, self._stamps = path, KlvDecoder(), array("d")
        self.columns: Columns = to_columns(self._poses(pieces))
        self.stamps: Column = np.array(self._stamps)
        """Unix times by the sender's clock, or NaN."""
        rejected = self._decoder.rejected
        self._notes = [f"packets rejected for a bad checksum or length: {rejected}"] if rejected else []
        if "latitude" not in self.columns:
            cause = "no KLV packet has a position" if len(self.stamps) else "no valid MISB ST 0601 packet"
            raise InputError("; ".join([f"{path}: {cause}", *self._notes]))

    def _poses(self, pieces: Iterable[tuple[float, bytes]]) -> Iterator[Pose]:
        for label, data in pieces:
            for reading in self._decoder.read(data, label):
                self._stamps.append(reading.taken_at or math.nan)
                yield reading.pose
            if len(self._stamps) > MAX_POSES:
                raise too_many(self._path, "KLV packets that a file")

    def timed(self, times_s: Column, started_at: float | None) -> Telemetry:
        poses, notes = clean_track(self.columns | {"time_s": times_s.round(6)})
        model, serial, notes = self._decoder.sensor, self._decoder.tail_number, self._notes + notes
        return Telemetry(poses, started_at, camera_model=model, serial=serial, notes=notes, source="KLV")

    def beside_video(self, shown_s: Column, exact: bool) -> Telemetry:
        """Times the poses by `shown_s`, each packet's video time, which is only a guess unless `exact`."""
        offsets = self.stamps - shown_s
        if np.isnan(offsets).all():
            return self.timed(shown_s, None)
        started_at = float(np.nanmedian(offsets))
        # The sender's stamps are smoother than the multiplexer, unless its clock jumps or stands still.
        steady = (np.abs(offsets - started_at) < _MAX_JITTER_S).all() and (np.diff(self.stamps) > 0).all()
        shared = bool((np.diff(shown_s) == 0).any())
        if steady and (shared or not exact):
            return self.timed(self.stamps - started_at, started_at)
        return self.timed(shown_s, float(offsets[~np.isnan(offsets)][0]))


def read_klv(path: Path) -> Telemetry:
    """A pose for each packet, timed from the first by the packets' own stamps."""
    with open_telemetry(path) as file:
        blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
        recording = KlvRecording(((0.0, block) for block in blocks), path)
    if np.isnan(recording.stamps).all():
        raise InputError(f"{path}: no KLV packet has a time stamp")
    started_at = float(np.nanmin(recording.stamps))
    return recording.timed(recording.stamps - started_at, started_at)


FORMAT = TelemetryFormat("a .klv file", (".klv", ".bin"), lambda start: KEY_TAIL in start, read_klv)
