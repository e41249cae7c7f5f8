"""Every page opens with an example, and that example runs."""

import pytest

from tests.bed import samples
from tests.bed.fixtures import required
from tests.bed.registry import Registry
from tests.docs import pages
from tests.docs.reader import Reader
from tests.features.importers.flux.repos import Old

MANUAL = [page for page in pages.PAGES if page.startswith("docs/")]
FLEET_URL = "https://git.example.com/acme/fleet.git"
PODINFO_URL = "oci://ghcr.io/stefanprodan/charts/podinfo"


def in_a_new_fleet(reader, request, chart_url=PODINFO_URL):
    """Start where the README says that examples do: in a rendered and committed `stackgen init`."""
    for command in (f"git clone {FLEET_URL}", "cd fleet", "stackgen init"):
        reader.run(command)
    stack = reader.folder / "stacks/base/stack.yaml"
    assert PODINFO_URL in stack.read_text()
    stack.write_text(stack.read_text().replace(PODINFO_URL, chart_url))
    reader.run("git add --all && git commit -m 'Start a fleet' && stackgen render --commit")


def in_an_empty_folder(reader, request):
    assert not any(reader.folder.iterdir())


def in_a_flux_repository(reader, request):
    reader.env["PATH"] = f"{request.getfixturevalue('kustomize').parent}:{reader.env['PATH']}"
    reader.run(f"git clone {FLEET_URL} old")
    old = Old(reader.folder)
    for cluster in ("prod", "staging"):
        old.add(
            "web",
            {"settings.yaml": samples.config_map("web", "default", colour="blue")},
            under=f"clusters/{cluster}",
        )
    reader.run("cd old")


def with_a_registry(reader, request):
    chart = samples.chart() | {"Chart.yaml": {"apiVersion": "v2", "name": "podinfo", "version": "6.9.2"}}
    in_a_new_fleet(reader, request, request.getfixturevalue("registry").push_chart("charts", chart))


STARTS = {
    "docs/tutorial.md": in_an_empty_folder,
    "docs/adopting.md": in_a_flux_repository,
    "docs/pins.md": with_a_registry,
}


@pytest.fixture
def registry(helm, tmp_path_factory):
    with required():
        registry = Registry(tmp_path_factory.mktemp("registry"))
    with registry:
        yield registry


@pytest.mark.parametrize("page", MANUAL)
def test_a_page_opens_with_an_example(page):
    opening = pages.read(page).opening
    assert any(block.commands or block.language == "python" for block in opening), "nothing to run"
    assert opening[0].line <= 10, "too much text comes first"


@pytest.mark.parametrize("page", [page for page in MANUAL if page not in pages.NEED_FLUX])
def test_the_opening_example_runs(page, git_server, tmp_path, request):
    reader = Reader(tmp_path, {FLEET_URL: git_server.create("fleet")}, KUBECONFIG=str(tmp_path / "none"))
    STARTS.get(page, in_a_new_fleet)(reader, request)
    reader.follow_opening(page)
