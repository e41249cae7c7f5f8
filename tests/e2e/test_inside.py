"""What the guard calls a loss inside a chart is one, and each safe way of docs/guard.md keeps the object."""

import json

import pytest

from tests.bed import files, git, helm, samples, waiting
from tests.bed.cluster import Object
from tests.bed.fleet import Fleet
from tests.bed.site import Site

pytestmark = pytest.mark.e2e

REFUSED = 3
KEEP = {"helm.sh/resource-policy": "keep"}
UNPRUNED = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}


@pytest.fixture(autouse=True)
def deep(site: Site, fleet: Fleet) -> None:
    fleet.settings |= {"deep": True, "guard": {"kinds": ["ConfigMap"]}}


def crd(site: Site, name: str, annotations: Object | None = None) -> Object:
    group = f"{site.namespace}.example.com"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{name}s.{group}", "annotations": annotations or {}},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": name.title(), "plural": f"{name}s"},
            "versions": [version],
        },
    }


def uid(site: Site, name: str) -> str | None:
    live = site.cluster.find("CustomResourceDefinition", crd(site, name)["metadata"]["name"])
    return live["metadata"]["uid"] if live and "deletionTimestamp" not in live["metadata"] else None


def chart(site: Site, *templates: Object, crds: tuple[Object, ...] = ()) -> None:
    """Make these objects all that the addon `app`'s chart holds."""
    tree = {
        "Chart.yaml": samples.chart()["Chart.yaml"],
        "templates/all.yaml": "\n---\n".join(json.dumps(each, indent=1) for each in templates),
        **({"crds/all.yaml": list(crds)} if crds else {}),
    }
    site.fleet.write(tree, under="chart")
    site.fleet.addons.setdefault("app", {"namespace": site.namespace, "chart": {"path": "chart"}})


def refusal(fleet: Fleet) -> str:
    done = fleet.ship(check=False)
    assert done.returncode == REFUSED, done.stderr
    return done.stderr


def test_what_leaves_a_chart_is_deleted_unless_it_is_kept(site: Site, fleet: Fleet) -> None:
    chart(site, crd(site, "lost"), crd(site, "kept", KEEP), crds=(crd(site, "apart"),))
    site.deploy()
    before = {name: uid(site, name) for name in ("lost", "kept", "apart")}
    assert all(before.values())

    chart(site)
    (fleet.checkout.folder / "stacks/platform/chart/crds/all.yaml").unlink()
    said = refusal(fleet)
    assert "losts." in said and "kepts." not in said and "aparts." not in said
    site.deploy("--allow-removal", "prod/app")

    assert {name: uid(site, name) for name in before} == before | {"lost": None}


def test_each_safe_way_out_of_a_charts_templates(site: Site, fleet: Fleet) -> None:
    names = "beside", "below", "apart"
    chart(site, *(crd(site, name) for name in names))
    site.deploy()
    before = {name: uid(site, name) for name in names}
    assert all(before.values())

    def move(annotations: Object) -> None:
        chart(site, crds=(crd(site, "apart", annotations),))
        fleet.write({f"{name}.yaml": crd(site, name, annotations) for name in names[:2]})

    fleet.addons["crds"] = {"manifests": ["below.yaml"]}
    fleet.addons["app"] |= {"manifests": ["beside.yaml"], "dependsOn": ["crds"]}
    move({})
    said = refusal(fleet)
    assert all(f"{name}s." in said for name in names) and "resource-policy" in said
    move(KEEP)
    site.deploy()

    assert len(helm.releases(site.cluster, "app", site.namespace)) == 2
    assert {name: uid(site, name) for name in names} == before


def test_a_move_with_no_annotation_deletes_the_object(site: Site, fleet: Fleet) -> None:
    chart(site, crd(site, "moved"))
    site.deploy()
    before = uid(site, "moved")

    chart(site)
    fleet.write({"moved.yaml": crd(site, "moved")})
    fleet.addons["crds"] = {"manifests": ["moved.yaml"]}
    fleet.addons["app"]["dependsOn"] = ["crds"]
    site.push("--allow-removal", "prod/app")

    waiting.until(lambda: uid(site, "moved") != before, "Helm to delete the CRD")


def test_an_uninstall_spares_only_what_the_chart_itself_kept(site: Site, fleet: Fleet) -> None:
    chart(site, crd(site, "kept", KEEP), crd(site, "copied"))
    # Helm would wait for the end of a CRD that its new owner makes again.
    fleet.addons["app"]["flux"] = {"helmRelease": {"spec": {"uninstall": {"disableWait": True}}}}
    site.deploy()
    before = {name: uid(site, name) for name in ("kept", "copied")}

    fleet.write({f"{name}.yaml": crd(site, name, KEEP) for name in before})
    fleet.addons["crds"] = {"manifests": ["kept.yaml", "copied.yaml"]}
    fleet.addons["app"]["enabled"] = False
    said = refusal(fleet)
    assert "copieds." in said and "kepts." not in said
    site.push("--allow-removal", "prod/app")
    waiting.until(lambda: not helm.releases(site.cluster, "app", site.namespace), "the uninstall")

    assert uid(site, "kept") == before["kept"] and uid(site, "copied") != before["copied"]


def test_an_unpruned_object_moves_from_a_source_and_between_addons(
    site: Site, fleet: Fleet, upstream: git.Checkout
) -> None:
    def publish(tag: str, *objects: Object) -> None:
        files.write(upstream.folder, {"deploy/all.yaml": [crd(site, "staying"), *objects]})
        upstream.commit()
        upstream.git("tag", tag)
        upstream.push()
        fleet.addons["app"] = {"source": {"url": upstream.url, "tag": tag, "path": "deploy"}}

    publish("v1", crd(site, "sourced", UNPRUNED))
    fleet.write({f"{name}.yaml": crd(site, name, UNPRUNED) for name in ("sourced", "written", "other")})
    fleet.addons["old"] = {"manifests": ["written.yaml", "other.yaml"]}
    site.deploy()
    before = {name: uid(site, name) for name in ("sourced", "written")}
    assert all(before.values())

    publish("v2")
    fleet.addons["old"]["manifests"] = ["other.yaml"]
    fleet.addons["new"] = {"manifests": ["sourced.yaml", "written.yaml"]}
    site.deploy()

    assert {name: uid(site, name) for name in before} == before


def test_force_makes_an_object_again(site: Site, fleet: Fleet) -> None:
    fleet.addons["app"] = {
        "namespace": site.namespace,
        "manifests": ["fixed.yaml"],
        "flux": {"kustomization": {"spec": {"force": True}}},
    }
    fleet.write({"fixed.yaml": samples.config_map("fixed", value="one") | {"immutable": True}})
    site.deploy()
    before = site.metadata("fixed")["uid"]

    fleet.write({"fixed.yaml": samples.config_map("fixed", value="two") | {"immutable": True}})
    assert "force" in refusal(fleet)
    site.deploy("--allow-removal", "prod/app")

    assert site.data("fixed") == {"value": "two"} and site.metadata("fixed")["uid"] != before
