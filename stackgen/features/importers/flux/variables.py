"""A Kustomization's `postBuild` variables, with the ConfigMaps that the repository holds."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial
from typing import Any

from stackgen.base.errors import InputError
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests.kinds import is_cluster_scoped
from stackgen.compiler.manifests.substitution import (
    UnknownVariableError,
    is_substituted,
    substitute,
    with_names,
)
from stackgen.features.importers.flux.old import OldCluster, Unit
from stackgen.model import layout
from stackgen.model.plan import Identity, Object, identify
from stackgen.yamlio.read import Dialect, read_all

# Flux substitutes in YAML's text, where such a value has quotes, and so stays text.
_QUOTED = re.compile(r"""^[\s"'{}\[\],#&*!|>%@`]|^[-?:](?: |$)|: | #|:$|\s$|\n""")


def substituted(node: Any, owner: Unit, cluster: OldCluster) -> Any:
    """Returns what the `owner` makes of one of its objects, or raises UnknownVariableError."""
    if isinstance(node, dict):
        items = {key: substituted(value, owner, cluster) for key, value in node.items()}
        return {key: value for key, value in items.items() if value is not None or node[key] is None}
    if isinstance(node, list):
        return [substituted(item, owner, cluster) for item in node]
    if not isinstance(node, str) or "$" not in node:
        return node
    text = substitute(node, owner.spec["postBuild"], partial(_read, cluster, owner, ()))
    if not _QUOTED.search(node):
        with suppress(InputError):
            return read_all(f"value: {text}", "", Dialect.VALUES)[0]["value"] if "${{" not in text else text
    return text


def live_identity(data: Object, owner: Unit, cluster: OldCluster) -> Identity:
    """Returns an object's identity in the cluster. Variables that only the cluster knows stay in it."""
    identity = identify(with_names(data, owner.spec.get("postBuild"), partial(_read, cluster, owner, ())))
    return identity._replace(namespace="") if is_cluster_scoped(data) else identity


def _read(cluster: OldCluster, user: Unit, above: tuple[Unit, ...], entry: Any, name: str) -> str | None:
    """Returns a variable of a ConfigMap or Secret in `substituteFrom`, or None if that surely lacks it."""
    wanted = Identity("", str(dig(entry, "kind")), user.key.namespace, str(dig(entry, "name")))
    owner, data = cluster.settings().get(wanted, (None, None))
    mode = dig(data, "metadata", "annotations", layout.SSA)
    values = {**(dig(data, "data") or {}), **(dig(data, "stringData") or {})}
    if owner and name not in values and not mode:
        return None
    if not owner or not data or name not in values or wanted.kind == "Secret" or mode == "IfNotPresent":
        raise UnknownVariableError(f"${{{name}}}")
    text, post_build = as_text(values[name]), owner.spec.get("postBuild")
    if text.startswith("ENC[") or owner in above:
        raise UnknownVariableError(f"${{{name}}}")
    if post_build and is_substituted(data, post_build):
        return substitute(text, post_build, partial(_read, cluster, owner, (*above, owner)))
    return text
