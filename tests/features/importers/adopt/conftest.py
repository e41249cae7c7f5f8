import pytest

from stackgen.deep.tools.runner import Runner
from stackgen.features.importers.flux import repository
from tests.features.importers.adopt.played import Played
from tests.features.importers.flux.conftest import real_kustomize

__all__ = ["real_kustomize"]


@pytest.fixture(autouse=True)
def one_cache(tmp_path, monkeypatch):
    """Each run builds mostly what the last one did."""
    runner = Runner(tmp_path / "cache")
    monkeypatch.setattr(repository, "Runner", lambda _: runner)


@pytest.fixture
def site(apiserver, tmp_path):
    played = Played(apiserver, tmp_path)
    yield played
    apiserver.delete_all("Kustomization", played.home)
