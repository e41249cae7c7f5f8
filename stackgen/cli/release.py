"""`stackgen release`"""

from __future__ import annotations

import click

from stackgen.cli.options import examples, fleet_root, formats


@click.command("release", epilog=examples("stackgen release platform 1.4.0"))
@click.argument("stack")
@click.argument("version")
@click.option("--no-test", is_flag=True, help="Don't run the stack's tests first.")
@formats("json")
def command(stack: str, version: str, no_test: bool, form: str) -> None:
    """Freeze a stack's working copy, with its pins, under releases/.

    The stack's tests run first, and it exits 1 if one fails. A release never changes. No cluster gets it
    until it chooses the version or a channel does.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.cli.views.stack_tests import show_outcomes
    from stackgen.features.pins.release import release
    from stackgen.features.stack_tests.run import TestOptions, run_tests

    console, root = Console(), fleet_root()
    if not no_test and (outcomes := run_tests(root, stack, TestOptions(deep=None), console)):
        show_outcomes(outcomes, console, listed=False)
        if any(outcome.failed for outcome in outcomes):
            console.note("Nothing was released.")
            raise SystemExit(1)
    folder, created = release(root, stack, version, console)
    if form == "json":
        show_json("Release", stack=stack, version=version, path=folder, created=created)
    console.note(f"Wrote {folder}." if created else f"{folder} already holds this.")
    console.note(f"Next: stackgen promote {stack} {version} --channel CHANNEL")
