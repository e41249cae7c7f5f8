"""A cluster's objects, held against its Kubernetes version and the CRDs that its addons install."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from stackgen.base.errors import Mark, Problems
from stackgen.base.tree import dotted
from stackgen.compiler.manifests.crds import Definitions
from stackgen.deep.content.contents import Cluster, Contents, Item, Kind, Remark, defined_kind
from stackgen.features.deep.checks.built_in import Fault, faults_of, unserved
from stackgen.model.kubernetes_apis import minor_of
from stackgen.model.plan import Object, identify


class Schemas:
    """Checks each distinct object once. The objects must outlive it, since it knows them by their `id`."""

    def __init__(self) -> None:
        self._faults: dict[tuple[int, int, int | None], list[Fault]] = {}
        self._definitions: dict[int, Definitions] = {}

    def refusals(self, cluster: Cluster, kubernetes: str | None) -> Iterator[tuple[str, Remark]]:
        """Yields an addon and a remark for each thing that the API server would refuse."""
        crds: dict[Kind, Object] = {
            defined_kind(item.data): item.data for contents in cluster.values() for item in contents.crds
        }
        for addon, contents in cluster.items():
            for item in contents.items:
                crd, minor = (None, None) if item.remote else (crds.get(item.kind), minor_of(kubernetes))
                if (key := (id(item.data), id(crd), minor)) not in self._faults:
                    self._faults[key] = [*faults_of(item.data, minor), *self._against(crd, item.data)]
                yield from ((addon, _remark(contents, item, fault)) for fault in self._faults[key])

    def _against(self, crd: Object | None, data: Object) -> Iterator[Fault]:
        if not crd:
            return
        if id(crd) not in self._definitions:
            self._definitions[id(crd)] = Definitions([crd])
        problems = Problems()
        with suppress(ValueError):  # a pattern that only Go can read
            self._definitions[id(crd)].check(data, Mark(""), problems, "")
        for problem in problems:
            yield Fault((), problem.message.removeprefix(str(identify(data))).lstrip(": "), problem.hint)


def stranded_releases(now: Cluster, then: Cluster, kubernetes: str) -> Iterator[tuple[str, Remark]]:
    """Yields a remark for each object in a stored release whose API is gone at a later version.

    Helm reads the stored objects at every upgrade, so it fails even if the chart then makes others.
    """
    hint = "upgrade the release to the newer API first; afterwards only the mapkubeapis plugin mends it"
    for addon, contents in now.items():
        later = {(x.data["apiVersion"], x.identity()) for x in then.get(addon, Contents()).items}
        for item in contents.items:
            if item.via != "chart" or item.is_hook or item.remote:
                continue
            fault = unserved(item.data, minor_of(kubernetes))
            if fault and not fault.warning and (item.data["apiVersion"], item.identity()) not in later:
                message = f"it is in the stored release, and {fault.message}"
                yield addon, _remark(contents, item, Fault((), message, hint))


def _remark(contents: Contents, item: Item, fault: Fault) -> Remark:
    field = "" if fault.path in ((), ("apiVersion",)) else f"{dotted(fault.path)} "
    message = f"{item.data['kind']} {item.data['metadata']['name']}: {field}{fault.message}"
    if item.via == "manifests":
        about, path = item.identity(), fault.path or ("kind",)
        return Remark(message, fault.hint, ("manifests",), fault.warning, about=about, field=path)
    return Remark(message, fault.hint, warning=fault.warning, about=identify(contents.owners[item.owner]))
