"""Old repositories to import from."""

import shutil
from pathlib import Path

from tests.bed import files, samples
from tests.project import Project, git

HARBOUR = Path(__file__).parent / "old"
OWN_SOURCE = {"kind": "GitRepository", "name": "flux-system"}


class Old:
    """A Flux repository, and beside it the folder of a fleet that doesn't exist yet."""

    def __init__(self, folder, *clusters):
        self.folder = folder / "old"
        self.repo = Project(self.folder)
        self.fleet = Project(folder / "fleet")
        self.fleet.root.mkdir(exist_ok=True)
        git(folder, "init", "--initial-branch=main")
        self.clusters = clusters or ("prod",)

    @classmethod
    def harbour(cls, folder, *clusters):
        shutil.copytree(HARBOUR, folder / "old")
        return cls(folder, *clusters)

    def write(self, tree):
        files.write(self.folder, tree)

    def add(self, name, tree, under="clusters/prod", **spec):
        """A Kustomization, and the files of its folder."""
        self.write({f"{under}/{name}.yaml": kustomization(name, **spec)})
        self.write({f"{name}/{path}": content for path, content in tree.items()})

    def arguments(self, *more):
        paths = [f"--cluster-path=clusters/{name}" for name in self.clusters]
        return ["import", "flux", self.folder, *paths, *more]

    def run(self, *more, code=0):
        return self.fleet.run(*self.arguments(*more), code=code)

    def report(self, *more, code=0):
        """What is said of the first cluster."""
        return self.fleet.json(*self.arguments(*more), code=code)["clusters"][0]

    def adopt(self, *more):
        """Import, and require that the result renders and passes the check."""
        report = self.report(*more)
        self.fleet.run("render")
        self.run("--check", *more)
        return report

    def text(self, path="stacks/imported/stack.yaml"):
        return (self.fleet.root / path).read_text()


def kustomization(name, namespace="flux-system", **spec):
    given = {"interval": "10m", "path": f"./{name}", "prune": True, "sourceRef": OWN_SOURCE, **spec}
    return flux("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, namespace, **given)


def source(kind, name, namespace="web", **spec):
    return flux("source.toolkit.fluxcd.io/v1", kind, name, namespace, interval="10m", **spec)


def release(name, namespace="web", **spec):
    return flux("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, **{"interval": "10m", **spec})


def from_repository(name, repository="charts", version="1.0.0", **where):
    reference = {"kind": "HelmRepository", "name": repository, **where}
    return {"spec": {"chart": name, "version": version, "sourceRef": reference}}


def flux(api, kind, name, namespace, **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}


def settings(name, namespace="default", **data):
    return {f"{name}.yaml": samples.config_map(name, namespace, **(data or {"a": "b"}))}


def reasons(report, key="skipped"):
    return {entry["subject"]: entry["reason"] for entry in report[key]}
