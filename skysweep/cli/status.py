import json
from typing import Any

import click

from skysweep.cli._options import operation_options, reply_option
from skysweep.cli._shared import call


@click.command()
@reply_option
@operation_options
def command(as_json: bool, **options: Any) -> None:
    """Show how a running `skysweep up` is keeping up with each drone, and any alarms."""
    status = call(options, "GET", "status")
    click.echo(json.dumps(status) if as_json else "\n".join(describe(status)))


def describe(status: dict[str, Any]) -> list[str]:
    """The lines for a terminal."""
    lines = [f"ALARM {each['name']}: {each['message']}" for each in status["alarms"]] or ["No alarms."]
    if (latency := status["latency"]["arrival"])["looks"]:
        lines.append(
            f"From log to map: {latency['p50_s']:.1f} s for half of looks, {latency['p99_s']:.1f} s for 99%."
        )
    lines += _table([_drone(each) for each in status["drones"]]) or ["", "No drone has sent anything."]
    lines += _table([_actor(each) for each in status["actors"]])
    if files := status["not_analysed"]:
        lines += ["", "Not analysed, or only in part"]
        lines += [f"{each['drone']}: {each['source']}: {each['reason']}" for each in files]
    errors = [f"{each['id']}: {each['last_error']}" for each in status["drones"] if each["last_error"]]
    return [*lines, "", "Last errors", *errors] if errors else lines


def _drone(drone: dict[str, Any]) -> dict[str, object]:
    looks = drone["frames_analysed"]
    stages_ms = {
        f"{stage} ms": f"{1000 * drone[f'{stage}_s'] / looks:.0f}" if looks else "-"
        for stage in ("decode", "analyse", "merge")
    }
    return {
        "drone": drone["id"],
        "state": drone["state"],
        "lag s": f"{drone['lag_s']:.1f}",
        "analysed": looks,
        "deferred": drone["frames_deferred"],
        "waiting s": f"{drone['deferred_s']:.0f}",
        **stages_ms,
        "errors": drone["errors"],
    }


def _actor(actor: dict[str, Any]) -> dict[str, object]:
    return {
        "actor": actor["index"],
        "host": actor["host"],
        "pid": actor["pid"],
        "drones": actor["drones"],
        "busy": f"{actor['busy']:.0%}" if actor["working"] else "not working",
    }


def _table(rows: list[dict[str, object]]) -> list[str]:
    if not rows:
        return []
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)]
