"""A branch per cluster, on real Flux."""

from contextlib import closing

import pytest

from tests.bed import samples, waiting
from tests.bed.site import Site, condition

pytestmark = pytest.mark.e2e


def switch(site, *, on):
    """As docs/performance.md says."""
    site.fleet.settings["repository"]["branchPerCluster"] = on
    site.fleet.ship()
    apply_sync(site)


def apply_sync(site):
    site.cluster.apply(samples.namespace(site.flux_namespace))
    site.cluster.kubectl("apply", "-f", site.fleet.checkout.folder / "rendered" / site.name / "sync.yaml")


def settle(site, branch):
    revision = f"{branch}@sha1:{site.fleet.checkout.git('ls-remote', 'origin', branch).split()[0]}"

    def has_applied():
        live = site.kustomization("app")
        ready = condition(live, "Ready").get("status") == "True"
        return ready and live["status"].get("lastAppliedRevision") == revision

    waiting.until(has_applied, f"{site.name} to apply {revision}")


def source(site):
    return site.cluster.get("GitRepository", "stackgen", site.flux_namespace)


def verify(site):
    options = (f"--kubeconfig={site.cluster.kubeconfig}", f"--cluster={site.name}")
    site.fleet.stackgen("verify", *options, "--wait", "--timeout=1m", "--interval=1s")


@pytest.fixture(autouse=True)
def app(site, fleet):
    fleet.settings["flux"]["root"] = {"source": {"spec": {"interval": "1s"}}}
    fleet.write(samples.chart(), under="chart")
    fleet.addons["app"] = {"namespace": site.namespace, "chart": {"path": "chart"}}


def test_a_commit_for_one_cluster_leaves_another_undisturbed(site, fleet):
    with closing(Site(site.cluster, fleet, f"{site.namespace}-2", "odd..name")) as other:
        other.flux_namespace += "-2"
        settings = {"namespace": other.namespace}
        fleet.clusters[other.name] = {
            "stacks": ["platform"],
            "flux": {"namespace": other.flux_namespace},
            "addons": {"app": settings},
        }
        switch(site, on=True)
        apply_sync(other)
        settle(site, "stackgen/prod")
        settle(other, "stackgen/odd%2E.name")

        def seen():
            return source(site)["status"]["artifact"], site.kustomization("app")["metadata"][
                "resourceVersion"
            ]

        before = seen()
        settings["values"] = {"colour": "red"}
        fleet.ship()
        settle(other, "stackgen/odd%2E.name")
        assert other.data("app")["colour"] == "red"
        waiting.never(lambda: seen() != before, "prod noticed the commit", 3)

        del fleet.clusters[other.name]
        said = fleet.ship("--allow-removal", f"{other.name}/*").stderr
        assert "its source fails and nothing is pruned" in said
        waiting.until(
            lambda: condition(source(other), "Ready").get("status") == "False", "its source to fail"
        )
        waiting.never(lambda: not other.data("app"), "the removed cluster was pruned", 3)
        assert seen() == before


def test_switching_both_ways_reinstalls_nothing(site, fleet):
    fleet.clusters["prod"]["context"] = site.cluster.kubectl("config", "current-context").stdout.strip()
    switch(site, on=False)
    settle(site, "main")

    def seen():
        return (
            site.metadata("app"),
            site.revisions("app"),
            site.kustomization("app")["metadata"]["generation"],
        )

    before = seen()
    for on, branch in ((True, "stackgen/prod"), (False, "main")):
        switch(site, on=on)
        settle(site, branch)
        verify(site)
        assert seen() == before
