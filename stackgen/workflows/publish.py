"""Commit the output of some clusters, and nothing else."""

from __future__ import annotations

from pathlib import Path

from stackgen.gitrepo import commit
from stackgen.gitrepo.checkout import Checkout
from stackgen.gitrepo.history import History
from stackgen.guard.summary import commit_message
from stackgen.model.layout import MEMORY_FILE
from stackgen.model.memory import Memory, parse_memory
from stackgen.store.folder import ClusterFolder
from stackgen.workflows.survey import Change


def commit_output(checkout: Checkout, output: Path, changes: list[Change], history: History) -> str | None:
    """The new commit, if anything differs from HEAD. That includes what earlier renders left uncommitted."""
    prefix = checkout.relative(output)
    now = {c.cluster: _parse(ClusterFolder(output, c.cluster).read(MEMORY_FILE)) for c in changes}

    def cluster_of(path: str) -> str:
        return path.removeprefix(prefix).partition("/")[0]

    def files(cluster: str, memory: Memory | None) -> set[str]:
        return {f"{prefix}{cluster}/{path}" for path in (*memory["files"], MEMORY_FILE)} if memory else set()

    ours = {path for cluster, memory in now.items() for path in files(cluster, memory)}
    ours |= {f"{prefix}{change.cluster}/{path}" for change in changes for path in change.delta.deletes}
    missing = set(commit.missing_files(checkout, prefix))
    for cluster, content in history.committed(now.keys() & map(cluster_of, missing)).items():
        ours |= missing & {*files(cluster, _parse(content)), f"{prefix}{cluster}/{MEMORY_FILE}"}

    staged = commit.stage(checkout, sorted(ours))
    changed = {cluster_of(entry.path) for entry in staged if entry.path in ours}
    if not changed:
        return None
    before = history.committed(changed)
    message = commit_message({cluster: (_parse(before.get(cluster)), now[cluster]) for cluster in changed})
    others = [entry for entry in staged if entry.path not in ours]
    return commit.commit_except(checkout, others, f"{message}\n{commit.TRAILER}: render\n")


def written_by_stackgen(checkout: Checkout, output: Path, revision: str, paths: list[str]) -> set[str]:
    """Those of a commit's paths that a cluster's memory owns, before or after it."""
    prefix = checkout.relative(output)
    folders = {
        prefix + path.removeprefix(prefix).partition("/")[0] for path in paths if path.startswith(prefix)
    }
    names = (f"{side}:{folder}/{MEMORY_FILE}" for folder in folders for side in (revision, f"{revision}^"))
    return {
        name.partition(":")[2].removesuffix(MEMORY_FILE) + path
        for name, content in checkout.read_blobs(names).items()
        if (memory := _parse(content))
        for path in (*memory["files"], MEMORY_FILE)
    }


def _parse(content: bytes | None) -> Memory | None:
    return parse_memory(content, MEMORY_FILE) if content else None
