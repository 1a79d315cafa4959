"""Follows sightings that have no position from frame to frame, in pixels."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from skysweep.geo.camera import Points
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.search.incidents.track import Deviation, PixelTrack
from skysweep.search.tracking.matching import assign_allowed

_LOST_AFTER_S = 10.0
_GATE_SIZES = 0.8
_GATE_SIZES_A_SECOND = 1.2
_MAX_GATE_S = 3.0
_BLIND_GATE_FRAMES = 0.25
"""With the camera's motion unknown, the share of the frame that the ground may have moved by."""


def _centre(sighting: Sighting) -> tuple[float, float]:
    x0, y0, x1, y1 = sighting.box
    return (x0 + x1) / 2, (y0 + y1) / 2


def _size_px(sighting: Sighting) -> float:
    x0, y0, x1, y1 = sighting.box
    return max(x1 - x0, y1 - y0, 1.0)


def _pair(values: Points) -> tuple[float, float]:
    return float(values[0]), float(values[1])


def carry(tracks: Sequence[PixelTrack], look: Look) -> list[PixelTrack]:
    """Drop the tracks that are lost, and move the rest with the ground into this frame."""
    kept = [each for each in tracks if abs(look.video_time_s - each.video_time_s) <= _LOST_AFTER_S]
    if look.motion is not None:
        turn, shift = look.motion[:, :2], look.motion[:, 2]
        for track in kept:
            track.ground_pixel = _pair(turn @ track.ground_pixel + shift)
            track.velocity_px_s = _pair(turn @ track.velocity_px_s)
            track.size_px *= math.hypot(*turn[0])
    return kept


def match_unlocated(
    look: Look,
    sightings: Sequence[Sighting],
    tracks: Sequence[PixelTrack],
    is_allowed: Callable[[int, int], bool],
) -> dict[int, int]:
    """Match the indices of `sightings` to those of `tracks`."""
    if not sightings or not tracks:
        return {}
    centres = np.array([_centre(sighting) for sighting in sightings])
    sizes_px = np.array([_size_px(sighting) for sighting in sightings])
    scores = np.array([sighting.score for sighting in sightings])
    gains = np.empty((len(sightings), len(tracks)))
    for column, track in enumerate(tracks):
        elapsed_s = min(abs(look.video_time_s - track.video_time_s), _MAX_GATE_S)
        gate_px = track.size_px * (_GATE_SIZES + _GATE_SIZES_A_SECOND * elapsed_s)
        if look.motion is None:
            gate_px = max(gate_px, _BLIND_GATE_FRAMES * max(look.size_px) * min(elapsed_s, 1.0))
        walked_on = np.add(track.ground_pixel, np.multiply(track.velocity_px_s, elapsed_s))
        # They walked on, or stopped, or the pilot keeps them at one place in the picture.
        guesses = np.array([walked_on, track.ground_pixel, track.pixel])
        costs = np.linalg.norm(centres[:, None] - guesses, axis=-1) / gate_px + [0.0, 0.1, 0.3]
        resized = np.abs(np.log(sizes_px / track.size_px))
        gains[:, column] = (1 - costs.min(1) - 0.5 * resized) * np.sqrt(scores * track.score)
    return assign_allowed(gains, is_allowed)


def deviation(look: Look, sighting: Sighting, track: PixelTrack) -> Deviation:
    """Measure from where the person stood or where they would have walked to, whichever is nearer."""
    elapsed_s = abs(look.video_time_s - track.video_time_s)
    gap_px = complex(*_centre(sighting)) - complex(*track.ground_pixel)
    distance_px = min(abs(gap_px), abs(gap_px - complex(*track.velocity_px_s) * elapsed_s))
    size_px = track.size_px
    return Deviation(distance_px, _GATE_SIZES * size_px, _GATE_SIZES_A_SECOND * size_px, elapsed_s)


def follow(look: Look, sighting: Sighting, incident: int, run: str, before: PixelTrack | None) -> PixelTrack:
    """Continue the track `before` with this sighting, or start one."""
    centre = _centre(sighting)
    after = PixelTrack(
        incident=incident,
        run=run,
        video_time_s=look.video_time_s,
        pixel=centre,
        ground_pixel=centre,
        size_px=_size_px(sighting),
        score=max(sighting.score, before.score if before else 0.01),
    )
    if before is not None:
        elapsed_s = max(look.video_time_s - before.video_time_s, 0.3)
        measured = np.subtract(centre, before.ground_pixel) / elapsed_s
        after.velocity_px_s = _pair(0.7 * measured + 0.3 * np.array(before.velocity_px_s))
    return after
