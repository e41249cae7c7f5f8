"""GET requests to one API server, each bounded by a deadline."""

from __future__ import annotations

import base64
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import urllib3
from kubernetes.client import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.config.kube_config import KubeConfigLoader
from pydantic_core import from_json

from stackgen.adapters.kube.failure import ReadError, scrub
from stackgen.adapters.kube.kubeconfig import Context
from stackgen.adapters.kube.oidc import id_token
from stackgen.adapters.kube.plugin import Credential, run_plugin
from stackgen.adapters.kube.transport import impersonation, open_client
from stackgen.base.tree import as_text, dig
from stackgen.model.report import now

T = TypeVar("T")

PAGE = 200
_RESTARTS = 2
_RETRIES = 10  # as many as kubectl makes
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_INLINE = ("certificate-authority", "client-certificate", "client-key")


def own_context() -> Context | None:
    """Return a context for the pod's service account, or None outside a pod."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        return None
    cluster = {"server": f"https://{f'[{host}]' if ':' in host else host}:{port}"}
    cluster["certificate-authority"] = str(_ACCOUNT / "ca.crt")
    return Context("in-cluster", cluster, {"tokenFile": str(_ACCOUNT / "token")})


class Credentials:
    """This keeps what credential plugins gave, until it is about to expire or is refused."""

    def __init__(self) -> None:
        self._known: dict[str, Credential] = {}
        self.running: set[str] = set()  # the contexts whose plugin has not answered yet

    def get(self, context: Context, seconds: float) -> Credential:
        known = self._known.get(context.name)
        if not known or (known.expires and known.expires - now() < timedelta(minutes=1)):
            self.running.add(context.name)
            try:
                known = self._known[context.name] = run_plugin(context, seconds)
            finally:
                self.running.discard(context.name)
        return known

    def forget(self, context: Context) -> None:
        self._known.pop(context.name, None)


class Connection:
    """A connection serves one look at a cluster, so that rotated tokens and certificates are read again."""

    def __init__(self, context: Context, credentials: Credentials, deadline: float) -> None:
        self._context = context
        self._credentials = credentials
        self._deadline = deadline
        self._server = as_text(context.cluster.get("server"))
        self._files: list[Any] = []
        self._client: Any = None
        self._secrets: list[str] = []
        self._acting_as: list[tuple[str, str]] = []

    def __enter__(self) -> Connection:
        try:
            self._acting_as = impersonation(self._context.user)
            self._client = self._open()
        except ReadError:
            raise
        except Exception as error:  # its message may quote the kubeconfig
            message = f"context '{self._context.name}' can't be loaded ({type(error).__name__})"
            raise ReadError(
                "BadKubeconfig", message, "check its server, certificates and files", stalled=True
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._client.rest_client.close()
        for file in self._files:
            file.close()

    def items(
        self, path: str, *, cached: bool = False, selector: str = "", fields: str = ""
    ) -> Iterator[dict[str, Any]]:
        """Yield a list's items, page by page. Raise ExpiredError if it must be started again.

        A `cached` list spares the server a read of etcd, and may be a moment old.
        """
        token = None
        first = [("resourceVersion", "1"), ("resourceVersionMatch", "NotOlderThan")] if cached else []
        filters = {"limit": PAGE, "labelSelector": selector, "fieldSelector": fields}
        every = [(name, value) for name, value in filters.items() if value]
        while True:
            page = self._get(path, [*every, *([("continue", token)] if token else first)])
            yield from page["items"] or ()
            if not (token := dig(page, "metadata", "continue")):
                return

    def collect(self, path: str, parse: Callable[[dict[str, Any]], T | None], **options: Any) -> list[T]:
        """Return what `parse` keeps of a list's items, starting again if the list expires."""
        for _ in range(_RESTARTS):
            with suppress(ExpiredError):
                return list(filter(None, map(parse, self.items(path, **options))))
        return list(filter(None, map(parse, self.items(path, **options))))

    def find(self, path: str) -> dict[str, Any] | None:
        """Return one object, or None if there is none."""
        try:
            return self._get(path, [], "metadata")  # type: ignore[no-any-return]
        except NotServedError:
            return None

    def discover(self, path: str, key: str) -> list[dict[str, Any]]:
        """Return the `groups` of `/apis`, or the `resources` of one group's version."""
        return self._get(path, [], key)[key] or []

    def _open(self) -> Any:
        return open_client(self._configuration(), self._context.cluster.get("proxy-url"))

    def _configuration(self) -> Any:
        cluster, user = dict(self._context.cluster), dict(self._context.user)
        if user.pop("exec", None) and not user.get("token"):
            credential = self._credentials.get(self._context, self._seconds_left())
            user |= {"token": credential.token} if credential.token else {}
            if credential.certificate and credential.key:
                user = {key: value for key, value in user.items() if not key.startswith("client-")}
                user["client-certificate"] = self._file(credential.certificate.encode())
                user["client-key"] = self._file(credential.key.encode())
        if dig(user, "auth-provider", "name") == "oidc":
            user = {key: value for key, value in user.items() if key != "auth-provider"}
            user["token"] = id_token(self._context, self._seconds_left())
        for part in (cluster, user):
            for key in _INLINE:
                if data := part.pop(f"{key}-data", None):
                    part[key] = self._file(base64.b64decode(data))
        if user.get("tokenFile"):
            user["token"] = Path(user.pop("tokenFile")).read_text()
        if user.get("token"):
            user["token"] = as_text(user["token"]).strip()
        if not self._server.startswith(("https://", "http://")):
            raise ValueError
        config = {
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        configuration = Configuration()
        configuration.retries = False
        KubeConfigLoader(config, active_context="it", config_base_path="").load_and_set(configuration)
        configuration.refresh_api_key_hook = None  # it would load all this again for each request
        self._secrets = [
            *(text.split()[-1] for text in configuration.api_key.values()),
            as_text(user.get("password", "")),
        ]
        return configuration

    def _file(self, content: bytes) -> str:
        """Put a key into a file for the client. It has no name, so a killed process leaves none behind."""
        self._files.append(file := tempfile.TemporaryFile())  # noqa: SIM115
        file.write(content)
        file.flush()
        if os.path.exists(path := f"/proc/self/fd/{file.fileno()}"):
            return path
        self._files.append(named := tempfile.NamedTemporaryFile(buffering=0))  # noqa: SIM115
        named.write(content)
        return named.name

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self.timeout()
        return left

    def timeout(self) -> ReadError:
        hint = "check the network path to it, or raise --request-timeout"
        return ReadError("Timeout", f"{self._server} did not answer in time", hint)

    def _get(self, path: str, query: list[tuple[str, Any]], key: str = "items") -> Any:
        status, body = self._ask_patiently(path, query)
        if status == 401 and "exec" in self._context.user:  # its last answer may have been revoked
            self._credentials.forget(self._context)
            self._client.rest_client.close()
            self._client = self._open()
            status, body = self._ask_patiently(path, query)
        try:
            data = from_json(body)  # twice as fast as json.loads, and the keys are shared
        except ValueError:
            data = None
        if status != 200 or not isinstance(data, dict) or key not in data:
            raise self._refusal(status, path, scrub(str(dig(data, "message") or ""), self._secrets))
        return data

    def _ask_patiently(self, path: str, query: list[tuple[str, Any]]) -> tuple[int, bytes]:
        """Return a status and a body, asking again while a busy server names a wait that is short enough."""
        for _ in range(_RETRIES):
            status, wait, body = self._ask(path, query)
            if (
                not (status == 429 or status >= 500)
                or not wait.isdecimal()
                or int(wait) >= self._seconds_left()
            ):
                break
            time.sleep(int(wait))
        return status, body

    def _ask(self, path: str, query: list[tuple[str, Any]]) -> tuple[int, str, bytes]:
        left = self._seconds_left()
        try:
            method, url, given, *_ = self._client.param_serialize(
                "GET", path, None, query, {"Accept": "application/json"}, auth_settings=["BearerToken"]
            )
            headers = urllib3.HTTPHeaderDict([*given.items(), *self._acting_as])
            response = self._client.call_api(method, url, headers, _request_timeout=(left, left))
            return response.status, response.headers.get("Retry-After", ""), response.read()
        except (urllib3.exceptions.HTTPError, ApiException, OSError, ValueError) as error:
            raise self._network_failure(error) from None

    def _network_failure(self, error: Exception) -> ReadError:
        said = scrub(str(error).rpartition(">: ")[2].rpartition("): ")[2], self._secrets)
        refused = isinstance(error, urllib3.exceptions.NewConnectionError)
        if isinstance(error, urllib3.exceptions.TimeoutError | TimeoutError) and not refused:
            return self.timeout()
        if "SSL" in f"{type(error).__name__}{error}":
            return ReadError(
                "TLSFailed", f"TLS to {self._server} failed: {said}", "check the kubeconfig's certificates"
            )
        said = "" if isinstance(error, ValueError) else f": {said}"
        return ReadError(
            "ConnectionFailed",
            f"can't reach {self._server}{said}",
            "check that the cluster is up and routable",
        )

    def _refusal(self, status: int, path: str, said: str) -> ReadError:
        plural = path.rpartition("/")[2]
        if status == 401:
            self._credentials.forget(self._context)
            return ReadError(
                "Unauthorized", f"{self._server} refused the credentials (401)", "log in again, or renew them"
            )
        if status == 403:
            hint = "grant get, list and watch on Flux's kinds in all namespaces"
            return ForbiddenError("Forbidden", f"not allowed to list {plural} (403): {said}", hint)
        if status == 404:
            message = f"the cluster does not serve {'.'.join([plural, *path.split('/')[2:3]])}"
            return NotServedError("FluxNotInstalled", message, "install Flux 2.7 or newer", "missing")
        kind = ExpiredError if status == 410 else ReadError
        return kind(
            "ServerError", f"{self._server} answered {status} with no list. {said}".strip(), "try again"
        )


class ForbiddenError(ReadError):
    """The user lacks the right."""


class NotServedError(ReadError):
    """The server has no such kind, or no such object."""


class ExpiredError(ReadError):
    """The server no longer has the list's next page."""
