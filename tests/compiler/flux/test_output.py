import os
import subprocess
import sys

import pytest

from tests.project import CHART, manifest


def digest(project, addon="app"):
    project.run("render")
    return project.kustomizations()[addon]["spec"]["commonMetadata"]["annotations"]["stackgen/digest"]


def test_every_key(copy_of, snapshot):
    assert {path: content.decode() for path, content in copy_of("everything").tree().items()} == snapshot


def test_same_input_same_bytes(copy_of, tmp_path):
    project = copy_of("catalogue")
    for seed in "12":
        command = [sys.executable, "-m", "stackgen", "render", "--output", tmp_path / seed]
        subprocess.run(
            command, cwd=project.root / "stacks", env={**os.environ, "PYTHONHASHSEED": seed}, check=True
        )
        assert project.tree(tmp_path / seed) == project.tree()


def test_workers_render_what_one_process_does(project):
    project.app("values: {name: '${{ cluster.name }}'}")
    for number in range(100):
        project.cluster(f"addons: {{app: {{paused: {number % 3 == 0}}}}}", name=f"c{number:02}")
    project.run("render")
    for number in range(10):
        project.run("render", "--check", "--cluster", f"c{number}*")


def test_kube_proxy_tracks_the_cluster_and_conflicts_with_its_replacement(copy_of):
    project = copy_of("catalogue")
    version = (
        (project.root / "inventory/clusters.yaml")
        .read_text()
        .split("name: prod-us")[1]
        .split("kubernetes: ")[1]
    )
    files = b"".join(project.tree("rendered/prod-us/addons/kube-proxy").values()).decode()
    assert f"kube-proxy:v{version.split()[0].strip(chr(34))}" in files
    project.group(
        "both", "priority: 999\nvars: {kubeProxyReplacement: true}\naddons: {kube-proxy: {enabled: true}}"
    )
    assert "provide 'service-proxy'" in project.refused()


@pytest.mark.parametrize(
    "change",
    [
        "values: {a: 1}",
        "chart: {version: 1.0.1}",
        "paused: true",
        "flux: {kustomization: {spec: {force: true}}}",
        None,
    ],
)
def test_any_change_to_an_addon_changes_its_digest_and_no_other(project, change):
    project.write("stacks/base/one.yaml", manifest())
    project.app("manifests: [one.yaml]")
    project.config(f"addons:\n  other:\n    {CHART}\n    dependsOn: [app]")
    before = digest(project), digest(project, "other")
    if change:
        project.cluster(f"addons: {{app: {{{change}}}}}")
    else:
        project.write("stacks/base/one.yaml", manifest(rest="data: {a: b}"))
    assert digest(project) != before[0]
    assert digest(project, "other") == before[1]


def test_key_order_does_not_matter(project):
    project.app("values: {a: 1, b: 2}")
    before = digest(project)
    project.app("values: {b: 2, a: 1}")
    assert digest(project) == before


def test_overrides_reach_stackgens_own_fields(project):
    project.config("defaults: {kustomization: {spec: {interval: 1h, deletionPolicy: Delete, wait: true}}}")
    project.app("""
        protect: true
        paused: true
        flux:
          kustomization:
            metadata: {labels: {tier: 1}}
            spec:
              dependsOn: !append [{name: outside}]
              retryInterval: !unset
    """)
    project.run("render")
    built = project.kustomizations()["app"]
    assert built["metadata"]["labels"]["tier"] == "1"
    spec = built["spec"]
    assert spec["dependsOn"] == [{"name": "stackgen"}, {"name": "outside"}]
    assert (spec["interval"], spec["deletionPolicy"], spec["wait"]) == ("1h", "Orphan", False)
    assert "retryInterval" not in spec


def test_a_sops_file_is_copied_byte_for_byte(project):
    sealed = (
        manifest("Secret", rest="data: {a: 'ENC[x]'}\nsops: {mac: x}\n")
        .replace("\n", "\r\n")
        .encode("utf-8-sig")
    )
    project.write("stacks/base/s.yaml", sealed)
    project.app(content="manifests: [s.yaml]")
    project.run("render")
    assert project.tree()["dev/addons/app/manifests/s.yaml"] == sealed
    assert project.kustomizations()["app"]["spec"]["decryption"] == {"provider": "sops"}


def test_plaintext_secrets_can_be_allowed(project):
    project.write("stacks/base/s.yaml", manifest("Secret", rest="stringData: {a: b}"))
    project.app("allowPlaintextSecrets: true", content="manifests: [s.yaml]")
    project.run("render")
    assert "decryption" not in project.kustomizations()["app"]["spec"]


def test_a_namespace_in_the_manifests_is_left_out_of_the_root(project):
    project.write("stacks/base/ns.yaml", manifest("Namespace", "app"))
    project.app("manifests: [ns.yaml]")
    project.run("render")
    assert [d["kind"] for d in project.documents("root/addons.yaml")] == ["Kustomization"]


def test_an_entry_that_is_left_out_may_use_unset_vars(project):
    project.app("manifests: [{path: '${{ vars.file }}', when: vars.file is defined}]")
    project.run("render")
    assert list(project.tree("rendered/dev/addons")) == ["app/release.yaml"]
