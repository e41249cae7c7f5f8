"""What a change does to a workload's pods: whether they restart, and what they may newly do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stackgen.base.tree import dig
from stackgen.compiler.manifests.workloads import is_workload
from stackgen.deep.content.contents import maps, texts
from stackgen.model.plan import Object

ROLLING = (("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"))
_SHARED = {"hostNetwork": "network", "hostPID": "processes", "hostIPC": "IPC"}
# What a pod is kept from, and what it may do once that is lifted.
_LIMITS = {
    "root": "may now run as root",
    "escalation": "may now escalate its privileges",
    "filesystem": "may now write to its root filesystem",
    "capabilities": "no longer drops all capabilities",
    "seccomp": "loses its seccomp profile",
}


def restart_note(old: Object, new: Object) -> str | None:
    """Says how a workload's pods are replaced, given that its template changes. None if it has no pods."""
    if 0 in (dig(old, "spec", "replicas"), dig(new, "spec", "replicas")):
        return None
    strategy = dig(new, "spec", "strategy", "type") or dig(new, "spec", "updateStrategy", "type")
    return {"Recreate": "all at once", "OnDelete": "only as its pods are deleted"}.get(str(strategy), "")


def gained_privileges(old: Object | None, new: Object) -> Iterator[str]:
    """Yields what a workload's pods may do that they could not, or that is more than an ordinary pod may."""
    if not is_workload(new):
        return
    before, after = _pod_spec(old), _pod_spec(new)
    had = set(_powers(before))
    yield from (power for power in dict.fromkeys(_powers(after)) if power not in had)
    limits = dict(_limits(before))
    common = set.intersection(*limits.values()) if limits else set()
    for name, now in _limits(after):
        lifted = limits.get(name, common) - now
        if words := [text for key, text in _LIMITS.items() if key in lifted]:
            yield f"container {name} {', '.join(words)}"


def _pod_spec(data: Object | None) -> Any:
    spec = dig(data, "spec", "jobTemplate", "spec") or dig(data, "spec")
    return dig(spec, "template", "spec") or spec


def _containers(spec: Any) -> list[Object]:
    return maps(dig(spec, "initContainers")) + maps(dig(spec, "containers"))


def _setting(spec: Any, container: Object, *path: str) -> Any:
    own = dig(container, "securityContext", *path)
    return dig(spec, "securityContext", *path) if own is None else own


def _powers(spec: Any) -> Iterator[str]:
    yield from (f"shares the node's {what}" for key, what in _SHARED.items() if dig(spec, key) is True)
    for volume in maps(dig(spec, "volumes")):
        if path := dig(volume, "hostPath", "path"):
            mounts = (x for each in _containers(spec) for x in maps(each.get("volumeMounts")))
            yield f"mounts the node's {path}"
            if any(x.get("name") == volume.get("name") and not x.get("readOnly") for x in mounts):
                yield f"may write to the node's {path}"
    for container in _containers(spec):
        subject, context = f"container {container.get('name')}", container.get("securityContext")
        yield from [f"{subject} is privileged"] if dig(context, "privileged") is True else ()
        yield from [f"{subject} runs as root"] if _setting(spec, container, "runAsUser") == 0 else ()
        yield from (f"{subject} gets {each}" for each in texts(dig(context, "capabilities", "add")))
        if dig(spec, "hostNetwork") is not True:  # with it, the pod has every port already
            ports = (port.get("hostPort") for port in maps(container.get("ports")))
            yield from (f"takes the node's port {port}" for port in ports if port)


def _limits(spec: Any) -> Iterator[tuple[str, set[str]]]:
    for container in _containers(spec):
        context = container.get("securityContext")
        holds = {
            "root": _setting(spec, container, "runAsNonRoot") or _setting(spec, container, "runAsUser"),
            "escalation": dig(context, "allowPrivilegeEscalation") is False,
            "filesystem": dig(context, "readOnlyRootFilesystem"),
            "capabilities": "ALL" in map(str.upper, texts(dig(context, "capabilities", "drop"))),
            "seccomp": _setting(spec, container, "seccompProfile", "type") not in (None, "Unconfined"),
        }
        yield str(container.get("name")), {key for key, held in holds.items() if held}
