"""The namespaces of those subjects of role bindings that name none.

Kustomize gives such a subject its ServiceAccount's, but only at the very end, and only if a transformer has
touched that account. So the addon's namespace must not get there first.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.manifests.kinds import is_binding
from stackgen.compiler.manifests.patching import identities, selects
from stackgen.model.plan import Object, Resource, identify


class _Subject(NamedTuple):
    binding: Resource
    position: int
    name: str  # as it should end up
    namespace: str
    followed: bool  # kustomize gets there by itself


def has_open_subjects(data: Object) -> bool:
    return is_binding(data) and any(map(_is_open, data["subjects"]))


def _is_open(subject: object) -> bool:
    return dig(subject, "kind") == "ServiceAccount" and not dig(subject, "namespace")


def subject_patches(objects: list[Resource], home: str, *, complete: bool) -> list[Object] | None:
    """Returns the patches for the subjects that kustomize won't place, or None if `home` suits them all.

    `objects` don't have the namespace `home` yet. Unless `complete`, there may be more of them.
    """
    accounts = [x for x in objects if identify(x.data)[:2] == ("", "ServiceAccount")]
    subjects = [
        _resolve(binding, position, accounts, home)
        for binding in objects
        if is_binding(binding.data)
        for position, subject in enumerate(binding.data["subjects"])
        if _is_open(subject)
    ]
    # Once a subject has a namespace, kustomize looks for its account among those that started there.
    shadowed = any(identities(x)[0].namespace == home for x in objects)
    if complete and all(
        x.namespace == home and not (_is_renamed(x) and (shadowed or not x.followed)) for x in subjects
    ):
        return None
    left = (subject for subject in subjects if not subject.followed)
    # To a RoleBinding no namespace means its own, which is safer than a guess.
    return [_patch(x, objects) for x in left if complete or x.binding.data["kind"] != "RoleBinding"]


def _is_renamed(subject: _Subject) -> bool:
    return subject.name != str(subject.binding.data["subjects"][subject.position].get("name"))


def _resolve(binding: Resource, position: int, accounts: list[Resource], home: str) -> _Subject:
    def place(resource: Resource) -> str:
        return identify(resource.data).namespace or home

    data = binding.data
    name = str(data["subjects"][position].get("name"))
    visible = {place(binding), *(str(dig(each, "namespace")) for each in data["subjects"])}
    named = [
        account
        for account in accounts
        if any(each.name == name for each in identities(account))
        and (data["kind"] == "ClusterRoleBinding" or place(account) in visible)
    ]
    touched = [account for account in named if any(each.name == name for each in account.former)]
    # The addon's namespace touches every account, which would give kustomize more of them to choose from.
    followed = len(touched) > 1 or (len(touched) == 1 and len(named) == 1)
    choice = touched or [
        x for x in named if len(named) == 1 or place(x) == (identify(data).namespace or home)
    ]
    if not choice:
        return _Subject(binding, position, name, home, followed=False)
    account = max(choice, key=lambda x: (place(x) != home, identify(x.data).name != name))
    return _Subject(binding, position, identify(account.data).name, place(account), followed)


def _patch(subject: _Subject, objects: list[Resource]) -> Object:
    binding, path = subject.binding, f"/subjects/{subject.position}"
    _, kind, namespace, name = identify(binding.data)
    target = {"kind": kind, "name": re.escape(name)}
    target |= {"namespace": namespace or "default"} if kind == "RoleBinding" else {}
    if any(other is not binding and selects(target, other, binding.mark) for other in objects):
        message = f"a subject of {kind} {name} has no namespace, and another binding has had that name"
        raise InputError(message, binding.mark, "give the subject its namespace")
    steps = [
        {
            "op": "test",
            "path": f"{path}/name",
            "value": binding.data["subjects"][subject.position].get("name"),
        },
        {"op": "add", "path": f"{path}/namespace", "value": subject.namespace},
        *([{"op": "add", "path": f"{path}/name", "value": subject.name}] if _is_renamed(subject) else []),
    ]
    return {"patch": json.dumps(steps), "target": target}
