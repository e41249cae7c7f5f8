"""A snapshot of the clusters that a hub or a kubeconfig knows of."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.kube.connection import Connection, Credentials, own_context
from stackgen.adapters.kube.failure import ReadError
from stackgen.adapters.kube.kubeconfig import Context, Kubeconfig, kubeconfig_paths
from stackgen.base.errors import ExternalError, InputError, Problems, RefusedError, count, join_names
from stackgen.base.selector import labels_of
from stackgen.base.tree import Map
from stackgen.compiler.load.formats import kinds, records, terraform
from stackgen.compiler.load.formats.placed import items_at
from stackgen.compiler.load.formats.records import Record
from stackgen.compiler.load.formats.snapshot import Update, dump_snapshot, read_snapshot, update
from stackgen.compiler.load.inventory import Inventory, read_inventory
from stackgen.compiler.load.stacks import WithReleases, load_stacks, read_document
from stackgen.features.importers.clusters.hub import HubReader
from stackgen.model.inputs.fields import check_name
from stackgen.model.selection import Selection
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.text import decode

Note = Callable[[str], None]


class TerraformOutput(NamedTuple):
    """What `terraform output -json` printed, and the name of the output that holds the clusters."""

    file: str
    content: bytes
    name: str


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    sources: Sequence[str]
    context: str | None
    kubeconfig: str | None
    request_timeout: float
    namespace: str | None
    hub: str | None
    variables: Sequence[str]
    file: str | None
    prune: bool
    dry_run: bool
    terraform: TerraformOutput | None = None


@dataclass
class Imported:
    file: str
    update: Update
    sources: dict[str, str]  # by cluster, removed ones too
    written: bool


def import_clusters(root: Path, selection: Selection, options: ImportOptions, note: Note) -> Imported:
    """Lists the clusters that a hub, a kubeconfig or Terraform knows, and updates their snapshot."""
    if options.hub:
        check_name(options.hub)
    given = options.terraform
    kubeconfig = Kubeconfig.load([] if given else kubeconfig_paths(options.kubeconfig))
    with changing_inputs(root, note) as writes:
        try:
            context = None if given else _context(kubeconfig, options)
            path = _destination(options.file, context.name if context else options.sources[0])
            files = DiskFiles(root)
            before = decode(files.read(path), path) if files.is_file(path) else ""
            old = read_snapshot(before, path)
            if context:
                listed, asked = _from_hub(context, options, old, note)
            elif given:
                listed = [*terraform.read_clusters(decode(given.content, given.file), given.file, given.name)]
                asked = ["terraform"]
            else:
                listed = [records.from_context(*each) for each in kubeconfig.servers().items()]
                asked = ["kubeconfig"]
        except ReadError as error:
            raise _failure(error) from None

        def in_scope(record: Record) -> bool:
            namespace = kinds.identity(record.data).namespace
            if options.namespace and namespace != options.namespace and record.source != "ocm":
                return False
            return record.source in asked and selection.includes(record.name, record.labels)

        listed = [record for record in listed if selection.includes(record.name, record.labels)]
        if not listed:
            source = "--input" if given else "--context"
            hint = f"nothing was written; check {source}, --from and what narrows the import"
            raise RefusedError(f"found no clusters in {', '.join(asked)}", hint=hint)
        inventory = _inventory(files)
        for record in (record for record in listed if record.rendered):
            records.drop_echoed_labels(record, old.get(record.name), _written_labels(inventory, record.name))
        result = update(
            old, _not_elsewhere(listed, inventory, path, note), in_scope, options.hub, options.prune
        )
        for name in result.records:
            check_name(name)
        if options.hub and options.hub not in {*inventory.clusters, *result.records}:
            note(f"The inventory has no cluster '{options.hub}' yet; add it before you render.")
        after = dump_snapshot(result.records.values())
        written = bool(result.records) and after != before and not options.dry_run
        if written:
            writes.files[path] = after.encode()
    sources = {name: record.source for name, record in (old | result.records).items()}
    return Imported(path, result, sources, written)


def _context(kubeconfig: Kubeconfig, options: ImportOptions) -> Context | None:
    """Returns the hub's context, or None where the kubeconfig itself is the source."""
    if "kubeconfig" in options.sources:
        if len(set(options.sources)) > 1 or options.context or options.namespace:
            hint = "import from a hub in a run of its own, and choose contexts with --cluster"
            raise InputError("--from kubeconfig reads no hub", hint=hint)
        return None
    if name := options.context or kubeconfig.current:
        return kubeconfig.context(name)
    if context := own_context():
        return context
    raise InputError("the kubeconfig has no current context", hint="name the hub's with --context")


def _destination(given: str | None, source: str) -> str:
    if not given:
        return f"inventory/imported/{records.cluster_name(source)}.yaml"
    path = os.path.normpath(given)
    if not path.startswith("inventory/") or "/." in path or not path.endswith((".yaml", ".yml")):
        hint = "give its path from stackgen.yaml, like inventory/hub.yaml"
        raise InputError(f"'{given}' is not a YAML file under inventory/", hint=hint)
    return path


def _from_hub(
    context: Context, options: ImportOptions, old: dict[str, Record], note: Note
) -> tuple[list[Record], list[str]]:
    """Returns the clusters that a hub lists, and the sources that were asked."""
    taken = {each["name"] for r in old.values() for each in items_at(r.data, "spec", "topology", "variables")}

    def takes_variable(name: str) -> bool:
        return name in taken or any(fnmatchcase(name, glob) for glob in options.variables)

    listed: list[Record] = []
    asked = [
        s for s in records.SOURCES if s not in ("kubeconfig", "terraform") and s in (options.sources or [s])
    ]
    with Connection(context, Credentials(), time.monotonic() + options.request_timeout) as connection:
        hub = HubReader(connection, options.namespace)
        for source in asked:
            expected = bool(options.sources) or any(record.source == source for record in old.values())
            try:
                objects = hub.clusters(source)
            except ReadError as error:
                if source != "argocd" or expected or error.verdict.reason != "Forbidden":
                    raise
                note("Argo CD's clusters were not looked for: this user may not list Secrets.")
                continue
            if objects is None and expected:
                kind = kinds.KINDS[source]
                message = f"context '{context.name}' does not serve {kind.plural}.{kind.group}"
                raise ExternalError(message, hint="nothing was written; check that it is the hub's")
            if source == "argocd":
                listed += map(records.from_argo_secret, objects or ())
            elif objects:
                named = (kinds.referred_to(data, field) for data in objects for field in records.REFERENCES)
                related = hub.objects(filter(None, named)) if source == "capi" else {}
                listed += (records.from_object(data, related, takes_variable) for data in objects)
    return listed, asked


def _failure(error: ReadError) -> InputError | ExternalError:
    verdict = error.verdict
    hints = {
        "Forbidden": "grant list on that kind, or narrow the import with --namespace or --from",
        "FluxNotInstalled": "check that the context is the hub's",
        "UnknownContext": verdict.hint.replace("set `context` on the cluster", "choose another"),
    }
    kind = InputError if verdict.stalled else ExternalError
    return kind(verdict.message, hint=f"nothing was written; {hints.get(verdict.reason, verdict.hint)}")


def _inventory(files: DiskFiles) -> Inventory:
    """Reads as much of the inventory as can be read, since the import may be what repairs the fleet."""
    stacks = load_stacks(WithReleases(files)).values()
    layers = [read_document(files, "", "stackgen") or Map(), *(stack.document for stack in stacks)]
    return read_inventory(files, Problems(), layers)


def _written_labels(inventory: Inventory, name: str) -> dict[str, str] | None:
    """Returns the labels in a cluster's own document, or None if it is only imported."""
    entry = inventory.clusters.get(name)
    return labels_of(entry.parts[-1]) if entry and entry.parts and entry.mark != entry.imported else None


def _not_elsewhere(listed: list[Record], inventory: Inventory, path: str, note: Note) -> list[Record]:
    """Drops the clusters that another file has imported already.

    A cluster that is imported twice would stop the fleet from loading.
    """
    others = {
        name: mark.file
        for name, entry in inventory.clusters.items()
        if (mark := entry.imported) and mark.file != path
    }
    if skipped := sorted({record.name for record in listed} & others.keys()):
        where = join_names(sorted({others[name] for name in skipped}))
        note(f"Skipped {count(len(skipped), 'cluster')} already in {where}: {join_names(skipped)}")
    return [record for record in listed if record.name not in others]
