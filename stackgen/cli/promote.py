"""`stackgen promote`"""

from __future__ import annotations

from typing import Any

import click

from stackgen.cli.options import examples
from stackgen.cli.shipping import rollouts, ships, show_result


@click.command("promote", epilog=examples("stackgen promote platform 1.4.0 --channel stable --push"))
@click.argument("stack")
@click.argument("version")
@click.option("--channel", required=True, metavar="NAME", help="It is made if it is new.")
@click.option("--force", is_flag=True, help="Even if this release was rolled back.")
@ships
def command(stack: str, version: str, channel: str, force: bool, form: str, **flags: Any) -> None:
    """Make a release a channel's target.

    No cluster moves until `stackgen rollout step` runs. Under `scope: fleet` the subscribers' output changes
    at once, and travels like any other.
    """
    show_result(rollouts(flags).promote(stack, version, channel, force=force), form, "Nothing changed.")
