"""A cluster's order as a tree, Mermaid or DOT. Arrows point from what is needed to what needs it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass

from stackgen.model.output import RenderedCluster
from stackgen.model.plan import ClusterPlan


@dataclass(frozen=True)
class Node:
    name: str
    version: str | None
    depends_on: tuple[str, ...]
    after: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"{self.name} {self.version or ''}".strip()


def nodes_of(plan: ClusterPlan, rendered: RenderedCluster) -> list[Node]:
    """Dependencies first. A spoke's begin with the management addons that it waits for on its hub."""
    on_hub = {other.name for addon in plan.addons.values() for other in addon.waits_on_hub}
    nodes = [Node(name, None, (), ()) for name in sorted(on_hub)]
    for addon in plan.addons.values():
        inherited = {other.name for name in addon.waits_for for other in plan.addons[name].waits_on_hub}
        direct = (other.name for other in addon.waits_on_hub if other.name not in inherited)
        nodes.append(
            Node(addon.name, rendered.addons[addon.name].version, (*addon.depends_on, *direct), addon.after)
        )
    return nodes


def tree(cluster: str, nodes: list[Node]) -> Iterator[str]:
    """`nodes` has dependencies first. Each appears once, under the one that it waits for longest."""
    depth: dict[str, int] = {}
    children: dict[str | None, list[tuple[Node, list[str]]]] = {}
    for node in nodes:
        needs = sorted((*node.depends_on, *node.after), key=lambda name: (-depth[name], name))
        depth[node.name] = depth[needs[0]] + 1 if needs else 0
        children.setdefault(needs[0] if needs else None, []).append((node, needs[1:]))

    def branch(parent: str | None, indent: str) -> Iterator[str]:
        below = sorted(children.get(parent, ()), key=lambda child: child[0].name)
        for number, (node, others) in enumerate(below, 1):
            also = f"  (also after {', '.join(sorted(others))})" if others else ""
            yield f"{indent}{'└── ' if number == len(below) else '├── '}{node.label}{also}"
            yield from branch(node.name, indent + ("    " if number == len(below) else "│   "))

    yield cluster
    yield from branch(None, "")


def mermaid(_cluster: str, nodes: list[Node]) -> Iterator[str]:
    ids = {node.name: f"n{number}" for number, node in enumerate(nodes)}  # a name such as `end` is a keyword
    yield "flowchart TD"
    for node in nodes:
        label = "".join(c if c.isalnum() or c in " .-+" else f"#{ord(c)};" for c in node.label)
        yield f'  {ids[node.name]}["{label}"]'
    for node in nodes:
        yield from (f"  {ids[name]} --> {ids[node.name]}" for name in node.depends_on)
        yield from (f"  {ids[name]} -.-> {ids[node.name]}" for name in node.after)


def dot(cluster: str, nodes: list[Node]) -> Iterator[str]:
    yield f'digraph "{cluster}" {{'
    yield "  node [shape=box];"
    for node in nodes:
        yield f'  "{node.name}" [label={json.dumps(node.label, ensure_ascii=False)}];'
        yield from (f'  "{name}" -> "{node.name}";' for name in node.depends_on)
        yield from (f'  "{name}" -> "{node.name}" [style=dashed];' for name in node.after)
    yield "}"
