"""Runs a load test against an operation that is up."""

import logging
import math
import platform
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass

from skysweep.core.disk import VIDEO_LEAVES_BYTES
from skysweep.core.errors import ConflictError, ServiceError, SkysweepError
from skysweep.core.settings import available_cores
from skysweep.lab.loadtest import judging
from skysweep.lab.loadtest.fleet import Fleet, LinkQuality, SimulatedDrone
from skysweep.lab.loadtest.footage import LoadFootage
from skysweep.lab.loadtest.laps import first_free_row
from skysweep.lab.loadtest.observer import Observer, all_incidents, fetch
from skysweep.lab.loadtest.report import Report, Stage, TimelinePoint
from skysweep.lab.loadtest.targets import Target
from skysweep.lab.loadtest.usage import Usage, measure_usage
from skysweep.search.incidents.incident import iso_time

_SAMPLE_EVERY_S = 5.0
_STRAGGLERS_S = 3.0
"""A stage is judged this long after its end, when the frames captured in it have had time to arrive."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    drones: int
    duration_s: float
    link: LinkQuality
    drain_s: float
    ramp: int
    """Drones to add after each stage in which all were held."""
    most_drones: int


class LoadTest:
    def __init__(self, footage: LoadFootage, plan: Plan, target: Target) -> None:
        self._footage, self._plan, self._target = footage, plan, target
        self._observer = Observer(target.http)
        self._fleet = Fleet(footage, target.open_writer, first_free_row(footage, all_incidents(target.http)))
        self._stages: list[Stage] = []
        self._timeline: list[TimelinePoint] = []
        self._usage: list[Usage] = []
        self._steady_usage: list[Usage] = []
        self._started_at = self._sampled_at = time.time()
        self._counted: dict[str, int] = {}

    def run(self) -> Report:
        """One lap alone, the stages, the landing, and the wait for what was deferred."""
        searched_ha = fetch(self._target.http, "coverage")["searched_ha"]
        cleared_after_s = problem = None
        with self._observer, self._fleet as fleet:
            logger.info("Flying one lap with no load, to compare with")
            fleet.add(1, LinkQuality(), laps=1)
            if self._drain() is None:
                raise ServiceError(f"one drone's video was not analysed within {self._plan.drain_s:g} s")
            try:
                self._fly_stages()
                fleet.land()
                logger.info("Landing, and waiting for all the video to be analysed")
                cleared_after_s = self._drain()
            except SkysweepError as error:
                problem = str(error)
            except KeyboardInterrupt:
                problem = "it was interrupted"
        return self._report(searched_ha, cleared_after_s, problem)

    @property
    def _loaded(self) -> list[SimulatedDrone]:
        return self._fleet.flyers[1:]

    def _fly_stages(self) -> None:
        more = self._plan.drones
        while more:
            self._require_disk(len(self._loaded) + more)
            added = self._fleet.add(more, self._plan.link)
            logger.info("Flying %d drones for %g s", len(self._loaded), self._plan.duration_s)
            self._wait_until(max(flyer.takes_off_at for flyer in added) + _STRAGGLERS_S)
            stage = self._fly_stage()
            self._stages.append(stage)
            latency = f", 95% of frames within {stage.latency.p95_s:.2f} s" if stage.latency else ""
            logger.info("%d of %d streams held%s", stage.held, stage.drones, latency)
            more = 0 if stage.not_held else min(self._plan.ramp, self._plan.most_drones - stage.drones)

    def _fly_stage(self) -> Stage:
        self._sample_timeline()
        start, self._usage = time.time(), self._usage[-1:]
        end = start + self._plan.duration_s
        self._wait_until(end + _STRAGGLERS_S + self._plan.link.delay_s)
        self._sample_timeline()
        self._steady_usage = list(self._usage)
        not_held, latencies_s = {}, []
        for flyer in self._loaded:
            frames = [(at, latency_s) for at, latency_s in self._frames(flyer) if start <= at < end]
            deferred = [seconds for at, seconds in self._observer.deferred[flyer.id] if at >= start]
            if reason := judging.why_not_held(frames, start, end, max(deferred, default=0)):
                not_held[flyer.id] = reason
            latencies_s += [latency_s for _, latency_s in frames]
        return Stage(
            drones=len(self._loaded),
            start_s=round(start - self._started_at, 1),
            end_s=round(end - self._started_at, 1),
            held=len(self._loaded) - len(not_held),
            not_held=not_held,
            latency=judging.latency_of(latencies_s),
            cores=judging.cores_used(self._usage[0], self._usage[-1]) if self._usage else {},
        )

    def _frames(self, flyer: SimulatedDrone, first: int = 0) -> list[tuple[float, float]]:
        """The true capture time and the latency of each of a drone's frames that reached the map."""
        shown = self._observer.shown[flyer.id][first:]
        return [(at - flyer.skew_s, shown_at - at + flyer.skew_s) for at, shown_at in shown]

    def _drain(self) -> float | None:
        """The seconds from the last landing until everything had been analysed."""
        self._wait(lambda: all(flyer.landed.is_set() for flyer in self._fleet.flyers))
        landed_at = time.time()
        self._wait(lambda: self._is_clear() or time.time() > landed_at + self._plan.drain_s)
        self._sample_timeline()
        return round(time.time() - landed_at, 1) if self._is_clear() else None

    def _is_clear(self) -> bool:
        return all(self._observer.has_finished(each.id, each.lap_started_at) for each in self._fleet.flyers)

    def _wait_until(self, moment: float) -> None:
        self._wait(lambda: time.time() >= moment)

    def _wait(self, condition: Callable[[], bool]) -> None:
        while True:
            if self._fleet.failure:
                raise ServiceError(f"the packet log took no more video: {self._fleet.failure}")
            drones = list(self._observer.drones.values())  # The observer's thread may add one meanwhile.
            if any(each["last_frame"] and not each["simulated"] for each in drones):
                raise ConflictError("a real drone has joined the operation")
            if condition():
                return
            time.sleep(0.25)
            if time.time() - self._sampled_at >= _SAMPLE_EVERY_S:
                self._sample_timeline()

    def _sample_timeline(self) -> None:
        now = self._sampled_at = time.time()
        flyers, latencies_s = self._fleet.flyers, []
        for flyer in flyers:
            frames = self._frames(flyer, self._counted.get(flyer.id, 0))
            self._counted[flyer.id] = self._counted.get(flyer.id, 0) + len(frames)
            latencies_s += [latency_s for _, latency_s in frames]
        self._usage += [measure_usage()] if self._target.folder else []
        memory_mb = self._usage[-1].memory_mb if self._usage else {}
        moment = TimelinePoint(
            time_s=round(now - self._started_at, 1),
            drones=sum(each.takes_off_at <= now and not each.landed.is_set() for each in flyers),
            latency=judging.latency_of(latencies_s),
            deferred_s=round(self._total("deferred_s"), 1),
            memory_mb={part: round(size_mb, 1) for part, size_mb in memory_mb.items()},
        )
        self._timeline.append(moment)

    def _total(self, field: str) -> float:
        return sum(self._observer.drones.get(flyer.id, {}).get(field, 0.0) for flyer in self._fleet.flyers)

    def _require_disk(self, drones: int) -> None:
        laps = math.ceil(self._plan.duration_s / self._footage.duration_s) + 2
        needed = drones * laps * self._footage.size_bytes + VIDEO_LEAVES_BYTES
        if self._target.folder and needed > (free := shutil.disk_usage(self._target.folder).free):
            raise ServiceError(
                f"{drones} drones need {needed / 1e9:.1f} GB for video, and {free / 1e9:.1f} GB is free: "
                "choose another disk with --data-dir"
            )

    def _report(
        self, searched_before_ha: float, cleared_after_s: float | None, problem: str | None
    ) -> Report:
        footage, flyers, http = self._footage, self._fleet.flyers, self._target.http
        alone, *laps = judging.by_plot([plot for each in flyers for plot in each.plots], all_incidents(http))
        counts = "sent", "lost", "sent_late"
        return Report(
            started_at=iso_time(self._started_at),
            target=self._target.name,
            machine=f"{available_cores()} cores, {platform.machine()}",
            footage=footage.description,
            link=self._plan.link._asdict(),
            streams_held=max((stage.held for stage in self._stages), default=0),
            stages=self._stages,
            cleared_after_s=cleared_after_s,
            frames_analysed=round(self._total("frames_analysed")),
            gap_s=round(self._total("gap_s"), 1),
            searched_ha=round(fetch(http, "coverage")["searched_ha"] - searched_before_ha, 2),
            messages={name: sum(getattr(each, name) for each in flyers) for name in counts},
            people=judging.count_people(footage, alone, laps),
            memory=judging.memory_growth(self._steady_usage) if self._steady_usage else None,
            timeline=self._timeline,
            problem=problem,
        )
