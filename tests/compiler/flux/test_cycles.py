"""Waits that form a cycle, wherever they are written."""

import pytest

from tests.project import CHART, manifest

SOURCE = "source.toolkit.fluxcd.io/v1"
FLUX = "Kustomization flux-system/"


def nested(spec):
    return manifest(
        "Kustomization", "inner", "flux-system", "kustomize.toolkit.fluxcd.io/v1", f"spec: {spec}"
    )


def stack(project, first, second="dependsOn: [a]"):
    project.write("stacks/base/source.yaml", manifest("HelmRepository", "charts", "a", SOURCE))
    project.write("stacks/base/values.yaml", manifest("ConfigMap", "values", "a"))
    project.stack(
        f"""
        addons:
          a: {{namespace: a, {first} }}
          b: {{namespace: b, {CHART}, manifests: [source.yaml, values.yaml], {second} }}
        """
    )


FROM_B = "chart: {sourceRef: {kind: HelmRepository, name: charts}, name: a, version: 1.0.0}"


@pytest.mark.parametrize(
    ("first", "cycle"),
    [
        (
            f"{CHART}, flux: {{kustomization: {{spec: {{dependsOn: !append [{{name: b}}]}}}}}}",
            f"{FLUX}a -> {FLUX}b -> {FLUX}a",
        ),
        (
            f"{CHART}, flux: {{helmRelease: {{spec: {{dependsOn: [{{name: b, namespace: b}}]}}}}}}",
            "HelmRelease a/a -> HelmRelease b/b -> ",
        ),
        (FROM_B, f"HelmRelease a/a -> HelmRepository a/charts -> {FLUX}b -> {FLUX}a -> HelmRelease a/a"),
        (f"{CHART}, valuesFrom: [{{kind: ConfigMap, name: values}}]", "ConfigMap a/values -> "),
    ],
)
def test_through_an_addons_settings(project, first, cycle):
    stack(project, first)
    said = project.refused()
    assert f"these wait for each other: {cycle}" in said
    assert "stacks/base/stack.yaml:2:" in said
    stack(project, first, second="")
    project.run("render")


@pytest.mark.parametrize("hub", [False, True])
def test_every_cluster_that_shares_the_addons_is_refused(project, hub):
    for name in ("one", "two", "three"):
        project.cluster("hub: dev" if hub else "", name)
    other = "${{ cluster.name }}-b" if hub else "b"
    stack(
        project, f"{CHART}, flux: {{kustomization: {{spec: {{dependsOn: !append [{{name: '{other}'}}]}}}}}}"
    )
    refused = project.json("validate", code=2)["problems"]
    assert {name for problem in refused for name in problem["clusters"]} >= {"one", "two", "three"}


@pytest.mark.parametrize("other", ["a", "b"])
def test_through_a_kustomization_among_the_manifests(project, other):
    project.write("stacks/base/inner.yaml", nested(f"{{dependsOn: [{{name: {other}}}]}}"))
    stack(project, "manifests: [inner.yaml]")
    assert "stacks/base/inner.yaml:4:" in (said := project.refused())
    assert f"{FLUX}inner -> {FLUX}{other}" in said
    stack(project, "manifests: [inner.yaml], flux: {kustomization: {spec: {wait: false}}}")
    project.run("render")


def test_a_root_that_waits_for_its_addons(project):
    project.cluster("flux: {root: {kustomization: {spec: {wait: true}}}}")
    assert f"{FLUX}app -> {FLUX}stackgen -> {FLUX}app" in project.refused()
