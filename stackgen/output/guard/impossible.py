"""Changes to an addon that Flux or Cluster API can't carry out: the change, why not, and what to do."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.versions import parse_version
from stackgen.output.state.cluster_state import AddonState

Refusal = tuple[str, str, str]


def bad_upgrades(before: AddonState, after: AddonState) -> Iterator[Refusal]:
    for name, was in before.get("topologies", {}).items():
        now = after.get("topologies", {}).get(name, was)
        old, new = parse_version(was), parse_version(now)
        if not old or not new or old.numbers[:2] == new.numbers[:2]:
            continue
        major, minor = old.numbers[:2]
        change = f"Cluster {name} goes from Kubernetes {was} to {now}"
        if new.numbers < old.numbers:
            yield change, "a control plane can't go back a minor version", f"stay on {major}.{minor}"
        elif new.numbers[:2] != (major, minor + 1):
            remedy = f"move it to {major}.{minor + 1} first, and go on once it runs that"
            yield change, "an upgrade can't skip a minor version", remedy
        elif after.get("paused"):
            yield change, "while it is paused, upgrades would add up and skip a minor", "resume the addon"


def changed_sides(before: AddonState, after: AddonState) -> Iterator[Refusal]:
    """A Kustomization prunes what it applied before on whichever cluster it is aimed at now."""
    if before["kustomization"] == after["kustomization"] and ("remote" in before) != ("remote" in after):
        sides = ("the spoke", "the hub") if "remote" in before else ("the hub", "the spoke")
        change = "its Kustomization turns from {} to {}".format(*sides)
        yield change, "Flux would prune on the wrong cluster", "give the new form of the addon another name"
