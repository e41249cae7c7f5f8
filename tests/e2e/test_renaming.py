"""The ways of docs/adopting.md to rename an addon or move it, with nothing reinstalled."""

import pytest

from tests.bed import files, samples, waiting
from tests.bed.cluster import Object
from tests.bed.fleet import Fleet
from tests.bed.registry import Registry
from tests.bed.site import Site

pytestmark = pytest.mark.e2e

REFUSED = 3
SAME_RELEASE = {"metadata": {"name": "app"}, "spec": {"releaseName": "app"}}


@pytest.fixture(autouse=True)
def installed(site: Site, fleet: Fleet, registry: Registry) -> None:
    fleet.write({"extra.yaml": samples.config_map("extra", value="one")})
    fleet.addons["app"] = {
        "namespace": site.namespace,
        "chart": {"url": registry.push_chart("charts", samples.chart()), "version": "1.0.0"},
        "manifests": ["extra.yaml"],
        "flux": {"source": {"spec": {"insecure": True}}},
    }
    site.deploy()


def facts(site: Site) -> Object:
    assert len(site.revisions("app")) == 1
    uids = {name: site.metadata(name)["uid"] for name in ("app", "extra")}
    return uids | {"release": site.cluster.get("HelmRelease", "app", site.namespace)["metadata"]["uid"]}


def test_an_addon_moves_to_another_stack_in_one_commit(site: Site, fleet: Fleet) -> None:
    before = facts(site)

    stacks = fleet.checkout.folder / "stacks"
    files.write(stacks, {"other/stack.yaml": {"addons": {"app": fleet.addons.pop("app")}}})
    (stacks / "platform/extra.yaml").rename(stacks / "other/extra.yaml")
    fleet.clusters["prod"]["stacks"].append("other")
    site.deploy()

    assert site.kustomization("app")["metadata"]["labels"]["stackgen/stack"] == "other"
    assert facts(site) == before


def test_an_addon_that_keeps_its_flux_names_is_renamed_in_one_commit(site: Site, fleet: Fleet) -> None:
    before = facts(site)

    fleet.addons["shop"] = fleet.addons.pop("app")
    fleet.addons["shop"]["flux"]["kustomization"] = {"metadata": {"name": "app"}}
    assert fleet.ship(check=False).returncode == REFUSED
    fleet.addons["shop"]["flux"]["helmRelease"] = SAME_RELEASE
    site.deploy()

    assert site.kustomization("app")["metadata"]["labels"]["stackgen/addon"] == "shop"
    assert facts(site) == before


def test_an_addon_is_renamed_with_its_former_name(site: Site, fleet: Fleet) -> None:
    before = facts(site)

    fleet.addons["shop"] = fleet.addons.pop("app")
    assert "formerName: app" in fleet.ship(check=False).stderr
    fleet.addons["shop"]["formerName"] = "app"
    site.deploy()

    assert site.kustomization("app")["metadata"]["labels"]["stackgen/addon"] == "shop"
    assert facts(site) == before


def test_a_protected_addon_is_renamed_with_its_kustomization(site: Site, fleet: Fleet) -> None:
    before = facts(site)
    fleet.addons["app"]["protect"] = True
    site.deploy()

    fleet.addons["shop"] = fleet.addons.pop("app")
    fleet.addons["shop"]["formerName"] = "app"
    fleet.addons["shop"]["flux"]["kustomization"] = {"metadata": {"name": "shop"}}
    site.deploy("--allow-removal", "prod/app")
    waiting.until(lambda: not site.kustomization("app"), "the old Kustomization to go")
    del fleet.addons["shop"]["protect"]
    site.deploy()

    assert site.metadata("extra")["labels"]["kustomize.toolkit.fluxcd.io/name"] == "shop"
    assert facts(site) == before
