"""The catalogue's stacks, and what each asks of a cluster."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from stackgen.adapters.disk import templates
from stackgen.base.errors import InputError, suggest
from stackgen.base.tree import Template, as_text, dig, walk
from stackgen.compiler.load.stacks import WithReleases, load_stacks
from stackgen.model.files import TreeFiles, read_folder
from stackgen.model.fleet import Stack
from stackgen.model.inputs.addon import split_dependency

FOLDER = templates.FOLDER.parent / "stacks"


class Var(NamedTuple):
    name: str
    required: bool
    description: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    description: str
    kubernetes: str | None
    addons: list[str]
    provides: list[str]  # its addons' names too
    needs: list[str]  # what its unconditional addons depend on, and none of its addons provides
    vars: list[Var]
    for_spokes: bool
    files: dict[str, str]


def read_catalogue() -> dict[str, Entry]:
    """Returns the catalogue's stacks by name."""
    paths = (path for path in FOLDER.rglob("*") if path.is_file())
    files = TreeFiles({f"stacks/{path.relative_to(FOLDER).as_posix()}": path.read_bytes() for path in paths})
    return {name: _entry(stack, files) for name, stack in load_stacks(WithReleases(files)).items()}


def search(entries: Iterable[Entry], words: Iterable[str]) -> list[Entry]:
    """Returns the stacks whose name, description, addons or capabilities hold all the words."""
    wanted = " ".join(words).lower().split()
    texts = ((x, " ".join((x.name, x.description, *x.provides)).lower()) for x in entries)
    return [entry for entry, text in texts if all(word in text for word in wanted)]


def find(entries: dict[str, Entry], name: str) -> Entry:
    """Returns the stack of that name, or raises with those that may be meant."""
    if name in entries:
        return entries[name]
    near = " or ".join(f"'{entry.name}'" for entry in search(entries.values(), [name])[:4])
    hint = f"did you mean {near}?" if near else suggest(name, entries, "`stackgen add` lists them")
    raise InputError(f"the catalogue has no stack '{name}'", hint=hint)


def capabilities(stack: Stack) -> set[str]:
    """Returns the names of a stack's addons, and the capabilities that they may provide."""
    return {
        *stack.addons,
        *(x for addon in stack.addons.values() for x in _names(addon.settings, "provides")),
    }


def _entry(stack: Stack, files: TreeFiles) -> Entry:
    always = [addon.settings for addon in stack.addons.values() if "when" not in addon.settings]
    needs = {name for settings in always for name in _names(settings, "dependsOn")}
    schema = stack.document.get("varsSchema") or {}
    described = (
        Var(name, name in schema.get("required", ()), as_text(dig(rule, "description") or ""))
        for name, rule in schema.get("properties", {}).items()
    )
    return Entry(
        name=stack.name,
        description=stack.description,
        kubernetes=stack.kubernetes,
        addons=list(stack.addons),
        provides=sorted(capabilities(stack)),
        needs=sorted(needs - capabilities(stack)),
        vars=list(described),
        for_spokes=any("target" in addon.settings for addon in stack.addons.values()),
        files={path: data.decode() for path, data in read_folder(files, f"stacks/{stack.name}").items()},
    )


def _names(settings: Any, key: str) -> Iterator[str]:
    for _, node in walk(settings.get(key)):
        if isinstance(node, str):
            yield split_dependency(node)[0]
        elif isinstance(node, Template) and key == "provides":
            yield from re.findall(r"'([\w.-]+)'", node.text)
