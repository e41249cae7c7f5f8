"""The CPU and memory that the addons' workloads declare, summed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import Problems
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.contents import Contents, maps
from stackgen.deep.inspector import read_contents
from stackgen.model.plan import Object
from stackgen.model.quantities import parse_quantity
from stackgen.model.selection import Selection

_REPLICATED = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
_RESOURCES = ("cpu", "memory")


@dataclass(frozen=True)
class Requests:
    """These are in cores and bytes. A DaemonSet's are apart, since they count once for each node."""

    cpu: Decimal = Decimal()
    memory: Decimal = Decimal()
    cpu_per_node: Decimal = Decimal()
    memory_per_node: Decimal = Decimal()
    undeclared: int = 0  # containers that lack one of the two

    def __add__(self, other: Requests) -> Requests:
        return Requests(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


def requests(
    root: Path, selection: Selection, reporter: Reporter
) -> tuple[dict[str, dict[str, Requests]], Problems]:
    """Returns what the inputs ask for, by cluster and addon, and warnings of what may be missing."""
    compiler = Compiler.load(DiskFiles(root), selection)
    compiler.require_match()
    found, gaps = read_contents(compiler, list(compiler.fleet.clusters), reporter)
    sums = {each: _of_addon(each) for each in {x for addons in found.values() for x in addons.values()}}
    return {
        name: {addon: sums[x] for addon, x in sorted(addons.items())} for name, addons in found.items()
    }, gaps


def total(parts: Iterable[Requests]) -> Requests:
    return sum(parts, Requests())


def _of_addon(contents: Contents) -> Requests:
    lasting = (x for x in contents.items if x.kind[0] in ("", "apps") and not x.remote and not x.is_hook)
    return total(_of_workload(item.data) for item in lasting)


def _of_workload(data: Object) -> Requests:
    kind, replicas = data["kind"], dig(data, "spec", "replicas")
    if kind not in ("Pod", "DaemonSet", *_REPLICATED):
        return Requests()
    pod = dig(data, "spec") if kind == "Pod" else dig(data, "spec", "template", "spec")
    cpu, memory = (_of_pod(pod, resource) for resource in _RESOURCES)
    undeclared = sum(
        any(_declared(x, each) is None for each in _RESOURCES) for x in maps(dig(pod, "containers"))
    )
    if kind == "DaemonSet":
        return Requests(cpu_per_node=cpu, memory_per_node=memory, undeclared=undeclared)
    copies = replicas if isinstance(replicas, int) else 1
    return Requests(cpu * copies, memory * copies, undeclared=undeclared)


def _of_pod(pod: Any, resource: str) -> Decimal:
    """Counts as the scheduler does: sidecars run beside all that starts after them."""
    if (own := parse_quantity(dig(pod, "resources", "requests", resource))) is not None:
        return own
    sidecars = peak = Decimal()
    for container in maps(dig(pod, "initContainers")):
        peak = max(peak, sidecars + (amount := _declared(container, resource) or Decimal()))
        sidecars += amount if container.get("restartPolicy") == "Always" else 0
    return max(
        peak, sum((_declared(x, resource) or Decimal() for x in maps(dig(pod, "containers"))), sidecars)
    )


def _declared(container: Object, resource: str) -> Decimal | None:
    """Returns a request, for which Kubernetes takes the limit if there is none."""
    amounts = (parse_quantity(dig(container, "resources", key, resource)) for key in ("requests", "limits"))
    return next((amount for amount in amounts if amount is not None and amount >= 0), None)
