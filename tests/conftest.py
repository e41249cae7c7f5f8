import math
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.project import FLEETS, Project

pytest_plugins = ["tests.bed.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """No test reads or fills the user's cache."""
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def no_progress(monkeypatch):
    """What a command prints doesn't depend on how busy the machine is."""
    monkeypatch.setattr("stackgen.cli.console.QUIET_SECONDS", math.inf)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A fleet with one cluster, `dev`, that runs the stack `base`."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Project.start(tmp_path / "fleet")


@pytest.fixture
def copy_of(tmp_path):
    """Renders a copy of one of FLEETS."""

    def render(name):
        source = FLEETS[name]
        project = Project(tmp_path / name)
        for part in ("stackgen.yaml", "stacks", "inventory", "shared"):
            for file in filter(Path.is_file, [source / part, *(source / part).rglob("*")]):
                project.write(file.relative_to(source), file.read_bytes())
        assert "warning" not in project.run("render").stderr
        return project

    return render
