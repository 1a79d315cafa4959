"""Failures in the background, which nobody is waiting for."""

import asyncio
import gc
import logging
import sys
import threading

import pytest

from skysweep.core import background
from skysweep.core.background import repeating
from skysweep.footage.transport.messages import PoseReport
from skysweep.search.alarms import alarm_on_errors
from skysweep.server.monitoring.status import read_status
from skysweep.sources.outbox import Outbox
from tests.server.access.serving import served
from tests.support import TOKEN, wait_for
from tests.system.running import Running


@pytest.fixture
def alarms(store, redis_settings, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    for name in "skysweep", "asyncio", "uvicorn.error":
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    alarm_on_errors(redis_settings)
    return lambda: [
        each.message for each in read_status(store, redis_settings).alarms if each.name == "error"
    ]


def test_a_job_that_fails_raises_an_alarm_and_goes_on(alarms, monkeypatch):
    monkeypatch.setattr(background, "_RETRY_S", 0)
    steps = []

    def step():
        steps.append(None)
        raise KeyError(f"the secret {TOKEN}")

    with repeating("Sweeping", step):
        wait_for(lambda: steps[3:])
    assert alarms() == ["Sweeping failed: KeyError('the secret ***')"]


def test_a_thread_or_task_that_dies_raises_an_alarm(alarms):
    async def fail():
        raise ValueError("in a task")

    async def forget_a_task():
        asyncio.ensure_future(fail())  # noqa: RUF006
        await asyncio.sleep(0.01)

    thread = threading.Thread(target=lambda: 1 / 0, name="Counting")
    thread.start()
    thread.join()
    asyncio.run(forget_a_task())
    gc.collect()
    assert all(cause in " ".join(alarms()) for cause in ("Counting ended: ZeroDivisionError", "in a task"))


def test_a_route_that_fails_raises_an_alarm(alarms, redis_settings, monkeypatch):
    monkeypatch.setattr("skysweep.search.store.operation.OperationStore.current", lambda _: 1 / 0)
    with served(redis_settings) as http:
        assert http.get("operation").json() == {"detail": "Skysweep failed to answer: see the alarms"}
    assert "The API failed at /api/v1/operation: ZeroDivisionError" in " ".join(alarms())


def test_a_sender_outlives_an_error_that_nobody_foresaw(alarms, redis_settings, tmp_path):
    outbox = Outbox(redis_settings.model_copy(update={"data_dir": tmp_path}), "alpha", lambda: 1 / 0)
    outbox.put(PoseReport(drone="alpha", poses=[]))
    assert "its video could not be sent" in wait_for(alarms)[0]
    assert outbox.problem and outbox.backlog_bytes
    outbox.close()


def test_the_demo_ends_with_the_error_if_its_drones_cannot_fly(tmp_path):
    code = "import skysweep.footage.transport.publish as p; p.publish_file = None; import skysweep.__main__"
    with Running("demo", tmp_path, program=[sys.executable, "-c", code]) as demo:
        assert demo.process.wait(120) == 1
    assert "'NoneType' object is not callable" in demo.output.read_text()
