"""The `skysweep` command. Each subcommand is the `command` of the module with its name."""

import importlib
import pkgutil
from typing import Any

import click

from skysweep.core.errors import SkysweepError


class _Commands(click.Group):
    """Imports only the subcommand asked for, so that `detect` never waits for Ray or torch."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` leaves.
        except (SkysweepError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="skysweep")
def main() -> None:
    """Find people in fog, darkness and snow from a fleet of drones."""
