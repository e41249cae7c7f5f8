"""The fleet's decision in random histories, with no git and no files."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from stackgen.base.errors import StackgenError
from stackgen.features.rollout.fleet import actions, decide
from stackgen.features.rollout.fleet.board import Board, Sight
from stackgen.features.rollout.trial import Evidence
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import ADOPTED, FleetRollout
from stackgen.model.inputs.rollout import Wave
from stackgen.output.staged.content import OWN, Content, Version
from stackgen.output.staged.outputs import Outputs
from stackgen.output.staged.roster import enrol, line_up
from tests.features.rollout.fleet.story import IMMEDIATE, NEEDS, WAVES, Addon, Story

SEEDS = range(int(os.environ.get("SEEDS", "24")))
CLUSTERS = {"canary": "canary", "stage-1": "stage", "stage-2": "stage", "prod-1": "prod", "prod-2": "prod"}


def content_of(cluster, wave, addons):
    facts = {
        name: {"kustomization": f"flux-system/{name}", "digest": str(x.value), "version": f"1.{x.minor}.0"}
        | ({"protect": True, "orphan": True} if x.protect else {})
        | ({"dependsOn": [NEEDS[name]]} if name in NEEDS else {})
        | ({"immediate": True} if name == IMMEDIATE else {})
        | {"maxMinorSteps": {"": 1}, "objects": [f"/ConfigMap/{name}/{name}"]}
        for name, x in addons.items()
    }
    state = {"apiVersion": "stackgen/v1", "root": "flux-system/stackgen", "wave": wave, "files": []}
    versions = {name: Version(str(x.value)) for name, x in addons.items()} | {OWN: Version("")}
    return Content(folder=cluster, state=state | {"addons": facts}, read_versions=lambda: versions)


def commit_id(number):
    return f"{number:08}".ljust(40, "0")


class Remembered(Outputs):
    def __init__(self, contents):
        super().__init__([*contents])
        self.contents = contents

    def position(self, commit):
        return -1 if commit == ADOPTED else int(commit[:8])

    def stored(self, cluster, commit):
        return self.contents.get(commit, {}).get(cluster)

    def differing(self, old, new):
        return set() if old == new else set(self.contents[new])

    def unrendered(self, commit):
        return []

    def read_ahead(self, wanted, *, versions):
        pass


class Simulated(Story):
    """It is also the decision's eyes. A cluster may take a step longer to apply what it was given."""

    def __init__(self, seed, *, calm=False):
        super().__init__(seed, CLUSTERS)
        pick = self.chance.choice
        self.undo, self.now = pick([True, True, False]), datetime(2027, 1, 1, tzinfo=UTC)
        self.waves = [
            Wave.model_validate(
                {"name": name, "soak": pick(["0", "0", "1m"]), "maxConcurrency": pick(["1", "100%"])}
                | {"deadline": "5m", "approval": name == "prod" and not calm and pick([True, False])}
            )
            for name in WAVES
        ]
        print(self.waves, "undo" * self.undo)
        self.state, self.contents, self.slow = FleetRollout(branch="main"), {}, set()
        self.publish()
        self.check([])

    def publish(self):
        contents = {name: content_of(name, wave, self.tip) for name, wave in self.clusters.items()}
        self.contents[commit_id(len(self.commits) - 1)] = contents
        self.outputs = Remembered(self.contents)
        self.board()

    def board(self):
        self.state = state = FleetRollout.model_validate_json(self.state.model_dump_json(by_alias=True))
        enrol(state, self.outputs, [])
        line_up(state, self.outputs, WAVES)
        cohorts = [
            Cohort(wave, sorted(name for name, x in state.clusters.items() if x.wave == wave.name))
            for wave in self.waves
        ]
        return Board(state, self.outputs, cohorts, self.now, self.undo)

    def holdings(self):
        contents = {name: self.outputs.content(name, x.edition) for name, x in self.state.clusters.items()}
        return {
            cluster: {
                name: Addon(int(x["digest"]), int(x["version"].split(".")[1]), "protect" in x)
                for name, x in content.addons.items()
            }
            for cluster, content in contents.items()
        }

    def take_step(self):
        self.now += timedelta(minutes=1)
        decide.step(board := self.board(), self)
        self.slow = {name for name in sorted(board.shipped) if self.chance.random() < 0.2}
        return [(x.kind, x.cluster, x.detail) for x in board.events]

    def command(self, verb, *addons):
        board, before = self.board(), self.state.model_copy(deep=True)
        try:
            {
                "approve": lambda: actions.approve(board, None, None),
                "expedite": lambda: actions.expedite(board, addons, soak=True),
                "resume": lambda: actions.resume(board),
                "rollback": lambda: actions.rollback(board, None, ()),
            }[verb]()
        except StackgenError:
            self.state = before
            return []
        return [(x.kind, x.cluster, x.detail) for x in board.events]

    def failing(self, cluster):
        return frozenset(name for name, x in self.has[cluster].items() if self.fails(cluster, name, x.value))

    def sights(self, clusters):
        behind = {x: frozenset(self.has[x] if x in self.slow else ()) for x in clusters}
        reached = (x for x in sorted(clusters) if x not in self.silent)
        return {x: Sight(self.failing(x) | behind[x], self.failing(x), behind[x]) for x in reached}

    def in_trouble(self, clusters):
        return [name for name in clusters if name not in self.silent and self.failing(name)]

    def judge(self, subjects):
        def evidence(subject):
            if subject.cluster in self.slow:
                return Evidence("pending", self.now)
            blamed = self.failing(subject.cluster) & {*subject.own, *subject.watched}
            unrelated = bool(blamed) and blamed.isdisjoint(subject.watched)
            state = "failed" if blamed else "ready"
            return Evidence(state, self.now, self.now, unrelated=unrelated, blamed=tuple(sorted(blamed)))

        return {x: evidence(x) for x in subjects if x.cluster not in self.silent}

    def failing_checks(self, cluster, checks):
        return []


@pytest.mark.parametrize("seed", sorted({*SEEDS, 365}))  # in that one, a hotfix overlaps a failure's fix
def test_the_rules_hold_in_any_history(seed):
    story = Simulated(seed)
    story.play(90)
    story.end_well(150)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_with_a_commit_before_every_step_every_change_arrives(seed):
    story = Simulated(seed, calm=True)
    for number in range(70):
        story.edit()
        story.step()
        # A wave needs at most 6 steps for a commit, and may have just begun another.
        due = story.commits[max(0, number - 6 * 2 * len(WAVES))]
        for addons in story.has.values():
            assert all(addons[name].value >= x.value for name, x in due.items())


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_a_rollback_leaves_no_cluster_on_a_mistake(seed):
    story = Simulated(seed, calm=True)
    story.undo = True
    story.play(60, join=0, outage=0, resume=0, take_back=0, upgrade=0, come_or_go=0)
    for _ in range(40):
        story.step()
    assert all(story.failing(name) <= {IMMEDIATE} for name in story.clusters)
