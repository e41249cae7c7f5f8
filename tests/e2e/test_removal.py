"""Flux does to a removed addon or cluster what the removal guard says it will."""

import pytest

from tests.bed import files, git, samples, waiting
from tests.bed.fleet import Fleet
from tests.bed.site import Site, condition

pytestmark = pytest.mark.e2e

REFUSED = 3


@pytest.fixture
def running(site: Site, fleet: Fleet, upstream: git.Checkout) -> None:
    """The addons `app` (a chart, and the manifest `extra`), `fetched`, and `other` in another namespace."""
    files.write(upstream.folder, {"deploy/fetched.yaml": samples.config_map("fetched", value="one")})
    commit = upstream.commit()
    upstream.push()
    fleet.write(samples.chart(), under="chart")
    fleet.write({f"{name}.yaml": samples.config_map(name, value="one") for name in ("extra", "other")})
    fleet.addons = {
        "app": {"namespace": site.namespace, "chart": {"path": "chart"}, "manifests": ["extra.yaml"]},
        "fetched": {
            "namespace": site.namespace,
            "source": {"url": upstream.url, "path": "deploy", "commit": commit},
        },
        "other": {"namespace": f"{site.namespace}-other", "manifests": ["other.yaml"]},
    }


def workloads(site: Site) -> dict[str, str]:
    """Return the uid of each workload of `app` and `fetched` that exists."""
    live = (entry["metadata"] for entry in site.cluster.items("ConfigMap", site.namespace))
    return {entry["name"]: entry["uid"] for entry in live if entry["name"] in ("app", "extra", "fetched")}


def install(site: Site) -> dict[str, str]:
    site.deploy()
    installed = workloads(site)
    assert sorted(installed) == ["app", "extra", "fetched"]
    return installed


def wait_until_gone(site: Site, *addons: str) -> None:
    waiting.until(lambda: not any(map(site.kustomization, addons)), "the Kustomizations to be deleted")


@pytest.mark.usefixtures("running")
def test_a_removed_addon_is_uninstalled_and_its_namespace_stays(site: Site, fleet: Fleet) -> None:
    install(site)

    del fleet.addons["app"]
    fleet.addons["fetched"]["enabled"] = False
    assert fleet.ship(check=False).returncode == REFUSED
    site.deploy("--allow-removal", "prod/app")

    wait_until_gone(site, "app", "fetched", "fetched-source")
    waiting.until(lambda: not workloads(site) and not site.revisions("app"), "the uninstall")
    assert "deletionTimestamp" not in site.cluster.get("Namespace", site.namespace)["metadata"]
    assert site.cluster.find("ConfigMap", "other", f"{site.namespace}-other")


@pytest.mark.usefixtures("running")
def test_a_protected_addon_is_left_running(site: Site, fleet: Fleet) -> None:
    for name in ("app", "fetched"):
        fleet.addons[name]["protect"] = True
    installed = install(site)

    for name in ("app", "fetched"):
        fleet.addons[name]["enabled"] = False
    assert fleet.ship(check=False).returncode == REFUSED
    site.deploy("--allow-removal", "prod/*")

    wait_until_gone(site, "app", "fetched")
    waiting.never(lambda: workloads(site) != installed, "a protected workload is removed")
    assert "deletionTimestamp" not in site.cluster.get("HelmRelease", "app", site.namespace)["metadata"]
    assert site.revisions("app") == [{"edition": "1"}]


@pytest.mark.usefixtures("running")
def test_a_paused_release_is_left_running(site: Site, fleet: Fleet) -> None:
    installed = install(site)
    fleet.addons["app"]["paused"] = True
    site.deploy()

    del fleet.addons["app"]
    site.deploy("--allow-removal", "prod/app")

    waiting.until(
        lambda: not site.cluster.find("HelmRelease", "app", site.namespace), "the HelmRelease to go"
    )
    assert workloads(site).get("app") == installed["app"]
    assert site.revisions("app") == [{"edition": "1"}]


@pytest.mark.usefixtures("running")
def test_a_removed_cluster_is_left_running(site: Site, fleet: Fleet) -> None:
    fleet.clusters["prod-eu"] = {"stacks": ["platform"]}
    installed = install(site)

    del fleet.clusters["prod"]
    assert fleet.ship(check=False).returncode == REFUSED
    fleet.ship("--allow-removal", "prod/*")
    assert fleet.checkout.git("ls-tree", "--name-only", "HEAD:rendered").split() == ["prod-eu"]
    site.fetch()

    waiting.until(
        lambda: any(
            condition(each, "Ready").get("status") == "False" for each in (site.source(), site.root())
        ),
        "Flux to miss the cluster's folder",
    )
    waiting.never(lambda: workloads(site) != installed, "a workload of a removed cluster is removed")

    # Disconnecting it for good removes nothing either.
    root = site.root()["metadata"]["name"]
    site.cluster.kubectl("delete", f"--namespace={site.flux_namespace}", "kustomization", root)
    waiting.never(lambda: workloads(site) != installed, "deleting the root removes a workload")
    assert all(map(site.kustomization, fleet.addons))
