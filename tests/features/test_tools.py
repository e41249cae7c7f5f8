"""`stackgen tools`, against a mirror of our own. The test bed installs the real pins with the same code."""

import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile

import pytest

from stackgen.adapters.tools import find, kubernetes, pins
from stackgen.adapters.tools.flux import find_flux
from stackgen.features import tools
from stackgen.model.flux_versions import CONTROLLERS, FluxVersion
from tests.bed.fixtures import required
from tests.bed.registry import Registry
from tests.bed.webserver import FileServer


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The file on the mirror, which is pinned as helm."""
    (file := tmp_path / "mirror/any/helm-1-0.tar.bz2").parent.mkdir(parents=True)
    with tarfile.open(file, "w:bz2") as tar:
        script, entry = b"#!/bin/sh\necho pinned\n", tarfile.TarInfo("bin/helm")
        entry.size, entry.mode = len(script), 0o755
        tar.addfile(entry, io.BytesIO(script))
    download = pins.Download(f"any/{file.name}", hashlib.sha256(file.read_bytes()).hexdigest())
    pinned = {
        "helm": pins.Tool("helm", "helm", "1", ("helm",), "deep", (download,)),
        "rare": pins.Tool("rare", "rare", "2", ("rare",), "other", ()),
    }
    for module in (find, kubernetes, tools):
        monkeypatch.setattr(module, "pinned_tools", lambda: pinned)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("STACKGEN_TOOLS", str(tmp_path / "tools"))
    with FileServer(tmp_path / "mirror") as server:
        monkeypatch.setenv("STACKGEN_TOOLS_MIRROR", server.url)
        yield file


def test_it_is_installed_once_repaired_and_preferred(helm, project, package, monkeypatch):
    monkeypatch.setenv("PATH", str(helm.parent))
    assert "from PATH" in project.run("tools", "list").stdout
    assert "Installed helm 1." in project.run("tools", "install").stderr
    assert "helm 1 is there." in project.run("tools", "install", "helm").stderr
    find.find_program("helm").write_text("damaged")
    (program,) = project.json("tools", "install")["programs"]
    assert program["installed"] and program["path"] == str(find.find_program("helm"))
    assert subprocess.check_output([program["path"]]) == b"pinned\n"


def test_other_bytes_are_not_installed(project, package, tmp_path):
    package.write_bytes(package.read_bytes() + b"\0")
    assert "has the checksum" in project.run("tools", "install", code=4).stderr
    assert not list((tmp_path / "tools").iterdir())


def test_what_cannot_be_installed(project, package):
    assert "did you mean 'helm'?" in project.run("tools", "install", "hlem", code=2).stderr
    assert "can't find rare 2 for" in project.run("tools", "install", "other", code=4).stderr


def test_a_platform_without_pins_goes_by_the_index(project, package):
    (folder := package.parent.with_name(pins.this_platform())).mkdir()
    with tarfile.open(file := folder / "rare-2-0.tar.bz2", "w:bz2") as tar:
        (entry := tarfile.TarInfo("bin/rare")).mode = 0o755
        tar.addfile(entry)
    record = {"name": "rare", "version": "2", "build": "0", "build_number": 0, "subdir": folder.name}
    record["sha256"] = hashlib.sha256(file.read_bytes()).hexdigest()
    (folder / "repodata.json").write_text(json.dumps({"packages": {file.name: record}}))
    folder.with_name("noarch").mkdir()
    (folder.with_name("noarch") / "repodata.json").write_text('{"packages": {}}')
    assert project.json("tools", "install", "other")["programs"][0]["installed"]


class FluxMirror:
    """A release's manifest on a web server, and the images that it names in a real registry."""

    def __init__(self, folder, registry, crds):
        self.file, self.registry = folder / "v2.9.4/install.yaml", registry
        self.file.parent.mkdir(parents=True)
        deployments = [
            {
                "kind": "Deployment",
                "metadata": {"name": name},
                "spec": {"template": {"spec": {"containers": [{"image": f"{registry.address}/{name}:v1"}]}}},
            }
            for name in CONTROLLERS
        ]
        crd = next(crds.glob("*_kustomizations.yaml")).read_text()
        self.file.write_text("\n---\n".join([crd, *map(json.dumps, deployments)]))
        self.push("first")

    def push(self, edition):
        own = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
        for name in CONTROLLERS:
            variants = {
                architecture: [{"etc/os-release": b"base"}, {f"usr/local/bin/{name}": script.encode()}]
                for architecture, script in {"s390x": "wrong", own: f"#!/bin/sh\necho {edition}\n"}.items()
            }
            self.registry.push_images(name, "v1", variants)


@pytest.fixture
def flux_mirror(tmp_path, monkeypatch, flux_crds):
    with required():
        registry = Registry(tmp_path / "registry")
    (tmp_path / "releases").mkdir()
    with registry, FileServer(tmp_path / "releases") as server:
        monkeypatch.setenv("STACKGEN_FLUX_MIRROR", server.url)
        monkeypatch.setenv("STACKGEN_TOOLS", str(tmp_path / "tools"))
        for name in ("FLUX_BIN", "FLUX_CRDS"):
            monkeypatch.delenv(name, raising=False)
        yield FluxMirror(tmp_path / "releases", registry, flux_crds)


def test_flux_comes_out_of_its_images_and_keeps_to_the_first_digests(project, flux_mirror):
    def edition():
        return subprocess.check_output([found.folder / "helm-controller"])

    assert "Installed Flux 2.9.4." in project.run("tools", "install", "flux-2.9").stderr
    found = find_flux(FluxVersion((2, 8)))
    assert (found.version, edition()) == ("2.9.4", b"first\n")
    assert [crd["spec"]["names"]["kind"] for crd in found.crds()] == ["Kustomization"]
    assert "Flux 2.9.4 is there." in project.run("tools", "install", "flux-2.9.4").stderr

    flux_mirror.push("moved")
    (found.folder / "helm-controller").write_text("damaged")
    project.run("tools", "install", "flux-2.9")
    assert edition() == b"first\n"

    (found.folder / "helm-controller").unlink()
    flux_mirror.file.write_text(flux_mirror.file.read_text() + "\n")
    assert "it was not installed" in project.run("tools", "install", "flux-2.9", code=4).stderr
    assert "install.yaml" in project.run("tools", "install", "flux-2.8", code=4).stderr


def test_rehearse_takes_what_the_fleet_runs(project, flux_mirror, monkeypatch):
    monkeypatch.setattr(tools, "install", lambda tool, folder: True)  # the bed installs these pins for real
    project.cluster("kubernetes: 1.33.9")
    project.cluster("kubernetes: '1.99'", name="ahead")
    said = project.run("tools", "install", "rehearse").stderr
    assert "Kubernetes 1.34.3 is the nearest to 1.99" in said and "Installed Flux 2.9.4." in said
    assert re.findall(r"Installed kubernetes (\S+)\.", said) == ["1.34.3", "1.33.4"]


def test_rehearsals_need_linux(project, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    for command in (["tools", "install", "rehearse"], ["rehearse"]):
        assert "only on Linux" in project.run(*command, code=4).stderr
