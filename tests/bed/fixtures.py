"""The bed as a pytest plugin."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.bed import crds, tools
from tests.bed.apiserver import ApiServer
from tests.bed.browser import Browser
from tests.bed.errors import Unavailable
from tests.bed.gitserver import GitServer
from tests.bed.prometheus import Prometheus


@contextmanager
def required() -> Iterator[None]:
    """Skip the test when a real part can't be had, except in CI, where that is a failure."""
    try:
        yield
    except Unavailable as reason:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            raise pytest.fail.Exception(str(reason), pytrace=False) from None
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def kustomize() -> Path:
    with required():
        return tools.find("kustomize")


@pytest.fixture(scope="session")
def helm() -> Path:
    with required():
        return tools.find("helm")


@pytest.fixture(scope="session")
def kubectl() -> Path:
    with required():
        return tools.find("kubectl")


@pytest.fixture(scope="session")
def promtool() -> Path:
    with required():
        if not (program := shutil.which("promtool")):
            raise Unavailable("promtool is not on PATH; it comes with Prometheus")
    return Path(program)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Prometheus]:
    with required():
        server = Prometheus(tmp_path_factory.mktemp("prometheus"))
    with server:
        yield server


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with required():
        chromium = Browser(tmp_path_factory.mktemp("browser"))
    with chromium:
        yield chromium


@pytest.fixture(scope="session")
def flux_crds() -> Path:
    with required():
        return crds.find()


@pytest.fixture(scope="session")
def apiserver(flux_crds: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[ApiServer]:
    """An API server with Flux's CRDs, shared by the tests of one worker."""
    with required():
        server = ApiServer(tmp_path_factory.mktemp("apiserver"), flux_crds)
    with server:
        yield server


@pytest.fixture
def git_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[GitServer]:
    with GitServer(tmp_path_factory.mktemp("git")) as server:
        yield server
