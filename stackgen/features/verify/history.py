"""What a checkout's history adds to a verdict, given the commits that the cluster names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from stackgen.adapters.git.blobs import commit_in, read_files
from stackgen.adapters.git.checkout import find_checkout
from stackgen.base.errors import InputError, redact
from stackgen.features.verify.expected import Holdings
from stackgen.features.verify.health.addon import OUTDATED
from stackgen.features.verify.health.cluster import revised
from stackgen.model import layout
from stackgen.model.report import AddonReport, ClusterReport, LastGood
from stackgen.output.diff.changes import AddonChange, FieldChange
from stackgen.output.diff.cluster import cluster_changes
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state

_AT_ONCE = 200  # clusters whose files are in memory together
_MOST_CHANGES = 8
_LONGEST_VALUE = 60

_File = tuple[str, str, str]  # a cluster, a commit, and a path in the cluster's folder


@dataclass(frozen=True)
class OutputHistory:
    output: Path
    holdings: Holdings

    def with_own_files(self, reports: list[ClusterReport]) -> Iterator[ClusterReport]:
        """Hold the files that belong to no addon against the commits at which each cluster applied them.

        No digest covers those: the link, the spokes' Kustomization, or a Kustomization's own labels.
        """
        for batch in _batches(reports):
            asked = [
                (report.name, commit, path)
                for report in batch
                for path, revision in report.applied.items()
                if report.good and path in layout.OWN_FILES and (commit := commit_in(revision))
            ]
            behind = {
                name: path
                for (name, _, path), applied in self._committed(asked).items()
                if applied != self._present(name, path)
            }
            for report in batch:
                message = f"the cluster has another {behind.get(report.name)} than the output"
                problem = OUTDATED.model_copy(update={"message": message})
                yield revised(report, [problem], report.addons) if report.name in behind else report

    def with_last_good(self, reports: list[ClusterReport]) -> Iterator[ClusterReport]:
        """Give each addon that has failed or is down its last good commit, and what has changed since."""
        for batch in _batches(reports):
            troubled = [(x.name, addon) for x in batch for addon in x.addons if _commits(addon)]
            asked = [(name, commit, layout.STATE_FILE) for name, x in troubled for commit in _commits(x)]
            states = {file[:2]: _parsed(content) for file, content in self._committed(asked).items()}
            found = self._last_good(troubled, states)
            for report in batch:
                addons = [
                    x.model_copy(update={"last_good": good})
                    if (good := found.get((report.name, x.name)))
                    else x
                    for x in report.addons
                ]
                yield report.model_copy(update={"addons": addons})

    def _last_good(
        self, troubled: list[tuple[str, AddonReport]], states: Mapping[tuple[str, str], ClusterState | None]
    ) -> dict[tuple[str, str], LastGood]:
        found, pairs = {}, {}
        present = {name: self.holdings.state(name) for name in dict(troubled)}
        for name, addon in troubled:
            if not (new := present[name]) or addon.name not in new["addons"]:
                continue  # it is a management addon, which the hub's report has too
            commits = _commits(addon)
            commit = next((x for x in commits if _digest(states.get((name, x)), addon) != addon.digest), None)
            found[name, addon.name] = LastGood(commit=commit or commits[0], changes=None if commit else [])
            if commit and (old := states.get((name, commit))):
                pairs[name, addon.name, commit] = old, new, _paths(addon.name, old) | _paths(addon.name, new)
        before = self._committed([(x[0], x[2], path) for x, (*_, paths) in pairs.items() for path in paths])
        for (name, subject, commit), (old, new, paths) in pairs.items():
            sides = {x: (before.get((name, commit, x)), self._present(name, x)) for x in sorted(paths)}
            edits = {path: pair for path, pair in sides.items() if pair[0] != pair[1]}
            lines = []
            for change in (x for x in cluster_changes(edits, old, new, None) if x.addon == subject):
                lines += _described(change)
            more = [f"and {len(lines) - _MOST_CHANGES} more"] if len(lines) > _MOST_CHANGES else []
            changes = [*lines[:_MOST_CHANGES], *more] or ["its Namespace, or what it waits for"]
            found[name, subject] = LastGood(commit=commit, changes=changes)
        return found

    def _committed(self, files: list[_File]) -> dict[_File, bytes]:
        if not files or not (checkout := find_checkout(self.output)):
            return {}
        prefix = checkout.relative(self.output)
        names = {file: f"{file[1]}:{prefix}{self.holdings.folder(file[0])}/{file[2]}" for file in files}
        contents = read_files(checkout, names.values())
        return {file: _unix(contents[name]) for file, name in names.items() if name in contents}

    def _present(self, cluster: str, path: str) -> bytes | None:
        content = self.holdings.read(cluster, path)
        return content and _unix(content)


def _unix(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def _batches(reports: list[ClusterReport]) -> Iterator[list[ClusterReport]]:
    rest = iter(reports)
    while batch := list(islice(rest, _AT_ONCE)):
        yield batch


def _commits(addon: AddonReport) -> list[str]:
    """List the commits that Flux passed, for an addon that is in trouble on the output's content."""
    in_trouble = (addon.state == "failed" or addon.down) and addon.digest == addon.expected_digest
    return list(filter(None, map(commit_in, addon.passed))) if in_trouble else []


def _parsed(content: bytes) -> ClusterState | None:
    with suppress(InputError):
        return parse_cluster_state(content, layout.STATE_FILE)
    return None


def _digest(state: ClusterState | None, addon: AddonReport) -> str | None:
    return state["addons"][addon.name]["digest"] if state and addon.name in state["addons"] else None


def _paths(addon: str, state: ClusterState) -> set[str]:
    own = (f"addons/{addon}/", f"charts/{addon}-")
    return {layout.ADDONS_FILE, *(path for path in state["files"] if path.startswith(own))}


def _described(change: AddonChange) -> list[str]:
    """List what changed in an addon: its version first, and not again as a field."""
    old, new = change.old_version, change.new_version
    if old == new:
        return [*map(_worded, change.fields)]
    others = (x for x in change.fields if (x.old, x.new) != (f'"{old}"', f'"{new}"') or "values" in x.field)
    return [f"version: {old} → {new}", *map(_worded, others)]


def _worded(change: FieldChange) -> str:
    if not change.field:
        return f"{change.subject}: {'added' if change.new else 'removed'}"
    if change.field == "content":
        return f"{change.subject}: changed"
    old, new = (redact(text or "nothing") for text in (change.old, change.new))
    old, new = (text if len(text) <= _LONGEST_VALUE else f"…{text[-_LONGEST_VALUE:]}" for text in (old, new))
    return f"{change.subject} {change.field}: {old} → {new}"
