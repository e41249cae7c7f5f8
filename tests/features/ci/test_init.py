import json
import re
import subprocess
from importlib import metadata
from types import SimpleNamespace

import pytest
import yaml

from tests.bed import tools
from tests.bed.fixtures import required
from tests.features.ci.conftest import INSTALL
from tests.project import REPO, Project, git

LAYOUTS = {
    "plain": ["."],
    "subfolder": ["ops/it's #1: [a]", "--branch", "c++/1.10", "--install", INSTALL],
    "apart": [".", "--branch", "deploy", "--inputs-branch", "main", "--install", "./tools/stackgen"],
}


@pytest.fixture(scope="module")
def linters():
    with required():
        return tools.find("actionlint"), tools.find("shellcheck")


def lint(linters, folder):
    done = subprocess.run([linters[0], "-shellcheck", linters[1]], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_github_workflows_are_valid_and_ask_for_little(tmp_path, linters, layout):
    git(tmp_path, "init")
    Project(tmp_path).run("init", "--ci", "github", *LAYOUTS[layout])
    lint(linters, tmp_path)
    writes = {}
    for file in (tmp_path / ".github/workflows").iterdir():
        workflow = yaml.safe_load(file.read_text())
        assert workflow["permissions"] == {}
        secrets = set(re.findall(r"secrets\.(\w+)", file.read_text()))
        assert "pull_request" not in workflow[True] or secrets == {"STACKGEN_INSTALL_TOKEN"}
        assert not {"schedule", "push"} <= workflow[True].keys()
        for name, job in workflow["jobs"].items():
            writes[name] = [scope for scope, level in job["permissions"].items() if level == "write"]
            assert not any("${{" in step.get("run", "") for step in job["steps"])
            lock = job.get("concurrency", workflow.get("concurrency"))
            assert not (writes[name] and lock.get("cancel-in-progress"))
    assert writes == {
        "waves": ["contents"],
        "plan": [],
        "rehearse": [],
        "comment": ["pull-requests"],
        "render": ["contents"],
        "verify": [],
        "update": ["contents", "pull-requests"],
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gitlab_scripts_are_sound_and_pushes_take_turns(tmp_path, linters, layout):
    git(tmp_path, "init")
    Project(tmp_path).run("init", "--ci", "gitlab", *LAYOUTS[layout])
    (entry,) = yaml.safe_load((tmp_path / ".gitlab-ci.yml").read_text())["include"]
    jobs = yaml.safe_load((tmp_path / entry["local"]).read_text())
    for job in jobs.values():
        script = "\n".join(job.get("before_script", []) + job.get("script", []))
        subprocess.run([linters[1], "--shell=bash", "-"], input=script, text=True, check=True)
    groups = {name.rpartition("-")[2]: job.get("resource_group") for name, job in jobs.items()}
    assert groups["render"] == groups["rollout"] is not None


def test_this_repos_workflows(linters):
    lint(linters, REPO)


def test_an_existing_fleet_gets_only_pipelines(project):
    project.write(".gitlab-ci.yml", "mine: {script: [make]}")
    before = project.tree(".")
    said = Project(project.root / "stacks").run("init", "--ci", "gitlab").stderr
    assert "Add `- local: .gitlab/stackgen.yml`" in said
    after = project.tree(".")
    assert after.pop(".gitlab/stackgen.yml") and after == before

    project.write(".github/workflows/stackgen-update.yaml", "name: mine")
    before = project.tree(".")
    assert "would overwrite" in project.run("init", "--ci", "github", code=2).stderr
    assert project.tree(".") == before


def test_two_fleets_share_a_repository(tmp_path):
    git(tmp_path, "init")
    for folder in ("edge", "core"):
        Project(tmp_path).run("init", folder, "--ci", "github")
    files = list((tmp_path / ".github/workflows").iterdir())
    assert len(files) == 10
    for file in files:
        names = re.findall(r"(?:^name|group): (.*)", file.read_text(), re.M)
        assert names and all(name.startswith(file.stem.rpartition("-")[0]) for name in names)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--install", "stackgen"], "no package index"),
        (["--install", "git+https://bot:hunter2@git.example.com/s.git"], "without credentials"),
        (["--install", "./${{ github.token }}"], "--install takes"),
        (["--inputs-branch", 'a"b'], "can't name the branch"),
        (["--branch", "other"], "for a new fleet"),
        (["${{ x }}"], "can't name the folder"),
    ],
)
def test_refusals(project, options, said):
    project.commit()
    before = project.tree(".")
    stderr = project.run("init", "--ci", "github", *options, code=2).stderr
    assert said in stderr and "hunter2" not in stderr and project.tree(".") == before


def test_output_that_flux_would_never_see_is_refused(project):
    project.edit("stackgen.yaml", ".git'", ".git', branch: deploy, path: elsewhere")
    assert "Flux looks under 'elsewhere'" in project.run("init", "--ci", "github", code=2).stderr
    project.edit("stackgen.yaml", ", path: elsewhere", "")
    project.commit()
    project.git("checkout", "--orphan", "deploy")
    project.git("reset")
    project.run("render", "--commit")
    project.git("checkout", "--force", "main")
    assert "--inputs-branch" in project.run("init", "--ci", "github", code=2).stderr


def test_pipelines_install_what_this_stackgen_came_from(tmp_path, monkeypatch):
    def installed(name, record):
        found = SimpleNamespace(read_text=lambda _: record and json.dumps(record))
        monkeypatch.setattr(metadata, "distribution", lambda _: found)
        Project(tmp_path).run("init", name, "--ci", "github")
        workflow = yaml.safe_load((tmp_path / name / ".github/workflows/stackgen-plan.yaml").read_text())
        return workflow["env"]["STACKGEN_INSTALL"]

    url, variable = "https://git.example.com/tools/stackgen.git", "${{ vars.STACKGEN_INSTALL }}"
    assert installed("a", {"url": url, "vcs_info": {"commit_id": "abc"}}) == f"git+{url}@abc"
    assert installed("b", None) == variable
    assert installed("c", {"url": "file:///tmp/stackgen.whl", "archive_info": {}}) == variable
    (source := Project.start(tmp_path / "the source")).commit()
    source.git("remote", "add", "origin", url.replace("//", "//bot:hunter2@"))
    record = {"url": source.root.as_uri(), "dir_info": {}}
    assert installed("d", record) == variable, "the commit is not pushed"
    source.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert installed("e", record) == f"git+{url}@{source.git('rev-parse', 'HEAD')}"


def test_keyless_signing_gets_a_token_and_cosign(project, linters):
    verify = "verify: {matchOIDCIdentity: [{issuer: a, subject: b}]}"
    project.edit(
        "stackgen.yaml", "repository: {", f"repository: {{oci: {{url: 'oci://r.example.com', {verify}}}, "
    )
    git(project.root, "init")
    for forge in ("github", "gitlab"):
        project.run("init", "--ci", forge)
    lint(linters, project.root)
    jobs = yaml.safe_load((project.root / ".github/workflows/stackgen-render.yaml").read_text())["jobs"]
    assert [name for name, job in jobs.items() if "id-token" in job["permissions"]] == ["render", "waves"]
    pipeline = yaml.safe_load((project.root / ".gitlab/stackgen.yml").read_text())[".stackgen-on-tip"]
    assert "SIGSTORE_ID_TOKEN" in pipeline["id_tokens"]
    assert "\n  stackgen tools install sign\n" in pipeline["before_script"][-1]
