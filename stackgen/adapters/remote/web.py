"""HTTP with retries and a size limit, that gives credentials only to the host that they are for."""

from __future__ import annotations

import logging
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from httpx_retries import Retry, RetryTransport

from stackgen import __version__
from stackgen.adapters.http import http_client
from stackgen.adapters.remote.credentials import private_authorities
from stackgen.base import limits
from stackgen.base.errors import ExternalError

logging.getLogger("httpx_retries").addHandler(logging.NullHandler())  # or it warns of odd headers on stderr

_MOST_REDIRECTS = 10
_RETRY = Retry(
    total=4,
    allowed_methods=("GET", "HEAD", "POST", "PUT"),  # a POST only asks for a token, or begins an upload
    status_forcelist=(429, 502, 503, 504),
    retry_on_exceptions=(),  # a registry that has no HTTPS is found by its failing, which must be quick
    backoff_factor=0.125,  # 0.25 seconds, doubled each time
    backoff_jitter=0,
    max_backoff_wait=60,
)


@dataclass(frozen=True)
class Answer:
    status: int
    url: httpx.URL
    headers: httpx.Headers
    body: bytes
    next_page: httpx.URL | None

    def require(self, what: str, verb: str = "get") -> Answer:
        """Returns the answer if it is a success, and otherwise raises an error that names `what`."""
        if self.status == 200 or (verb != "get" and self.status in (201, 202)):
            return self
        hints = {
            401: "log in with docker or helm; stackgen reads their configuration",
            403: f"check that it exists, and that your login may {'read' if verb == 'get' else verb} it",
            404: "check the URL, name and version",
            429: "it is limiting requests; log in, or try later",
        }
        raise ExternalError(
            f"can't {verb} {what}: {self.url.netloc.decode()} answered {self.status}",
            hint=hints.get(self.status, "try again"),
        )


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


@contextmanager
def _reaching(url: str | httpx.URL) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
        private = "CERTIFICATE" in str(error)
        raise ExternalError(
            f"can't reach {str(url).partition('?')[0]}: {error or type(error).__name__}",
            hint="for a private CA, set SSL_CERT_FILE" if private else "check the network and any proxy",
        ) from None


@dataclass(frozen=True)
class _Upload:
    """A file's content, which can be read again for a retry."""

    path: Path

    def __iter__(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")


class _LongWaitError(Exception):
    """A response whose `Retry-After` is not worth waiting for."""

    def __init__(self, response: httpx.Response) -> None:
        self.response = response


class _OneTry(httpx.BaseTransport):
    """A transport that sends through a client, since only a client finds the environment's proxies."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """Sends the request, and raises for a long wait, which the library would cut short and retry."""
        response = self._client.send(request, stream=True)
        with suppress(ValueError):
            if _RETRY.parse_retry_after(response.headers.get("retry-after", "")) > _RETRY.max_backoff_wait:
                raise _LongWaitError(response)
        return response


class Web:
    """An HTTP client that is safe for threads. Proxies come from the environment."""

    def __init__(self) -> None:
        self._clients: dict[str, httpx.Client] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def get(
        self,
        url: str | httpx.URL,
        *,
        authorization: str | None = None,
        accept: str = "*/*",
        form: dict[str, str] | None = None,
        raw: bool = False,
        into: Path | None = None,
    ) -> Answer:
        """Fetches a URL and follows its redirects. With a `form` it sends a POST, which follows none.

        With `raw`, a `Content-Encoding` is not undone: some servers give one to every gzip archive.
        With `into`, the body goes to that file, and may have any size.
        """
        with _reaching(url):
            first = current = httpx.URL(url)
            for _ in range(_MOST_REDIRECTS):
                headers = {"Accept": accept, **({"Accept-Encoding": "identity"} if raw else {})}
                if authorization and same_origin(current, first):
                    headers["Authorization"] = authorization
                answer = self._fetch(
                    "POST" if form else "GET", current, raw, into, headers=headers, data=form
                )
                if form or answer.status not in (301, 302, 303, 307, 308) or "location" not in answer.headers:
                    return answer
                if (current := current.join(answer.headers["location"])).scheme != "https" == first.scheme:
                    raise ExternalError(
                        f"{first.host} redirects from HTTPS to plain HTTP", hint="use the final URL"
                    )
        raise ExternalError(f"{first.host} redirects without end", hint="check the URL")

    def send(self, method: str, url: httpx.URL, headers: dict[str, str], body: bytes | Path) -> Answer:
        """Sends one request, and follows no redirect."""
        content = body if isinstance(body, bytes) else _Upload(body)
        length = {} if isinstance(body, bytes) else {"Content-Length": str(body.stat().st_size)}
        with _reaching(url):
            return self._fetch(method, url, False, None, headers=headers | length, content=content)

    def _fetch(self, method: str, url: httpx.URL, raw: bool, into: Path | None, **parts: Any) -> Answer:
        """Reads the answer to one request, which is sent again while the server says that it is busy."""
        client = self._client(url)
        request = client.build_request(method, url, **parts)
        try:
            response = RetryTransport(_OneTry(client), _RETRY).handle_request(request)
        except _LongWaitError as error:
            response = error.response
        with closing(response):
            body = bytearray()
            chunks = response.iter_raw() if raw else response.iter_bytes()
            if into and response.status_code == 200:
                with into.open("wb") as file:
                    file.writelines(chunks)
            for chunk in chunks:
                body += chunk
                if len(body) > limits.DOWNLOAD_BYTES:
                    raise ExternalError(
                        f"{url.host} sent more than {limits.DOWNLOAD_BYTES >> 20} MiB",
                        hint="use a smaller file",
                    )
            following = response.links.get("next", {}).get("url")
            return Answer(
                response.status_code,
                url,
                response.headers,
                bytes(body),
                url.join(following) if following else None,
            )

    def _client(self, url: httpx.URL) -> httpx.Client:
        """Returns the client for a URL's host. Each has its own, so a private CA vouches for it alone."""
        host = url.netloc.decode()
        with self._lock:
            if host not in self._clients:
                trust = httpx.create_ssl_context()
                trust.load_default_certs()
                for file in private_authorities(host):
                    trust.load_verify_locations(file)
                self._clients[host] = http_client(
                    trust, timeout=30, headers={"User-Agent": f"stackgen/{__version__}"}
                )
            return self._clients[host]
