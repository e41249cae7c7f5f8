"""Real Flux on a control plane whose pods come up, drain and die."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.bed import git, samples, waiting
from tests.bed.control_plane import NODES, ControlPlane
from tests.bed.controllers import Controllers
from tests.bed.fleet import Fleet
from tests.bed.site import Site

pytestmark = pytest.mark.e2e

PATIENCE = 15  # Helm's timeout, and so how long a workload may be down
WORKLOAD = samples.workload("Deployment", "app", "{{ .Values.image }}", replicas=3)
WORKLOAD["spec"]["template"]["spec"]["affinity"] = samples.ONE_PER_NODE
WORKLOAD["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


@pytest.fixture
def plane(flux_crds, tmp_path):
    if not (binaries := os.environ.get("FLUX_BIN")):
        pytest.skip("no real Flux that can run beside simulated nodes: set FLUX_BIN (see CONTRIBUTING.md)")
    with (
        ControlPlane(tmp_path / "plane", flux_crds) as plane,
        Controllers(Path(binaries), plane, tmp_path / "flux"),
    ):
        yield plane


@pytest.fixture
def fleet(plane, git_server, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    fleet = Fleet(git.Checkout.init(tmp_path / "fleet", git_server.create("fleet")))
    fleet.settings["flux"]["root"] = {"source": {"spec": {"interval": "2s"}}}
    fleet.settings["defaults"] = {
        "kustomization": {"spec": {"interval": "5s", "retryInterval": "2s"}},
        "helmRelease": {"spec": {"timeout": f"{PATIENCE}s", "upgrade": {"remediation": {"retries": 0}}}},
    }
    chart = {"Chart.yaml": samples.chart()["Chart.yaml"], "templates/app.yaml": json.dumps(WORKLOAD)}
    fleet.write(chart, under="chart")
    return fleet


def run_image(fleet, image):
    namespace = "apps-${{ cluster.name }}"
    fleet.addons["app"] = {"namespace": namespace, "chart": {"path": "chart"}, "values": {"image": image}}


class Rollout:
    """`app:2` on its way to `canary` and then `prod`, which share the control plane."""

    def __init__(self, plane, fleet, soak):
        self.plane, self.fleet = plane, fleet
        fleet.clusters = {
            name: {
                "labels": {"wave": name},
                "context": plane.name,
                "flux": {"namespace": f"flux-{name}"},
                "stacks": {"platform": {"channel": "stable"}},
            }
            for name in ("canary", "prod")
        }
        waves = [{"name": name, "selector": f"wave={name}"} for name in fleet.clusters]
        fleet.settings["rollout"] = {"onFailure": "halt", "waves": [waves[0] | {"soak": soak}, waves[1]]}
        self._promote(1)
        for name in fleet.clusters:
            site = Site(plane, fleet, f"apps-{name}", name)
            site.flux_namespace = f"flux-{name}"
            site.deploy()
        self._promote(2)

    def _promote(self, number):
        run_image(self.fleet, f"app:{number}")
        self.fleet.ship(check=False)
        self.fleet.stackgen("release", "platform", f"{number}.0.0")
        self.fleet.stackgen("promote", "platform", f"{number}.0.0", "--channel", "stable", "--push")
        self._earlier = len(self._history())

    def _history(self):
        return json.loads(self.fleet.stackgen("rollout", "history", "-o", "json").stdout)["events"]

    def step(self):
        """Take a step, and return this rollout's events with their details."""
        self.fleet.stackgen("rollout", "step", "--push", check=False)
        events = self._history()[self._earlier :]
        return {f"{each['cluster'] or ''} {each['event']}".strip(): json.dumps(each) for each in events}

    def reaches(self, event):
        return waiting.until(lambda: event in (events := self.step()) and events, event, timeout=240)

    def image(self, cluster):
        live = self.plane.get("Deployment", "app", f"apps-{cluster}")
        return live["spec"]["template"]["spec"]["containers"][0]["image"]


def test_a_canary_whose_workload_dies_during_the_soak_halts_the_rollout(plane, fleet):
    rollout = Rollout(plane, fleet, soak="10s")
    rollout.reaches("canary soaking")
    plane.kubelet.break_image("app:2", "CrashLoopBackOff")
    events = rollout.reaches("halted")
    assert "Deployment apps-canary/app has 0 of 3 available" in events["canary failed"]
    assert "CrashLoopBackOff" in events["canary failed"]
    assert "prod moved" not in events and rollout.image("prod") == "app:1"
    conditions = plane.get("HelmRelease", "app", "apps-canary")["status"]["conditions"]
    assert {each["type"]: each["status"] for each in conditions}["Ready"] == "True"


def test_a_node_drain_during_the_soak_does_not(plane, fleet):
    rollout = Rollout(plane, fleet, soak="10s")
    rollout.reaches("canary soaking")
    plane.drain(*NODES[:2])  # The pods have nowhere to go, for longer than a dead one would get.
    end = time.monotonic() + PATIENCE + 5
    while time.monotonic() < end:
        assert not rollout.step().keys() & {"canary failed", "canary passed"}
    assert "were unschedulable" in fleet.stackgen("verify", "--cluster=canary", check=False).stdout
    plane.uncordon()
    assert not rollout.reaches("finished").keys() & {"canary failed", "halted"}
    assert rollout.image("prod") == "app:2"


def test_helms_deadline_is_explained_and_a_deleted_workload_is_missed(plane, fleet):
    def verify(text):
        def probe():
            said = fleet.stackgen("verify", check=False).stdout
            return text in said and said

        return waiting.until(probe, text)

    fleet.clusters["prod"]["context"] = plane.name
    site = Site(plane, fleet, "apps-prod")
    run_image(fleet, "app:1")
    site.deploy()
    good = fleet.checkout.head()
    plane.delete("Deployment", "app", "apps-prod")
    assert "missing (NotFound)" in verify("Deployment apps-prod/app was deleted")

    plane.kubelet.break_image("app:2", "ImagePullBackOff")
    run_image(fleet, "app:2")
    site.push()
    said = verify("failed (UpgradeFailed)")
    print(said)
    assert "Deployment apps-prod/app" in said and 'ImagePullBackOff: Back-off pulling image "app:2"' in said
    inputs = fleet.checkout.git("rev-parse", "HEAD^").strip()  # it has the old output, and Flux may poll then
    assert any(f"last good on commit {commit[:12]}" in said for commit in (good, inputs))
    assert 'image: "app:1" → "app:2"' in said
