"""A hub and a spoke as two real API servers, with the test in the part of Flux."""

from contextlib import closing

import pytest

from tests.bed import process
from tests.bed.apiserver import ApiServer
from tests.bed.fixtures import required
from tests.bed.stage import Stage, access, said, write_kubeconfig
from tests.project import CHART, manifest

STACK = f"""
addons:
  app: {{{CHART}, manifests: [one.yaml]}}
  plain: {{namespace: plain, manifests: [one.yaml]}}
  own: {{target: hub, manifests: [one.yaml]}}
"""
REFUSED = 'Get "https://edge.example.com/api": dial tcp: connection refused'


@pytest.fixture
def stage(project, apiserver, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(write_kubeconfig(tmp_path / "config", {"mgmt": access(apiserver)})))
    project.stack(STACK)
    project.write("stacks/base/one.yaml", manifest())
    project.run("render")
    with closing(Stage(apiserver, project.root / "rendered/mgmt/spokes/edge")) as stage:
        stage.deploy()
        yield stage


def states(project, code):
    [cluster] = project.json("verify", "--cluster", "edge", code=code)["clusters"]
    return {"": cluster["state"], **{addon["name"]: addon["state"] for addon in cluster["addons"]}}


def test_the_spoke_accepts_all_that_is_aimed_at_it_and_needs_no_flux(project, stage, kustomize, tmp_path):
    remote = [
        x["spec"]["path"] for x in stage.server.items("Kustomization", "fleet") if "kubeConfig" in x["spec"]
    ]
    link, *others = sorted(remote, key=lambda path: not path.endswith("/link"))
    with required():
        spoke = ApiServer(tmp_path / "spoke")
    with spoke:
        spoke.kubectl("apply", "--server-side", "-f", project.root / link)
        for path in others:
            (tmp_path / "built.yaml").write_text(process.run(kustomize, "build", project.root / path).stdout)
            spoke.kubectl("apply", "--server-side", "-f", tmp_path / "built.yaml")
        found = spoke.items("ConfigMap")
    assert sorted(x["metadata"]["namespace"] for x in found if x["metadata"]["name"] == "one") == [
        "app",
        "plain",
    ]


def test_a_spoke_is_judged_on_its_hub_and_is_not_ready_while_it_is_down(project, stage):
    assert set(states(project, 0).values()) == {"ready"}
    failure = said("Ready", False, "ReconciliationFailed", REFUSED)
    stage.status("Kustomization", "edge-stackgen-link", failure)
    assert states(project, 1) == {
        "": "unreachable",
        "app": "unreachable",
        "own": "ready",
        "plain": "unreachable",
    }
    failure = said("Ready", False, "ReconciliationFailed", "Namespace/app dry-run failed (Forbidden): no")
    stage.status("Kustomization", "edge-stackgen-link", failure)
    assert states(project, 1)[""] == "failed"
    stage.status("Kustomization", "edge-stackgen-link", said("Ready", "Unknown", "Progressing"))
    assert states(project, 1)[""] == "progressing"
    stage.delete("Kustomization", "edge-stackgen-link")
    assert states(project, 1)[""] == "missing"


def test_an_addon_that_waits_for_a_fact_keeps_its_cluster_from_being_ready(project, stage):
    project.stack(STACK + f"  late: {{{CHART}, waitFor: [cluster.facts.endpoint]}}")
    project.run("render")
    assert {"": "progressing", "late": "progressing", "app": "ready"}.items() <= states(project, 1).items()
