"""Random histories of two stacks, through the real commands and real git.

People and a scheduled job share one origin. After every move, what origin holds is checked against the test's
own record of what was reported and approved.
"""

import json
import os
import random
from collections import Counter

import pytest

from stackgen.cli import shipping
from tests.features.rollout.subscribed import Fleet
from tests.project import CHART, git

SEEDS = int(os.environ.get("SEEDS", "2"))
MOVES = 40
STACKS = ("a", "b")
PROD = ("prod-1", "prod-2")
SETTINGS = """
rollout:
  strict: true
  onFailure: {}
  waves:
    - {{name: canary, selector: ring=canary}}
    - {{name: prod, approval: true}}
policies: {{inventory/blue: {{selector: ring=prod, ownAddons: {{'blue-*': [values, chart]}}}}}}
"""
RINGS = "name,labels.ring,labels.tier\ncanary,canary,shop\nprod-1,prod,shop\nprod-2,prod,shop\n"
TYPOS = (("canary,canary", "canary,canry"), ("canary,shop", "canary,Shop"), ("prod-2,prod", "prod-2,canary"))


class Conflict(Exception):
    pass


class History:
    def __init__(self, folder, seed, monkeypatch):
        self.chance, self.seen = random.Random(seed), Counter()
        self.fails_on = {}  # by stack and version, the clusters that a release breaks
        self.ready, self.approved = set(), set()
        self.versions, self.branches = dict.fromkeys(STACKS, 0), []
        git(folder, "init", "--bare", "--initial-branch=main", "origin.git")
        self.person = person = Fleet(folder / "person")
        monkeypatch.setattr(shipping, "now", lambda: person.time)
        person.config(SETTINGS.format(self.chance.choice(["halt", "rollback"])))
        person.write("inventory/rings.csv", RINGS)
        person.write(
            "inventory/blue/c.yaml", f"kind: Cluster\nname: prod-1\naddons: {{blue-app: {{{CHART}}}}}"
        )
        person.group("shop", "selector: tier=shop\nstacks: {a: {channel: stable}, b: {channel: stable}}")
        person.group("var", "vars: {setting: 0}")
        for stack, version in [(stack, self.release(stack, fails=False)) for stack in STACKS]:
            person.run("promote", stack, version, "--channel", "stable")
        person.run("render")
        person.commit()
        person.git("remote", "add", "origin", folder / "origin.git")
        person.git("push", "--set-upstream", "origin", "main")
        git(folder, "clone", "origin.git", "job")
        self.job = Fleet(folder / "job")

    def release(self, stack, fails):
        self.versions[stack] += 1
        version = f"{self.versions[stack]}.0.0"
        self.fails_on[stack, version] = self.chance.choice([("canary", *PROD), PROD]) if fails else ()
        values = f"values: {{release: '{version}', setting: '${{{{ vars.setting }}}}'}}"
        extra = f", {stack}-extra: {{{CHART}}}" if version != "1.0.0" and self.chance.random() < 0.6 else ""
        self.person.stack(f"addons: {{{stack}: {{{CHART}, {values}}}{extra}}}", name=stack)
        self.person.run("release", stack, version)
        return version

    def run(self, *arguments):
        return self.person.run(*arguments, code=None).exit_code

    def rollouts(self):
        return {each["stack"]: each for each in self.person.json("rollout", "status")["rollouts"]}

    def settings(self):
        return {x: self.person.release("a", x)["spec"]["values"]["setting"] for x in ("canary", *PROD)}

    def push(self):
        self.person.git("add", "--all")
        self.person.git("commit", "--allow-empty", "--message", "Change")
        self.person.git("push", "origin", "main")

    def try_git(self, verb, *arguments):
        try:
            self.person.git(verb, *arguments)
        except AssertionError:
            self.person.git(verb, "--abort")
            raise Conflict from None

    # What people do, each in a checkout that is up to date.

    def promote(self):
        stack = self.chance.choice(STACKS)
        self.run("promote", stack, self.release(stack, self.chance.random() < 0.4), "--channel", "stable")

    def approve(self):
        for stack, status in self.rollouts().items():
            if status["phase"] == "running" and self.run("rollout", "approve", stack, "--wave=prod") == 0:
                self.approved.add((stack, status["target"]))

    def steer(self):
        stack = self.chance.choice(STACKS)
        verb = self.chance.choice(["resume", "rollback"]) if self.is_labelled_well() else "rollback"
        if self.run("rollout", verb, stack) == 0 and verb == "rollback":
            self.check_rollback(stack)

    def step_by_hand(self):
        self.run("rollout", "step", "--reports", self.report())

    def is_labelled_well(self):
        return (self.person.root / "inventory/rings.csv").read_text() == RINGS

    def label(self):
        typo = RINGS.replace(*self.chance.choice(TYPOS))
        self.person.write("inventory/rings.csv", typo if self.is_labelled_well() else RINGS)

    def edit_var(self):
        self.person.group("var", f"vars: {{setting: {self.chance.randrange(1, 99)}}}")
        assert self.run("render") != 0 or len(set(self.settings().values())) == 1

    def render(self):
        self.run("render", "--skip-waves")

    def open_branch(self):
        self.branches.append(name := f"branch-{self.chance.random()}")
        self.person.git("switch", "--create", name)
        self.chance.choice([self.promote, self.promote, self.approve, self.step_by_hand])()
        self.person.git("add", "--all")
        self.person.git("commit", "--allow-empty", "--message", "Propose")
        self.person.git("switch", "main")

    def merge(self):
        if self.branches:
            name = self.branches.pop(self.chance.randrange(len(self.branches)))
            # The working copies are no matter here, and would only make more conflicts.
            self.person.write(".git/info/attributes", "stacks/** merge=ours")
            self.person.git("config", "merge.ours.driver", "true")
            self.try_git(
                *self.chance.choice([("merge", name), ("cherry-pick", "--keep-redundant-commits", name)])
            )
            self.seen["merged"] += 1

    def revert(self):
        commits = self.person.git(
            "rev-list", "--no-merges", "--min-parents=1", "-4", "main", "--", "rollouts"
        ).split()
        if commits:
            self.try_git("revert", "--no-commit", self.chance.choice(commits))
            self.person.git("checkout", "HEAD", "--", "releases")
            self.seen["reverted"] += 1

    # The scheduled job, whose checkout is often behind, so that it loses the race to push.

    def report(self):
        on = {stack: self.person.releases(stack) for stack in STACKS}
        broken = {
            f"{x}/{s}"
            for s in STACKS
            for x, version in on[s].items()
            if x in self.fails_on.get((s, version), ())
        }
        self.ready |= {(s, v, x) for s in STACKS for x, v in on[s].items() if f"{x}/{s}" not in broken}
        self.person.wait(1)
        self.person.report(broken=broken | ({"prod-1/blue-app"} if self.chance.random() < 0.5 else set()))
        return self.person.reports

    def step(self):
        person, reports = self.person, self.report()
        before, settings, addons = self.rollouts(), self.settings(), person.states()
        if self.chance.random() < 0.6:
            self.job.git("pull", "--quiet", "origin", "main")
        result = self.job.run("rollout", "step", "--push", "--reports", reports, "-o", "json", code=None)
        assert result.exit_code in (0, 1, 2, 3) and result.stdout, result.output
        events = json.loads(result.stdout)["events"]
        person.git("pull", "--quiet", "origin", "main")
        self.seen.update(event["event"] for event in events)
        after = self.rollouts()
        for stack in STACKS:
            mine = [event for event in events if event["rollout"] == f"{stack}/stable"]
            self.check_step(stack, before[stack], after[stack], mine)
        carried = {event["cluster"] for event in events if event["event"] == "carried"}
        changed = {name for name, value in self.settings().items() if value != settings[name]}
        assert changed <= carried, "a step delivers only what it says"
        for name, state in person.states().items():
            for addon in addons[name]["addons"].keys() - state["addons"].keys():
                assert addon.endswith("-extra"), "a rollback removes only what a release added"

    def check_step(self, stack, before, after, events):
        target, kinds = before["target"], {event["event"] for event in events}
        moving = [x for wave in before["waves"] for x in wave["clusters"] if x["stage"] == "moving"]
        broken = [x for x in moving if x["name"] in self.fails_on[stack, target]]
        if before["phase"] == "running" and any((stack, target, x["name"]) not in self.ready for x in broken):
            assert after["phase"] in ("halted", "rolled-back"), "a failure always halts"
        if "failed" in kinds:
            assert self.fails_on[stack, target], "nobody else's failure is the release's"
        if "rolled-back" in kinds:
            self.check_rollback(stack)
        canary_left = "canary,canary,shop" not in (self.person.root / "inventory/rings.csv").read_text()
        if before["phase"] == "running" and canary_left:
            assert "moved" not in kinds, "no wave opens without its canary"

    def check_rollback(self, stack):
        status = self.rollouts()[stack]
        for cluster in (x for wave in status["waves"] for x in wave["clusters"]):
            on = stack, cluster["release"]
            assert cluster["release"] not in status["held"]
            assert on[1] == "1.0.0" or (*on, "canary") in self.ready, (
                "a rollback ends on a release that passed"
            )

    def check_output(self):
        for stack in STACKS:
            for name, version in self.person.releases(stack).items():
                if name == "prod-1" and version != "1.0.0":
                    assert (stack, version, "canary") in self.ready, f"{stack} {version} skipped the canary"
                    assert (stack, version) in self.approved, f"nobody approved {stack} {version}"

    def play(self, moves):
        weights = {"approve": 4, "open_branch": 3, "merge": 3, "revert": 1}
        for _ in range(moves):
            idle = all(b"phase: running" not in text for text in self.person.tree("rollouts").values())
            weights |= {"label": 0.5 if self.is_labelled_well() else 8, "edit_var": 0.5, "render": 2}
            weights |= (
                {"step": 3, "promote": 8, "steer": 5} if idle else {"step": 18, "promote": 1, "steer": 1}
            )
            [move] = self.chance.choices(list(weights), list(weights.values()))
            print(move)
            try:
                getattr(self, move)()
            except Conflict:
                continue
            if move != "step":
                self.push()
            self.check_output()

    def end_well(self):
        """Whatever has happened, good releases still reach every cluster."""
        self.person.write("inventory/rings.csv", RINGS)
        self.person.run("render", "--skip-waves", "--allow-removal", "*/*")
        for stack in STACKS:
            self.person.run("promote", stack, self.release(stack, fails=False), "--channel", "stable")
        self.approve()
        for _ in range(5):
            self.run("rollout", "step", "--reports", self.report(), "--allow-removal", "*/*-extra")
        assert {status["phase"] for status in self.rollouts().values()} == {"finished"}
        self.person.run("render", "--check")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_rules_hold_in_any_history(tmp_path, monkeypatch, seed):
    history = History(tmp_path, seed, monkeypatch)
    history.promote()
    history.push()
    history.play(MOVES)
    history.end_well()
    print(history.seen)
    assert history.seen
