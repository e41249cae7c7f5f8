"""Bring a Flux repository into a fleet, or prove that the fleet applies what it does."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles, find_fleet, read_limited
from stackgen.adapters.disk.overlay import OverlaidFiles
from stackgen.adapters.git import queries
from stackgen.adapters.git.checkout import find_checkout
from stackgen.base import limits
from stackgen.base.errors import InputError, Problem, Problems, join_names, suggest
from stackgen.base.tree import derive, dig
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.deep.content.chart import read_map
from stackgen.features.ci.init import PLACEHOLDER_URL, schema_files
from stackgen.features.importers.flux.beside import beside
from stackgen.features.importers.flux.bootstrap import branch_of
from stackgen.features.importers.flux.choice import Choice, choose
from stackgen.features.importers.flux.compare import Comparison, Difference, compare
from stackgen.features.importers.flux.config import new_config
from stackgen.features.importers.flux.draft import ClusterContext
from stackgen.features.importers.flux.inventory import LABEL, Existing
from stackgen.features.importers.flux.notices import notices
from stackgen.features.importers.flux.old import Key, OldCluster, Skip
from stackgen.features.importers.flux.repository import Request, check_place, read_clusters, real_kustomize
from stackgen.features.importers.flux.root import flux_settings
from stackgen.features.importers.flux.settle import LEFT_BEHIND, Job, settle
from stackgen.features.importers.flux.text import as_input
from stackgen.model.files import FileTree
from stackgen.model.flux_names import is_kustomization
from stackgen.model.inputs.fields import check_name
from stackgen.model.output import RenderedCluster
from stackgen.model.plan import Object, identify
from stackgen.model.selection import Selection
from stackgen.output.transaction import changing_inputs


@dataclass
class ClusterResult:
    choice: Choice
    comparison: Comparison
    notices: list[Skip]


@dataclass
class Result:
    root: Path
    clusters: dict[str, ClusterResult]
    written: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    lacks_url: bool = False
    beside: list[Skip] = field(default_factory=list)  # what must change outside the fleet


def check_flux(start: Path, request: Request) -> Result:
    """Compares the fleet's output with the old repository, and writes nothing."""
    root = existing_fleet(start)
    result = Result(root, {})
    with real_kustomize() as run:
        olds = read_clusters(request, run)
        for old, built, choice in _against_fleet(root, olds, request.only):
            comparison = compare(choice, built, run, whole=not request.only)
            comparison.differences += _started(root, choice)
            result.clusters[old.name] = _cluster_result(choice, comparison, built)
    if not any(each.choice.taken or each.comparison.differences for each in result.clusters.values()):
        skipped = [
            f"{x.subject}: {x.reason}" for each in result.clusters.values() for x in each.choice.skipped
        ]
        raise InputError(
            "there is no Kustomization to compare", hint=join_names(skipped) or "check --cluster-path"
        )
    return result


def _against_fleet(
    root: Path, olds: list[OldCluster], only: Sequence[str]
) -> Iterator[tuple[OldCluster, Compiled, Choice]]:
    """Yields each cluster with its output, and with the Kustomizations that the fleet has or should have."""
    paths = sorted(root.glob(f"stacks/*/{LEFT_BEHIND}"))
    records = [read_map(read_limited(path, limits.FILE_BYTES, "restore it from git")) for path in paths]
    for old, built in zip(olds, build_fleet(root, olds), strict=True):
        left = {key: str(why) for key in old.units for x in records if (why := dig(x, old.name, str(key)))}
        refused = left | _nested(built.rendered)
        yield old, built, choose(old, only, _addons(built.rendered), refused, again=True)


def build_fleet(root: Path, olds: list[OldCluster]) -> list[Compiled]:
    """Compiles the fleet's clusters that stand for the old ones."""
    compiler = Compiler.load(DiskFiles(root), Selection())
    for name in (old.name for old in olds if old.name not in compiler.fleet.clusters):
        compiler.problems.raise_errors()
        hint = suggest(name, compiler.fleet.clusters, "import it, or write --cluster-path NAME=PATH")
        raise InputError(f"the fleet has no cluster '{name}'", hint=hint)
    return _build(root, {}, olds)


def _started(root: Path, choice: Choice) -> list[Difference]:
    """Returns a difference for each addon that is on, though its old parent is suspended."""
    gated = {unit.key: unit.suspended_by.key for unit in choice.taken if unit.suspended_by}
    built = _try_build(root, {}, [choice.old], as_written=True)[0] if gated else {}
    return [
        Difference(key, f"Kustomization {key}", f"it is on, though its parent {gated[key]} is suspended")
        for each in built.values()
        for key in sorted(gated.keys() & _addons(each.rendered).keys())
    ]


def import_flux(
    start: Path, request: Request, stack: str | None, url: str | None, branch: str | None
) -> Result:
    """Converts a Flux repository to stacks and an inventory.

    It writes only new files, and only after they have been rendered and compared.
    """
    found = _fleet_at(start)
    root, is_new = found or start, not found
    if not is_new and (url or branch):
        raise InputError("--url and --branch are for a new fleet", hint="this one has them in stackgen.yaml")
    with real_kustomize() as run:
        olds = read_clusters(request, run)
        check_place(root, request.repository, olds)
        config = new_config(olds, _repository(root, request, olds[0], url, branch)) if is_new else None
        job = _job(root, olds, request.only, stack, config)

        def render(files: FileTree) -> tuple[dict[str, Compiled], Problems]:
            _check_free(root, files)
            return _try_build(root, files, olds)

        settled = settle(job, render, run)
    files = settled.files
    if files and is_new and job.schemas:
        files |= {path: text.encode() for path, text in schema_files("schemas").items()}
    with changing_inputs(root) as writes:
        _check_free(root, files)
        writes.files = files
    result = Result(
        root, {}, sorted(files), settled.warnings, dig(config, "repository", "url") == PLACEHOLDER_URL
    )
    for name, choice in settled.choices.items():
        comparison = settled.comparisons.get(name, Comparison())
        result.clusters[name] = _cluster_result(choice, comparison, settled.built.get(name))
    result.beside = list(beside(olds, files, root, request.repository))
    return result


def existing_fleet(start: Path) -> Path:
    if not (root := _fleet_at(start)):
        raise InputError(f"no stackgen.yaml in {start} or above it", hint="import first, or use -C DIR")
    return root


def _fleet_at(start: Path) -> Path | None:
    """Returns the folder of the fleet at or above `start`, if it lies in the same checkout.

    One that lies around the checkout is another repository's, and must not be written to.
    """
    with suppress(InputError):
        root, checkout = find_fleet(start), find_checkout(start)
        if not checkout or root.is_relative_to(checkout.top):
            return root
    return None


def _cluster_result(choice: Choice, comparison: Comparison, built: Compiled | None) -> ClusterResult:
    return ClusterResult(
        choice, comparison, list(notices(choice, comparison, built.rendered.sync)) if built else []
    )


def _repository(root: Path, request: Request, old: OldCluster, url: str | None, branch: str | None) -> Object:
    """Returns the `repository` of a new fleet's stackgen.yaml.

    A fleet inside the old repository is pulled from where that is, with the same credentials.
    """
    checkout, top = find_checkout(root), request.repository.resolve()
    found: Object = {}
    prefix = checkout.relative(root) if checkout else ""
    if root.is_relative_to(top):
        prefix = f"{root.relative_to(top).as_posix()}/".removeprefix("./")
        source = old.bootstrap.source
        spec = source["spec"] if source["kind"] == "GitRepository" and not url else {}
        found = {"url": spec.get("url"), "branch": spec.get("url") and branch_of(source)}
        found["secretRef"] = dig(spec, "secretRef", "name")
    if checkout:
        found["url"] = found.get("url") or checkout.origin_url()
        found["branch"] = found.get("branch") or queries.current_branch(checkout)
    repository = {
        "url": url or found.get("url") or PLACEHOLDER_URL,
        "branch": branch or found.get("branch") or "main",
        "secretRef": found.get("secretRef"),
        "path": prefix and f"{prefix}rendered",
    }
    return {key: value for key, value in repository.items() if value}


def _job(
    root: Path, olds: list[OldCluster], only: Sequence[str], stack: str | None, config: Object | None
) -> Job:
    files = {"stackgen.yaml": as_input(config).encode()} if config else {}
    compiler = Compiler.load(OverlaidFiles(root, files), Selection())
    compiler.problems.raise_errors()
    fleet = compiler.fleet
    for old in (old for old in olds if old.name not in fleet.cluster_names):
        bare = {"kind": "Cluster", "name": old.name, "labels": {LABEL: old.name}}
        files[f"inventory/clusters/{old.name}.yaml"] = as_input(bare).encode()
    _check_free(root, files)
    contexts = {x.name: _context(x, built) for x, built in zip(olds, _build(root, files, olds), strict=True)}
    labels = {name: cluster.labels for name, cluster in (fleet.clusters | fleet.retired).items()}
    existing = Existing(labels, [group.layer.name for group in fleet.groups])
    taken = {*fleet.stacks, *fleet.releases}
    if stack in taken:
        raise InputError(
            f"the fleet has a stack '{stack}'", hint="choose another name; import adds a new stack"
        )
    names = (f"imported-{number}".removesuffix("-1") for number in count(1))
    stack = check_name(stack or next(name for name in names if not any(x.startswith(name) for x in taken)))
    schemas = not os.path.lexists(root / "schemas") if config else (root / "schemas/stack.json").is_file()
    return Job(
        clusters=olds,
        only=only,
        stack=stack,
        contexts=contexts,
        existing=existing,
        config=config,
        defaults=fleet.defaults,
        schemas=schemas,
    )


def _try_build(
    root: Path, files: FileTree, olds: list[OldCluster], *, as_written: bool = False
) -> tuple[dict[str, Compiled], Problems]:
    """Compiles the clusters. Suspended parents' children are switched on, so that they can be compared."""
    names = [old.name for old in olds]
    compiler = Compiler.load(OverlaidFiles(root, files), Selection(tuple(names)))
    gated = {unit.key for old in olds for unit in old.units.values() if unit.suspended_by and not as_written}
    addons = {name for key in gated for name in (key.name, f"{key.namespace}-{key.name}")}
    for layer in (*compiler.fleet.shared_layers, *(x.layer for x in compiler.fleet.clusters.values())):
        for part in (layer.addons[name] for name in addons & layer.addons.keys()):
            part.settings = derive({k: v for k, v in part.settings.items() if k != "enabled"}, part.settings)
            part.switches_off = False
    problems, clusters = Problems(compiler.problems), dict[str, Compiled]()
    for name in (name for name in names if name in compiler.fleet.clusters):
        built, found = compiler.compile(name)
        problems.add(found)
        clusters |= {name: built} if built else {}
    return clusters, problems


def _build(root: Path, files: FileTree, olds: list[OldCluster]) -> list[Compiled]:
    built, problems = _try_build(root, files, olds)
    problems.raise_errors()
    for old in olds:
        if old.name not in built or built[old.name].plan.cluster.hub:
            hint = "name the cluster whose Flux applies that folder, as in --cluster-path NAME=PATH"
            raise InputError(f"cluster '{old.name}' is retired, or is a spoke", hint=hint)
    return [built[old.name] for old in olds]


def _context(old: OldCluster, built: Compiled) -> ClusterContext:
    plan, rendered = built.plan, built.rendered
    parts = (x for addon in plan.addons.values() for x in (addon, *addon.charts.values()))
    made = {x.namespace for x in parts if x.namespace and not x.spec.existing_namespace}
    applied = (identify(resource.data) for addon in rendered.addons.values() for resource in addon.applied)
    held = {identity.name for identity in applied if identity.kind == "Namespace"}
    return ClusterContext(
        flux_namespace=plan.flux_namespace,
        decryption_secret=plan.decryption_secret,
        addons=_addons(rendered),
        namespaces=made | held,
        account=plan.account or old.bootstrap.default_account,
        source=rendered.sync[0],
        settings=flux_settings(old.bootstrap, rendered.sync, plan.lockdown, plan.account),
    )


def _addons(rendered: RenderedCluster) -> dict[Key, str]:
    return {Key.of(addon.kustomization): name for name, addon in rendered.addons.items()}


def _nested(rendered: RenderedCluster) -> dict[Key, str]:
    return {
        Key.of(resource.data): f"it stays among the manifests of the addon {name}"
        for name, addon in rendered.addons.items()
        for resource in addon.applied
        if is_kustomization(resource.data) and Key.of(resource.data) not in _addons(rendered)
    }


def _check_free(root: Path, files: FileTree) -> None:
    def is_taken(path: Path) -> bool:
        return os.path.lexists(path) or any(os.path.lexists(p) and not p.is_dir() for p in path.parents)

    if taken := [name for name in sorted(files) if is_taken(root / name)]:
        hint = "move them away, or choose another --stack; nothing was written"
        raise InputError(f"import would overwrite {join_names(taken)}", hint=hint)
