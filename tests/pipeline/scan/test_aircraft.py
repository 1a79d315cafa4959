from pathlib import Path

from skysweep.geo.earth import Position, offset_to_position
from skysweep.geo.pose import Pose
from skysweep.pipeline.scan.aircraft import FileEnds, name_drones
from skysweep.search.incidents.looks import FrameLocation


def span(start_s, end_s, north_m=0):
    def at(time_s):
        return FrameLocation(time_s, Pose(time_s, *offset_to_position(Position(43, 16), 5 * time_s, north_m)))

    return FileEnds(at(start_s), at(end_s))


def names(files):
    return name_drones(list(map(Path, files)), {Path(name): each for name, each in files.items() if each})


def test_parts_and_lenses_of_one_recording_are_one_drone():
    files = {
        "DJI_20240822074745_0001_W.MP4": span(0, 300),
        "DJI_20240822074746_0001_T.MP4": span(0.5, 300),
        "DJI_20240822075246_0002_W.MP4": span(300.4, 500),
    }
    assert names(files) == ["DJI_20240822074745_0001_W"] * 3


def test_other_files_are_a_drone_each():
    files = {
        "d1.mp4": span(0, 300),
        "d2.mp4": span(0, 300),
        "d3.mp4": span(300.4, 400, north_m=200),
        "d4.mp4": None,
    }
    assert names(files) == ["d1", "d2", "d3", "d4"]
    assert names({"a/DJI_1.MP4": span(0, 9), "b/DJI_1.MP4": span(9, 20)}) == ["DJI_1-1", "DJI_1-2"]


def test_a_folder_of_photos_is_one_drone():
    assert names({"card/1.JPG": None, "card/2.tif": None, "other/1.JPG": None}) == ["card", "card", "other"]
