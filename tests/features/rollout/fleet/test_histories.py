"""Random histories through the real commands and real git, with a hub, and steps that die or race."""

import os

import pytest

from stackgen.cli import shipping
from tests.faults import child
from tests.features.rollout.fleet.staged import Staged
from tests.features.rollout.fleet.story import IMMEDIATE, NEEDS, Addon, Story
from tests.output.delivery.branches.origin import Origin, switch
from tests.project import CHART

SEEDS = range(int(os.environ.get("SEEDS", "2")))
CLUSTERS = {"canary": "canary", "spoke": "stage", "hub": "prod"}
SETTINGS = """
rollout:
  scope: fleet
  onFailure: {}
  immediate: [{}]
  waves:
    - {{name: canary, selector: ring=canary}}
    - {{name: stage, selector: ring=stage}}
    - {{name: prod, approval: {}}}
"""


class Played(Story):
    def __init__(self, seed, folder, monkeypatch):
        super().__init__(seed, CLUSTERS)
        self.files = {}
        self.fleet = fleet = Staged(folder / "person")
        fleet.time, fleet.lagging, fleet.is_failing = shipping.now(), {}, self.fails
        monkeypatch.setattr(shipping, "now", lambda: fleet.time)
        pick = self.chance.choice
        fleet.config(SETTINGS.format(pick(["halt", "rollback", "rollback"]), IMMEDIATE, pick([True, False])))
        switch(fleet)
        fleet.write("inventory/all.yaml", "kind: Group\nname: all\nstacks: [base]\n")
        fleet.origin = Origin(folder / "origin.git", fleet)
        self.publish()
        self.check([])
        self.job = fleet.origin.clone("job")

    def publish(self):
        lines = [
            f"  {name}: {{namespace: {name}, {CHART.replace('1.0.0', f'1.{x.minor}.0')}, maxMinorStep: 1, "
            f"values: {{v: {x.value}}}, protect: {x.protect}, dependsOn: [{NEEDS.get(name, '')}]}}"
            for name, x in self.tip.items()
        ]
        self.fleet.stack("\n".join(["addons:", *lines]))
        for name, wave in self.clusters.items():
            self.fleet.cluster(f"labels: {{ring: {wave}}}\n" + "hub: hub" * (name == "spoke"), name)
        self.fleet.origin.ship("--allow-removal", "*/extra")

    def holdings(self):
        return {
            cluster: {
                name: Addon(values[name], int(x["version"].split(".")[1]), "protect" in x)
                for name, x in state["addons"].items()
            }
            for cluster, (state, values) in self.fleet.branches().items()
        }

    def command(self, *arguments):
        self.fleet.do(*arguments, code=None)
        assert "Traceback" not in self.fleet.said
        return [(x["event"], x["cluster"] or "", x["detail"]) for x in self.fleet.last.get("events", ())]

    def take_step(self):
        self.fleet.wait(1)
        self.fleet.silent, output = self.silent, self.fleet.origin.git("rev-parse", "main")
        step = ("step", "--reports", self.fleet.report())
        events = self.chance.choices([self.command, self.killed, self.raced], [4, 1, 1])[0](*step)
        assert self.fleet.last["rollouts"], self.fleet.said
        assert self.fleet.origin.git("rev-parse", "main") == output, "a step never pushes to the output"
        return events

    def killed(self, *step):
        """Kills a step after its state is pushed and before its branches are, if it gets that far."""
        fault = child.Fault("kill", 2, path="push --porcelain")

        def disturb():
            ended = child.run(self.fleet, "rollout", *step, "--push", fault=fault)
            self.seen["killed"] += ended.code == child.KILLED

        return self.disturbed(disturb, step)

    def raced(self, *step):
        def disturb():
            for each in [child.Child(x, "rollout", *step, "--push") for x in (self.fleet, self.job)]:
                ended = each.wait()
                assert ended.code in (0, 1), ended.said

        return self.disturbed(disturb, step)

    def disturbed(self, disturb, step):
        """Returns the events of a disturbed step and of its repetition, which has no new evidence."""
        before = len(self.history())
        disturb()
        self.command(*step)
        events = self.history()[before:]
        moves = [event for event in events if event[0] in ("moved", "returned")]
        assert len(moves) == len(set(moves)), "a kill or a race moves nothing twice"
        return events

    def history(self):
        events = self.fleet.json("rollout", "history")["events"]
        return [(x["event"], x["cluster"] or "", x["detail"]) for x in events]

    def check(self, events):
        """Adds the rule for bytes: a cluster that has the same addons again has the same files again."""
        super().check(events)
        for name, addons in self.has.items():
            files = self.fleet.origin.files(f"stackgen/{name}")
            own = [x for x in files if "/.stackgen.json " not in x]
            assert self.files.setdefault((name, *sorted(addons.items())), own) == own


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rules_hold_in_any_history(tmp_path, monkeypatch, seed):
    story = Played(seed, tmp_path, monkeypatch)
    story.mistake()
    story.play(30)
    story.end_well(40)
    assert all(map(story.fleet.origin.is_current, story.clusters.keys() - {"hub", "spoke"}))
    print(story.seen)
