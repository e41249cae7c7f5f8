import os

import pytest

from tests.features.importers.flux.repos import Old


@pytest.fixture(scope="module", autouse=True)
def real_kustomize(kustomize):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{kustomize.parent}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        yield


@pytest.fixture
def old(tmp_path):
    return Old(tmp_path)
