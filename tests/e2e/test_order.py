"""Addons arrive in dependency order, and a busy repo doesn't hold them up."""

import time

import pytest

from tests.bed import controllers, gates, samples, waiting
from tests.bed.fleet import Fleet
from tests.bed.site import Site, condition

pytestmark = pytest.mark.e2e


def test_install_and_upgrade_keep_their_order_across_an_unchanged_addon(site: Site, fleet: Fleet) -> None:
    fleet.write(samples.chart(), under="chart")
    fleet.write({"middle.yaml": samples.config_map("middle", value="one")})
    fleet.addons = {
        "base": {"namespace": site.namespace, "manifests": ["gate.yaml"], "provides": ["network"]},
        "middle": {"namespace": site.namespace, "manifests": ["middle.yaml"], "dependsOn": ["network"]},
        "top": {"namespace": site.namespace, "chart": {"path": "chart"}, "dependsOn": ["middle"]},
    }

    def ship_while_base_is_unhealthy(value: str) -> None:
        fleet.write({"gate.yaml": gates.manifest("base", value)})
        fleet.addons["top"]["values"] = {"value": value}
        site.push()
        waiting.until(lambda: gates.is_closed(site.cluster, "base", site.namespace), "base to be applied")
        waiting.until(lambda: condition(site.kustomization("top"), "Ready"), "Flux to look at top")

    ship_while_base_is_unhealthy("one")
    waiting.never(lambda: site.data("middle") or site.data("top"), "an install ahead of base")
    gates.let_through(site.cluster, "base", site.namespace)
    site.settle()
    middle = site.metadata("middle")["resourceVersion"]
    # All ConfigMaps draw their resource versions from one counter.
    assert int(middle) < int(site.metadata("top")["resourceVersion"])

    ship_while_base_is_unhealthy("two")
    waiting.never(lambda: site.data("top")["value"] != "one", "an upgrade ahead of base", seconds=5)
    assert condition(site.kustomization("top"), "Ready")["reason"] == "DependencyNotReady"
    gates.let_through(site.cluster, "base", site.namespace)
    site.settle()
    assert [revision["value"] for revision in site.revisions("top")] == ["one", "two"]
    assert site.metadata("middle")["resourceVersion"] == middle


def test_a_stalled_dependency_holds_its_dependant_back(site: Site, fleet: Fleet) -> None:
    fleet.write({f"{name}.yaml": samples.config_map(name, value="one") for name in ("base", "top")})
    check = {"apiVersion": "v1", "kind": "ConfigMap", "current": "this is not CEL"}
    fleet.addons = {
        "base": {
            "namespace": site.namespace,
            "manifests": ["base.yaml"],
            "flux": {"kustomization": {"spec": {"healthCheckExprs": [check]}}},
        },
        "top": {"namespace": site.namespace, "manifests": ["top.yaml"], "dependsOn": ["base"]},
    }
    site.push()
    waiting.until(lambda: condition(site.kustomization("base"), "Stalled"), "base to stall")
    waiting.never(lambda: site.data("top"), "an install on top of a stalled addon")

    del fleet.addons["base"]["flux"]
    site.deploy()

    assert site.data("top") == {"value": "one"}


def test_the_end_of_a_chain_is_upgraded_while_commits_keep_coming(site: Site, fleet: Fleet) -> None:
    chain = [f"link-{number}" for number in range(8)]
    for position, name in enumerate(chain):
        fleet.write({f"{name}.yaml": samples.config_map(name, value="one")})
        fleet.addons[name] = {
            "namespace": site.namespace,
            "manifests": [f"{name}.yaml"],
            "dependsOn": chain[:position][-1:],
        }
    site.deploy()

    fleet.write({f"{chain[-1]}.yaml": samples.config_map(chain[-1], value="two")})
    fleet.ship()

    def upgraded_after_another_commit() -> bool:
        fleet.push_unrelated_commit()
        site.pull()
        # Time for one look at the dependencies. Ordering by revision needs one for each link.
        time.sleep(controllers.REQUEUE_SECONDS)
        return site.data(chain[-1]) == {"value": "two"}

    waiting.until(upgraded_after_another_commit, "the upgrade to pass the stream of commits", timeout=60)
