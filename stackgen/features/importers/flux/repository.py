"""Read a Flux repository from disk, with the real kustomize."""

from __future__ import annotations

import posixpath
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stackgen.adapters.git import queries
from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.tools.find import MissingProgramError
from stackgen.base.errors import InputError, Problem, suggest
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.tools.content import FolderFiles, content_of
from stackgen.deep.tools.runner import INPUT, ProgramError, Runner
from stackgen.features.importers.flux.artifact import Artifact
from stackgen.features.importers.flux.build import Kustomize
from stackgen.features.importers.flux.choice import check_globs
from stackgen.features.importers.flux.follow import follow
from stackgen.features.importers.flux.handover_files import BeforeHandover
from stackgen.features.importers.flux.old import OldCluster
from stackgen.model.files import FileTree
from stackgen.model.inputs.fields import check_name
from stackgen.model.plan import Object


@dataclass(frozen=True)
class Request:
    repository: Path
    cluster_paths: Sequence[str]  # each PATH or NAME=PATH
    only: Sequence[str] = ()
    sources: Sequence[str] = ()


@contextmanager
def real_kustomize() -> Iterator[Kustomize]:
    """Provides a function that runs kustomize.

    Its cache ends with the command, since the output may hold Secrets.
    """
    with tempfile.TemporaryDirectory(prefix="stackgen-") as cache:
        runner = Runner(Path(cache))

        def run(files: FileTree, folder: str) -> list[Object]:
            arguments = ["build", "--load-restrictor=LoadRestrictionsNone", f"./{INPUT}/{folder}"]
            try:
                documents = runner.run("kustomize", arguments, content_of(files), {})
            except ProgramError as error:
                raise InputError(f"kustomize: {str(error).splitlines()[-1][-300:]}") from None
            except MissingProgramError as error:
                message = "this command needs the kustomize program, which is not on PATH"
                raise MissingProgramError(message, hint=error.problems[0].hint) from None
            return [data for document in documents for data in document.objects]

        yield run


def files_of(top: Path) -> Mapping[str, bytes]:
    """Returns the repository's files, without those that git ignores.

    Flux never sees those, such as a Secret that someone decrypted beside its SOPS file.
    """
    files, checkout = FolderFiles.scan(top), find_checkout(top)
    ignored = queries.ignored_files(checkout) if checkout and checkout.top == top else set()
    return Artifact(files, {x: x for x in files if x not in ignored and ".git" not in x.split("/")})


def read_clusters(request: Request, run: Kustomize) -> list[OldCluster]:
    top = request.repository.resolve()
    files = BeforeHandover(files_of(top))
    olds: dict[str, OldCluster] = {}
    bare = Counter(Path(given).name for given in request.cluster_paths if "=" not in given)
    for given in request.cluster_paths:
        name, _, path = given.rpartition("=")
        folder = (top / path).resolve()
        if not folder.is_dir() or not folder.is_relative_to(top):
            known = {posixpath.dirname(file) for file in files if not file.startswith(".")}
            hint = suggest(path, known, "give the folder that Flux's bootstrap applies, from the top of REPO")
            raise InputError(f"{request.repository} has no folder {path}", hint=hint)
        if not name and max(bare.values()) > 1:
            name = f"{folder.parent.name}-{folder.name}"
        check_name(name := name or folder.name)
        if name in olds:
            raise InputError(f"two clusters would be named '{name}'", hint="write --cluster-path NAME=PATH")
        inner = "" if folder == top else folder.relative_to(top).as_posix()
        try:
            olds[name] = follow(files, name, inner, request.sources, run)
        except InputError as error:
            marks = ((p, p.mark and p.mark._replace(file=str(top / p.mark.file))) for p in error.problems)
            raise InputError.of(Problem(p.message, mark, p.hint, name) for p, mark in marks) from None
    check_globs(request.only, olds.values())
    return list(olds.values())


def check_place(root: Path, repository: Path, olds: list[OldCluster]) -> None:
    """Raises if the fleet would lie in a folder that Flux scans.

    Flux applies every YAML file below a folder that has no kustomization.
    """
    folders = [old.path for old in olds]
    folders += [u.build.folder for old in olds for u in old.units.values() if u.build and u.reads_in_place]
    for folder in ((repository / each).resolve() for each in folders):
        if root.is_relative_to(folder) and not any((folder / name).is_file() for name in NAMES):
            hint = "put the fleet outside it with -C DIR, or list the folder's files in a kustomization.yaml"
            raise InputError(
                f"Flux would try to apply the fleet's own files, as it scans {folder}", hint=hint
            )
