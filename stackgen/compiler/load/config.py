"""What `stackgen.yaml` says beside its layer."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import Map, as_text, locate
from stackgen.model.fleet import Repository
from stackgen.model.inputs import documents
from stackgen.model.inputs.removals import AllowRemoval, Consent
from stackgen.model.inputs.rollout import RolloutSettings
from stackgen.model.inputs.validation import validate
from stackgen.model.layout import BRANCHES, STATE_BRANCH

INPUT_FOLDERS = ("inventory", "stacks", "releases", "rollouts", "vendor", ".git")


@dataclass
class Config:
    repository: Repository
    output: str
    rollout: RolloutSettings
    consents: list[Consent]
    catalogs: dict[str, documents.Catalog]
    guard: documents.GuardSettings
    deep: bool


def load_config(config: Map) -> Config:
    repository, output = _destination(config)
    consents = [
        Consent.of(validate(AllowRemoval, entry), locate(config, "allowRemoval", index))
        for index, entry in enumerate(config.get("allowRemoval") or ())
    ]
    catalogs = {name: validate(documents.Catalog, each) for name, each in config.get("catalogs", {}).items()}
    guard = validate(documents.GuardSettings, config.get("guard") or {})
    rollout = _rollouts(config)
    _check_scope(rollout, repository, config)
    return Config(repository, output, rollout, consents, catalogs, guard, bool(config.get("deep")))


def _destination(config: Map) -> tuple[Repository, str]:
    given = validate(documents.Repository, config["repository"])
    output = posixpath.normpath(as_text(config.get("output", "rendered")))
    top, mark = output.split("/")[0], locate(config, "output")
    if top in (".", *INPUT_FOLDERS) or "\0" in output:
        raise InputError(f"the output can't go in '{output}'", mark, "give it a folder of its own")
    if given.path is None and top in ("", ".."):
        hint = "set repository.path to its folder in the repository that Flux pulls"
        raise InputError("the output is outside the fleet's folder", mark, hint)
    path = output if given.path is None else posixpath.normpath(given.path)
    own_branches = given.branch_per_cluster or given.oci is not None
    if own_branches and given.branch.partition("/")[0] in (BRANCHES, STATE_BRANCH):
        raise InputError(
            f"the branch '{given.branch}' is in the way of the clusters' branches, '{BRANCHES}/<cluster>'",
            locate(config, "repository", "branch"),
            "keep the output on a branch with another name",
        )
    mark = locate(config, "repository", "path")
    return Repository(
        url=given.url,
        branch=given.branch,
        secret_ref=given.secret_ref,
        path=path,
        mark=mark,
        branch_per_cluster=own_branches,
        oci=given.oci,
    ), output


def _rollouts(config: Map) -> RolloutSettings:
    settings = validate(RolloutSettings, config.get("rollout") or {})
    for path, policy in (
        ((), settings),
        *((("stacks", name), each) for name, each in settings.stacks.items()),
    ):
        names = [wave.name for wave in policy.waves]
        for index in (index for index, name in enumerate(names) if name in names[:index]):
            raise InputError(
                f"two waves are named '{names[index]}'",
                locate(config, "rollout", *path, "waves", index),
                "rename one",
            )
    return settings


def _check_scope(rollout: RolloutSettings, repository: Repository, config: Map) -> None:
    """Raises for the settings that have no meaning under the chosen `scope`."""
    problems = Problems()

    def refuse(key: str, message: str, hint: str) -> None:
        problems.error(message, locate(config, "rollout", key, key=True), hint)

    if not rollout.is_staged and rollout.immediate is not None:
        refuse("immediate", "`immediate` needs `scope: fleet`", "outside releases, every change is immediate")
    if rollout.is_staged and not repository.branch_per_cluster:
        hint = "set repository.branchPerCluster or repository.oci, and apply each cluster's sync.yaml again"
        refuse("scope", "under `scope: fleet`, each cluster needs a branch of its own", hint)
    if rollout.is_staged and rollout.strict:
        refuse(
            "strict", "`strict` has no meaning under `scope: fleet`", "remove it: no change skips the waves"
        )
    if rollout.is_staged and rollout.stacks:
        hint = "all stacks share `rollout.waves`; list the addons that need none in `immediate`"
        refuse("stacks", "a stack can't have its own rollout settings under `scope: fleet`", hint)
    problems.raise_errors()
