"""Pin a release: `python -m tests.compatibility.record PROGRAM COMMIT`.

PROGRAM is `bin/stackgen` in a virtual environment that has the release. Everything goes into a new folder
here, named COMMIT, which the tests find by themselves. It needs the real parts of `tests/bed`.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import yaml

from tests.bed import crds, files, git, process, samples, tools
from tests.bed.agent import Agent
from tests.bed.apiserver import ApiServer
from tests.bed.gitserver import GitServer
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry
from tests.compatibility import inputs, surface, tours
from tests.compatibility.stored import HERE, restore, write_report
from tests.project import REPO, Project


class Released(Project):
    """A fleet that a released program works on."""

    def __init__(self, root, program):
        super().__init__(root)
        self.program = program

    def run(self, *arguments, code=0):
        done = process.run(self.program, *arguments, cwd=self.root, check=False)
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return SimpleNamespace(exit_code=done.returncode, stdout=done.stdout, stderr=done.stderr)

    def agent(self, *arguments):
        agent = Agent(*arguments)
        agent._command[0] = self.program
        return agent


@contextmanager
def upstream(scratch, program):
    """Serve all that the inputs name, and give each server's URL by the word that stands for it."""
    files.write(scratch / "charts", {"install.yaml": samples.config_map("downloaded")})
    with (
        Registry(scratch / "registry") as registry,
        HelmRepository(scratch / "charts") as charts,
        GitServer(scratch / "git") as server,
    ):
        charts.publish(inputs.chart("1.0.0"))
        urls = {
            "@CHARTS@": charts.url,
            "@REGISTRY@": registry.push_chart("charts", inputs.chart("1.0.0")),
            "@ARTIFACT@": registry.push_artifact("manifests", "v1", {"a.yaml": samples.namespace("oci")}),
        }
        files.write(scratch / "source", {"deploy/one.yaml": samples.config_map("from-git")})
        files.write(scratch / "catalog", inputs.CATALOG)
        Released(scratch / "catalog", program).run("release", "audit", "1.0.0")
        for word, name in (("@GIT@", "source"), ("@CATALOG@", "catalog")):
            checkout = git.Checkout.init(scratch / name, server.create(name))
            checkout.commit()
            checkout.push()
            urls[word] = checkout.url
        yield urls


def start(fleet, urls):
    """Write the inputs, lock them, and render the first release on both channels."""
    for path, content in inputs.FLEET.items():
        for word, url in urls.items() if isinstance(content, str) else ():
            content = content.replace(word, url)
        files.write(fleet.root, {path: content})
    # A release needs its pins, and a channel a release, so the clusters start on the working copy.
    subscribing = {path: (fleet.root / path).read_bytes() for path in inputs.FLEET if "inventory" in path}
    fleet.edit("inventory/groups.yaml", "{channel: stable}", "{}")
    fleet.edit("inventory/clusters.yaml", "{channel: fast}", "{}")
    fleet.run("update")
    for version, before, after in (("1.0.0", "", ""), ("1.1.0", "first", "next"), ("1.2.0", "next", "bad")):
        fleet.edit("stacks/platform/stack.yaml", before, after)
        fleet.run("release", "platform", version)
    fleet.commit("Describe the fleet")
    for channel in ("stable", "fast"):
        fleet.run("promote", "platform", "1.0.0", "--channel", channel, "--commit")
    files.write(fleet.root, subscribing)
    fleet.run("lock")
    fleet.run("render")
    fleet.commit("Follow the channels")

    consent = "allowRemoval:\n  - {target: dev/overlay, reason: Spent and not used}\n"
    fleet.edit("stackgen.yaml", "catalogs:\n", consent + "catalogs:\n")
    fleet.run("render")
    fleet.commit("Consent to a removal")


def roll(fleet, model):
    """Roll `fast` back, and take `stable` past its first wave, with the second soaking."""

    def step(channel, code=0, failed=()):
        # A trailer names the report, so its path is relative.
        reports = os.path.relpath(write_report(fleet, model, failed), fleet.root)
        fleet.run("rollout", "step", "--channel", channel, "--reports", reports, "--commit", code=code)

    fleet.run("promote", "platform", "1.2.0", "--channel", "fast", "--commit")
    step("fast")
    step("fast", code=1, failed=["lab"])
    fleet.run("promote", "platform", "1.1.0", "--channel", "stable", "--commit")
    for _ in range(3):
        step("stable")
    fleet.run("rollout", "approve", "--channel", "stable", "--wave", "prod", "--commit")


def history(fleet):
    """Return the commits to the rollout's state, oldest first."""
    return [
        {
            "date": fleet.git("show", "--no-patch", "--format=%aI", commit),
            "message": fleet.git("show", "--no-patch", "--format=%B", commit) + "\n",
            "state": fleet.git("show", f"{commit}:rollouts/platform.yaml") + "\n",
        }
        for commit in fleet.git("rev-list", "--reverse", "HEAD", "--", "rollouts").split()
    ]


def record(program, commit, scratch, apiserver):
    """Return a folder of all that is stored of a release."""
    release, fleet = scratch / commit, Released(scratch / "work/fleet", program)
    with upstream(scratch, program) as urls:
        start(fleet, urls)
    roll(fleet, tours.watching(tours.Visit(fleet, release), apiserver, fleet.agent)["ready"])
    watched = tours.Visit(fleet, release)
    reports = tours.watching(watched, apiserver, fleet.agent)

    shutil.copytree(fleet.root, release / "fleet", ignore=shutil.ignore_patterns(".git"))
    files.write(release / "reports", {f"{name}.json": text for name, text in reports.items()})
    (release / "history.yaml").write_text(yaml.safe_dump(history(fleet), default_style="|"))
    for command in ("history", "status"):
        files.write(release, {f"{command}.json": fleet.run("rollout", command, "-o", "json").stdout})

    tables = {
        "commands": json.loads(process.run(program.with_name("python"), "-I", surface.__file__).stdout),
        "integrations": surface.integrations(lambda path: git.run(REPO, "show", f"{commit}:{path}")),
        "watching": watched.table,
    }
    for tour in (*tours.OFFLINE, *tours.WITH_PROGRAMS):
        root = restore(release, scratch / tour.__name__ / "fleet").root
        tour(visit := tours.Visit(Released(root, program), release))
        tables[tour.__name__] = visit.table
    for name, table in tables.items():
        text = yaml.safe_dump(table, default_flow_style=None, width=1000)
        files.write(release / "surface", {f"{name}.yaml": text})
    return release


def main(program, commit):
    if (HERE / commit).exists():
        sys.exit(f"{HERE / commit} exists, and what is stored of a release never changes")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        path = [*(str(tools.find(name).parent) for name in ("helm", "kustomize")), os.environ["PATH"]]
        os.environ.update(git.environment(), PATH=os.pathsep.join(path), STACKGEN_ACTOR="ci")
        for variable in ("STACKGEN_CACHE", "DOCKER_CONFIG", "HELM_CONFIG_HOME"):
            os.environ[variable] = str(scratch / variable)
        with ApiServer(scratch / "apiserver", crds.find()) as apiserver:
            shutil.copytree(record(Path(program).absolute(), commit, scratch, apiserver), HERE / commit)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
