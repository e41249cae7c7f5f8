"""The bed does what other suites rely on."""

import os
from pathlib import Path

import httpx
import pytest
import yaml

from tests.bed import cache, crds, fixtures, git, process, tools
from tests.bed.apiserver import ApiServer
from tests.bed.errors import Unavailable
from tests.bed.gitserver import GitServer
from tests.bed.webserver import FileServer


def test_programs_have_their_pinned_versions(kustomize: Path, helm: Path) -> None:
    for program in (kustomize, helm):
        assert tools.TOOLS[program.name].version in process.run(program, "version").stdout


def test_the_api_server_knows_flux_and_enforces_rbac(apiserver: ApiServer) -> None:
    path = "/apis/helm.toolkit.fluxcd.io/v2/helmreleases"
    apiserver.kubectl("create", "serviceaccount", "nobody")
    token = apiserver.kubectl("create", "token", "nobody").stdout.strip()

    assert apiserver.client.get(path).status_code == 200
    assert apiserver.client.get(path, headers={"Authorization": f"Bearer {token}"}).status_code == 403
    assert apiserver.client.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_a_second_api_server_keeps_its_own_data_over_a_restart(apiserver: ApiServer, tmp_path: Path) -> None:
    path = "/api/v1/namespaces/kept"
    with ApiServer(tmp_path) as second:
        second.kubectl("create", "namespace", "kept")
        second.stop()
        with pytest.raises(httpx.TransportError):
            second.client.get(path)
        second.start()

        assert second.client.get(path).status_code == 200
    assert apiserver.client.get(path).status_code == 404


def test_the_git_server_takes_a_large_push_and_serves_a_shallow_clone(
    git_server: GitServer, tmp_path: Path
) -> None:
    checkout = git.Checkout.init(tmp_path / "a", git_server.create("repo"))
    content = os.urandom(2_000_000)  # Above git's post buffer, so it is sent in chunks.
    (checkout.folder / "file").write_bytes(content)
    checkout.commit()
    checkout.push()

    git.run(tmp_path, "clone", "--depth=1", checkout.url, "b")

    assert (tmp_path / "b/file").read_bytes() == content


def test_only_flux_crds_are_kept_from_a_release(flux_crds: Path, tmp_path: Path) -> None:
    files = sorted(flux_crds.glob("*.yaml"))
    documents = [{"kind": "Namespace"}, *(yaml.safe_load(file.read_bytes()) for file in files)]
    (tmp_path / "install.yaml").write_text(yaml.safe_dump_all(documents))
    (kept := tmp_path / "kept").mkdir()

    with FileServer(tmp_path) as server:
        crds.download(f"{server.url}/install.yaml", kept)
        with pytest.raises(Unavailable, match="set FLUX_CRDS"):
            crds.download(f"{server.url}/absent.yaml", kept)

    assert sorted(file.name for file in kept.iterdir()) == [file.name for file in files]


def test_an_interrupted_download_is_redone_once(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def interrupted(folder: Path) -> None:
        (folder / "half").touch()
        raise Unavailable("no network")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Unavailable):
        cache.folder("part", interrupted)
    cache.folder("part", lambda folder: (folder / "whole").touch())

    assert [file.name for file in cache.folder("part", interrupted).glob("[!.]*")] == ["whole"]


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_part_skips_except_in_ci(
    ci: str, outcome: type[BaseException], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CI", ci)

    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as caught, fixtures.required():
        raise Unavailable("no helm")

    assert (caught.type, str(caught.value)) == (outcome, "no helm")
