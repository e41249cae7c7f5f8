"""Real Flux, and a site of its own for each test, so that tests can share a cluster."""

import os
import secrets
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from tests.bed import gates, git
from tests.bed.cluster import Cluster
from tests.bed.controllers import Controllers
from tests.bed.fixtures import required
from tests.bed.fleet import Fleet
from tests.bed.gitserver import GitServer
from tests.bed.helm import HelmRepository
from tests.bed.process import LOOPBACK
from tests.bed.registry import Registry
from tests.bed.site import Site

# The address at which the controllers reach this machine. Pods in kind can't use loopback.
HOST = os.environ.get("E2E_HOST") or LOOPBACK


@pytest.fixture(scope="session")
def flux(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """A cluster on which Flux runs."""
    folder = tmp_path_factory.mktemp("flux")
    if kubeconfig := os.environ.get("E2E_KUBECONFIG"):
        with required():
            cluster = Cluster(Path(kubeconfig).resolve(), folder)
        running = closing(cluster)
    elif binaries := os.environ.get("FLUX_BIN"):
        cluster = request.getfixturevalue("apiserver")
        with required():
            running = Controllers(Path(binaries), cluster, folder)
    else:
        pytest.skip("no real Flux: set FLUX_BIN or E2E_KUBECONFIG (see CONTRIBUTING.md)")
    with running:
        gates.install(cluster)
        yield cluster


@pytest.fixture
def git_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[GitServer]:
    with GitServer(tmp_path_factory.mktemp("git"), HOST) as server:
        yield server


@pytest.fixture
def helm_repository(helm: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[HelmRepository]:
    with HelmRepository(tmp_path_factory.mktemp("charts"), HOST) as repository:
        yield repository


@pytest.fixture
def registry(helm: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Registry]:
    with required():
        registry = Registry(tmp_path_factory.mktemp("registry"), HOST)
    with registry:
        yield registry


@pytest.fixture
def upstream(git_server: GitServer, tmp_path: Path) -> git.Checkout:
    """Somebody else's git repo."""
    return git.Checkout.init(tmp_path / "upstream", git_server.create("upstream"))


@pytest.fixture
def site(flux: Cluster, git_server: GitServer, tmp_path: Path) -> Iterator[Site]:
    suffix = secrets.token_hex(4)
    fleet = Fleet(git.Checkout.init(tmp_path / "fleet", git_server.create("fleet")), f"flux-{suffix}")
    with closing(Site(flux, fleet, f"apps-{suffix}")) as site:
        yield site


@pytest.fixture
def fleet(site: Site) -> Fleet:
    return site.fleet


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Function) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show what Flux says beside a failure."""
    report = yield
    if report.when == "call" and report.failed and (site := item.funcargs.get("site")):
        try:
            report.sections.append(("Flux objects", site.describe()))
        except Exception as error:  # A dead cluster must not take the whole report with it.
            report.sections.append(("Flux objects", f"unreadable: {error}"))
    return report
