"""The routes that close, replace, archive, restore and purge the operation."""

import io
import shutil
import tempfile
from typing import IO, Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from skysweep.core.disk import VIDEO_LEAVES_BYTES
from skysweep.core.errors import ServiceError
from skysweep.core.http.limits import body_limit
from skysweep.core.settings import Settings
from skysweep.footage.transport.messages import Name
from skysweep.search.store.operation import Operation, TimeZone
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Operator, Viewer
from skysweep.server.lifecycle import Lifecycle, archive_name

MAX_ARCHIVE_BYTES = 8 * 2**30

_FILE: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


class NewOperation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    time_zone: TimeZone = ""
    force: bool = Field(False, description="Even though video of the current one waits to be analysed.")


class OperationChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name | None = None
    time_zone: TimeZone | None = None


class StartedOperation(Operation):
    archive: str | None
    """The file on the server that holds the operation before it, unless that was empty."""
    late_alerts: int
    """Those in that archive that nobody has seen, since they came from video that was still waiting."""


def router(store: Store, settings: Settings) -> APIRouter:
    routes, lifecycle = APIRouter(prefix="/api/v1/operation"), Lifecycle(store, settings)

    @routes.get("")
    def operation(_: Viewer) -> Operation:
        """The current operation."""
        return store.operation.current()

    @routes.patch("")
    def rename_operation(_: Operator, change: OperationChange) -> Operation:
        """Set its name or time zone."""
        return lifecycle.change(**change.model_dump(exclude_none=True))

    @routes.post("/close")
    def close_operation(_: Operator) -> Operation:
        """Stop analysing and refuse edits. Video waits in the log."""
        return lifecycle.close()

    @routes.post("/reopen")
    def reopen_operation(_: Operator) -> Operation:
        """Go on from where it was closed."""
        return lifecycle.change(state="open")

    @routes.post("/new")
    def new_operation(_: Operator, new: NewOperation) -> StartedOperation:
        """Analyse the video that waits, archive the operation in the data folder, and start an empty one."""
        fresh = Operation(name=new.name, time_zone=new.time_zone)
        kept, late_alerts = lifecycle.start_new(fresh, new.force)
        return StartedOperation(**fresh.model_dump(), archive=kept and str(kept), late_alerts=late_alerts)

    @routes.get("/archive", response_class=StreamingResponse, responses={200: _FILE})
    def download_archive(_: Operator) -> StreamingResponse:
        """The operation as it is now, in one file."""
        lifecycle.pack(file := io.BytesIO())  # The disk may be full, and what Redis holds fits in memory.
        name = archive_name(store.operation.current())
        headers = {
            "Content-Length": str(file.tell()),
            "Content-Disposition": f'attachment; filename="{name}"',
        }
        file.seek(0)
        blocks = iter(lambda: file.read(2**20), b"")
        return StreamingResponse(blocks, headers=headers, media_type="application/octet-stream")

    @routes.put("/archive", openapi_extra={**body_limit(MAX_ARCHIVE_BYTES), "requestBody": _FILE})
    async def restore_archive(_: Operator, request: Request) -> Operation:
        """Load an archive, if the current operation is empty. It comes back closed."""
        await run_in_threadpool(store.contents.require_empty)
        # The file has no name, so no copy of the operation outlives the request.
        with tempfile.TemporaryFile(dir=settings.data_dir) as file:
            async for block in request.stream():
                await run_in_threadpool(_append, file, block, settings)
            return await run_in_threadpool(lifecycle.restore, file)

    @routes.delete("")
    def purge_operation(
        _: Operator, confirm: Annotated[str, Query(description="The id of the current operation.")]
    ) -> Operation:
        """Delete the operation, its pictures and all video for good, and start an empty one."""
        return lifecycle.purge(confirm)

    return routes


def _append(file: IO[bytes], block: bytes, settings: Settings) -> None:
    if shutil.disk_usage(settings.data_dir).free < VIDEO_LEAVES_BYTES:
        raise ServiceError("the server's disk has no room for the archive")
    file.write(block)
