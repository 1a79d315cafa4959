import json
from typing import Any

import click

from skysweep.cli._options import operation_options, reply_option
from skysweep.cli._shared import call, show_qr_code
from skysweep.core.errors import InputError


@click.group()
def command() -> None:
    """Give people and scripts their own tokens for a running `skysweep up`, and take them back."""


@command.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "coordinator", "operator", "drone"]),
    default="viewer",
    help="What it may do.",
)
@click.option("--drone", metavar="ID", help="With the role `drone`, the one whose poses it may publish.")
@reply_option
@operation_options
def add(name: str, role: str, drone: str | None, as_json: bool, **options: Any) -> None:
    """Make a token. NAME is what histories call its holder."""
    made = call(options, "POST", "tokens", {"name": name, "role": role, "drone": drone})
    if as_json:
        click.echo(json.dumps(made))
        return
    click.echo(f"Made a token for {name}, as {role}. It is not shown again.\n  Token  {made['token']}")
    if made["link"]:
        click.echo(f"  Link   {made['link']}")
        if made["link"].startswith("https:"):
            show_qr_code(made["link"])
        else:
            click.echo("Only this machine can open the link. For a tablet, start `up` with --lan.")


@command.command("list")
@reply_option
@operation_options
def list_tokens(as_json: bool, **options: Any) -> None:
    """Show who has a token."""
    tokens = call(options, "GET", "tokens")
    lines = [f"{each['id']}  {each['role']:<11}  {each['made_at']}  {each['name']}" for each in tokens]
    none = "Only the first operator has a token: `skysweep tokens add NAME` makes another."
    click.echo(json.dumps(tokens) if as_json else "\n".join(lines) or none)


@command.command()
@click.argument("name")
@operation_options
def revoke(name: str, **options: Any) -> None:
    """End a token at once, by its name or id."""
    for token in call(options, "GET", "tokens"):
        if name.casefold() in (token["id"], token["name"].casefold()):
            call(options, "DELETE", f"tokens/{token['id']}")
            click.echo(f"Revoked the token of {token['name']}")
            return
    raise InputError(f"there is no token {name}: `skysweep tokens list` shows them")
