import json
from datetime import timedelta

import pytest

from stackgen.cli import shipping
from stackgen.model import report
from stackgen.model.inputs.rollout import stamp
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

    def wait(self, minutes):
        self.time += timedelta(minutes=minutes)

    def ship(self, version, text=""):
        self.app(f"values: {{release: '{version}', host: '${{{{ cluster.name }}}}'}}", top=f"#\n{text}")
        self.run("release", "base", version)
        return self.run("promote", "base", version, "--channel", "stable")

    def report(self, checked=None, **states):
        """What the clusters would say if they ran the output: ready, unless `states` says otherwise."""
        clusters = []
        for folder in (self.root / "rendered").iterdir():
            state = states.get(folder.name.replace("-", "_"), "ready")
            addons = [
                {
                    "name": name,
                    "state": state,
                    "digest": addon["digest"],
                    "checked": stamp(checked or self.time),
                    "message": f"it is {state}",
                }
                for name, addon in json.loads((folder / ".stackgen.json").read_text())["addons"].items()
            ]
            clusters.append({"name": folder.name, "state": state, "addons": addons})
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


@pytest.fixture
def fleet(project, monkeypatch):
    fleet = Fleet(project.root)
    fleet.time = report.now()
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    (fleet.root / "inventory/dev.yaml").unlink()
    fleet.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    fleet.waves()
    for name, ring in CLUSTERS.items():
        fleet.cluster(f"labels: {{ring: {ring}}}\nkubernetes: 1.33", name=name)
    fleet.ship("1.0.0")
    fleet.run("render")
    return fleet
