"""Output that is right on every release of Flux that `flux.version` stands for."""

import pytest
import yaml

from stackgen.model.flux_versions import NEWEST, OLDEST, Quirk, dotted, parse_flux_version
from tests.project import REPO, manifest

NODE_POOL = manifest("NodePool", api="karpenter.sh/v1")


def on(project, version):
    project.cluster(f"flux: {{version: '{version}'}}")


@pytest.mark.parametrize(
    ("quirk", "affected", "spared"),
    [
        (Quirk.PRUNES_SKIPPED, "2.7 2.7.5 2.8 2.8.0 v2.8.6", "2.8.7 2.9 2.10 3.0"),
        (Quirk.SPLITS_AT_DASHES, "2.8 2.8.0 2.8.2", "2.7 2.7.5 2.8.3 2.9"),
        (Quirk.IGNORES_NON_CRDS, "2.8 2.8.8 2.9 2.9.0", "2.7 2.8.7"),
    ],
)
def test_a_minor_stands_for_its_worst_release(quirk, affected, spared):
    found = [text for text in f"{affected} {spared}".split() if parse_flux_version(text).may(quirk)]
    assert found == affected.split()


@pytest.mark.parametrize(
    ("version", "settings", "prune", "policy"),
    [
        ("2.8", "", False, "Delete"),
        ("2.8.6", "protect: true", False, "Orphan"),
        ("2.7", "flux: {kustomization: {spec: {deletionPolicy: MirrorPrune}}}", False, "Delete"),
        ("2.7", "flux: {kustomization: {spec: {prune: false}}}", False, None),
        ("2.8.7", "", True, None),
    ],
)
def test_a_pause_prunes_nothing_where_flux_would_take_too_much(project, version, settings, prune, policy):
    project.write("stacks/base/pool.yaml", NODE_POOL)
    project.app(f"paused: true\n{settings}", content="manifests: [pool.yaml]")
    on(project, version)
    project.run("render")
    spec = project.kustomizations()["app"]["spec"]
    assert (spec["prune"], spec.get("deletionPolicy")) == (prune, policy)


def test_removing_such_a_paused_addon_still_names_what_it_may_delete(project):
    project.write("stacks/base/claim.yaml", manifest("PersistentVolumeClaim"))
    project.app("paused: true", content="manifests: [claim.yaml]")
    on(project, "2.8")
    project.run("render")
    project.stack("addons: {}")
    assert "including PersistentVolumeClaim app/one" in project.refused(code=3)


IF_MISSING = NODE_POOL.replace("}", ", annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}}")
BY_PATTERN = """
configMapGenerator: [{name: a, literals: [b=c]}]
replacements: [{sourceValue: d, targets: [{select: {kind: Config.*}, fieldPaths: [data.b]}]}]
"""
INI = "[a]\nb = ENC[AES256_GCM,data:AA==]\n[sops]\nmac = ENC[AES256_GCM,data:AA==]\n"


@pytest.mark.parametrize(
    ("settings", "quirk"),
    [
        ("protect: true", Quirk.KEEPS_EVERY_RETRY),
        ("manifests: [pool.yaml]", Quirk.PRUNES_SKIPPED),
        ("manifests: [ignored.yaml]", Quirk.PRUNES_SKIPPED),
        ("manifests: [disabled.yaml]", Quirk.PRUNES_SKIPPED),
        ("manifests: [pattern]", Quirk.NO_PATTERNS),
        ("manifests: [secret]", Quirk.FAILS_ON_SOPS_INI),
    ],
)
def test_what_no_output_avoids_gets_a_warning(project, settings, quirk):
    project.write("stacks/base/pool.yaml", IF_MISSING)
    project.write("stacks/base/secret/kustomization.yaml", "secretGenerator: [{name: a, files: [a.ini]}]")
    project.write("stacks/base/secret/a.ini", INI)
    project.write("stacks/base/ignored.yaml", IF_MISSING.replace("IfNotPresent", "Ignore"))
    project.write("stacks/base/disabled.yaml", IF_MISSING.replace("ssa: IfNotPresent", "reconcile: disabled"))
    project.write("stacks/base/pattern/kustomization.yaml", BY_PATTERN)
    project.app(settings)
    on(project, dotted(quirk.first[:2]))
    assert str(quirk) in project.run("validate").stderr
    on(project, dotted(quirk.fixed))
    assert "warning" not in project.run("validate").stderr


def test_a_newer_flux_takes_unknown_fields_with_a_warning(project):
    project.app("flux: {helmRelease: {spec: {future: {a: 1}, upgrade: {crds: Merge}}}}")
    assert "no such field" in project.refused()
    on(project, "2.40")
    assert "inventory/dev.yaml:3:17: warning: Flux 2.40 is newer" in project.run("render").stderr
    spec = project.release()["spec"]
    assert (spec["future"], spec["upgrade"]["crds"]) == ({"a": 1}, "Merge")
    project.app("flux: {helmRelease: {spec: {timeout: soon}}}")
    assert "'soon' is not valid" in project.refused()


@pytest.mark.parametrize("quirk", Quirk)
def test_the_manual_lists_each_difference(quirk):
    assert f"| {quirk.releases} | It {quirk.behaviour}" in (REPO / "docs/clusters.md").read_text().replace(
        "`", ""
    )


def test_the_kind_workflow_runs_the_oldest_and_the_newest():
    workflow = yaml.safe_load((REPO / ".github/workflows/e2e.yaml").read_text())
    oldest, newest = map(parse_flux_version, workflow["jobs"]["kind"]["strategy"]["matrix"]["flux"])
    assert (oldest, newest.minor) == ((OLDEST, 0), NEWEST)
