"""Pull requests' comments on GitHub and GitLab, found through what their CI jobs are told."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import httpx

from stackgen import __version__
from stackgen.adapters.http import http_client
from stackgen.base.errors import ExternalError, InputError

TOKEN = "STACKGEN_COMMENT_TOKEN"
_PAGE = 100


@dataclass(frozen=True)
class PullRequest:
    number: int
    commit: str = ""  # that the job ran on
    log: str = ""  # the job's page
    from_fork: bool = False


class Forge:
    """The API of GitHub or GitLab.

    The token goes only to the API that the job names: redirects and links to pages are not followed.
    """

    def __init__(self, env: Mapping[str, str], api: str) -> None:
        self._env = env
        self._token = self._need(TOKEN)
        self._api = self._need(api)

    @cached_property
    def client(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self._token}", "User-Agent": f"stackgen/{__version__}"}
        return http_client(base_url=self._api, headers=headers, timeout=30)

    def current(self) -> list[PullRequest]:
        """Returns the open pull requests that this job ran for, unless they have newer commits by now."""
        raise NotImplementedError

    def own_comments(self, number: int) -> Iterator[dict[str, Any]]:
        """Yields the comments that the token's owner wrote on a pull request.

        Anyone can write a comment that looks like ours, so the author counts.
        """
        raise NotImplementedError

    def write(self, number: int, comment: int | None, body: str) -> None:
        """Replaces the text of the comment with this id, or adds a comment if that is None."""
        raise NotImplementedError

    def _need(self, name: str) -> str:
        value = self._env.get(name, "").strip()
        if not value or (name == TOKEN and not (value.isascii() and value.isprintable())):
            hint = "run this in a pipeline like those of `stackgen init --ci`"
            raise InputError(f"{name} is {'not a token' if value else 'not set'}", hint=hint)
        return value

    def _call(self, method: str, path: str, *, or_none: int = 0, **options: Any) -> Any:
        host = self.client.base_url.netloc.decode()
        try:
            response = self.client.request(method, path, **options)
            if response.is_success:
                return response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise ExternalError(f"no usable answer from {host}: {error}", hint="run the job again") from None
        if response.status_code == or_none:
            return None
        denied = response.status_code in (401, 403, 404)
        raise ExternalError(
            f"{host} answered {response.status_code} to {method} {path}",
            hint=f"check that {TOKEN} may comment on pull requests" if denied else "run the job again",
        )

    def _pages(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        for page in count(1):
            items = self._call("GET", path, params={**query, "per_page": _PAGE, "page": page})
            yield from items
            if len(items) < _PAGE:
                return


class GitHub(Forge):
    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env, "GITHUB_API_URL")
        self._repository = f"repos/{self._need('GITHUB_REPOSITORY')}"

    def current(self) -> list[PullRequest]:
        """Finds the job's pull requests from its event and the API.

        What a fork's run uploaded has no say in where the comment goes.
        """
        try:
            event = json.loads(Path(self._need("GITHUB_EVENT_PATH")).read_bytes())
            if run := event.get("workflow_run"):
                source, branch, commit = run["head_repository"], run["head_branch"], run["head_sha"]
            else:
                head = event["pull_request"]["head"]
                source, branch, commit = head["repo"], head["ref"], head["sha"]
        except (ValueError, KeyError):
            raise InputError("this job is not for a pull request", hint="pass --pull-request") from None
        if not source:  # the fork has been deleted
            return []
        pulls = self._pages(f"{self._repository}/pulls", head=f"{source['owner']['login']}:{branch}")
        return [
            PullRequest(
                pull["number"],
                commit,
                run["html_url"] if run else "",
                source["id"] != pull["base"]["repo"]["id"],
            )
            for pull in pulls
            if pull["head"]["sha"] == commit and (pull["head"]["repo"] or {}).get("id") == source["id"]
        ]

    def own_comments(self, number: int) -> Iterator[dict[str, Any]]:
        me = self._call("GET", "user", or_none=403)  # an app, such as Actions, is told no name
        for comment in self._pages(f"{self._repository}/issues/{number}/comments"):
            author = comment["user"] or {}
            if author.get("id") == me["id"] if me else author.get("type") == "Bot":
                yield comment

    def write(self, number: int, comment: int | None, body: str) -> None:
        method, path = ("PATCH", f"comments/{comment}") if comment else ("POST", f"{number}/comments")
        self._call(method, f"{self._repository}/issues/{path}", json={"body": body})


class GitLab(Forge):
    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env, "CI_API_V4_URL")
        project = env.get("CI_MERGE_REQUEST_PROJECT_ID") or self._need("CI_PROJECT_ID")
        self._requests = f"projects/{project}/merge_requests"

    def current(self) -> list[PullRequest]:
        request = self._call("GET", f"{self._requests}/{self._need('CI_MERGE_REQUEST_IID')}")
        # The first is set only in a pipeline for merged results, where the second is the trial merge.
        commit = self._env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or self._need("CI_COMMIT_SHA")
        if request["sha"] != commit or request["state"] != "opened":
            return []
        from_fork = request["source_project_id"] != request["target_project_id"]
        return [PullRequest(request["iid"], commit, self._env.get("CI_JOB_URL", ""), from_fork)]

    def own_comments(self, number: int) -> Iterator[dict[str, Any]]:
        me = self._call("GET", "user")
        notes = self._pages(f"{self._requests}/{number}/notes", sort="asc")
        return (note for note in notes if note["author"]["id"] == me["id"])

    def write(self, number: int, comment: int | None, body: str) -> None:
        method, path = ("PUT", f"notes/{comment}") if comment else ("POST", "notes")
        self._call(method, f"{self._requests}/{number}/{path}", json={"body": body})


def find_forge(env: Mapping[str, str]) -> Forge:
    """Returns the forge whose CI job this is, or raises outside of one."""
    if env.get("GITLAB_CI"):
        return GitLab(env)
    if env.get("GITHUB_ACTIONS"):
        return GitHub(env)
    raise InputError(
        "this is not a job of GitHub Actions or GitLab CI", hint="`stackgen plan` shows the plan here"
    )
