"""A fleet repo, edited as data and rendered by the installed `stackgen` command."""

import os
import subprocess
import sysconfig
from pathlib import Path

import yaml

from tests.bed import files, git, process
from tests.bed.cluster import Object

STACKGEN = Path(sysconfig.get_path("scripts")) / "stackgen"


class Fleet:
    """Starts as the cluster `prod` with the empty stack `platform`.

    Change `settings` (stackgen.yaml), `addons` (the stack's) and `clusters`, then call `ship`.
    """

    def __init__(self, checkout: git.Checkout, flux_namespace: str = "flux-system"):
        self.checkout = checkout
        self.settings: Object = {
            "apiVersion": "stackgen/v1",
            "repository": {"url": checkout.url, "branch": "main"},
            "flux": {"version": os.environ.get("E2E_FLUX_VERSION") or "2.9", "namespace": flux_namespace},
        }
        self.addons: dict[str, Object] = {}
        self.clusters: dict[str, Object] = {"prod": {"stacks": ["platform"]}}

    def write(self, tree: files.Tree, under: str = "") -> None:
        """Write files beside `stack.yaml`."""
        files.write(self.checkout.folder / "stacks/platform" / under, tree)

    def stackgen(self, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        return process.run(STACKGEN, *args, cwd=self.checkout.folder, env=git.environment(), check=check)

    def save(self) -> None:
        """Write the settings, addons and clusters to their files."""
        inventory = [{"kind": "Cluster", "name": name, **rest} for name, rest in self.clusters.items()]
        inputs = {
            "stackgen.yaml": self.settings,
            "stacks/platform/stack.yaml": {"addons": self.addons},
            "inventory/clusters.yaml": inventory,
        }
        files.write(self.checkout.folder, inputs)

    def ship(self, *options: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Push the inputs, as a person does, then the output, as the pipeline does."""
        self.save()
        self.checkout.commit()
        self.checkout.push()
        return self.stackgen("render", "--commit", "--push", *options, check=check)

    def push_unrelated_commit(self) -> None:
        files.write(self.checkout.folder, {"notes.txt": self.checkout.head()})
        self.checkout.commit("Take notes")
        self.checkout.push()

    def rendered(self, cluster: str, path: str) -> list[Object]:
        """Return the objects in one file of a cluster's output."""
        text = (self.checkout.folder / "rendered" / cluster / path).read_bytes()
        return [document for document in yaml.safe_load_all(text) if document]
