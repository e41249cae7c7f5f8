"""Who may do what after a change, and could not before."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Cluster, maps, texts
from stackgen.model.plan import Identity, Object

_GROUP = "rbac.authorization.k8s.io"
_EVERYTHING = [
    {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
    {"nonResourceURLs": ["*"], "verbs": ["*"]},
]
_SENSITIVE_VERBS = {"escalate", "bind", "impersonate"}
_SENSITIVE = {"*", "secrets", "pods/exec", "pods/attach", "nodes/proxy", "serviceaccounts/token"}
_URL, _ROLE = "(url)", "(role)"  # in place of an API group


class Grant(NamedTuple):
    namespace: str  # empty for the whole cluster
    group: str
    resource: str
    name: str  # empty for any
    verb: str


_Roles = dict[Identity, tuple[str, Object]]
_Grants = dict[str, dict[Grant, tuple[str, str]]]  # by subject; with the addons of the binding and the role


def gained(old: Cluster, new: Cluster) -> Iterator[tuple[str, str]]:
    """Yields an addon and a sentence for each set of rights that a subject newly gains.

    Renaming a role, or moving a rule, gains nothing.
    """
    before, held = _grants(old, every_role=True), _grants(new, every_role=False)
    for subject, grants in sorted(held.items()):
        had = before.get(subject, {})
        wide = [grant for grant in had if not grant.namespace or not grant.name or "*" in "".join(grant)]
        verbs: dict[tuple[str, Grant], list[str]] = {}
        for grant, (binder, definer) in sorted(grants.items()):
            if grant not in had and not any(_covers(each, grant) for each in wide):
                addon = definer if old.get(binder) is new[binder] else binder
                verbs.setdefault((addon, grant._replace(verb="")), []).append(grant.verb)
        lines: dict[tuple[bool, str, str, tuple[str, ...]], list[str]] = {}
        for (addon, grant), listed in verbs.items():
            sensitive = grant.resource in _SENSITIVE or bool(_SENSITIVE_VERBS.intersection(listed))
            lines.setdefault((not sensitive, addon, grant.namespace, tuple(listed)), []).append(
                _target(grant)
            )
        for (plain, addon, namespace, actions), targets in sorted(lines.items()):
            what = f"{', '.join(actions)} on " if any(actions) else ""
            where = f"in {namespace}" if namespace else "cluster-wide"
            yield (
                addon,
                f"{subject} gains {what}{', '.join(targets)} {where}{'' if plain else ' (sensitive)'}",
            )


def _target(grant: Grant) -> str:
    if grant.group in (_URL, _ROLE):
        return f"the URL {grant.resource}" if grant.group == _URL else f"all that {grant.resource} allows"
    resource, slash, part = grant.resource.partition("/")
    named = f" named {grant.name}" if grant.name else ""
    return f"{resource}{'.' if grant.group else ''}{grant.group}{slash}{part}{named}"


def _covers(had: Grant, wanted: Grant) -> bool:
    if had.namespace not in ("", wanted.namespace):
        return False
    if wanted.group == _ROLE:
        return had[1:] in (wanted[1:], ("*", "*", "", "*"))
    if had.verb not in ("*", wanted.verb) or had.name not in ("", wanted.name):
        return False
    if _URL in (had.group, wanted.group):
        prefix = had.resource.endswith("*") and wanted.resource.startswith(had.resource[:-1])
        return had.group == wanted.group and (prefix or had.resource == wanted.resource)
    any_parent = f"*/{wanted.resource.partition('/')[2]}"
    return had.group in ("*", wanted.group) and had.resource in ("*", wanted.resource, any_parent)


def _grants(cluster: Cluster, *, every_role: bool) -> _Grants:
    """Returns what each subject may do in the cluster.

    A role that no addon binds may be bound by someone else, so it is a subject of its own.
    """
    objects = [
        (item.identity(), addon, item.data)
        for addon, contents in cluster.items()
        for item in contents.items
        if item.kind[0] == _GROUP
    ]
    roles = {identity: (addon, data) for identity, addon, data in objects if identity.kind.endswith("Role")}
    grants: _Grants = {}
    bound = set()
    for identity, addon, data in objects:
        if not identity.kind.endswith("Binding"):
            continue
        kind, name = (str(dig(data, "roleRef", key)) for key in ("kind", "name"))
        role = Identity(_GROUP, kind, identity.namespace if kind == "Role" else "", name)
        for subject in maps(data.get("subjects")):
            bound.add(role)
            held = grants.setdefault(_subject(subject, identity.namespace), {})
            for grant, definer in _allowed(role, identity.namespace, roles):
                held.setdefault(grant, (addon, definer or addon))
    for role, (addon, data) in roles.items():
        allowed = {grant: (addon, definer) for grant, definer in _allowed(role, role.namespace, roles)}
        holders = [f"ClusterRole {name}" for name in ("admin", "edit", "view") if _aggregates_to(data, name)]
        if every_role or not (holders or role in bound):
            holders.append(str(role))
        for each in holders:
            grants.setdefault(f"whoever has {each}", {}).update(allowed)
    return grants


def _aggregates_to(role: Object, name: str) -> bool:
    return bool(dig(role, "metadata", "labels", f"{_GROUP}/aggregate-to-{name}") == "true")


def _subject(subject: Object, namespace: str) -> str:
    if subject.get("kind") == "ServiceAccount":
        return f"ServiceAccount {subject.get('namespace') or namespace}/{subject.get('name')}"
    return f"{subject.get('kind')} {subject.get('name')}"


def _allowed(role: Identity, namespace: str, roles: _Roles) -> Iterator[tuple[Grant, str]]:
    if role not in roles and role[1:] != ("ClusterRole", "", "cluster-admin"):
        yield Grant(namespace, _ROLE, str(role), "", ""), ""
        return
    for addon, rules in _rules(role, roles, set()) if role in roles else [("", _EVERYTHING)]:
        for rule in rules:
            groups, resources, names, verbs, urls = (
                texts(rule.get(key))
                for key in ("apiGroups", "resources", "resourceNames", "verbs", "nonResourceURLs")
            )
            for parts in product(groups, resources, names or [""], verbs):
                yield Grant(namespace, *parts), addon
            for url, verb in product(() if namespace else urls, verbs):
                yield Grant("", _URL, url, "", verb), addon


def _rules(role: Identity, roles: _Roles, seen: set[Identity]) -> Iterator[tuple[str, list[Object]]]:
    seen.add(role)
    addon, data = roles[role]
    yield addon, maps(data.get("rules"))
    for selector in maps(dig(data, "aggregationRule", "clusterRoleSelectors")):
        for other, (_, candidate) in roles.items():
            if other.kind == "ClusterRole" and other not in seen and _selects(selector, candidate):
                yield from _rules(other, roles, seen)


def _selects(selector: Object, role: Object) -> bool:
    def label(key: object) -> object:
        return dig(role, "metadata", "labels", str(key))

    def holds(term: Object) -> bool:
        value, operator = label(term.get("key")), term.get("operator")
        found = value in texts(term.get("values")) if operator in ("In", "NotIn") else value is not None
        return found == (operator in ("In", "Exists"))

    wanted = selector.get("matchLabels")
    pairs = wanted.items() if isinstance(wanted, dict) else ()
    return all(label(key) == value for key, value in pairs) and all(
        map(holds, maps(selector.get("matchExpressions")))
    )
