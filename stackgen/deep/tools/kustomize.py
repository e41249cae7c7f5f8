"""`kustomize build`, as Flux would run it."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from stackgen.deep.content.contents import maps
from stackgen.deep.content.kustomization import as_flux_writes
from stackgen.deep.tools.content import Content, content_of
from stackgen.deep.tools.documents import Document
from stackgen.deep.tools.runner import INPUT, Runner
from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit

_PROBE = "stackgenProbe"
_DELETES = re.compile(r"""^["']?\$patch["']?: *["']?delete|[{,]\s*"?\$patch"?: *"?delete""", re.M)


class Build(NamedTuple):
    documents: list[Document]
    unmatched: list[Object]  # patches


def build(runner: Runner, content: Content, folder: str, spec: Object) -> list[Document]:
    """Builds a folder as the Flux Kustomization with this `spec` would."""
    path, config = as_flux_writes(content.files, folder, spec)
    if config.get("resources") == [] and len(config) == 3:
        return []  # kustomize refuses an empty kustomization, and Flux doesn't
    arguments = ["build", "--load-restrictor=LoadRestrictionsNone", f"./{INPUT}/{folder}"]
    return runner.run("kustomize", arguments, content, {f"{INPUT}/{path}": emit(config).encode()})


def build_checked(runner: Runner, content: Content, folder: str, spec: Object, ignored: int = 0) -> Build:
    """Builds a folder, and finds the patches after the first `ignored` whose target selects nothing.

    kustomize is silent about those. So a second build marks what each target selects, and deletes nothing.
    """
    documents, patches = build(runner, content, folder, spec), maps(spec.get("patches"))
    targeted = {f"{_PROBE}{n}": each for n, each in enumerate(patches) if n >= ignored and each.get("target")}
    if not targeted:
        return Build(documents, [])
    probing = []
    for number, patch in enumerate(patches):
        if (key := f"{_PROBE}{number}") in targeted:
            step = {"op": "add", "path": f"/{key}", "value": True}
            probing.append({"target": patch["target"], "patch": json.dumps([step])})
        if not _DELETES.search(str(patch.get("patch"))):
            probing.append(patch)
    marked = build(runner, content, folder, {**spec, "patches": probing})
    keys = {key for document in marked for data in document.objects for key in data}
    return Build(documents, [patch for key, patch in targeted.items() if key not in keys])


def post_render(runner: Runner, documents: list[Document], spec: Object) -> Build:
    """Applies a post-renderer to Helm's output. `spec` is its `kustomize` in the HelmRelease."""
    text = "".join(f"---\n{document.text}\n" for document in documents)
    return build_checked(runner, content_of({"rendered.yaml": text.encode()}), ".", spec)
