"""The CI pipelines that `init --ci` writes."""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from stackgen.adapters.disk.files import FLEET_FILES
from stackgen.adapters.disk.templates import render_shipped
from stackgen.adapters.git import queries
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.base.errors import InputError
from stackgen.model.inputs.addon import holds_credentials
from stackgen.model.layout import STATE_FILE

_GITLAB_FILE = ".gitlab-ci.yml"
# Each with its template. A scheduled step may replace a waiting render, so it renders too.
_GITHUB_WORKFLOWS = {
    "plan": "plan",
    "comment": "comment",
    "render": "render",
    "rollout": "render",
    "update": "update",
}
_FROM_VARIABLE = {"github": "${{ vars.STACKGEN_INSTALL }}", "gitlab": ""}
_REQUIREMENT = re.compile(r"(?:(?:git\+)?https?://|git\+ssh://|\./)[\w.~/:@+%=#&-]*|\.")


@dataclass(frozen=True)
class CiOptions:
    forge: str
    install: str | None = None
    inputs_branch: str | None = None


class Destination(NamedTuple):
    root: Path  # the fleet's folder
    output: str
    branch: str  # where Flux reads
    path: str
    keyless: bool = False  # its artifacts are signed with the job's OIDC token


@dataclass(frozen=True)
class _Pipeline:
    folder: str  # the fleet's, from the top of the repository
    branch: str  # of the inputs
    install: str | None  # what pip is given; without it, a CI variable says
    output_branch: str | None  # only if it is not `branch`
    output_path: str

    @property
    def name(self) -> str:
        """Returns the prefix of every file, job and lock, by which one repository can hold several fleets."""
        return "-".join(["stackgen", *re.findall("[a-z0-9]+", self.folder.lower())])


def pipelines(options: CiOptions, destination: Destination) -> tuple[dict[Path, str], list[str]]:
    """Returns the pipelines' files, and what is left for the user to do."""
    checkout = find_checkout(destination.root)
    top = checkout.top if checkout else destination.root
    branch = options.inputs_branch or destination.branch
    pipeline = _Pipeline(
        destination.root.relative_to(top).as_posix(),
        branch,
        installed_from() if options.install is None else options.install,
        None if branch == destination.branch else destination.branch,
        destination.path,
    )
    _check(pipeline)
    if not pipeline.output_branch:
        _require_output_beside_inputs(destination, top, checkout)
    values = asdict(pipeline) | {
        "name": pipeline.name,
        "keyless": destination.keyless,
        "install": pipeline.install or _FROM_VARIABLE[options.forge],
        "branch_filter": branch.replace("+", r"\+"),
    }
    files, todo = _github(values, checkout) if options.forge == "github" else _gitlab(values, top)
    if not pipeline.install:
        todo.append(
            "Set STACKGEN_INSTALL to git+URL@COMMIT of stackgen, for pip to install: "
            "as a CI variable or, so that forks get it too, in these files."
        )
    if pipeline.output_branch:
        todo.append(f"Push the branch {pipeline.output_branch}, if it is not there yet; it may be empty.")
    return {top / name: text for name, text in files.items()}, todo


def _github(values: dict[str, Any], checkout: Checkout | None) -> tuple[dict[str, str], list[str]]:
    prefix = f".github/workflows/{values['name']}"
    files = {
        f"{prefix}-{job}.yaml": render_shipped(
            f"ci/github/{source}.yaml", scheduled=job == "rollout", **values
        )
        for job, source in _GITHUB_WORKFLOWS.items()
    }
    todo = [
        f"To verify clusters, add the secret that {prefix}-render.yaml names.",
        "To step rollouts on a schedule, set the variable STACKGEN_ROLLOUTS to true.",
    ]
    default = queries.default_branch(checkout) if checkout else ""
    if default not in ("", values["branch"]):
        todo.append(f"Commit the workflows to {default} too: GitHub runs schedules and comments from there.")
    return files, todo


def _gitlab(values: dict[str, Any], top: Path) -> tuple[dict[str, str], list[str]]:
    file = f".gitlab/{values['name']}.yml"
    files = {file: render_shipped("ci/gitlab/pipeline.yml", **values)}
    todo = [f"Add the variables and schedules that {file} lists."]
    if os.path.lexists(top / _GITLAB_FILE):
        todo.append(f"Add `- local: {file}` under `include:` in {_GITLAB_FILE}, which is left as it is.")
    else:
        files[_GITLAB_FILE] = render_shipped("ci/gitlab/include.yml", file=file)
    return files, todo


def _require_output_beside_inputs(destination: Destination, top: Path, checkout: Checkout | None) -> None:
    """Raises unless Flux reads the output where a pipeline on one branch would commit it.

    Otherwise the pipeline would pass, and Flux would never see what it pushed.
    """
    actual = os.path.relpath(destination.root / destination.output, top)
    apart = "if the output has a branch of its own, name the inputs' branch with --inputs-branch"
    if actual != destination.path:
        raise InputError(
            f"the output goes to '{actual}', but Flux looks under '{destination.path}'",
            hint=apart if actual.startswith("../") else f"set repository.path to '{actual}'; or, {apart}",
        )
    if not checkout:
        return
    for revision in (f"origin/{destination.branch}", destination.branch):
        inputs = (f"{revision}:{checkout.relative(destination.root)}{name}" for name in FLEET_FILES)
        output = queries.files_in(checkout, revision, actual)
        if any(path.endswith(STATE_FILE) for path in output) and not checkout.read_blobs(inputs):
            raise InputError(f"{revision} holds the output, and no inputs", hint=apart)


def _check(pipeline: _Pipeline) -> None:
    """Raises for a branch, folder or requirement that can't be written safely into a pipeline.

    Both forges expand `$` in a variable's value, and read branch names as patterns or expressions.
    """
    for branch in filter(None, (pipeline.branch, pipeline.output_branch)):
        if not re.fullmatch(r"\w[\w./+@-]*", branch):
            hint = "use a branch whose name has only letters, digits and . / + @ _ -"
            raise InputError(f"a pipeline can't name the branch '{branch}'", hint=hint)
    for path in (pipeline.folder, pipeline.output_path):
        if re.search(r"[$\0-\x1f]", path):
            raise InputError(f"a pipeline can't name the folder '{path}'", hint="rename it, without '$'")
    if pipeline.install is not None and not _is_requirement(pipeline.install):
        raise InputError(
            "--install takes a URL without credentials, or a path in the repository that starts with './'",
            hint="write it like git+https://git.example.com/tools/stackgen.git@COMMIT; "
            "stackgen is on no package index, so a bare name would install someone else's package",
        )


def _is_requirement(text: str) -> bool:
    address = text.removeprefix("git+")
    return bool(_REQUIREMENT.fullmatch(text)) and (text.startswith(".") or not holds_credentials(address))


def installed_from() -> str | None:
    """Returns where this stackgen came from, as pip takes it, or None if CI could not fetch that."""
    try:
        record = json.loads(metadata.distribution("stackgen").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if "dir_info" in record:
        source = Path(unquote(urlsplit(url).path))
        checkout = find_checkout(source)
        if not checkout or checkout.top != source.resolve():
            return None
        if not queries.head_is_pushed(checkout):
            return None
        url, commit = checkout.origin_url() or "", checkout.commit_id()
    found = f"git+{url}@{commit}" if commit else url
    found += f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    return found if url.startswith("https://") and _is_requirement(found) else None
