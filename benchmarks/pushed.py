"""The usual workload in a clone of a bare repository."""

from __future__ import annotations

import subprocess
from pathlib import Path

from benchmarks import workload


def start_fleet(fleet: Path, origin: Path, clusters: int, repository: str, more: str = "") -> None:
    """Commits the inputs. `repository` is one more line under that key, and `more` are other settings."""
    workload.write_fleet(fleet, clusters)
    settings = fleet / "stackgen.yaml"
    settings.write_text(
        settings.read_text().replace("repository:\n", f"repository:\n  {repository}\n") + more
    )
    git(fleet, "init", "--bare", "--initial-branch=main", origin)
    git(fleet, "init", "--initial-branch=main")
    for key, value in (("user.name", "benchmark"), ("user.email", "benchmark@example.com"), ("gc.auto", "0")):
        git(fleet, "config", key, value)
    git(fleet, "remote", "add", "origin", origin.as_uri())
    git(fleet, "add", "--all")
    git(fleet, "commit", "--message=Describe the fleet")


def git(folder: Path, *arguments: str | Path) -> str:
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout
