"""Bring each cluster's artifact up to its branch, which is the record of what it should have.

An artifact is uploaded and signed under its digest, and only then tagged, so a tag always names whole,
signed content. A registry can't move a tag on a condition. So the branches are read again just before the
tags move, which keeps a slow job from moving one back, and after, to follow any that moved in between.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import TypeVar

from stackgen.adapters.git import remote_branches
from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.remote_branches import Owner, Tip
from stackgen.adapters.git.trees import files_of_tree, tree_id
from stackgen.adapters.remote.cosign import Cosign
from stackgen.adapters.remote.pushing import OutputRegistry
from stackgen.adapters.remote.web import Web
from stackgen.base.errors import ExternalError, StackgenError, join_names
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests.charts import as_helm_reads
from stackgen.model.artifact import Artifact, Manifest, chart_artifact, output_artifact, signature_tag
from stackgen.model.files import FileTree
from stackgen.model.inputs.delivery import Oci
from stackgen.model.layout import LIVE_TAG, branch_of, chart_tag, cluster_of_branch, split_path

T = TypeVar("T")

_COMMIT = "stackgen/commit"  # the annotation that names the commit of the cluster's branch
_BATCH, _THREADS, _ROUNDS = 100, 16, 8
_HINT = "the output is in git, and each cluster keeps what it has; fix that, and run the command again"


def signer_for(oci: Oci) -> Cosign | None:
    """Returns what signs the fleet's artifacts, if they are signed. It raises if that can't work."""
    return Cosign.find(keyless=not oci.verify.secret_ref, insecure=oci.insecure) if oci.verify else None


@dataclass
class Artifacts:
    checkout: Checkout
    owner: Owner
    oci: Oci
    live: dict[str, str] = field(default_factory=dict)  # by URL, the commits that the tags are known to be on
    pushed: set[str] = field(default_factory=set)  # the clusters whose tags were moved
    failed: dict[str, StackgenError] = field(default_factory=dict)  # by cluster

    def catch_up(self, tips: Mapping[str, Tip] | None = None) -> None:
        """Pushes the artifacts that are behind their branches. One that fails doesn't stop the others."""
        self.failed = {}
        with closing(Web()) as web, ThreadPoolExecutor(_THREADS) as pool, closing(self.checkout):
            for _ in range(_ROUNDS):
                ours = self._ours(tips or remote_branches.fetch_tips(self.checkout, _HINT))
                due = [x for x in ours if self.live.get(self.oci.url_of(x)) != ours[x].commit]
                due, moved, tips = [name for name in due if name not in self.failed], False, None
                for start in range(0, len(due), _BATCH):
                    batch = _Batch(
                        self, web, pool, {name: ours[name] for name in due[start : start + _BATCH]}
                    )
                    moved |= batch.push()
                    if len(self.failed) >= _BATCH:  # the registry is down, or refuses this login
                        self.failed |= dict.fromkeys(due[start + _BATCH :], next(iter(self.failed.values())))
                        break
                if not moved:
                    return

    def error(self) -> ExternalError | None:
        """Returns the error for the artifacts that are still behind."""
        if not (names := sorted(self.failed)):
            return None
        first = self.failed[names[0]].problems[0]
        message = f"the artifact of {join_names(names)} could not be pushed: {first.message}"
        return ExternalError(message, hint=f"{first.hint}; {_HINT}")

    def _ours(self, tips: Mapping[str, Tip]) -> dict[str, Tip]:
        """Picks this output's branches, by cluster. What someone else has committed is never signed."""
        return {
            cluster_of_branch(branch): tip
            for branch, tip in tips.items()
            if tip.owner and tip.owner.output == self.owner.output
            if not tip.edited or tip.tree == remote_branches.last_stamped_tree(self.checkout, tip.commit)
        }


@dataclass
class _Batch:
    whole: Artifacts
    web: Web
    pool: ThreadPoolExecutor
    tips: dict[str, Tip]
    _registries: dict[str, OutputRegistry] = field(default_factory=dict)

    def push(self) -> bool:
        """Tells whether any artifact was behind, in which case a branch may have moved meanwhile."""
        whole, tips, oci = self.whole, self.tips, self.whole.oci
        self._registries = {x: OutputRegistry(self.web, oci.url_of(x), insecure=oci.insecure) for x in tips}
        found = self._each(tips, lambda name: self._registries[name].manifest(LIVE_TAG))
        behind = [name for name, manifest in found.items() if not _is_current(manifest, tips[name])]
        whole.live |= {oci.url_of(name): tips[name].commit for name in found.keys() - behind}
        if not behind:
            return False
        packed = {name: self._pack(name) for name in behind}
        ready = self._sign(self._each(packed, lambda name: self._upload(name, packed[name])))
        heads = remote_branches.heads_of(whole.checkout, [*map(branch_of, ready)], _HINT)
        current = [name for name in ready if heads.get(branch_of(name)) == tips[name].commit]
        for name in self._each(current, lambda name: self._tag(name, packed[name])):
            whole.live[oci.url_of(name)] = tips[name].commit
            whole.pushed.add(name)
        return True

    def _pack(self, name: str) -> dict[str, Artifact]:
        """Returns a cluster's artifacts by tag, in the order in which they must appear."""
        tip, owner = self.tips[name], self.whole.owner
        files = files_of_tree(self.whole.checkout, tip.tree)
        # A rollout mixes commits of the output, so then only the branch's commit says what this is.
        branch, commit = (branch_of(name), tip.commit) if tip.serial else (owner.branch, tip.source)
        revision = f"{branch}@{'sha1' if len(commit) == 40 else 'sha256'}:{commit}"
        notes = {"org.opencontainers.image.revision": revision, _COMMIT: tip.commit}
        return {**dict(_charts(files, owner)), LIVE_TAG: output_artifact(files, notes)}

    def _upload(self, name: str, artifacts: Mapping[str, Artifact]) -> list[str]:
        """Stores a cluster's artifacts, and returns the references of those that are to be signed."""
        registry, oci, unsigned = self._registries[name], self.whole.oci, []
        for artifact in artifacts.values():
            registry.upload(artifact)
            # Each keyless signature would be a new one, and Flux reads no more than 100.
            if oci.verify and (
                oci.verify.secret_ref or not registry.manifest(signature_tag(artifact.manifest.digest))
            ):
                unsigned.append(f"{oci.url_of(name).removeprefix('oci://')}@{artifact.manifest.digest}")
        return unsigned

    def _sign(self, references: Mapping[str, list[str]]) -> Collection[str]:
        """Returns the clusters whose artifacts may now be tagged."""
        try:
            if signer := signer_for(self.whole.oci):
                signer.sign([each for listed in references.values() for each in listed])
        except StackgenError as error:
            self.whole.failed |= dict.fromkeys(references, error)
            return ()
        return references

    def _tag(self, name: str, artifacts: Mapping[str, Artifact]) -> None:
        for tag, artifact in artifacts.items():
            self._registries[name].put_manifest(artifact.manifest, tag)

    def _each(self, names: Iterable[str], work: Callable[[str], T]) -> dict[str, T]:
        """Does the work for clusters side by side, and returns the results of those that didn't fail."""
        results = {}
        for name, future in [(name, self.pool.submit(work, name)) for name in names]:
            try:
                results[name] = future.result()
            except StackgenError as error:
                self.whole.failed[name] = error
        return results


def _is_current(manifest: Manifest | None, tip: Tip) -> bool:
    """Tells whether a tag needs no push. A cluster that left before it had an artifact gets none."""
    if manifest is None:
        return tip.tree == tree_id({}, tip.commit)
    return bool(dig(manifest.data, "annotations", _COMMIT) == tip.commit)


def _charts(files: FileTree, owner: Owner) -> Iterable[tuple[str, Artifact]]:
    """Yields the tag and the artifact of each chart from a stack."""
    charts: dict[str, FileTree] = {}
    for path, content in files.items():
        top, *rest = split_path(path.removeprefix(f"{owner.output}/"))[1].split("/", 2)
        if top == "charts":
            charts.setdefault(rest[0], {})[rest[1]] = content
    for folder, tree in charts.items():
        chart = as_helm_reads(tree["Chart.yaml"], f"charts/{folder}/Chart.yaml")
        name, version = as_text(chart["name"]), as_text(chart["version"])
        yield chart_tag(version), chart_artifact(name, version, tree)
