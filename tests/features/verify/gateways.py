"""What may stand between a kubeconfig and its API server: a gateway, proxies and an OIDC issuer."""

import base64
import json
import secrets
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

from tests.bed import process
from tests.bed.process import LOOPBACK


@contextmanager
def _serving(handler, tls=None):
    """Yields the port of a server on loopback."""
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), handler) as server:
        server.daemon_threads = True
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _tls(leaf):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(leaf, leaf.with_suffix(".key"))
    return tls


def certificate(folder, name, extensions, issuer=None):
    """Makes `name.crt` and `name.key` with just these extensions, and returns the certificate's path."""
    base = folder / name
    (folder / "empty.cnf").write_text("[req]\ndistinguished_name=name\n[name]\n")
    (folder / "extensions").write_text("\n".join(extensions))
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{base}.key"
    request = process.run("openssl", "req", "-config", folder / "empty.cnf", *key, "-subj", f"/CN={name}")
    signer = ("-CA", issuer, "-CAkey", issuer.with_suffix(".key")) if issuer else ("-signkey", f"{base}.key")
    options = "-days", "2", "-set_serial", str(secrets.randbits(60)), "-extfile", folder / "extensions"
    process.run("openssl", "x509", "-req", *signer, *options, "-out", f"{base}.crt", input=request.stdout)
    return base.with_suffix(".crt")


def https(leaf, answer, clients=None):
    """Serves `answer`, which gives a status, headers and a body. `clients` is the CA that they must have."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for pair in {"Content-Type": "application/json", **headers}.items():
                self.send_header(*pair)
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    tls = _tls(leaf)
    if clients:
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(clients)
    return _serving(Handler, tls)


def proxy(port, login=b"", leaf=None):
    """An HTTP and SOCKS5 proxy that leads to `port` on loopback, whatever is asked for.

    It asks for a `login` of the form user:password, and with a `leaf` it speaks TLS.
    """

    class Handler(socketserver.StreamRequestHandler):
        def counted(self):
            return self.rfile.read(self.rfile.read(1)[0])

        def greet_socks(self):
            self.counted()
            self.wfile.write(b"\5\2" if login else b"\5\0")
            if login:
                if self.rfile.read(1) != b"\1" or b":".join((self.counted(), self.counted())) != login:
                    return False
                self.wfile.write(b"\1\0")
            named = self.rfile.read(4)[3] == 3
            self.rfile.read((self.rfile.read(1)[0] if named else 4) + 2)
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            return True

        def greet_http(self):
            known = base64.b64encode(login) in b"".join(iter(lambda: self.rfile.readline().strip(), b""))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" if known else b"HTTP/1.1 407 Log in\r\n\r\n")
            return known

        def handle(self):
            if not (self.greet_socks() if self.rfile.read(1) == b"\5" else self.greet_http()):
                return
            with socket.create_connection((LOOPBACK, port)) as server, suppress(OSError):
                other = {server: self.connection, self.connection: server}
                while data := (source := select.select([*other], [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    return _serving(Handler, leaf and _tls(leaf))


def jwt(expiry):
    parts = ({"alg": "none"}, {"exp": expiry}, {})
    return ".".join(base64.urlsafe_b64encode(json.dumps(x).encode()).decode().rstrip("=") for x in parts)


class Issuer:
    """An OIDC issuer whose refresh tokens work once."""

    def __init__(self, token):
        self.token = token
        self.refresh = "first"
        self.renewals = 0

    def __call__(self, request):
        if request.command == "GET":
            return 200, {}, json.dumps({"token_endpoint": f"https://{request.headers['Host']}/token"})
        form = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
        if form.get("client_id") != ["cli"] or form["refresh_token"] != [self.refresh]:
            return 400, {}, '{"error": "invalid_grant"}'
        self.refresh, self.renewals = f"r{secrets.token_hex(8)}", self.renewals + 1
        granted = {"access_token": "a", "token_type": "bearer", "refresh_token": self.refresh}
        return 200, {}, json.dumps({**granted, "id_token": self.token})
