"""One pass of the footage, moved to other ground and to the present."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from skysweep.footage.transport.messages import Chunk
from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.pose import Pose
from skysweep.lab.loadtest.footage import LoadFootage
from skysweep.lab.loadtest.scoring import Feature, position_of


@dataclass(frozen=True)
class Plot:
    """A copy of the footage's ground, on a grid: a column for each drone and a row for each of its laps."""

    footage: LoadFootage
    run: str
    column: int
    row: int

    @property
    def name(self) -> str:
        """The `source` of recordings made here, by which their incidents are told from all others."""
        return f"load test {self.run}, plot {self.column}-{self.row}"

    def chunks(
        self, drone: str, started_at: float, footage: LoadFootage | None = None
    ) -> Iterator[tuple[float, Chunk]]:
        """A new recording over this ground: each chunk, after the video time at which it can be sent.

        `footage` is for another flight over the same people.
        """
        footage, origin, centre = footage or self.footage, self.footage.centre, self._centre
        names = {"drone": drone, "id": f"{self.run}-{self.row}", "source": self.name, "edition": ""}
        recording = footage.chunks[0].recording.model_copy(update={**names, "started_at": started_at})
        for ready_s, chunk in zip(footage.ready_s, footage.chunks, strict=True):
            poses = [_moved_pose(pose, origin, centre) for pose in chunk.poses]
            yield ready_s, chunk.model_copy(update={"recording": recording, "poses": poses})

    def at_home(self, feature: Feature) -> Feature:
        """An incident found here, moved to where it would be on the footage's own ground."""
        if feature["geometry"] is None:
            return feature
        position = _moved(position_of(feature), self._centre, self.footage.centre)
        return {**feature, "geometry": {"type": "Point", "coordinates": position.to_coordinates()}}

    @property
    def _centre(self) -> Position:
        origin, spacing_m = self.footage.centre, self.footage.spacing_m
        row_start = offset_to_position(origin, 0, _row_direction(origin) * self.row * spacing_m)
        return offset_to_position(row_start, self.column * spacing_m, 0)


def first_free_row(footage: LoadFootage, incidents: Iterable[Feature]) -> int:
    """The row beyond the incidents that earlier runs of this footage left."""
    origin, source = footage.centre, "load test "
    left = [each for each in incidents if each["geometry"] and source_of(each).startswith(source)]
    beyond_m = [_row_direction(origin) * position_to_offset(origin, position_of(each))[1] for each in left]
    return max([0, *(round(each_m / footage.spacing_m) + 1 for each_m in beyond_m)])


def source_of(incident: Feature) -> str:
    """The name of the plot where it was found; empty for one added by hand."""
    return str((incident["properties"]["best"] or {}).get("source", ""))


def _row_direction(origin: Position) -> int:
    """The sign of north along which rows advance: towards the equator, so that none passes a pole."""
    return -1 if origin.latitude > 0 else 1


def _moved(position: Position, origin: Position, centre: Position) -> Position:
    return offset_to_position(centre, *position_to_offset(origin, position))


def _moved_pose(pose: Pose, origin: Position, centre: Position) -> Pose:
    if pose.takeoff_latitude is not None and pose.takeoff_longitude is not None:
        north, east = _moved(Position(pose.takeoff_latitude, pose.takeoff_longitude), origin, centre)
        pose = pose._replace(takeoff_latitude=north, takeoff_longitude=east)
    position = pose.position
    return Pose(pose.time_s, *_moved(position, origin, centre), *pose[3:]) if position else pose
