"""`import clusters`, against a real API server."""

import json

import pytest

from stackgen.compiler.load.formats.credentials import screened
from tests.bed.apiserver import ApiServer
from tests.bed.fixtures import required
from tests.bed.process import LOOPBACK, free_port
from tests.bed.stage import access, write_kubeconfig

SECRET = "hunter2"
FILE = "inventory/imported/mgmt.yaml"
CAPI, OCM = "cluster.x-k8s.io/v1beta2", "cluster.open-cluster-management.io/v1"
PROFILE, PROVIDER = "multicluster.x-k8s.io/v1alpha1", "provider.example.com/v1"
KINDS = {
    "Cluster": (CAPI, "clusters"),
    "ManagedCluster": (OCM, "managedclusters"),
    "ClusterProfile": (PROFILE, "clusterprofiles"),
    "Plane": (PROVIDER, "planes"),
    "Foundry": (PROVIDER, "foundries"),
    "Secret": ("v1", "secrets"),
}


def definition(kind):
    (group, version), plural = KINDS[kind][0].split("/"), KINDS[kind][1]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind == "ManagedCluster" else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with required():
        server = ApiServer(tmp_path_factory.mktemp("hub"))
    with server:
        yield server


@pytest.fixture(scope="module")
def with_kinds(server):
    server.apply(*(definition(kind) for kind in KINDS if kind != "Secret"))
    server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    server.kubectl("create", "namespace", "other")
    return server


class Hub:
    def __init__(self, server):
        self.server, self.made = server, []

    def put(self, kind, name, namespace="default", labels=None, annotations=None, **body):
        version, plural = KINDS[kind]
        scope = "" if kind == "ManagedCluster" else f"/namespaces/{namespace}"
        path = f"/{'api' if kind == 'Secret' else 'apis'}/{version}{scope}/{plural}/{name}"
        metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {"note": SECRET}}
        self.server.client.patch(
            path,
            params={"fieldManager": "test", "force": "true"},
            content=json.dumps({"apiVersion": version, "kind": kind, "metadata": metadata, **body}),
            headers={"Content-Type": "application/apply-patch+yaml"},
        ).raise_for_status()
        self.made.append(path)

    def argo(self, secret, **data):
        labels = {"argocd.argoproj.io/secret-type": "cluster", "external-secrets": "on"}
        self.put(
            "Secret", secret, labels=labels, stringData={"config": f'{{"bearerToken": "{SECRET}"}}', **data}
        )

    def delete(self, ending=""):
        for path in self.made:
            if path.endswith(ending):
                self.server.client.delete(path)


@pytest.fixture
def contexts(server, tmp_path, monkeypatch):
    down = {"server": f"https://{LOOPBACK}:{free_port()}"}, {"token": SECRET}
    known = {"mgmt": access(server), "down": down, "stranger": access(server, "wrong")}
    monkeypatch.setenv("KUBECONFIG", str(write_kubeconfig(tmp_path / "kubeconfig", known)))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def hub(with_kinds, contexts):
    yield (hub := Hub(with_kinds))
    hub.delete()


@pytest.fixture
def run(project):
    def run(*options, context="mgmt"):
        listed = project.json("import", "clusters", "--context", context, *options)["clusters"]
        return {each["name"]: each["status"] for each in listed}

    return run


def refused(project, *options, code, context="mgmt"):
    before = project.tree("inventory")
    said = project.run("import", "clusters", "--context", context, *options, code=code).stderr
    assert project.tree("inventory") == before
    return said


def put_edge(hub):
    references = {
        "controlPlaneRef": {"apiGroup": "provider.example.com", "kind": "Plane", "name": "edge"},
        "infrastructureRef": {"apiGroup": "provider.example.com", "kind": "Foundry", "name": "edge"},
    }
    variables = [
        {"name": "site", "value": {"id": 7, "adminPassword": SECRET}},
        {"name": "odd", "value": SECRET},
    ]
    topology = {"classRef": {"name": "small"}, "variables": variables, "workers": {"note": SECRET}}
    hub.put("Cluster", "edge", labels={"env": "prod"}, spec={**references, "topology": topology})
    hub.put("Plane", "edge", spec={"version": "v1.33.1", "files": [{"content": SECRET}]})
    hub.put("Foundry", "edge", spec={"region": "north", "login": {"token": SECRET}})


def test_every_source_and_no_credential(project, hub, run, clusters):
    put_edge(hub)
    url = f"https://me:{SECRET}@ocm.example.com:6443?t={SECRET}"
    hub.put(
        "ManagedCluster",
        "ocm",
        spec={"managedClusterClientConfigs": [{"url": url, "caBundle": SECRET}]},
        status={
            "clusterClaims": [{"name": "id.k8s.io", "value": "a"}, {"name": "joinToken", "value": SECRET}]
        },
    )
    provider = {"name": "p", "cluster": {"server": "https://p.example.com", "extensions": [{"a": SECRET}]}}
    seen = {"name": "tier", "value": "gold", "lastObservedTime": "2026-01-01T00:00:00Z"}
    hub.put("ClusterProfile", "profile", status={"accessProviders": [provider], "properties": [seen]})
    hub.argo("cluster-1", name="argo", server="https://argo.example.com", project="shops")
    hub.argo("by-url", name="https://10.0.0.1", server="https://10.0.0.1")
    hub.argo("cluster-2", name="edge", server="https://edge.example.com")
    hub.put("Secret", "unrelated", stringData={"name": "unrelated"})

    assert run("--variable", "site") == dict.fromkeys(["argo", "by-url", "edge", "ocm", "profile"], "added")
    text = (project.root / FILE).read_text()
    assert not [word for word in (SECRET, "aHVudGVy", "resourceVersion", "uid", "Time") if word in text]
    found = clusters()
    assert found["edge"].document["facts"] == {
        "namespace": "default",
        "version": "v1.33.1",
        "class": "small",
        "variables": {"site": {"id": 7}},
        "infrastructure": {"kind": "Foundry", "name": "edge", "spec": {"region": "north", "login": {}}},
    }
    assert found["ocm"].document["facts"]["endpoint"]["url"] == "https://ocm.example.com:6443"
    assert found["ocm"].document["facts"]["claims"] == {"id.k8s.io": "a"}
    assert found["profile"].document["facts"]["properties"] == {"tier": "gold"}
    assert found["argo"].labels == {"external-secrets": "on"}
    assert found["argo"].document["facts"]["properties"] == {"project": "shops"}
    project.run("render")


def test_a_second_import_changes_nothing_and_forgets_nothing(project, hub, run, clusters):
    put_edge(hub)
    hub.put("Cluster", "dev")
    run("--hub", "dev", "--variable", "site")
    before = project.tree("inventory")
    hub.put("Cluster", "dev", annotations={"touched": "again"}, status={"phase": "Provisioned"})
    hub.delete("foundries/edge")
    assert run() == {"dev": "unchanged", "edge": "unchanged"}
    assert project.tree("inventory") == before
    assert (clusters()["edge"].hub, clusters()["dev"].hub) == ("dev", None)


def test_only_prune_drops_a_cluster(project, hub, run, clusters):
    for name, namespace in (("a", "default"), ("b", "default"), ("c", "other")):
        hub.put("Cluster", name, namespace)
    hub.put("ManagedCluster", "d")
    run()
    hub.delete("/b")
    hub.delete("/c")
    assert run() == {"a": "unchanged", "b": "missing", "c": "missing", "d": "unchanged"}
    assert run("--prune", "--dry-run")["b"] == "removed"
    assert list(clusters()) == ["a", "b", "c", "d", "dev"]
    assert run("--prune", "-n", "default") == {"a": "unchanged", "b": "removed", "d": "unchanged"}
    assert list(clusters()) == ["a", "c", "d", "dev"]
    hub.delete("/d")
    assert "ocm lists no clusters, so --prune would drop d" in refused(project, "--prune", code=3)
    hub.delete()
    assert "found no clusters" in refused(project, "--prune", code=3)


def test_a_failed_listing_writes_nothing(project, hub, run, tmp_path):
    put_edge(hub)
    run()
    again = ("--file", FILE, "--prune")
    assert "can't reach" in refused(project, *again, context="down", code=4)
    assert "refused the credentials" in refused(project, *again, context="stranger", code=4)
    assert "did you mean 'mgmt'" in refused(project, *again, context="mgnt", code=2)

    kubectl = hub.server.kubectl
    kubectl("create", "serviceaccount", "reader")
    kinds = "clusters,managedclusters,clusterprofiles"
    kubectl("create", "clusterrole", "reader", "--verb=list", f"--resource={kinds}")
    kubectl(
        "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader"
    )
    token = kubectl("create", "token", "reader").stdout.strip()
    write_kubeconfig(tmp_path / "kubeconfig", {"mgmt": access(hub.server, token)})
    assert "not allowed to list foundries" in refused(project, code=4)
    assert "not allowed to list secrets" in refused(project, "--from", "argocd", code=4)
    hub.put("Cluster", "edge", spec={})
    assert "may not list Secrets" in project.run("import", "clusters", "--context", "mgmt").stderr


def test_a_kind_that_is_not_served(project, hub, run):
    hub.server.kubectl("delete", "crd", "clusterprofiles.multicluster.x-k8s.io")
    try:
        hub.put("Cluster", "a")
        assert run() == {"a": "added"}
        assert "does not serve clusterprofiles" in refused(project, "--from", "clusterprofile", code=4)
    finally:
        hub.server.apply(definition("ClusterProfile"))
        hub.server.kubectl("wait", "--for=condition=Established", "crd", "--all")


def test_names_stay_unique(project, hub, run):
    hub.put("Cluster", "a")
    hub.put("Cluster", "a", "other")
    hub.put("Cluster", "b")
    assert "two clusters named 'a': default/a and other/a" in refused(project, code=2)
    project.write("inventory/t.csv", "name\nb")
    assert run("-n", "default") == {"a": "added"}
    assert "two clusters named 'a'" in refused(project, "-n", "other", code=2)
    assert "not written by an import" in refused(project, "--file", "inventory/dev.yaml", code=2)
    assert "not a YAML file under inventory/" in refused(project, "--file", "inventory/../x.yaml", code=2)


def test_more_clusters_than_a_page(hub, run, monkeypatch):
    monkeypatch.setattr("stackgen.adapters.kube.connection.PAGE", 2)
    for number in range(5):
        hub.argo(f"c{number}", server="https://example.com")
    assert len(run("--from", "argocd")) == 5


def test_kubeconfig_contexts(project, tmp_path, clusters):
    names = ["dev", "admin@prod", "arn:aws:eks:eu-west-1:1:cluster/shop"]
    entry = {"server": f"https://me:{SECRET}@example.com"}, {"token": SECRET, "exec": {"command": "false"}}
    path = write_kubeconfig(tmp_path / "kubeconfig", dict.fromkeys(names, entry))
    project.run("import", "clusters", "--from", "kubeconfig", "--kubeconfig", path)
    assert {name: c.context for name, c in clusters().items()} == dict(
        zip(["dev", "admin-prod", "shop"], names, strict=True)
    )
    assert SECRET not in (project.root / "inventory/imported/kubeconfig.yaml").read_text()


@pytest.mark.parametrize(
    "spec",
    [
        {"clientSecret": "x"},
        {"api_key": "x"},
        {"vcenter": {"pass": "x"}},
        {"credentials": {"user": "x"}},
        {"env": [{"name": "DB_PASSWORD", "value": "x"}]},
        {"proxy": "http://me:x@proxy.example.com"},
        {"args": ["--token=x"]},
        {"script": "#!/bin/sh\nx"},
        {"blob": "Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZmdoaWpr"},
        {"join": "abcdef.0123456789abcdef"},
    ],
    ids=str,
)
def test_what_is_withheld(spec):
    screened(spec, ("spec",), withheld := [])
    assert len(withheld) == 1


def test_what_is_kept():
    spec = {
        "identityRef": {"name": "clouds", "cloudName": "openstack"},
        "secretRef": {"name": "login", "key": "value"},
        "sshKeyName": "ops",
        "encryptSecrets": True,
        "network": {
            "id": "0b8f3c1e-7a52-4d0c-9f55-3d1c2b6a7e90",
            "vpc": "vpc-0a1b2c3d4e5f60718",
            "cidr": "::/0",
        },
        "role": "arn:aws:iam::123456789012:role/nodes",
        "taints": [{"key": "gpu", "effect": "NoSchedule"}],
    }
    assert screened(spec, ("spec",), []) == spec


@pytest.mark.parametrize("written", [True, False], ids=["written", "only-imported"])
def test_labels_of_a_rendered_cluster_do_not_go_round(project, hub, run, written):
    def labels():
        return project.json("list", "clusters", "--cluster", "edge")["clusters"][0]["labels"]

    theirs = {"kustomize.toolkit.fluxcd.io/name": "a", "topology.cluster.x-k8s.io/owned": ""}
    hub.put("Cluster", "edge", labels={"team": "a", **theirs}, annotations={"stackgen/digest": "a"})
    if written:
        project.cluster("labels: {team: a}", "edge")
    run()
    assert labels() == {"team": "a"}
    if written:
        project.cluster("labels: {site: b}", "edge")
        run()
        assert labels() == {"site": "b"}
