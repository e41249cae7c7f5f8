"""A stand-in for the parts of GitHub's and GitLab's APIs that the pipelines use."""

import json
import re
from functools import partial
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.bed.webserver import WebServer

TOKEN = "the-token"
BOT = {"id": 1, "type": "Bot"}
PERSON = {"id": 2, "type": "User"}
HOME = {"id": 10, "owner": {"login": "acme"}}
FORK = {"id": 11, "owner": {"login": "someone"}}


class Api(WebServer):
    def __init__(self):
        self.pulls, self.comments, self.writes = {}, [], 0
        super().__init__(partial(_Handler, self))

    def open(self, number, branch, commit, source=HOME, title="A change"):
        head = {"ref": branch, "sha": commit, "repo": source}
        self.pulls[number] = {"number": number, "title": title, "head": head, "base": {"repo": HOME}}
        return self.pulls[number]

    def say(self, number, body, who=PERSON):
        self.comments.append(
            {"id": len(self.comments) + 1, "on": number, "body": body, "user": who, "author": who}
        )
        return self.comments[-1]

    def ours(self, number=7):
        return [c["body"] for c in self.comments if c["user"] == BOT and c["on"] == number]

    def answer(self, method, path, query, body):
        self.writes += method != "GET"
        size = int(query.get("per_page", 30))
        page = slice((start := (int(query.get("page", 1)) - 1) * size), start + size)
        github, gitlab = "/github/repos/acme/fleet", "/gitlab/projects/10/merge_requests"

        def route(pattern):
            found = re.fullmatch(pattern, f"{method} {path}")
            return found and int(found[found.lastindex])

        if path == "/github/user":
            return 403, {"message": "Resource not accessible by integration"}
        if path == "/gitlab/user":
            return 200, BOT
        if (method, path) == ("GET", f"{github}/pulls"):
            heads = (
                (p, f"{p['head']['repo']['owner']['login']}:{p['head']['ref']}") for p in self.pulls.values()
            )
            return 200, [pull for pull, head in heads if head == query["head"]][page]
        if (method, path) == ("POST", f"{github}/pulls"):
            return 201, self.open(len(self.pulls) + 7, body["head"], "", title=body["title"])
        if number := route(rf"GET {gitlab}/(\d+)"):
            head = self.pulls[number]["head"]
            projects = {"source_project_id": head["repo"]["id"], "target_project_id": HOME["id"]}
            return 200, {"iid": number, "sha": head["sha"], "state": "opened", **projects}
        listing = rf"(?:{github}/issues/(\d+)/comments|{gitlab}/(\d+)/notes)"
        if number := route(f"GET {listing}"):
            return 200, [comment for comment in self.comments if comment["on"] == number][page]
        if number := route(f"POST {listing}"):
            return 201, self.say(number, body["body"], BOT)
        if number := route(rf"PATCH {github}/issues/comments/(\d+)|PUT {gitlab}/\d+/notes/(\d+)"):
            self.comments[number - 1]["body"] = body["body"]
            return 200, self.comments[number - 1]
        return 404, {}


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, api, *arguments):
        self._api = api
        super().__init__(*arguments)

    def do_GET(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = 401, {}
        if self.headers.get("Authorization") == f"Bearer {TOKEN}":
            query = dict(parse_qsl(url.query))
            status, answer = self._api.answer(self.command, url.path, query, json.loads(sent or "{}"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *_):
        pass
