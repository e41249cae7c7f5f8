import os
import shutil

import pytest

from tests.bed import git
from tests.compatibility.stored import RELEASES, restore
from tests.project import Project


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.name)
def release(request):
    """The folder of what one release wrote."""
    return request.param


@pytest.fixture(scope="session")
def restored(release, tmp_path_factory):
    return restore(release, tmp_path_factory.mktemp("restored") / "fleet").root


@pytest.fixture
def fleet(restored, tmp_path, monkeypatch):
    """A checkout of that release's fleet, with a cold cache and none of the user's settings."""
    for name, value in git.environment().items():
        monkeypatch.setenv(name, value)
    for name in ("STACKGEN_CACHE", "DOCKER_CONFIG", "HELM_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    return Project(shutil.copytree(restored, tmp_path / "fleet"))
