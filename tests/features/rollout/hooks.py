"""A web server that records what it is sent."""

import json
from http.server import BaseHTTPRequestHandler

from tests.bed.webserver import WebServer


class Recorder(WebServer):
    def __init__(self):
        self.status, self.requests, self.bodies = 200, [], []
        recorder = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                recorder.requests.append((self.path, self.headers["Authorization"]))
                self.send_response(recorder.status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                recorder.bodies += [body] * (recorder.status == 200)
                self.do_GET()

            def log_message(self, *_):
                pass

        super().__init__(Handler)
