"""A stack's tests, and the fleet of one cluster that each describes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import ABSENT, UNSET, Map, Seq, Template, as_text, derive, locate, sequence
from stackgen.compiler.load.attachments import Attachments, named_paths
from stackgen.compiler.load.config import load_config
from stackgen.compiler.load.copies import first_difference
from stackgen.compiler.load.hubs import load_hubs
from stackgen.compiler.load.inventory import Entry, load_cluster, read_inventory
from stackgen.compiler.load.layer import load_layer, tidy
from stackgen.compiler.load.references import check_references
from stackgen.compiler.load.stacks import WithReleases, load_releases, load_stacks, read_document, read_lock
from stackgen.compiler.templating.delimiters import Expression, split
from stackgen.model.files import Files, files_below
from stackgen.model.fleet import Fleet, Stack, StackRef
from stackgen.model.inputs.documents import FleetDocument
from stackgen.model.inputs.formats import refuse_newer
from stackgen.model.inputs.rollout import RolloutSettings
from stackgen.model.inputs.stack_test import StackTestDocument
from stackgen.model.inputs.validation import validate
from stackgen.model.lock import LOCK_FILE
from stackgen.yamlio.read import Dialect, read_all
from stackgen.yamlio.text import decode

_SUFFIX = re.compile(r"\.test\.ya?ml$")
_ASSERTS = re.compile(r"""^["']?(?:expect|fails|snapshot)["']? *:""", re.M)
_OBJECT = re.compile(r"""^["']?kind["']? *:""", re.M)


class Expectation(NamedTuple):
    source: str
    mark: Mark


@dataclass(frozen=True, kw_only=True)
class StackTest:
    stack: str
    name: str
    mark: Mark
    cluster: Map
    expect: tuple[Expectation, ...]
    fails: Expectation | None
    snapshot: str | None  # the file's path
    deep: bool


def load_without_inventory(files: Files) -> Fleet:
    """Loads the stacks, and those settings of `stackgen.yaml` that apply to them, as a fleet of nothing.

    Its rollouts, policies and own addons are about the inventory, and so are left out.
    """
    files = WithReleases(files)
    config = read_document(files, "", "stackgen") or Map()
    layer = load_layer("fleet", "", config, FleetDocument, files)
    if Problems(layer.problems).spoils_all:
        raise InputError.of(layer.problems)
    settings, stacks = load_config(config), load_stacks(files)
    layer.addons = {
        name: addon
        for name, addon in layer.addons.items()
        if not addon.defines or any(name in stack.addons for stack in stacks.values())
    }
    return Fleet(
        files=files,
        layer=layer,
        repository=replace(settings.repository, branch_per_cluster=False),
        deep=settings.deep,
        output=settings.output,
        defaults=config.get("defaults", ABSENT),
        stacks=stacks,
        groups=[],
        clusters={},
        cluster_names=frozenset(),
        switches={},
        lock=read_lock(files, LOCK_FILE),
        releases=load_releases(files),
        states={},
        rollout=RolloutSettings.model_validate({}),
        catalogs={},
        retired={},
        difference=partial(first_difference, files),
    )


def example_fleet(fleet: Fleet, test: StackTest, version: str | None = None) -> tuple[Fleet, str]:
    """Returns the fleet with a test's cluster, and that cluster's name.

    The cluster runs this release of the stack, or else its working copy. A spoke gets a bare hub.
    """
    given = derive({"kind": "Cluster", "name": "test", **test.cluster}, test.cluster)
    given.places = {"name": given.place("name") or (test.mark, test.mark)}
    hub = [derive({"kind": "Cluster", "name": given["hub"]}, given)] if given.get("hub") else []
    entries = {
        as_text(data["name"]): Entry(name=as_text(data["name"]), mark=test.mark, data=data, problems=[])
        for data in (*hub, tidy(given))
    }
    clusters = {name: load_cluster(entry, fleet.files) for name, entry in entries.items()}
    own = clusters[as_text(given["name"])]
    others = {} if own.layer.stacks in (ABSENT, UNSET) else own.layer.stacks
    own.layer.stacks = others | {test.stack: StackRef(version, mark=test.mark)}
    check_references([own.layer], fleet.all_stacks, [given], complete=True)
    hubs = load_hubs(entries, clusters, fleet.files)
    return replace(fleet, clusters=clusters, cluster_names=frozenset(clusters), hubs=hubs), own.name


def read_tests(files: Files, stack: Stack, problems: Problems) -> list[StackTest]:
    """Reads the tests in a stack's folder, in the order of their files."""
    tests: list[StackTest] = []
    for path, text in _test_files(files, stack, problems):
        with problems.catching():
            documents = read_all(text, path, Dialect.INPUT)
            if not documents:
                raise InputError("this file holds no test", Mark(path), "give it a `cluster` and `expect`")
            slugs: set[str] = set()
            for document in documents:
                with problems.catching():
                    tests.append(_test(stack.name, document, path, slugs, alone=len(documents) == 1))
    return tests


def _test_files(files: Files, stack: Stack, problems: Problems) -> Iterator[tuple[str, str]]:
    """Yields the path and text of each `*.test.yaml` that is not an addon's values, manifest or patch.

    A folder or an expression names many files, and so doesn't claim one that is plainly a test.
    """

    @cache
    def attached() -> Attachments:
        documents = [stack.document, read_document(files, "", "stackgen")]
        with suppress(InputError):
            inventory = read_inventory(files, Problems())
            documents += [entry.data for entry in (*inventory.groups.values(), *inventory.clusters.values())]
        return Attachments(documents)

    named = set(named_paths(stack.document))
    for path in files_below(files, f"stacks/{stack.name}"):
        if _SUFFIX.search(path) and path not in named:
            try:
                text = decode(files.read(path), path)
            except InputError as error:
                problems.add(error.at(Mark(path)).problems)
                continue
            if _ASSERTS.search(text) or not (_OBJECT.search(text) or path in attached()):
                yield path, text


def _test(stack: str, document: Any, path: str, slugs: set[str], *, alone: bool) -> StackTest:
    if not isinstance(document, Map):
        raise InputError("a test is a map", locate(document) or Mark(path), "start it with 'cluster:'")
    refuse_newer(document.get("apiVersion"), locate(document, "apiVersion"))
    typed = validate(StackTestDocument, derive(_as_written(document), document))
    mark = document.mark or Mark(path)
    if typed.fails is not None and (typed.expect or typed.snapshot):
        hint = "a refused cluster has nothing to look at; make two tests"
        raise InputError("`fails` can't go with `expect` or `snapshot`", locate(document, "fails"), hint)
    if typed.fails is not None and not typed.fails.strip():
        raise InputError("`fails` is empty", locate(document, "fails"), "quote a part of the error")
    slug = re.sub(r"\W+", "-", typed.name.lower()).strip("-")[:100]
    if not alone and (not slug or slug in slugs):
        raise InputError("this test needs a name of its own", mark, "each test in a file has another `name`")
    slugs.add(slug)
    stem = _SUFFIX.sub("", path)
    return StackTest(
        stack=stack,
        name=typed.name or stem.removeprefix(f"stacks/{stack}/"),
        mark=mark,
        cluster=document.get("cluster") or derive({}, document),
        expect=tuple(
            Expectation(source.strip(), locate(document, "expect", index) or mark)
            for index, source in enumerate(typed.expect or ())
        ),
        fails=Expectation(typed.fails, locate(document, "fails") or mark) if typed.fails else None,
        snapshot=".".join(filter(None, (stem, slug, "snap"))) if typed.snapshot else None,
        deep=typed.deep,
    )


def _as_written(document: Map) -> dict[str, Any]:
    """Returns a test's keys with their expressions as text. An expectation's `${{ }}` is optional."""

    def source(node: Any) -> Any:
        if not isinstance(node, Template):
            return node
        try:
            parts = split(node.text.strip())
        except InputError as error:
            raise error.at(node.mark) from None
        return parts[0].source if len(parts) == 1 and isinstance(parts[0], Expression) else node.text

    plain = {key: node.text if isinstance(node, Template) else node for key, node in document.items()}
    if isinstance(listed := document.get("expect"), Seq):
        for index, node in enumerate(listed):
            if isinstance(node, dict):
                hint = "compare with ==, and put an expression that holds ': ' in quotes"
                raise InputError("an expectation is an expression", locate(listed, index), hint)
        plain["expect"] = sequence(map(source, listed), listed.places, listed.mark)
    return plain
