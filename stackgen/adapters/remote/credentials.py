"""Credentials and certificates, from where Docker and Helm keep them."""

from __future__ import annotations

import base64
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stackgen.base.errors import ExternalError, InputError
from stackgen.base.tree import as_text, dig
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

_DOCKER_HUB = "https://index.docker.io/v1/"
TOKEN_USER = "<token>"
"""The user of a login whose secret is an OAuth refresh token."""


class Login(NamedTuple):
    user: str
    secret: str

    def __repr__(self) -> str:
        return "Login(***)"

    @property
    def header(self) -> str:
        """Returns the value of an `Authorization` header for basic authentication."""
        return "Basic " + base64.b64encode(f"{self.user}:{self.secret}".encode()).decode()


def _docker_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def _helm_file(variable: str, name: str) -> Path:
    default = Path.home() / ("Library/Preferences" if sys.platform == "darwin" else ".config")
    home = os.environ.get("HELM_CONFIG_HOME") or Path(os.environ.get("XDG_CONFIG_HOME") or default, "helm")
    return Path(os.environ.get(variable) or Path(home, name))


def _read(file: Path) -> Any:
    return (
        read_map(decode(file.read_bytes(), str(file)), str(file), Dialect.MANIFEST) if file.is_file() else {}
    )


def registry_login(host: str) -> Login | None:
    """Returns the login that Helm, or else Docker, has for a registry."""
    for file in (
        _helm_file("HELM_REGISTRY_CONFIG", "registry/config.json"),
        _docker_folder() / "config.json",
    ):
        config = _read(file)
        hosts = ("docker.io", "index.docker.io", "registry-1.docker.io")
        names = hosts if host in hosts else (host,)
        helper = next(
            filter(None, (dig(config, "credHelpers", name) for name in names)), config.get("credsStore")
        )
        if helper and (login := _ask_helper(helper, _DOCKER_HUB if host in hosts else host)):
            return login
        for key, entry in (dig(config, "auths") or {}).items():
            if key.rpartition("://")[2].partition("/")[0] in names and (login := _stored(entry, file)):
                return login
    return None


def _stored(entry: Any, file: Path) -> Login | None:
    if token := dig(entry, "identitytoken"):
        return Login(TOKEN_USER, token)
    if dig(entry, "auth"):
        try:
            user, _, secret = base64.b64decode(entry["auth"]).decode().partition(":")
        except (ValueError, TypeError):
            raise InputError(f"an `auth` in {file} is not base64", hint="log in again") from None
        return Login(user, secret)
    return (
        Login(as_text(entry["username"]), as_text(entry.get("password", "")))
        if dig(entry, "username")
        else None
    )


def _ask_helper(helper: str, host: str) -> Login | None:
    """Asks a Docker credential helper for a host's login.

    A helper that is missing or fails gives no login; public content needs none.
    """
    program = f"docker-credential-{helper}"
    try:
        done = subprocess.run([program, "get"], input=host.encode(), capture_output=True, timeout=60)
    except FileNotFoundError:
        return None
    except (OSError, subprocess.TimeoutExpired):
        raise ExternalError(f"{program} did not answer", hint="run it by hand to see why") from None
    with suppress(ValueError, KeyError, TypeError):
        answer = json.loads(done.stdout)
        return Login(answer["Username"], answer["Secret"]) if answer["Secret"] else None
    return None


def _helm_repositories() -> list[dict[str, Any]]:
    listed = _read(_helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml")).get("repositories")
    return [entry for entry in listed or () if dig(entry, "url")]


def repository_login(url: str) -> Login | None:
    """Returns the login that `helm repo add` stored for a Helm repository."""
    for entry in _helm_repositories():
        if entry["url"].rstrip("/") == url.rstrip("/") and entry.get("username"):
            return Login(as_text(entry["username"]), as_text(entry.get("password", "")))
    return None


def private_authorities(host: str) -> list[Path]:
    """Returns the CA files that Docker and Helm have for one host.

    They are trusted besides the system's and $SSL_CERT_FILE.
    """
    folders = (Path("/etc/docker/certs.d"), _docker_folder() / "certs.d")
    found = [file for folder in folders for file in sorted((folder / host).glob("*.crt"))]
    ours = (entry for entry in _helm_repositories() if entry["url"].split("/")[2:3] == [host])
    return found + [Path(entry["caFile"]) for entry in ours if entry.get("caFile")]
