"""Finds the sightings of a file's earlier edition in the frames of the new one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skysweep.pipeline.analysis.frames import Frame
from skysweep.pipeline.analysis.picker import SAME_FRAME_S
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.search.media.crops import crop_picture
from skysweep.search.store.editions import EarlierRun
from skysweep.vision.boxes import areas, intersections

_SAME_BOX_OVERLAP = 0.4
"""Of their union. The editions may detect at different scales, and so box one person a little differently."""


def with_earlier_runs(look: Look, frame: Frame, earlier: Sequence[EarlierRun]) -> Look:
    """Each run whose best sighting was in this frame is tied to the same box, which is added if need be."""
    sightings = list(look.sightings)
    for run in (each for each in earlier if abs(each.best.video_time_s - look.video_time_s) < SAME_FRAME_S):
        old = np.array([run.best.box], np.float32)
        boxes = np.array([each.box for each in sightings], np.float32).reshape(-1, 4)
        shared = intersections(old, boxes)[0]
        overlaps = shared / (areas(old) + areas(boxes) - shared)
        if overlaps.max(initial=0) >= _SAME_BOX_OVERLAP:
            index = int(overlaps.argmax())
        else:
            centre = np.array(run.best.box, np.float64).reshape(2, 2).mean(0, keepdims=True)
            fix = frame.view.locate(centre)[0] if frame.view else None
            index = len(sightings)
            sightings.append(
                Sighting(run.best.box, run.best.score, fix, crop_picture(frame.image, run.best.box))
            )
        replaces = (*sightings[index].replaces, (run.incident, run.key))
        sightings[index] = replace(sightings[index], replaces=replaces)
    return replace(look, sightings=sightings)
