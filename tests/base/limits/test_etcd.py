"""The sizes that stackgen refuses are those that a real API server refuses."""

import base64

import pytest

from stackgen.base.errors import InputError
from stackgen.compiler.manifests.sizes import check_size
from tests.base.limits.cases import CASES

MIB = 1 << 20


def core(kind, **fields):
    return f"/api/v1/namespaces/default/{kind.lower()}s", {"apiVersion": "v1", "kind": kind, **fields}


def release(text):
    spec = {"interval": "1m", "chartRef": {"kind": "OCIRepository", "name": "a"}, "values": {"a": text}}
    data = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "spec": spec}
    return "/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases", data


OBJECTS = {
    "config-map": lambda over: core("ConfigMap", data={"a": "<" * 1000, "b": "x" * (MIB - 1000 + over)}),
    "secret": lambda over: core("Secret", data={"a": base64.b64encode(b"x" * (MIB + over)).decode()}),
    "annotations": lambda over: core(
        "ConfigMap", metadata={"annotations": {"a": "x" * (MIB // 4 - 1 + over)}}
    ),
    "release": lambda over: release("x" * (1_600_000 if over else 1_499_000)),
    "escapes": lambda over: release("<" * (270_000 if over else 249_000)),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_the_api_server_agrees(apiserver, name):
    def send(over):
        path, data = OBJECTS[name](over)
        data["metadata"] = {**data.get("metadata", {}), "name": f"size-{name}"}
        answer = apiserver.client.post(path, json=data)
        apiserver.client.delete(f"{path}/size-{name}")
        return data, answer

    data, answer = send(over=False)
    assert answer.status_code == 201, answer.text[:300]
    check_size(data, None)
    data, answer = send(over=True)
    assert any(said in answer.text.lower() for said in ("too long", "too large", "larger than max"))
    with pytest.raises(InputError):
        check_size(data, None)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("etcd")])
def test_on_a_spoke(project, name):
    project.write("inventory/all.yaml", "kind: Group\nname: all\n")
    project.cluster(name="hub")
    project.cluster("hub: hub\nstacks: [base]")
    CASES[name].build(project)
    shown = project.refused()
    assert "too big for etcd" in shown or "are over 256 KiB" in shown
    assert "on cluster dev" in shown
