"""A local MediaMTX, which takes pushed video and speaks SRT, and hands both on by RTSP on loopback."""

import json
import secrets
import socket
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from skysweep.core.errors import ServiceError
from skysweep.core.files import write_private
from skysweep.core.process import LOOPBACK, Server, claim_port
from skysweep.core.programs import Program
from skysweep.core.settings.sources import SourceSettings

# conda-forge's build gives its version as 0.0.0, so one on PATH cannot be told from one that is too old.
MEDIAMTX = Program("MediaMTX", "mediamtx", "mediamtx", oldest="1.16.2", below="1.18")

PUBLISHER = "publisher"
"""The source of a path that is pushed to."""

_USER = "skysweep"
_PULL_TIMEOUT = "4s"


class MediaMtx:
    """With `listen`, it takes RTMP and SRT on the paths that it has been given, whose names are the keys."""

    def __init__(self, folder: Path, log: Path, cache_dir: Path, listen: SourceSettings | None) -> None:
        executable = MEDIAMTX.fetch(cache_dir)
        self._password, self._rtsp_port, self._api_port = secrets.token_hex(24), claim_port(), claim_port()
        self._paths: dict[str, str] = {}
        config = self._config()
        if listen is not None:
            host = str(listen.address)
            claim_port(listen.rtmp_port, host, "the setting sources.rtmp_port")
            claim_port(listen.srt_port, host, "the setting sources.srt_port", socket.SOCK_DGRAM)
            config |= {"rtmp": True, "rtmpAddress": f"{host}:{listen.rtmp_port}"}
            config |= {"srt": True, "srtAddress": f"{host}:{listen.srt_port}"}
        folder.mkdir(0o700, parents=True, exist_ok=True)
        write_private(folder / "mediamtx.yml", json.dumps(config, indent=1))
        self._server = Server("MediaMTX", [executable, folder / "mediamtx.yml"], log, self._is_ready, folder)

    def read_url(self, path: str) -> str:
        return f"rtsp://{_USER}:{self._password}@{LOOPBACK}:{self._rtsp_port}/{path}"

    def serve(self, paths: Mapping[str, str]) -> None:
        """Run with just these paths, each with its source: `PUBLISHER`, or a URL to pull while it is read."""
        if not self._server.running:
            self._paths = {}
            self._server.start()
            self._server.wait_until_ready()
        for path in [path for path, source in self._paths.items() if paths.get(path) != source]:
            self._call("DELETE", f"config/paths/delete/{path}")
            del self._paths[path]
        for path in paths.keys() - self._paths.keys():
            pull = {"sourceOnDemand": True, "sourceOnDemandStartTimeout": _PULL_TIMEOUT}
            options = {"source": paths[path], **({} if paths[path] == PUBLISHER else pull)}
            self._call("POST", f"config/paths/add/{path}", options)
            self._paths[path] = paths[path]

    def stop(self) -> None:
        self._server.stop()

    def _config(self) -> dict[str, object]:
        ours = [{"action": "read"}, {"action": "api"}]
        return {
            "logLevel": "error",  # The other levels name paths, and so keys.
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": _USER, "pass": self._password, "permissions": ours},
            ],
            "writeQueueSize": 8192,  # A large keyframe is a thousand RTP packets at once.
            "api": True,
            "apiAddress": f"{LOOPBACK}:{self._api_port}",
            "rtspAddress": f"{LOOPBACK}:{self._rtsp_port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(["rtmp", "srt", "hls", "webrtc"], False),
        }

    def _is_ready(self) -> bool:
        try:
            self._call("GET", "config/global/get")
        except ServiceError:
            return False
        return True

    def _call(self, method: str, route: str, content: object = None) -> None:
        credentials = b64encode(f"{_USER}:{self._password}".encode()).decode()
        try:
            with closing(HTTPConnection(LOOPBACK, self._api_port, timeout=10)) as connection:
                body = None if content is None else json.dumps(content)
                connection.request(method, f"/v3/{route}", body, {"Authorization": f"Basic {credentials}"})
                status = connection.getresponse().status
        except (OSError, HTTPException) as error:
            raise ServiceError(f"MediaMTX does not answer: see {self._server.log}") from error
        if status != 200:  # Its reply may quote a source's URL.
            raise ServiceError(f"MediaMTX refused a change with status {status}")
