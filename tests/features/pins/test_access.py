"""Logins, and registries that make a client work for its answer. A front stands before the real registry."""

import base64
import json
import os
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import pytest

from tests.bed import files, process, samples
from tests.bed.webserver import WebServer

BASIC = "Basic " + base64.b64encode(b"bot:hunter2").decode()
BCRYPT = "bot:$2b$04$45LpT8Q/jb08l4HLRcv/Pel84mX5E20ktpTTAmAOietGTZ.QBDZ2y"  # hunter2


def serve(respond, seen=None):
    """`respond(path, authorization)` gives the status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if seen is not None:
                seen.append((self.path, self.headers["Authorization"]))
            status, headers, body = respond(self.path, self.headers["Authorization"])
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return WebServer(Handler)


def relay(address, path):
    answer = httpx.get(
        f"http://{address}{path}",
        headers={"Accept": "application/vnd.oci.image.manifest.v1+json"},
        trust_env=False,
    )
    return answer.status_code, {}, answer.content


def use(project, host, version="1.x"):
    project.app("vendor: true", content=f"chart: {{url: 'oci://{host}/charts/app', version: {version}}}")


def docker_login(host, auth=BASIC):
    files.write(
        Path(os.environ["DOCKER_CONFIG"]),
        {"config.json": json.dumps({"auths": {host: {"auth": auth.split()[1]}}})},
    )


def secured(registry, tmp_path, **settings):
    """The same storage, behind a second real registry with other settings."""
    address = f"{process.LOOPBACK}:{process.free_port()}"
    storage = {"filesystem": {"rootdirectory": str(registry.folder / "data")}}
    config = {
        "version": "0.1",
        "storage": storage,
        **settings,
        "http": {"addr": address, **settings.get("http", {})},
    }
    files.write(tmp_path, {"secured.yaml": config})
    daemon = process.Daemon(
        ["docker-registry", "serve", tmp_path / "secured.yaml"], tmp_path / "secured.log", {}
    )
    daemon.start()
    daemon.wait_until(lambda: "listening on" in (tmp_path / "secured.log").read_text())
    return address, daemon


@pytest.fixture
def stocked(registry):
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        registry.push_chart("charts", samples.chart(version=version))
    return registry


@pytest.mark.parametrize("store", ["docker", "helm", "helper"])
def test_a_registry_with_a_password(project, stocked, tmp_path, monkeypatch, request, store):
    (tmp_path / "htpasswd").write_text(BCRYPT + "\n")
    host, daemon = secured(
        stocked, tmp_path, auth={"htpasswd": {"realm": "test", "path": str(tmp_path / "htpasswd")}}
    )
    request.addfinalizer(daemon.stop)
    use(project, host)
    assert "log in with docker or helm" in project.run("lock", code=4).stderr
    if store == "docker":
        docker_login(host)
    elif store == "helm":
        login = {"auths": {host: {"username": "bot", "password": "hunter2"}}}
        files.write(Path(os.environ["HELM_CONFIG_HOME"]), {"registry/config.json": json.dumps(login)})
    else:
        files.write(
            Path(os.environ["DOCKER_CONFIG"]), {"config.json": json.dumps({"credHelpers": {host: "test"}})}
        )
        helper = tmp_path / "docker-credential-test"
        helper.write_text(
            f"""#!/bin/sh\n[ "$(cat)" = {host} ] && echo '{{"Username": "bot", "Secret": "hunter2"}}'\n"""
        )
        helper.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "1.2.0" in project.run("lock").stderr
    written = b"".join([*project.tree(".").values(), *project.tree(os.environ["STACKGEN_CACHE"]).values()])
    assert b"hunter2" not in written and BASIC.split()[1].encode() not in written


def test_a_private_ca(project, stocked, tmp_path, monkeypatch, request):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.crt"
    subject = ("-subj", "/CN=test", "-addext", f"subjectAltName=IP:{process.LOOPBACK}")
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        key,
        "-out",
        certificate,
        *subject,
    ]
    subprocess.run(command, check=True, capture_output=True)
    host, daemon = secured(
        stocked, tmp_path, http={"tls": {"certificate": str(certificate), "key": str(key)}}
    )
    request.addfinalizer(daemon.stop)
    use(project, host)
    assert "SSL_CERT_FILE" in project.run("lock", code=4).stderr
    with monkeypatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(certificate))
        project.run("lock")
    files.write(Path(os.environ["DOCKER_CONFIG"]), {f"certs.d/{host}/ca.crt": certificate.read_text()})
    project.run("lock", "--check")


def test_tokens_pages_rate_limits_and_redirects(project, stocked):
    at_storage, limited = [], set()
    with serve(lambda path, _: relay(stocked.address, path), at_storage) as storage:

        def front(path, authorization):
            if path.startswith("/token"):
                good = authorization == BASIC and "repository%3Acharts%2Fapp%3Apull" in path
                return (200, {}, b'{"token": "granted"}') if good else (401, {}, b"")
            if authorization != "Bearer granted":
                return 401, {"WWW-Authenticate": f'Bearer realm="{server.url}/token",service="test"'}, b""
            if path not in limited:
                limited.add(path)
                return 429, {"Retry-After": 0}, b""
            if path.endswith("/tags/list"):
                return 200, {"Link": f'<{path}?last=1.1.0>; rel="next"'}, b'{"tags": ["1.0.0", "1.1.0"]}'
            if "last=" in path:
                return 200, {}, b'{"tags": ["1.2.0"]}'
            return (
                (307, {"Location": storage.url + path}, b"")
                if "/blobs/" in path
                else relay(stocked.address, path)
            )

        with serve(front) as server:
            docker_login(host := server.url.removeprefix("http://"))
            use(project, host)
            assert "1.2.0" in project.run("lock").stderr
    assert [authorization for _, authorization in at_storage] == [None]


def test_a_blob_that_is_not_what_its_digest_says(project, stocked):
    with serve(
        lambda path, _: (200, {}, b"other") if "/blobs/" in path else relay(stocked.address, path)
    ) as server:
        use(project, server.url.removeprefix("http://"))
        assert "does not have the digest" in project.run("lock", code=4).stderr


def test_a_helm_repositorys_login_stays_on_its_host(project, charts):
    charts.publish(samples.chart())
    elsewhere = []
    with serve(lambda path, _: relay(charts.url.removeprefix("http://"), path), elsewhere) as downloads:
        index = (
            (charts.folder / "index.yaml").read_bytes().replace(charts.url.encode(), downloads.url.encode())
        )
        with serve(
            lambda _, authorization: (200, {}, index) if authorization == BASIC else (401, {}, b"")
        ) as server:
            project.app("vendor: true", content=f"chart: {{url: '{server.url}', name: app, version: 1.0.0}}")
            project.run("lock", code=4)
            entry = {"name": "r", "url": server.url + "/", "username": "bot", "password": "hunter2"}
            files.write(
                Path(os.environ["HELM_CONFIG_HOME"]), {"repositories.yaml": {"repositories": [entry]}}
            )
            project.run("lock")
    assert elsewhere == [("/app-1.0.0.tgz", None)]


def test_a_proxy(project, charts, monkeypatch):
    charts.publish(samples.chart())
    seen = []
    with serve(lambda url, _: relay(charts.url.removeprefix("http://"), httpx.URL(url).path), seen) as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        project.app(content=f"chart: {{url: '{charts.url}', name: app, version: 1.x}}")
        project.run("lock")
    assert seen == [(f"{charts.url}/index.yaml", None)]
