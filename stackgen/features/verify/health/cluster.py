"""One cluster's verdict."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.errors import join_names
from stackgen.base.tree import dig
from stackgen.features.verify.health import objects
from stackgen.features.verify.health.addon import judge_addon
from stackgen.features.verify.health.objects import progressing
from stackgen.features.verify.health.running import Seen, why_unchecked, with_workloads
from stackgen.features.verify.health.spokes import link_problem, spokes_problem
from stackgen.model import layout
from stackgen.model.live import Expected, ExpectedAddon, Key, Live, Snapshot
from stackgen.model.report import NOT_READ, AddonReport, ClusterReport, Verdict, worst

NOT_RENDERED = Verdict(
    state="missing",
    reason="NotRendered",
    message="it has no output",
    hint="run `stackgen render`",
    stalled=True,
)


def judge_cluster(expected: Expected, seen: Seen) -> ClusterReport:
    snapshot = seen.snapshot
    addons = _with_blockers(
        expected, snapshot, [judge_addon(a, snapshot, expected.root) for a in expected.addons]
    )
    addons = [with_workloads(*pair, expected, seen) for pair in zip(addons, expected.addons, strict=True)]
    root = snapshot.get(expected.root)
    problems = [*_sync_problems(expected, root, snapshot), *_leftovers(expected, root, snapshot)]
    if root and expected.spokes:
        problems += filter(None, [spokes_problem(expected.spokes, snapshot)])
    if root and expected.link and (problem := link_problem(expected.link, snapshot)):
        problems.append(problem)
        if problem.state == "unreachable":
            addons = [
                _cut_off(*pair, expected.link, snapshot) for pair in zip(expected.addons, addons, strict=True)
            ]
    report = summarise(expected.cluster, problems, [*addons, *waiting_addons(expected)])
    facts = {"workloads_unchecked": why_unchecked(expected, seen), "applied": _applied(expected, snapshot)}
    return report.model_copy(update=facts)


def _applied(expected: Expected, snapshot: Snapshot) -> dict[str, str]:
    """Return the revision at which each of the cluster's own files was applied, where Flux applies it."""
    root = snapshot.get(expected.root)
    appliers = {
        layout.SYNC_FILE: snapshot.get(root.owner) if root else None,
        layout.ADDONS_FILE: root,
        layout.LINK_FILE: snapshot.get(expected.link),
    }
    return {file: revision for file, live in appliers.items() if live and (revision := live.revision)}


def _cut_off(addon: ExpectedAddon, report: AddonReport, link: Key, snapshot: Snapshot) -> AddonReport:
    """Mark an addon as unreachable if it runs on the spoke, since what the hub last saw there is old."""
    live = snapshot.get(addon.key)
    if live and link not in live.dependencies:  # it is applied on the hub
        return report
    verdict = Verdict(state="unreachable", reason="SpokeUnreachable")
    return report.model_copy(update={**vars(verdict), "blocked_by": []})


def waiting_addons(expected: Expected) -> list[AddonReport]:
    hint = "once it is known, import the clusters and render again"
    return [
        AddonReport(name=name, **vars(progressing("WaitingForFact", f"it waits for {what}", hint)))
        for name, what in expected.waiting
    ]


def summarise(name: str, problems: list[Verdict], addons: list[AddonReport]) -> ClusterReport:
    """Build a cluster's report, which takes the state and the cause of its worst part."""
    if not addons and not problems:
        problems = [Verdict(state="missing", reason="NoAddons", message="there are no addons to verify")]
    state = worst(part.state for part in (*problems, *addons))
    causes = [
        part for part in (*problems, *sorted(addons, key=lambda a: bool(a.blocked_by))) if part.state == state
    ]
    cause = causes[0]
    prefix = f"{cause.name}: " if isinstance(cause, AddonReport) and cause.message else ""
    return ClusterReport(
        name=name,
        state=state,
        reason=cause.reason,
        message=prefix + cause.message,
        hint=cause.hint,
        stalled=any(part.stalled for part in (*problems, *addons)),
        problems=problems,
        addons=addons,
        workloads_unchecked=NOT_READ,
    )


def revised(report: ClusterReport, problems: list[Verdict], addons: list[AddonReport]) -> ClusterReport:
    """Give a cluster's report other parts, and keep what it says of how the cluster was read."""
    kept = {"workloads_unchecked": report.workloads_unchecked, "applied": report.applied}
    return summarise(report.name, problems, addons).model_copy(update=kept)


def without_evidence(expected: Expected, verdict: Verdict) -> ClusterReport:
    """Report a cluster that could not be read, giving each addon the same state."""
    addons = [
        AddonReport(name=addon.name, state=verdict.state, reason=verdict.reason, expected_digest=addon.digest)
        for addon in expected.addons
    ]
    return _unread(expected.cluster, verdict, addons)


def overruled(report: ClusterReport, verdict: Verdict) -> ClusterReport:
    """Replace every state in a report that can no longer be believed."""
    addons = [AddonReport(name=a.name, state=verdict.state, reason=verdict.reason) for a in report.addons]
    return _unread(report.name, verdict, addons).model_copy(update={"workloads_only": report.workloads_only})


def _unread(name: str, verdict: Verdict, addons: list[AddonReport]) -> ClusterReport:
    return ClusterReport(
        name=name, problems=[verdict], addons=addons, workloads_unchecked=NOT_READ, **vars(verdict)
    )


def expected_by_root(name: str | None, root_key: Key, snapshot: Snapshot) -> Expected:
    """Derive what a cluster should hold from what its root last applied, for use with no checkout."""
    root = snapshot.get(root_key)
    addons, roles = [], {}
    for key in root.applied if root else ():
        live = snapshot.get(key)
        if live and (role := live.labels.get(layout.ROLE_LABEL)):
            roles[role] = key
        elif key.kind == "Kustomization" and key != root_key:
            labels, annotations = (live.labels, live.annotations) if live else ({}, {})
            digest, paused = live.digest if live else None, layout.PAUSED in annotations
            addon, serves = labels.get(layout.ADDON_LABEL, key.name), annotations.get(layout.SERVES)
            addons.append(ExpectedAddon(addon, key, digest, paused=paused, serves=serves))
    name = name or (root.labels.get(layout.CLUSTER_LABEL) if root else None) or "unknown"
    addons.sort(key=lambda addon: addon.name)
    link = snapshot.get(roles.get("link"))
    uses = tuple(link.annotations.get(layout.USES, "").split()) if link else ()
    return Expected(name, root_key, tuple(addons), roles.get("link"), roles.get("spokes"), uses=uses)


def expected_of_spokes(hub: Expected, snapshot: Snapshot) -> list[Expected]:
    """Derive what each spoke should hold, for those whose root the hub has applied."""
    spokes = snapshot.get(hub.spokes)
    roots = sorted(key for key in spokes.applied if key.kind == "Kustomization") if spokes else []
    found = (expected_by_root(key.name.removesuffix(f"-{layout.ROOT}"), key, snapshot) for key in roots)
    return [spoke.with_management(hub) for spoke in found]


def _with_blockers(expected: Expected, snapshot: Snapshot, reports: list[AddonReport]) -> list[AddonReport]:
    """Give each waiting addon the names of those at the head of its queue."""
    names = {addon.key: addon.name for addon in expected.addons}
    waits: dict[str, list[str]] = {}
    for addon, report in zip(expected.addons, reports, strict=True):
        if report.reason == "DependencyNotReady" and (live := snapshot.get(addon.key)):
            waits[addon.name] = [
                names.get(key, str(key)) for key in objects.awaited(live, snapshot, expected.root)
            ]
    result = []
    for report in reports:
        heads = [name for name in waits.get(report.name, ()) if not waits.get(name)]
        update = {"blocked_by": heads, "message": f"blocked by {join_names(heads)}"}
        result.append(report.model_copy(update=update) if heads else report)
    return result


def _sync_problems(expected: Expected, root: Live | None, snapshot: Snapshot) -> Iterator[Verdict]:
    by_hand = f"push the output, then `kubectl apply -f` its {expected.cluster}/{layout.SYNC_FILE}"
    remedy = "its hub applies it, once both are rendered and pushed" if expected.link else by_hand
    if not root:
        yield Verdict(
            state="missing", reason="RootNotFound", message=f"there is no {expected.root}", hint=remedy
        )
        return
    if (actual := root.labels.get(layout.CLUSTER_LABEL, expected.cluster)) != expected.cluster:
        message, hint = (
            f"this cluster follows the output of '{actual}'",
            "check the cluster's kubeconfig context",
        )
        yield Verdict(state="failed", reason="WrongCluster", message=message, hint=hint, stalled=True)
    source = snapshot.get(root.source)
    if not source:
        yield Verdict(
            state="missing", reason="SourceNotFound", message=f"there is no {root.source}", hint=remedy
        )
        return
    found = [objects.held_back(source, of_addon=False) or objects.source_failure(source.key, snapshot)]
    found.append(objects.held_back(root, of_addon=False) or objects.kustomization_failure(root))
    yield from filter(None, found)
    if any(found):
        return
    fetched, applied = dig(source.status, "artifact", "revision"), root.status.get("lastAppliedRevision")
    if not source.observed or not fetched:
        yield progressing(
            "SourceNotReady", f"{source.key} has not fetched yet", "check that source-controller runs"
        )
    elif applied != fetched or not root.observed:
        message = f"the root has applied {applied or 'nothing'}, and its source is at {fetched}"
        hint = "if this lasts, waiting addons hold all of kustomize-controller's workers, or it is down"
        yield progressing("RootBehind", message, hint)


def _leftovers(expected: Expected, root: Live | None, snapshot: Snapshot) -> Iterator[Verdict]:
    wanted = {expected.root, expected.link, expected.spokes, *(addon.key for addon in expected.addons)}
    behind = root is not None and root.condition("Ready").status != "True"
    for live in snapshot.kustomizations_of(expected.cluster, expected.root):
        labelled = (
            live.labels.get(layout.CLUSTER_LABEL) == expected.cluster and layout.ADDON_LABEL in live.labels
        )
        if live.key in wanted or not (
            live.owner == expected.root or (labelled and not snapshot.get(live.owner))
        ):
            continue
        message = f"{live.key} is left over from a removed addon"
        if live.deleting:
            yield progressing(
                "Leftover", f"{message}, and is being deleted", "if this lasts, look at its finalizers"
            )
        elif behind or (root and live.key in root.applied):
            yield progressing("Leftover", message, "the root removes it once it has this output")
        else:
            effect = "leaves it running" if live.spec.get("deletionPolicy") == "Orphan" else "uninstalls it"
            hint = f"the root won't remove it; {objects.flux_command('delete', live.key)} {effect}"
            yield Verdict(state="failed", reason="Leftover", message=message, hint=hint)
