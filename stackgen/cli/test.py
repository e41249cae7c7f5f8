"""`stackgen test`"""

from __future__ import annotations

import click

from stackgen.cli.options import examples, fleet_root, formats


@click.command(
    "test",
    epilog=examples(
        "stackgen test", "stackgen test base --update", "stackgen test --deep -o junit > tests.xml"
    ),
)
@click.argument("stack", required=False)
@click.option("--update", is_flag=True, help="Save the snapshots that are missing or differ.")
@click.option(
    "--deep",
    is_flag=True,
    help="Also build and check every chart and source. Needs the network, helm and kustomize.",
)
@click.option(
    "--rehearse",
    is_flag=True,
    help="Also rehearse each example's upgrade from the stack's last release, or else its installation.",
)
@formats("json", "junit")
def command(stack: str | None, update: bool, deep: bool, rehearse: bool, form: str) -> None:
    """Run a stack's tests, or those of all stacks.

    A test is an example cluster in a `*.test.yaml` of the stack's folder, and what it should get. Exits 1 if
    one fails.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.cli.views.stack_tests import as_json, as_junit, show_outcomes
    from stackgen.features.stack_tests.run import TestOptions, run_tests

    console = Console()
    if rehearse:
        from stackgen.cli.staging import stage_display
        from stackgen.features.stack_tests.upgrades import Upgrades

        with stage_display() as display:
            outcomes = run_tests(
                fleet_root(), stack, TestOptions(update, deep, Upgrades(display).of), display
            )
    else:
        outcomes = run_tests(fleet_root(), stack, TestOptions(update, deep), console)
    failed = any(outcome.failed for outcome in outcomes)
    if form == "json":
        show_json("TestResults", passed=not failed, tests=[*map(as_json, outcomes)])
    elif form == "junit":
        click.echo(as_junit(outcomes))
    elif outcomes:
        show_outcomes(outcomes, console, listed=True)
    if not outcomes:
        console.note(f"There are no tests. Write one in stacks/{stack or 'STACK'}/NAME.test.yaml.")
    if failed:
        raise SystemExit(1)
