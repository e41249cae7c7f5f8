"""Install modes: which namespaces an operator may be told to watch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from stackgen.base.errors import suggest
from stackgen.compiler.resolve.olm.names import is_label
from stackgen.compiler.resolve.olm.node import Node

ALL, OWN, SINGLE, MULTI = "AllNamespaces", "OwnNamespace", "SingleNamespace", "MultiNamespace"


class Scope(NamedTuple):
    namespace: str  # where the operator runs
    watched: tuple[str, ...]  # sorted; empty for all


def supported_modes(csv: Node) -> set[str]:
    modes = set()
    for entry in csv.get("spec", "installModes").items():
        mode = entry.need("type").text()
        if mode and mode not in (ALL, OWN, SINGLE, MULTI):
            entry.get("type").refuse(
                f"unknown install mode '{mode}'", suggest(mode, (ALL, OWN, SINGLE, MULTI))
            )
        elif entry.get("supported").flag() and mode:
            modes.add(mode)
    return modes


def choose_scope(csv: Node, namespace: str, watch_namespaces: Sequence[str] | None) -> Scope:
    """Returns the namespaces that the operator runs in and watches, checked against its install modes.

    Problems with the arguments alone have no place in the bundle; the caller gives them one.
    """
    watched = tuple(sorted(set(watch_namespaces or ())))
    for name in (namespace, *watched):
        if not is_label(name):
            hint = "use up to 63 lower-case letters, digits and '-'"
            csv.problems.error(f"'{name}' is not a namespace's name", None, hint)

    declared, modes = csv.get("spec", "installModes"), supported_modes(csv)
    if not modes:
        declared.refuse("the bundle supports no install mode", "mark one in 'spec.installModes' as supported")
    elif watch_namespaces is not None and not watched:
        # Taking this for "all" would let an empty expression grant rights over the whole cluster.
        csv.problems.error("'watchNamespaces' is empty", None, _choices(modes, namespace))
    elif missing := [mode for mode in _needed(namespace, watched) if mode not in modes]:
        what = ", ".join(watched) or "all namespaces"
        message = f"watching {what} needs the install mode {' and '.join(missing)}, which the bundle lacks"
        declared.refuse(message, _choices(modes, namespace))
    return Scope(namespace, watched)


def _needed(namespace: str, watched: tuple[str, ...]) -> list[str]:
    if not watched:
        return [ALL]
    if len(watched) == 1:
        return [OWN if namespace in watched else SINGLE]
    return [MULTI, OWN] if namespace in watched else [MULTI]


def _choices(modes: set[str], namespace: str) -> str:
    others = "" if OWN in modes else f" other than {namespace}"
    ways = {
        ALL: "leave 'watchNamespaces' out",
        OWN: f"set 'watchNamespaces: [{namespace}]'",
        SINGLE: f"list one namespace other than {namespace} in 'watchNamespaces'",
        MULTI: f"list several namespaces{others} in 'watchNamespaces'",
    }
    return ", or ".join(way for mode, way in ways.items() if mode in modes)
