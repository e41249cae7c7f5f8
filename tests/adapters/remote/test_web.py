"""Which answers are asked for again, and after how long."""

from contextlib import closing
from http.server import BaseHTTPRequestHandler

import pytest

from stackgen.adapters.remote.web import Web
from stackgen.base.errors import ExternalError
from tests.bed.webserver import WebServer
from tests.features.verify import gateways


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr("time.sleep", seconds.append)
    return seconds


@pytest.fixture
def web(monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    with closing(Web()) as client:
        yield client


def serve(seen, *statuses, retry_after=None):
    """Answers with each status in turn, and hangs up for None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
            if status := statuses[len(seen) - 1]:
                self.send_response(status)
                if retry_after:
                    self.send_header("Retry-After", retry_after)
                self.send_header("Content-Length", "0")
                self.end_headers()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    return WebServer(Handler)


@pytest.mark.parametrize(
    ("statuses", "retry_after", "expected"),
    [
        ((429, 502, 503, 504, 503), None, [0.25, 0.5, 1, 2]),
        ((429, 200), "60", [60]),
        ((429, 200), "soon", [0.25]),
        ((429,), "61", []),
        ((503,), "Fri, 31 Dec 2100 23:59:59 GMT", []),
        ((200,), "61", []),
        ((500,), None, []),
    ],
)
def test_a_busy_server_is_asked_again(web, waits, statuses, retry_after, expected):
    with serve(seen := [], *statuses, retry_after=retry_after) as server:
        assert web.get(server.url).status == statuses[-1]
    assert (len(seen), waits) == (len(statuses), expected)


def test_a_form_is_sent_again_whole(web, waits):
    with serve(seen := [], 503, 200) as server:
        assert web.get(server.url, form={"a": "b"}).status == 200
    assert seen == [("/", b"a=b")] * 2


def test_a_broken_connection_is_not_tried_again(web, waits):
    with serve(seen := [], None, 200) as server, pytest.raises(ExternalError, match="can't reach"):
        web.get(server.url)
    assert (len(seen), waits) == (1, [])


def test_a_socks_proxy(web, monkeypatch):
    with serve([], 200) as origin, gateways.proxy(int(origin.url.rpartition(":")[2])) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{port}")
        assert web.get("http://charts.invalid/file").status == 200


def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(web, monkeypatch):
    with serve(seen := [], 200) as origin:
        monkeypatch.setenv("ALL_PROXY", origin.url.replace("http://", "socks://me:secret@"))
        with pytest.raises(ExternalError, match="ALL_PROXY must be") as raised:
            web.get(f"{origin.url}/file")
    assert "secret" not in str(raised.value) and not seen


def test_every_try_goes_through_the_proxy(web, waits, monkeypatch):
    with serve([], 404) as origin, serve(seen := [], 503, 200) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert web.get(f"{origin.url}/file").status == 200
    assert seen == [(f"{origin.url}/file", b"")] * 2
