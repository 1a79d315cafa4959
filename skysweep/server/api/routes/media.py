"""The routes that show what a camera saw."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from skysweep.core.errors import MissingError
from skysweep.core.settings import Settings
from skysweep.search.incidents.run import Run
from skysweep.search.media.footage import Footage, Moment
from skysweep.search.media.views import View, frame_view, run_view
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer
from skysweep.server.api.throttle import ThrottledWorker

_JPEG, _MP4 = "image/jpeg", "video/mp4"
_FRAME_SIDE_PX, _LATEST_SIDE_PX = 8192, 960

RunKey = Annotated[str | None, Query(max_length=400, description="One of its `runs`; otherwise the best.")]


def _gives(media_type: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def router(store: Store, settings: Settings) -> APIRouter:
    routes, footage = APIRouter(prefix="/api/v1", tags=["media"]), Footage(store, settings)
    # Each kind has its own worker, so that no slow conversion or wall of drones delays a frame under review.
    frames = ThrottledWorker(0.5, cache_mb=32)
    clips = ThrottledWorker(0.5, cache_mb=64)
    latest = ThrottledWorker(0.2, cache_mb=8)

    def find_run(number: int, key: str | None) -> Run:
        incident = store.incident(number)
        if incident.best_run is None:
            raise MissingError(f"incident {number} was added by hand, and no camera has seen it")
        for run in incident.runs if key else [incident.best_run]:
            if key in (None, "", run.key):
                return run
        raise MissingError(f"incident {number} has no such run")

    @routes.get("/incidents/{incident}/picture", **_gives(_JPEG))
    def picture(_: Viewer, incident: int, run: RunKey = None, view: View = "enhanced") -> Response:
        """The strongest sighting, close up. `enhanced` stretches the contrast."""
        return Response(run_view(store, find_run(incident, run), view), media_type=_JPEG)

    @routes.get("/incidents/{incident}/frame", **_gives(_JPEG))
    async def frame(_: Viewer, incident: int, run: RunKey = None, view: View = "raw") -> Response:
        """The whole frame of that sighting, with its box."""
        best = (await run_in_threadpool(find_run, incident, run)).best
        jpeg = await frames.get(
            (best, view), lambda: frame_view(footage.image(Moment.of(best)), view, _FRAME_SIDE_PX, [best.box])
        )
        return Response(jpeg, media_type=_JPEG)

    @routes.get("/incidents/{incident}/clip", **_gives(_MP4))
    async def clip(
        _: Viewer,
        incident: int,
        run: RunKey = None,
        wanted: Annotated[str, Header(alias="range", description="One range of bytes.")] = "",
    ) -> Response:
        """H.264 in MP4, from 2 s before that sighting to 3 s after it."""
        moment = Moment.of((await run_in_threadpool(find_run, incident, run)).best)
        key = moment, await run_in_threadpool(footage.is_whole, moment)
        mp4 = await clips.get(key, lambda: footage.clip(moment).to_mp4(moment.span("clip").start_s))
        return _ranged(mp4, wanted)

    @routes.get("/drones/{drone:path}/frame", **_gives(_JPEG))
    async def latest_frame(_: Viewer, drone: str, view: View = "raw") -> Response:
        """The frame last analysed, with its boxes, at most 960 pixels wide."""
        found = await run_in_threadpool(store.drone, drone)
        if found.recording is None or found.video_time_s is None:
            raise MissingError("no frame from that drone has been analysed")
        moment = Moment(drone, found.recording, found.video_time_s)
        strong = [box[:4] for box in found.boxes if box[4] >= settings.search.alert_confidence]
        weak = [box[:4] for box in found.boxes if box[:4] not in strong]
        jpeg = await latest.get(
            (moment, view), lambda: frame_view(footage.image(moment), view, _LATEST_SIDE_PX, strong, weak)
        )
        return Response(jpeg, media_type=_JPEG)

    return routes


def _ranged(mp4: bytes, wanted: str) -> Response:
    """Safari plays nothing from a server that ignores `Range`. Other kinds of range get the whole file."""
    headers = {"Accept-Ranges": "bytes"}
    if not (match := re.fullmatch(r"bytes=([0-9]{1,12})-([0-9]{0,12})", wanted)):
        return Response(mp4, headers=headers, media_type=_MP4)
    first, last = int(match[1]), min(int(match[2] or len(mp4)), len(mp4) - 1)
    if first > last:
        raise HTTPException(416, "the range is outside the clip", {"Content-Range": f"bytes */{len(mp4)}"})
    headers["Content-Range"] = f"bytes {first}-{last}/{len(mp4)}"
    return Response(mp4[first : last + 1], 206, headers, _MP4)
