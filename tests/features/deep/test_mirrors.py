"""Looking inside what an air-gapped cluster gets from mirrors."""

import json

import pytest

from tests.features.deep.charts import chart, keep, pod, trivy

HOOK = pod("migrate", "example.com/migrate:1", annotations={"helm.sh/hook": "pre-install"})


@pytest.fixture
def mirrored(project, helm_repository):
    helm_repository.publish(chart({"templates/hook.yaml": HOOK}))
    keep(project, {"pod.yaml": pod("extra", "example.com/extra:2")}, ".")
    project.app(
        "manifests: [pod.yaml]", content=f"chart: {{url: '{helm_repository.url}', name: app, version: 1.0.0}}"
    )
    project.config(
        f"mirrors: {{example.com: inner.example, '{helm_repository.url}': 'https://charts.example'}}"
    )
    project.run("lock")
    return project


def test_lock_learns_upstream_names_however_often_it_runs(mirrored):
    lock = (mirrored.root / "stackgen.lock").read_text()
    assert "example.com/app" in lock
    mirrored.run("lock")
    assert (mirrored.root / "stackgen.lock").read_text() == lock


def test_images_are_those_that_the_cluster_pulls(mirrored):
    listed = mirrored.run("images", "-o", "name").stdout.split()
    assert listed == ["inner.example/app:1.0", "inner.example/extra:2", "inner.example/migrate:1"]
    assert mirrored.json("images")["charts"][0]["url"] == "https://charts.example"


def test_an_older_flux_leaves_the_images_of_hooks_alone(mirrored):
    mirrored.edit("stackgen.yaml", "'2.9'", "'2.8'")
    assert "example.com/migrate:1" in mirrored.run("images", "-o", "name").stdout.split()


def test_a_scan_of_the_original_counts_for_the_mirror(mirrored):
    report = mirrored.root / "scan.json"
    report.write_text(json.dumps(trivy("example.com/app:1.0", "HIGH")))
    assert (
        "inner.example/app:1.0 has 1 finding"
        in mirrored.run("validate", "--scan-report", report, code=1).stderr
    )


def test_a_chart_that_the_hub_holds_comes_from_the_mirrors_of_the_hub(mirrored):
    mirrored.edit("stacks/base/stack.yaml", "    chart:", "    target: management\n    chart:")
    mirrored.cluster("stacks: {base: !unset }", "mgmt")
    mirrored.cluster("hub: mgmt\nmirrors: {example.com: spoke.example}", "edge")
    (mirrored.root / "inventory/dev.yaml").unlink()
    mirrored.run("lock")
    assert "warning" not in mirrored.run("render").stderr
    [text] = (text for path, text in mirrored.tree("rendered/mgmt").items() if path.endswith("release.yaml"))
    assert b"url: https://charts.example" in text
    assert b"newName: inner.example/migrate" in text
    assert b"spoke.example" not in text


@pytest.mark.parametrize("flux", ["2.7", "2.9", "2.9.2", "2.9.3"])
def test_a_mirrored_image_keeps_the_tag_that_its_source_sets(project, publish, flux):
    def tree(**version):
        listing = {"resources": ["pod.yaml"], "images": [{"name": "example.com/app", **version}]}
        return {"pod.yaml": pod("app", "example.com/app"), "kustomization.yaml": listing}

    digest = "sha256:" + "a" * 64
    url = publish("v1", tree(newTag="1.0"))
    publish("v2", tree(digest=digest))
    project.app(content=f"source: {{url: '{url}', tag: v1}}")
    project.config("mirrors: {example.com: inner.example}")
    project.edit("stackgen.yaml", "'2.9'", f"'{flux}'")
    project.cluster("addons: {app: {source: {tag: v2}}}", "ahead")
    project.cluster("floating: true", "floats")
    project.run("lock")
    project.run("lock", "--check")
    for cluster, version in (("dev", ":1.0"), ("ahead", f"@{digest}"), ("floats", ":1.0")):
        listed = project.run("images", "-o", "name", "--cluster", cluster).stdout.split()
        assert listed == [f"inner.example/app{version}"]
    project.run("render")
    assert project.release()["spec"]["images"][0].get("newTag") == (None if flux == "2.9.3" else "1.0")


@pytest.mark.parametrize(("flux", "tag"), [("2.9.2", ""), ("2.9.3", ":1.0")])
def test_images_are_merged_as_that_flux_does(project, publish, flux, tag):
    listing = {"resources": ["pod.yaml"], "images": [{"name": "app", "newTag": "1.0"}]}
    url = publish("v1", {"pod.yaml": pod("app", "app"), "kustomization.yaml": listing})
    override = "flux: {sourceKustomization: {spec: {images: [{name: app, newName: example.com/b}]}}}"
    project.app(override, content=f"source: {{url: '{url}', tag: v1}}")
    project.edit("stackgen.yaml", "'2.9'", f"'{flux}'")
    assert project.run("images", "-o", "name").stdout.split() == [f"example.com/b{tag}"]
