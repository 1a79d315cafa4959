"""The page that DJI Pilot 2 opens, on a server of its own: the drones' network must not reach the map."""

import uuid
from contextlib import AbstractContextManager
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel

from skysweep.core.errors import ServiceError
from skysweep.core.http.headers import SafeHeaders
from skysweep.core.http.limits import refuse_bad_requests
from skysweep.core.http.server import serve_in_thread
from skysweep.core.settings.sources import SourceSettings
from skysweep.sources.dji_bridge import DjiBridge, Serial
from skysweep.sources.registry import DJI, Registry, Source

_WEB = files("skysweep.sources")
_MAX_CONNECTIONS = 200


class _DeviceList(BaseModel):
    controller: Serial
    aircraft: Serial | None = None


def serve_pilot_page(
    settings: SourceSettings, registry: Registry, bridge: DjiBridge
) -> AbstractContextManager[None]:
    app = FastAPI(openapi_url=None)
    refuse_bad_requests(app, None)
    app.add_middleware(SafeHeaders)

    def holder(key: str) -> Source:
        if (source := registry.holder_of(key)) and source.telemetry == DJI:
            return source
        raise HTTPException(404, "no drone has this address: `skysweep drones addresses ID` shows it")

    @app.get("/pilot.js")
    def script() -> Response:
        return Response((_WEB / "pilot.js").read_bytes(), media_type="text/javascript")

    @app.get("/{key}", dependencies=[Depends(holder)])
    def page() -> Response:
        return HTMLResponse((_WEB / "pilot.html").read_bytes())

    @app.get("/{key}/licence", dependencies=[Depends(holder)])
    def licence() -> dict[str, str]:
        if settings.dji_app_id is None or settings.dji_app_key is None or settings.dji_licence is None:
            raise ServiceError("Skysweep needs the settings sources.dji_app_id, dji_app_key and dji_licence")
        return {
            "app_id": str(settings.dji_app_id),
            "app_key": settings.dji_app_key.get_secret_value(),
            "licence": settings.dji_licence.get_secret_value(),
        }

    @app.post("/{key}/session")
    def session(source: Annotated[Source, Depends(holder)], devices: _DeviceList) -> dict[str, Any]:
        return {
            "drone": source.id,
            "workspace": uuid.uuid5(uuid.NAMESPACE_URL, f"skysweep:{source.id}"),
            "mqtt": bridge.sign_in(source, devices.controller, devices.aircraft),
            "rtmp": source.access_addresses(settings).get("rtmp"),
        }

    chosen_by = "the setting sources.pilot_port"
    return serve_in_thread(app, str(settings.address), settings.pilot_port, chosen_by, _MAX_CONNECTIONS)
