import json

import pytest

from tests.features.ci.forge import FORK, TOKEN


@pytest.fixture(params=["github", "gitlab"])
def comment(request, project, api, tmp_path, monkeypatch):
    """Runs `comment` in a job for pull request 7, and returns what it did."""
    pull = api.open(7, "topic", "a" * 40, FORK)
    (tmp_path / "event").write_text(json.dumps({"pull_request": pull}))
    github = {"ACTIONS": "true", "API_URL": f"{api.url}/github", "REPOSITORY": "acme/fleet"}
    gitlab = {"API_V4_URL": f"{api.url}/gitlab", "PROJECT_ID": "10", "MERGE_REQUEST_IID": "7"}
    env = {
        "github": {f"GITHUB_{k}": v for k, v in (github | {"EVENT_PATH": str(tmp_path / "event")}).items()},
        "gitlab": {"GITLAB_CI": "true", "CI_COMMIT_SHA": "a" * 40}
        | {f"CI_{k}": v for k, v in gitlab.items()},
    }
    for name, value in {**env[request.param], "STACKGEN_COMMENT_TOKEN": TOKEN}.items():
        monkeypatch.setenv(name, value)
    project.commit()
    (tmp_path / "plan.md").write_text(project.run("plan", "-o", "markdown").stdout)

    def run(*options):
        return [
            each["action"] for each in project.json("comment", tmp_path / "plan.md", *options)["comments"]
        ]

    return run


def test_one_comment_for_each_key_among_many_and_a_lookalike(comment, api, tmp_path):
    lookalike = api.say(7, said := "<!-- stackgen plan: stackgen -->\nAll is well")
    for _ in range(120):
        api.say(7, "Any news?")
    assert [comment(), comment(), comment("--key", "other")] == [["created"], ["unchanged"], ["created"]]
    (tmp_path / "plan.md").write_text("\ufeff<!-- stackgen plan -->\r\nAnother plan\r\n")
    assert comment() == ["updated"]
    assert ["Another plan" in body for body in api.ours()] == [True, False]
    assert lookalike["body"] == said and api.writes == 3


def test_a_job_for_an_older_commit_leaves_the_comment(comment, api):
    api.open(7, "topic", "b" * 40, FORK)
    api.open(8, "topic", "a" * 40, {**FORK, "id": 12})
    assert comment() == [] and not api.writes


@pytest.mark.parametrize("kind", ["missing", "link", "huge", "other"])
def test_only_a_plan_is_posted(comment, api, tmp_path, kind):
    moved = (file := tmp_path / "plan.md").rename(tmp_path / "elsewhere")
    if kind == "link":
        file.symlink_to(moved)
    elif kind != "missing":
        file.write_bytes(moved.read_bytes() * 1000 if kind == "huge" else b"\xff would change")
    comment()
    assert "There is no plan" in api.ours()[0] and "would change" not in api.ours()[0]


@pytest.mark.parametrize(
    ("token", "code", "said"),
    [("", 2, "is not set"), ("a\nb", 2, "not a token"), ("wrong", 4, "answered 401")],
)
def test_a_bad_token(comment, project, monkeypatch, token, code, said):
    monkeypatch.setenv("STACKGEN_COMMENT_TOKEN", token)
    assert said in project.run("comment", "plan.md", code=code).stderr


def test_outside_ci(project):
    assert "not a job" in project.run("comment", "plan.md", code=2).stderr
    assert "can't be a key" in project.run("comment", "plan.md", "--key=a-->b", code=2).stderr
