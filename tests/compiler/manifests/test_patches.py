"""The patches of `workloads`, through the real kustomize."""

import json
import subprocess

import pytest
import yaml

from stackgen.compiler.manifests.workloads import KINDS, MOST_CONTAINERS, workload_patches
from stackgen.model.inputs.workloads import Workloads
from tests.compiler.manifests.pods import PROXY, SETTINGS, TOLERATION, environment, pod_spec, workload


@pytest.fixture
def patched(kustomize, tmp_path):
    def build(*objects, settings=SETTINGS):
        patches = workload_patches(Workloads.model_validate(settings))
        (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(objects))
        (tmp_path / "kustomization.yaml").write_text(
            json.dumps({"resources": ["all.yaml"], "patches": patches})
        )
        done = subprocess.run([kustomize, "build", tmp_path], capture_output=True, text=True)
        return done.stderr if done.returncode else list(yaml.safe_load_all(done.stdout))

    return build


def containers(count, prefix):
    return [{"name": f"{prefix}{number}", "image": "app"} for number in reversed(range(count))]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("empty", [{}, dict.fromkeys(("tolerations", "nodeSelector", "initContainers"))])
def test_every_kind_gets_the_settings_and_nothing_else(patched, kind, empty):
    (result,) = patched(workload(kind, **empty))
    expected = workload(
        kind, tolerations=[TOLERATION], imagePullSecrets=[{"name": "pull"}], initContainers=[]
    )
    spec = pod_spec(expected)
    spec["containers"][0]["env"] = [{"name": name, "value": value} for name, value in PROXY.items()]
    if kind != "DaemonSet":
        spec["nodeSelector"] = SETTINGS["nodeSelector"]
    elif empty:
        spec["nodeSelector"] = None
    assert result == expected


def test_a_workload_keeps_its_own(patched):
    tolerations = [
        {"operator": "Exists"},
        {"key": "a", "effect": "NoSchedule"},
        {"key": "a", "effect": "NoExecute"},
    ]
    secret = {"secretKeyRef": {"name": "s", "key": "k"}}
    env = [{"name": "B", "valueFrom": secret}, {"name": "A", "value": "$(B)"}]
    ports = [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]
    own = {
        "tolerations": tolerations,
        "nodeSelector": {"os": "linux", "infra": "other"},
        "imagePullSecrets": [{"name": "own"}, {"name": "pull"}],
        "containers": [
            {"name": "main", "ports": ports, "env": [{"name": "NO_PROXY", "valueFrom": secret}, *env]}
        ],
    }
    spec = pod_spec(*patched(workload("Deployment", **own)))
    assert spec["tolerations"] == [*tolerations, TOLERATION]
    assert spec["nodeSelector"] == {"os": "linux", "infra": "true", "fast": "on"}
    assert sorted(each["name"] for each in spec["imagePullSecrets"]) == ["own", "pull"]
    assert spec["containers"][0]["ports"] == ports
    assert spec["containers"][0]["env"] == [*({"name": k, "value": v} for k, v in PROXY.items()), *env]


@pytest.mark.parametrize("count", [2, MOST_CONTAINERS])
def test_every_container_gets_the_proxy_and_keeps_its_place(patched, count):
    lists = {"containers": containers(count, "c"), "initContainers": containers(count, "i")}
    spec = pod_spec(*patched(workload("CronJob", **lists)))
    for key, given in lists.items():
        assert [each["name"] for each in spec[key]] == [each["name"] for each in given]
        assert all(environment(each) == PROXY for each in spec[key])


@pytest.mark.parametrize("key", ["containers", "initContainers"])
def test_too_many_containers_fail_the_build(patched, key):
    crowded = workload("Pod", **{key: containers(MOST_CONTAINERS + 1, "c")})
    assert f"{key}/{MOST_CONTAINERS}/name failed" in patched(crowded)
    assert pod_spec(*patched(crowded, settings={"nodeSelector": {"a": "b"}}))["nodeSelector"] == {"a": "b"}


def test_other_kinds_of_the_same_name_are_left_alone(patched):
    other = {"apiVersion": "batch.example.com/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"a": 1}}
    assert patched(other) == [other]
