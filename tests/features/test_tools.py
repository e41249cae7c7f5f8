"""`stackgen tools`, against a mirror of our own. The test bed installs the real pins with the same code."""

import hashlib
import io
import json
import subprocess
import tarfile

import pytest

from stackgen.adapters.tools import find, pins
from stackgen.features import tools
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
    for module in (find, tools):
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
