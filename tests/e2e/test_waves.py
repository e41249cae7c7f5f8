"""Every change in waves, on real Flux and a real Prometheus."""

import json
from contextlib import closing

import pytest

from tests.bed import samples, waiting
from tests.bed.site import Site

pytestmark = pytest.mark.e2e


class Waves:
    """Two clusters on one API server, each in a wave and a Flux namespace of its own."""

    def __init__(self, canary, prod):
        self.canary, self.prod, self.fleet, self.cluster = canary, prod, canary.fleet, canary.cluster
        self.sites, self.events = (canary, prod), []
        context = self.cluster.kubectl("config", "current-context").stdout.strip()
        self.fleet.clusters = {
            each.name: {
                "labels": {"wave": each.name},
                "context": context,
                "flux": {"namespace": each.flux_namespace},
                "vars": {"namespace": each.namespace},
                "stacks": ["platform"],
            }
            for each in self.sites
        }
        self.settings = self.fleet.settings
        self.settings["repository"]["branchPerCluster"] = True
        self.settings["flux"]["root"] = {"source": {"spec": {"interval": "2s"}}}
        waves = [{"name": name, "selector": f"wave={name}"} for name in self.fleet.clusters]
        self.settings["rollout"] = {"scope": "fleet", "onFailure": "rollback", "waves": waves}
        self.settings["vars"] = {"app": "one", "web": "one"}
        self.fleet.write(samples.chart(), under="chart")

    def chart(self, name):
        values = {"value": f"${{{{ vars.{name} }}}}"}
        self.addon(name, chart={"path": "chart"}, values=values)

    def addon(self, name, **settings):
        self.fleet.addons[name] = {"namespace": "${{ vars.namespace }}", **settings}

    def connect(self):
        self.fleet.ship()
        for each in self.sites:
            self.cluster.apply(samples.namespace(each.flux_namespace))
            self.cluster.kubectl(
                "apply", "-f", self.fleet.checkout.folder / f"rendered/{each.name}/sync.yaml"
            )
        self.verify()

    def verify(self):
        self.fleet.stackgen("verify", f"--kubeconfig={self.cluster.kubeconfig}", "--wait", "--interval=1s")

    def merge(self, *options, **variables):
        self.settings["vars"] |= variables
        self.fleet.ship(*options)

    def step(self):
        options = ("--push", f"--kubeconfig={self.cluster.kubeconfig}", "-o", "json")
        done = self.fleet.stackgen("rollout", "step", *options, check=False)
        assert done.returncode in (0, 1), done.stderr
        result = json.loads(done.stdout)
        self.events += [f"{x['cluster'] or ''} {x['event']}".strip() for x in result["events"]]
        return result["rollouts"][0]["phase"]

    def until(self, condition, what):
        waiting.until(lambda: condition(self.step()), what, timeout=300)

    def reach(self, phase):
        self.until(lambda now: now == phase, f"the rollout to be {phase}")

    def values(self, addon):
        """By cluster, the value of each Helm revision."""
        return [[revision["value"] for revision in each.revisions(addon)] for each in self.sites]


@pytest.fixture
def waves(site, fleet, flux):
    site.name = "canary"
    with closing(Site(flux, fleet, f"{site.namespace}-b")) as second:
        second.flux_namespace = f"{site.flux_namespace}-b"
        yield Waves(site, second)


def test_a_var_crosses_and_a_ready_change_that_trips_a_query_goes_back(waves, prometheus):
    series = f'errors{{cluster="canary",test="{waves.canary.namespace}"}}'
    query = series.replace("canary", "${{ cluster.name }}", 1)
    check = {"name": "errors", "prometheus": {"url": prometheus.url, "query": query, "max": 0.01}}
    waves.settings["rollout"]["waves"][0]["checks"] = [check]
    prometheus.export({series: 0})
    waves.chart("app")
    waves.connect()

    waves.merge(app="two")
    assert waves.values("app") == [["one"], ["one"]]
    waves.reach("finished")
    moves = [event for event in waves.events if " " in event]
    assert moves == ["canary moved", "canary passed", "prod moved", "prod passed"]
    assert waves.values("app") == [["one", "two"], ["one", "two"]]

    waves.merge(app="three")
    prometheus.export({series: 0.5})
    waves.reach("rolled-back")
    prometheus.export({series: 0})
    waves.verify()
    assert waves.step() == "rolled-back"
    assert waves.values("app") == [["one", "two", "three", "two"], ["one", "two"]]


def test_a_hotfix_passes_a_halted_change(waves):
    waves.settings["rollout"]["onFailure"] = "halt"
    waves.chart("app"), waves.chart("web")
    waves.connect()
    waves.fleet.addons["app"]["values"]["not a ConfigMap key"] = "bad"
    waves.merge(app="two")
    waves.reach("halted")

    waves.merge(web="two")
    waves.fleet.stackgen("rollout", "expedite", "web", "--push")
    waves.until(lambda _: "prod passed" in waves.events, "the hotfix to cross")
    assert waves.values("web") == [["one", "two"], ["one", "two"]]
    assert waves.values("app")[1] == ["one"] and waves.step() == "halted"


def test_protect_and_a_removal_back_to_back_leave_the_addon_running(waves):
    waves.chart("app"), waves.chart("web")
    waves.connect()
    uids = [each.metadata("web")["uid"] for each in waves.sites]
    waves.fleet.addons["web"]["protect"] = True
    waves.merge()
    del waves.fleet.addons["web"]
    waves.merge("--allow-removal", "*/web")
    waves.reach("finished")
    assert [each.kustomization("web") for each in waves.sites] == [None, None]
    waiting.never(lambda: not all(each.data("web") for each in waves.sites), "web was uninstalled", 5)
    assert [each.metadata("web")["uid"] for each in waves.sites] == uids


def test_an_operator_outlasts_its_custom_resources(waves):
    """The test plays the operator: it takes a finalizer off only while the operator's release is there."""
    group = f"{waves.canary.namespace}.example.com"
    names = {"kind": "Widget", "plural": "widgets"}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    waves.cluster.apply(definition | {"metadata": {"name": f"widgets.{group}"}, "spec": spec})
    metadata = {"name": "one", "finalizers": [f"{group}/clean-up"]}
    waves.fleet.write({"widget.yaml": {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": metadata}})
    waves.chart("app"), waves.chart("web")
    waves.addon("widgets", manifests=["widget.yaml"], dependsOn=["web"])
    waves.connect()

    del waves.fleet.addons["web"], waves.fleet.addons["widgets"]
    waves.merge("--allow-removal", "*/*")
    for each in waves.sites:

        def widget(*arguments, namespace=each.namespace):
            return waves.cluster.kubectl(*arguments, f"widgets.{group}", "one", "-n", namespace).stdout

        waves.until(lambda _: "deletionTimestamp" in widget("get", "-o", "json"), "the widget's deletion")
        for _ in range(5):
            waves.step()
        assert each.data("web") and not each.kustomization("web")["metadata"].get("deletionTimestamp")
        widget("patch", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    waves.reach("finished")
    assert [each.data("web") for each in waves.sites] == [None, None]
