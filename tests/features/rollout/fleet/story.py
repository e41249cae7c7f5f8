"""A random history of a fleet under `scope: fleet`, and the rules that must hold in it.

The story keeps its own record of what each cluster was given and what it reported, and never reads the
rollout's state. Subclasses play it in memory, or through the real commands.
"""

import random
from collections import Counter
from typing import NamedTuple

WAVES = ("canary", "stage", "prod")
IMMEDIATE = "blue"
NEEDS = {"web": "db", "extra": "db"}


class Addon(NamedTuple):
    value: int  # no other change has the same, and a later one has a higher
    minor: int = 0  # no cluster may skip one
    protect: bool = False


class Story:
    """A subclass has `publish`, `holdings`, `take_step` and `command`."""

    def __init__(self, seed, clusters):
        self.chance, self.seen, self.clusters = random.Random(seed), Counter(), dict(clusters)
        self.tip = dict.fromkeys(("app", "cni", "db", "web", IMMEDIATE), Addon(0))
        self.commits = [self.tip]  # what each has
        self.bad = {}  # by addon and value, the first wave that it breaks
        self.silent, self.has, self.had = set(), {}, set()
        self.ready, self.failed = set(), set()  # waves, addons and values, as they were reported

    def rank(self, cluster):
        return WAVES.index(self.clusters[cluster])

    def fails(self, cluster, addon, value):
        return self.rank(cluster) >= self.bad.get((addon, value), len(WAVES))

    def commit(self, **changes):
        self.tip = {name: x for name, x in (self.tip | changes).items() if x}
        self.commits.append(self.tip)
        print("commit", len(self.commits) - 1, changes)
        self.publish()
        self.check([])

    def fresh(self, addon, **more):
        return self.tip.get(addon, Addon(0))._replace(value=len(self.commits), **more)

    # What happens.

    def edit(self):
        addons = self.chance.sample(sorted(self.tip), self.chance.choice([1, 1, 2]))
        self.commit(**{addon: self.fresh(addon) for addon in addons})

    def mistake(self):
        addon = self.chance.choice(["app", "db", "web", IMMEDIATE])
        self.bad[addon, len(self.commits)] = self.chance.choice([0, 0, 1, 2])
        print("bad from wave", self.bad[addon, len(self.commits)])
        self.commit(**{addon: self.fresh(addon)})

    def mend(self):
        if broken := [name for name, x in self.tip.items() if (name, x.value) in self.bad]:
            self.commit(**{addon: self.fresh(addon) for addon in broken})

    def upgrade(self):
        self.commit(cni=self.fresh("cni", minor=self.tip["cni"].minor + 1))

    def come_or_go(self):
        """`extra` comes, is protected, and only then goes."""
        extra = self.tip.get("extra")
        self.commit(extra=None if extra and extra.protect else self.fresh("extra", protect=bool(extra)))

    def join(self):
        if len(self.clusters) < 8:
            self.clusters[f"new-{len(self.clusters)}"] = self.chance.choice(WAVES)
            print("joins", [*self.clusters.items()][-1])
            self.commit()

    def outage(self):
        self.silent = set() if self.silent else {self.chance.choice(sorted(self.clusters))}
        print("silent", self.silent)

    def hotfix(self):
        self.steer("expedite", self.chance.choice(["app", "cni", "db", "web"]))

    def approve(self):
        self.steer("approve")

    def take_back(self):
        self.steer("rollback")

    def resume(self):
        self.steer("resume")

    def steer(self, *command):
        print(*command)
        self.check(self.command(*command))

    def step(self):
        for name, addons in self.has.items():
            for addon, x in addons.items() if name not in self.silent else ():
                verdicts = self.failed if self.fails(name, addon, x.value) else self.ready
                verdicts.add((self.rank(name), addon, x.value))
        print("step")
        self.check(self.take_step())

    # The rules.

    def check(self, events):
        print(*(f"    {' '.join(event)}\n" for event in events), sep="", end="")
        self.seen.update(kind for kind, _, _ in events)
        before, self.has = self.has, self.holdings()
        told = {(kind, cluster) for kind, cluster, _ in events}
        for name, new in self.has.items():
            if (old := before.get(name)) is None:
                assert new == self.tip, "a new cluster starts on the tip"
            elif new != old:
                assert {("moved", name), ("returned", name)} & told, f"{name} changed, and nothing says so"
                self.check_move(name, old, new, going_back=("returned", name) in told)
            self.had |= {(name, addon, x.value) for addon, x in new.items()}

    def check_move(self, name, old, new, going_back):
        assert all(NEEDS[x] in new for x in new.keys() & NEEDS), "a dependency is missing"
        assert new["cni"].minor - old["cni"].minor <= 1, "a minor was skipped"
        if "extra" in old and "extra" not in new and not going_back:
            assert old["extra"].protect, "the removal came before the protection"
        for addon, (value, *_) in new.items():
            if addon in old and value < old[addon].value:
                assert going_back and addon != IMMEDIATE, f"{addon} went back on {name} with no rollback"
                assert (name, addon, value) in self.had, "a rollback gives only what the cluster had"
            if addon == IMMEDIATE or (name, addon, value) in self.had:
                continue
            for wave in range(self.rank(name)):
                assert (wave, addon, value) in self.ready, (
                    f"{addon} {value} reached {name} past {WAVES[wave]}"
                )
                assert (wave, addon, value) not in self.failed, f"{addon} {value} had failed before {name}"

    # Whole histories.

    def play(self, moves, **weights):
        weights = (
            {"step": 20, "edit": 4, "mistake": 1.5, "mend": 2, "upgrade": 1.5, "come_or_go": 2}
            | {
                "join": 0.4,
                "outage": 1,
                "hotfix": 1.5,
                "approve": 3,
                "take_back": 0.4,
                "resume": 0.4,
            }
            | weights
        )
        for move in self.chance.choices([*weights], [*weights.values()], k=moves):
            getattr(self, move)()

    def end_well(self, steps):
        """Whatever has happened, a commit that mends everything reaches every cluster."""
        self.silent = set()
        self.resume()
        self.commit(**{addon: self.fresh(addon) for addon in self.tip})
        for _ in range(steps):
            self.step()
            self.approve()
            if all(addons == self.tip for addons in self.has.values()):
                return
        raise AssertionError(f"the fleet is stuck: {self.has} against {self.tip}")
