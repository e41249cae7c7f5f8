"""Cluster stacks, rendered for a spoke."""

import os

import pytest

from tests.bed import files
from tests.features.importers.cluster_stack import lab

SPOKE = "hub: dev\nkubeconfig: {namespace: clusters}\nlabels: {tier: a}\n"


@pytest.fixture
def project(project, tmp_path, monkeypatch, helm):
    monkeypatch.setenv("PATH", f"{helm.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    project.write("inventory/all.yaml", "kind: Group\nname: all\n")
    overwrite = 'values: |\n  cloud: {host: "{{ .Cluster.spec.controlPlaneEndpoint.host }}"}\n'
    files.write(tmp_path / "origin", {**lab.source(), "cluster-addon/ccm/overwrite.yaml": overwrite})
    project.run("import", "cluster-stack", tmp_path / "origin")
    return project


def manifests(project, addon, file, cluster="dev"):
    return project.documents(f"addons/{addon}/manifests/{file}.yaml", cluster)


def test_an_imported_stack_names_everything_after_its_release(project):
    project.edit("stacks/lab-basic/stack.yaml", "  ccm:\n", "  ccm:\n    floating: true\n")
    project.run("release", "lab-basic", "1.0.0")
    project.cluster(SPOKE + "stacks: {lab-basic: {version: 1.0.0}}", name="old")
    project.cluster(SPOKE + "stacks: [lab-basic]\nvars: {clusterVariables: {size: {cpu: 2}}}", name="new")
    project.run("render")
    for spoke, release in (("old", "lab-basic-1-0-0"), ("new", "lab-basic")):
        (image,) = manifests(project, f"{release}-node-images", "node-images")
        found = {
            each["kind"]: each for each in manifests(project, f"{release}-cluster-class", "cluster-class")
        }
        assert found["LabTemplate"]["spec"] == {"image": image["metadata"]["name"], "script": lab.SCRIPT}
        assert image["metadata"]["name"] == f"{release}-disk-v1.34.2"
        reference = {"kind": "LabTemplate", "name": f"{release}-nodes", "namespace": "clusters"}
        assert found["ClusterClass"]["spec"]["controlPlane"]["ref"] == reference
        (cluster,) = manifests(project, "cluster", "cluster", f"dev/spokes/{spoke}")
        topology = cluster["spec"]["topology"]
        assert topology["class"] == found["ClusterClass"]["metadata"]["name"] == release
        assert topology["version"] == "v1.34.2"
        assert topology["variables"][0] == {"name": "image", "value": f"{release}-disk"}
        assert topology["workers"] == {
            "machineDeployments": [{"name": "default", "class": "small", "replicas": 1}]
        }
    assert topology["variables"][1] == {"name": "size", "value": {"cpu": 2}}


def test_an_addon_that_reads_the_endpoint_comes_once_that_is_known(project):
    project.cluster(SPOKE + "stacks: [lab-basic]", name="edge")
    assert project.values("cni", "dev/spokes/edge") == {"net": {"cluster": "edge"}}
    assert "edge-ccm" not in project.kustomizations("dev/spokes/edge")
    project.cluster(SPOKE + "stacks: [lab-basic]\nfacts: {endpoint: {host: 192.0.2.1}}", name="edge")
    values = project.values("ccm", "dev/spokes/edge")
    assert (values["host"], values["text"]) == ("192.0.2.1", "${{ x }}")


def test_the_catalogue_points_a_new_flux_at_its_own_output(copy_of):
    project = copy_of("catalogue")
    assert manifests(project, "flux-sync", "sync", "mgmt/spokes/lab-seed") == project.documents(
        "sync.yaml", "lab"
    )


def test_bootstrap_brings_a_network_only_where_there_is_none(copy_of):
    project = copy_of("catalogue")
    project.cluster("hub: mgmt\nlabels: {role: spoke}\nstacks: [openstack-cluster, bootstrap]", name="both")
    project.run("render", "--cluster", "both")
    for spoke, cni in (("lab-seed", "bootstrap-cni"), ("both", "cilium")):
        addons = project.kustomizations(f"mgmt/spokes/{spoke}")
        assert f"{spoke}-{cni}" in [each["name"] for each in addons[f"{spoke}-flux"]["spec"]["dependsOn"]]
    assert not addons.keys() & {"both-bootstrap-cni", "both-flux-sync"}
