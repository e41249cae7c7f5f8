"""Which of the pinned versions of Kubernetes stands in for a cluster's."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.tools.find import find_program, prefix_of, tools_folder
from stackgen.adapters.tools.pins import Tool, pinned_tools
from stackgen.model.kubernetes_apis import minor_of


class Kubernetes(NamedTuple):
    version: str
    folder: Path  # of its servers

    def program(self, name: str) -> Path:
        return self.folder / name if name.startswith("kube-") else find_program(name)


def pinned_versions() -> list[Tool]:
    return [tool for tool in pinned_tools().values() if "kube-apiserver" in tool.programs]


def nearest(tools: Iterable[Tool], wanted: str | None) -> Tool:
    """Returns the tool whose minor is nearest to a cluster's. The newest wins a tie, or if there is none."""
    minor = minor_of(wanted) or 1000
    return min(tools, key=lambda tool: abs((minor_of(tool.version) or 0) - minor - 0.1))


def find_kubernetes(wanted: str | None) -> Kubernetes:
    """Returns the installed version that is nearest to a cluster's, or else the one on PATH."""
    if installed := [tool for tool in pinned_versions() if prefix_of(tool, tools_folder()).is_dir()]:
        tool = nearest(installed, wanted)
        return Kubernetes(tool.version, prefix_of(tool, tools_folder()) / "bin")
    server = find_program("kube-apiserver")
    said = subprocess.run([server, "--version"], capture_output=True, text=True).stdout
    return Kubernetes(said.strip().removeprefix("Kubernetes v"), server.parent)
