"""A spoke's workloads are on another server than its Flux objects, and there are three ways to them."""

import json
from base64 import b64encode
from contextlib import closing
from datetime import timedelta

import pytest
import yaml

from stackgen.model.report import now
from tests.bed import samples, waiting
from tests.bed.agent import Agent
from tests.bed.control_plane import ControlPlane
from tests.bed.fixtures import required
from tests.bed.stage import Stage, access, write_kubeconfig

FOLDER = "rendered/dev/spokes/edge"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with required():
        plane = ControlPlane(tmp_path_factory.mktemp("spoke"))
    with plane:
        yield plane


@pytest.fixture
def spoke(project, apiserver, plane, kubeconfig):
    """The spoke `edge` of the hub `dev`, with one chart whose pod runs."""
    project.stack("addons: {web: {chart: {url: 'oci://example.com/charts/web', version: 1.0.0}}}")
    project.cluster("hub: dev\nkubeconfig: {namespace: spokes}", name="edge")
    project.run("render")
    plane.apply(*filter(None, yaml.safe_load_all((project.root / FOLDER / "link/objects.yaml").read_text())))
    plane.kubelet.mend()
    with closing(Stage(apiserver, project.root / FOLDER)) as stage:
        stage.deploy()
        stage.install(
            "HelmRelease", "edge-web", samples.workload("Deployment", "web", namespace="web"), plane
        )
        available(plane, 1)
        yield plane


def available(plane, number):
    def probe():
        return plane.get("Deployment", "web", "web")["status"].get("availableReplicas", 0) == number

    waiting.until(probe, f"{number} pods")


def kill(plane):
    plane.kubelet.break_image("app:1", "CrashLoopBackOff")
    available(plane, 0)


def test_through_its_context(spoke, apiserver, kubeconfig, verdict):
    kill(spoke)
    found = verdict(None, "--cluster=edge")
    assert found.brief == "ready" and "it is a spoke" in found["workloadsUnchecked"]
    write_kubeconfig(kubeconfig, {"dev": access(apiserver), "edge": access(apiserver)})
    assert "does not lead to this spoke" in verdict(None, "--cluster=edge")["workloadsUnchecked"]
    write_kubeconfig(kubeconfig, {"dev": access(apiserver), "edge": access(spoke)})
    found = verdict(None, "--cluster=edge")
    assert (found.brief, found["workloadsUnchecked"]) == ("progressing WorkloadDown", None)


def test_through_its_secret_only_on_request(spoke, apiserver, verdict, tmp_path):
    def store(user):
        authority = b64encode(spoke.ca_file.read_bytes()).decode()
        cluster = {"server": spoke.url, "certificate-authority-data": authority}
        text = write_kubeconfig(tmp_path / "stored", {"admin": (cluster, user)}).read_text()
        metadata = {"name": "edge-kubeconfig", "namespace": "spokes"}
        apiserver.put(
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": text}}
        )

    def look():
        return verdict(None, "--cluster=edge", "--spoke-secrets")

    kill(spoke)
    assert look()["workloadsUnchecked"] == "there is no kubeconfig in Secret spokes/edge-kubeconfig"
    store({"token": spoke.token})
    assert verdict(None, "--cluster=edge").brief == "ready"
    assert look().brief == "progressing WorkloadDown" and spoke.token not in json.dumps(look())

    (tmp_path / "token").write_text(spoke.token)
    program = {"command": "touch", "args": [str(tmp_path / "ran")]}
    for user in ({"exec": program}, {"tokenFile": str(tmp_path / "token")}):
        store(user)
        assert "no token or client certificate" in look()["workloadsUnchecked"]
    assert not (tmp_path / "ran").exists()
    apiserver.delete("Secret", "edge-kubeconfig", "spokes")


def test_by_an_agent_on_the_spoke(project, spoke, tmp_path):
    reports = tmp_path / "reports"
    reports.mkdir()
    hub = project.json("verify", "--cluster=edge")

    def joined(own, hub_ahead=0, own_ahead=0, **changes):
        for name, clusters, minutes in (
            ("hub", hub["clusters"], hub_ahead),
            ("own", [own | changes], own_ahead),
        ):
            time = now() + timedelta(minutes=minutes)
            (reports / f"{name}.json").write_text(
                json.dumps({**hub, "time": str(time), "clusters": clusters})
            )
        [cluster] = project.json("report", "--cluster=edge", "--reports", reports)["clusters"]
        return cluster["state"], cluster["workloadsUnchecked"]

    with Agent(tmp_path / "agent", f"--kubeconfig={spoke.kubeconfig}") as agent:
        alive = agent.reaches("ready")
        kill(spoke)
        dead = agent.reaches("progressing")
    assert (alive["name"], alive["workloadsOnly"], alive["addons"][0]["name"]) == ("edge", True, "web")
    assert joined(alive) == ("ready", None)
    assert joined(dead) == ("progressing", None)
    assert joined(alive, addons=[]) == ("missing", None)
    assert joined(dead, own_ahead=-40) == ("ready", "the last report of its agent is old")

    lasting = [dead["addons"][0] | {"state": "failed"}]
    assert joined(dead, addons=lasting) == ("progressing", None)  # It may be the earlier content's outage.
    hub["clusters"][0]["addons"][0]["received"] = str(now() - timedelta(minutes=6))
    assert joined(dead, addons=lasting) == ("failed", None)

    joined(alive)
    (reports / "hub.json").unlink()
    result = project.run("report", "--cluster=edge", "--reports", reports, "-o", "json")
    assert json.loads(result.stdout)["clusters"][0]["reason"] == "NoReport" and "its hub" in result.stderr
