"""A fleet as heavy as real ones, with about 2.5 MB of output for each cluster.

It has four values files of 2,000 lines, 2 MB of CRDs, two templates, two kustomize overlays, a chart in
the stack, and a SOPS file for each cluster.
"""

from __future__ import annotations

import base64
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.workload import chart_url, cluster_name, write

STACK = "stacks/platform/stack.yaml"
_NAME = "${{ cluster.name }}"


def write_fleet(folder: Path, clusters: int) -> None:
    random, stack = Random(0), folder / "stacks/platform"
    addons: dict[str, Any] = {
        "crds": {"manifests": ["crds"]},
        "local": {"chart": {"path": "chart"}, "values": {"cluster": _NAME}},
        "secrets": {"namespace": "secrets", "manifests": [f"../../secrets/{_NAME}.yaml"]},
    }
    for number, name in enumerate(("logs", "mesh", "metrics", "traces")):
        write(stack / f"{name}.yaml", _values(random, _NAME if number % 2 == 0 else "any"))
        addons[name] = {
            "chart": {"url": chart_url(name), "version": "1.0.0"},
            "valuesFiles": [f"{name}.yaml"],
            "values": {"edition": 1},
            "dependsOn": ["secrets"],
        }
    for name in ("quotas", "teams"):
        write(stack / f"{name}/each.yaml.j2", _template())
        addons[name] = {"namespace": name, "manifests": [name]}
    for name in ("gateway", "portal"):
        _write_overlay(stack / name)
        addons[name] = {"namespace": name, "manifests": [f"{name}/overlay"]}
    for number in range(70):
        write(stack / f"crds/{number}.yaml", _crd(random, f"thing{number}"))
    _write_chart(stack / "chart", random)
    write(folder / STACK, {"vars": {"teams": [f"team-{x}" for x in range(5)]}, "addons": addons})
    repository = {"url": "https://git.example.com/fleet.git"}
    write(folder / "stackgen.yaml", {"apiVersion": "stackgen/v1", "repository": repository})
    write(folder / "inventory/all.yaml", {"kind": "Group", "name": "all", "stacks": ["platform"]})
    for name in map(cluster_name, range(clusters)):
        write(folder / f"inventory/{name}.yaml", {"kind": "Cluster", "name": name})
        write(folder / f"secrets/{name}.yaml", _secret(random))


def _word(random: Random) -> str:
    return "".join(random.choices("abcdefghiklmnoprstu", k=random.randint(4, 9)))


def _values(random: Random, cluster: str) -> dict[str, Any]:
    def component(owner: str) -> dict[str, Any]:
        memory = [{"memory": f"{random.randint(16, 999)}Mi"} for _ in range(2)]
        return {
            "enabled": True,
            "replicas": random.randint(1, 9),
            "image": {"repository": f"example.com/{_word(random)}", "tag": f"v2.{random.randint(0, 99)}.0"},
            "resources": {
                "requests": {"cpu": f"{random.randint(5, 999)}m", **memory[0]},
                "limits": memory[1],
            },
            "args": [f"--{_word(random)}={_word(random)}" for _ in range(2)],
            "env": [{"name": _word(random).upper(), "value": _word(random)}],
            "podLabels": {"owner": owner},
        }

    return {f"part{number}": component(_word(random) if number else cluster) for number in range(100)}


def _template() -> str:
    settings = "".join(f"  setting{number}: value{number}\n" for number in range(30))
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${{ team }}\n"
    return f"{{% for team in vars.teams %}}\n---\n{head}data:\n  cluster: {_NAME}\n{settings}{{% endfor %}}\n"


def _write_overlay(folder: Path) -> None:
    names = [f"service-{number}" for number in range(10)]
    for name in names:
        variables = [{"name": f"SETTING_{number}", "value": "set"} for number in range(20)]
        pod = {"containers": [{"name": "main", "image": f"example.com/{name}:1", "env": variables}]}
        labels = {"app": name}
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
        write(folder / f"base/{name}.yaml", deployment)
    write(folder / "base/kustomization.yaml", {"resources": [f"{name}.yaml" for name in names]})
    images = [{"name": f"example.com/{names[0]}", "newTag": "2"}]
    write(
        folder / "overlay/kustomization.yaml",
        {"resources": ["../base"], "namePrefix": "our-", "images": images},
    )


def _crd(random: Random, name: str) -> dict[str, Any]:
    def schema(depth: int) -> dict[str, Any]:
        described = {"description": "\n".join(" ".join(_word(random) for _ in range(8)) for _ in range(2))}
        if not depth:
            return {**described, "type": "string"}
        return {
            **described,
            "type": "object",
            "properties": {_word(random): schema(depth - 1) for _ in range(9)},
        }

    root = {"type": "object", "properties": {"spec": schema(2), "status": schema(1)}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{name}s.example.com"},
        "spec": {
            "group": "example.com",
            "names": {"kind": name.title(), "plural": f"{name}s"},
            "scope": "Namespaced",
            "versions": [
                {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}
            ],
        },
    }


def _write_chart(folder: Path, random: Random) -> None:
    write(folder / "Chart.yaml", {"apiVersion": "v2", "name": "local", "version": "1.0.0"})
    write(folder / "values.yaml", _values(random, "any"))
    lines = "".join(f"  part{n}: {{{{ toJson .Values.part{n} | quote }}}}\n" for n in range(60))
    for number in range(50):
        head = f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings-{number}\n"
        write(folder / f"templates/{number}.yaml", f"{head}data:\n{lines}")


def _secret(random: Random) -> dict[str, Any]:
    """Returns a Secret in the shape that SOPS gives it, of random bytes."""

    def sealed(size: int) -> str:
        data, iv, tag = (base64.b64encode(random.randbytes(each)).decode() for each in (size, 32, 16))
        return f"ENC[AES256_GCM,data:{data},iv:{iv},tag:{tag},type:str]"

    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "keys", "namespace": "secrets"},
        "stringData": {"certificate": sealed(900), "token": sealed(40)},
        "sops": {"mac": sealed(128), "encrypted_regex": "^(data|stringData)$", "version": "3.9.0"},
    }
