"""What rendering would change in the output folder, and what that would cost each cluster."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.files import find_fleet
from stackgen.adapters.disk.observed import Answers, ObservedFiles
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.model import loss
from stackgen.model.layout import STATE_FILE, cluster_in
from stackgen.model.loss import Loss
from stackgen.output.cache import FEWEST_CLUSTERS, CacheEntry, RenderCache
from stackgen.output.folder import ClusterFolder, Delta, cluster_folders
from stackgen.output.guard.allow_removal import apply_consents, mark_consents_used
from stackgen.output.guard.hubs import HubContract, check_contracts, contract_of, folder_losses, stranded
from stackgen.output.guard.losses import find_losses
from stackgen.output.guard.order import order_hazards
from stackgen.output.guard.reach import outside_rollouts
from stackgen.output.packed import PackedFiles
from stackgen.output.state.cluster_state import ClusterState, dump_cluster_state
from stackgen.output.state.derive import state_of
from stackgen.output.state.history import History
from stackgen.output.state.previous import PreviousState, read_previous

_MOST_UNPACKED = 2000  # clusters; all output is held until the guard has seen the last of it


@dataclass
class Change:
    folder: str
    status: str = "unchanged"  # or added, changed, removed
    delta: Delta = field(default_factory=Delta)
    losses: list[Loss] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    subscribed: list[str] = field(default_factory=list)  # its channels' stacks, if no rollout made this
    contract: HubContract | None = None

    @property
    def cluster(self) -> str:
        return cluster_in(self.folder)


class Survey:
    def __init__(
        self,
        root: Path,
        files: ObservedFiles,
        compiler: Compiler,
        output: Path,
        *,
        look_around: bool = False,
        commits: bool = False,
    ) -> None:
        self._root, self._files, self._loaded = root, files, files.take()
        self._commits = commits
        self._blind = False
        self._look_around = look_around
        self.compiler = compiler
        self.output = output
        self.history = History(output)
        self._committed: dict[str, bytes] = {}

    def run(self, reporter: Reporter, only: list[str] | None = None) -> list[Change]:
        """Raises if any selected cluster has errors. Warnings are left in the builder's problems."""
        compiler = self.compiler
        names = list(compiler.fleet.clusters) if only is None else only
        folders = (compiler.fleet.clusters[name].folder for name in names)
        forgotten = [folder for folder in folders if not ClusterFolder(self.output, folder).has_state()]
        present = cluster_folders(self.output)
        swept = self.history.swept_away(forgotten)
        removed = self._left_behind(present, only, swept, ask_git=bool(forgotten) or compiler.may_remove)
        compiler.require_match(removed)
        self._committed |= self.history.last_committed(forgotten)
        if self._look_around and forgotten and not (self.output.exists() and self.history.folders()):
            self._committed = self._former_output(forgotten) | self._committed
        if set(forgotten) - self._committed.keys():
            self._blind = self._is_blind()
        changes = self._changes(names, reporter)
        compiler.problems.add(problem for change in changes for problem in change.problems)
        compiler.problems.raise_errors()
        changes += (self._removal(folder, removed) for folder in removed)
        by_folder = {change.folder: change for change in changes}
        contract = {change.folder: change.contract for change in changes}
        if any(each and each.withdrawn for each in contract.values()):  # clusters follow git, not this folder
            present = [*{*present, *(x for x in self.history.folders() if not self.history.was_removed(x))}]
        for each in (
            *check_contracts(contract, present, self._state_of_folder, compiler.problems),
            *stranded(swept.keys() - {*by_folder, *present}, by_folder),
        ):
            by_folder[each.cluster].losses.append(each)
        return changes

    def _is_blind(self) -> bool:
        """In a shallow clone, a new fleet looks like one whose output was deleted. A preview may go on."""
        if not (self._commits or self._look_around) or not self.history.may_hide_output():
            return False
        if not self._commits and self.history.is_ignored():
            return False
        message = "the guard needs the history that this clone leaves out"
        self.compiler.problems.warn(message, None, "run `git fetch --unshallow`")
        return True

    def _former_output(self, folders: list[str]) -> dict[str, bytes]:
        """When `output` has moved, the clusters still run what the old folder says."""
        root, wanted = self._root, set(folders)
        tops = (file.parent for depth in (2, 3, 4) for file in root.glob("*/" * depth + STATE_FILE))
        others = (top for top in tops if top.name in wanted and not top.is_relative_to(self.output))
        outputs = sorted({top.parent for top in others if find_fleet(top) == root})
        if outputs:
            message = f"the clusters may still follow the output in {outputs[0].relative_to(root)}"
            self.compiler.problems.warn(message, None, "apply each new sync.yaml, then delete that folder")
        found = ((f, ClusterFolder(output, f).read(STATE_FILE)) for output in outputs for f in wanted)
        return {folder: content for folder, content in found if content is not None}

    def _left_behind(
        self, present: list[str], only: list[str] | None, swept: dict[str, bytes], *, ask_git: bool
    ) -> list[str]:
        """The folders, here or at HEAD, of the selected clusters that now have none or another."""
        candidates = self.compiler.left_behind(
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
        cache = (
            RenderCache.of(self._root, self._files, self._loaded, self.compiler)
            if len(names) >= FEWEST_CLUSTERS
            else None
        )

        def one(name: str) -> tuple[Change, CacheEntry | None, Answers]:
            change, known = self._render(name, cache)
            if len(names) > _MOST_UNPACKED:
                change.delta.writes = PackedFiles(change.delta.writes)
            return change, known, self._files.take()

        results = map_all(one, names, "Rendering", reporter)
        if cache:
            for name, (_, known, answers) in zip(names, results, strict=True):
                cache.learn(name, known, answers)
            cache.save()
        return [change for change, _, _ in results]

    def _render(self, name: str, cache: RenderCache | None) -> tuple[Change, CacheEntry | None]:
        path = self.compiler.fleet.clusters[name].folder
        if cache and (known := cache.look_up(name, ClusterFolder(self.output, path))):
            return Change(path, problems=known.problems(), contract=known.hub_contract()), None
        built, problems = self.compiler.compile(name)
        if not built:
            return Change(path, problems=problems), None
        state = mark_consents_used(state_of(built.rendered, built.plan), name, self.compiler.fleet)
        text = dump_cluster_state(state)
        files = {**built.rendered.files, STATE_FILE: text}
        known = cache.describe(name, files, problems, contract_of(None, state)) if cache else None
        return self._compare(Change(path, problems=problems), built, state, text), known

    def _compare(self, change: Change, built: Compiled, state: ClusterState, text: bytes) -> Change:
        name, problems, folder = change.cluster, change.problems, ClusterFolder(self.output, change.folder)
        stored = folder.read(STATE_FILE)
        if text == stored:
            change.delta = folder.compare(built.rendered.files, built.rendered.files)
            change.contract = contract_of(state, state)
        else:
            try:
                previous = self._past(change.folder)
            except InputError as error:
                return Change(change.folder, problems=Problems(error.problems))
            change.delta = delta = folder.compare(built.rendered.files, previous.owned)
            delta.state = text
            if not previous.state:
                delta.interim = text
            elif previous.pieced or not previous.owned.issuperset(delta.writes):
                delta.interim = dump_cluster_state(
                    {**previous.state, "files": sorted({*previous.owned, *delta.writes})}
                )
            losses = (
                find_losses(previous.state, state, built.plan)
                if previous.state
                else self._unknown(name, previous)
            )
            change.losses = apply_consents(losses, previous.state, state, self.compiler.fleet)
            for addon, why, how in order_hazards(previous.state, state) if previous.state else ():
                problems.append(Problem(f"{addon}: {why}", None, how, name, addon, warning=True))
            change.contract = contract_of(previous.state, state)
            change.subscribed = outside_rollouts(previous.state, state)
            change.status = "changed" if previous.owned else "added"
        if change.delta and change.status == "unchanged":
            change.status = "changed"
        return change

    def _removal(self, path: str, going: list[str]) -> Change:
        folder = ClusterFolder(self.output, path)
        previous = self._past(path)
        delta = folder.compare({}, previous.owned)
        if previous.state and previous.pieced and delta:
            delta.interim = dump_cluster_state(previous.state)
        delta.deletes += [STATE_FILE] if folder.has_state() or delta.interim else []
        if not delta and self.history.was_removed(path):
            return Change(path, "removed", delta)
        fleet = self.compiler.fleet
        losses = (
            folder_losses(path, previous.state, fleet, going)
            if previous.state
            else self._unknown(cluster_in(path), previous)
        )
        return Change(path, "removed", delta, apply_consents(losses, previous.state, None, fleet))

    def _state_of_folder(self, path: str) -> ClusterState | None:
        """Of a folder that stays as it is."""
        if not ClusterFolder(self.output, path).has_state():
            self._committed |= self.history.committed([path])
        return self._past(path).state

    def _past(self, path: str) -> PreviousState:
        return read_previous(self.output, path, self.history, self._committed.get(path))

    def _unknown(self, name: str, previous: PreviousState) -> list[Loss]:
        if previous.unknown:
            change = loss.Change.STATE_DAMAGED
        elif self._blind:
            change = loss.Change.HISTORY_MISSING
        else:
            return []
        return [Loss(name, "*", loss.Cause(change), loss.Consequence(loss.Effect.UNKNOWN))]
