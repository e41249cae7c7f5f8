"""`stackgen list requests`, as a table or as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from stackgen.features.questions.requests import Requests, total

ByCluster = Mapping[str, Mapping[str, Requests]]


def requests_json(found: ByCluster) -> list[dict[str, Any]]:
    def fields(name: str, each: Requests) -> dict[str, Any]:
        return {
            "name": name,
            "cpu": float(each.cpu),
            "memory": int(each.memory),
            "cpuPerNode": float(each.cpu_per_node),
            "memoryPerNode": int(each.memory_per_node),
            "undeclared": each.undeclared,
        }

    return [
        fields(name, total(addons.values())) | {"addons": [fields(*pair) for pair in addons.items()]}
        for name, addons in found.items()
    ]


def requests_tables(found: ByCluster) -> list[tuple[list[str], list[list[str]]]]:
    """Returns the sums by addon, over all clusters, and those by cluster."""
    names = sorted({name for addons in found.values() for name in addons})
    by_addon = {name: total(x[name] for x in found.values() if name in x) for name in names}
    by_cluster = {name: total(addons.values()) for name, addons in found.items()}
    by_cluster |= {"(all)": total(by_cluster.values())} if len(found) > 1 else {}
    return [
        (
            [first, "CPU", "MEMORY", "CPU/NODE", "MEMORY/NODE", "UNDECLARED"],
            [_row(name, each) for name, each in sums.items() if first == "CLUSTER" or each != Requests()],
        )
        for first, sums in (("ADDON", by_addon), ("CLUSTER", by_cluster))
    ]


def _row(name: str, each: Requests) -> list[str]:
    shared, per_node = (
        (_cores(each.cpu), _bytes(each.memory)),
        (_cores(each.cpu_per_node), _bytes(each.memory_per_node)),
    )
    return [name, *shared, *per_node, str(each.undeclared or "-")]


def _cores(amount: Decimal) -> str:
    return f"{round(float(amount), 3):g}" if amount else "-"


def _bytes(amount: Decimal) -> str:
    return "-" if not amount else f"{amount / 2**30:.1f}Gi" if amount >= 2**30 else f"{amount / 2**20:.0f}Mi"
