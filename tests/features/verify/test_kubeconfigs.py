"""`verify` reaches a cluster with just the kubeconfigs that kubectl does, on every supported Python."""

import base64
import json
import os
import time
from contextlib import ExitStack
from itertools import count
from urllib.parse import quote

import pytest
import yaml

from tests.bed import process, pythons
from tests.bed.fixtures import required
from tests.bed.process import LOOPBACK
from tests.bed.stage import write_kubeconfig
from tests.features.verify import gateways
from tests.features.verify.gateways import Issuer, certificate, jwt

TOKEN = jwt(int(time.time()) + 86400)
NAME = "cluster.invalid"  # which only the proxy can find
PASSWORD = "p@ss:w0rd"
LEAF = f"subjectAltName=IP:{LOOPBACK},DNS:{NAME}"
CA = "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"
NO_IDENTIFIERS = "subjectKeyIdentifier=none", "authorityKeyIdentifier=none"
LIST = "/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations"


class Bench:
    """Makes each case's servers. A gateway checks the token, and passes the request to the API server."""

    def __init__(self, folder, apiserver, stack):
        self.folder, self.apiserver, self.stack = folder, apiserver, stack
        self.ca = certificate(folder, "ca", CA)
        self.leaf = certificate(folder, "leaf", [LEAF], self.ca)
        self.numbers = count()
        self.issuers = []

    def gateway(self, leaf=None, clients=None, first=(), headers=None, prefix=""):
        """Returns the port of a gateway that gives the `first` answers before it relays.

        It asks for the token and these `headers`, each with all its values.
        """
        first = list(first)
        wanted = ({} if clients else {"Authorization": [f"Bearer {TOKEN}"]}) | (headers or {})

        def answer(request):
            if first:
                return first.pop()
            if any(request.headers.get_all(name) != values for name, values in wanted.items()):
                return 401, {}, "{}"
            if not request.path.startswith(f"{prefix}/api"):
                return 400, {}, "{}"
            response = self.apiserver.client.get(request.path.removeprefix(prefix))
            return response.status_code, {}, response.text

        return self.stack.enter_context(gateways.https(leaf or self.leaf, answer, clients))

    def cluster(self, ca=None, **options):
        server = f"https://{LOOPBACK}:{self.gateway(**options)}{options.get('prefix', '')}"
        return {"server": server, "certificate-authority": str(ca or self.ca)}

    def proxy(self, scheme, password=None):
        """Returns the URL of a proxy to a gateway. Given a `password`, the proxy wants PASSWORD."""
        login, leaf = f"me:{PASSWORD}".encode() if password else b"", self.leaf if scheme == "https" else None
        port = self.stack.enter_context(gateways.proxy(self.gateway(), login, leaf))
        return f"{scheme}://{f'me:{quote(password)}@' if password else ''}{LOOPBACK}:{port}"

    def far(self, **fields):
        return {"server": f"https://{NAME}", "certificate-authority": str(self.ca), **fields}

    def plugin(self, *tokens, given=""):
        """Returns a user whose plugin gives these tokens or statuses in turn, and then the last again.

        It fails unless its request holds the text `given`.
        """
        file, api = self.folder / f"tokens-{next(self.numbers)}", "client.authentication.k8s.io/v1"
        statuses = ({"token": each} if isinstance(each, str) else each for each in tokens)
        answers = ({"apiVersion": api, "kind": "ExecCredential", "status": each} for each in statuses)
        file.write_text("".join(f"{json.dumps(answer)}\n" for answer in answers))
        script = (
            'case "$KUBERNETES_EXEC_INFO" in *"$1"*) ;; *) exit 1;; esac; '
            'head -n 1 "$0"; [ $(wc -l < "$0") -lt 2 ] || { tail -n +2 "$0" > "$0.rest"; mv "$0.rest" "$0"; }'
        )
        return {
            "exec": {
                "apiVersion": api,
                "command": "sh",
                "args": ["-c", script, str(file), given],
                "env": None,
                "provideClusterInfo": bool(given),
                "interactiveMode": "Never",
            }
        }

    def oidc(self, **config):
        self.issuers.append(issuer := Issuer(TOKEN))
        url = f"https://{LOOPBACK}:{self.stack.enter_context(gateways.https(self.leaf, issuer))}"
        given = {"idp-issuer-url": url, "idp-certificate-authority": str(self.ca), "client-id": "cli"}
        return {"auth-provider": {"name": "oidc", "config": given | {"refresh-token": "first"} | config}}


def inline(path):
    return base64.b64encode(path.read_bytes()).decode()


def cases(bench):
    """Returns each case's cluster and user. The name of one that must fail starts with `no-`."""
    user, folder = {"token": TOKEN}, bench.folder
    old = certificate(folder, "old", ["basicConstraints=CA:TRUE", *NO_IDENTIFIERS])
    middle = certificate(folder, "middle", CA, bench.ca)
    client = certificate(folder, "client", ["extendedKeyUsage=clientAuth"], bench.ca)
    (folder / "token").write_text(f"{TOKEN}\n")
    busy = [(429, {"Retry-After": "1"}, "{}"), (503, {"Retry-After": "0"}, "{}")]
    keys = {"client-certificate-data": inline(client), "client-key-data": inline(client.with_suffix(".key"))}
    signed = {
        "clientCertificateData": client.read_text(),
        "clientKeyData": client.with_suffix(".key").read_text(),
    }
    acting = {"as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x.io/y": ["c", "d"]}}
    sent = {"User": ["ann"], "Uid": ["7"], "Group": ["a", "b"], "Extra-x.io%2Fy": ["c", "d"]}
    basic = {"Authorization": [f"Basic {base64.b64encode(b'me:secret').decode()}"]}
    return {
        "token": (bench.cluster(), user),
        "token-file": (bench.cluster(), {"tokenFile": "token"}),
        "no-wrong-token": (bench.cluster(), {"token": "wrong"}),
        "client-certificate": (bench.cluster(clients=bench.ca), keys),
        "client-files": (
            bench.cluster(clients=bench.ca),
            {"client-certificate": "client.crt", "client-key": "client.key"},
        ),
        "password": (bench.cluster(headers=basic), {"username": "me", "password": "secret"}),
        "impersonation": (
            bench.cluster(headers={f"Impersonate-{name}": values for name, values in sent.items()}),
            user | acting,
        ),
        "below-a-path": (bench.cluster(prefix="/k8s/clusters/c-1"), user),
        "empty-fields": (
            bench.cluster() | {"proxy-url": "", "tls-server-name": "", "insecure-skip-tls-verify": None},
            user | {"exec": None, "auth-provider": None, "client-key": "", "as-user-extra": None},
        ),
        "inline-ca": (
            {"server": bench.cluster()["server"], "certificate-authority-data": inline(bench.ca)},
            user,
        ),
        "old-ca": (bench.cluster(old, leaf=certificate(folder, "eks", [LEAF, *NO_IDENTIFIERS], old)), user),
        "intermediate-ca": (bench.cluster(middle, leaf=certificate(folder, "below", [LEAF], middle)), user),
        "no-other-ca": (bench.cluster(old), user),
        "no-ca": ({"server": bench.cluster()["server"]}, user),
        "insecure": ({"server": bench.cluster()["server"], "insecure-skip-tls-verify": True}, user),
        "server-name": (bench.cluster() | {"tls-server-name": NAME}, user),
        "no-other-server-name": (bench.cluster() | {"tls-server-name": "other.invalid"}, user),
        "busy": (bench.cluster(first=busy), user),
        "no-server-error": (bench.cluster(first=[(500, {}, "{}")] * 99), user),
        "plugin": (bench.cluster(), bench.plugin(TOKEN)),
        "plugin-again": (bench.cluster(), bench.plugin("stale", TOKEN)),
        "plugin-certificate": (bench.cluster(clients=bench.ca), bench.plugin(signed)),
        "plugin-told-the-ca": (bench.cluster(), bench.plugin(TOKEN, given=inline(bench.ca))),
        "no-plugin-wrong": (bench.cluster(), bench.plugin("stale")),
        "oidc": (bench.cluster(), bench.oidc(**{"id-token": TOKEN, "refresh-token": "unused"})),
        "oidc-expired": (bench.cluster(), bench.oidc(**{"id-token": jwt(1)})),
        "oidc-first-use": (bench.cluster(), bench.oidc()),
        "no-oidc-logged-out": (bench.cluster(), bench.oidc(**{"id-token": jwt(1), "refresh-token": "spent"})),
        "http-proxy": (bench.far(**{"proxy-url": bench.proxy("http")}), user),
        "socks-proxy": (bench.far(**{"proxy-url": bench.proxy("socks5")}), user),
        "https-proxy": (bench.far(**{"proxy-url": bench.proxy("https")}), user),
        "http-proxy-login": (bench.far(**{"proxy-url": bench.proxy("http", PASSWORD)}), user),
        "socks-proxy-login": (bench.far(**{"proxy-url": bench.proxy("socks5", PASSWORD)}), user),
        "no-proxy-login": (bench.far(**{"proxy-url": bench.proxy("http", "old-w0rd")}), user),
        "proxy-despite-no-proxy": (
            bench.far(
                server="https://near.invalid", **{"proxy-url": bench.proxy("http"), "tls-server-name": NAME}
            ),
            user,
        ),
        "environment-proxy": (bench.far(), user),
        # The environment's proxy would lead to a certificate from another CA.
        "loopback-without-proxy": (bench.cluster(middle, leaf=folder / "below.crt"), user),
    }


@pytest.fixture
def bench(apiserver, tmp_path_factory):
    with ExitStack() as stack:
        yield Bench(tmp_path_factory.mktemp("access"), apiserver, stack)


def environment(bench, kubeconfig):
    kept = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    proxies = {
        "HTTPS_PROXY": bench.proxy("http", PASSWORD).removeprefix("http://"),
        "NO_PROXY": "near.invalid",
    }
    return kept | proxies | {"KUBECONFIG": str(kubeconfig), "PYTHONPATH": str(pythons.REPO)}


def kubectl_reaches(kubectl, name, env):
    # Asking twice stands for discovery, after whose 401 kubectl runs the plugin again.
    command = kubectl, "--context", name, "get", "--raw", LIST
    tries = 2 if "plugin" in name else 1
    return any(process.run(*command, env=env, check=False).returncode == 0 for _ in range(tries))


def verify(project, python, env):
    with required():
        program = pythons.find(python)
    done = process.run(
        program, "-m", "stackgen", "verify", "-o", "json", cwd=project.root, env=env, check=False
    )
    assert not any(secret in done.stdout + done.stderr for secret in (TOKEN, "w0rd"))
    assert done.stdout, done.stderr
    return {cluster["name"]: cluster for cluster in json.loads(done.stdout)["clusters"]}


def prepare(project, bench, table):
    (project.root / "inventory/dev.yaml").unlink()
    for name in table:
        project.cluster(name=name)
    project.run("render")
    return environment(bench, write_kubeconfig(bench.folder / "config", table))


@pytest.mark.parametrize("client", ["kubectl", pythons.OLDEST, pythons.NEWEST])
def test_each_kubeconfig(project, bench, kubectl, client):
    env = prepare(project, bench, table := cases(bench))
    if client == "kubectl":
        reached, said = {name: kubectl_reaches(kubectl, name, env) for name in table}, {}
    else:
        found = verify(project, client, env)
        reached = {name: cluster["state"] != "unreachable" for name, cluster in found.items()}
        said = {name: cluster["message"] for name, cluster in found.items() if not reached[name]}
    assert reached == {name: not name.startswith("no-") for name in table}, said
    stored = (bench.folder / "config").read_text()
    assert [(issuer.renewals, issuer.refresh in stored) for issuer in bench.issuers[1:3]] == [(1, True)] * 2


def test_contexts_that_share_a_login_renew_it_once_and_leave_kubectl_logged_in(project, bench, kubectl):
    env = prepare(project, bench, {name: (bench.cluster(), {}) for name in ("a", "b", "c")})
    config = json.loads((file := bench.folder / "config").read_text())
    config["users"] = [{"name": "me", "user": bench.oidc(**{"id-token": jwt(1)})}]
    for entry in config["contexts"]:
        entry["context"]["user"] = "me"
    file.write_text(before := f"# mine\n{yaml.safe_dump(config)}")
    assert "unreachable" not in {
        cluster["state"] for cluster in verify(project, pythons.OLDEST, env).values()
    }
    (issuer,) = bench.issuers
    assert issuer.renewals == 1
    assert file.read_text() == before.replace(jwt(1), TOKEN).replace(": first", f": {issuer.refresh}")
    file.write_text(file.read_text().replace(TOKEN, jwt(1)))
    assert kubectl_reaches(kubectl, "a", env)


def test_a_refresh_token_is_not_spent_while_the_new_one_cannot_be_stored(project, bench, monkeypatch):
    env = prepare(project, bench, {"a": (bench.cluster(), bench.oidc())})
    monkeypatch.setenv("KUBECONFIG", env["KUBECONFIG"])
    (bench.folder / "config.lock").touch()
    assert "config.lock is in the way" in project.run("verify", "--request-timeout=1s", code=1).output
    assert bench.issuers[0].renewals == 0
