"""`stackgen tools`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, formats

if TYPE_CHECKING:
    from stackgen.features.tools import Program


@click.group("tools", epilog=examples("stackgen tools install"))
def command() -> None:
    """Install the programs that stackgen runs, such as helm and kustomize."""


@command.command("install", epilog=examples("stackgen tools install", "stackgen tools install rehearse"))
@click.argument("names", nargs=-1, metavar="[NAME]...")
@formats("json")
def install(names: tuple[str, ...], form: str) -> None:
    """Fetch pinned, checksummed programs from conda-forge, and Flux from its images.

    A NAME is a tool, such as `helm`, `kubernetes-1.33` or `flux-2.9`, or what tools are for: `deep`, the
    default, or `rehearse`, which takes the versions that the fleet runs. They go to $STACKGEN_TOOLS, or else
    into the cache, and stackgen prefers them to those on PATH.
    """
    from stackgen.cli.console import Console
    from stackgen.features.tools import install_tools

    programs = install_tools(names, click.get_current_context().obj, Console())
    if form == "json":
        _show_json(programs)


@command.command("list", epilog=examples("stackgen tools list"))
@formats("json")
def listing(form: str) -> None:
    """Show each program's pinned version, and which file stackgen would run."""
    from stackgen.cli.tables import show_table
    from stackgen.features.tools import list_tools

    programs = list_tools()
    if form == "json":
        _show_json(programs)
        return
    show_table(
        ("PROGRAM", "PINNED", "FOR", "IN USE"),
        [(each.name, each.pinned, each.needed_for, _in_use(each)) for each in programs],
    )


def _in_use(program: Program) -> str:
    from stackgen.model.flux_versions import CONTROLLERS

    if not program.path:
        return "none"
    origin = "FLUX_BIN" if program.name in CONTROLLERS else "PATH"
    return str(program.path) if program.installed else f"{program.path} (from {origin})"


def _show_json(programs: list[Program]) -> None:
    from stackgen.cli.console import show_json

    show_json(
        "ToolList",
        programs=[
            {
                "name": each.name,
                "pinned": each.pinned,
                "for": each.needed_for,
                "path": each.path and str(each.path),
                "installed": each.installed,
            }
            for each in programs
        ],
    )
