"""The conversion of one document to one layer."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import (
    ABSENT,
    UNSET,
    Append,
    Map,
    Seq,
    Template,
    as_text,
    derive,
    dig,
    locate,
    sequence,
    walk,
)
from stackgen.compiler.templating.delimiters import split
from stackgen.model.files import Files, beside
from stackgen.model.fleet import AddonLayer, Layer, StackRef, ValuesFile
from stackgen.model.inputs.addon import REFS, Addon
from stackgen.model.inputs.documents import ClusterDocument, FleetDocument, GroupDocument, StackDocument
from stackgen.model.inputs.fields import check_addon_name, to_flag
from stackgen.model.inputs.validation import check_layer
from stackgen.yamlio.read import Dialect, read_all
from stackgen.yamlio.values import read_values, warn_of_scalars

_EVALUATED = ("vars", "addons", "defaults", "flux", "stacks", "floating", "mirrors", "workloads")
# Maps that default to None, and for which null, unlike for `chart` or `each`, means nothing.
_OPTIONAL_MAPS = ("values", "namespaceMetadata", "workloads", "flux", "defaults", "varsSchema")
_COLLECTIONS = {
    field.alias
    for model in (Addon, FleetDocument, StackDocument, ClusterDocument, GroupDocument)
    for field in model.model_fields.values()
    if isinstance(field.default, list | dict) or field.alias in _OPTIONAL_MAPS
}
_READS_ADDON = re.compile(r"\b(?:addon|each)\b")


def tidy(document: Map) -> Map:
    """Drops the keys that have nothing under them, as when their last entry is commented out."""
    document = _without_empty(document)
    addons = document.get("addons")
    if isinstance(addons, Map):
        document = derive({**document, "addons": _tidy_entries(addons)}, document)
    return document


def _tidy_entries(entries: Map) -> Map:
    """Tidies each addon, or each entry of an addon's `charts`."""
    tidied = {name: _without_empty(derive({}) if node is None else node) for name, node in entries.items()}
    for name, node in tidied.items():
        if isinstance(charts := dig(node, "charts"), Map):
            tidied[name] = derive({**node, "charts": _tidy_entries(charts)}, node)
    return derive(tidied, entries)


def _without_empty(node: Any) -> Any:
    if not isinstance(node, Map) or None not in node.values():
        return node
    return derive({k: v for k, v in node.items() if v is not None or k not in _COLLECTIONS}, node)


def load_layer(kind: str, name: str, document: Map, model: type[BaseModel], files: Files) -> Layer:
    """Validates a document and converts it to a layer, reading the values files that it names.

    A layer whose document is malformed holds nothing but its problems.
    """
    problems = Problems(check_layer(model, document, _EVALUATED))
    layer = Layer(kind, name, locate(document, "name") or Mark(name), problems=problems)
    _check_literals(document, problems)
    if problems.spoils_all:
        return layer
    layer.vars, layer.rehearsal = document.get("vars", ABSENT), document.get("rehearsal")
    layer.flux, layer.floating, layer.mirrors, layer.workloads = (
        document.get(key, ABSENT) for key in ("flux", "floating", "mirrors", "workloads")
    )
    layer.vars_read_addon = getattr(layer.vars, "dynamic", False) and any(
        isinstance(node, Template) and _READS_ADDON.search(node.text) for _, node in walk(layer.vars)
    )
    with problems.catching():
        layer.stacks = chosen_stacks(document)
    for addon, settings in document.get("addons", {}).items():
        mark = locate(document, "addons", addon, key=True) or layer.mark
        try:
            check_addon_name(addon)
            if not any(problem.addon == addon for problem in problems):
                layer.addons[addon] = _addon(addon, settings, mark, files, problems)
        except InputError as error:
            problems.add(error.at(mark).problems, addon)
        if addon not in layer.addons:
            layer.addons[addon] = AddonLayer(mark=mark, settings=derive({}), defines=True, broken=True)
    return layer


def _check_literals(document: Map, problems: Problems) -> None:
    """Reports expressions and tags in the places that decide which layers and addons exist.

    Those must be known before any expression is evaluated.
    """
    paths: list[tuple[str, ...]] = [("vars",), ("addons",), ("stacks",), ("extends",), ("defaults",)]
    if isinstance(addons := document.get("addons"), Map):
        paths += [("addons", name) for name in addons]
    for path in paths:
        node = document.get(path[0]) if len(path) == 1 else addons[path[1]]  # type: ignore[index]
        nested = path in (("stacks",), ("extends",)) and any(isinstance(n, Template) for _, n in walk(node))
        if nested or isinstance(node, Template) or (path == ("addons",) and node is UNSET):
            what = "!unset" if node is UNSET else "an expression"
            problems.error(
                f"{'.'.join(path)} can't be {what}", locate(document, *path), "write its entries out"
            )


def chosen_stacks(document: Map, key: str = "stacks") -> Any:
    """Returns the list or map of stacks under `key` as `Layer.stacks` holds it."""
    node = document.get(key, ABSENT)
    node = node.items if isinstance(node, Append) else node
    if isinstance(node, Seq):
        return {as_text(n): StackRef(inherits=True, mark=m) for n, m in zip(node, node.places, strict=True)}
    if not isinstance(node, Map):
        return node
    entries: dict[str, Any] = {}
    for name, entry in node.items():
        mark = locate(node, name, key=True)
        if entry is UNSET:
            entries[name] = UNSET
            continue
        chosen = {key: as_text(value) for key, value in (entry or {}).items() if value not in (None, UNSET)}
        if len(chosen) > 1:
            raise InputError(f"stack '{name}' has both a version and a channel", mark, "keep one")
        entries[name] = StackRef(chosen.get("version"), chosen.get("channel"), mark=mark)
    return entries


def _addon(name: str, node: Any, mark: Mark, files: Files, problems: Problems) -> AddonLayer:
    if node is UNSET:
        return AddonLayer(mark=mark, settings=derive({}), removes=True)
    settings = {key: value for key, value in node.items() if key not in ("values", "valuesFiles", "flux")}
    charts = _charts(name, node, files, problems)
    # The settings keep only which charts there are, so that a change to one leaves the rest shared.
    if listed := {
        key: UNSET if x.removes else derive({}) for key, x in charts.items() if x.removes or x.defines
    }:
        settings["charts"] = derive(listed, node["charts"])
    else:
        settings.pop("charts", None)
    for key in ("chart", "source"):
        if isinstance(settings.get(key), Map):
            settings[key] = _exclusive_ref(settings[key])
    if isinstance(settings.get("when"), str):
        settings["when"] = _condition(node)
    if "manifests" in settings:
        settings["manifests"] = _each_entry(settings["manifests"], _with_condition)
    if "patches" in settings:
        settings["patches"] = _each_entry(settings["patches"], _parsed_patch)
    layer = AddonLayer(
        mark=mark,
        settings=derive(settings, node),
        values=node.get("values", ABSENT),
        flux=node.get("flux", ABSENT),
        charts=charts,
    )
    layer.defines = defines(node)
    layer.switches_off = to_flag(node.get("enabled")) is False
    warn_of_scalars(layer.values, problems, name)
    layer.files = _values_files(name, node, files, problems)
    return layer


def _charts(addon: str, node: Map, files: Files, problems: Problems) -> dict[str, AddonLayer]:
    entries, charts = node.get("charts", Map()), {}
    if not isinstance(entries, Map):
        hint = "write its entries out; `NAME: !unset` drops one"
        raise InputError("charts can't be an expression or !unset", locate(node, "charts"), hint)
    for name, entry in entries.items():
        mark = locate(entries, name, key=True) or Mark("")
        if isinstance(entry, Template):
            raise InputError(f"charts.{name} can't be an expression", mark, "write its keys out")
        try:
            check_addon_name(name)
        except InputError as error:
            raise error.at(mark) from None
        charts[name] = _addon(addon, entry, mark, files, problems)
    return charts


def defines(node: Any) -> bool:
    """Tells whether an addon's settings say where content comes from, and don't just adjust a version."""
    if not isinstance(node, Map):
        return False
    if isinstance(charts := node.get("charts"), Map) and any(map(defines, charts.values())):
        return True
    origins = {"url", "path", "sourceRef", "bucket"}
    return isinstance(node.get("manifests"), Seq | Template) or any(
        isinstance(source, Template) or (isinstance(source, Map) and not origins.isdisjoint(source))
        for source in (node.get("chart"), node.get("source"))
    )


def _exclusive_ref(source: Map) -> Map:
    """Adds `!unset` for the inherited refs that a chart's or source's own ref replaces.

    A tag, branch, commit or digest replaces the others. A new version drops the old one's digest.
    """
    given = {key for key in (*REFS, "version") if source.get(key, UNSET) is not UNSET}
    replaced = REFS if given - {"version"} else ("digest",) if given else ()
    return derive({**dict.fromkeys(replaced, UNSET), **source}, source)


def _condition(node: Map) -> Any:
    """Returns a `when` that was written without braces as a boolean or an expression."""
    text = node["when"]
    flag = to_flag(text)
    return (
        flag if isinstance(flag, bool) else Template(f"${{{{ {text} }}}}", locate(node, "when") or Mark(""))
    )


def _with_condition(entry: Map) -> Map:
    return (
        derive({**entry, "when": _condition(entry)}, entry) if isinstance(entry.get("when"), str) else entry
    )


def _parsed_patch(entry: Map) -> Map:
    """Parses a patch that is text with expressions in it.

    It is parsed before its expressions run, so that a result can't become YAML.
    """
    text = entry.get("patch")
    if not isinstance(text, Template) or len(split(text.text)) == 1:
        return entry
    documents = read_all("\n" * text.mark.line + text.text, text.mark.file, Dialect.INPUT)
    if len(documents) != 1:
        raise InputError("a patch with expressions holds one document", text.mark, "make one entry for each")
    return derive({**entry, "patch": documents[0]}, entry)


def _each_entry(node: Any, change: Callable[[Map], Map]) -> Any:
    if isinstance(node, Append):
        return Append(_each_entry(node.items, change), node.mark)
    if not isinstance(node, Seq):
        return node
    return sequence((change(e) if isinstance(e, Map) else e for e in node), node.places, node.mark)


def _values_files(name: str, node: Map, files: Files, problems: Problems) -> Any:
    paths = node.get("valuesFiles", ())
    paths = paths.items if isinstance(paths, Append) else paths
    if paths is UNSET:
        return UNSET
    if isinstance(paths, Template):
        return [ValuesFile(paths, paths.mark)]
    trees: list[Any] = []
    for index, path in enumerate(paths):
        mark = locate(node, "valuesFiles", index)
        if isinstance(path, Template) or as_text(path).endswith(".j2"):
            trees.append(ValuesFile(path, mark))
            continue
        documents = read_values(files, beside(mark, as_text(path)), mark)
        trees += documents
        for document in documents:
            warn_of_scalars(document, problems, name)
    return trees
