import hashlib
import io
import os
import shutil
import tarfile
import zipfile

import pytest

from stackgen.base import limits
from tests.bed import files, samples
from tests.project import REPO, manifest

POD = """spec:
  containers:
    - {name: a, image: 'nginx:1.27'}
    - {name: b, image: ghcr.io/acme/b@sha256:00}
    - {name: c, image: ghcr.iox/c}
"""


def objects(project):
    project.run("render")
    tree = project.tree("rendered/dev/addons/app/manifests")
    return sorted(
        d["metadata"]["name"]
        for path in tree
        if "kustomization" not in path
        for d in project.documents(f"addons/app/manifests/{path}")
    )


def tar(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in entries:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = tarfile.SYMTYPE, content
            archive.addfile(member, io.BytesIO(content) if member.isreg() else None)
    return buffer.getvalue()


def test_files_and_archives_make_one_addon_offline(project, web):
    (web.folder / "install").write_text(manifest(name="file"))
    (web.folder / "r.tar.gz").write_bytes(
        tar(
            ("r/deploy/kustomization.yaml", b"resources: [../base/a.yaml]"),
            ("r/base/a.yaml", manifest(name="tar").encode()),
            ("r/src/main.go", b"package main"),
            ("r/deploy/link.yaml", "/etc/passwd"),
        )
    )
    with zipfile.ZipFile(web.folder / "z.zip", "w") as archive:
        archive.writestr("b.yaml", manifest(name="zip"))
    tarball = f"{{url: '{web.url}/r.tar.gz', path: r/deploy}}"
    project.app(content=f"manifests: ['{web.url}/install', {tarball}, '{web.url}/z.zip']")
    assert "is not in stackgen.lock" in project.refused()
    project.run("lock")
    shutil.rmtree(web.folder)
    assert objects(project) == ["file", "tar", "zip"]
    assert sorted(path.rpartition("/")[2] for path in project.tree("vendor")) == [
        "a.yaml",
        "b.yaml",
        "install.yaml",
        "kustomization.yaml",
    ]


def test_entries_that_collide(project, web):
    for name in "ab":
        (web.folder / f"{name}.yaml").write_text(manifest())
    project.app(content=f"manifests: ['{web.url}/a.yaml', '{web.url}/b.yaml']")
    project.run("lock")
    assert "ConfigMap app/one appears twice" in project.refused()


def test_vendored_content_is_checked_and_restored(project, web):
    (web.folder / "a.yaml").write_text(manifest())
    project.app(content=f"manifests: ['{web.url}/a.yaml']")
    project.run("lock")
    (file,) = (project.root / "vendor").glob("*/a.yaml")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert objects(project) == ["one"]
    file.write_text(manifest(name="edited"))
    assert "is not what was fetched" in project.refused()
    project.run("lock", "--check", code=1)
    assert "Restored" in project.run("lock").stderr

    (web.folder / "a.yaml").write_text(manifest(name="swapped"))
    project.run("lock", "--check", code=1)
    shutil.rmtree(project.root / "vendor")
    shutil.rmtree(os.environ["STACKGEN_CACHE"])
    assert "it has changed" in project.run("lock", code=4).stderr
    project.run("update")
    assert objects(project) == ["swapped"]


def test_a_stated_checksum(project, web):
    (web.folder / "a.yaml").write_text(manifest())
    project.app(content=f"manifests: [{{url: '{web.url}/a.yaml', sha256: {'a' * 64}}}]")
    project.run("lock", code=4)
    project.edit("stacks/base/stack.yaml", "a" * 64, hashlib.sha256(manifest().encode()).hexdigest())
    project.run("lock")
    assert objects(project) == ["one"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (tar(("../../escape.yaml", b"a")), "leaves its folder"),
        (tar(("/escape.yaml", b"a")), "leaves its folder"),
        (tar(("a.yaml", b"#" * 3_000_000)), "unpacks to more than"),
        (tar(("a.yaml", b"a"))[:30], "not a readable archive"),
        (b"<html>Sign in</html>", "not a Kubernetes object"),
    ],
    ids=["dots", "absolute", "bomb", "cut short", "html"],
)
def test_bad_downloads(project, web, monkeypatch, content, said):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2 << 20)
    (web.folder / "a").write_bytes(content)
    project.app(content=f"manifests: ['{web.url}/a']")
    before = project.tree("..")
    message = project.run("lock", code=2).stderr
    assert said in message and "stack.yaml:4:" in message
    assert {path for path in project.tree("..") if not path.startswith("STACKGEN_CACHE")} == set(before)


@pytest.mark.parametrize("kind", ["oci", "repository", "git"])
def test_a_vendored_chart_needs_only_git(project, request, kind):
    if kind == "oci":
        url = request.getfixturevalue("registry").push_chart("charts", samples.chart())
        chart = f"url: '{url}', version: 1.x"
    elif kind == "repository":
        (charts := request.getfixturevalue("charts")).publish(samples.chart())
        chart = f"url: '{charts.url}', name: app, version: 1.0.0"
    else:
        files.write((upstream := request.getfixturevalue("upstream")).folder / "chart", samples.chart())
        chart = f"url: '{upstream.url}', path: chart, commit: '{upstream.commit()}'"
        upstream.push()
    project.app("vendor: true", content=f"chart: {{{chart}}}")
    project.run("lock")
    project.run("render")
    (release,) = project.documents("addons/app/release.yaml")
    spec = release["spec"]["chart"]["spec"]
    assert spec["sourceRef"]["name"] == "stackgen"
    assert (project.root / spec["chart"] / "templates/configmap.yaml").read_text() == samples.chart()[
        "templates/configmap.yaml"
    ]


def test_a_vendored_source_becomes_manifests(project, registry):
    url = registry.push_artifact(
        "manifests", "v1", {"deploy/a.yaml": samples.config_map("a"), "other/b.yaml": samples.config_map("b")}
    )
    project.app("vendor: true", content=f"source: {{url: '{url}', tag: v1, path: deploy}}")
    project.run("lock")
    assert objects(project) == ["a"]
    assert project.kustomizations()["app"]["metadata"]["annotations"] == {"stackgen/version": "v1"}


def test_mirrors_rewrite_sources_and_images(project, charts, helm, kustomize, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(helm.parent), str(kustomize.parent), os.environ["PATH"]]))
    pod = manifest("Pod", rest="spec: {containers: [{name: a, image: '{{ .Values.image }}'}]}")
    charts.publish({**samples.chart(defaults={"image": "busybox"}), "templates/pod.yaml": pod})
    project.write("stacks/base/pod.yaml", manifest("Pod", "own", rest=POD))
    project.app(
        "manifests: [pod.yaml]\nvalues: {image: 'quay.io/a/b:1'}",
        content=f"chart: {{url: '{charts.url}', name: app, version: 1.0.0}}",
    )
    project.config("mirrors: {docker.io: r.example/hub, ghcr.io: r.example/wrong}")
    project.cluster(f"""
        mirrors:
          {charts.url}: https://r.example/charts
          ghcr.io/acme: r.example/acme
          quay.io: r.example/quay
    """)
    project.cluster("mirrors: !unset", name="open")
    assert "run `stackgen lock`" in project.run("render").stderr
    project.run("lock")
    assert "warning" not in project.run("render").stderr
    repository, release = project.documents("addons/app/release.yaml")
    assert repository["spec"]["url"] == "https://r.example/charts"
    assert {"name": "quay.io/a/b", "newName": "r.example/quay/a/b"} in release["spec"]["postRenderers"][0][
        "kustomize"
    ]["images"]
    assert project.kustomizations()["app"]["spec"]["images"] == [
        {"name": "ghcr.io/acme/b", "newName": "r.example/acme/b"},
        {"name": "nginx", "newName": "r.example/hub/library/nginx"},
    ]
    assert b"r.example" not in b"".join(project.tree("rendered/open").values())


@pytest.mark.parametrize("kind", ["git", "image"])
def test_an_operator_bundle_from_upstream(project, request, kind):
    bundle = {
        path: content.decode()
        for path, content in project.tree(REPO / "tests/compiler/resolve/olm/bundle").items()
    }
    if kind == "git":
        files.write((upstream := request.getfixturevalue("upstream")).folder / "bundle", bundle)
        upstream.commit()
        upstream.push()
        source = f"url: '{upstream.url}', path: bundle, branch: main"
    else:
        url = request.getfixturevalue("registry").push_artifact("bundle", "v1", {**bundle, "etc/other": "x"})
        source = f"url: '{url}', tag: v1"
    project.cluster("provides: [cert-manager]")
    project.app("format: registry-v1", content=f"source: {{{source}}}")
    assert "run `stackgen lock`" in project.refused()
    project.run("lock")
    project.run("render")
    assert {path.split("/")[1] for path in project.tree("vendor")} == {"manifests", "metadata"}
    assert "Deployment" in {data["kind"] for data in project.documents("addons/app/manifests/bundle.yaml")}
    assert "app/release.yaml" not in project.tree("rendered/dev/addons")
