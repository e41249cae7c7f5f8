"""Copy stacks from the catalogue into a fleet."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from stackgen import __version__
from stackgen.adapters.disk.files import DiskFiles
from stackgen.base.errors import InputError
from stackgen.compiler.load.stacks import WithReleases, load_stacks
from stackgen.features.catalogue.shipped import Entry, capabilities, find, read_catalogue
from stackgen.model.inputs.fields import check_name
from stackgen.model.stack_origin import ORIGIN_FILE, Origin
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.documents import dump_state


@dataclass(frozen=True, kw_only=True)
class Added:
    name: str  # in the fleet
    entry: Entry
    in_fleet: dict[str, list[str]]  # for each thing that it needs, the fleet's stacks that provide it
    in_catalogue: dict[str, list[str]]


def add_stacks(root: Path, wanted: Mapping[str, str], note: Callable[[str], None]) -> list[Added]:
    """Copies all of these stacks or none. `wanted` maps each name in the fleet to that in the catalogue."""
    catalogue = read_catalogue()
    entries = {check_name(name): find(catalogue, origin) for name, origin in wanted.items()}
    with changing_inputs(root, note) as writes:
        for name, entry in entries.items():
            _check_free(root, name)
            tree = {path: text.encode() for path, text in entry.files.items()}
            writes.folders[f"stacks/{name}"] = tree | {ORIGIN_FILE: origin_of(entry)}
        stacks = load_stacks(WithReleases(DiskFiles(root)))
    offers = {name: [*capabilities(stack)] for name, stack in stacks.items()}
    offers |= {name: entry.provides for name, entry in entries.items()}
    shipped = {name: entry.provides for name, entry in catalogue.items() if not entry.for_spokes}
    return [
        Added(name=name, entry=x, in_fleet=_providers(x, offers), in_catalogue=_providers(x, shipped))
        for name, x in entries.items()
    ]


def origin_of(entry: Entry) -> bytes:
    """Returns the file that records which stack was taken, with its files."""
    given = {"stack": entry.name, "stackgen": __version__, "files": entry.files}
    return dump_state(Origin.model_validate(given))


def _check_free(root: Path, name: str) -> None:
    for parent in (root / "stacks", root / "releases"):
        for taken in (x for x in parent.glob("*") if x.name.lower() == name.lower()):
            hint = "add it under another name with --as"
            if (taken / ORIGIN_FILE).is_file():
                hint = f"`stackgen update --stack {taken.name}` brings it up to date"
            raise InputError(f"{parent.name}/{taken.name} exists already", hint=hint)


def _providers(entry: Entry, offers: Mapping[str, list[str]]) -> dict[str, list[str]]:
    return {need: sorted(name for name, given in offers.items() if need in given) for need in entry.needs}
