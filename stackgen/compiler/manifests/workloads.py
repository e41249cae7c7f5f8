"""Kustomize patches that give a cluster's `workloads` to pods of which nothing is known.

Kustomize has no wildcard for containers, a strategic merge replaces tolerations, and a JSON patch can't
append to a list that may be absent. So each workload's pod spec is moved into a scratch Pod, worked on there
by position, and moved back. A step that finds something unexpected fails the build; none is skipped.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any

from stackgen.base.tree import dig
from stackgen.model.inputs.workloads import Proxy, Workloads
from stackgen.model.plan import Object, identify
from stackgen.yamlio.emit import emit

MOST_CONTAINERS = 10
"""The most containers in a pod that `proxy` can reach, and likewise the most init containers."""

_TEMPLATE = "/spec/template/spec"
_POD_SPECS = {
    ("apps", "DaemonSet"): _TEMPLATE,
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    ("apps", "StatefulSet"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): "/spec/jobTemplate/spec/template/spec",
    ("", "Pod"): "/spec",
}
KINDS = tuple(kind for _, kind in _POD_SPECS)

# The kubelet fills in the variable, so a pod never asks the proxy for its own API server.
_ALWAYS_DIRECT = ("localhost", "127.0.0.1", ".svc", ".cluster.local", "$(KUBERNETES_SERVICE_HOST)")
_LISTS = ("containers", "initContainers")
_HEADING = "# workloads: "
_POD = "/stackgen/spec"
_PADDING = "stackgen.padding"  # no container can have a dot in its name
_PROBE = "stackgen.tolerations"


def is_workload(data: Object) -> bool:
    return identify(data)[:2] in _POD_SPECS


def is_workload_patch(patch: Any) -> bool:
    """Tells whether a patch is one that `workload_patches` made."""
    return str(dig(patch, "patch")).startswith(_HEADING)


def workload_patches(settings: Workloads, kinds: Collection[str] = KINDS) -> list[Object]:
    """Returns the patches that apply the settings to workloads of the given kinds.

    A DaemonSet gets no node selector, since it may be the nodes' network.
    """
    kinds = [kind for kind in KINDS if kind in kinds]
    placed = [kind for kind in kinds if kind != "DaemonSet"]
    work: list[Object] = []
    if settings.node_selector and placed:
        work.append(_merge("nodeSelector", placed, nodeSelector=settings.node_selector))
    if settings.image_pull_secrets:
        secrets = [{"name": name} for name in dict.fromkeys(settings.image_pull_secrets)]
        work.append(_merge("imagePullSecrets", kinds, imagePullSecrets=secrets))
    if settings.tolerations:
        work += _tolerations(settings, kinds)
    if settings.proxy and (settings.proxy.http or settings.proxy.https):
        work += _environment(_variables(settings.proxy), kinds)
    if not work or not kinds:
        return []
    by_path: dict[str, list[str]] = {}
    for (_, kind), path in _POD_SPECS.items():
        if kind in kinds:
            by_path.setdefault(path, []).append(kind)
    # Kustomize merges lists by their keys only below a kind that it knows.
    scratch = _step("add", "/stackgen", value={"apiVersion": "v1", "kind": "Pod", "names": {}})
    take = [
        _steps("take out the pod spec", alike, [scratch, _moved(path, _POD)])
        for path, alike in by_path.items()
    ]
    put = [
        _steps("put the pod spec back", alike, [_moved(_POD, path), _step("remove", "/stackgen")])
        for path, alike in by_path.items()
    ]
    return [*take, *work, *put]


def _tolerations(settings: Workloads, kinds: list[str]) -> Iterator[Object]:
    """Yields the patches that append tolerations, and first start the list where there is none.

    Copying what is absent gives null, and a target can select on that once it is an annotation.
    """
    own, probe = f"{_POD}/tolerations", f"/metadata/annotations/{_PROBE}"
    yield _steps("see whether it has tolerations", kinds, [{"op": "copy", "from": own, "path": probe}])
    start = _steps("start a list where it has none", kinds, [_step("add", own, value=[])])
    yield {**start, "target": {**start["target"], "annotationSelector": f"{_PROBE}=null"}}
    added = (each.model_dump(by_alias=True, exclude_none=True) for each in settings.tolerations)
    appends = [_step("add", f"{own}/-", value=each) for each in added]
    yield _steps("tolerations", kinds, [*appends, _step("remove", probe)])


def _variables(proxy: Proxy) -> list[Object]:
    """Returns the proxy's environment variables, in upper and in lower case.

    Go prefers the upper, and curl reads only `http_proxy`.
    """
    direct = ",".join(dict.fromkeys((*_ALWAYS_DIRECT, *proxy.direct_hosts)))
    given = {"HTTP_PROXY": proxy.http, "HTTPS_PROXY": proxy.https, "NO_PROXY": direct}
    return [
        {"name": spelled, "value": value, "valueFrom": None}
        for name, value in given.items()
        if value
        for spelled in (name, name.lower())
    ]


def _environment(variables: list[Object], kinds: list[str]) -> Iterator[Object]:
    """Yields the patches that give the variables to every container and init container.

    Both lists are padded to a known length, and their containers named after their positions.
    """
    numbers = range(MOST_CONTAINERS)
    slots = [(f"{_POD}/{key}/{n}/name", f"/stackgen/names/{key[0]}{n}", n) for key in _LISTS for n in numbers]
    pad = []
    for key in _LISTS:
        pad += [_step("add", f"{_POD}/{key}/-", value={"name": _PADDING})] * (MOST_CONTAINERS + 1)
        pad.append(_step("test", f"{_POD}/{key}/{MOST_CONTAINERS}/name", value=_PADDING))
    rename = [
        step for name, kept, n in slots for step in (_moved(name, kept), _step("add", name, value=f"c{n}"))
    ]
    yield _merge("start a list of init containers", kinds, initContainers=[])
    yield _steps(f"number the containers; fails on more than {MOST_CONTAINERS}", kinds, [*pad, *rename])
    # Written by hand for the sake of the anchor: the emitter would repeat the variables for each position.
    listed = ", ".join(f"{{name: c{n}, env: *env}}" for n in numbers)
    first = listed.replace("*env", f"&env {json.dumps(variables)}", 1)
    lists = f"stackgen:\n  spec:\n    containers: [{first}]\n    initContainers: [{listed}]\n"
    yield _patch("proxy", kinds, emit(_ANY) + lists)
    yield _steps("name the containers again", kinds, [_moved(kept, name) for name, kept, _ in slots])
    unpad = [{"name": _PADDING, "$patch": "delete"}]
    yield _merge("drop the padding", kinds, **dict.fromkeys(_LISTS, unpad))


_ANY = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any"}}
"""The head of a patch that has a target, for which kustomize ignores the patch's own kind and name."""


def _merge(purpose: str, kinds: list[str], **spec: Any) -> Object:
    return _patch(purpose, kinds, emit({**_ANY, "stackgen": {"spec": spec}}))


def _steps(purpose: str, kinds: list[str], steps: list[Object]) -> Object:
    return _patch(purpose, kinds, json.dumps(steps) + "\n")


def _step(op: str, path: str, **value: Any) -> Object:
    return {"op": op, "path": path, **value}


def _moved(source: str, path: str) -> Object:
    return {"op": "move", "from": source, "path": path}


def _patch(purpose: str, kinds: list[str], text: str) -> Object:
    return {
        "patch": f"{_HEADING}{purpose}\n{text}",
        "target": {"group": "|apps|batch", "kind": "|".join(kinds)},
    }
