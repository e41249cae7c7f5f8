"""Credential plugins. The client runs them with no timeout and swallows their failures, so we run them."""

from __future__ import annotations

import base64
import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from stackgen.adapters.kube.failure import ReadError, scrub
from stackgen.adapters.kube.kubeconfig import Context
from stackgen.base.tree import as_text, dig
from stackgen.model.live import parse_time

_SHARED_WITH_PLUGINS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)


@dataclass(frozen=True)
class Credential:
    token: str | None
    certificate: str | None
    key: str | None
    expires: datetime | None


def run_plugin(context: Context, seconds: float) -> Credential:
    config = context.user["exec"]
    command = [as_text(config.get("command")), *map(as_text, config.get("args") or ())]
    given = {as_text(dig(entry, "name")): as_text(dig(entry, "value")) for entry in config.get("env") or ()}
    name = os.path.basename(command[0])
    hint = "run it by hand to see why; it gets no terminal here, so log in first"
    request = json.dumps(_request(context))
    try:
        process = subprocess.Popen(
            command,
            env={**os.environ, **given, "KUBERNETES_EXEC_INFO": request},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        message = f"can't run the credential plugin {name}: {error.strerror}"
        raise ReadError(
            "CredentialPluginFailed", message, "install it, and put it on PATH", stalled=True
        ) from None
    with process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise ReadError(
                "CredentialPluginTimeout", f"the credential plugin {name} timed out", hint
            ) from None
    if process.returncode:
        said = scrub(errors.decode(errors="replace")[-2000:], given.values())
        message = f"the credential plugin {name} exited {process.returncode}{': ' if said else ''}{said}"
        raise ReadError("CredentialPluginFailed", message, hint)
    status = None
    with suppress(ValueError):
        status = dig(json.loads(output), "status")
    token, certificate, key = (
        dig(status, field) for field in ("token", "clientCertificateData", "clientKeyData")
    )
    if not token and not (certificate and key):
        raise ReadError("CredentialPluginFailed", f"the credential plugin {name} gave no credentials", hint)
    return Credential(token, certificate, key, parse_time(dig(status, "expirationTimestamp")))


def _request(context: Context) -> dict[str, Any]:
    config, cluster = context.user["exec"], context.cluster
    spec: dict[str, Any] = {"interactive": False}
    if config.get("provideClusterInfo"):
        spec["cluster"] = {key: cluster[key] for key in _SHARED_WITH_PLUGINS if key in cluster}
        if file := cluster.get("certificate-authority"):
            inline = base64.b64encode(Path(file).read_bytes()).decode()
            spec["cluster"].setdefault("certificate-authority-data", inline)
        for extension in cluster.get("extensions") or ():
            if dig(extension, "name") == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    return {"apiVersion": config.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
