"""Every policy, applied to the documents that bear on some clusters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from stackgen.base.errors import Problem, Problems
from stackgen.base.selector import labels_of
from stackgen.base.tree import Map, locate
from stackgen.compiler.load.formats.placed import overlaid
from stackgen.compiler.load.policy.content import Provided, check_content
from stackgen.compiler.load.policy.expressions import check_reads, templates
from stackgen.compiler.load.policy.paths import FileAccess
from stackgen.compiler.load.policy.reach import Labelled, check_cluster, check_group
from stackgen.compiler.load.policy.rules import Policies, Rules
from stackgen.model.fleet import Group, Layer


class Described(NamedTuple):
    """A cluster, and the documents that it was joined from."""

    name: str
    labels: dict[str, str]
    parts: Sequence[Map]
    layer: Layer | None  # None if it can't be loaded


@dataclass
class Checker:
    policies: Policies
    provided: Provided
    access: FileAccess

    def check(
        self,
        shared: Sequence[Map],
        groups: Sequence[tuple[Group, Map]],
        clusters: Sequence[Described],
        whole: bool,
    ) -> Problems:
        """Returns the breaches of policy in the documents.

        Unless the fleet is checked `whole`, a group counts only if it matches one of the clusters.
        """
        problems = Problems()
        labelled = [Labelled(c.name, c.labels, given_labels(c.parts, self.policies)) for c in clusters]
        providers = [group for group, document in groups if not governing(document, self.policies)]
        for document in shared:
            problems.add(self._document(document, None))
        for group, document in groups:
            reached = [each for each in labelled if group.selector.matches(each.labels)]
            if whole or reached:
                problems.add(self._document(document, group.layer))
                rules = governing(document, self.policies)
                if (
                    rules and not Problems(group.layer.problems).spoils_all
                ):  # or its selector may be a stand-in
                    problems.add(check_group(document, reached, rules))
        for cluster, each in zip(clusters, labelled, strict=True):
            for document in cluster.parts:
                if rules := governing(document, self.policies):
                    problems.add(check_cluster(document, each, rules, providers))
                if not rules or rules.may_touch(each.name, each.given):
                    problems.add(self._document(document, cluster.layer))
        return Problems(dict.fromkeys(problems))

    def _document(self, document: Map, layer: Layer | None) -> Iterator[Problem]:
        if not document.mark:
            return
        file, rules = document.mark.file, governing(document, self.policies)
        if not rules:
            yield from self.access.check_provider(document)
        elif self.policies.over(file) is not self.policies.behind(file):
            hint = "replace the link with a file"
            yield rules.deny("be entered or left by a symlink", locate(document, "name"), hint)
        else:
            yield from check_content(document, rules, self.provided, self.access)
            # Loading finds more expressions: a `when` without braces, and those in a patch's text.
            for addon in layer.addons.values() if layer else ():
                for part in (addon, *addon.charts.values()):
                    yield from check_reads(
                        (t for t in templates(part.settings) if t.mark.file == file), rules
                    )


def governing(document: Map, policies: Policies) -> Rules | None:
    """Returns the rules for a tenant's document, or None if the document is the provider's."""
    return (
        (policies.over(document.mark.file) or policies.behind(document.mark.file)) if document.mark else None
    )


def given_labels(parts: Sequence[Map], policies: Policies) -> dict[str, str] | None:
    """Returns the labels that the provider gives a cluster, or None if only tenants describe it."""
    providers = [part for part in parts if not governing(part, policies)]
    return labels_of(reduce(overlaid, providers)) if providers else None
