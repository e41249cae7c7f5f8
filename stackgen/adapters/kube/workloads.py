"""The workloads that Flux applied to one cluster. Other workloads, and their pods, stay on the server."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from stackgen.adapters.kube.connection import Connection, ForbiddenError
from stackgen.base.tree import dig
from stackgen.model.live import WORKLOADS, Key, Live, parse_time
from stackgen.model.pods import Cause, Pod
from stackgen.model.workloads import OWNER_LABELS, Workload, Workloads, workload_of

_VALUES_PER_LIST = 100


def read_workloads(connection: Connection, owners: Sequence[Live] | None) -> Workloads:
    """Read what `owners` applied, or with None what any Flux did. What is forbidden is left unchecked."""
    result, reading = Workloads(), "Deployments, StatefulSets and DaemonSets"
    try:
        found = _labelled(connection, owners)
        result.deleted = _follow_inventories(connection, owners or (), found)
        for workload in found.values():
            for owner in workload.owners:
                result.by_owner.setdefault(owner, []).append(workload)
        reading = "pods"
        _add_pods(connection, found)
    except ForbiddenError:
        result.unchecked = f"not allowed to list {reading} (403)"
        for workload in (each for listed in result.by_owner.values() for each in listed):
            workload.status_since = None  # without its pods, a drain can't be told from a failure
        return result
    failing = {live.key for live in owners or () if live.condition("Ready").status == "False"}
    troubled = {key.namespace for key, x in found.items() if not x.complete or failing.intersection(x.owners)}
    with suppress(ForbiddenError):  # events only explain
        for namespace in sorted(troubled):
            _add_warnings(connection, namespace, found)
    return result


def _labelled(connection: Connection, owners: Sequence[Live] | None) -> dict[Key, Workload]:
    wanted = None if owners is None else {live.key for live in owners}
    found = {}
    for owner, prefix in OWNER_LABELS.items():
        for kind in WORKLOADS if wanted is None or any(key.kind == owner for key in wanted) else ():
            path, parse = f"/apis/apps/v1/{kind.lower()}s", partial(Workload.parse, kind)
            for workload in connection.collect(path, parse, cached=True, selector=prefix + "name"):
                if wanted is None or wanted.intersection(workload.owners):
                    found[workload.key] = workload
    return found


def _follow_inventories(
    connection: Connection, owners: Sequence[Live], found: dict[Key, Workload]
) -> set[Key]:
    """Give each workload to the owners whose inventories list it, and return those that are not there.

    An inventory goes before labels, which a manifest may have lost, or copied from another addon's.
    """
    listed: dict[Key, list[Key]] = {}
    for live in owners:
        for key in live.workloads:
            listed.setdefault(key, []).append(live.key)
    for key, its_owners in listed.items():
        if key not in found:
            path = f"/apis/apps/v1/namespaces/{key.namespace}/{key.kind.lower()}s"
            parse = partial(Workload.parse, key.kind)
            found |= {x.key: x for x in connection.collect(path, parse, fields=f"metadata.name={key.name}")}
        if key in found:
            found[key].owners = its_owners
    return listed.keys() - found.keys()


def _add_pods(connection: Connection, found: dict[Key, Workload]) -> None:
    def parse(wanted: set[Key], data: dict[str, Any]) -> tuple[Key, Pod] | None:
        return (key, Pod.parse(data)) if (key := workload_of(data)) and key in wanted else None

    for selector, keys in _pod_lists([each for each in found.values() if each.desired]):
        namespaces = {key.namespace for key in keys}
        path = f"/api/v1/namespaces/{namespaces.pop()}/pods" if len(namespaces) == 1 else "/api/v1/pods"
        for key, pod in connection.collect(path, partial(parse, keys), cached=True, selector=selector):
            found[key].pods.append(pod)


def _pod_lists(workloads: list[Workload]) -> Iterator[tuple[str, set[Key]]]:
    """Yield a few label selectors, each with the workloads whose pods it covers.

    Pods don't have Flux's labels, but most workloads select by one of a handful of keys.
    """
    yield from (("", {each.key}) for each in workloads if not each.selector)
    left = [each for each in workloads if each.selector]
    while left:
        [(label, _)] = Counter(label for each in left for label in each.selector).most_common(1)
        covered = [each for each in left if label in each.selector][:_VALUES_PER_LIST]
        values = ",".join(sorted({each.selector[label] for each in covered}))
        yield f"{label} in ({values})", {each.key for each in covered}
        left = [each for each in left if each not in covered]


def _add_warnings(connection: Connection, namespace: str, found: dict[Key, Workload]) -> None:
    """Note the warnings about each workload and its pods, which outlast the pods of a rolled-back upgrade."""

    def parse(data: dict[str, Any]) -> tuple[Workload, Cause] | None:
        kind, name = (dig(data, "involvedObject", part) or "" for part in ("kind", "name"))
        workload = next(filter(None, map(found.get, _named_after(kind, namespace, name))), None)
        stamp = dig(data, "series", "lastObservedTime") or data.get("lastTimestamp") or data.get("eventTime")
        subject = f"pod {name}" if kind == "Pod" else ""
        cause = Cause(subject, data.get("reason", ""), data.get("message", ""), parse_time(stamp))
        return (workload, cause) if workload and cause.time else None

    events = connection.collect(f"/api/v1/namespaces/{namespace}/events", parse, fields="type=Warning")
    # Of a pull's three warnings in one second, the longest has the registry's answer.
    for workload, cause in sorted(events, key=lambda event: (event[1].time, len(event[1].message))):
        workload.warnings[cause.reason] = cause


def _named_after(kind: str, namespace: str, name: str) -> list[Key]:
    """List the workloads that an object could belong to, going by its name."""
    parent = name.rpartition("-")[0]
    if kind == "Pod":
        sets = [Key(each, namespace, parent) for each in ("StatefulSet", "DaemonSet")]
        return [*sets, Key("Deployment", namespace, parent.rpartition("-")[0])]
    return [Key("Deployment", namespace, parent) if kind == "ReplicaSet" else Key(kind, namespace, name)]
