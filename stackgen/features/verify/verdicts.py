"""Verdicts as rows and lines of text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from stackgen.base.errors import count, join_names
from stackgen.model.report import NOT_READ, STATES, AddonReport, ClusterReport, Verdict

SYMBOLS = {"ready": "✓", "paused": "‖", "progressing": "…", "failed": "✗", "missing": "∅", "unreachable": "?"}
_POD = re.compile(r"(?<=: )pod \S+(?=: )")


def worst_first(clusters: Iterable[ClusterReport]) -> list[ClusterReport]:
    return sorted(clusters, key=lambda cluster: (STATES.index(cluster.state), cluster.name))


def tally(parts: Iterable[Verdict]) -> str:
    """Count verdicts by state, as in `1 failed, 19 ready`."""
    counts = Counter(part.state for part in parts)
    return ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])


def summary(clusters: list[ClusterReport]) -> str:
    return f"{count(len(clusters), 'cluster')}: {tally(clusters) or 'none checked yet'}."


def causes(cluster: ClusterReport) -> Iterator[tuple[str, Verdict, list[str]]]:
    """Yield each cause with its subject and the addons that it blocks, leaving out its echoes."""
    for problem in cluster.problems:
        yield "cluster", problem, []
    if any(problem.reason in ("RootNotFound", "WrongCluster") for problem in cluster.problems):
        return
    at_fault = [addon for addon in cluster.addons if addon.message and (addon.down or not addon.good)]
    names = {addon.name for addon in at_fault}
    for addon in sorted(at_fault, key=lambda addon: STATES.index(addon.state)):
        if names.isdisjoint(addon.blocked_by):
            yield (
                addon.name,
                addon,
                [other.name for other in cluster.addons if addon.name in other.blocked_by],
            )


def details(verdict: Verdict) -> str:
    """Return a verdict's message, and below it the addon's last good commit if that is known."""
    if not isinstance(verdict, AddonReport) or not (good := verdict.last_good):
        return verdict.message
    if good.changes is None:
        rest = "which this checkout lacks"
    else:
        rest = "and since then:" if good.changes else "and nothing in it has changed since"
    lines = [f"last good on commit {good.commit[:12]}, {rest}", *(f"  {x}" for x in good.changes or ())]
    return "\n".join([verdict.message, *lines])


def unchecked(clusters: Iterable[ClusterReport]) -> list[str]:
    """Say for which clusters only Flux's status was read, with a line for each reason."""
    shared: dict[str, list[str]] = {}
    for cluster in clusters:
        if cluster.workloads_unchecked and cluster.workloads_unchecked != NOT_READ:
            shared.setdefault(cluster.workloads_unchecked, []).append(cluster.name)
    return [f"Workloads are unchecked on {join_names(names, 5)}: {why}." for why, names in shared.items()]


def queued(clusters: Iterable[ClusterReport]) -> list[str]:
    """Say which changes the waves have yet to bring, with a line for the clusters that wait for the same."""
    shared: dict[str, list[str]] = {}
    for cluster in (cluster for cluster in clusters if cluster.queued):
        addons = ["the cluster's own files" if name == "*" else name for name in cluster.queued]
        shared.setdefault(join_names(addons, 6), []).append(cluster.name)
    return [f"Queued for {join_names(names, 5)}: {addons}." for addons, names in shared.items()]


def explanations(clusters: Iterable[ClusterReport]) -> list[str]:
    """Describe each cause once, with the clusters that share it."""
    shared: dict[tuple[str, str, str, str, tuple[str, ...]], dict[str, str]] = {}
    for cluster in worst_first(clusters):
        for subject, verdict, blocked in causes(cluster):
            state = f"{verdict.state} ({verdict.reason})" if verdict.reason else verdict.state
            text = details(verdict)
            key = subject, state, _POD.sub("a pod", text), verdict.hint, tuple(blocked)
            shared.setdefault(key, {})[cluster.name] = text
    blocks = []
    for (subject, state, general, hint, waiting), texts in shared.items():
        names = list(texts)
        message = general if len(names) > 1 else texts[names[0]]  # pods' names differ by cluster
        title = join_names(names, 5) if subject == "cluster" else f"{subject} on {join_names(names, 5)}"
        lines = [f"{title}: {state}", *message.splitlines()]
        lines += [f"blocks {join_names(list(waiting), 10)}"] if waiting else []
        blocks.append("\n  ".join([*lines, f"hint: {hint}"] if hint else lines))
    return blocks
