"""`stackgen render`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackgen.adapters.memory import collect_late
from stackgen.cli.options import examples, fleet_root, formats, looks_inside, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection
    from stackgen.output.change import ClusterChange
    from stackgen.output.edit import Edit
    from stackgen.output.transaction import Outcome

_MOST_STALE = 30


@click.command(
    "render",
    epilog=examples(
        "stackgen render --commit --push",
        "stackgen render --check -l env=prod",
        "stackgen render --allow-removal 'dev-*/monitoring'",
    ),
)
@selects_clusters
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the output is stale or hand-edited.")
@click.option("--commit", is_flag=True, help="Commit stackgen's files, and no others.")
@click.option("--push", is_flag=True, help="Commit, and push to repository.branch on origin.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the same bytes to DIR.",
)
@click.option(
    "--allow-removal",
    multiple=True,
    metavar="CLUSTER/ADDON",
    help="Consent to a destructive change. Globs; repeatable.",
)
@click.option(
    "--expect", metavar="DIGEST", help="Exit 3 unless the change is the one that `plan` gave this digest."
)
@click.option(
    "--skip-waves", is_flag=True, help="Let a change reach several waves at once under `strict: true`."
)
@looks_inside
@formats("json")
def command(selection: Selection, form: str, **flags: Any) -> None:
    """Write the Flux objects of every cluster.

    Everything is rendered and checked before anything is written. A change that would uninstall
    something is refused unless it was asked for.
    """
    collect_late()
    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.output.options import RenderOptions
    from stackgen.output.render import render

    options = RenderOptions(selection=selection, **flags)
    if options.check and (options.commit or options.push):
        raise click.UsageError("--check writes nothing, so it can't go with --commit or --push")
    console = Console()
    outcome = render(fleet_root(), options, console)
    show_problems(outcome.changes.warnings)
    stale = [change for change in outcome.changes.clusters if change.is_stale]
    if form == "json":
        clusters = [_as_json(change) for change in outcome.changes.clusters]
        show_json(
            "Render",
            written=not options.check,
            clusters=clusters,
            commit=outcome.published.commit,
            pushed=outcome.published.pushed,
            branches=outcome.published.branches,
            artifacts=outcome.published.artifacts,
        )
    for line in (
        _stale_lines(outcome, stale)
        if options.check
        else _done_lines(outcome, options.commit or options.push)
    ):
        console.note(line)
    if options.check and stale:
        raise SystemExit(1)


def _as_json(change: ClusterChange) -> dict[str, Any]:
    from stackgen.output.guard.wording import change_text, effect_text

    return {
        "name": change.cluster,
        "folder": change.folder,
        "status": change.status,
        "written": sorted(change.written),
        "deleted": change.delta.deletes,
        "removals": [
            {"addon": x.addon, "change": change_text(x), "effect": effect_text(x)} for x in change.losses
        ],
    }


def _stale_lines(outcome: Outcome[Edit], stale: list[ClusterChange]) -> list[str]:
    from stackgen.base.errors import count, join_names
    from stackgen.output.guard.wording import describe

    if not stale:
        return [f"The output is up to date for {count(len(outcome.changes.clusters), 'cluster')}."]
    lines = [f"The output is stale for {count(len(stale), 'cluster')}:"]
    for change in stale[:_MOST_STALE]:
        paths = join_names([*change.written, *change.delta.deletes, *change.delta.strays])
        whole = {"added": "not rendered yet", "removed": "left the inventory"}
        lines.append(f"  {change.cluster}: {whole.get(change.status, paths)}")
    lines += [f"  and {len(stale) - _MOST_STALE} more"] if len(stale) > _MOST_STALE else []
    lines += [f"Destructive: {line}" for line in describe(x for c in stale for x in c.losses)[:_MOST_STALE]]
    return [*lines, "Run `stackgen render`."]


def _done_lines(outcome: Outcome[Edit], committing: bool) -> list[str]:
    from stackgen.base.errors import count, join_names
    from stackgen.output.guard.wording import describe

    lines = describe(outcome.changes.losses())
    by_status = {
        s: [c.cluster for c in outcome.changes.clusters if c.status == s]
        for s in ("added", "changed", "removed")
    }
    parts = [f"{status} {join_names(names)}" for status, names in by_status.items() if names]
    total = len(outcome.changes.clusters) - len(by_status["removed"])
    same = "the output was current, but not yet committed" if outcome.published.commit else "nothing changed"
    lines.append(f"Rendered {count(total, 'cluster')}: {'; '.join(parts) or same}.")
    if committing:
        lines.append(
            f"Committed {outcome.published.commit[:12]}."
            if outcome.published.commit
            else "Nothing to commit."
        )
    if outcome.published.pushed:
        lines.append(f"origin/{outcome.changes.fleet.repository.branch} is up to date.")
    if outcome.changes.fleet.rollout.is_staged and outcome.published.pushed:
        lines += [f"Updated {join_names(outcome.published.branches)}."] if outcome.published.branches else []
        lines.append("Changes reach the clusters in waves: see `stackgen rollout status`.")
    elif outcome.changes.fleet.rollout.is_staged:
        lines += ["A change starts on its way with `stackgen render --push`."] if committing else []
    elif outcome.published.branches:
        lines.append(f"Updated {join_names(outcome.published.branches)}.")
    elif committing and outcome.changes.fleet.repository.branch_per_cluster:
        rest = "are up to date" if outcome.published.pushed else "move only with `stackgen render --push`"
        lines.append(f"The clusters' branches {rest}.")
    if outcome.published.artifacts:
        lines.append(f"Pushed the artifact of {join_names(outcome.published.artifacts)}.")
    return lines
