"""Flux's `postBuild` substitution, with the variables that the repo knows."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.manifests.substitution import UnknownVariableError, is_substituted, substitute
from stackgen.deep.content.contents import maps
from stackgen.deep.content.values import find_holder, text_in
from stackgen.model.plan import Object
from stackgen.yamlio.read import read_all

_QUOTED = re.compile(r"""^[\s,\[\]{}#&*!|>'"%@`]|^[-?:] |: | #|\n|[:\s]$""")  # as kustomize writes text
_BARE_REFERENCE = re.compile(r"\$\$|\$\{(\w+)\}")


class Variables:
    """The variables of one Kustomization. `neighbours` are the objects that may hold some."""

    def __init__(self, post_build: Object, namespace: str, neighbours: Iterable[Object]) -> None:
        self._post_build = post_build
        self._namespace = namespace
        self._neighbours = list(neighbours)
        self.unknown: set[str] = set()  # the references that were left as they are
        self.unset: set[str] = set()  # the variables that nothing sets, and that have no default

    def applied(self, data: Object) -> Object:
        """Returns the object as Flux substitutes it."""
        wanted = is_substituted(data, self._post_build) and "$" in json.dumps(data)
        return self._substituted(data) if wanted else data

    def _substituted(self, node: Any) -> Any:
        if isinstance(node, dict):
            return {self._text(key): self._substituted(value) for key, value in node.items()}
        if isinstance(node, list):
            return [*map(self._substituted, node)]
        if not isinstance(node, str) or (text := self._text(node)) == node:
            return node
        if _QUOTED.search(node):
            return text
        try:  # Flux substitutes in the YAML, and reads that again
            return json.loads(json.dumps(read_all(f"value: {text}", "")[0]["value"]))
        except InputError:
            raise InputError(
                f"substituting {node} gives invalid YAML", hint="quote the variable's value"
            ) from None

    def _text(self, text: str) -> str:
        if "$" not in text:
            return text
        try:
            result = substitute(text, self._post_build, self._read)
            self.unset.update(
                name for name in _BARE_REFERENCE.findall(text) if name and not self._is_set(name)
            )
        except UnknownVariableError as reference:
            self.unknown.add(str(reference))
            return text
        return result

    def _is_set(self, name: str) -> bool:
        entries = reversed(maps(self._post_build.get("substituteFrom")))
        inline = self._post_build.get("substitute") or {}
        return name in inline or any(self._read(entry, name) is not None for entry in entries)

    def _read(self, entry: Any, name: str) -> str | None:
        holder = find_holder(
            str(dig(entry, "kind")), self._namespace, str(dig(entry, "name")), self._neighbours
        )
        text = text_in(holder, name) if holder else None
        if not holder or (text and "ENC[" in text):
            raise UnknownVariableError(f"${{{name}}}")
        return text
