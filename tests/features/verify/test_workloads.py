"""Workloads under the real controller manager and scheduler. The test plays Flux, which says Ready."""

import itertools
import time
from datetime import datetime

import pytest

from stackgen.model.report import now
from tests.bed import samples, waiting
from tests.bed.agent import Agent
from tests.bed.control_plane import NODES, ControlPlane
from tests.bed.fixtures import required
from tests.bed.stage import access, said, timestamp, write_kubeconfig

HR, KS = "HelmRelease", "Kustomization"
KINDS = ("Deployment", "StatefulSet", "DaemonSet")
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def apiserver(flux_crds, tmp_path_factory):
    with required():
        plane = ControlPlane(tmp_path_factory.mktemp("plane"), flux_crds)
    with plane:
        yield plane


class Running:
    """The workload `main` of the addon `web`, in a namespace of its own."""

    def __init__(self, stage, verdict):
        self.stage, self.plane, self.verdict = stage, stage.server, verdict
        self.namespace = f"pods-{next(NUMBERS)}"

    def start(self, kind="Deployment", image="app:1", *, owner=(HR, "web"), up=True, pod=None, **spec):
        self.kind = kind
        data = samples.workload(kind, "main", image, self.namespace, **spec)
        data["spec"]["template"]["spec"] |= pod or {}
        self.stage.install(*owner, data)
        if up:
            self.has(len(NODES) if kind == "DaemonSet" else spec.get("replicas", 1))

    def has(self, available):
        def probe():
            live = self.plane.get(self.kind, "main", self.namespace)
            status = live["status"]
            found = status.get("availableReplicas", status.get("numberAvailable", 0))
            return status.get("observedGeneration") == live["metadata"]["generation"] and found == available

        waiting.until(probe, f"{available} pods to be available")

    def says(self, text, addon="web"):
        return waiting.until(lambda: text in (found := self.verdict(addon))["message"] and found, text, 30)

    def scale(self, replicas):
        self.plane.patch(self.kind, "main/scale", self.namespace, {"spec": {"replicas": replicas}})

    def pods(self):
        return self.plane.items("Pod", self.namespace)

    def disrupted(self):
        return datetime.fromisoformat(self.verdict("web")["disrupted"])


@pytest.fixture
def web(stage, verdict, apiserver):
    yield (running := Running(stage, verdict))
    for kind in KINDS:
        apiserver.delete_all(kind, running.namespace)
    apiserver.kubelet.mend()
    apiserver.uncordon()


@pytest.mark.parametrize("kind", KINDS)
def test_dead_pods_are_not_ready_at_once_and_fail_once_that_has_lasted(web, verdict, later, kind):
    web.start(kind)
    assert (verdict().brief, verdict()["workloadsUnchecked"]) == ("ready", None)
    web.plane.kubelet.break_image("app:1", "CrashLoopBackOff")
    web.has(0)
    found = verdict("web")
    assert (found.brief, found["down"]) == ("progressing WorkloadDown", [f"{kind} {web.namespace}/main"])
    assert "CrashLoopBackOff: container main exited 1" in found["message"]
    later(4)
    assert verdict("web")["state"] == "progressing"
    later(6)
    assert (verdict().brief, verdict("app").brief) == ("failed WorkloadDown", "ready")
    off = verdict(None, "--no-workload-health")
    assert (off.brief, off["workloadsUnchecked"]) == ("ready", "--no-workload-health was given")
    web.plane.kubelet.mend()
    waiting.until(lambda: verdict().brief == "ready", "the pods to come back")


@pytest.mark.parametrize(("owner", "addon"), [("config", "config"), ("extra-source", "extra")])
def test_manifests_and_sources_count_too(web, later, owner, addon):
    web.plane.kubelet.break_image("app:1", "ImagePullBackOff")
    web.start(owner=(KS, owner), up=False)
    later(7)
    assert web.says('ImagePullBackOff: Back-off pulling image "app:1"', addon).brief == "failed WorkloadDown"


def test_it_waits_as_long_as_the_release_would(web, stage, verdict, later):
    stage.patch(HR, "web", spec={"timeout": "20m"})
    stage.heal(HR, "web")
    web.plane.kubelet.break_image("app:1", "ImagePullBackOff")
    web.start(up=False)
    later(19)
    assert web.says("ImagePullBackOff")["state"] == "progressing"
    later(21)
    assert verdict("web")["state"] == "failed"


def test_a_fix_is_not_blamed_for_the_outage_before_it(project, web, stage, verdict, later):
    web.start()
    web.plane.kubelet.break_image("app:1", "CrashLoopBackOff")
    web.has(0)
    later(10)
    project.edit("stacks/base/stack.yaml", "2.0.0", "2.0.1")
    project.run("render")
    assert verdict("web").brief == "progressing Outdated"
    stage.apply_root()
    assert verdict("web")["state"] == "progressing"


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet"])
def test_refused_pods_explain_helms_deadline(web, stage, kind):
    namespace = samples.namespace(web.namespace)
    namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    web.plane.apply(namespace)
    web.start(kind, up=False)
    stage.status(HR, "web", said("Ready", False, "InstallFailed", "context deadline exceeded"))
    found = web.says("violates PodSecurity")
    assert found.brief == "failed InstallFailed"
    assert f"deadline exceeded\n{kind} {web.namespace}/main" in found["message"]
    assert "FailedCreate" in found["message"]


def test_a_bad_update_is_named_while_the_old_pods_run_and_after_the_rollback(web, stage):
    web.start()
    web.plane.kubelet.break_image("app:2", "ImagePullBackOff")
    web.start(image="app:2")
    stage.status(HR, "web", said("Ready", False, "UpgradeFailed", "context deadline exceeded"))
    assert web.says("ImagePullBackOff").brief == "failed UpgradeFailed"
    web.start(image="app:1")
    waiting.until(lambda: len(web.pods()) == 1, "the rollback")
    assert web.says('Failed: Back-off pulling image "app:2"')["down"] == []


@pytest.mark.parametrize(("kind", "replicas"), [("Deployment", 3), ("Deployment", 1), ("StatefulSet", 1)])
def test_a_drain_fails_nothing_even_if_the_pods_have_nowhere_to_go(web, verdict, later, kind, replicas):
    web.start(kind, replicas=replicas, pod={"affinity": samples.ONE_PER_NODE})
    web.plane.drain(*NODES[: 1 if replicas > 1 else None])
    web.has(replicas - 1)
    later(600)
    assert web.says("were unschedulable").brief == "progressing WorkloadDown"
    web.plane.uncordon()
    web.has(replicas)
    assert verdict().brief == "ready"


def test_dead_nodes_under_a_daemon_set_fail_nothing(web, verdict, later):
    web.start("DaemonSet")
    before = web.disrupted()
    later(600)
    web.plane.kubelet.lose_node(NODES[0])
    web.has(2)
    assert (verdict().brief, web.disrupted()) == ("ready", before)
    web.plane.kubelet.lose_node(NODES[1])
    web.has(1)
    assert web.says("its node does not report").brief == "progressing WorkloadDown"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_scaling_fails_nothing_and_is_no_disruption(web, verdict, later, kind):
    web.start(kind, pod={"affinity": samples.ONE_PER_NODE})
    before = web.disrupted()
    time.sleep(1)
    later(600)
    web.scale(3)
    web.has(3)
    assert (verdict().brief, web.disrupted()) == ("ready", before)
    web.scale(9)  # There is no room for these.
    assert web.says("Unschedulable").brief == "progressing WorkloadDown"
    assert web.disrupted() == before
    web.scale(0)
    web.has(0)
    assert verdict().brief == "ready"


@pytest.mark.parametrize("kind", KINDS)
def test_an_outage_between_two_looks_is_a_disruption(web, verdict, kind):
    web.start(kind)
    time.sleep(1)
    between = now()
    assert web.disrupted() < between
    web.plane.kubelet.break_image("app:1", "ImagePullBackOff")
    web.has(0)
    web.plane.kubelet.mend()
    web.has(3 if kind == "DaemonSet" else 1)
    assert verdict().brief == "ready" and web.disrupted() >= between


def test_one_crash_is_a_disruption_which_the_agent_remembers(web, verdict, tmp_path):
    web.start(replicas=8)
    time.sleep(1)
    pod, crashed = web.pods()[0], timestamp()
    [container] = pod["status"]["containerStatuses"]
    container |= {"restartCount": 1, "lastState": {"terminated": {"exitCode": 137, "finishedAt": crashed}}}
    name = pod["metadata"]["name"]
    web.plane.patch("Pod", f"{name}/status", web.namespace, {"status": {"containerStatuses": [container]}})
    assert (verdict().brief, verdict("web")["disrupted"]) == ("ready", crashed)
    with Agent(tmp_path / "agent") as agent:
        agent.reaches("ready")
        web.plane.delete("Pod", name, web.namespace)
        waiting.until(lambda: verdict("web")["disrupted"] < crashed, "the evidence to go")
        looked = timestamp()
        waiting.until(lambda: agent.client.get("/status").json()["time"] > looked, "another look")
        assert agent.reaches("ready")["addons"][-1]["disrupted"] == crashed


def test_a_deleted_workload_is_missing_and_other_peoples_are_not_read(web, verdict):
    web.start()
    web.plane.kubelet.break_image("theirs:1", "CrashLoopBackOff")
    web.plane.put(samples.workload("StatefulSet", "main", "theirs:1", web.namespace))
    waiting.until(lambda: len(web.pods()) == 2, "their pod")
    assert verdict().brief == "ready"
    web.plane.delete("Deployment", "main", web.namespace)
    assert web.says("main was deleted").brief == "missing NotFound"


def test_a_manifest_with_another_addons_labels_fails_only_its_own(web, stage, verdict):
    web.plane.kubelet.break_image("app:1", "CrashLoopBackOff")
    web.start(owner=(KS, "config"), up=False)
    theirs = stage.get(HR, "web")["metadata"]
    labels = {f"helm.toolkit.fluxcd.io/{key}": theirs[key] for key in ("name", "namespace")}
    web.plane.patch("Deployment", "main", web.namespace, {"metadata": {"labels": labels}})
    assert web.says("CrashLoopBackOff", "config")["down"] and verdict("web").brief == "ready"


def test_a_paused_addon_stays_paused_and_names_what_is_down(project, web, stage, verdict, later):
    project.edit("stacks/base/stack.yaml", "  web:\n", "  web:\n    paused: true\n")
    project.run("render")
    stage.deploy()
    web.plane.kubelet.break_image("app:1", "CrashLoopBackOff")
    web.start(up=False)
    later(60)
    found = web.says("CrashLoopBackOff")
    assert (found.brief, found["disrupted"], len(found["down"])) == ("paused WorkloadDown", None, 1)
    assert "web on dev: paused (WorkloadDown)\n  Deployment" in project.run("verify").stdout


def test_with_the_released_rights_fluxs_verdict_stands_and_says_so(project, web, kubeconfig, verdict):
    web.start()
    web.plane.kubelet.break_image("app:1", "CrashLoopBackOff")
    web.has(0)
    groups = ",".join(f"*.{name}.toolkit.fluxcd.io" for name in ("kustomize", "helm", "source"))
    web.plane.kubectl("create", "serviceaccount", "older")
    web.plane.kubectl("create", "clusterrole", "older", "--verb=list", f"--resource={groups}")
    web.plane.kubectl(
        "create", "clusterrolebinding", "older", "--clusterrole=older", "--serviceaccount=default:older"
    )
    token = web.plane.kubectl("create", "token", "older").stdout.strip()
    write_kubeconfig(kubeconfig, {"dev": access(web.plane, token)})
    assert verdict().brief == "ready"
    assert "Workloads are unchecked on dev: not allowed to list" in project.run("verify").stdout
    assert "Workloads are unchecked on dev" in project.run("verify", "-o", "junit").stdout
    with Agent(project.root, "--no-checkout") as agent:
        assert "403" in agent.reaches("ready")["workloadsUnchecked"]
        assert 'workloads_unchecked{cluster="dev",spoke="false"} 1' in agent.client.get("/metrics").text
