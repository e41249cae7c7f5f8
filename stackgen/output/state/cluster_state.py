"""`.stackgen.json`: the files that stackgen owns in a cluster's folder, and what the guard must remember."""

from __future__ import annotations

import json
import re
from functools import cache
from typing import NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from stackgen.base import limits
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.inputs.formats import check_format
from stackgen.model.live import Expected, ExpectedAddon, kustomization_key

UNKNOWN = "*"  # in `spent`: no entry of `allowRemoval` can be shown to be new
_UNSAFE_PATH = re.compile(r"(?:^|/)(?:\.{0,2}|\.git)(?:/|$)|\0")


class Release(TypedDict):
    """Change any of the four names, and Flux uninstalls the release."""

    name: str
    targetNamespace: str
    storageNamespace: str
    chart: str
    remote: NotRequired[str]  # the kubeconfig that it is installed through
    suspended: NotRequired[bool]
    renamesChart: NotRequired[bool]  # in place


class ChartState(TypedDict):
    """One entry of an addon's `charts`."""

    release: str  # its key in `releases`
    version: NotRequired[str]
    disabledBy: NotRequired[list[str]]


class Nested(TypedDict):
    placement: str
    remote: NotRequired[str]
    kept: NotRequired[bool]  # deleting it leaves its objects


class AddonState(TypedDict):
    """Objects are named `namespace/name`, or `group/Kind/namespace/name`. Empty entries are left out."""

    kustomization: str
    digest: str
    version: NotRequired[str]
    protect: NotRequired[bool]
    orphan: NotRequired[bool]  # deleting the Kustomization leaves its objects
    paused: NotRequired[bool]
    provides: NotRequired[list[str]]
    dependsOn: NotRequired[list[str]]
    after: NotRequired[list[str]]
    permissions: NotRequired[list[str]]
    instanceOf: NotRequired[str]  # the addon whose `each` made it
    serves: NotRequired[str]  # on a hub: the `stack` or `stack/version` that it is a management addon of
    remote: NotRequired[str]  # the kubeconfig that the Kustomization applies through
    appliedBy: NotRequired[str]  # on a spoke: the Kustomization that applies the manifests there
    topologies: NotRequired[dict[str, str]]  # the Kubernetes versions of its Cluster API Clusters
    pools: NotRequired[dict[str, list[str]]]  # and their worker pools, as in `MachineDeployment default`
    origin: NotRequired[str]  # where the Kustomization reads, if not in the addon's folder
    placement: NotRequired[str]  # its targetNamespace, namePrefix and nameSuffix
    namespace: NotRequired[str]  # of the manifests that name none
    releases: NotRequired[dict[str, Release]]
    charts: NotRequired[dict[str, ChartState]]
    nested: NotRequired[dict[str, Nested]]
    objects: NotRequired[list[str]]  # the manifests
    balancers: NotRequired[list[str]]  # those that are Services of type LoadBalancer
    unpruned: NotRequired[list[str]]  # those that Flux leaves when they are removed
    disabledBy: NotRequired[list[str]]  # the layers that already say `enabled: false`; `*` if unknown
    # Only `rollout.scope: fleet` writes these two, since its steps compile nothing.
    immediate: NotRequired[bool]
    maxMinorSteps: NotRequired[dict[str, int]]  # by entry of `charts`; the addon's own has no name


class ClusterState(TypedDict):
    apiVersion: str
    root: str
    wave: NotRequired[str]  # under `rollout.scope: fleet`
    oci: NotRequired[bool]  # likewise, if its source is an artifact
    stacks: NotRequired[dict[str, dict[str, str]]]  # the `release`, and any `channel`, of those that have one
    spokes: NotRequired[str]  # on a hub: the Kustomization that applies the spokes
    link: NotRequired[str]  # on a spoke: the Kustomization that shows whether it answers
    uses: NotRequired[list[str]]  # on a spoke: what its hub must serve
    waiting: NotRequired[dict[str, str]]  # the addons that are held back, and for what
    spent: NotRequired[list[str]]  # the entries of `allowRemoval` that no longer count; `*` if unknown
    addons: dict[str, AddonState]
    files: list[str]


def dump_cluster_state(state: ClusterState) -> bytes:
    """Writes the state with a line for each addon and file, so that git merges and diffs it well."""
    addons = ",\n".join(f'    "{name}": {json.dumps(addon)}' for name, addon in state["addons"].items())
    files = json.dumps(state["files"], separators=(",\n    ", ":"))[1:-1]
    head = f'{{\n  "apiVersion": "{API_VERSION}",\n  "root": "{state["root"]}",\n'
    optional = ("wave", "oci", "stacks", "spokes", "link", "uses", "waiting", "spent")
    head += "".join(f'  "{key}": {json.dumps(value)},\n' for key in optional if (value := state.get(key)))
    return f'{head}  "addons": {{\n{addons}\n  }},\n  "files": [\n    {files}\n  ]\n}}\n'.encode()


@cache
def _adapter() -> TypeAdapter[ClusterState]:
    return TypeAdapter(ClusterState)


def parse_cluster_state(content: bytes, file: str) -> ClusterState | None:
    """Returns the state, or None if the file is damaged or too big. A newer stackgen's is refused."""
    if len(content) > limits.FILE_BYTES:
        return None
    found = check_format(content.decode(errors="replace"), file)
    try:
        state = _adapter().validate_json(content)
    except ValidationError:
        return None
    return state if found and not any(map(_UNSAFE_PATH.search, state["files"])) else None


def rendered_choice(state: ClusterState | None, stack: str) -> dict[str, str]:
    """Returns the `release` and `channel` of a stack in a cluster's output, as far as it has them."""
    return state.get("stacks", {}).get(stack, {}) if state else {}


def new_names(old: ClusterState, new: ClusterState) -> dict[str, str]:
    """Maps old names to new, for the addons that change their name and keep their Kustomization."""
    before, after = old["addons"], new["addons"]
    added = {addon["kustomization"]: name for name, addon in after.items() if name not in before}
    return {
        name: added[addon["kustomization"]]
        for name, addon in before.items()
        if name not in after and addon["kustomization"] in added
    }


def expected_from(cluster: str, state: ClusterState) -> Expected:
    addons = (
        ExpectedAddon(
            name,
            kustomization_key(x["kustomization"]),
            x["digest"],
            x.get("version"),
            x.get("paused", False),
            x.get("serves"),
        )
        for name, x in state["addons"].items()
    )
    return Expected(
        cluster,
        kustomization_key(state["root"]),
        tuple(addons),
        link=kustomization_key(state["link"]) if "link" in state else None,
        spokes=kustomization_key(state["spokes"]) if "spokes" in state else None,
        waiting=tuple(state.get("waiting", {}).items()),
        uses=tuple(state.get("uses", ())),
    )


def distrust(state: ClusterState) -> ClusterState:
    """Marks a state that was pieced together, which can't show that an `allowRemoval` entry is new."""
    return {**state, "spent": [UNKNOWN]}
