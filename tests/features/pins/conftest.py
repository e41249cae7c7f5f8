import pytest

from tests.bed import git
from tests.bed.fixtures import required
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry
from tests.bed.webserver import FileServer


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    """None of the user's cache or logins."""
    for variable in ("STACKGEN_CACHE", "DOCKER_CONFIG", "HELM_CONFIG_HOME"):
        (tmp_path / variable).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / variable))
    for variable in ("HELM_REGISTRY_CONFIG", "HELM_REPOSITORY_CONFIG"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def registry(helm, tmp_path_factory):
    with required():
        registry = Registry(folder := tmp_path_factory.mktemp("registry"))
    registry.folder = folder
    with registry:
        yield registry


@pytest.fixture
def charts(helm, tmp_path_factory):
    with HelmRepository(tmp_path_factory.mktemp("charts")) as repository:
        yield repository


@pytest.fixture
def web(tmp_path_factory):
    with FileServer(tmp_path_factory.mktemp("web")) as server:
        yield server


@pytest.fixture
def upstream(git_server, tmp_path):
    return git.Checkout.init(tmp_path / "upstream", git_server.create("upstream"))
