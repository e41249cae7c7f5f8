"""The names in a cluster's output. In Flux a rename is an uninstall, so they never change."""

from __future__ import annotations

import re

ROOT = "stackgen"
BRANCHES = "stackgen"  # with a branch per cluster, their names start with this and a slash
PARTIAL_FILE = ".partial"  # in the output, while a narrowed render is ahead of an earlier wave's
STATE_BRANCH = "stackgen-rollout"  # under `rollout.scope: fleet`
LIVE_TAG = "live"  # of the artifact that a cluster follows, with `repository.oci`
SYNC_FILE = "sync.yaml"
ROOT_FOLDER = "root"
ADDONS_FILE = "root/addons.yaml"
RELEASE_FILE = "release.yaml"
STATE_FILE = ".stackgen.json"
SPOKES_FOLDER = "spokes"
SPOKES_MARKER = "spokes/.keep"  # so that the folder outlasts its last spoke, and Flux prunes that one
SPOKES = "stackgen-spokes"  # the hub's Kustomization that applies each spoke's sync.yaml
LINK = "stackgen-link"  # a spoke's Kustomization that makes its Namespaces, and shows that it answers
LINK_FOLDER = "link"
LINK_FILE = "link/objects.yaml"
OWN_FILES = (SYNC_FILE, ADDONS_FILE, LINK_FILE)  # those of a cluster that belong to no addon
# A hub's own source needs no more of a spoke. The spoke's source reads the rest, from its branch.
APPLIED_BY_HUB = (SYNC_FILE, "kustomization.yaml")
HEADER = "# Written by stackgen. Change the inputs, not this file.\n"

CLUSTER_LABEL = "stackgen/cluster"
STACK_LABEL = "stackgen/stack"
ADDON_LABEL = "stackgen/addon"
ROLE_LABEL = "stackgen/role"  # on the Kustomizations that are no addon's: spokes or link
SHARD_LABEL = "sharding.fluxcd.io/key"
DIGEST = "stackgen/digest"
VERSION = "stackgen/version"
SERVES = "stackgen/serves"
USES = "stackgen/uses"  # on a link: what the hub serves its spoke, for an agent that has no checkout
PAUSED = "stackgen/paused"
CHART = "stackgen/chart"  # on the OCIRepository of a chart from a stack: its folder in the output

PRUNE = "kustomize.toolkit.fluxcd.io/prune"
SSA = "kustomize.toolkit.fluxcd.io/ssa"
RECONCILE = "kustomize.toolkit.fluxcd.io/reconcile"


def folder_of(cluster: str, hub: str | None) -> str:
    """Returns a cluster's folder in the output. A spoke's lies inside its hub's."""
    return f"{hub}/{SPOKES_FOLDER}/{cluster}" if hub else cluster


def branch_of(cluster: str) -> str:
    """Returns the name of a cluster's own branch.

    Of what a cluster's name may hold, git refuses only `..` and a final `.lock`, so those are escaped.
    """
    return BRANCHES + "/" + re.sub(r"\.(?=\.|lock$)", "%2E", cluster)


def chart_tag(version: str) -> str:
    """Returns the tag of a chart's artifact. Flux wants it to be the version, and a tag can't hold `+`."""
    return version.replace("+", "_")


def cluster_of_branch(branch: str) -> str:
    return branch.removeprefix(f"{BRANCHES}/").replace("%2E", ".")


def cluster_in(folder: str) -> str:
    """Returns the name of the cluster that has this folder in the output."""
    return folder.rpartition("/")[2]


def hub_of(folder: str) -> str | None:
    """Returns the hub's name if this folder in the output is a spoke's, or else None."""
    return folder.partition("/")[0] if "/" in folder else None


def split_path(path: str) -> tuple[str, str]:
    """Splits a path in the output into its cluster's folder and the rest."""
    folder, _, rest = path.partition("/")
    if rest.startswith(f"{SPOKES_FOLDER}/") and rest.count("/") > 1:
        _, spoke, rest = rest.split("/", 2)
        return folder_of(spoke, folder), rest
    return folder, rest


def join_documents(documents: list[bytes]) -> bytes:
    """Returns a file of the output with these YAML documents."""
    return HEADER.encode() + b"---\n".join(documents)
