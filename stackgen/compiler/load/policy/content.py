"""What one document of a governed folder chooses and sets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from stackgen.base.errors import InputError, Mark, Problem
from stackgen.base.tree import UNSET, Append, Map, as_text, derive, dig, dotted, locate
from stackgen.base.versions import parse_range, parse_version
from stackgen.compiler.load.policy.expressions import check_keys, check_path_inputs, check_reads, templates
from stackgen.compiler.load.policy.grants import Grant, Path, denials
from stackgen.compiler.load.policy.paths import FileAccess, named_files
from stackgen.compiler.load.policy.rules import OWN_RULES, Rules
from stackgen.model.inputs.policy import StackOffer


@dataclass
class Provided:
    """What the ungoverned layers define."""

    addons: set[str]
    families: set[str]  # the addons with `each`
    path_inputs: set[Path]

    def has_addon(self, name: str) -> bool:
        return name in self.addons or any(name.startswith(f"{family}-") for family in self.families)


def check_content(document: Map, rules: Rules, provided: Provided, access: FileAccess) -> Iterator[Problem]:
    """Yields the breaches in a tenant's document, apart from its labels and the clusters it touches.

    The document may be malformed.
    """
    yield from check_keys(document, rules)
    yield from check_reads(templates(document), rules)
    yield from check_path_inputs(document, provided.path_inputs, rules)
    yield from _check_stacks(document, rules)
    settings = {key: node for key, node in document.items() if key not in OWN_RULES}
    yield from _check_tree(derive(settings, document), rules.settings, rules)
    if document.get("hub") is not None:
        yield from _check_given(document, ("kubeconfig", "namespace"), rules.settings, rules)
    if isinstance(variables := document.get("vars", Map()), Map):
        yield from _check_tree(variables, rules.vars, rules, ("vars",))
    else:
        yield rules.deny("replace all vars", locate(document, "vars"), "set them one by one")
    priority, most = document.get("priority"), rules.policy.max_priority
    if document.get("kind") == "Group" and (priority if isinstance(priority, int) else 0) > most:
        mark = locate(document, "priority")
        yield rules.deny(f"give a group the priority {priority or 0}", mark, f"use {most} or less")
    if isinstance(addons := document.get("addons"), Map):
        for name in addons:
            yield from _check_addon(addons, name, rules, provided, access)


def _check_tree(
    tree: Map, grants: Sequence[Grant], rules: Rules, above: Path = (), of: str = ""
) -> Iterator[Problem]:
    for path, mark, values in denials(tree, grants, above):
        if values:
            yield rules.deny(f"give {dotted(path)}{of} this value", mark, allowed=values)
        else:
            inner = [grant for grant in grants if grant.meets(path)]
            what = f"replace all of {dotted(path)}" if inner else f"set {dotted(path)}"
            yield rules.deny(what + of, mark, allowed=(dotted(grant.path) for grant in inner or grants))


def _check_given(tree: Map, path: Path, grants: Sequence[Grant], rules: Rules) -> Iterator[Problem]:
    """Yields a breach if `path` is left out though the policy limits its values.

    Where a policy limits a namespace, leaving it out must not give the default.
    """
    covering = [grant for grant in grants if grant.covers(path)]
    if covering and all(grant.values is not None for grant in covering) and dig(tree, *path) is None:
        allowed = [value for grant in covering for value in grant.values or ()]
        yield rules.deny(f"leave out {dotted(path)}", tree.mark, allowed=allowed)


def _check_stacks(document: Map, rules: Rules) -> Iterator[Problem]:
    node = document.get("stacks", ())
    node = node.items if isinstance(node, Append) else node
    if node is UNSET:
        yield rules.deny("drop all stacks", locate(document, "stacks"), "drop the optional ones by name")
    elif isinstance(node, Map):
        for name, choice in node.items():
            yield from _check_stack(name, choice, locate(node, name, key=True), rules)
    elif isinstance(node, list):
        # A bare name gives the working copy wherever no lower layer has chosen.
        for index, name in enumerate(node):
            if isinstance(name, str | int | float):
                yield from _check_stack(as_text(name), None, locate(node, index), rules)


def _check_stack(name: str, choice: Any, mark: Mark | None, rules: Rules) -> Iterator[Problem]:
    if name not in rules.policy.stacks:
        verb = "drop" if choice is UNSET else "choose"
        yield rules.deny(f"{verb} the stack '{name}'", mark, allowed=rules.policy.stacks)
        return
    offer = rules.policy.stacks[name] or StackOffer.model_validate({})
    working_copy = (
        not (offer.versions or offer.channels) if offer.working_copy is None else offer.working_copy
    )
    allowed = [
        *([f"a version in {offer.versions}"] if offer.versions else []),
        *(f"channel: {channel}" for channel in offer.channels),
        *(["the working copy"] if working_copy else []),
    ]
    entries = choice.items() if isinstance(choice, Map) else ()
    given = {key: as_text(value) for key, value in entries if isinstance(value, str | int | float)}
    version = parse_version(given.get("version", ""))
    if choice is UNSET:
        what = None if offer.optional else f"drop the stack '{name}'"
    elif given.get("channel"):
        what = (
            None if given["channel"] in offer.channels else f"follow channel {given['channel']} of '{name}'"
        )
    elif given.get("version"):
        offered = offer.versions and version and parse_range(offer.versions).allows(version)
        what = None if offered else f"choose version {given['version']} of '{name}'"
    else:
        what = None if working_copy else f"choose '{name}' without a version or channel"
    if what:
        yield rules.deny(what, mark, allowed=allowed)


def _check_addon(
    addons: Map, name: str, rules: Rules, provided: Provided, access: FileAccess
) -> Iterator[Problem]:
    node, mark, theirs = addons[name], locate(addons, name, key=True), provided.has_addon(name)
    by_glob = rules.addons if theirs else rules.own_addons
    matching = [grants for glob, grants in by_glob.items() if fnmatchcase(name, glob)]
    if not matching:
        what = f"change the provider's addon '{name}'" if theirs else f"define an addon '{name}'"
        yield rules.deny(what, mark, allowed=by_glob)
        return
    if not isinstance(node, Map):
        yield rules.deny(f"replace all of the addon '{name}'", mark, "set its fields one by one")
        return
    if not theirs and "each" in node:
        for other in sorted(other for other in provided.addons if other.startswith(f"{name}-"))[:1]:
            yield rules.deny(f"make instances that could take the name '{other}'", mark, "rename the addon")
    grants = [grant for each in matching for grant in each]
    yield from _check_fields(node, name, grants, rules, access, own=not theirs)
    charts = node.get("charts", Map())
    if not isinstance(charts, Map):
        yield rules.deny(f"replace all charts of addon '{name}'", mark, "set them one by one")
        return
    for chart, entry in charts.items():
        place, address = locate(charts, chart, key=True), f"{name}/{chart}"
        if not any(grant.covers(("charts", chart)) for grant in grants):
            yield rules.deny(f"set charts.{chart} of addon '{name}'", place, "ask for `charts` in the policy")
        elif not isinstance(entry, Map):
            yield rules.deny(f"replace all of the chart '{address}'", place, "set its fields one by one")
        else:
            own = not theirs and "namespace" not in node
            yield from _check_fields(entry, address, grants, rules, access, own=own)


def _check_fields(
    node: Map, name: str, grants: list[Grant], rules: Rules, access: FileAccess, *, own: bool
) -> Iterator[Problem]:
    """Yields the breaches in an addon's keys, or in one of its `charts`. An `own` one needs a namespace."""
    node, of = (
        derive({key: value for key, value in node.items() if key != "charts"}, node),
        f" of addon '{name}'",
    )
    values = [grant for grant in grants if grant.path[0] == "values"]
    # Values files are judged by what they hold. `!unset` would drop the provider's.
    if Grant(("values",)) in values or (values and node.get("valuesFiles") is not UNSET):
        node_fields = derive({key: value for key, value in node.items() if key != "valuesFiles"}, node)
    else:
        node_fields = node
    if denied := list(_check_tree(node_fields, grants, rules, of=of)):
        yield from denied
        return
    if own and not {"chart", "source", "manifests"}.isdisjoint(node):
        yield from _check_given(node, ("namespace",), grants, rules)
    for named in named_files(node, trusted=False):
        try:
            if named.key != "valuesFiles":
                access.follow(named, rules)
                continue
            for tree in access.values(named, rules):
                yield from check_keys(tree, rules)
                yield from check_reads(templates(tree), rules)
                yield from _check_tree(tree, values, rules, ("values",), of)
        except InputError as error:
            yield from error.at(named.mark).problems
