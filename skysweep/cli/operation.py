import json
from pathlib import Path
from typing import Any

import click

from skysweep.cli._options import operation_options, path_type, reply_option, zone_option
from skysweep.cli._shared import call
from skysweep.core.errors import InputError

_PATIENCE_S = 3600


@click.group()
def command() -> None:
    """Close, replace, archive, restore and purge the search of a running `skysweep up`."""


@command.command()
@reply_option
@operation_options
def show(as_json: bool, **options: Any) -> None:
    """Show the current operation."""
    operation = _call(options, "GET")
    click.echo(json.dumps(operation) if as_json else _describe(operation))


@command.command()
@click.argument("name")
@zone_option
@operation_options
def rename(name: str, time_zone: str | None, **options: Any) -> None:
    """Name the current operation."""
    click.echo(_describe(_call(options, "PATCH", body={"name": name, "time_zone": time_zone})))


@command.command()
@operation_options
def close(**options: Any) -> None:
    """Stop analysing and refuse edits. Video waits in the log."""
    click.echo(_describe(_call(options, "POST", "/close")))


@command.command()
@operation_options
def reopen(**options: Any) -> None:
    """Go on with a closed operation."""
    click.echo(_describe(_call(options, "POST", "/reopen")))


@command.command()
@click.argument("name")
@zone_option
@click.option("--force", is_flag=True, help="Even though video of the current one waits to be analysed.")
@operation_options
def new(name: str, time_zone: str | None, force: bool, **options: Any) -> None:
    """Archive the current operation in the data folder, and start an empty one."""
    body = {"name": name, "time_zone": time_zone or "", "force": force}
    started = _call(options, "POST", "/new", body=body)
    if started["archive"]:
        click.echo(f"The last operation is kept in {started['archive']}")
    if late := started["late_alerts"]:
        click.echo(f"Its last video raised {late} alerts that nobody has seen: review that file")
    click.echo(_describe(started))


@command.command()
@click.argument("file", type=path_type)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@operation_options
def archive(file: Path, force: bool, config: Path | None, **options: Any) -> None:
    """Copy the operation to FILE, as a backup or to hand it on. The search goes on."""
    from skysweep.core.files import replacing
    from skysweep.core.settings import load_settings
    from skysweep.search.archives.archive import check_archive
    from skysweep.server.client import open_reply

    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"{file}: expected a file's name in a folder that exists")
    if file.exists() and not force:
        raise InputError(f"{file} exists: choose another name, or give --force")
    settings = load_settings(config, **options)
    with (
        replacing(file) as copy,
        open_reply(settings, "GET", "operation/archive", timeout=_PATIENCE_S) as reply,
    ):
        copy.writelines(reply.iter_bytes())
        check_archive(copy)
    click.echo(f"Wrote {click.format_filename(file)} ({file.stat().st_size / 1e6:.1f} MB)")


@command.command()
@click.argument("file", type=path_type)
@operation_options
def restore(file: Path, **options: Any) -> None:
    """Load an archive into an empty operation."""
    from skysweep.search.archives.archive import read_manifest

    read_manifest(file)  # A wrong file is refused before it is sent.
    with file.open("rb") as content:
        click.echo(_describe(_call(options, "PUT", "/archive", content=content)))


@command.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@operation_options
def purge(yes: bool, **options: Any) -> None:
    """Delete the operation, its pictures and all video for good. Archives stay."""
    operation = _call(options, "GET")
    if not yes:
        click.echo(f"This deletes everything found in {operation['name']}, its pictures and all video.")
        if click.prompt("It cannot be undone. Type the operation's name to go on") != operation["name"]:
            raise InputError("that is not its name, so nothing was deleted")
    _call(options, "DELETE", params={"confirm": operation["id"]})
    click.echo(f"Purged {operation['name']}. Archives, in the data folder or elsewhere, are as they were.")


def _call(options: dict[str, Any], method: str, route: str = "", **request: Any) -> Any:
    return call(options, method, f"operation{route}", timeout=_PATIENCE_S, **request)


def _describe(operation: dict[str, str]) -> str:
    line = f"{operation['name']}: {operation['state']}, started {operation['started_at']}"
    closed = "\nNothing is analysed or can be edited until `skysweep operation reopen`."
    return line + (closed if operation["state"] == "closed" else "")
