"""A kubeconfig's `auth-provider: oidc`.

A refresh token may work only once. So it is used only where the new one can be stored, as kubectl does.
"""

from __future__ import annotations

import base64
import json
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import httpx

from stackgen.adapters.http import http_client
from stackgen.adapters.kube.failure import ReadError
from stackgen.adapters.kube.kubeconfig import Context, user_in
from stackgen.adapters.kube.transport import is_local
from stackgen.base.tree import as_text, dig, locate
from stackgen.yamlio.edit import replace_scalar

_EARLY = 10  # seconds before its expiry at which a token is no longer used
_turn = threading.Lock()  # contexts share users, and users share files
_unstored: dict[str, str] = {}  # by refresh token: the ID token, where the kubeconfig has no place for it


def id_token(context: Context, seconds: float) -> str:
    """Return the user's ID token, and first renew it if it has expired."""
    if token := _valid(dig(context.user, "auth-provider", "config")):
        return token
    assert context.origin
    file, user = context.origin
    try:
        with _turn, _locked(file, time.monotonic() + seconds), file.open("r+b") as stream:
            return _renew(stream, file, user, seconds)
    except OSError as error:
        raise _failure(f"the new one can't be stored in {file}: {error.strerror}") from None


def _failure(why: str) -> ReadError:
    hint = "run any kubectl command on that context, or log in again"
    return ReadError("Unauthorized", f"the OIDC token has expired, and {why}", hint)


def _valid(config: Any) -> str | None:
    for token in (dig(config, "id-token"), _unstored.get(as_text(dig(config, "refresh-token")))):
        with suppress(ValueError, LookupError, TypeError):
            claims = json.loads(base64.urlsafe_b64decode(as_text(token).split(".")[1] + "=="))
            if claims["exp"] > time.time() + _EARLY:
                return as_text(token)
    return None


@contextmanager
def _locked(file: Path, deadline: float) -> Iterator[None]:
    """Hold the lock that kubectl takes to write a kubeconfig."""
    lock = file.with_name(f"{file.name}.lock")
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise _failure(f"{lock} is in the way") from None
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _renew(stream: BinaryIO, file: Path, user: str, seconds: float) -> str:
    content = stream.read()
    config = dig(user_in(content, file, user), "auth-provider", "config")
    if token := _valid(config):  # someone was quicker
        return token
    if not (old := dig(config, "refresh-token")) or not _with(content, config, "refresh-token", "new"):
        raise _failure("the kubeconfig has no refresh-token that can be replaced")
    granted = _exchange(config, seconds)
    token, refresh = as_text(granted.get("id_token") or ""), as_text(granted.get("refresh_token") or old)
    content = _with(content, config, "refresh-token", refresh) or content
    config = dig(user_in(content, file, user), "auth-provider", "config")  # places have moved
    stream.seek(0)
    stream.write((token and _with(content, config, "id-token", token)) or content)
    stream.truncate()
    if not token:
        raise _failure("the issuer gave no new one")
    _unstored[refresh] = token
    return token


def _with(content: bytes, config: Any, key: str, value: str) -> bytes | None:
    mark = locate(config, key)
    return replace_scalar(content, mark, as_text(config[key]), value) if mark and config.get(key) else None


def _exchange(config: Any, seconds: float) -> dict[str, Any]:
    issuer = as_text(config.get("idp-issuer-url")).rstrip("/")
    login = as_text(config.get("client-id") or ""), as_text(config.get("client-secret") or "")
    form = {"grant_type": "refresh_token", "refresh_token": as_text(config["refresh-token"])}
    try:
        inline = base64.b64decode(config.get("idp-certificate-authority-data") or "").decode()
        tls = ssl.create_default_context(
            cafile=config.get("idp-certificate-authority"), cadata=inline or None
        )
        with http_client(tls, timeout=seconds, trust_env=not is_local(issuer)) as client:
            endpoint = client.get(f"{issuer}/.well-known/openid-configuration").json()["token_endpoint"]
            # Issuers differ in where they want the client's name, so kubectl tries both.
            answer = client.post(endpoint, data=form, auth=login)
            if not answer.is_success:
                named = {"client_id": login[0], **({"client_secret": login[1]} if login[1] else {})}
                answer = client.post(endpoint, data=form | named)
            if not answer.is_success:
                raise _failure(f"{issuer} answered {answer.status_code} to the refresh token")
            return dict(answer.json())
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, LookupError, TypeError) as error:
        raise _failure(f"{issuer} can't be asked for a new one ({type(error).__name__})") from None
