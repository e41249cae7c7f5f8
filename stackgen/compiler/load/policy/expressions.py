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
    """Returns the vars and facts that the provider's file paths are made from."""
    addons = (addon for document in documents for addon in _addons(document))
    named = (each.path for addon in addons for each in named_files(addon))
    return _inputs([path for path in named if isinstance(path, Template)], documents)


def _addons(document: Map) -> Iterable[Any]:
    return addons.values() if isinstance(addons := document.get("addons"), Map) else ()


def _inputs(pending: list[Template], documents: list[Map]) -> set[Path]:
    """Returns what some expressions read, directly or through the documents' vars and `each`."""
    sources: list[tuple[Path, Template]] = []
    for document in documents if pending else ():
        sources += [
            (("vars", *(step for step in path if isinstance(step, str))), node)
            for path, node in walk(document.get("vars"))
            if isinstance(node, Template)
        ]
        sources += [(("each",), x) for addon in _addons(document) for x in templates(dig(addon, "each"))]
    found: set[Path] = set()
    while pending:
        with suppress(InputError):  # it fails again when it is run
            for path in _reads(pending.pop()) - found:
                found.add(path)
                pending += [template for source, template in sources if _overlap(source, path)]
    return found


def check_rollout_reads(documents: list[Map], policies: Iterable[Rules]) -> Iterator[Problem]:
    """Yields a breach for each rollout check that reads what a tenant can set.

    A tenant could otherwise point the check, and its token, at a server that always says yes.
    """
    for template in templates(documents[0].get("rollout")):
        for path in sorted(_inputs([template], documents)):
            for rules in (rules for rules in policies if _may_set(rules, path)):
                message = f"a check may not read {dotted(path)}, since {rules.folder} can set it"
                yield Problem(
                    message, template.mark, f"use a var that the policy at {rules.mark} doesn't open"
                )


def _may_set(rules: Rules, path: Path) -> bool:
    match path:
        case ("vars", *rest):
            return any(grant.meets(("vars", *rest)) for grant in rules.vars)
        case ("cluster", "labels", *rest):
            return any(grant.meets(tuple(rest)) for grant in rules.labels)
        case ("cluster",):
            return bool(rules.labels or rules.settings)
        case ("cluster", *rest):
            return any(grant.meets(tuple(rest)) for grant in rules.settings)
    return path == ("has",)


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
