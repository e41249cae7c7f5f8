"""What rendering would change in the output folder, and what that would cost each cluster."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from stackgen.errors import InputError, Problem, Problems
from stackgen.gitrepo.history import History
from stackgen.guard.losses import Loss, cluster_losses, find_losses
from stackgen.guard.order import order_hazards
from stackgen.guard.recover import recover
from stackgen.guard.remember import remember
from stackgen.load.disk import DiskFiles, find_fleet
from stackgen.model.layout import MEMORY_FILE
from stackgen.model.memory import Memory, dump_memory, parse_memory
from stackgen.rollout.reach import outside_rollouts
from stackgen.store.folder import ClusterFolder, Delta, cluster_folders
from stackgen.workflows.build import Builder
from stackgen.workflows.parallel import Reporter, map_all


@dataclass
class Change:
    cluster: str
    status: str = "unchanged"  # or added, changed, removed
    delta: Delta = field(default_factory=Delta)
    losses: list[Loss] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    subscribed: list[str] = field(
        default_factory=list
    )  # its channels' stacks, if no rollout made this change


@dataclass
class _Past:
    memory: Memory | None = None
    owned: set[str] = field(default_factory=set)
    unknown: bool = False  # there was output, and nothing says what it held


class Survey:
    def __init__(self, builder: Builder, output: Path, *, look_around: bool = False) -> None:
        self._look_around = look_around
        self.builder = builder
        self.output = output
        self.history = History(output)
        self._committed: dict[str, bytes] = {}

    def run(self, reporter: Reporter, only: list[str] | None = None) -> list[Change]:
        """Raises if any selected cluster has errors. Warnings are left in the builder's problems."""
        builder = self.builder
        removed = self._removed() if only is None else []
        builder.require_match(removed)
        names = list(builder.fleet.clusters) if only is None else only
        forgotten = [name for name in names if not ClusterFolder(self.output, name).has_memory()]
        self._committed |= self.history.last_committed(forgotten)
        if self._look_around and not self.output.exists():
            self._committed = self._former_output(forgotten) | self._committed
        changes = map_all(self._change, names, "Rendering", reporter)
        builder.problems.add(problem for change in changes for problem in change.problems)
        builder.problems.raise_errors()
        return changes + [self._removal(name) for name in removed]

    def _former_output(self, clusters: list[str]) -> dict[str, bytes]:
        """When `output` has moved, the clusters still run what the old folder says."""
        root, wanted = self.builder.root, set(clusters)
        found = [file for depth in (2, 3, 4) for file in root.glob("*/" * depth + MEMORY_FILE)]
        found = [file for file in found if file.parent.name in wanted and find_fleet(file.parent) == root]
        if found:
            message = (
                f"the clusters may still follow the output in {found[0].parent.parent.relative_to(root)}"
            )
            self.builder.problems.warn(message, None, "apply each new sync.yaml, then delete that folder")
        return {file.parent.name: file.read_bytes() for file in found}

    def _removed(self) -> list[str]:
        """The selected clusters that have output, here or at HEAD, and have left the inventory."""
        if not self.builder.may_remove:
            return []
        candidates = self.builder.removed([*cluster_folders(self.output), *self.history.folders()])
        self._committed = self.history.committed(candidates)
        return [
            name
            for name in candidates
            if name in self._committed or ClusterFolder(self.output, name).is_ours()
        ]

    def _change(self, name: str) -> Change:
        built, problems = self.builder.build(name)
        change = Change(name, problems=problems)
        if not built:
            return change
        folder = ClusterFolder(self.output, name)
        memory = remember(built.rendered, built.plan)
        text, stored = dump_memory(memory), folder.read(MEMORY_FILE)
        if text == stored:
            change.delta = folder.compare(built.rendered.files, built.rendered.files)
        else:
            try:
                past = self._past(name, stored)
            except InputError as error:
                return Change(name, problems=Problems(error.problems))
            change.delta = delta = folder.compare(built.rendered.files, past.owned)
            delta.memory = text
            if not past.memory:
                delta.interim = text
            elif not past.owned.issuperset(delta.writes):
                delta.interim = dump_memory({**past.memory, "files": sorted({*past.owned, *delta.writes})})
            change.losses = (
                find_losses(past.memory, memory, built.plan) if past.memory else _unknown(name, past)
            )
            for addon, why, how in order_hazards(past.memory, memory) if past.memory else ():
                problems.append(Problem(f"{addon}: {why}", None, how, name, addon, warning=True))
            change.subscribed = outside_rollouts(past.memory, memory)
            change.status = "changed" if past.owned else "added"
        if change.delta and change.status == "unchanged":
            change.status = "changed"
        return change

    def _removal(self, name: str) -> Change:
        folder = ClusterFolder(self.output, name)
        past = self._past(name, folder.read(MEMORY_FILE))
        delta = folder.compare({}, past.owned)
        delta.deletes += [MEMORY_FILE] if folder.has_memory() else []
        if not delta and self.history.was_removed(name):
            return Change(name, "removed", delta)
        return Change(
            name, "removed", delta, cluster_losses(name, past.memory) if past.memory else _unknown(name, past)
        )

    def _past(self, name: str, stored: bytes | None) -> _Past:
        """The cluster's memory from its file; failing that from git; failing that from the output itself."""
        folder = ClusterFolder(self.output, name)
        file = f"{self.output.name}/{name}/{MEMORY_FILE}"
        if stored is not None and (memory := parse_memory(stored, file)):
            return _Past(memory, set(memory["files"]))
        versions = [self._committed[name]] if name in self._committed else []
        committed = next(filter(None, (parse_memory(content, file) for content in versions)), None)
        if not committed and (versions or stored is not None):
            committed = next(filter(None, (parse_memory(c, file) for c in self.history.earlier(name))), None)
        recovered = _recovered(folder)
        known = [memory for memory in (recovered, committed) if memory]
        if not known:
            return _Past(unknown=bool(versions) or folder.is_ours())
        addons = {name: addon for memory in known for name, addon in memory["addons"].items()}
        return _Past({**known[-1], "addons": addons}, {path for memory in known for path in memory["files"]})


def read_memory(output: Path, name: str) -> Memory | None:
    """What the working copy's output holds for a cluster."""
    folder = ClusterFolder(output, name)
    stored = folder.read(MEMORY_FILE)
    return (parse_memory(stored, f"{output.name}/{name}/{MEMORY_FILE}") if stored else None) or _recovered(
        folder
    )


def _recovered(folder: ClusterFolder) -> Memory | None:
    try:
        return recover(DiskFiles(Path(folder.path))) if folder.is_ours() else None
    except InputError:
        return None


def _unknown(name: str, past: _Past) -> list[Loss]:
    change = f"{MEMORY_FILE} and the output are damaged, and git has no copy"
    return [Loss(name, "*", change, "nothing says what this would uninstall")] if past.unknown else []
