"""The two objects of `sync.yaml`."""

import pytest

from tests.bed import samples, waiting
from tests.bed.fleet import Fleet
from tests.bed.site import Site, condition

pytestmark = pytest.mark.e2e


def test_a_cluster_does_not_fetch_one_whose_name_extends_its_own(site: Site, fleet: Fleet) -> None:
    fleet.clusters["prod-eu"] = {"stacks": ["platform"]}
    fleet.write({"app.yaml": samples.config_map("app", value="one")})
    fleet.addons["app"] = {"namespace": site.namespace, "manifests": ["app.yaml"]}
    site.deploy()

    def look_for(cluster: str) -> str:
        """Point a Kustomization at a cluster's folder in prod's artifact, and return how that ends."""
        path = f"rendered/{cluster}/addons/app"
        assert (fleet.checkout.folder / path).is_dir()
        source = {"kind": "GitRepository", "name": site.source()["metadata"]["name"]}
        probe = {
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": cluster, "namespace": site.flux_namespace},
            "spec": {"sourceRef": source, "path": path, "interval": "10m", "prune": False},
        }
        site.cluster.apply(probe)

        def outcome() -> str | None:
            ready = condition(site.kustomization(cluster), "Ready")
            return ready["message"] if ready.get("status") in ("True", "False") else None

        return waiting.until(outcome, f"Flux to look for {path}")

    assert "Applied revision" in look_for("prod")
    assert "path not found" in look_for("prod-eu")


def test_addons_follow_a_renamed_root_and_source(site: Site, fleet: Fleet) -> None:
    fleet.settings["flux"]["root"] = {
        "source": {"metadata": {"name": "fleet-repo"}},
        "kustomization": {"metadata": {"name": "fleet-root"}},
    }
    fleet.write(samples.chart(), under="chart")
    fleet.addons["app"] = {"namespace": site.namespace, "chart": {"path": "chart"}}

    site.deploy()

    assert [each["metadata"]["name"] for each in (site.source(), site.root())] == ["fleet-repo", "fleet-root"]
    assert site.data("app") == {"edition": "1"}
