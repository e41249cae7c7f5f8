"""The conversion of values that are Go templates over Cluster API's objects to values with expressions."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import InputError
from stackgen.base.tree import Step, Template, dotted
from stackgen.features.importers.cluster_stack.origin import Origin
from stackgen.model.plan import Object
from stackgen.yamlio.read import Bare, Dialect, read_map
from stackgen.yamlio.text import decode

_ACTION = re.compile(r"\{\{-?\s*+(.*?)(?:(?<!\s)\s*+-?\}\}|-?\}\}|\Z)", re.S)
_CONTROL = re.compile(r"(?:if|else|end|range|with|define|block|template)\b|\$\w+\s*:?=")
_LOOKUP = re.compile(r"\$?((?:\.\w+)+)|index\s+\$?((?:\.\w+)+)\s+(\d+|\"[\w./-]+\")")
_SLOT = re.compile("\ue000([0-9]+)\ue001")  # the reader tells whether such a slot was quoted
_FACTS = "cluster.facts."
# The stack writes the Cluster, so most of it is known before it exists.
_FIELDS = {
    ".Cluster.metadata.name": "cluster.name",
    ".Cluster.metadata.namespace": "cluster.kubeconfig.namespace",
    ".Cluster.metadata.labels": "cluster.labels",
    ".Cluster.spec.clusterNetwork.pods.cidrBlocks": "vars.podCIDRs",
    ".Cluster.spec.clusterNetwork.services.cidrBlocks": "vars.serviceCIDRs",
    ".Cluster.spec.clusterNetwork.serviceDomain": "vars.serviceDomain",
    ".Cluster.spec.controlPlaneEndpoint": f"{_FACTS}endpoint",
    ".Cluster.spec.topology.version": "vars.kubernetesVersion",
    ".Cluster.spec.topology.controlPlane.replicas": "vars.controlPlaneReplicas",
    ".ControlPlane.spec.version": "vars.kubernetesVersion",
    ".ControlPlane.spec.replicas": "vars.controlPlaneReplicas",
    ".InfraCluster.kind": f"{_FACTS}infrastructure.kind",
    ".InfraCluster.metadata.name": f"{_FACTS}infrastructure.name",
    ".InfraCluster.spec": f"{_FACTS}infrastructure.spec",
}


@dataclass
class Converted:
    values: Object = field(default_factory=dict)
    facts: set[str] = field(default_factory=set)  # that the values read


def plain_values(text: str, file: str) -> Object:
    """Reads values as Helm does, and escapes `${{`, since stackgen will look for expressions in them."""
    return dict(_literal(_read(text, file)))


def convert_values(origin: Origin, content: bytes, file: str) -> Converted:
    """Translates a Go template of values into values with expressions.

    A value that can't be translated is left out. So is a whole file that has conditions or loops.
    """
    actions: list[str] = []

    def slot(found: re.Match[str]) -> str:
        actions.append(found[1])
        return "" if found[1].startswith("/*") else f"\ue000{len(actions) - 1}\ue001"

    text = _ACTION.sub(slot, decode(content, file))
    if control := next(filter(_CONTROL.match, actions), None):
        origin.omit(file, f"all its values are left out, since {{{{ {control} }}}} can't be translated")
        return Converted()
    try:
        values = _read(text, file)
        if isinstance(inner := values.get("values"), str):
            values = _read(inner, file)
    except InputError as error:
        origin.omit(file, f"all its values are left out, since it is not YAML until it is run: {error}")
        return Converted()
    filler = _Filler(origin, file, actions)
    return Converted(filler.fill(values, ()) or {}, filler.facts)


def _read(text: str, file: str) -> Object:
    """Parses values with Helm's scalars, and keeps as text what that dialect marks as expressions."""
    return dict(_texts(read_map(text, file, Dialect.VALUES)))


def _texts(node: Any) -> Any:
    if isinstance(node, dict):
        return {"".join(key): _texts(value) for key, value in node.items()}
    if isinstance(node, list):
        return [*map(_texts, node)]
    return node.text if isinstance(node, Template) else node


def _literal(node: Any) -> Any:
    if isinstance(node, dict):
        return {_literal(key): _literal(value) for key, value in node.items()}
    if isinstance(node, list):
        return [*map(_literal, node)]
    return node.replace("${{", "$${{") if isinstance(node, str) else node


class _UntranslatableError(Exception):
    pass


class _Filler:
    def __init__(self, origin: Origin, file: str, actions: list[str]) -> None:
        self._origin = origin
        self._file = file
        self._actions = actions
        self.facts: set[str] = set()

    def fill(self, node: Any, path: tuple[Step, ...]) -> Any:
        if isinstance(node, list):
            return [self.fill(item, (*path, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return self._text(node) if isinstance(node, str) else node
        filled = {}
        for key, value in node.items():
            where = (*path, _SLOT.sub("…", key))
            try:
                filled[self._text(key)] = self.fill(value, where)
            except _UntranslatableError as action:
                message = f"{dotted(where)} is left out, since {{{{ {action} }}}} can't be translated"
                self._origin.omit(self._file, message)
        return filled

    def _text(self, text: str) -> str:
        quoted = bool(_SLOT.fullmatch(text)) and not isinstance(text, Bare)
        return _SLOT.sub(lambda slot: self._expression(self._actions[int(slot[1])], quoted), _literal(text))

    def _expression(self, action: str, quoted: bool) -> str:
        lookup, *filters = (part.strip() for part in action.split("|"))
        found = _LOOKUP.fullmatch(lookup)
        path = found[1] or found[2] if found else ""
        known = next((each for each in _FIELDS if f"{path}.".startswith(f"{each}.")), None)
        if not found or not known or not set(filters) <= {"quote", "squote", "toString", "toJson"}:
            raise _UntranslatableError(action)
        expression = _FIELDS[known] + path.removeprefix(known)
        if expression.startswith(_FACTS):
            self.facts.add(expression)
        if found[3]:
            expression += "[" + found[3].replace('"', "'") + "]"
        as_text = quoted or bool(set(filters) - {"toJson"})
        return f"${{{{ {expression}{' | string' if as_text else ''} }}}}"
