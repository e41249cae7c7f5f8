"""The verdict, on what real Flux writes."""

import json
from collections.abc import Iterator

import pytest

from tests.bed import gates, samples, waiting
from tests.bed.agent import Agent
from tests.bed.cluster import Object
from tests.bed.fleet import Fleet
from tests.bed.git import Checkout
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry
from tests.bed.site import Site, condition

pytestmark = pytest.mark.e2e

BAD_VALUES = {"not a ConfigMap key": "bad"}


@pytest.fixture(autouse=True)
def own_name(site: Site, fleet: Fleet) -> None:
    """Other tests' Kustomizations are on the same cluster, and must not look like leftovers of this one."""
    context = site.cluster.kubectl("config", "current-context").stdout.strip()
    site.name = site.namespace
    fleet.clusters = {site.name: {"stacks": ["platform"], "context": context}}


@pytest.fixture
def agent(site: Site, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Agent]:
    options = [f"--kubeconfig={site.cluster.kubeconfig}", f"--root={site.flux_namespace}/stackgen"]
    with Agent(tmp_path_factory.mktemp("agent"), *options, f"--name={site.name}") as running:
        yield running


def verify(site: Site, *options: str) -> tuple[Object, dict[str, Object]]:
    """Return the cluster's report, and its addons by name."""
    done = site.fleet.stackgen(
        "verify", f"--kubeconfig={site.cluster.kubeconfig}", "-o", "json", *options, check=False
    )
    assert done.stdout, done.stderr
    [cluster] = json.loads(done.stdout)["clusters"]
    assert done.returncode == (cluster["state"] != "ready")
    return cluster, {addon["name"]: addon for addon in cluster["addons"]}


def wait(site: Site) -> tuple[Object, dict[str, Object]]:
    return verify(site, "--wait", "--timeout=2m", "--interval=500ms")


def failure(site: Site, name: str) -> Object:
    def probe() -> Object | None:
        addon = verify(site)[1][name]
        return addon if addon["state"] == "failed" else None

    return waiting.until(probe, f"{name} to fail")


def chart_addon(site: Site, name: str = "app", **rest: object) -> Object:
    site.fleet.write(samples.chart(), under="chart")
    addon = site.fleet.addons[name] = {"namespace": site.namespace, "chart": {"path": "chart"}, **rest}
    return addon


def plain_addon(site: Site, name: str, **rest: object) -> None:
    site.fleet.write({f"{name}.yaml": samples.config_map(name)})
    site.fleet.addons[name] = {"namespace": site.namespace, "manifests": [f"{name}.yaml"], **rest}


def oci_chart(site: Site, registry: Registry) -> Object:
    chart = {"url": registry.push_chart("charts", samples.chart()), "version": "1.0.0"}
    return {"namespace": site.namespace, "chart": chart, "flux": {"source": {"spec": {"insecure": True}}}}


def repository_chart(site: Site, repository: HelmRepository) -> Object:
    repository.publish(samples.chart())
    return {"namespace": site.namespace, "chart": {"url": repository.url, "name": "app", "version": "1.0.0"}}


def test_a_healthy_fleet(
    site: Site,
    fleet: Fleet,
    registry: Registry,
    helm_repository: HelmRepository,
    upstream: Checkout,
    agent: Agent,
) -> None:
    (upstream.folder / "map.yaml").write_text(json.dumps(samples.config_map("fetched")))
    upstream.commit()
    upstream.push()
    chart_addon(site)
    plain_addon(site, "plain", dependsOn=["app"])
    chart_addon(site, "held", paused=True)
    fleet.addons["oci"] = oci_chart(site, registry)
    fleet.addons["indexed"] = repository_chart(site, helm_repository)
    fleet.addons["fetched"] = {
        "namespace": site.namespace,
        "floating": True,
        "source": {"url": upstream.url, "branch": "main"},
    }
    site.push()

    cluster, addons = wait(site)
    assert cluster["state"] == "ready", cluster
    assert addons.pop("held")["state"] == "paused"
    for name, addon in addons.items():
        assert site.cluster.find("ConfigMap", name, site.namespace)
        assert addon["state"] == "ready" and addon["checked"]
        assert addon["revision"].endswith(fleet.checkout.head())
    assert len(agent.reaches("ready")["addons"]) == 6

    # A version that is published after the index was fetched is no failure.
    helm_repository.publish(samples.chart(2))
    fleet.addons["indexed"]["chart"]["version"] = "2.0.0"
    fleet.ship()
    site.fetch()
    assert wait(site)[0]["state"] == "ready"
    assert site.data("indexed") == {"edition": "2"}


def test_a_failing_chart_is_named_as_the_cause(site: Site) -> None:
    chart_addon(site, values=BAD_VALUES)
    plain_addon(site, "second", dependsOn=["app"])
    plain_addon(site, "third", dependsOn=["second"])
    site.push()

    app = failure(site, "app")
    assert "not a ConfigMap key" in app["message"] and not app["stalled"]
    _, addons = verify(site)
    assert addons["second"]["blockedBy"] == addons["third"]["blockedBy"] == ["app"]
    # Flux uninstalls and tries again for ever, and the failure shows all the while.
    assert {verify(site)[1]["app"]["state"] for _ in range(5)} == {"failed"}


@pytest.mark.parametrize("kind", ["registry", "helm_repository"])
def test_a_version_that_does_not_exist_is_named_before_the_timeout(
    site: Site, fleet: Fleet, kind: str, request: pytest.FixtureRequest
) -> None:
    build = oci_chart if kind == "registry" else repository_chart
    app = fleet.addons["app"] = build(site, request.getfixturevalue(kind))
    site.deploy()

    app["chart"]["version"] = "9.9.9"
    site.push()
    assert "9.9.9" in failure(site, "app")["message"]
    assert condition(site.kustomization("app"), "Ready")["status"] == "Unknown"  # Flux is still waiting.
    assert site.data("app") == {"edition": "1"}


def test_a_rolled_back_upgrade_ends_the_wait_and_a_fix_gets_through(site: Site) -> None:
    app = chart_addon(site, values={"value": "good"})
    site.deploy()

    app["values"] = BAD_VALUES
    site.push()
    cluster, addons = wait(site)
    assert (cluster["state"], addons["app"]["stalled"]) == ("failed", True)
    assert "not a ConfigMap key" in cluster["message"] and "rolled back" in cluster["message"]

    app["values"] = {"value": "fixed"}
    site.push()
    assert wait(site)[0]["state"] == "ready"
    assert site.data("app") == {"edition": "1", "value": "fixed"}


def test_unrelated_commits_neither_hide_a_failure_nor_raise_an_alert(
    site: Site, fleet: Fleet, agent: Agent
) -> None:
    chart_addon(site)
    plain_addon(site, "after", dependsOn=["app"])
    chart_addon(site, "bad-chart", values=BAD_VALUES)
    fleet.write(
        {"gate.yaml": gates.manifest("gate", "shut"), "bad.yaml": samples.config_map("x", **BAD_VALUES)}
    )
    impatient = {"kustomization": {"spec": {"timeout": "30s", "retryInterval": "1s"}}}  # Flux's shortest
    fleet.addons["unhealthy"] = {"namespace": site.namespace, "manifests": ["gate.yaml"], "flux": impatient}
    fleet.addons["refused"] = {"namespace": site.namespace, "manifests": ["bad.yaml"], "flux": impatient}
    site.push()
    site.settle("app", "after")
    broken = ("bad-chart", "unhealthy", "refused")

    def states() -> dict[str, str]:
        return {addon["name"]: addon["state"] for addon in agent.reaches("failed")["addons"]}

    waiting.until(lambda: all(states().get(name) == "failed" for name in broken), "the failures to show")
    earlier = len(agent.events("state"))
    for _ in range(8):
        fleet.push_unrelated_commit()
        site.pull()
        waiting.until(lambda: states()["app"] == states()["after"] == "ready", "the healthy to be ready")

    changes = agent.events("state")[earlier:]
    assert [c for c in changes if c["addon"] in (*broken, None) and c["state"] != "failed"] == []
    assert {c["state"] for c in changes if c["addon"] in ("app", "after")} <= {"ready", "progressing"}
