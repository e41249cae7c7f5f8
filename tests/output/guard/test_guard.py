import json
import shutil

import pytest

from tests.project import CHART, manifest

OFF = "addons: {app: {enabled: false}}"
RENAME = "{target: {kind: HelmRelease}, patch: '[{op: add, path: /spec/releaseName, value: x}]'}"
CRD = manifest("CustomResourceDefinition", "things.example.com", api="apiextensions.k8s.io/v1")
RELEASE = manifest(
    "HelmRelease",
    "inner",
    api="helm.toolkit.fluxcd.io/v2",
    rest="spec: {chart: {spec: {chart: one, sourceRef: {kind: HelmRepository, name: r}}}}\n",
)


@pytest.fixture
def rendered(project):
    project.run("render")
    return project


def refused(project, *arguments):
    return project.refused(*arguments, code=3)


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ("stacks: {base: !unset }", "no longer on the cluster; Flux uninstalls it"),
        ("addons: {app: !unset }", "no longer on the cluster"),
        ("addons: {app: {when: false}}", "no longer on the cluster"),
        ("addons: {app: {enabled: '${{ 1 > 2 }}'}}", "no longer on the cluster"),
        (
            "addons: {app: {namespace: new}}",
            "HelmRelease app/app becomes new/app; Flux uninstalls release app",
        ),
        (
            "addons: {app: {chart: {url: 'oci://example.com/fork'}}}",
            "chart of HelmRelease app/app changes from app to fork",
        ),
        ("addons: {app: {flux: {helmRelease: {spec: {releaseName: x}}}}}", "release name"),
        ("addons: {app: {flux: {helmRelease: {spec: {targetNamespace: x}}}}}", "target namespace"),
        ("addons: {app: {flux: {helmRelease: {spec: {storageNamespace: x}}}}}", "storage namespace"),
        ("addons: {app: {flux: {helmRelease: {metadata: {name: x}}}}}", "HelmRelease app/app becomes app/x"),
        (
            "addons: {app: {flux: {kustomization: {spec: {targetNamespace: x}}}}}",
            "HelmRelease app/app becomes x/app",
        ),
        ("addons: {app: {flux: {kustomization: {spec: {namePrefix: p-}}}}}", "app/app becomes app/p-app"),
        ("addons: {app: {flux: {kustomization: {spec: {path: ./else}}}}}", "now reads stackgen:./else"),
        (f"addons: {{app: {{flux: {{kustomization: {{spec: {{patches: [{RENAME}]}}}}}}}}}}", "release name"),
        ("addons: {app: {protect: true, enabled: false}}", "ship `protect` alone first"),
        (
            "addons: {app: {flux: {kustomization: {metadata: {name: x}}}}}",
            "flux-system/app becomes flux-system/x",
        ),
    ],
)
def test_destructive_changes_need_consent(rendered, cluster, said):
    rendered.cluster(cluster)
    message = refused(rendered)
    assert said in message and "--allow-removal dev/app" in message
    refused(rendered, "--allow-removal", "prod/app", "--allow-removal", "dev/other")
    assert said in rendered.run("render", "--allow-removal", "d*/app").stderr
    rendered.run("render", "--check")


@pytest.mark.parametrize(
    "change",
    [
        "chart: {version: 2.0.0}",
        "chart: {url: 'oci://mirror.example.com/app'}",
        "chart: {url: 'https://charts.example.com', name: app}",
        "flux: {helmRelease: {spec: {targetNamespace: app, storageNamespace: app}}}",
        "protect: true, paused: true",
        "chart: {url: 'oci://example.com/fork'}, "
        "flux: {helmRelease: {spec: {upgrade: {chartNameChangeStrategy: InPlaceUpdate}}}}",
    ],
)
def test_harmless_changes_pass(rendered, change):
    rendered.cluster(f"addons: {{app: {{{change}}}}}")
    assert rendered.json("render")["clusters"][0]["removals"] == []


@pytest.mark.parametrize("layer", ["stack", "fleet", "group", "cluster"])
def test_a_new_enabled_false_is_consent(rendered, layer):
    {
        "stack": lambda: rendered.app("enabled: no"),
        "fleet": lambda: rendered.config(OFF),
        "group": lambda: rendered.group("off", OFF),
        "cluster": lambda: rendered.cluster(OFF),
    }[layer]()
    assert "switched off; Flux uninstalls it" in rendered.run("render").stderr
    assert list(rendered.tree()) == ["dev/.stackgen.json", "dev/root/addons.yaml", "dev/sync.yaml"]
    assert not (rendered.root / "rendered/dev/addons").exists()


def test_falling_back_to_an_older_enabled_false_is_not(project):
    project.app("enabled: false")
    project.cluster("addons: {app: {enabled: true}}")
    project.run("render")
    project.cluster()
    assert "older `enabled: false` (stack base)" in refused(project)
    project.cluster(OFF)
    project.run("render")


@pytest.mark.parametrize("renamed", [False, True])
def test_newly_matching_an_older_enabled_false_is_not(project, renamed):
    project.group("small", f"selector: size=small\n{OFF}")
    project.run("render")
    project.cluster("labels: {size: small}")
    if renamed:
        project.edit("inventory/group-small.yaml", "name: small", "name: tiny")
    assert "older `enabled: false`" in refused(project)


def test_consent_waits_for_a_cluster_that_was_not_selected(rendered):
    rendered.cluster(name="other")
    rendered.run("render")
    rendered.app("enabled: false")
    rendered.run("render", "--cluster", "dev")
    assert "app" in rendered.kustomizations("other")
    rendered.run("render")
    assert rendered.kustomizations("other") == {}


def test_protection_is_judged_by_what_was_rendered(project):
    project.app("protect: true")
    project.run("render")
    project.app("protect: false\nenabled: false")
    assert "left running, unmanaged, provided that the protection has reached" in refused(project)
    project.app()
    project.run("render")
    project.app("protect: true\nwhen: false")
    assert "Flux uninstalls it" in refused(project)


def test_a_paused_release_is_left_running(project):
    project.app("paused: true")
    project.run("render")
    project.app("when: false")
    assert "the paused release is left running" in refused(project)


@pytest.mark.parametrize(
    ("text", "paused", "said"),
    [
        (CRD, False, "deletes all its instances"),
        (manifest("Namespace", "data"), False, "deletes everything in it"),
        (manifest("PersistentVolumeClaim", "disk"), False, "PersistentVolumeClaim app/disk leaves"),
        (manifest(name="two"), True, "ConfigMap app/two leaves the paused addon"),
        (RELEASE, False, "Flux uninstalls release inner"),
        (manifest(name="two"), False, None),
    ],
)
@pytest.mark.parametrize("how", ["deleted", "patched away"])
def test_objects_that_leave_an_addon(project, text, paused, said, how):
    project.write("stacks/base/k/one.yaml", manifest())
    project.write("stacks/base/k/two.yaml", text)
    project.write("stacks/base/k/kustomization.yaml", "resources: [one.yaml, two.yaml]")
    project.app(f"paused: {paused}", content="manifests: [k]")
    project.run("render")
    if how == "deleted":
        project.write("stacks/base/k/kustomization.yaml", "resources: [one.yaml]")
    else:
        patch = json.dumps(text + "$patch: delete\n")
        project.app(f"paused: {paused}\npatches: [{{patch: {patch}}}]", content="manifests: [k]")
    if said:
        assert said in refused(project)
    else:
        assert project.json("render")["clusters"][0]["removals"] == []


@pytest.mark.parametrize(
    "kustomization",
    [
        "namePrefix: new-",
        "namespace: other",
        f"patches: [{RENAME}]",
    ],
)
def test_kustomize_can_rename_a_release(project, kustomization):
    project.write("stacks/base/k/r.yaml", RELEASE)
    project.write("stacks/base/k/kustomization.yaml", "resources: [r.yaml]")
    project.app(content="manifests: [k]")
    project.run("render")
    project.write("stacks/base/k/kustomization.yaml", f"resources: [r.yaml]\n{kustomization}")
    assert "Flux uninstalls" in refused(project)


@pytest.mark.parametrize(
    "content", ["manifests: [one.yaml]", "source: {url: 'https://example.com/r', tag: v1}"]
)
def test_moving_manifests_to_another_namespace(project, content):
    project.write("stacks/base/one.yaml", manifest())
    project.app(content=content)
    project.run("render")
    project.cluster("addons: {app: {namespace: other}}")
    assert "Flux deletes the old ones" in refused(project)


def test_a_removed_cluster(rendered, snapshot):
    rendered.cluster(name="other")
    rendered.run("render")
    rendered.write("rendered/other/NOTES.md", "mine")
    rendered.write("rendered/mine/file.yaml", "mine")
    (rendered.root / "inventory/other.yaml").unlink()
    rendered.run("render", "--cluster", "dev")
    assert refused(rendered) == snapshot
    rendered.run("render", "--cluster", "other", "--allow-removal", "other/*")
    assert [path for path in rendered.tree() if not path.startswith("dev/")] == [
        "mine/file.yaml",
        "other/NOTES.md",
    ]
    rendered.run("render", "--check")


def test_a_pattern_needs_both_parts(rendered):
    assert "write 'dev/*'" in rendered.refused("--allow-removal", "dev")


LOSSES = {
    "deleted": lambda root: (root / "rendered/dev/.stackgen.json").unlink(),
    "truncated": lambda root: (root / "rendered/dev/.stackgen.json").write_text(
        '{"apiVersion": "stackgen/v1", "ro'
    ),
    "emptied": lambda root: (root / "rendered/dev/.stackgen.json").write_text("{}"),
    "folder deleted": lambda root: shutil.rmtree(root / "rendered"),
}


@pytest.mark.parametrize(
    ("loss", "git"),
    [(loss, git) for loss in LOSSES for git in ("committed", "loss committed")]
    + [(loss, "no git") for loss in LOSSES if loss != "folder deleted"],
)
def test_losing_the_memory_does_not_switch_the_guard_off(project, loss, git):
    project.write("stacks/base/k/kustomization.yaml", "resources: [crd.yaml, r.yaml]")
    project.write("stacks/base/k/crd.yaml", CRD)
    project.write("stacks/base/k/r.yaml", RELEASE)
    project.write("stacks/base/chart/Chart.yaml", "name: local\nversion: 1.0.0")
    project.app("manifests: [k]", content="chart: {path: chart}")
    project.run("render")
    whole = project.tree()
    if git != "no git":
        project.commit()
    LOSSES[loss](project.root)
    if git == "loss committed":
        project.commit()
    project.cluster("addons: {app: {manifests: []}}")
    assert "CustomResourceDefinition things.example.com leaves" in refused(project)
    project.cluster()
    project.run("render")
    assert project.tree() == whole


def test_deleting_a_cluster_with_its_output_still_needs_consent(rendered):
    rendered.commit()
    (rendered.root / "inventory/dev.yaml").unlink()
    shutil.rmtree(rendered.root / "rendered")
    assert "dev/app: the cluster is gone" in refused(rendered)
    rendered.run("render", "--allow-removal", "dev/*")
    rendered.run("render", "--commit")
    assert rendered.git("ls-files", "rendered") == ""


def test_output_that_nothing_explains(rendered):
    rendered.write("rendered/dev/.stackgen.json", "?")
    rendered.write("rendered/dev/root/addons.yaml", "[")
    assert "nothing says what this would uninstall" in refused(rendered)


def test_a_newer_format_is_refused(rendered):
    rendered.edit("rendered/dev/.stackgen.json", "stackgen/v1", "stackgen/v2")
    assert "upgrade stackgen" in rendered.refused()


def test_the_memory_cannot_name_files_elsewhere(rendered):
    rendered.edit("rendered/dev/.stackgen.json", '"sync.yaml"', '"sync.yaml", "../../stackgen.yaml"')
    rendered.run("render")
    assert (rendered.root / "stackgen.yaml").exists()


def test_renaming_an_addon_is_a_removal(rendered):
    rendered.stack(f"addons:\n  renamed:\n    namespace: app\n    {CHART}")
    assert "dev/app: the addon is no longer" in refused(rendered)


def test_a_chart_at_the_top_of_a_repository_is_named_like_it(project):
    project.app(content="chart: {url: 'https://example.com/one.git', path: ., tag: v1}")
    project.run("render")
    project.edit("stacks/base/stack.yaml", "one.git", "two.git")
    assert "changes from one to two" in refused(project)


def test_a_patch_for_manifests_leaves_the_release_alone(project):
    project.write("stacks/base/one.yaml", manifest())
    move = "{target: {namespace: app}, patch: [{op: add, path: /metadata/namespace, value: z}]}"
    project.app(f"manifests: [one.yaml]\npatches: [{move}]")
    project.run("render")
    assert project.kustomizations()["app"]["spec"]["patches"][0]["target"]["kind"] == "ConfigMap"


def test_moving_the_output_keeps_the_guard(rendered):
    rendered.config("output: elsewhere")
    rendered.app("when: false")
    assert "dev/app: the addon is no longer" in refused(rendered)


def test_a_release_suspended_in_git_is_left_running(project):
    project.app("flux: {helmRelease: {spec: {suspend: true}}}")
    project.run("render")
    project.app("when: false")
    assert "the release is left running" in refused(project)


@pytest.mark.parametrize("flux", ["2.7", "2.9.4"])
@pytest.mark.parametrize("settings", ["", "protect: true"])
def test_an_annotation_from_a_pause_keeps_a_manifest_only_after_the_addon_is_resumed(project, flux, settings):
    metadata = {"name": "disk", "annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
    project.write("stacks/base/one.yaml", manifest())
    project.write("stacks/base/disk.yaml", json.dumps(claim))
    project.cluster(f"flux: {{version: '{flux}'}}")
    project.app(f"paused: true\n{settings}", content="manifests: [one.yaml, disk.yaml]")
    project.run("render")
    project.commit()
    project.app(settings, content="manifests: [one.yaml]")
    said = refused(project)
    assert "PersistentVolumeClaim app/disk leaves" in said and "resume the addon in an earlier" in said
    assert "(may stay in the cluster)" in project.run("plan").stdout
    project.app(settings, content="manifests: [one.yaml, disk.yaml]")
    project.run("render")
    project.app(settings, content="manifests: [one.yaml]")
    assert project.json("render")["clusters"][0]["removals"] == []


def test_a_renamed_worker_pool_comes_with_the_safe_way(project):
    def pool(name):
        spec = (
            f"spec: {{topology: {{version: v1.33.1, workers: {{machineDeployments: [{{name: {name}}}]}}}}}}"
        )
        project.write("stacks/base/c.yaml", manifest("Cluster", api="cluster.x-k8s.io/v1beta2", rest=spec))

    pool("one")
    project.app(content="manifests: [c.yaml]")
    project.run("render")
    pool("two")
    assert "add the new one in an earlier commit" in refused(project)
