"""Settings that repeat, written once: as vars, as defaults, or on the addon for all its charts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from stackgen.base.tree import ABSENT, dig
from stackgen.features.importers.flux.notes import markers, note_of
from stackgen.features.importers.flux.spread import canonical
from stackgen.features.importers.flux.text import Brief, Expression
from stackgen.model.plan import Object

Trees = dict[str, dict[str, Object]]
"""The addons' settings by name, and then by cluster."""

Path = tuple[str, ...]
_SUBSTITUTE = ("flux", "kustomization", "spec", "postBuild", "substitute")


def leaves(node: Object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields what is no map, or an empty one, with its path. Layers merge down to these."""
    for key, value in node.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def with_leaf(node: Object, path: Path, value: Any) -> Object:
    """Returns a copy with another value at `path`. ABSENT drops it, with the maps that this leaves empty."""
    if len(path) > 1:
        value = with_leaf(node.get(path[0], Brief()), path[1:], value) or ABSENT
    items = {**node, path[0]: value}
    return type(node)({key: item for key, item in items.items() if item is not ABSENT})


def lift_vars(trees: Trees, labels: Mapping[str, Mapping[str, str]]) -> dict[str, Object]:
    """Replaces text that differs by cluster with an expression, and returns each cluster's vars.

    That is text which is the cluster's name or label, or which differs in the same way in several places.
    """
    found: dict[tuple[str, tuple[tuple[str, str], ...]], list[tuple[str, Path]]] = {}
    for addon, each in trees.items():
        listed = [{path: x for path, x in leaves(tree) if _is_free_text(path, x)} for tree in each.values()]
        for path in (path for path in listed[0] if all(path in other for other in listed)):
            values = tuple(zip(each, (other[path] for other in listed), strict=True))
            if len({value for _, value in values}) > 1:
                found.setdefault((path[-1], values), []).append((addon, path))
    variables: dict[str, Object] = {cluster: {} for cluster in labels}
    for (key, values), places in sorted(found.items(), key=lambda pair: -len(pair[1])):
        name = re.sub(r"\W|^(?=\d)", "_", key, flags=re.A)
        if all(value == cluster for cluster, value in values):
            expression = "cluster.name"
        elif all(value == labels[cluster].get("env") for cluster, value in values):
            expression = "cluster.labels.env"
        elif len(places) > 1 and not hasattr(dict, name) and not any(name in x for x in variables.values()):
            expression = f"vars.{name}"
            for cluster, value in values:
                variables[cluster][name] = value
        else:
            continue
        for addon, path in places:
            trees[addon] = {c: with_leaf(x, path, Expression(expression)) for c, x in trees[addon].items()}
    return variables


def _is_free_text(path: Path, value: Any) -> bool:
    inner = path[2:] if path[0] == "charts" else path
    is_value = inner[0] == "values" or path[:-1] == _SUBSTITUTE
    return is_value and isinstance(value, str) and not markers({path[-1]: value})


def lift_substitutes(trees: Trees) -> Object:
    """Takes out the `postBuild` variables that nearly every addon has, and returns them as defaults."""
    votes: Counter[tuple[str, str]] = Counter()
    values: dict[tuple[str, str], Any] = {}
    for each in trees.values():
        given = [dig(tree, *_SUBSTITUTE) or {} for tree in each.values()]
        values |= {(key, repr(x)): x for key, x in given[0].items() if not markers({key: x})}
        votes.update(set.intersection(*({(key, repr(x)) for key, x in one.items()} for one in given)))
    tables = [dig(tree, *_SUBSTITUTE) or {} for each in trees.values() for tree in each.values()]
    lifted = {
        key: value
        for (key, text), value in values.items()
        if votes[key, text] > max(2, len(trees) / 2) and all(key in table for table in tables)
    }
    for each in trees.values():
        for cluster in each:
            for key, value in lifted.items():
                if dig(each[cluster], *_SUBSTITUTE, key) == value:
                    each[cluster] = with_leaf(each[cluster], (*_SUBSTITUTE, key), ABSENT)
    return {"postBuild": {"substitute": lifted}} if lifted else {}


def lift_to_addon(each: dict[str, Object]) -> None:
    """Moves the HelmRelease fields that all of an addon's `charts` override alike to the addon."""
    entries = [entry for tree in each.values() for entry in tree.get("charts", {}).values()]
    specs = [dig(entry, "flux", "helmRelease", "spec") or {} for entry in entries]
    if all(len(tree.get("charts", ())) < 2 for tree in each.values()):
        return
    for key, value in specs[0].items():
        if not markers({key: value}) and all(
            canonical(x.get(key, ABSENT)) == canonical(value) for x in specs
        ):
            path = ("flux", "helmRelease", "spec", key)
            for cluster, tree in each.items():
                for name in tree.get("charts", ()):
                    tree = with_leaf(with_leaf(tree, ("charts", name, *path), ABSENT), path, value)
                each[cluster] = tree


def lift_values(trees: Trees) -> dict[str, Object]:
    """Moves the values that one patch gave to many releases into files, and returns those by name.

    A release's `valuesFiles` gets the name. Such values are known by having no note of their own.
    """
    users: dict[tuple[Path, str], list[tuple[str, Path]]] = {}
    values: dict[tuple[Path, str], Any] = {}
    for addon, each in trees.items():
        for at in dict.fromkeys(at for tree in each.values() for at in _releases(tree)):
            given = [dig(tree, *at, "values") or {} for tree in each.values() if at in _releases(tree)]
            found = [{(p, canonical(x)): x for p, x in leaves(one) if not note_of(p[-1])} for one in given]
            for leaf in (leaf for leaf in found[0] if all(leaf in other for other in found)):
                users.setdefault(leaf, []).append((addon, at))
                values[leaf] = found[0][leaf]
    groups: dict[tuple[tuple[str, Path], ...], list[tuple[Path, str]]] = {}
    for leaf, places in users.items():
        groups.setdefault(tuple(places), []).append(leaf)
    files: dict[str, Object] = {}
    for group, held in sorted(groups.items(), key=lambda pair: -len(pair[0])):
        if len(group) < 3 or sum(len(path) for path, _ in held) < 4:
            continue
        name = f"common-{len(files) + 1}".removesuffix("-1")
        for leaf in held:
            files[name] = with_leaf(files.get(name, {}), leaf[0], values[leaf])
        for addon, at in group:
            for cluster, tree in ((c, x) for c, x in trees[addon].items() if at in _releases(x)):
                tree = with_leaf(tree, (*at, "valuesFiles"), [*(dig(tree, *at, "valuesFiles") or ()), name])
                for path, _ in held:
                    tree = with_leaf(tree, (*at, "values", *path), ABSENT)
                trees[addon][cluster] = tree
    return files


def _releases(tree: Object) -> list[Path]:
    return [()] if "chart" in tree else [("charts", name) for name in tree.get("charts", ())]
