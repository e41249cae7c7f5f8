"""Steps under `rollout.scope: fleet`, with a real origin, beside a cold `render`."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.measure import Goal, stackgen, timed
from benchmarks.pushed import git, start_fleet
from benchmarks.rollout import ready_clusters, write_report

SETTINGS = "rollout:\n  scope: fleet\n  waves: [{name: all, maxConcurrency: 25%}]\n"
QUEUED = 200


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    """A moving step passes a quarter of the fleet and moves the next. An idle one waits for a quarter."""
    fleet, origin, reports, folders = (
        scratch / "fleet",
        scratch / "origin.git",
        scratch / "report.json",
        count(),
    )
    start_fleet(fleet, origin, clusters, "branchPerCluster: true", SETTINGS)
    stackgen(fleet, "render", "--push")
    before = ready_clusters(fleet / "rendered")
    stack = fleet / "stacks/platform/stack.yaml"
    stack.write_text(stack.read_text().replace('version: "1.0.0"', 'version: "1.1.0"', 1))
    git(fleet, "commit", "--all", "--message=Upgrade an addon")
    stackgen(fleet, "render", "--push")
    after, moved = ready_clusters(fleet / "rendered"), list[str]()

    def step(applied: list[str], moves: int) -> tuple[float, float]:
        """Times a step in which the `applied` clusters report the new content, and then a render."""
        write_report(reports, [*(before | {name: after[name] for name in applied}).values()])
        refs, said = git(origin, "for-each-ref"), []
        arguments = ("rollout", "step", "--push", "--reports", reports, "-o", "json")
        seconds = timed(lambda: said.append(stackgen(fleet, *arguments)))
        events = [x["cluster"] for x in json.loads(said[0])["events"] if x["event"] == "moved"]
        if len(events) != moves or (not moves and refs != git(origin, "for-each-ref")):
            raise SystemExit(f"a step that should move {moves} clusters moved {len(events)}, or committed")
        moved.extend(events)
        return seconds, timed(partial(stackgen, fleet, "render", "--output", scratch / str(next(folders))))

    quarter = -(-clusters // 4)
    step([], quarter)
    yield _goal("an idle step with 1 commit queued", [step([], 0) for _ in range(3)], 0.5)
    moves = [min(quarter, clusters - quarter * done) for done in (1, 2, 3)]
    yield _goal("a step that moves a quarter", [step([*moved], each) for each in moves], 1)
    _queue(fleet, QUEUED - 1)
    waiting = moved[: 3 * quarter]
    yield _goal(f"an idle step with {QUEUED} commits queued", [step(waiting, 0) for _ in range(3)], 0.5)


def _goal(name: str, pairs: list[tuple[float, float]], bound: float) -> Goal:
    step, render = (statistics.median(each) for each in zip(*pairs, strict=True))
    return Goal(f"{name}, in renders", step / render, bound, detail=f"{step:.2f} s against {render:.2f} s")


def _queue(fleet: Path, commits: int) -> None:
    """Pushes commits that each change one cluster's output, as a render of that cluster would."""
    files = sorted(fleet.glob("rendered/*/addons/addon-01/release.yaml"))
    for number in range(commits):
        with (file := files[number % len(files)]).open("a") as text:
            text.write(f"# change {number}\n")
        git(fleet, "commit", f"--message=Change {number}", file)
    git(fleet, "push", "origin", "main")
