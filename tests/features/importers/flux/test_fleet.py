"""What the import makes of a repository with three clusters."""

import pytest
import yaml

from tests.features.importers.flux.repos import HARBOUR, Old


@pytest.fixture(scope="module")
def harbour(tmp_path_factory, real_kustomize):
    old = Old.harbour(tmp_path_factory.mktemp("harbour"), "prod-eu", "prod-us", "staging")
    old.run()
    assert "warning" not in old.fleet.run("validate").stderr
    old.fleet.run("render")
    return old


def test_it_reads_as_a_person_would_write_it(harbour, snapshot):
    written = {
        path: content.decode()
        for path, content in harbour.fleet.tree(".").items()
        if not path.startswith(("schemas/", "rendered/"))
    }
    assert written == snapshot


def test_the_check_passes_and_names_what_differs_on_purpose(harbour):
    document = harbour.fleet.json(*harbour.arguments("--check"))
    assert document["equal"] and not document["written"]
    assert [(each["objects"], each["differences"]) for each in document["clusters"]] == [
        (16, []),
        (16, []),
        (18, []),
    ]
    rules = {each["rule"]: each["objects"] for each in document["clusters"][0]["deliberate"]}
    assert rules["source-name"] == ["GitRepository shop/shop", "OCIRepository edge/gateway-chart"]
    assert rules["namespace"] == ["Namespace edge", "Namespace shop"]
    assert rules["values-digest"] == ["HelmRelease edge/proxy"]
    assert "Kustomization flux-system/base" in rules["flattened"]


def test_a_release_keeps_every_name(harbour):
    release = harbour.fleet.release("gateway", "prod-eu")
    assert release["metadata"] == {"name": "proxy", "namespace": "edge"}
    names = [release["spec"][key] for key in ("releaseName", "targetNamespace", "storageNamespace")]
    assert names == ["edge-system-proxy", "edge-system", "edge-state"]


def test_values_are_what_kustomize_made_of_them(harbour):
    assert harbour.fleet.release("gateway", "staging")["spec"]["values"] == {
        "replicas": 2,
        "public": {"port": 443},
        "first": {"port": 443},
        "private": {"port": 8443},
        "second": {"port": 8443},
        "tracing": "on",
        "mode": 0o755,
        "tag": "1.10",
        "since": "2025-03-04T00:00:00Z",
        "resources": None,
        "selector": {},
        "annotations": {"example.com/team.name": "edge"},
        "logFormat": "{{ .Release.Name }} ${{ github.sha }} $${{ kept }}",
        "script": "#!/bin/sh\n\nexec proxy\n",
    }


def test_each_cluster_keeps_its_differences(harbour):
    host = {"host": "shop.${REGION}.${DOMAIN}"}
    assert harbour.fleet.release("shop", "staging")["spec"]["values"] == {**host, "replicas": 1}
    assert harbour.fleet.release("shop", "prod-us")["spec"]["values"] == {
        **host,
        "replicas": 6,
        "backups": True,
    }
    assert harbour.fleet.kustomizations("prod-us")["shop"]["spec"]["postBuild"] == {
        "substitute": {"APP": "shop", "REGION": "prod-us"},
        "substituteFrom": [{"kind": "ConfigMap", "name": "settings"}],
    }
    assert "sandbox" in harbour.fleet.kustomizations("staging")
    assert "sandbox" not in harbour.fleet.kustomizations("prod-eu")


def test_a_sops_file_arrives_byte_for_byte(harbour):
    arrived = harbour.fleet.tree("rendered/prod-eu/addons/shop").values()
    assert (HARBOUR / "shop/base/database.sops.yaml").read_bytes() in arrived
    decryption = harbour.fleet.kustomizations("prod-eu")["shop"]["spec"]["decryption"]
    assert decryption == {"provider": "sops", "secretRef": {"name": "age-key"}}


def test_waiting_for_a_parent_becomes_waiting_for_its_children(harbour):
    waits = harbour.fleet.kustomizations("prod-eu")["shop"]["spec"]["dependsOn"]
    assert [each["name"] for each in waits] == ["stackgen", "gateway", "observability"]


def test_a_fleet_in_the_old_repository_is_pulled_from_there(tmp_path):
    old = Old.harbour(tmp_path, "staging")
    old.fleet.root = old.folder / "fleet"
    old.fleet.root.mkdir()
    before = old.repo.tree(".")
    old.run("--only=sandbox")
    assert yaml.safe_load(old.text("stackgen.yaml"))["repository"] == {
        "url": "ssh://git@git.example.com/harbour/platform",
        "branch": "trunk",
        "secretRef": "flux-system",
        "path": "fleet/rendered",
    }
    assert before.items() < old.repo.tree(".").items()


def test_more_can_be_imported_later_and_no_file_changes(tmp_path):
    old = Old.harbour(tmp_path, "prod-eu", "staging")
    old.adopt("--only=gateway")
    waits = old.fleet.kustomizations("staging")["gateway"]["spec"]["dependsOn"]
    assert waits == [{"name": "stackgen"}, {"name": "observability"}]
    before = {path: data for path, data in old.fleet.tree(".").items() if not path.startswith("rendered/")}

    report = old.adopt()
    assert [each["name"] for each in report["kustomizations"]] == ["shop", "observability"]
    assert before.items() < old.fleet.tree(".").items()
    assert "dependsOn: [gateway, observability]" in old.text("stacks/imported-2/stack.yaml")
    assert old.fleet.release("shop", "prod-eu")["spec"]["values"]["replicas"] == 6

    assert "the fleet has it already" in old.run(code=1).stdout


def test_another_cluster_can_follow(tmp_path):
    old = Old.harbour(tmp_path, "prod-eu")
    old.adopt("--only=gateway")
    old.clusters = ["prod-us"]
    old.adopt("--only=gateway")
    assert old.fleet.release("gateway", "prod-us") == old.fleet.release("gateway", "prod-eu")
