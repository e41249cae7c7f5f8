"""Clusters that can't be read, and the ways to sign in to those that can."""

import base64
import json
import os
import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest

from stackgen.adapters.kube import connection
from tests.bed import process
from tests.bed.apiserver import ApiServer
from tests.bed.fleet import STACKGEN
from tests.bed.process import LOOPBACK
from tests.bed.stage import access, write_kubeconfig
from tests.bed.webserver import WebServer

TOKEN = "s3cr3t-t0ken"


def plugin(script, **env):
    given = [{"name": name, "value": value} for name, value in env.items()]
    api = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": api, "command": "sh", "args": ["-c", script], "env": given}}


def serving(answer):
    """A server that calls `answer` with each request, for a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self)
            self.send_response(status)
            self.end_headers()
            with suppress(OSError):
                for chunk in [body.encode()] if isinstance(body, str) else body:
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    return WebServer(Handler)


def trickle(done):
    while not done.wait(0.2):
        yield b" "


def test_each_failure_has_its_own_message_while_the_others_finish(
    project, stage, apiserver, kubeconfig, tmp_path
):
    real = access(apiserver)[0]
    apiserver.kubectl("create", "serviceaccount", "nobody", check=False)
    nobody = apiserver.kubectl("create", "token", "nobody").stdout.strip()
    with ExitStack() as stack:
        done = threading.Event()
        stack.callback(done.set)
        silent = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        bare = stack.enter_context(ApiServer(tmp_path / "bare"))

        def fake(answer):
            return {"server": stack.enter_context(serving(answer)).url}, {"token": TOKEN}

        def at(port):
            return {**real, "server": f"https://{LOOPBACK}:{port}"}, {"token": TOKEN}

        echo = fake(lambda request: (500, json.dumps({"message": f"got {request.headers['Authorization']}"})))
        failing = plugin('echo "login expired for $KEY" >&2; exit 7', KEY=TOKEN)
        cases = {
            "down": (at(process.free_port()), "ConnectionFailed", "refused"),
            "hanging": (at(silent.getsockname()[1]), "Timeout", "did not answer"),
            "trickling": (fake(lambda _: (200, trickle(done))), "Timeout", "did not answer"),
            "expired": (access(apiserver, TOKEN), "Unauthorized", "401"),
            "denied": (access(apiserver, nobody), "Forbidden", "kustomizations.kustomize.toolkit.fluxcd.io"),
            "bare": (access(bare), "FluxNotInstalled", "does not serve kustomizations"),
            "impostor": (({**real, "server": bare.url}, {"token": TOKEN}), "TLSFailed", "certificate"),
            "unknown": (None, "UnknownContext", "no context 'unknown'"),
            "echo": (echo, "ServerError", "500"),
            "website": (fake(lambda _: (200, "<html>")), "ServerError", "no list"),
            "nonsense": (fake(lambda _: (200, '{"items": [1]}')), "BadResponse", "not Flux's"),
            "no-file": ((real, {"tokenFile": "absent"}), "BadKubeconfig", "can't be loaded"),
            "plugin-fails": ((real, failing), "CredentialPluginFailed", "exited 7: login expired"),
            "plugin-babbles": ((real, plugin(f"echo {TOKEN}")), "CredentialPluginFailed", "no credentials"),
            "plugin-absent": ((real, {"exec": {"command": "./no"}}), "CredentialPluginFailed", "can't run"),
            "plugin-hangs": ((real, plugin("sleep 900")), "CredentialPluginTimeout", "timed out"),
        }
        contexts = {name: case[0] for name, case in cases.items() if case[0]}
        write_kubeconfig(kubeconfig, {"dev": access(apiserver), **contexts})
        for name in cases:
            project.cluster(name=name)
        project.run("render")

        def stackgen(*arguments):
            done = process.run(STACKGEN, *arguments, cwd=project.root, check=False)
            for secret in (TOKEN, nobody, apiserver.token, bare.token, "Traceback"):
                assert secret not in done.stdout + done.stderr
            return done

        # It is --timeout that ends the run; the hanging ones would outlast the test.
        result = stackgen("verify", "-o", "json", "--timeout=6s", "--request-timeout=1h")
        for arguments in (["verify"], ["verify", "-o", "junit"], ["report", "-"]):
            assert "Unauthorized" in stackgen(*arguments, "--request-timeout=2s").stdout

    clusters = {cluster["name"]: cluster for cluster in json.loads(result.stdout)["clusters"]}
    assert (result.returncode, clusters.pop("dev")["state"]) == (1, "ready")
    assert {name: c["reason"] for name, c in clusters.items()} == {name: c[1] for name, c in cases.items()}
    for name, cluster in clusters.items():
        assert cases[name][2] in cluster["message"] and cluster["hint"]
        states = {part["state"] for part in (cluster, *cluster["addons"])}
        assert states == {"missing" if name == "bare" else "unreachable"}


def test_a_plugin_and_an_inline_authority(stage, apiserver, kubeconfig, verdict):
    cluster = {
        "server": apiserver.url,
        "certificate-authority-data": base64.b64encode(apiserver.ca_file.read_bytes()).decode(),
    }
    answer = json.dumps({"kind": "ExecCredential", "status": {"token": apiserver.token}})
    write_kubeconfig(kubeconfig, {"dev": (cluster, plugin('echo "$ANSWER"', ANSWER=answer))})
    assert verdict().brief == "ready"


def test_a_token_file_beside_the_kubeconfig(stage, apiserver, kubeconfig, verdict):
    kubeconfig.with_name("token").write_text(apiserver.token + "\n")
    write_kubeconfig(kubeconfig, {"dev": (access(apiserver)[0], {"tokenFile": "token"})})
    assert verdict().brief == "ready"


def test_two_files_that_disagree_on_a_user(stage, apiserver, kubeconfig, verdict, monkeypatch):
    first = kubeconfig.with_name("first")
    first.write_text(json.dumps({"users": [{"name": "dev", "user": {"token": TOKEN}}]}))
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(map(str, [first, first.with_name("absent"), kubeconfig]))
    )
    assert "both define the user 'dev'" in verdict()["message"]


@pytest.mark.parametrize("line", ["token: 'X", "token: X: y", "token: *X", "{token: X, token: X}"])
def test_a_broken_kubeconfig_is_not_quoted(project, kubeconfig, line):
    project.run("render")
    kubeconfig.write_text(f"users:\n- name: dev\n  user:\n    {line.replace('X', TOKEN)}\n")
    output = project.run("verify", code=2).output
    assert "kubeconfig:" in output and TOKEN not in output


@pytest.mark.parametrize("expires", [False, True])
def test_lists_are_paged(stage, apiserver, kubeconfig, verdict, monkeypatch, expires):
    monkeypatch.setattr(connection, "PAGE", 2)
    sizes, expiries = [], [(410, "{}")] * expires

    def relay(request):
        if "continue" in parse_qs(urlsplit(request.path).query) and expiries:
            return expiries.pop()
        response = apiserver.client.get(request.path)
        sizes.append(len(response.json()["items"]))
        return response.status_code, response.text

    with serving(relay) as server:
        write_kubeconfig(kubeconfig, {"dev": ({"server": server.url}, {})})
        assert verdict().brief == "ready"
    assert max(sizes) == 2 and not expiries
