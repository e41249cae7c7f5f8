"""Other tools' objects as inventory files."""

import json

import pytest
import yaml

from stackgen.adapters.disk.files import DiskFiles
from stackgen.base.errors import Problems
from stackgen.compiler.load.inventory import read_inventory

CAPI = """
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: edge
  namespace: shops
  labels: {env: prod, rack: 007, gpu: true}
spec:
  clusterNetwork:
    pods: {cidrBlocks: [10.1.0.0/16]}
    services: {cidrBlocks: [10.2.0.0/16]}
    serviceDomain: edge.local
  controlPlaneEndpoint: {host: 'fd00::1', port: 6443}
  infrastructureRef: {apiVersion: infra.example.com/v1, kind: MetalCluster, name: edge-x1}
  topology:
    class: small
    version: v1.33.2
    variables: [{name: zone, value: {id: 4}}, {name: ha, value: false}]
"""
METAL = """
apiVersion: infra.example.com/v1
kind: MetalCluster
metadata: {name: edge-x1, namespace: shops}
spec: {vlan: 12}
"""
OCM = """
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: edge, labels: {env: prod}}
spec: {managedClusterClientConfigs: [{url: 'https://edge.example.com:6443'}]}
status:
  version: {kubernetes: v1.32.0+k3s1}
  clusterClaims: [{name: region.example.com, value: north}]
"""
PROFILE = """
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ClusterProfile
metadata: {name: edge, namespace: fleet, annotations: {stackgen/context: admin@edge}}
spec: {displayName: The edge}
status:
  properties: [{name: tier, value: gold}]
  credentialProviders: [{name: old, cluster: {server: 'https://edge.example.com/k8s'}}]
"""


def facts(clusters):
    return clusters()["edge"].document["facts"]


def test_cluster_api_v1beta1(project, clusters):
    project.write("inventory/capi.yaml", CAPI)
    project.write("inventory/metal.yaml", METAL)
    edge = clusters()["edge"]
    assert (edge.kubernetes, edge.labels) == ("1.33.2", {"env": "prod", "rack": "007", "gpu": "true"})
    assert facts(clusters) == {
        "namespace": "shops",
        "version": "v1.33.2",
        "podCIDRs": ["10.1.0.0/16"],
        "serviceCIDRs": ["10.2.0.0/16"],
        "serviceDomain": "edge.local",
        "endpoint": {"host": "fd00::1", "port": 6443, "url": "https://[fd00::1]:6443"},
        "infrastructure": {"kind": "MetalCluster", "name": "edge-x1", "spec": {"vlan": 12}},
        "class": "small",
        "variables": {"zone": {"id": 4}, "ha": False},
    }


def test_cluster_api_v1beta2_takes_the_control_planes_version(project, clusters):
    project.write(
        "inventory/capi.yaml",
        """
        apiVersion: cluster.x-k8s.io/v1beta2
        kind: Cluster
        metadata: {name: edge}
        spec:
          controlPlaneEndpoint: {host: '', port: 0}
          controlPlaneRef: {apiGroup: cp.example.com, kind: Plane, name: edge}
        ---
        apiVersion: cp.example.com/v1beta2
        kind: Plane
        metadata: {name: edge, namespace: default}
        spec: {version: v1.31.9}
        ---
        apiVersion: cp.example.com/v1beta2
        kind: Plane
        metadata: {name: edge, namespace: other}
        spec: {version: v1.30.0}
        """,
    )
    assert (clusters()["edge"].kubernetes, facts(clusters)) == ("1.31.9", {"version": "v1.31.9"})


def test_managed_cluster(project, clusters):
    project.write("inventory/ocm.yaml", OCM)
    assert facts(clusters) == {
        "version": "v1.32.0+k3s1",
        "endpoint": {"host": "edge.example.com", "port": 6443, "url": "https://edge.example.com:6443"},
        "claims": {"region.example.com": "north"},
    }


def test_cluster_profile(project, clusters):
    project.write("inventory/profile.yaml", PROFILE)
    assert clusters()["edge"].context == "admin@edge"
    assert facts(clusters) == {
        "namespace": "fleet",
        "displayName": "The edge",
        "endpoint": {"host": "edge.example.com", "port": 443, "url": "https://edge.example.com/k8s"},
        "properties": {"tier": "gold"},
    }


@pytest.mark.parametrize("text", [CAPI.replace("007", "'007'"), OCM, PROFILE], ids=["capi", "ocm", "profile"])
@pytest.mark.parametrize("form", ["List", "typed", "array"])
def test_lists(project, clusters, text, form):
    project.write("inventory/x.json", json.dumps(data := yaml.safe_load(text)))
    alone = clusters()["edge"].document
    bare = {key: value for key, value in data.items() if key not in ("apiVersion", "kind")}
    listed = {
        "List": {"apiVersion": "v1", "kind": "List", "items": [data]},
        "typed": {"apiVersion": data["apiVersion"], "kind": f"{data['kind']}List", "items": [bare]},
        "array": [data],
    }
    project.write("inventory/x.json", json.dumps(listed[form], indent=4))
    assert clusters()["edge"].document == clusters("edge")["edge"].document == alone


def test_imported_text_is_never_an_expression(project):
    project.write("inventory/capi.yaml", CAPI.replace("{id: 4}", "{'${{ 1 }}': '${{ vars.x }}'}"))
    project.cluster("addons: {app: {values: '${{ cluster.facts.variables.zone }}'}}", name="edge")
    assert project.values(cluster="edge") == {"${{ 1 }}": "${{ vars.x }}"}


def test_a_cluster_of_the_same_name_adds_to_it(project, clusters):
    project.write("inventory/capi.yaml", CAPI)
    project.cluster(
        "labels: {gpu: !unset , team: a}\nfacts: {podCIDRs: !append [10.9.0.0/16], class: big}\n"
        "addons: {app: {values: {env: '${{ cluster.labels.env }}'}}}",
        name="edge",
    )
    assert clusters()["edge"].labels == {"env": "prod", "rack": "007", "team": "a"}
    assert [facts(clusters)[key] for key in ("podCIDRs", "class")] == [["10.1.0.0/16", "10.9.0.0/16"], "big"]
    assert project.values(cluster="edge") == {"env": "prod"}
    assert "inventory/capi.yaml:6" in project.run("explain", "edge", "app", "values.env").stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (OCM, "inventory/x.yaml:3:18: error: cluster 'edge' is imported twice"),
        (OCM.replace("name: edge, ", ""), "inventory/x.yaml:3:1: error: this ManagedCluster has no name"),
        (OCM.replace("io/v1", "io/v9"), "inventory/x.yaml:1:13: error: stackgen can't read"),
        (OCM.replace("edge,", "b,").replace("v1.32.0+k3s1", "new"), "x.yaml:6:25: error: kubernetes: 'new'"),
        (OCM.replace("ManagedCluster\n", "managedcluster\n"), "x.yaml:2:7: error: unknown kind"),
        (OCM.replace("edge,", "Edge,"), "differs from 'edge' only by case"),
        (OCM.replace("{env: prod}", "{env: prod"), "inventory/x.yaml:"),
        (f"{METAL}---{METAL}", "x.yaml:6:1: error: the infrastructureRef of this cluster is defined twice"),
    ],
)
def test_errors(project, text, said):
    project.write("inventory/capi.yaml", CAPI)
    project.write("inventory/x.yaml", text)
    assert said in project.refused()


@pytest.mark.parametrize(
    "named", ["capi/one.yaml", "capi", "capi/kustomization.yaml", "'capi/${{ vars.x }}'"]
)
def test_a_manifest_stays_an_attachment_even_for_one_cluster(project, clusters, named):
    project.write("inventory/capi/one.yaml", CAPI)
    project.cluster(f"addons: {{machines: {{manifests: [{named}]}}}}")
    assert list(clusters()) == ["dev"]
    project.cluster(name="edge")
    assert clusters("edge")["edge"].labels == clusters()["edge"].labels == {}


def test_a_values_pattern_hides_no_cluster(project, clusters):
    project.write("inventory/capi.yaml", CAPI)
    project.cluster("addons: {app: {valuesFiles: ['${{ vars.size }}.yaml'], manifests: '${{ vars.more }}'}}")
    assert list(clusters()) == ["dev", "edge"]


def test_a_hub_asked_for_by_name_sees_both_halves_of_its_spokes(project):
    project.write(
        "inventory/capi.yaml", CAPI.replace("  labels:", "  annotations: {stackgen/hub: dev}\n  labels:")
    )
    project.cluster("vars: {size: 3}", name="edge")
    project.cluster(name="other")
    found = read_inventory(DiskFiles(project.root), Problems(), only=["dev"]).clusters
    assert (sorted(found), found["edge"].data["hub"], found["edge"].data["vars"]) == (
        ["dev", "edge"],
        "dev",
        {"size": 3},
    )
