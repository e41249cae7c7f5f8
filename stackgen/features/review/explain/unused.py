"""Groups that match nothing, and vars that nothing reads."""

from __future__ import annotations

import re
from collections.abc import Iterable

from stackgen.base.errors import InputError, Problems, suggest
from stackgen.base.tree import locate
from stackgen.model.files import Files, files_below
from stackgen.model.fleet import Fleet
from stackgen.yamlio.text import decode

_NAMED = re.compile(r"""\bvars\s*(?:(?:\.get\(|\[)\s*\\?['"]+([^'"\\]+)|\.(\w+))""")
_CODE = re.compile(r"\$\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.S)
_WHOLESALE = re.compile(r"""\bvars\b(?!\s*(?:\.get\(\s*\\?['"]|\[\s*\\?['"]|\.\w+\b(?!\()))""")
_EVERYTHING = ""


def warn_of_idle_groups(fleet: Fleet, problems: Problems) -> None:
    pairs = {f"{key}={value}" for cluster in fleet.clusters.values() for key, value in cluster.labels.items()}
    for group in fleet.groups:
        if not any(group.selector.matches(cluster.labels) for cluster in fleet.clusters.values()):
            hint = suggest(str(group.selector), pairs, "check its selector against the clusters' labels")
            problems.warn(f"group '{group.layer.name}' matches no cluster", group.layer.mark, hint)


def warn_of_unread_vars(fleet: Fleet, files: Files, also: Iterable[str], problems: Problems) -> None:
    """Warns of each var that no expression reads.

    It goes by the text of the inputs, so that an addon that is switched off still counts as a reader.
    """
    folders = [name for name in ("stacks", "inventory", "releases") if files.is_folder(name)]
    paths = {fleet.layer.mark.file, *also}
    try:
        paths.update(path for folder in folders for path in files_below(files, folder))
        read = {path: _names(files.read(path), path) for path in paths}
    except InputError:
        return
    anywhere = set().union(*read.values())
    layers = [*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values())]
    for layer in layers:
        names = anywhere
        if layer.kind == "stack":  # unrelated stacks can't see its vars
            related = [x.lineage for x in fleet.all_stacks if any(each.layer is layer for each in x.lineage)]
            homes = tuple(f"stacks/{each.name}/" for lineage in related for each in lineage)
            own = (p for p in read if not p.startswith("stacks/") or p.startswith(homes) or p.endswith(".j2"))
            names = set().union(*(read[path] for path in own))
        for name in layer.vars if isinstance(layer.vars, dict) and _EVERYTHING not in names else ():
            if name not in names:
                hint = suggest(name, names, "remove it")
                problems.warn(f"nothing reads vars.{name}", locate(layer.vars, name, key=True), hint)


def _names(content: bytes, path: str) -> set[str]:
    try:
        text = decode(content, path)
    except InputError:
        return set()
    names = {quoted or bare for quoted, bare in _NAMED.findall(text)}
    return names | {_EVERYTHING} if any(map(_WHOLESALE.search, _CODE.findall(text))) else names
