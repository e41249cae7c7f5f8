"""A cluster's life under real Flux and Cluster API, as the manual describes it.

The stack is the catalogue's, with a class of in-memory machines in place of OpenStack's. Those machines'
API server can't take addons, so a second real one stands in for it.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.bed import cluster_api, files, git, samples, tools, waiting
from tests.bed.apiserver import ApiServer
from tests.bed.cluster_api import ClusterApi
from tests.bed.controllers import Controllers
from tests.bed.fleet import Fleet
from tests.bed.gitserver import GitServer
from tests.e2e.test_hub import CANCELLING, REFUSED, Hub
from tests.project import REPO

pytestmark = pytest.mark.e2e

STACK = "openstack-cluster"
NAMESPACE = "spokes"
ID = "${{ stack.id }}"
INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io/v1beta2"
VARIABLES = ("cloudSecret", "cloudName", "nodeCIDR", "controlPlaneFlavor", "workerFlavor")


def cluster_class(boot="1s", patches=()):
    def template(api, kind, spec):
        return {
            "apiVersion": api,
            "kind": kind,
            "metadata": {"name": ID},
            "spec": {"template": {"spec": spec}},
        }

    def named(data):
        return {"templateRef": {"apiVersion": data["apiVersion"], "kind": data["kind"], "name": ID}}

    timing = {"provisioning": {"startupDuration": boot, "startupJitter": "0.1"}}
    in_memory = dict.fromkeys(("vm", "node", "apiServer", "etcd"), timing)
    joining = {"joinConfiguration": {"nodeRegistration": {"name": "node"}}}
    templates = network, machine, control_plane, bootstrap = (
        template(INFRASTRUCTURE, "DevClusterTemplate", {"backend": {"inMemory": {}}}),
        template(INFRASTRUCTURE, "DevMachineTemplate", {"backend": {"inMemory": in_memory}}),
        template(
            "controlplane.cluster.x-k8s.io/v1beta2",
            "KubeadmControlPlaneTemplate",
            {"kubeadmConfigSpec": joining},
        ),
        template("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfigTemplate", joining),
    )
    worker = {"class": "worker", "bootstrap": named(bootstrap), "infrastructure": named(machine)}
    spec = {
        "infrastructure": named(network),
        "controlPlane": {**named(control_plane), "machineInfrastructure": named(machine)},
        "workers": {"machineDeployments": [worker]},
        "variables": [
            {"name": x, "required": False, "schema": {"openAPIV3Schema": {"type": "string"}}}
            for x in VARIABLES
        ],
        **({"patches": list(patches)} if patches else {}),
    }
    made = {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "ClusterClass",
        "metadata": {"name": ID},
        "spec": spec,
    }
    return yaml.safe_dump_all(json.loads(json.dumps([made, *templates])))


BROKEN_PATCH = {
    "name": "broken",
    "definitions": [
        {
            "selector": {
                "apiVersion": INFRASTRUCTURE,
                "kind": "DevClusterTemplate",
                "matchResources": {"infrastructureCluster": True},
            },
            "jsonPatches": [{"op": "replace", "path": "/spec/template/spec/absent/field", "value": "a"}],
        }
    ],
}


class Life:
    """The spoke `edge`, and the releases that it goes through."""

    def __init__(self, hub, spoke):
        self.hub, self.fleet, self.server = hub, hub.fleet, hub.server
        self.folder = self.fleet.checkout.folder / "stacks" / STACK
        # The stack's own tests expect OpenStack.
        shutil.copytree(REPO / "stacks" / STACK, self.folder, ignore=shutil.ignore_patterns("*.test.yaml"))
        self.stack = yaml.safe_load((self.folder / "stack.yaml").read_text())
        kept = {name: addon for name, addon in self.stack["addons"].items() if "chart" not in addon}
        network = {"namespace": "apps", "manifests": ["network.yaml"], "dependsOn": ["cluster"]}
        self.stack["addons"] = {**kept, "network": network}
        self.stack["vars"] |= {"classNamespace": NAMESPACE, "controlPlaneReplicas": 1}
        self.stack["vars"]["workers"] = {"default": {"replicas": 1}}
        stand_ins = {
            "network.yaml": samples.config_map("network"),
            "node-images.yaml.j2": samples.config_map(f"{ID}-image"),
        }
        files.write(self.folder, stand_ins)
        hub.add("stand-in", spoke)
        self.edge = self.fleet.clusters["edge"] = self.fleet.clusters.pop("stand-in")
        self.edge |= {
            "kubeconfig": {"namespace": NAMESPACE, "name": "stand-in-kubeconfig"},
            "labels": {"team": "a"},
        }
        self.edge["stacks"] = {}
        hub.ship()

    def release(self, version, kubernetes, machines):
        self.stack["vars"]["kubernetesVersion"] = kubernetes
        files.write(self.folder, {"stack.yaml": self.stack, "cluster-class.yaml.j2": machines})
        self.fleet.stackgen("release", STACK, version)
        self.follow(version)

    def follow(self, version):
        self.edge["stacks"] = {STACK: {"version": version}}

    def prepare(self, *versions):
        self.fleet.clusters["mgmt"]["prepare"] = {STACK: list(versions)}

    def deploy(self, *options):
        self.hub.ship(*options)
        report = self.hub.verify("edge", "--wait", "--timeout=8m", "--interval=2s")
        assert report["state"] == "ready", json.dumps(report, indent=1)

    def refused(self, *options):
        done = self.fleet.ship(*options, check=False)
        assert done.returncode == REFUSED, done.stderr
        return done.stderr

    def listed(self, kinds):
        return json.loads(self.server.kubectl("-n", NAMESPACE, "get", kinds, "-o=json").stdout)["items"]

    def names(self, kinds):
        return {each["metadata"]["name"] for each in self.listed(kinds)}

    def machines(self):
        """Returns the pool and the version of each running machine, by its name."""
        pool = "topology.cluster.x-k8s.io/deployment-name"
        return {
            each["metadata"]["name"]: (
                each["metadata"]["labels"].get(pool, "control-plane"),
                each["spec"]["version"],
            )
            for each in self.listed("machines")
            if each.get("status", {}).get("phase") == "Running"
        }

    def runs(self, version, pool="default"):
        return sorted(self.machines().values()) == [("control-plane", version), (pool, version)]


def test_a_cluster_is_made_changed_upgraded_and_removed(request, flux_crds, tmp_path):
    if not (os.environ.get("CAPI_BIN") and os.environ.get("FLUX_BIN")):
        pytest.skip("no real Cluster API: set CAPI_BIN and FLUX_BIN (see CONTRIBUTING.md)")
    if not cluster_api.is_isolated():
        run_isolated(request.node.nodeid, flux_crds, tmp_path)
        return
    cluster_api.raise_loopback()
    (tmp_path / "git").mkdir()
    with (
        GitServer(tmp_path / "git") as git_server,
        ApiServer(tmp_path / "hub", flux_crds, "hub") as server,
        ApiServer(tmp_path / "spoke", name="spoke") as spoke,
        ClusterApi(Path(os.environ["CAPI_BIN"]), server, tmp_path / "capi"),
        Controllers(Path(os.environ["FLUX_BIN"]), server, tmp_path / "flux", **CANCELLING),
    ):
        life = Life(
            Hub(server, Fleet(git.Checkout.init(tmp_path / "fleet", git_server.create("fleet")))), spoke
        )
        for step in (create, import_it, change_class, break_and_roll_back, upgrade, rename_pool, remove):
            step(life)
            print(f"done: {step.__name__}", flush=True)


def run_isolated(test, flux_crds, folder):
    """Runs the test again in a network namespace, where nothing can be downloaded any more."""
    assert "E2E_ISOLATED" not in os.environ, "the network namespace has a route"
    for program in ("etcd", "kube-apiserver", "kubectl"):
        tools.find(program)
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    command = [
        *cluster_api.ISOLATE,
        sys.executable,
        "-m",
        "pytest",
        "-s",
        f"--basetemp={folder / 'inner'}",
        test,
    ]
    done = subprocess.run(command, cwd=REPO, env=env | {"E2E_ISOLATED": "1", "FLUX_CRDS": str(flux_crds)})
    assert done.returncode == 0, "it failed in its network namespace; see the output"


def create(life):
    life.release("1.0.0", "v1.33.2", cluster_class())
    life.deploy()
    assert life.runs("v1.33.2")


def import_it(life):
    """What the hub knows changes nothing, and brings no label back."""
    life.fleet.stackgen("import", "clusters", "--from=capi", f"--kubeconfig={life.server.kubeconfig}")
    life.fleet.stackgen("render", "--check")
    life.edge["labels"] = {"site": "b"}
    life.deploy()
    (cluster,) = life.listed("clusters")
    assert {"team", "site"} & cluster["metadata"]["labels"].keys() == {"site"}


def change_class(life):
    before = life.machines()
    life.release("1.1.0", "v1.33.2", cluster_class(boot="2s"))
    assert "no spoke uses openstack-cluster/1.0.0" in life.refused()
    life.prepare("1.0.0")
    life.deploy()
    assert life.runs("v1.33.2") and not before.keys() & life.machines().keys()
    life.prepare()
    life.deploy("--allow-removal", f"mgmt/{STACK}-1-0-0-*")
    waiting.until(lambda: life.names("clusterclasses") == {f"{STACK}-1-1-0"}, "the old class to go")


def break_and_roll_back(life):
    before = life.machines()
    life.release("1.2.0", "v1.33.2", cluster_class(boot="2s", patches=[BROKEN_PATCH]))
    life.prepare("1.1.0", "1.2.0")
    life.hub.ship()

    def failure():
        addon = next(each for each in life.hub.verify("edge")["addons"] if each["name"] == "cluster")
        return addon if addon["reason"] == "TopologyFailed" else None

    assert "/spec/template/spec/absent/field" in waiting.until(failure, "the cause to show")["message"]
    life.follow("1.1.0")
    life.deploy()
    assert life.machines() == before


def upgrade(life):
    life.release("2.0.0", "v1.34.3", cluster_class(boot="2s"))
    life.deploy()
    assert life.runs("v1.34.3")
    life.follow("1.1.0")
    assert "can't go back" in life.refused("--allow-removal", "*/*")
    life.release("2.0.1", "v1.34.2", cluster_class(boot="2s"))
    assert "refuses any lower version" in life.refused("--allow-removal", "*/*")
    lower = json.dumps({"spec": {"topology": {"version": "v1.34.2"}}})
    answer = life.server.kubectl(
        "-n", NAMESPACE, "patch", "cluster", "edge", "--type=merge", "-p", lower, check=False
    )
    assert "cannot be decreased" in answer.stderr
    life.follow("2.0.0")


def rename_pool(life):
    override = life.fleet.checkout.folder / "inventory/pools.yaml"
    override.write_text("kind: Group\nname: pools\nvars: {workers: {general: {replicas: 1}}}\n")
    life.deploy()
    override.write_text(
        "kind: Group\nname: pools\nvars: {workers: {general: {replicas: 1}, default: !unset }}\n"
    )
    assert "MachineDeployment default of Cluster spokes/edge" in life.refused()
    life.deploy("--allow-removal", "edge/cluster")
    waiting.until(lambda: life.runs("v1.34.3", "general"), "the old pool to go")


def remove(life):
    machines, held = life.machines(), {f"{STACK}-2-0-0"}
    del life.fleet.clusters["edge"]
    (life.fleet.checkout.folder / "inventory/imported/hub.yaml").unlink()
    assert f"`prepare: {{{STACK}: [2.0.0]}}`" in life.refused("--allow-removal", "*/*")
    life.prepare("2.0.0")
    life.hub.ship("--allow-removal", "*/*")
    waiting.until(lambda: not life.listed("kustomizations"), "the spoke's addons to go")
    waiting.until(lambda: life.names("clusterclasses") == held, "the unused classes to go")
    assert life.machines() == machines

    (pool,) = life.listed("clusters")[0]["spec"]["topology"]["workers"]["machineDeployments"]
    more = {"spec": {"topology": {"workers": {"machineDeployments": [pool | {"replicas": 2}]}}}}
    life.server.kubectl("-n", NAMESPACE, "patch", "cluster", "edge", "--type=merge", "-p", json.dumps(more))
    waiting.until(lambda: len(life.machines()) == 3, "the cluster that was left running to grow")

    life.server.kubectl("-n", NAMESPACE, "delete", "cluster", "edge", "--timeout=4m")
    assert not life.listed("machines")
    life.prepare()
    life.hub.ship("--allow-removal", f"mgmt/{STACK}-2-0-0-*")
    waiting.until(lambda: not life.names("clusterclasses,kubeadmcontrolplanetemplates"), "the release to go")
