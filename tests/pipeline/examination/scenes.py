"""Looks whose pictures show drawn people."""

from dataclasses import replace

import numpy as np

from skysweep.footage.video.files import encode_jpeg
from skysweep.lab.simulate.body import random_body
from skysweep.lab.simulate.figures import Sun, draw_body, random_projection
from skysweep.lab.simulate.ground import draw_ground
from skysweep.pipeline.examination.examiner import Examiner
from skysweep.search.incidents.feature import feature_collection
from skysweep.search.media.crops import crop_picture

_SUN = Sun(120, 45, 0.5)
_GROUND = draw_ground(300, 300, 0.03, np.random.default_rng(0), _SUN, [(150, 150)])


def portrait(action, swing=1.0, metres_per_pixel=0.03, seed=3):
    image, rng = _GROUND.copy(), np.random.default_rng(seed)
    body = random_body(
        rng, action, (30, 30, 220), heading_deg=100 if action in ("lying", "sitting") else 170, swing=swing
    )
    return crop_picture(
        image, draw_body(image, body, 150, 165, random_projection(metres_per_pixel, 40, rng), _SUN)
    )


def grey(level):
    return encode_jpeg(np.full((90, 90, 3), level, np.uint8))


def showing(looks, *pictures):
    """The looks, with these pictures in turn."""
    for index, look in enumerate(looks):
        picture = pictures[index % len(pictures)]
        yield replace(look, sightings=[replace(each, picture=picture) for each in look.sightings])


def by_brightness(picture):
    """An opinion that believes in white pictures and doubts black ones."""
    return 0.3 if picture.mean() > 128 else -4.0


def examined(store, opinion=None):
    """Every incident's properties, in the order of the queue."""
    Examiner(store, 0.7, opinion).finish()
    return [each["properties"] for each in feature_collection(store.incidents())["features"]]
