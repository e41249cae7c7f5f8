"""What Helm or kustomize said when it failed, fit to be shown."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from stackgen.compiler.manifests.workloads import is_workload_patch
from stackgen.deep.content.contents import Remark
from stackgen.model.plan import Object

_MASK = "(masked)"
_SHORTEST_SECRET = 4
_LONGEST = 1500
_QUOTED_DATA = re.compile(r"""\b(?:data|stringData)\\?["']?:\s*(?:\{|map\[|\n).*""", re.S)
_VIOLATION = re.compile(r"^- (?:at '/(.*?)'|([\w.-]+)): ", re.M)  # Helm 4, Helm 3


def scrubbed(said: str, secrets: Iterable[str] = ()) -> str:
    """Masks the secrets in what Helm or kustomize said, and shortens it. Both quote their input."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret := secret.strip()) >= _SHORTEST_SECRET:
            said = said.replace(secret, _MASK).replace(base64.b64encode(secret.encode()).decode(), _MASK)
    return " ".join(_QUOTED_DATA.sub(f"data: {_MASK}", said).split())[:_LONGEST]


def unmatched(patches: Iterable[Object]) -> Iterator[Remark]:
    """Yields a remark for each of a user's patches that selected nothing."""
    for patch in filterfalse(is_workload_patch, patches):
        message = f"the patch for {json.dumps(patch['target'], sort_keys=True)} matches nothing"
        yield Remark(message, "check its kind, name and namespace at this version", patch=patch)


def helm_refusal(said: str, secrets: Iterable[str]) -> Remark:
    """Converts Helm's error text to a remark that points to the chart or the value at fault."""
    message = f"Helm can't render the chart: {scrubbed(said, secrets)}"
    if "requires kubeVersion" in said:
        return Remark(
            message, "use another version of the chart, or check the cluster's `kubernetes`", ("chart",)
        )
    if "specifications of the schema" in said:
        found = _VIOLATION.search(said)
        path = () if not found else found[1].split("/") if found[1] else (found[2] or "").split(".")
        return Remark(message, "see the chart's values.schema.json", ("values", *filter(None, path)))
    return Remark(message, "check the values that this template reads", ("chart",))
