"""`stackgen add`"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import examples, fleet_root, formats

if TYPE_CHECKING:
    from stackgen.features.catalogue.add import Added
    from stackgen.features.catalogue.shipped import Entry


@click.command(
    "add", epilog=examples("stackgen add", "stackgen add --search backup", "stackgen add certificates velero")
)
@click.argument("names", nargs=-1, metavar="[STACK]...")
@click.option(
    "--search", "words", multiple=True, metavar="TEXT", help="List only the stacks with these words."
)
@click.option("--as", "alias", metavar="NAME", help="Give the copy another name.")
@formats("json")
def command(names: tuple[str, ...], words: tuple[str, ...], alias: str | None, form: str) -> None:
    """List the ready-made stacks, or copy some into stacks/.

    A copy is yours to edit. `update` merges later changes to the catalogue into it.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.features.catalogue.add import add_stacks

    if names and words:
        raise click.UsageError("--search only lists, so it takes no STACK")
    if alias is not None and len(names) != 1:
        raise click.UsageError("--as goes with one STACK")
    if not names:
        return _show_catalogue(words, form)
    console = Console()
    added = add_stacks(fleet_root(), {alias or name: name for name in names}, console.note)
    if form == "json":
        show_json("Catalogue", stacks=[_json(x.entry) | {"path": f"stacks/{x.name}"} for x in added])
    listed = ", ".join(each.name for each in added)
    lines = [line for each in added for line in (*_described(each), "")]
    return console.note(
        "\n".join([*lines, f"Next: give a Group or Cluster `stacks: [{listed}]`, then run `stackgen plan`."])
    )


def _show_catalogue(words: tuple[str, ...], form: str) -> None:
    from stackgen.cli.console import Console, show_json
    from stackgen.cli.tables import show_table
    from stackgen.features.catalogue.shipped import read_catalogue, search

    entries = search(read_catalogue().values(), words)
    if form == "json":
        show_json("Catalogue", stacks=[*map(_json, entries)])
    elif entries:
        show_table(["STACK", "DESCRIPTION"], [[entry.name, entry.description] for entry in entries])
        Console().note("Copy one with `stackgen add STACK`.")
    else:
        Console().note("No stack matches. `stackgen add` lists them all.")


def _json(entry: Entry) -> dict[str, Any]:
    keys = ("name", "description", "kubernetes", "addons", "provides", "needs")
    return {key: getattr(entry, key) for key in keys} | {"vars": [each._asdict() for each in entry.vars]}


def _described(added: Added) -> Iterator[str]:
    entry = added.entry
    yield f"Created stacks/{added.name}, with {', '.join(entry.addons)}."
    if required := [each for each in entry.vars if each.required]:
        yield "  Set these under `vars`:"
        width = max(len(each.name) for each in required)
        yield from (f"    {each.name:{width}}  {each.description}".rstrip() for each in required)
    if optional := [each.name for each in entry.vars if not each.required]:
        text = f"Optional vars, which its stack.yaml describes: {', '.join(optional)}."
        yield textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    ")
    if entry.needs:
        yield "  A cluster needs these capabilities. List those that it comes with under `provides`."
    for need in entry.needs:
        here, there = added.in_fleet[need], added.in_catalogue[need]
        source = f"your stack {' or '.join(here)}" if here else f"the catalogue's {' or '.join(there)}"
        yield f"    {need:{max(map(len, entry.needs))}}  or get it from {source}"
    if entry.for_spokes:
        yield "  It is for a cluster that has a `hub`."
    if entry.kubernetes:
        yield f"  It supports Kubernetes {entry.kubernetes}."
