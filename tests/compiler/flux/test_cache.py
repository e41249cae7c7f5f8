"""Sharing addons between clusters changes no byte and no message."""

import pytest

from stackgen.compiler.flux import cache
from tests.project import CHART, manifest

# The first cluster of a kind is built in the ordinary way, so the awkward names sort after it.
NAMES = ["0-first", "1e3", "7", "a", "a-b", "dotted.name", "no", "true", "x" * 24, "y" * 24]
SETTINGS = {
    "standalone": "",
    "spokes": "hub: hub",
    "spokes with their own namespaces": "hub: hub\nkubeconfig: {namespace: 'ns-NUMBER'}",
    "mixed Flux settings": "flux: {namespace: flux-PARITY, decryptionSecret: key-PARITY}",
    "roots named after the cluster": "flux: {root: {kustomization: {metadata: {name: root-NUMBER}}}}",
}


def with_and_without_cache(project, monkeypatch):
    filled, fill = [], cache._Filled
    monkeypatch.setattr(cache, "_Filled", lambda *given: filled.append(1) or fill(*given))
    quick = project.run("render", "--output", project.root.parent / "quick")
    shared = len(filled)
    monkeypatch.setenv("STACKGEN_NO_CACHE", "1")
    slow = project.run("render", "--output", project.root.parent / "slow")
    assert len(filled) == shared
    assert quick.stderr == slow.stderr
    assert project.tree("../quick") == project.tree("../slow")
    return shared


@pytest.mark.parametrize("kind", SETTINGS)
def test_every_addon_key(kind, copy_of, monkeypatch):
    project = copy_of("everything")
    if "spokes" in kind:  # they would all claim that one name on their hub
        project.edit("stacks/all/stack.yaml", "{name: legacy, namespace: apps}", "{labels: {a: b}}")
    project.cluster("", "hub")
    for number, name in enumerate(NAMES):
        own = SETTINGS[kind].replace("NUMBER", str(number)).replace("PARITY", str(number % 2))
        values = f"{{addons: {{network: {{values: {{number: {number}}}}}}}}}"[1:-1] if number % 3 else ""
        project.write(
            f"inventory/{number}.yaml", f"kind: Cluster\nname: '{name}'\nstacks: [all]\n{own}\n{values}"
        )
    shared = with_and_without_cache(project, monkeypatch)
    assert shared or kind == "roots named after the cluster"  # no two of those have equal Flux settings


def test_the_catalogue(copy_of, monkeypatch):
    assert with_and_without_cache(copy_of("catalogue"), monkeypatch)


@pytest.mark.parametrize("hub", ["", "hub: hub"])
@pytest.mark.parametrize("word", [cache._NAME, cache._DIGEST, *cache._VALUES])
def test_text_that_looks_like_a_placeholder_stays(word, hub, project, monkeypatch):
    project.write("stacks/base/one.yaml", manifest(rest=f"data: {{a: {word}}}"))
    project.stack(f"""
        addons:
          file: {{namespace: a, manifests: [one.yaml]}}
          label: {{{CHART}, flux: {{kustomization: {{metadata: {{labels: {{a: {word}}}}}}}}}}}
          value: {{{CHART}, values: {{a: {word}}}}}
    """)
    project.cluster("", "hub")
    for name in "abc":
        project.cluster(hub, name)
    with_and_without_cache(project, monkeypatch)
