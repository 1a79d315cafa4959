"""What `doctor` looks at."""

import os
import shutil
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skysweep.core.errors import ServiceError, SkysweepError
from skysweep.core.programs import Download, Program, require_fleet_extra
from skysweep.core.redis_client import connect, redis_errors
from skysweep.core.redis_server import REDIS
from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.lab.doctor.self_test import find_drawn_person
from skysweep.pipeline.analysis.models import open_ensemble, open_opinion
from skysweep.search.store.store import Store
from skysweep.server.startup.kafka_server import JAVA, KAFKA
from skysweep.server.startup.triton_server import TRITON
from skysweep.sources.mediamtx_server import MEDIAMTX
from skysweep.sources.mosquitto_server import MOSQUITTO

_LEAST_FREE_GB = 2


class Check(NamedTuple):
    subject: str
    ok: bool
    detail: str
    optional: bool = False
    failure: str = "MISSING"
    """The word that is printed for it if it is neither ok nor optional."""


def run_checks(settings: Settings, fetch: bool) -> Iterator[Check]:
    """Everything that `up` needs with these settings; with `fetch`, missing programs are installed."""

    def program(needed: Program | Download, only_for: str | None = None) -> Check:
        def find() -> str:
            place = needed.fetch(settings.cache_dir) if fetch else needed.find(settings.cache_dir)
            if place is not None:
                return str(place)
            fetching = "skysweep doctor --fetch"
            if only_for:
                raise ServiceError(f"only for {only_for}; its first use fetches it, as does `{fetching}`")
            profile = " --profile fleet" if needed is not REDIS else ""
            raise ServiceError(f"the first start fetches it, or run `{fetching}{profile}` now")

        return attempt(needed.title, find)._replace(optional=only_for is not None and not fetch)

    yield attempt("Models", lambda: _run_models(settings.with_local_models()))
    yield attempt("Test clip", lambda: find_drawn_person(settings))._replace(failure="FAILED")
    if settings.models.second_opinion != "off":
        in_use = settings.models.opinion_folder(settings.cache_dir) is not None
        check = attempt("Second opinion", lambda: _run_opinion(settings.with_local_models()))
        yield check._replace(optional=not in_use)
    yield attempt("Data folder", lambda: _data_folder(settings))
    yield attempt("Redis", lambda: _ping_redis(settings)) if settings.redis_url else program(REDIS)
    if settings.log.backend == "kafka" or settings.models.backend == "triton":
        yield attempt("Fleet extra", _fleet_extra)
    if settings.log.backend == "kafka":
        if settings.log.kafka_address:
            yield attempt("Apache Kafka", lambda: _reach_kafka(settings))
        else:
            yield program(JAVA)
            yield program(KAFKA)
    if settings.models.backend == "triton":
        is_users = settings.models.triton_address
        yield attempt("Triton", lambda: _run_models(settings)) if is_users else program(TRITON)
    yield program(MEDIAMTX, only_for="pushed and SRT video")
    yield program(MOSQUITTO, only_for="DJI's Cloud API")


def attempt(subject: str, probe: Callable[[], str]) -> Check:
    """Any error fails the check in one line, so that the other checks still run."""
    try:
        return Check(subject, True, probe())
    except (SkysweepError, OSError) as error:
        cause = str(error)
    except Exception as error:  # A library that has changed under us can raise anything.
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} (at {Path(place.filename).name}:{place.lineno})"
    return Check(subject, False, " ".join(cause.split()))


def _run_models(settings: Settings) -> str:
    open_ensemble(settings, threads=1).analyse(np.zeros((64, 64, 3), np.uint8))
    return "the ensemble runs"


def _run_opinion(settings: Settings) -> str:
    if (opinion := open_opinion(settings, threads=1)) is None:
        raise ServiceError("none is in use; `skysweep fetch` gets one, which lowers false alerts")
    opinion(np.zeros((64, 64, 3), np.uint8))
    return str(settings.models.opinion_folder(settings.cache_dir))


def _data_folder(settings: Settings) -> str:
    folder = settings.data_dir
    nearest = next(each for each in [folder, *folder.parents] if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ServiceError(f"{folder} cannot be written: set data_dir to another folder")
    if (free_gb := shutil.disk_usage(nearest).free / 1e9) < _LEAST_FREE_GB:
        raise ServiceError(f"{folder} has {free_gb:.1f} GB free, and a drone sends about 2 GB an hour")
    return f"{folder}, {free_gb:.0f} GB free"


def _ping_redis(settings: Settings) -> str:
    with connect(settings) as redis, redis_errors(redis):
        Store(redis).ping()
    return "your server answers"


def _fleet_extra() -> str:
    require_fleet_extra()
    return "installed"


def _reach_kafka(settings: Settings) -> str:
    open_log(settings).writer().close()
    return f"{settings.log.kafka_address} has the topic {settings.log.kafka_topic}"
