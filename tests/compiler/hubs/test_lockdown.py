"""Service accounts, and Flux's multi-tenancy lockdown."""

import yaml

from tests.project import manifest

LOCKED = "flux: {lockdown: true}"


def flux_objects(project):
    documents = (
        d for path, text in project.tree().items() if path.endswith(".yaml") for d in yaml.safe_load_all(text)
    )
    return [d for d in documents if d and "toolkit.fluxcd.io" in d.get("apiVersion", "")]


def accounts(project):
    return {
        (d["kind"], d["metadata"]["name"]): d["spec"].get("serviceAccountName") for d in flux_objects(project)
    }


def test_an_addon_runs_as_its_account(project):
    project.cluster("", "edge")
    project.app("serviceAccount: tenant")
    project.run("render")
    found = accounts(project)
    assert (found["HelmRelease", "app"], found["Kustomization", "app"]) == ("tenant", None)
    project.write("stacks/base/one.yaml", manifest())
    project.app("serviceAccount: tenant\nmanifests: [one.yaml]")
    project.run("render")
    assert accounts(project)["Kustomization", "app"] == "tenant"


def test_under_lockdown_all_have_an_account_and_a_source_in_their_namespace(project):
    project.write("stacks/base/chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
    project.write("stacks/base/one.yaml", manifest())
    project.app("manifests: [one.yaml]", content="chart: {path: chart}")
    project.cluster("flux: {lockdown: true, serviceAccount: hub}", "mgmt")
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}\nflux: {serviceAccount: spoke}", "edge")
    project.run("render")
    objects = flux_objects(project)
    there = {(d["kind"], d["metadata"]["namespace"], d["metadata"]["name"]) for d in objects}
    for data in (d for d in objects if d["kind"] != "GitRepository"):
        spec = data["spec"]
        source = spec.get("sourceRef") or spec["chart"]["spec"]["sourceRef"]
        assert "namespace" not in source
        assert (source["kind"], data["metadata"]["namespace"], source["name"]) in there
        assert spec["serviceAccountName"] == ("spoke" if "kubeConfig" in spec else "hub")


def test_what_lockdown_would_refuse_is_an_error(project):
    project.cluster(LOCKED, "edge")
    assert "HelmRelease app would have no rights" in project.refused()
    project.app(
        "serviceAccount: x", content="chart: {sourceRef: {kind: OCIRepository, name: a, namespace: b}}"
    )
    assert "can't use a source in another namespace" in project.refused()
