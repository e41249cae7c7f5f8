"""Enough of the two CI systems to run the pipelines' own scripts, with real bash and git.

Expressions are pasted into scripts as GitHub pastes them, so an unsafe one would run here too.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.features.ci.forge import FORK, HOME, TOKEN
from tests.project import REPO, git

_TOKENS = re.compile(r"""'[^']*'|"[^"]*"|\$?[A-Za-z_][\w.-]*(?:\(\))?|&&|\|\||[!=]=|!""")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "cancelled()": "False", "null": "''"}


def evaluate(expression, context):
    def translate(found):
        word = found[0]
        if word in _OPERATORS or word[0] in "'\"!=":
            return _OPERATORS.get(word, word)
        value = context
        for key in word.removeprefix("$").split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return repr(value)

    return eval(f"({_TOKENS.sub(translate, expression)})")


def paste(text, context):
    def value(found):
        result = evaluate(found[1], context)
        return json.dumps(result) if isinstance(result, bool) else str(result)

    return re.sub(r"\$\{\{(.*?)\}\}", value, str(text))


@dataclass
class Run:
    failed: bool = False
    log: str = ""
    outputs: dict = field(default_factory=dict)


class Runner:
    """`stackgen` is this checkout's. What would be installed is only noted, and a wheel has no code."""

    def __init__(self, folder, server, api, jq):
        self.folder, self.server, self.api = folder, server, api
        self.url, self.settings = f"{server.url}/fleet.git", {"STACKGEN_NO_REHEARSE": "1"}
        (tools := folder / "bin").mkdir(parents=True)
        (tools / "jq").symlink_to(jq)
        (tools / "python3").symlink_to(sys.executable)
        build = tomllib.loads((REPO / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
        with zipfile.ZipFile(folder / "stackgen.whl", "w") as wheel:
            for source, target in build["targets"]["wheel"]["force-include"].items():
                wheel.write(REPO / source, target)
        note = f'echo "$@" >> "{folder}/installed"'
        pip = (
            f'case $1 in wheel) cp "{folder}/stackgen.whl" "$6";; *) cmp "$4" "{REPO}/constraints.txt";; esac'
        )
        stackgen = f'PYTHONPATH="{REPO}" exec "{sys.executable}" -P -m stackgen "$@"'
        for name, script in (
            ("pip", f"{note}\n{pip}"),
            ("stackgen", f'[ "$1" != tools ] && [ "$3" != tools ] || exec {note}\n{stackgen}'),
        ):
            (tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)
        self.env = {"PATH": f"{tools}:{os.environ['PATH']}", "HOME": str(folder), "TMPDIR": str(folder)}
        self.env["GIT_CONFIG_NOSYSTEM"] = "1"

    @contextmanager
    def cached(self, path):
        """Gives a job the folder that earlier jobs saved, and takes it away afterwards."""
        if (saved := self.folder / "saved").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            saved.rename(path)
        yield
        if path.exists():
            path.rename(saved)

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def read(self, path):
        return yaml.safe_load(git(self.server.path("fleet"), "show", f"{self.branch}:{path}"))

    def shell(self, script, folder, env, run, *options):
        done = subprocess.run(
            ["bash", "-e", *options, "-c", script],
            cwd=folder,
            env=self.env | env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        run.log += done.stdout
        run.failed |= bool(done.returncode)


class GitHub(Runner):
    def workflow(self, file, event_name, event, inputs=None):
        """The jobs that ran, by name."""
        workflow, runs = self.read(f".github/workflows/{self.name}-{file}.yaml"), {}
        assert event_name in workflow[True]  # PyYAML's reading of `on`
        for name, job in workflow["jobs"].items():
            context = {
                "github": {"event": event, "event_name": event_name, "token": TOKEN},
                "inputs": inputs or {},
                "secrets": self.settings,
                "vars": self.settings,
                "needs": {name: {"outputs": run.outputs} for name, run in runs.items()},
            }
            if self._holds(job.get("if"), context, any(run.failed for run in runs.values())):
                runs[name] = self.job(job, workflow.get("env", {}) | job.get("env", {}), context)
        return runs

    def _holds(self, condition, context, failed):
        condition = (condition or "'yes'").removeprefix("${{").removesuffix("}}")
        return evaluate(condition, context) and (not failed or "cancelled()" in condition)

    def job(self, job, variables, context, work=None):
        run, work, temp, after = Run(), work or self.scratch(), self.scratch(), ExitStack()
        shutil.rmtree(self.folder / ".cache", ignore_errors=True)
        context = {"steps": {}, **context, "runner": {"temp": str(temp)}}
        context["env"] = {name: paste(value, context) for name, value in variables.items()}
        (temp / "event").write_text(json.dumps(context["github"]["event"]))
        env = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"{self.api.url}/github",
            "GITHUB_EVENT_NAME": context["github"]["event_name"],
            "GITHUB_EVENT_PATH": f"{temp}/event",
            "GITHUB_OUTPUT": f"{temp}/output",
            "GITHUB_PATH": f"{temp}/path",
            "GITHUB_REPOSITORY": "acme/fleet",
            "GITHUB_REPOSITORY_OWNER": "acme",
            "GITHUB_STEP_SUMMARY": f"{temp}/summary",
            "RUNNER_TEMP": str(temp),
            **context["env"],
        }
        (temp / "path").touch()
        for step in job["steps"]:
            if not self._holds(step.get("if"), context, run.failed):
                continue
            given = {
                key: paste(value, context) for key, value in step.get("with", step.get("env", {})).items()
            }
            if step.get("uses", "").startswith("actions/cache@"):
                after.enter_context(self.cached(self.folder / given["path"].removeprefix("~/")))
                continue
            if "uses" in step:
                self._action(step["uses"].partition("@")[0], given, work, context["github"]["event"])
                continue
            (temp / "output").write_text("")
            env["PATH"] = ":".join([*(temp / "path").read_text().splitlines(), self.env["PATH"]])
            options = ("-o", "pipefail") if step.get("shell") == "bash" else ()
            self.shell(paste(step["run"], context), work, env | given, run, *options)
            outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
            context["steps"][step.get("id")] = {"outputs": outputs}
        after.close()
        run.outputs = {name: paste(value, context) for name, value in job.get("outputs", {}).items()}
        return run

    def _action(self, name, given, work, event):
        artifact = self.folder / "artifact"
        if name == "actions/checkout":
            depth = int(given.get("fetch-depth", 1))
            ref = given.get("ref") or f"refs/pull/{event['pull_request']['number']}/merge"
            git(work, "init")
            git(work, "remote", "add", "origin", self.url)
            git(work, "fetch", *([f"--depth={depth}"] if depth else []), "origin", ref)
            git(work, "checkout", "FETCH_HEAD")
        elif name == "actions/upload-artifact":
            artifact.mkdir(exist_ok=True)
            shutil.copy(given["path"], artifact)
        elif name == "actions/download-artifact":
            shutil.copytree(artifact, given["path"])
        else:
            assert name == "actions/setup-python"

    def review(self, repo, branch, title="A change", fork=False):
        """Open or update pull request 7, with HEAD of `repo`. Return the last job that ran."""
        pull = self.api.open(
            7, branch, commit := git(repo, "rev-parse", "HEAD"), FORK if fork else HOME, title
        )
        git(merge := self.scratch(), "clone", "--branch", self.branch, self.url, ".")
        git(merge, "fetch", repo, "HEAD")
        git(merge, "merge", "--no-ff", "--message", title, commit)
        git(merge, "push", "--force", "origin", "HEAD:refs/pull/7/merge")
        shutil.rmtree(self.folder / "artifact", ignore_errors=True)
        *_, run = self.workflow("plan", "pull_request", {"pull_request": pull}).values()
        finished = {
            "event": "pull_request",
            "conclusion": "failure" if run.failed else "success",
            "display_title": title,
            "head_branch": branch,
            "head_sha": commit,
            "head_repository": pull["head"]["repo"],
            "html_url": "https://forge.example.com/runs/1",
        }
        comment = self.workflow("comment", "workflow_run", {"workflow_run": finished})["comment"]
        assert not comment.failed, comment.log
        return run

    def push(self, commit=None):
        email = git(self.server.path("fleet"), "log", "-1", "--format=%ce", commit or self.branch)
        return self.workflow("render", "push", {"head_commit": {"committer": {"email": email}}})

    def by_hand(self, allow_removal):
        return self.workflow("render", "workflow_dispatch", {}, {"allow-removal": allow_removal})["render"]

    def schedule(self, task, job=None):
        return self.workflow(task, "schedule", {}).get(job or ("render" if task == "rollout" else task))

    def give_kubeconfig(self, file):
        self.settings["STACKGEN_KUBECONFIG"] = file.read_text()


class GitLab(Runner):
    def pipeline(self, source, commit, url=None, **variables):
        files = [entry["local"] for entry in self.read(".gitlab-ci.yml")["include"]]
        jobs, runs = {name: job for file in files for name, job in self.read(file).items()}, {}
        variables = {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"{self.api.url}/gitlab",
            "CI_COMMIT_SHA": commit,
            "CI_JOB_TOKEN": "job-token",
            "CI_PIPELINE_SOURCE": source,
            "CI_PROJECT_URL": (url or self.url).removesuffix(".git"),
            "CI_SERVER_PROTOCOL": "http",
            "STACKGEN_COMMENT_TOKEN": TOKEN,
            "STACKGEN_PUSH_TOKEN": "push-token",
            **self.settings,
            **variables,
        }
        for name, job in ((name, job) for name, job in jobs.items() if not name.startswith(".")):
            while "extends" in job:
                job = jobs[job.pop("extends")] | job
            if evaluate(job["rules"][0]["if"], variables) and not any(r.failed for r in runs.values()):
                git(work := self.scratch(), "clone", url or self.url, ".")
                git(work, "checkout", "--detach", commit)
                run = runs[name.removeprefix(f"{self.name}-")] = Run()
                script = "\n".join(job["before_script"] + job["script"])
                own = {key: x.replace("$CI_PROJECT_DIR", str(work)) for key, x in job["variables"].items()}
                shutil.rmtree(self.folder / ".cache", ignore_errors=True)
                with self.cached(work / job["cache"]["paths"][0]):
                    self.shell(script, work, own | variables, run, "-o", "pipefail")
                assert "push-token" not in run.log + (work / ".git/config").read_text()
        return runs

    def review(self, repo, branch, title="A change", fork=False, **request):
        self.api.open(7, branch, commit := git(repo, "rev-parse", "HEAD"), FORK if fork else HOME, title)
        url = self.server.create("fork") if fork else self.url
        git(repo, "push", "--force", url, f"HEAD:refs/heads/{branch}")
        request = {
            "IID": "7",
            "PROJECT_ID": "10",
            "PROJECT_URL": self.url.removesuffix(".git"),
            "SOURCE_BRANCH_NAME": branch,
            "TARGET_BRANCH_NAME": self.branch,
            "TITLE": title,
            **request,
        }
        variables = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
        runs = self.pipeline("merge_request_event", commit, url, **variables)
        assert [*runs] in (["plan"], ["plan", "rehearse"])
        return runs.get("rehearse", runs["plan"])

    def _on_branch(self, source, commit=None, **variables):
        commit = commit or git(self.server.path("fleet"), "rev-parse", self.branch)
        return self.pipeline(source, commit, CI_COMMIT_BRANCH=self.branch, **variables)

    def push(self, commit=None):
        options = self.server.path("fleet") / "push-options"
        return {} if "ci.skip" in options.read_text() and not commit else self._on_branch("push", commit)

    def by_hand(self, allow_removal):
        return self._on_branch("web", STACKGEN_ALLOW_REMOVAL=allow_removal)["render"]

    def schedule(self, task, job=None):
        runs = self._on_branch("schedule", CI_PIPELINE_SCHEDULE_DESCRIPTION=f"{self.name} {task}")
        assert runs.keys() - {"waves"} <= {task}
        return runs.get(job or task)

    def give_kubeconfig(self, file):
        self.settings["STACKGEN_KUBECONFIG"] = str(file)
