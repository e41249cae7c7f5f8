"""What Helm and Flux delete inside an addon when a cluster goes from one commit of the output to another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from stackgen.adapters.git.trees import list_tree
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problems, StackgenError
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.contents import Cluster, Unseen
from stackgen.deep.content.fates import is_kept
from stackgen.deep.content.sides import Side
from stackgen.deep.inspector import Inspector
from stackgen.model.plan import ClusterPlan
from stackgen.output.guard.inside import InsideGuard
from stackgen.output.inside import stored_side
from stackgen.output.staged.committed import CommittedOutputs, Place

_Question = Callable[[str, str, Place, Place], frozenset[str]]


class CommittedInsides:
    """The guard inside charts for two commits, built with the cluster's present Kubernetes and mirrors."""

    def __init__(
        self,
        outputs: CommittedOutputs,
        compiler: Callable[[], Compiler],
        inspector: Inspector,
        reporter: Reporter,
    ) -> None:
        self._outputs = outputs
        self._compiler = compiler
        self._inspector = inspector
        self._warn = cache(reporter.note)
        self._plan = cache(self._resolve)
        self._side = cache(self._read)
        self._verdict = cache(self._judge)

    def deleted(self, cluster: str, addon: str, old: str, new: str) -> frozenset[str] | None:
        """Names the guarded objects that the move deletes, or warns and returns None if that is unknown."""
        return self._ask(self._compare, cluster, addon, old, new)

    def keeps_more(self, cluster: str, addon: str, old: str, new: str) -> bool:
        return self._ask(self._newly_kept, cluster, addon, old, new) != frozenset()

    def _ask(
        self, question: _Question, cluster: str, addon: str, old: str, new: str
    ) -> frozenset[str] | None:
        before, after = (self._outputs.place(cluster, commit) for commit in (old, new))
        return self._verdict(question, cluster, addon, before, after) if before and after else frozenset()

    def _judge(
        self, question: _Question, cluster: str, addon: str, before: Place, after: Place
    ) -> frozenset[str] | None:
        try:
            return question(cluster, addon, before, after)
        except StackgenError as error:
            why = error.problems[0].message
            self._warn(f"warning: {addon} skips no version, as it can't be looked into: {why}")
            return None

    def _compare(self, cluster: str, addon: str, before: Place, after: Place) -> frozenset[str]:
        was, now = (self._outputs.state(place) for place in (before, after))
        if not was or not now or addon not in was["addons"]:
            return frozenset()
        old, new = self._side(cluster, before), self._side(cluster, after)
        heirs = [x for x in new.waits_for.get(addon, ()) if old.inputs.get(x) != new.inputs.get(x)]
        built = self._build(old, new, addon, heirs)
        verdict = InsideGuard(
            old=built["old"],
            new=built["new"],
            installed={},
            before=was["addons"],
            after=now["addons"],
            waits_for=new.waits_for,
            kinds=self._compiler().fleet.guarded_kinds,
        ).judge()
        return frozenset((*(x.cause.subject for x in verdict.losses), *verdict.uninstalled.get(addon, ())))

    def _newly_kept(self, cluster: str, addon: str, before: Place, after: Place) -> frozenset[str]:
        built = self._build(self._side(cluster, before), self._side(cluster, after), addon, ())
        was, now = built["old"][addon].items, built["new"][addon].items
        paused = dig(self._outputs.state(before), "addons", addon, "paused")
        exposed = {x.identity() for x in was if paused or not is_kept(x)}
        return frozenset(str(x.identity()) for x in now if is_kept(x) and x.identity() in exposed)

    def _build(self, old: Side, new: Side, addon: str, heirs: Sequence[str]) -> Mapping[str, Cluster]:
        """Builds both sides of an addon, and raises if one can't be seen whole."""
        built = self._inspector.look({"old": old, "new": new}, {"old": [addon], "new": [addon, *heirs]})
        for contents in (*built["old"].values(), *built["new"].values()):
            for why, message in contents.unseen.values():
                if why is not Unseen.OPAQUE:
                    raise InputError(message, hint="")
        return built

    def _resolve(self, cluster: str) -> ClusterPlan:
        compiler = self._compiler()
        if cluster not in compiler.fleet.clusters:
            raise InputError(f"{cluster} is no longer in the inventory", hint="")
        return compiler.resolver.plan(compiler.fleet.clusters[cluster], Problems())

    def _read(self, cluster: str, place: Place) -> Side:
        checkout, state = self._outputs.checkout, self._outputs.state(place)
        assert state
        entries = list_tree(checkout, place.tree, "")
        ids = {path: entries[path].id for path in state["files"] if path in entries}
        blobs = checkout.read_blobs(ids.values())
        return stored_side({path: blobs[each] for path, each in ids.items()}, state, self._plan(cluster))
