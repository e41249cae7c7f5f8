"""`stackgen mirror`, between two real registries."""

import json
import os

import httpx
import pytest

from stackgen.adapters.remote.pushing import WritableRegistry
from stackgen.adapters.remote.web import Web
from stackgen.base import limits
from stackgen.model.artifact import MANIFEST, Manifest, output_artifact, signature_tag
from tests.bed.registry import Registry
from tests.features.deep.charts import chart, pod
from tests.project import Project

INDEX = "application/vnd.oci.image.index.v1+json"


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "mirror").mkdir()
    with Registry(tmp_path / "mirror") as started:
        yield started


def push_image(address, name, tag, text):
    """Pushes a signed image for two platforms, and returns its digest."""
    target, parts = WritableRegistry(Web(), f"{address}/{name}", insecure=True), []
    for architecture in ("amd64", "arm64"):
        target.upload(image := output_artifact({architecture: text.encode() + os.urandom(200_000)}, {}))
        descriptor = {
            "mediaType": MANIFEST,
            "digest": image.manifest.digest,
            "size": len(image.manifest.content),
        }
        parts.append(descriptor | {"platform": {"os": "linux", "architecture": architecture}})
    index = Manifest(json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": parts}).encode(), INDEX)
    target.put_manifest(index, tag)
    target.upload(signature := output_artifact({"signature": b"x"}, {}))
    target.put_manifest(signature.manifest, signature_tag(index.digest))
    return index.digest


def digest(registry, name, tag):
    url, accept = f"http://{registry.address}/v2/{name}/manifests/{tag}", f"{MANIFEST}, {INDEX}"
    return httpx.get(url, headers={"Accept": accept}, trust_env=False).headers.get("Docker-Content-Digest")


@pytest.fixture
def fleet(project, registry, mirror):
    project.image = push_image(registry.address, "web", "1.0", "one")
    tree = {
        "Chart.yaml": chart()["Chart.yaml"],
        "templates/pod.yaml": pod("web", f"{registry.address}/web:1.0"),
    }
    url = registry.push_chart("charts", tree)
    project.config(f"mirrors: {{'{registry.address}': '{mirror.address}/up'}}")
    project.app(content=f"chart: {{url: '{url}', version: 1.0.0}}")
    project.run("lock")
    return project


def statuses(project, *arguments, code=0):
    items = json.loads(project.run("mirror", *arguments, "-o", "json", code=code).stdout)["items"]
    return {item["reference"].partition("/up/")[2].partition("@")[0]: item["status"] for item in items}


def is_whole(fleet, registry, mirror):
    named = (("charts/app", "1.0.0"), ("web", "1.0"), ("web", signature_tag(fleet.image)))
    wanted = [digest(registry, name, tag) for name, tag in named]
    return all(wanted) and wanted == [digest(mirror, f"up/{name}", tag) for name, tag in named]


def test_charts_and_images_arrive_with_their_digests(fleet, registry, mirror, monkeypatch):
    assert statuses(fleet, "--check", code=1) == {"charts/app:1.0.0": "missing", "web:1.0": "missing"}
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 100_000)  # layers are bigger, and never held in memory
    assert set(statuses(fleet).values()) == {"copied"} and is_whole(fleet, registry, mirror)
    assert fleet.run("mirror", "--check").stderr == "2 present.\n"

    push_image(registry.address, "web", "1.0", "published again")
    assert set(statuses(fleet).values()) == {"present"} and digest(mirror, "up/web", "1.0") == fleet.image


def test_through_an_archive(fleet, registry, mirror, tmp_path):
    fleet.run("mirror", "--to-archive", archive := tmp_path / "fleet.tar")
    assert not digest(mirror, "up/web", "1.0")
    (tmp_path / "inside").mkdir()
    inside = Project(tmp_path / "inside")
    missing = {"charts/app:1.0.0": "missing", "web:1.0": "missing"}
    assert statuses(inside, "--from-archive", archive, "--check", code=1) == missing

    (cut := tmp_path / "cut.tar").write_bytes(archive.read_bytes()[:300_000])
    assert "use a whole file" in inside.run("mirror", "--from-archive", cut, code=2).stderr
    inside.run("mirror", "--from-archive", archive)
    assert is_whole(fleet, registry, mirror)
    fleet.run("mirror", "--check")


def test_a_channels_target_is_mirrored_before_it_rolls_out(fleet, registry):
    fleet.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    registry.push_chart("charts", {"Chart.yaml": chart(version="2.0.0")["Chart.yaml"]})
    for version in ("1.0.0", "2.0.0"):
        fleet.edit("stacks/base/stack.yaml", "1.0.0", version)
        fleet.run("release", "base", version)
        fleet.run("promote", "base", version, "--channel", "stable")
    assert statuses(fleet).keys() == {"charts/app:1.0.0", "charts/app:2.0.0", "web:1.0"}


def test_what_upstream_lacks_fails_and_stops_nothing_else(fleet, registry):
    fleet.write("stacks/base/pod.yaml", json.dumps(pod("other", f"{registry.address}/typo:1")))
    fleet.edit("stacks/base/stack.yaml", "namespace: app", "namespace: app\n    manifests: [pod.yaml]")
    assert statuses(fleet, code=4) == {"charts/app:1.0.0": "copied", "typo:1": "failed", "web:1.0": "copied"}


def test_a_helm_repository_is_checked_and_not_copied(project, helm_repository, mirror):
    helm_repository.publish({"Chart.yaml": chart()["Chart.yaml"]})
    project.config(f"mirrors: {{'{helm_repository.url}': 'http://{mirror.address}/charts'}}")
    project.app(content=f"chart: {{url: '{helm_repository.url}', name: app, version: 1.0.0}}")
    project.run("lock")
    assert "`vendor: true`" in project.run("mirror", code=1).stdout
