"""A fleet on disk, driven through the command line."""

import json
import subprocess
from pathlib import Path
from textwrap import dedent, indent

import yaml
from click.testing import CliRunner

from stackgen.cli import main

REPO = Path(__file__).parent.parent
FLEETS = {"catalogue": REPO, "everything": REPO / "tests/fleets/everything"}
CONFIG = """\
apiVersion: stackgen/v1
repository: {url: 'https://git.example.com/fleet.git'}
flux: {version: '2.9'}
"""
CHART = "chart: {url: 'oci://example.com/charts/app', version: 1.0.0}"


def block(text, spaces=0):
    return indent(dedent(text).strip("\n") + "\n", " " * spaces)


def manifest(kind="ConfigMap", name="one", namespace=None, api="v1", rest=""):
    where = f", namespace: {namespace}" if namespace else ""
    return f"apiVersion: {api}\nkind: {kind}\nmetadata: {{name: {name}{where}}}\n{rest}"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Project:
    def __init__(self, root):
        self.root = root

    @classmethod
    def start(cls, root):
        project = cls(root)
        project.config()
        project.write("inventory/all.yaml", "kind: Group\nname: all\nstacks: [base]\n")
        project.cluster()
        project.app()
        return project

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else block(content).encode())

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def config(self, text=""):
        self.write("stackgen.yaml", CONFIG + block(text))

    def stack(self, text, name="base"):
        self.write(f"stacks/{name}/stack.yaml", text)

    def app(self, text="", top="", content=CHART):
        """The stack `base`, with one addon `app`."""
        self.stack(f"addons:\n  app:\n    namespace: app\n{block(content, 4)}{block(text, 4)}{block(top)}")

    def cluster(self, text="", name="dev"):
        self.write(f"inventory/{name}.yaml", f"kind: Cluster\nname: {name}\n{block(text)}")

    def group(self, name, text):
        self.write(f"inventory/group-{name}.yaml", f"kind: Group\nname: {name}\n{block(text)}")

    def run(self, *arguments, code=0):
        result = CliRunner().invoke(
            main, ["-C", str(self.root), *map(str, arguments)], catch_exceptions=False
        )
        assert code is None or result.exit_code == code, result.output
        return result

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "-o", "json", code=code).stdout)

    def refused(self, *arguments, code=2):
        """What a render that must fail says. It must leave the output alone."""
        before = self.tree()
        result = self.run("render", *arguments, code=code)
        assert self.tree() == before
        return result.stderr

    def tree(self, folder="rendered"):
        top = self.root / folder
        return {str(p.relative_to(top)): p.read_bytes() for p in sorted(top.rglob("*")) if p.is_file()}

    def documents(self, path, cluster="dev"):
        return [d for d in yaml.safe_load_all((self.root / "rendered" / cluster / path).read_text()) if d]

    def release(self, addon="app", cluster="dev"):
        return self.documents(f"addons/{addon}/release.yaml", cluster)[-1]

    def kustomizations(self, cluster="dev"):
        listed = self.documents("root/addons.yaml", cluster)
        return {d["metadata"]["name"]: d for d in listed if d["kind"] == "Kustomization"}

    def values(self, addon="app", cluster="dev"):
        self.run("render")
        return self.release(addon, cluster)["spec"].get("values")

    def git(self, *arguments):
        return git(self.root, *arguments)

    def commit(self, message="Change the inputs"):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--message", message)
