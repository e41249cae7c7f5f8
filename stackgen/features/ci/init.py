"""Start a fleet, or give one its pipelines."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.files import FLEET_FILES
from stackgen.adapters.disk.templates import render_folder
from stackgen.adapters.git import queries
from stackgen.adapters.git.checkout import find_checkout
from stackgen.base.errors import InputError, join_names
from stackgen.features.ci.pipelines import CiOptions, Destination, pipelines
from stackgen.model.inputs.documents import Repository
from stackgen.model.inputs.schemas import FILES, json_schema
from stackgen.model.inputs.validation import validate
from stackgen.model.selection import Selection

PLACEHOLDER_URL = "https://git.example.com/acme/fleet.git"


@dataclass
class Started:
    """The files that `init` wrote, and what is left for the user to do."""

    files: dict[str, str] = field(default_factory=dict)  # by their path from the fleet's folder
    todo: list[str] = field(default_factory=list)


def init(folder: Path, url: str | None, branch: str | None, ci: CiOptions | None = None) -> Started:
    """Writes a new fleet, its pipelines, or both. If any of the files exists, it writes nothing."""
    started = Started()
    found = _fleet_around(folder) if ci else None
    if found:
        if url or branch:
            raise InputError(
                "--url and --branch are for a new fleet", hint="the pipelines follow stackgen.yaml"
            )
        destination = _destination_of(found)
    else:
        destination = _new_fleet(folder, url, branch, started)
    if ci:
        files, todo = pipelines(ci, destination)
        started.files |= {os.path.relpath(path, folder.resolve()): text for path, text in files.items()}
        started.todo += todo
    if taken := [name for name in started.files if _is_taken(folder.resolve(), name)]:
        hint = "move them away to get new ones" if found else "choose another folder"
        raise InputError(f"init would overwrite {join_names(taken)}", hint=f"{hint}; nothing was written")
    write_files(folder.resolve(), started.files)
    return started


def _is_taken(folder: Path, name: str) -> bool:
    path = Path(os.path.normpath(folder / name))
    return os.path.lexists(path) or any(os.path.lexists(p) and not p.is_dir() for p in path.parents)


def _fleet_around(folder: Path) -> Path | None:
    """Returns the fleet's folder if `folder` is one, or lies in its `stacks/` or `inventory/`."""
    folder = folder.resolve()
    for root in (folder, *folder.parents):
        inside = root == folder or folder.relative_to(root).parts[0] in ("stacks", "inventory")
        if inside and any((root / name).is_file() for name in FLEET_FILES):
            return root
    return None


def _destination_of(root: Path) -> Destination:
    from stackgen.adapters.disk.files import DiskFiles
    from stackgen.compiler.pipeline import Compiler

    fleet = Compiler.load(DiskFiles(root), Selection()).fleet
    oci = fleet.repository.oci
    keyless = bool(oci and oci.verify and oci.verify.identities)
    return Destination(root, fleet.output, fleet.repository.branch, fleet.repository.path, keyless)


def _new_fleet(folder: Path, url: str | None, branch: str | None, started: Started) -> Destination:
    checkout = find_checkout(folder)
    path = f"{checkout.relative(folder)}rendered" if checkout else "rendered"
    if checkout:
        url = url or checkout.origin_url()
        branch = branch or queries.current_branch(checkout)
    repository = validate(
        Repository, {"url": url or PLACEHOLDER_URL, "branch": branch or "main", "path": path}
    )
    started.files |= render_folder("init", repository=repository) | schema_files("schemas")
    if not url:
        started.todo.append("Set repository.url in stackgen.yaml to the repository that Flux will pull.")
    return Destination(folder.resolve(), "rendered", repository.branch, path)


def schema_files(folder: str) -> dict[str, str]:
    """Returns the JSON schemas of the inputs, by their path under `folder`."""
    return {f"{folder}/{name}.json": json_schema(name) for name in FILES}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = Path(os.path.normpath(folder / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
