"""What `validate --kubernetes` asks: a cluster as it would be on a later version."""

from __future__ import annotations

from dataclasses import replace

from stackgen.base.errors import Problem, Problems
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.compiler.resolve.addon import check_kubernetes
from stackgen.compiler.resolve.choice import choose
from stackgen.deep.content.sides import Side, side_of
from stackgen.model.flux_names import is_cluster
from stackgen.model.kubernetes_apis import minor_of


def on_kubernetes(compiler: Compiler, version: str) -> Compiler:
    """Returns a compiler for the fleet with the selected clusters on this version."""
    clusters = {name: replace(each, kubernetes=version) for name, each in compiler.fleet.clusters.items()}
    return compiler.using(replace(compiler.fleet, clusters=clusters))


def upgraded(built: Compiled, later: Compiler, version: str) -> tuple[Side | None, list[Problem]]:
    """Returns a cluster's addons on a later version, and what rules that out. One that is past it has none.

    Where it can't be compiled for that version, its present addons are taken, so that all findings show.
    """
    cluster, problems = built.plan.cluster, Problems()
    if (minor_of(cluster.kubernetes) or 0) > (minor_of(version) or 0):
        return None, []
    moved = replace(cluster, kubernetes=version)
    for name, choice in built.plan.stacks.items():
        stack = choose(later.fleet, cluster, name, replace(choice, channel=None))
        for each in stack.lineage:
            with problems.catching():
                check_kubernetes(moved, each.kubernetes, f"stack '{each.name}'", each.document)
    for name, addon in built.plan.addons.items():
        with problems.catching(name):
            check_kubernetes(moved, addon.spec.kubernetes, f"'{name}'", addon.settings)
    if not any(is_cluster(x.data) for addon in built.rendered.addons.values() for x in addon.applied):
        compiled, found = later.compile(cluster.name)  # a Cluster API topology would state another version
        if compiled:
            return side_of(compiled), []
        problems.add(replace(problem, cluster="") for problem in found if not problem.warning)
    return side_of(built).having(kubernetes=version), [replace(x, cluster=cluster.name) for x in problems]
