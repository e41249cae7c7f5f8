"""A fleet whose clusters follow channels."""

import json
from datetime import timedelta
from types import MappingProxyType

from stackgen.model import report
from stackgen.model.inputs.signals import stamp
from tests.project import Project

WAVES = """
rollout:
  waves:
    - {name: canary, selector: ring=canary}
    - {name: prod, selector: ring=prod, maxConcurrency: 50%}
"""
CLUSTERS = {"canary": "canary", "prod-1": "prod", "prod-2": "prod", "prod-3": "prod"}


class Fleet(Project):
    """Four clusters on the channel `stable`, with a clock that only the test moves."""

    time = report.now()
    reported = MappingProxyType({"workloadsUnchecked": None})

    def states(self):
        files = sorted((self.root / "rendered").rglob(".stackgen.json"))
        return {file.parent.name: json.loads(file.read_text()) for file in files}

    def releases(self, stack="base"):
        return {name: x.get("stacks", {}).get(stack, {}).get("release") for name, x in self.states().items()}

    def wait(self, minutes):
        self.time += timedelta(minutes=minutes)

    def ship(self, version, text=""):
        self.app(f"values: {{release: '{version}', host: '${{{{ cluster.name }}}}'}}", top=f"#\n{text}")
        self.run("release", "base", version)
        return self.run("promote", "base", version, "--channel", "stable")

    def report(self, checked=None, broken=(), more=None, **states):
        """What the clusters would say if they ran the output: ready, unless `states` says otherwise.

        `broken` names addons as `cluster/addon`, and `more` has other fields for every addon.
        """
        clusters = []
        for name, held in self.states().items():
            addons = []
            for key, addon in held["addons"].items():
                state = "failed" if f"{name}/{key}" in broken else states.get(name.replace("-", "_"), "ready")
                when = stamp(checked or self.time)
                addons.append(
                    {"name": key, "state": state, "digest": addon["digest"], "checked": when}
                    | {"message": f"it is {state}", **(more or {})}
                )
            state = report.worst(addon["state"] for addon in addons)
            clusters.append({"name": name, "state": state, "addons": addons, **self.reported})
        document = {
            "apiVersion": "stackgen/v1",
            "kind": "Report",
            "time": stamp(self.time),
            "clusters": clusters,
        }
        self.reports.write_text(json.dumps(document))

    @property
    def reports(self):
        return self.root.parent / "report.json"

    def step(self, *options, code=0, fresh=True, **states):
        if fresh:
            self.report(**states)
        result = self.json("rollout", "step", "--reports", self.reports, *options, code=code)
        return [f"{event['cluster'] or ''} {event['event']}".strip() for event in result["events"]]

    def finish(self):
        assert any("finished" in self.step() for _ in range(9))

    def on(self, version):
        names = sorted(folder.name for folder in (self.root / "rendered").iterdir())
        return [name for name in names if self.release(cluster=name)["spec"]["values"]["release"] == version]

    def status(self):
        return self.json("rollout", "status")["rollouts"][0]

    def waves(self, canary="", prod="", top=""):
        text = WAVES.replace("ring=canary", f"ring=canary, {canary}".rstrip(", "))
        self.config(text.replace("maxConcurrency: 50%", prod or "maxConcurrency: 50%") + f"  {top}")
