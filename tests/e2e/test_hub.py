"""Real Flux on a hub, and spokes that are API servers of their own."""

import json
import os
from pathlib import Path

import pytest

from stackgen.yamlio.emit import emit_all
from tests.bed import files, git, helm, process, samples, waiting
from tests.bed.agent import Agent
from tests.bed.apiserver import ApiServer
from tests.bed.controllers import Controllers, held
from tests.bed.fleet import Fleet
from tests.compiler.resolve.olm.kiln import Kiln

pytestmark = pytest.mark.e2e

REFUSED = 3
CANCELLING = {"flags": {"kustomize-controller": ["--feature-gates=CancelHealthCheckOnNewRevision=true"]}}


class Hub:
    """The fleet's cluster `mgmt`."""

    def __init__(self, server, fleet):
        self.server, self.fleet = server, fleet
        fleet.clusters = {"mgmt": {"context": server.name}}
        fleet.settings["flux"]["root"] = {
            "source": {"spec": {"interval": "2s"}},
            "link": {"spec": {"interval": "3s", "retryInterval": "2s"}},
        }
        fleet.settings["defaults"] = {"kustomization": {"spec": {"retryInterval": "2s"}}}
        server.apply(samples.namespace("flux-system"), samples.namespace("spokes"))

    def add(self, name, spoke, url=None):
        self.server.apply(spoke.kubeconfig_secret(f"{name}-kubeconfig", "spokes", url))
        self.fleet.clusters[name] = {
            "hub": "mgmt",
            "kubeconfig": {"namespace": "spokes"},
            "stacks": ["platform"],
        }

    def ship(self, *options):
        self.fleet.ship(*options)
        self.server.kubectl("apply", "-f", self.fleet.checkout.folder / "rendered/mgmt/sync.yaml")

    def verify(self, name, *options):
        options = (f"--kubeconfig={self.server.kubeconfig}", f"--cluster={name}", "-o", "json", *options)
        [report] = json.loads(self.fleet.stackgen("verify", *options, check=False).stdout)["clusters"]
        return report

    def settle(self, name):
        report = self.verify(name, "--wait", "--timeout=3m", "--interval=1s")
        assert report["state"] == "ready", json.dumps(report, indent=1)


@pytest.fixture
def spoke(tmp_path):
    with ApiServer(tmp_path / "spoke", name="spoke") as server:
        yield server


@pytest.fixture
def hub(request, flux_crds, git_server, tmp_path):
    if not (binaries := os.environ.get("FLUX_BIN")):
        pytest.skip("no real Flux that can reach a second API server: set FLUX_BIN (see CONTRIBUTING.md)")
    fleet = Fleet(git.Checkout.init(tmp_path / "fleet", git_server.create("fleet")))
    with (
        ApiServer(tmp_path / "hub", flux_crds, "hub") as server,
        Controllers(Path(binaries), server, tmp_path / "flux", **getattr(request, "param", {})),
    ):
        yield Hub(server, fleet)


def data(server, name, namespace="apps"):
    return (server.find("ConfigMap", name, namespace) or {}).get("data")


@pytest.mark.parametrize("hub", [CANCELLING], indirect=True, ids=["cancelling"])
def test_a_hub_installs_every_kind_of_addon_and_knows_when_its_spoke_is_down(
    hub, spoke, upstream, registry, tmp_path
):
    fleet = hub.fleet
    files.write(upstream.folder, {"deploy/fetched.yaml": samples.config_map("fetched", value="one")})
    commit = upstream.commit()
    upstream.push()
    fleet.write(samples.chart(), under="chart")
    values = samples.config_map("values", **{"values.yaml": "colour: red"})
    fleet.write({"plain.yaml": samples.config_map("plain", value="one"), "values.yaml": values})
    fleet.write(
        {
            "class.yaml.j2": samples.config_map("${{ stack.id }}"),
            "own.yaml.j2": samples.config_map("${{ cluster.name }}"),
        }
    )
    fleet.addons = {
        "class": {"target": "management", "namespace": "classes", "manifests": ["class.yaml.j2"]},
        "cluster": {"target": "hub", "manifests": ["own.yaml.j2"], "dependsOn": ["class"]},
        "plain": {"namespace": "apps", "manifests": ["plain.yaml"], "dependsOn": ["cluster"]},
        "app": {
            "namespace": "apps",
            "chart": {"path": "chart"},
            "manifests": ["values.yaml"],
            "valuesFrom": [{"kind": "ConfigMap", "name": "values"}],
            "dependsOn": ["plain"],
        },
        "kept": {
            "namespace": "other",
            "chart": {"url": registry.push_chart("charts", samples.chart()), "version": "1.0.0"},
            "protect": True,
            "flux": {"source": {"spec": {"insecure": True}}},
        },
        "fetched": {"namespace": "apps", "source": {"url": upstream.url, "path": "deploy", "commit": commit}},
    }
    hub.add("edge", spoke)
    hub.add("dead", spoke, url=f"https://{process.LOOPBACK}:{process.free_port()}")
    hub.ship()
    hub.settle("edge")
    hub.settle("mgmt")
    assert data(spoke, "app") == {"edition": "1", "colour": "red"}
    assert data(spoke, "plain") == data(spoke, "fetched") == {"value": "one"}
    assert len(helm.releases(spoke, "app", "apps")) == 1
    assert not hub.server.find("Namespace", "apps")
    assert hub.server.find("ConfigMap", "platform", "classes") and hub.server.find(
        "ConfigMap", "edge", "spokes"
    )
    assert hub.verify("dead")["state"] == "unreachable"
    assert not hub.server.find("HelmRelease", "dead-kept", "spokes")  # so nothing waits for it

    values["data"]["values.yaml"] = "colour: blue"
    fleet.write({"values.yaml": values})
    hub.ship()
    hub.settle("edge")
    assert data(spoke, "app")["colour"] == "blue"
    assert data(spoke, "values") == values["data"]

    spoke.stop()
    waiting.until(lambda: hub.verify("edge")["state"] == "unreachable", "the outage to show")
    states = {addon["name"]: addon["state"] for addon in hub.verify("edge")["addons"]}
    assert (states["app"], states["kept"]) == ("unreachable", "unreachable")
    release = hub.server.get("HelmRelease", "edge-kept", "spokes")
    assert {"Ready": "True"}.items() <= {
        c["type"]: c["status"] for c in release["status"]["conditions"]
    }.items()
    spoke.start()
    hub.settle("edge")

    (tmp_path / "agent").mkdir()
    with Agent(tmp_path / "agent", f"--kubeconfig={hub.server.kubeconfig}") as agent:
        wanted = {"mgmt": "ready", "edge": "ready", "dead": "unreachable"}
        waiting.until(lambda: states_of(agent) == wanted, "the agent to judge all three")
        edge = next(each for each in agent.client.get("/status").json()["clusters"] if each["name"] == "edge")
        assert "platform-class" in [addon["name"] for addon in edge["addons"]]

    del fleet.clusters["edge"]
    refusal = fleet.ship(check=False)
    assert refusal.returncode == REFUSED
    assert (
        "app, cluster, fetched, plain on edge: the cluster is gone from the inventory; Flux uninstalls"
        in refusal.stderr
    )
    assert "edge/kept: the cluster is gone from the inventory; it is left running" in refusal.stderr
    hub.ship("--allow-removal", "edge/*")
    waiting.until(
        lambda: not any(data(spoke, x) for x in ("app", "plain", "fetched", "values")), "the uninstall"
    )
    waiting.until(
        lambda: not any(x["metadata"]["name"].startswith("edge-") for x in hub.server.items("Kustomization")),
        "its Kustomizations to go",
    )
    assert data(spoke, "kept", "other") and spoke.find("Namespace", "apps")


@pytest.mark.parametrize(
    ("hub", "timeout"), [({}, "30s"), (CANCELLING, "10m")], indirect=["hub"], ids=["default", "cancelling"]
)
def test_a_folder_that_is_replaced_during_a_wait_costs_only_that_wait(hub, spoke, timeout):
    fleet = hub.fleet
    fleet.write(samples.chart(), under="chart")
    fleet.addons = {"app": {"namespace": "apps", "chart": {"path": "chart"}, "manifests": ["plain.yaml"]}}
    fleet.settings["defaults"]["kustomization"]["spec"]["timeout"] = timeout
    hub.add("edge", spoke)

    def ship(value):
        fleet.write({"plain.yaml": samples.config_map("plain", value=value)})
        hub.ship()

    def path():
        return hub.server.get("Kustomization", "edge-app-manifests", "spokes")["spec"]["path"]

    def fetched():
        source = hub.server.get("GitRepository", "edge-stackgen", "flux-system")
        return source["status"]["artifact"]["revision"].endswith(fleet.checkout.head())

    ship("one")
    hub.settle("edge")
    first, uid = path(), spoke.get("ConfigMap", "plain", "apps")["metadata"]["uid"]
    with held(hub.server, "Kustomization", "edge-app-manifests", "spokes"):
        ship("two")
        waiting.until(lambda: path() != first, "the wait for the second folder to begin")
        ship("three")
        waiting.until(fetched, "the second folder to be gone")
    hub.settle("edge")
    assert data(spoke, "plain") == {"value": "three"}
    assert spoke.get("ConfigMap", "plain", "apps")["metadata"]["uid"] == uid


def test_an_olm_bundle_goes_to_the_spoke(hub, spoke):
    """No pod runs here, so the operator arrives but never gets ready."""
    kiln = Kiln().edit("webhookdefinitions:", "unread:")  # the spoke has no cert-manager
    hub.fleet.write(kiln.texts, under="kiln")
    hub.fleet.addons = {"kiln": {"format": "registry-v1", "namespace": "ops", "manifests": ["kiln"]}}
    hub.add("edge", spoke)
    hub.ship()
    wanted = kiln.convert()
    assert {"CustomResourceDefinition", "Deployment"} <= {each["kind"] for each in wanted}

    def found(server):
        done = server.kubectl("get", "--ignore-not-found", "-o=name", "-f", "-", input=emit_all(wanted))
        return done.stdout.split()

    waiting.until(lambda: len(found(spoke)) == len(wanted), "the bundle's objects")
    assert not found(hub.server)


def states_of(agent):
    response = agent.client.get("/status")
    return response.is_success and {each["name"]: each["state"] for each in response.json()["clusters"]}


def grant(server, namespace, name, role="cluster-admin", within=None):
    binding = ("rolebinding", f"--namespace={within}") if within else ("clusterrolebinding",)
    server.apply(samples.namespace(namespace), samples.namespace(within or namespace))
    server.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}}
    )
    server.kubectl(
        "create",
        *binding,
        f"{namespace}-{name}",
        f"--clusterrole={role}",
        f"--serviceaccount={namespace}:{name}",
    )


@pytest.mark.parametrize("hub", [{"lockdown": True}], indirect=True, ids=["lockdown"])
def test_the_output_works_under_lockdown_and_an_account_holds_an_addon_back(hub, spoke):
    fleet = hub.fleet
    grant(hub.server, "flux-system", "kustomize-controller")
    grant(hub.server, "apps", "tenant", within="apps")
    grant(hub.server, "flux-system", "tenant", within="apps")
    grant(hub.server, "spokes", "reconciler", within="spokes")
    grant(spoke, "spokes", "reconciler")
    fleet.settings["flux"]["lockdown"] = True
    fleet.write(samples.chart(), under="chart")
    fleet.write(
        {
            "plain.yaml": samples.config_map("plain", value="one"),
            "stray.yaml": samples.config_map("stray", "kube-system"),
        }
    )
    fleet.addons = {"app": {"namespace": "apps", "chart": {"path": "chart"}, "manifests": ["plain.yaml"]}}
    hub.add("edge", spoke)
    fleet.clusters["edge"]["flux"] = {"serviceAccount": "reconciler"}
    fleet.clusters["mgmt"] |= {"stacks": ["platform"], "addons": {"app": {"serviceAccount": "tenant"}}}
    hub.ship()
    hub.settle("mgmt")
    hub.settle("edge")
    assert all(data(server, name) for server in (hub.server, spoke) for name in ("app", "plain"))

    fleet.clusters["mgmt"]["addons"]["app"]["manifests"] = [
        f"../stacks/platform/{x}.yaml" for x in ("plain", "stray")
    ]
    hub.ship()
    waiting.until(lambda: "forbidden" in hub.verify("mgmt")["message"].lower(), "the account to be refused")
    assert not hub.server.find("ConfigMap", "stray", "kube-system")


def test_a_kept_copy_in_a_dependency_saves_a_spokes_object(hub, spoke):
    fleet, moved = hub.fleet, samples.config_map("held", value="one")
    fleet.settings |= {"deep": True, "guard": {"kinds": ["ConfigMap"]}}
    fleet.write({**samples.chart(), "templates/held.yaml": moved}, under="chart")
    fleet.addons = {"app": {"namespace": "apps", "chart": {"path": "chart"}}}
    hub.add("edge", spoke)
    hub.ship()
    hub.settle("edge")
    before = spoke.find("ConfigMap", "held", "apps")["metadata"]["uid"]

    moved["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    fleet.write({"chart/templates/held.yaml": "", "held.yaml": moved})
    fleet.addons["held"] = {"namespace": "apps", "manifests": ["held.yaml"]}
    fleet.addons["app"]["dependsOn"] = ["held"]
    hub.ship()
    hub.settle("edge")

    assert len(helm.releases(spoke, "app", "apps")) == 2
    assert spoke.find("ConfigMap", "held", "apps")["metadata"]["uid"] == before
