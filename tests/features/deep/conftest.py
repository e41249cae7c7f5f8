import os
import shlex

import pytest

from tests.bed import files, git
from tests.bed.fixtures import required
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry


class Programs:
    """The real helm and kustomize, behind scripts that log each run."""

    def __init__(self, folder, real):
        self.folder = folder
        folder.mkdir()
        for program in real:
            script = folder / program.name
            log, target = (shlex.quote(str(path)) for path in (folder / "log", program))
            script.write_text(f'#!/bin/sh\necho {program.name} >> {log}\nexec {target} "$@"\n')
            script.chmod(0o755)
        (folder / "log").touch()

    def runs(self, name):
        return (self.folder / "log").read_text().split().count(name)


@pytest.fixture
def programs(tmp_path, monkeypatch, helm, kustomize):
    found = Programs(tmp_path / "bin", (helm, kustomize))
    monkeypatch.setenv("PATH", f"{found.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    return found


@pytest.fixture
def project(project, programs):
    project.cluster("kubernetes: '1.34'")
    return project


@pytest.fixture
def helm_repository(tmp_path):
    (tmp_path / "charts").mkdir()
    with HelmRepository(tmp_path / "charts") as repository:
        yield repository


@pytest.fixture
def registry(tmp_path):
    with required():
        server = Registry(tmp_path / "registry")
    with server:
        yield server


@pytest.fixture
def publish(git_server, tmp_path):
    """Pushes files under a tag, and returns the repository's URL."""
    checkout = git.Checkout.init(tmp_path / "upstream", git_server.create("upstream"))

    def push(tag, tree):
        files.write(checkout.folder, tree)
        checkout.commit()
        checkout.git("tag", tag)
        checkout.push()
        return checkout.url

    return push
