"""What a tenant's expressions read, and which of its values end up in the provider's paths."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from stackgen.base.errors import InputError, Problem
from stackgen.base.tree import Map, Template, TemplateKey, dig, dotted, locate, walk
from stackgen.compiler.load.policy.grants import Path
from stackgen.compiler.load.policy.paths import named_files
from stackgen.compiler.load.policy.rules import Rules


def _reads(template: Template) -> frozenset[Path]:
    from stackgen.compiler.templating.reads import reads

    try:
        return reads(template.text)
    except InputError as error:
        raise error.at(template.mark) from None


def templates(tree: Any) -> Iterator[Template]:
    """Yields every text with expressions in the tree."""
    return (node for _, node in walk(tree) if isinstance(node, Template))


def check_keys(tree: Map, rules: Rules) -> Iterator[Problem]:
    """Yields a breach for each key that holds an expression."""
    for path, _ in walk(tree):
        if path and type(path[-1]) is TemplateKey:
            yield rules.deny("use an expression as a key", locate(tree, *path, key=True), "write the key out")


def check_reads(found: Iterable[Template], rules: Rules) -> Iterator[Problem]:
    """Yields a breach for each path that the expressions read and the policy does not open."""
    for template in found:
        try:
            paths = sorted(_reads(template))
        except InputError as error:
            yield from error.problems
            continue
        for path in (path for path in paths if not any(grant.covers(path) for grant in rules.reads)):
            what = "all of " if any(grant.meets(path) for grant in rules.reads) else ""
            allowed = (dotted(grant.path) for grant in rules.reads if grant.path[0] == path[0])
            yield rules.deny(f"read {what}{dotted(path)}", template.mark, allowed=allowed)


def path_inputs(documents: list[Map]) -> set[Path]:
    """Returns the vars and facts that the provider's file paths are made from.

    They count whether they are read directly, or through other vars and `each`.
    """
    sources: list[tuple[Path, Template]] = []
    pending: list[Template] = []
    for document in documents:
        sources += [
            (("vars", *(step for step in path if isinstance(step, str))), node)
            for path, node in walk(document.get("vars"))
            if isinstance(node, Template)
        ]
        addons = document.get("addons")
        for addon in addons.values() if isinstance(addons, Map) else ():
            pending += [named.path for named in named_files(addon) if isinstance(named.path, Template)]
            sources += [(("each",), template) for template in templates(dig(addon, "each"))]
    found: set[Path] = set()
    while pending:
        with suppress(InputError):  # it fails again when it is run
            for path in _reads(pending.pop()) - found:
                found.add(path)
                pending += [template for source, template in sources if _overlap(source, path)]
    return found


def check_path_inputs(document: Map, inputs: set[Path], rules: Rules) -> Iterator[Problem]:
    """Yields a breach for each var or fact that could lead one of the provider's paths elsewhere.

    A value that goes into a path may choose a name there, but not leave the folder.
    """
    for key, prefix in (("vars", ("vars",)), ("facts", ("cluster", "facts"))) if inputs else ():
        for path, node in walk(document.get(key)):
            leaves = isinstance(node, Template) or (isinstance(node, str) and ("/" in node or ".." in node))
            keys = (*prefix, *(step for step in path if isinstance(step, str)))
            if (leaves or "/" in keys[-1] or ".." in keys[-1]) and any(_overlap(keys, s) for s in inputs):
                what = f"put a path or an expression in {dotted((key, *path))}"
                hint = "the provider makes a file's path from it, so give a plain name"
                yield rules.deny(what, locate(document, key, *path), hint)


def _overlap(first: Path, second: Path) -> bool:
    return first[: len(second)] == second[: len(first)]
