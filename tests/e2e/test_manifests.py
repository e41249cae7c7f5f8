"""Manifests land where they should, whole."""

import base64

import pytest

from tests.bed import files, gates, git, samples
from tests.bed.fleet import Fleet
from tests.bed.site import Site

pytestmark = pytest.mark.e2e


@pytest.mark.parametrize("layout", ["plain", "kustomize", "source"])
def test_only_manifests_without_a_namespace_get_the_addons(
    layout: str, site: Site, fleet: Fleet, upstream: git.Checkout
) -> None:
    elsewhere = f"{site.namespace}-elsewhere"
    site.cluster.apply(samples.namespace(elsewhere))
    tree = {
        "maps.yaml": [
            samples.config_map("bare", value="one"),
            samples.config_map("placed", elsewhere, value="two"),
        ]
    }
    if layout == "kustomize":
        tree["kustomization.yaml"] = {"resources": ["maps.yaml"]}
    if layout == "source":
        files.write(upstream.folder / "deploy", tree)
        content = {"source": {"url": upstream.url, "path": "deploy", "commit": upstream.commit()}}
        upstream.push()
    else:
        fleet.write(tree, under="deploy")
        content = {"manifests": ["deploy"]}
    fleet.addons["app"] = {"namespace": site.namespace, **content}

    site.deploy()

    assert site.data("bare") == {"value": "one"}
    assert site.data("placed") is None
    assert site.cluster.find("ConfigMap", "placed", elsewhere)


def test_a_cluster_scoped_custom_resource_applies_and_survives(site: Site, fleet: Fleet) -> None:
    group = f"{site.namespace}.example.com"
    signer = {"apiVersion": f"{group}/v1", "kind": "Signer", "metadata": {"name": "main"}}
    fleet.write({"crd.yaml": gates.definition("Signer", group, "Cluster")})
    fleet.addons = {
        "crds": {"manifests": ["crd.yaml"]},
        "app": {"namespace": site.namespace, "manifests": ["signer.yaml"], "dependsOn": ["crds"]},
    }

    def deploy(value: str, *options: str) -> str:
        fleet.write({"signer.yaml": signer | {"spec": {"value": value}}})
        site.deploy(*options)
        live = site.cluster.client.get(f"/apis/{group}/v1/signers/main").raise_for_status().json()
        assert live["spec"] == {"value": value}
        return live["metadata"]["uid"]

    created = deploy("one")
    assert deploy("two") == created

    # Were the namespace part of its entry in Flux's inventory, this would prune it.
    fleet.addons["app"]["namespace"] = f"{site.namespace}-moved"
    assert deploy("three", "--allow-removal", "prod/app") == created


def test_an_image_in_a_config_map_generator_arrives(site: Site, fleet: Fleet) -> None:
    # Flux leaves *.png out of an artifact by default. The signature holds CRLF, and isn't UTF-8.
    image = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
    generator = {"name": "logo", "files": ["logo.png"], "options": {"disableNameSuffixHash": True}}
    fleet.write({"kustomization.yaml": {"configMapGenerator": [generator]}, "logo.png": image}, under="theme")
    fleet.addons["app"] = {"namespace": site.namespace, "manifests": ["theme"]}

    site.deploy()

    assert (
        base64.b64decode(site.cluster.get("ConfigMap", "logo", site.namespace)["binaryData"]["logo.png"])
        == image
    )


def test_subjects_and_data_files_arrive_as_kustomize_builds_them(site: Site, fleet: Fleet) -> None:
    elsewhere = f"{site.namespace}-elsewhere"
    site.cluster.apply(samples.namespace(elsewhere))
    rbac = "rbac.authorization.k8s.io"
    objects = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a", "namespace": elsewhere}},
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "a", "namespace": elsewhere},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", "name": "a"}],
        },
    ]
    generator = {"name": "data", "files": ["a.txt"], "options": {"disableNameSuffixHash": True}}
    config = {"resources": ["rbac.yaml"], "configMapGenerator": [generator]}
    fleet.write({"rbac.yaml": objects, "a.txt": b"a\r\nb\r\n", "kustomization.yaml": config}, under="deploy")
    fleet.addons["app"] = {"namespace": site.namespace, "manifests": ["deploy"]}
    site.deploy()
    asked = "-n", elsewhere, "get", "rolebinding", "a", "-o=jsonpath={.subjects[0].namespace}"
    assert site.cluster.kubectl(*asked).stdout == elsewhere
    assert site.data("data") == {"a.txt": "a\r\nb\r\n"}


def test_a_chart_finds_the_dependency_beside_it(site: Site, fleet: Fleet) -> None:
    needs = [{"name": "app", "version": "1.0.0", "repository": "file://../library"}]
    fleet.write(samples.chart(), under="library")
    fleet.write(
        {"Chart.yaml": {"apiVersion": "v2", "name": "top", "version": "1.0.0", "dependencies": needs}},
        under="top",
    )
    fleet.addons["app"] = {"namespace": site.namespace, "chart": {"path": "top"}}
    site.deploy()
    assert (site.data("app") or {})["edition"] == "1"
