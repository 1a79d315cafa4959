"""Works out where each frame of one recording was taken from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from skysweep.core.settings import Settings
from skysweep.footage.transport.messages import Recording
from skysweep.footage.video.motion import Motion
from skysweep.geo.attitude import compose
from skysweep.geo.camera import MIN_HEIGHT_M, Camera
from skysweep.geo.earth import MAX_LATITUDE_DEG
from skysweep.geo.pose import Pose, PoseTrack
from skysweep.geo.view import RADIUS_90, Errors, Fix, View
from skysweep.pipeline.analysis.altimeter import Altimeter, Height
from skysweep.pipeline.analysis.delay import DelayEstimator
from skysweep.search.incidents.looks import FrameLocation

if TYPE_CHECKING:
    from skysweep.geo.terrain import Terrain

_CLOCK_ERROR_S = 0.3
_KNOWN_DELAY_S = 0.6
_USUAL_FOCAL_35MM = 24.0
_REPORTS_STOPPED_S = 6.0
_POSE_HISTORY_S = 30.0
_COARSE_HEIGHTS = 5.0
_COARSE_LEAST_M = 150.0

Size = tuple[int, int]


class _Sight(NamedTuple):
    video_time_s: float
    view: View | None


class Navigator:
    def __init__(
        self,
        recording: Recording,
        reports: PoseTrack,
        terrain: "Terrain | None",
        settings: Settings,
        learned: Mapping[str, float] | None = None,
    ) -> None:
        """`reports` are the drone's poses that travel apart from its video, in Unix time."""
        self._recording, self._reports, self._search = recording, reports, settings.search
        self._poses = PoseTrack()
        self._altimeter = Altimeter(terrain, settings.terrain, learned or {})
        self._estimator = DelayEstimator(learned) if recording.clock == "arrival" else None
        self._last: _Sight | None = None

    @property
    def learned(self) -> dict[str, float]:
        return self._altimeter.learned | (self._estimator.learned if self._estimator else {})

    def add_poses(self, poses: list[Pose]) -> None:
        """Take the poses that came with the video."""
        self._poses.extend(poses)
        if poses:
            self._poses.forget_before(poses[0].time_s - _POSE_HISTORY_S)

    def awaits_pose(self, video_time_s: float) -> bool:
        """Whether poses are coming, but the one after this frame has not yet."""
        if self._poses:
            behind_s = video_time_s - self._poses.newest_time_s
        else:
            behind_s = self._captured_at(video_time_s) - self._reports.newest_time_s
        return 0 < behind_s < _REPORTS_STOPPED_S

    def rough_camera(self, video_time_s: float, size: Size) -> Camera | None:
        """A quick estimate for choosing frames, which assumes the height of the last look."""
        if self._last is None or self._last.view is None:
            return None
        return self._camera(self._pose(video_time_s), self._last.view.camera.height_m, size)

    def locate(
        self, video_time_s: float, size: Size, motion: Motion | None
    ) -> tuple[FrameLocation, View | None]:
        """Call for each look in turn, with the motion since the one before."""
        last = self._last
        if self._delay is not None and last is not None:
            if motion is not None:
                started_at = self._recording.started_at
                self._delay.add(started_at + last.video_time_s, started_at + video_time_s, motion)
            if last.view is not None:
                height_m = last.view.camera.height_m
                self._delay.update(
                    lambda at: self._camera(self._reports.at(at), height_m, size), self._reports.newest_time_s
                )
        pose = self._pose(video_time_s)
        height = self._altimeter.height(pose) if pose else None
        view = self._view(pose, height, size)
        if (
            pose
            and height
            and view
            and motion
            and last
            and last.view
            and view.errors.timing_s < _KNOWN_DELAY_S
        ):
            self._altimeter.measure(video_time_s, last.view, view, height, motion)
            before_m, height = height.height_m, self._altimeter.height(pose)
            if height and height.height_m == before_m:
                view = replace(view, ground=height.ground)
            else:
                view = self._view(pose, height, size)
        self._last = _Sight(video_time_s, view)
        time = self._captured_at(video_time_s)
        if pose is None or pose.position is None or abs(pose.position.latitude) > MAX_LATITUDE_DEG:
            return FrameLocation(time), None
        if view is None or height is None or (height.height_m <= MIN_HEIGHT_M and not height.settled):
            radius_m = max(_COARSE_LEAST_M, _COARSE_HEIGHTS * (height.height_m if height else 100))
            lacking = "camera angles" if height and not view else "height above the ground"
            caveat = f"no {lacking}: this is the drone's own position"
            coarse = Fix(pose.position, radius_m / RADIUS_90, 0)
            return FrameLocation(time, pose, coarse=coarse, caveats=(caveat,)), None
        reference = f"{self._recording.id}/{self._delay.revision}" if self._delay else ""
        caveats = filter(None, [height.caveat, *self._caveats(pose, view)])
        footprint = tuple(view.footprint)
        slips = view.slips_since(last.view, *motion) if last and last.view and motion else None
        return FrameLocation(
            time, pose, True, footprint, None, tuple(caveats), reference, slips, height.settled
        ), view

    @property
    def _delay(self) -> DelayEstimator | None:
        """None if the poses came inside the video, since they are then delayed by just as much."""
        return self._estimator if self._reports and not self._poses else None

    def _captured_at(self, video_time_s: float) -> float:
        delay_s = self._delay.delay_s if self._delay else 0.0
        return self._recording.started_at + video_time_s - delay_s

    def _pose(self, video_time_s: float) -> Pose | None:
        if self._poses:
            return self._poses.at(video_time_s)
        pose = self._reports.at(self._captured_at(video_time_s))
        return pose._replace(time_s=video_time_s) if pose else None

    def _camera(self, pose: Pose | None, height_m: float, size: Size) -> Camera | None:
        if pose is None:
            return None
        optics = self._recording.optics
        if (
            pose.pitch_deg is None
            and optics.mount_pitch_deg is not None
            and pose.aircraft_yaw_deg is not None
        ):
            aircraft = pose.aircraft_yaw_deg, pose.aircraft_pitch_deg or 0.0, pose.aircraft_roll_deg or 0.0
            if angles := compose(aircraft, (0, optics.mount_pitch_deg, 0)):
                pose = pose._replace(yaw_deg=angles[0], pitch_deg=angles[1], roll_deg=angles[2])
        completed = pose._replace(
            height_m=height_m,
            yaw_deg=pose.aircraft_yaw_deg if pose.yaw_deg is None else pose.yaw_deg,
            pitch_deg=optics.mount_pitch_deg if pose.pitch_deg is None else pose.pitch_deg,
            focal_35mm=pose.focal_35mm or (optics.focal_35mm or _USUAL_FOCAL_35MM) * (pose.zoom or 1),
        )
        return Camera.from_pose(completed, *size, optics)

    def _view(self, pose: Pose | None, height: Height | None, size: Size) -> View | None:
        if pose is None or height is None or (camera := self._camera(pose, height.height_m, size)) is None:
            return None
        errors = Errors(
            gps_m=self._search.gps_error_m if pose.gps_error_m is None else pose.gps_error_m,
            yaw_deg=self._search.compass_error_deg
            + (15 if pose.yaw_deg is None and pose.pitch_deg is not None else 0),
            tilt_deg=0.7 if pose.pitch_deg is not None else 8 if pose.aircraft_pitch_deg is None else 2,
            focal_share=0.02 if pose.focal_35mm or self._recording.optics.focal_35mm else 0.4,
            timing_s=self._delay.error_s if self._delay else _CLOCK_ERROR_S,
        )
        steps_s = [-max(errors.timing_s, 0.5), max(errors.timing_s, 0.5)]
        others = [
            (self._camera(self._pose(pose.time_s + step), height.height_m, size), step) for step in steps_s
        ]
        nearby = tuple((other, step_s) for other, step_s in others if other)
        return View(camera, height.ground, errors, nearby, pose.height_m or 0.0)

    def _caveats(self, pose: Pose, view: View) -> list[str]:
        doubts = {
            "no gimbal heading: the aircraft's is used": pose.yaw_deg is None and pose.pitch_deg is not None,
            "no gimbal pitch: the camera's mount is used": pose.pitch_deg is None,
            "the focal length is unknown": not (pose.focal_35mm or self._recording.optics.focal_35mm),
            "the video's delay is not yet known": view.errors.timing_s >= _KNOWN_DELAY_S,
        }
        return [caveat for caveat, holds in doubts.items() if holds]
