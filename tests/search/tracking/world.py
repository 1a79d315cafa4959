"""Looks as a detector would give them, from drones with the errors of real ones."""

from dataclasses import dataclass, replace

import numpy as np

from skysweep.core.settings.search import SearchSettings
from skysweep.footage.transport.messages import Recording
from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.ground import FlatGround
from skysweep.geo.pose import Pose
from skysweep.geo.view import Errors, View
from skysweep.search.incidents.feature import feature_collection
from skysweep.search.incidents.looks import FrameLocation, Look, Sighting
from skysweep.search.tracking.merger import Merger
from skysweep.vision.types import Weather

CLEAR = Weather(0, 0, 0, 0)
SPLIT = Position(43.5, 16.4)
SIZE = (1920, 1080)


def recording(drone, started_at=1e9):
    return Recording(drone=drone, id=f"r{started_at:.0f}", source=f"{drone}.mp4", started_at=started_at)


def box_at(x, y, size=30):
    return x - size / 2, y - size / 2, x + size / 2, y + size / 2


@dataclass
class Pass:
    drone: str
    heading_deg: float = 0
    gps_bias_m: tuple = (0, 0)
    compass_bias_deg: float = 0
    started_at: float = 1e9
    speed_m_s: float = 5
    seconds: int = 13
    recall: float = 1
    score: float = 0.8

    def looks(self, people_m, centre=SPLIT, velocities_m_s=0, seed=0):
        rng = np.random.default_rng(seed)
        direction = np.array([np.sin(np.radians(self.heading_deg)), np.cos(np.radians(self.heading_deg))])
        for second in range(self.seconds):
            here = offset_to_position(centre, *direction * self.speed_m_s * (second - self.seconds // 2))
            true = Camera(here, 35, self.heading_deg, -90, 0, 1330, *SIZE)
            yaw_deg = self.heading_deg + self.compass_bias_deg
            told = replace(true, position=offset_to_position(here, *self.gps_bias_m), yaw_deg=yaw_deg)
            now_m = np.add(people_m, np.multiply(velocities_m_s, second)).reshape(-1, 2)
            pixels = true.ground_to_pixel(now_m - position_to_offset(centre, here))
            pixels += rng.normal(0, 4, now_m.shape)
            pixels = pixels[((pixels > 0) & (pixels < SIZE)).all(1) & (rng.random(len(pixels)) < self.recall)]
            view = View(told, FlatGround(35, 1.5), Errors(2, 2, 0.7, 0.02, 0.3))
            found = zip(pixels, view.locate(pixels), strict=True)
            sightings = [Sighting(box_at(*pixel), self.score, fix, b"jpeg") for pixel, fix in found]
            pose = Pose(second, *told.position, 35, yaw_deg, -90, 0, 24)
            where = FrameLocation(self.started_at + second, pose, True, tuple(view.footprint))
            yield Look(recording(self.drone, self.started_at), second, where, SIZE, CLEAR, sightings)


def unlocated(second, pixels, motion=None, score=0.8):
    sightings = [Sighting(box_at(*pixel), score, None, b"jpeg") for pixel in pixels]
    return Look(recording("blind"), second, FrameLocation(1e9 + second), SIZE, CLEAR, sightings, motion)


def merge_all(store, looks):
    merger = Merger(store, SearchSettings())
    for look in looks:
        merger.merge(look)
    return feature_collection(store.incidents())
