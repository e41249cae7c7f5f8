"""What rendering would change in the output folder, and what that would cost each cluster."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.files import find_fleet
from stackgen.adapters.disk.observed import Answers, ObservedFiles
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.pipeline import Builder, Built
from stackgen.model.layout import MEMORY_FILE, cluster_in
from stackgen.output.cache import FEWEST_CLUSTERS, Known, Shortcut
from stackgen.output.folder import ClusterFolder, Delta, cluster_folders
from stackgen.output.guard.allow_removal import judge, spend
from stackgen.output.guard.hubs import Ties, check_ties, folder_losses, stranded, ties_of
from stackgen.output.guard.losses import Loss, find_losses
from stackgen.output.guard.order import order_hazards
from stackgen.output.guard.reach import outside_rollouts
from stackgen.output.packed import PackedFiles
from stackgen.output.state.cluster_state import Memory, dump_memory
from stackgen.output.state.derive import remember
from stackgen.output.state.history import History
from stackgen.output.state.previous import Past, recall

_MOST_UNPACKED = 2000  # clusters; all output is held until the guard has seen the last of it


@dataclass
class Change:
    folder: str
    status: str = "unchanged"  # or added, changed, removed
    delta: Delta = field(default_factory=Delta)
    losses: list[Loss] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    subscribed: list[str] = field(default_factory=list)  # its channels' stacks, if no rollout made this
    ties: Ties | None = None

    @property
    def cluster(self) -> str:
        return cluster_in(self.folder)


class Survey:
    def __init__(
        self,
        root: Path,
        files: ObservedFiles,
        builder: Builder,
        output: Path,
        *,
        look_around: bool = False,
        commits: bool = False,
    ) -> None:
        self._root, self._files, self._loaded = root, files, files.take()
        self._commits = commits
        self._blind = False
        self._look_around = look_around
        self.builder = builder
        self.output = output
        self.history = History(output)
        self._committed: dict[str, bytes] = {}

    def run(self, reporter: Reporter, only: list[str] | None = None) -> list[Change]:
        """Raises if any selected cluster has errors. Warnings are left in the builder's problems."""
        builder = self.builder
        names = list(builder.fleet.clusters) if only is None else only
        folders = (builder.fleet.clusters[name].folder for name in names)
        forgotten = [folder for folder in folders if not ClusterFolder(self.output, folder).has_memory()]
        present = cluster_folders(self.output)
        swept = self.history.swept_away(forgotten)
        removed = self._left_behind(present, only, swept, ask_git=bool(forgotten) or builder.may_remove)
        builder.require_match(removed)
        self._committed |= self.history.last_committed(forgotten)
        if self._look_around and forgotten and not (self.output.exists() and self.history.folders()):
            self._committed = self._former_output(forgotten) | self._committed
        if set(forgotten) - self._committed.keys():
            self._blind = self._is_blind()
        changes = self._changes(names, reporter)
        builder.problems.add(problem for change in changes for problem in change.problems)
        builder.problems.raise_errors()
        changes += (self._removal(folder, removed) for folder in removed)
        by_folder = {change.folder: change for change in changes}
        ties = {change.folder: change.ties for change in changes}
        if any(each and each.withdrawn for each in ties.values()):  # clusters follow git, not this folder
            present = [*{*present, *(x for x in self.history.folders() if not self.history.was_removed(x))}]
        for folder, loss in check_ties(ties, present, self._memory_of, builder.problems):
            by_folder[folder].losses.append(loss)
        for folder, loss in stranded(swept.keys() - {*by_folder, *present}, by_folder):
            by_folder[folder].losses.append(loss)
        return changes

    def _is_blind(self) -> bool:
        """In a shallow clone, a new fleet looks like one whose output was deleted. A preview may go on."""
        if not (self._commits or self._look_around) or not self.history.may_hide_output():
            return False
        if not self._commits and self.history.is_ignored():
            return False
        message = "the guard needs the history that this clone leaves out"
        self.builder.problems.warn(message, None, "run `git fetch --unshallow`")
        return True

    def _former_output(self, folders: list[str]) -> dict[str, bytes]:
        """When `output` has moved, the clusters still run what the old folder says."""
        root, wanted = self._root, set(folders)
        tops = (file.parent for depth in (2, 3, 4) for file in root.glob("*/" * depth + MEMORY_FILE))
        others = (top for top in tops if top.name in wanted and not top.is_relative_to(self.output))
        outputs = sorted({top.parent for top in others if find_fleet(top) == root})
        if outputs:
            message = f"the clusters may still follow the output in {outputs[0].relative_to(root)}"
            self.builder.problems.warn(message, None, "apply each new sync.yaml, then delete that folder")
        found = ((f, ClusterFolder(output, f).read(MEMORY_FILE)) for output in outputs for f in wanted)
        return {folder: content for folder, content in found if content is not None}

    def _left_behind(
        self, present: list[str], only: list[str] | None, swept: dict[str, bytes], *, ask_git: bool
    ) -> list[str]:
        """The folders, here or at HEAD, of the selected clusters that now have none or another."""
        candidates = self.builder.left_behind(
            [*present, *swept, *(self.history.folders() if ask_git else ())]
        )
        candidates = [folder for folder in candidates if only is None or cluster_in(folder) in only]
        self._committed = swept | self.history.committed(candidates)
        folders = {path: ClusterFolder(self.output, path) for path in candidates}
        return [
            path
            for path, folder in folders.items()
            if path in self._committed or folder.is_ours() or folder.is_unfinished()
        ]

    def _changes(self, names: list[str], reporter: Reporter) -> list[Change]:
        shortcut = (
            Shortcut.of(self._root, self._files, self._loaded, self.builder)
            if len(names) >= FEWEST_CLUSTERS
            else None
        )

        def one(name: str) -> tuple[Change, Known | None, Answers]:
            change, known = self._render(name, shortcut)
            if len(names) > _MOST_UNPACKED:
                change.delta.writes = PackedFiles(change.delta.writes)
            return change, known, self._files.take()

        results = map_all(one, names, "Rendering", reporter)
        if shortcut:
            for name, (_, known, answers) in zip(names, results, strict=True):
                shortcut.learn(name, known, answers)
            shortcut.save()
        return [change for change, _, _ in results]

    def _render(self, name: str, shortcut: Shortcut | None) -> tuple[Change, Known | None]:
        path = self.builder.fleet.clusters[name].folder
        if shortcut and (known := shortcut.look_up(name, ClusterFolder(self.output, path))):
            return Change(path, problems=known.problems(), ties=known.hub_ties()), None
        built, problems = self.builder.build(name)
        if not built:
            return Change(path, problems=problems), None
        memory = spend(remember(built.rendered, built.plan), name, self.builder.fleet)
        text = dump_memory(memory)
        files = {**built.rendered.files, MEMORY_FILE: text}
        known = shortcut.describe(name, files, problems, ties_of(None, memory)) if shortcut else None
        return self._compare(Change(path, problems=problems), built, memory, text), known

    def _compare(self, change: Change, built: Built, memory: Memory, text: bytes) -> Change:
        name, problems, folder = change.cluster, change.problems, ClusterFolder(self.output, change.folder)
        stored = folder.read(MEMORY_FILE)
        if text == stored:
            change.delta = folder.compare(built.rendered.files, built.rendered.files)
            change.ties = ties_of(memory, memory)
        else:
            try:
                past = self._past(change.folder)
            except InputError as error:
                return Change(change.folder, problems=Problems(error.problems))
            change.delta = delta = folder.compare(built.rendered.files, past.owned)
            delta.memory = text
            if not past.memory:
                delta.interim = text
            elif past.pieced or not past.owned.issuperset(delta.writes):
                delta.interim = dump_memory({**past.memory, "files": sorted({*past.owned, *delta.writes})})
            losses = (
                find_losses(past.memory, memory, built.plan) if past.memory else self._unknown(name, past)
            )
            change.losses = judge(losses, past.memory, memory, self.builder.fleet)
            for addon, why, how in order_hazards(past.memory, memory) if past.memory else ():
                problems.append(Problem(f"{addon}: {why}", None, how, name, addon, warning=True))
            change.ties = ties_of(past.memory, memory)
            change.subscribed = outside_rollouts(past.memory, memory)
            change.status = "changed" if past.owned else "added"
        if change.delta and change.status == "unchanged":
            change.status = "changed"
        return change

    def _removal(self, path: str, going: list[str]) -> Change:
        folder = ClusterFolder(self.output, path)
        past = self._past(path)
        delta = folder.compare({}, past.owned)
        if past.memory and past.pieced and delta:
            delta.interim = dump_memory(past.memory)
        delta.deletes += [MEMORY_FILE] if folder.has_memory() or delta.interim else []
        if not delta and self.history.was_removed(path):
            return Change(path, "removed", delta)
        fleet = self.builder.fleet
        losses = (
            folder_losses(path, past.memory, fleet, going)
            if past.memory
            else self._unknown(cluster_in(path), past)
        )
        return Change(path, "removed", delta, judge(losses, past.memory, None, fleet))

    def _memory_of(self, path: str) -> Memory | None:
        """Of a folder that stays as it is."""
        if not ClusterFolder(self.output, path).has_memory():
            self._committed |= self.history.committed([path])
        return self._past(path).memory

    def _past(self, path: str) -> Past:
        return recall(self.output, path, self.history, self._committed.get(path))

    def _unknown(self, name: str, past: Past) -> list[Loss]:
        if past.unknown:
            change = f"{MEMORY_FILE} and the output are damaged, and git has no copy"
        elif self._blind:
            change = "there is no output, and this shallow clone can't show whether it was deleted"
        else:
            return []
        return [Loss(name, "*", change, "nothing says what this would uninstall")]
