"""Convert a cluster stack into a stack of the fleet."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.disk.cache import cache_folder
from stackgen.adapters.remote.archives import unpack
from stackgen.base.errors import InputError, Mark
from stackgen.deep.content.values import Values
from stackgen.deep.tools import helm
from stackgen.deep.tools.content import FolderFiles, content_of
from stackgen.deep.tools.runner import ProgramError, Runner
from stackgen.features.importers.cluster_stack.convert import convert
from stackgen.features.importers.cluster_stack.management import NAMESPACE
from stackgen.features.importers.cluster_stack.origin import Omission, Origin, read_origin
from stackgen.model.inputs.fields import check_namespace
from stackgen.model.plan import Object
from stackgen.output.transaction import changing_inputs


class Imported(NamedTuple):
    stack: str
    files: list[str]
    omissions: list[Omission]


def import_cluster_stack(root: Path, folder: Path, name: str | None) -> Imported:
    try:
        origin = read_origin(FolderFiles.scan(folder), unpack)
        tree = convert(origin, _class_objects(origin))
    except InputError as error:
        raise InputError.of(
            replace(p, mark=p.mark and p.mark._replace(file=str(folder / p.mark.file)))
            for p in error.problems
        ) from None
    name = name or origin.name
    with changing_inputs(root) as writes:
        _check_free(root, name)
        writes.folders[f"stacks/{name}"] = tree
    return Imported(name, [f"stacks/{name}/{path}" for path in sorted(tree)], origin.omissions)


def _class_objects(origin: Origin) -> list[Object]:
    release = {"metadata": {"name": origin.prefix, "namespace": NAMESPACE}, "spec": {}}
    runner = Runner(cache_folder() / "programs")
    try:
        documents = helm.template(runner, content_of(origin.class_chart), release, Values(), helm.Run())
    except ProgramError as error:
        message = f"helm can't render this chart: {error}"
        raise InputError(message, Mark(origin.class_place), "it must render with its own values") from None
    return [data for document in documents for data in document.objects]


def _check_free(root: Path, name: str) -> None:
    try:
        check_namespace(name)
    except InputError as error:
        hint = f"give --name, and {error.problems[0].hint}"
        raise InputError(f"'{name}' can't begin the names of the stack's objects", hint=hint) from None
    target = root / "stacks" / name
    if target.exists() or target.is_symlink():
        hint = "move it away or choose another --name; nothing was written"
        raise InputError(f"stacks/{name} is there already", hint=hint)
