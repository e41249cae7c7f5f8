"""Which clusters a tenant touches: by their names, through groups, and with labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stackgen.base.errors import InputError, Problem, join_names
from stackgen.base.selector import labels_of
from stackgen.base.tree import Map, locate
from stackgen.compiler.load.policy.rules import Rules
from stackgen.model.fleet import Group
from stackgen.model.inputs.fields import check_label_key, check_label_value


@dataclass
class Labelled:
    """A cluster's name and labels."""

    name: str
    labels: Mapping[str, str]
    given: Mapping[str, str] | None  # the provider's; None if only tenants describe the cluster


def _offered(rules: Rules) -> list[str]:
    selected = f"those that the provider labels {rules.selector}" if rules.selector else ""
    if rules.policy.clusters is None:
        return [selected] if selected else []
    return [f"{glob} among {selected}" if selected else glob for glob in rules.policy.clusters]


def check_group(document: Map, reached: Sequence[Labelled], rules: Rules) -> Iterator[Problem]:
    """Yields a breach if a tenant's group matches clusters that the tenant may not touch."""
    mark = locate(document, "selector" if "selector" in document else "name")
    if foreign := [each.name for each in reached if not rules.may_touch(each.name, each.given)]:
        hint = f"narrow the group's selector to {join_names(_offered(rules), 12) or 'no cluster'}"
        yield rules.deny(f"touch {join_names(sorted(foreign))}, which this group matches", mark, hint)


def check_cluster(
    document: Map, cluster: Labelled, rules: Rules, groups: Sequence[Group]
) -> Iterator[Problem]:
    """Yields the breaches in a tenant's Cluster document: touching that cluster, and its labels.

    `groups` are the provider's.
    """
    if not rules.may_touch(cluster.name, cluster.given):
        yield rules.deny(
            f"touch the cluster '{cluster.name}'", locate(document, "name"), allowed=_offered(rules)
        )
        return
    required = rules.policy.required_labels
    for key, wanted in required.items():
        if cluster.labels.get(key) != wanted:
            what = f"leave '{cluster.name}' without the label {key}={wanted}"
            yield rules.deny(what, locate(document, "labels", key), f"add '{key}: {wanted}' to its labels")
    written, texts = document.get("labels", Map()), labels_of(document)
    if not isinstance(written, Map):
        yield rules.deny("replace all labels", locate(document, "labels"), "set them one by one")
        return
    free = []  # those whose value the policy allows, but does not name
    for key in written:
        mark, value, given = locate(written, key, key=True), texts.get(key), (cluster.given or {}).get(key)
        grants = [grant for grant in rules.labels if grant.covers((key,))]
        if value is not None and value in (given, required.get(key) if given is None else None):
            continue
        if given is not None:
            yield rules.deny(f"change the label {key}", mark, "the provider has set it")
        elif not grants:
            yield rules.deny(f"set the label {key}", mark, allowed=(grant.path[0] for grant in rules.labels))
        elif not any(grant.accepts(value) for grant in grants):
            values = (value for grant in grants for value in grant.values or ())
            yield rules.deny(f"give the label {key} this value", mark, allowed=values)
        elif value is not None:
            try:  # the provider's paths and names may be made from it
                check_label_key(key)
                check_label_value(value)
            except InputError as error:
                yield from error.at(mark).problems
            if not any(grant.path == (key,) and value in (grant.values or ()) for grant in grants):
                free.append(key)
    yield from _check_membership(written, free, cluster.labels, rules, groups)


def _check_membership(
    written: Map, free: list[str], labels: Mapping[str, str], rules: Rules, groups: Sequence[Group]
) -> Iterator[Problem]:
    """Yields a breach where a freely chosen label joins or leaves one of the provider's groups.

    Such a group can give or lift anything, so only a value that the policy names may decide it.
    """
    without = {key: value for key, value in labels.items() if key not in free}
    for group in groups if free else ():
        if (joins := group.selector.matches(labels)) != group.selector.matches(without):
            key = next(each.key for each in group.selector.requirements if each.key in free)
            what = (
                f"{'join' if joins else 'leave'} the provider's group '{group.layer.name}' by the label {key}"
            )
            hint = f"the policy must name the value, as in labels: [{{{key}: [{labels[key]}]}}]"
            yield rules.deny(what, locate(written, key, key=True), hint)
