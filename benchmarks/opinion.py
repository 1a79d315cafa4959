"""People found, false alerts and cost of `skysweep scan`, without a second opinion and with each --model.

GROUND is a folder of recorded flights with a truth.geojson, or photos to fly over as `flights clutter` does.
"""

import resource
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.flights import Case, clutter_cases, recorded_cases, scan
from skysweep.lab.loadtest.scoring import alerts_in, pair


def _scanned(case: Case, model: str, out: Path) -> tuple[set[int], int, int, float]:
    """The people found, the false alerts, the incidents with a verdict, and the processor's seconds."""
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    incidents = scan(case.videos, out, SKYSWEEP_MODELS__SECOND_OPINION=model)
    cost_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s
    alerts = alerts_in(incidents)
    pairs = pair(alerts, [*case.people, *case.hard])
    judged = sum(bool(each["properties"]["second_opinion"]) for each in incidents["features"])
    return {index for index in pairs if index < len(case.people)}, len(alerts) - len(pairs), judged, cost_s


@click.command(help=__doc__)
@click.argument("ground", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--model", "models", multiple=True, type=click.Path(exists=True))
@click.option("--seed", default=0, help="Of the drawn people and the weather over the first photo.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="Keeps the flights.")
def main(ground: Sequence[Path], models: Sequence[str], seed: int, out: Path) -> None:
    cases: list[Case] = []
    for index, each in enumerate(ground):
        cases += recorded_cases(each) if each.is_dir() else clutter_cases(each, 0.03, seed + index, out)[0]
    # Each drone alone: together they would only count the same people and rocks again.
    cases = [case for case in cases if len(case.videos) == 1 or ground[0].is_dir()]
    click.echo(f"{sum(len(case.people) for case in cases)} people in {len(cases)} scans")
    click.echo("| second opinion | found | lost | false alerts | candidates | core-seconds |")
    without: list[set[int]] = []
    for model in "off", *models:
        found, *counts = zip(*(_scanned(case, model, out / "results") for case in cases), strict=True)
        without = without or list(found)
        lost = sum(len(before - after) for before, after in zip(without, found, strict=True))
        cells = [model, sum(map(len, found)), lost, *(round(sum(each)) for each in counts)]
        click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
