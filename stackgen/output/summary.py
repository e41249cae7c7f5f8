"""What changed where, for a commit message."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping

from stackgen.base.errors import count, join_names
from stackgen.output.state.cluster_state import ClusterState

_MOST_LINES = 60


def commit_message(changed: Mapping[str, tuple[ClusterState | None, ClusterState | None]]) -> str:
    """`changed` has each cluster's memory before and after."""
    where: dict[str, list[str]] = {}
    for cluster, (old, new) in sorted(changed.items()):
        for change in list(_changes(old, new)) or ["update the output"]:
            where.setdefault(change, []).append(cluster)
    place = next(iter(changed)) if len(changed) == 1 else count(len(changed), "cluster")
    subject = f"Render {place}: {', '.join(where)}"
    if len(subject) > 72:
        subject = f"Render {place}: {count(len(where), 'change')}"
    lines = [
        textwrap.fill(
            f"- {change}: {join_names(clusters, 10)}",
            72,
            subsequent_indent="  ",
            break_on_hyphens=False,
            break_long_words=False,
        )
        for change, clusters in list(where.items())[:_MOST_LINES]
    ]
    if len(where) > _MOST_LINES:
        lines.append(f"- and {count(len(where) - _MOST_LINES, 'other change')}")
    return "\n".join([subject, "", *lines, ""])


def _changes(old: ClusterState | None, new: ClusterState | None) -> Iterator[str]:
    if not new:
        yield "remove the cluster"
        return
    if not old:
        yield f"add the cluster with {join_names(list(new['addons']), 30) or 'no addons'}"
        return
    for name in sorted({*old["addons"], *new["addons"]}):
        before, after = old["addons"].get(name), new["addons"].get(name)
        if not before or not after:
            yield f"{'add' if after else 'remove'} {name}"
        elif before.get("version") != after.get("version"):
            yield f"{name} {_inert(before.get('version'))} -> {_inert(after.get('version'))}"
        elif before.get("paused") != after.get("paused"):
            yield f"{'pause' if after.get('paused') else 'resume'} {name}"
        elif before["digest"] != after["digest"]:
            yield f"change {name}"


def _inert(version: str | None) -> str:
    """Disarms users' text, such as a tag, so that it can't become a trailer, a mention or `[skip ci]`."""
    return re.sub(r"[^\w.+/^~<>=* -]", "?", version or "none")
