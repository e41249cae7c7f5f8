"""A fleet under `scope: fleet`, with a real origin, and clusters that run whatever their branches hold."""

import json
import subprocess
from datetime import timedelta

import yaml

from stackgen.model import report
from stackgen.model.inputs.signals import stamp
from tests.output.delivery.branches.origin import Origin, switch
from tests.project import CHART, Project, block

RINGS = {"canary": "canary", "prod-1": "prod", "prod-2": "prod"}


class Staged(Project):
    """The addons `app` and `web` each have a value that comes from the var of their name."""

    @classmethod
    def begin(cls, root):
        fleet = cls(root)
        fleet.time, fleet.vars, fleet.addons = report.now(), {"app": 1, "web": 1}, {"app": "", "web": ""}
        fleet.broken, fleet.silent, fleet.lagging = set(), set(), {}
        fleet.settings()
        fleet.write("inventory/all.yaml", "kind: Group\nname: all\nstacks: [base]\n")
        for name, ring in RINGS.items():
            fleet.cluster(f"labels: {{ring: {ring}}}", name)
        fleet.write_addons()
        fleet.origin = Origin(root.parent / "origin.git", fleet)
        fleet.origin.ship()
        return fleet

    def settings(
        self, canary="", prod="maxConcurrency: 100%", rollout="onFailure: rollback", top="", scope="fleet"
    ):
        waves = f"[{{name: canary, selector: ring=canary, {canary}}}, {{name: prod, {prod}}}]"
        self.config(f"rollout:\n  scope: {scope}\n  waves: {waves}\n{block(rollout, 2)}{block(top)}")
        switch(self)

    def write_addons(self):
        self.group("vars", f"vars: {json.dumps(self.vars)}")
        lines = [
            f"  {name}: {{namespace: {name}, {CHART}, values: {{v: '${{{{ vars.{name} }}}}'}}, {more}}}"
            for name, more in self.addons.items()
        ]
        self.stack("\n".join(["addons:", *lines]))

    def merge(self, *options, code=0, **values):
        """Changes vars, renders and pushes as a merge's job would, and returns the output's commit."""
        self.vars |= values
        self.write_addons()
        self.said = self.origin.ship(*options, code=code).stderr
        return self.origin.git("rev-parse", "main")

    def branches(self):
        """By cluster, the state and the values that its branch holds."""
        found = {}
        for name, commit in self.origin.tips().items():
            if commit not in _READ:
                _READ[commit] = self._read(name, commit)
            found |= {name: _READ[commit]} if _READ[commit] else {}
        return found

    def _read(self, name, commit):
        listed = self.origin.git("ls-tree", "-r", "--name-only", commit).split()
        paths = [x for x in listed if x.endswith((f"/{name}/.stackgen.json", "/release.yaml"))]
        wanted = "".join(f"{commit}:{path}\n" for path in paths)
        texts = subprocess.run(
            ["git", "cat-file", "--batch=\x01"],
            input=wanted,
            cwd=self.origin.path,
            text=True,
            capture_output=True,
        ).stdout.split("\x01\n")[1:]
        state, values = None, {}
        for path, text in zip(paths, texts, strict=True):
            if path.endswith(".json"):
                state = json.loads(text)
            else:
                release = [*yaml.load_all(text, yaml.CSafeLoader)][-1]
                values[path.split("/")[-2]] = release["spec"].get("values", {}).get("v")
        return state and (state, values)

    def has(self, addon="app"):
        """The addon's value on each cluster, in the order of their names."""
        return [values.get(addon) for _, values in self.branches().values()]

    def is_failing(self, cluster, addon, value):
        return not self.broken.isdisjoint({(addon, value), (addon, value, cluster)})

    def report(self):
        clusters, branches = [], self.branches() | self.lagging
        for name, (state, values) in branches.items():
            theirs = (x for other, _ in branches.values() for x in other["addons"].items())
            used = {key: addon for key, addon in theirs if addon.get("serves") in state.get("uses", ())}
            addons = [
                {"name": key, "state": "ready", "digest": addon["digest"], "checked": stamp(self.time)}
                | (
                    {"state": "failed", "message": "it broke"}
                    if self.is_failing(name, key, values.get(key))
                    else {}
                )
                for key, addon in (state["addons"] | used).items()
            ]
            worst = report.worst(["ready", *(addon["state"] for addon in addons)])
            if name not in self.silent:
                clusters.append({"name": name, "state": worst, "addons": addons, "workloadsUnchecked": None})
        document = {"apiVersion": "stackgen/v1", "kind": "Report", "time": stamp(self.time)}
        draft = self.root.parent / "report.new"
        draft.write_text(json.dumps(document | {"clusters": clusters}))
        return draft.replace(self.root.parent / "report.json")

    def wait(self, minutes):
        self.time += timedelta(minutes=minutes)

    def step(self, code=0):
        self.wait(1)
        return self.do("step", "--reports", self.report(), code=code)

    def do(self, *arguments, code=0):
        """Runs a rollout command, and returns its events as `cluster kind`."""
        result = self.run("rollout", *arguments, "--push", "-o", "json", code=code)
        self.said, self.last = result.stderr, json.loads(result.stdout or "{}")
        return [f"{x['cluster'] or ''} {x['event']}".strip() for x in self.last.get("events", ())]

    def finish(self, most=12):
        for _ in range(most):
            self.step(code=None)
            if self.last["rollouts"][0]["phase"] == "finished":
                return
        raise AssertionError(self.run("rollout", "status").output)

    def status(self):
        return self.json("rollout", "status")["rollouts"][0]

    def refs(self):
        return self.origin.git("for-each-ref")

    def trees(self):
        return {
            name: self.origin.git("rev-parse", f"{tip}^{{tree}}") for name, tip in self.origin.tips().items()
        }


_READ = {}
