"""A workload's verdict from statuses that take a real kubelet, or many minutes, to come about."""

from datetime import UTC, datetime, timedelta

import pytest

from stackgen.features.verify.health.cluster import summarise
from stackgen.features.verify.health.workload import last_disrupted, workload_verdict
from stackgen.features.verify.verdicts import explanations
from stackgen.model.pods import Pod
from stackgen.model.report import AddonReport
from stackgen.model.workloads import Workload

NOW = datetime(2027, 1, 1, tzinfo=UTC)
DAY = 86400


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def ran(start, end):
    return {"terminated": {"startedAt": ago(start), "finishedAt": ago(end), "exitCode": 1, "reason": "Error"}}


def pod(ready=True, since=DAY, *, name="web-1", containers_ready=None, leaves=None, **container):
    facts = {"Ready": ready, "ContainersReady": ready if containers_ready is None else containers_ready}
    conditions = [{"type": k, "status": str(v), "lastTransitionTime": ago(since)} for k, v in facts.items()]
    status = {
        "startTime": ago(DAY),
        "conditions": conditions,
        "containerStatuses": [{"name": "c", **container}],
    }
    metadata = {"name": name} | ({"deletionTimestamp": ago(leaves)} if leaves is not None else {})
    return Pod.parse({"metadata": metadata, "spec": {"nodeName": "node"}, "status": status})


def workload(kind, desired, pods, *, strategy=None, updated=None, written=()):
    available = sum(each.ready and not each.leaving for each in pods)
    updated = len(pods) if updated is None else updated
    status = {"replicas": len(pods), "availableReplicas": available, "updatedReplicas": updated}
    status |= {
        "desiredNumberScheduled": desired,
        "numberAvailable": available,
        "updatedNumberScheduled": updated,
    }
    spec = {
        "replicas": desired,
        "selector": {},
        "strategy" if kind == "Deployment" else "updateStrategy": strategy,
    }
    metadata = {"name": "web", "namespace": "web", "managedFields": written}
    parsed = Workload.parse(kind, {"metadata": metadata, "spec": spec, "status": status})
    parsed.pods = pods
    return parsed


def state(found, minutes=5):
    verdict = workload_verdict(found, NOW, timedelta(minutes=minutes))
    return verdict.state if verdict else "ready"


def rolling(unavailable, surge="25%"):
    return {"rollingUpdate": {"maxUnavailable": unavailable, "maxSurge": surge}}


@pytest.mark.parametrize(
    ("kind", "desired", "strategy", "fewest"),
    [
        ("Deployment", 3, rolling("25%"), 3),
        ("Deployment", 10, rolling("25%"), 8),
        ("Deployment", 10, rolling(0), 10),
        ("Deployment", 10, rolling("100%"), 1),
        ("Deployment", 3, rolling("10%", 0), 2),
        ("Deployment", 1, rolling(1), 1),
        ("Deployment", 3, {"type": "Recreate"}, 3),
        ("StatefulSet", 3, {"type": "OnDelete"}, 2),
        ("StatefulSet", 5, {"rollingUpdate": {"partition": 3}}, 4),
        ("StatefulSet", 1, {"rollingUpdate": {"partition": 0}}, 1),
        ("DaemonSet", 25, rolling("10%"), 22),
        ("DaemonSet", 100, rolling(0, 1), 99),
        ("DaemonSet", 100, {"type": "OnDelete"}, 99),
    ],
)
def test_the_fewest_pods_that_a_strategy_allows(kind, desired, strategy, fewest):
    def with_ready(number):
        pods = [pod(index < number) for index in range(desired)]
        return workload(kind, desired, pods, strategy=strategy, updated=0)

    assert (state(with_ready(fewest)), state(with_ready(fewest - 1))) == ("ready", "failed")


def test_a_stuck_extra_pod_does_not_age_a_new_outage():
    def with_one_out_for(seconds):
        pods = [pod(), pod(), pod(False, seconds), pod(False, 3600)]
        return workload("Deployment", 3, pods, strategy=rolling(0), updated=1)

    assert (state(with_one_out_for(5)), state(with_one_out_for(400))) == ("progressing", "failed")


def test_an_update_gets_its_time_anew_but_an_autoscalers_step_does_not():
    def written(**manager):
        managers = [{"time": ago(10), "fieldsV1": {"f:spec": {}}, **manager}]
        return workload("Deployment", 2, [pod(False), pod(False)], updated=1, written=managers)

    assert (state(written()), state(written(subresource="scale"))) == ("progressing", "failed")


def test_new_pods_that_wait_out_min_ready_seconds_disrupt_nothing():
    grown = workload("Deployment", 3, [pod(), pod(since=DAY - 5), pod(since=DAY - 5)])
    grown.available = 1
    assert (state(grown), last_disrupted(grown, NOW)) == ("progressing", NOW - timedelta(days=1))


def test_a_pod_that_never_finishes_terminating():
    def alone(leaves):
        return workload("StatefulSet", 1, [pod(False, 900, containers_ready=True, leaves=leaves)])

    assert [state(alone(leaves)) for leaves in (-600, 10, 400)] == ["progressing", "progressing", "failed"]
    assert workload_verdict(alone(400), NOW, None).message.endswith("pod web-1: Terminating")
    assert state(workload("Deployment", 1, [pod(False, leaves=DAY), pod(False, 5)])) == "progressing"


def test_an_unready_sidecar_is_not_a_lost_node():
    def two_of_three(containers_ready):
        out = pod(False, containers_ready=containers_ready)
        return workload("DaemonSet", 3, [pod(), out, out])

    assert (state(two_of_three(False)), state(two_of_three(True))) == ("failed", "progressing")


def test_a_crash_loop_is_never_ready_whenever_it_is_looked_at():
    def looping(ready, restarts=12, **container):
        return workload("Deployment", 1, [pod(ready, 2, restartCount=restarts, **container)])

    waiting = {
        "waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m0s restarting failed container"}
    }
    assert state(looping(False, state=waiting, lastState=ran(22, 2)), minutes=20) == "failed"
    assert state(looping(False, 6, state=waiting, lastState=ran(22, 2)), minutes=20) == "progressing"
    assert state(looping(False, state=ran(22, 2), lastState=ran(342, 322))) == "failed"

    def running_for(seconds, run=20, pause=300):
        last = ran(seconds + pause + run, seconds + pause)
        return looping(True, state={"running": {"startedAt": ago(seconds)}}, lastState=last)

    assert [state(running_for(seconds)) for seconds in (2, 30, 60)] == ["progressing", "progressing", "ready"]
    for once in (running_for(2, pause=1), running_for(2, run=DAY)):
        assert state(once) == "ready" and last_disrupted(once, NOW) == NOW - timedelta(seconds=2)


def test_one_cause_on_many_clusters_is_told_once_though_their_pods_differ():
    def cluster(name):
        verdict = workload_verdict(workload("Deployment", 1, [pod(False, name=f"web-{name}")]), NOW, None)
        return summarise(name, [], [AddonReport(name="web", **vars(verdict))])

    assert "available: pod web-a: NotReady" in explanations([cluster("a")])[0]
    [both] = explanations([cluster("a"), cluster("b")])
    assert "available: a pod: NotReady" in both
