"""What the bootstrap and the controllers' flags did, which stackgen's own root must do too."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.tree import dig, dotted
from stackgen.features.importers.flux.bootstrap import Bootstrap, address, branch_of
from stackgen.features.importers.flux.text import Brief
from stackgen.model import layout
from stackgen.model.plan import Object

_OF_ANY_HOST = ("verify", "proxySecretRef", "timeout")
_OF_ITS_HOST = ("provider", "secretRef", "serviceAccountName")
_Path = tuple[str, ...]


def holds_output(source: Object | None, fleet_source: Object) -> bool:
    """Tells whether an old source also gets the fleet's output, which `fleet_source` reads."""
    return bool(
        source
        and _is_same_repository(source, fleet_source)
        and branch_of(source) == branch_of(fleet_source)
        and not any(dig(source, "spec", key) for key in ("ignore", "sparseCheckout"))
    )


def flux_settings(bootstrap: Bootstrap, sync: list[Object], lockdown: bool, account: str | None) -> Object:
    """Returns the `flux` keys that a cluster needs, given this `sync`, `lockdown` and `account`."""
    settings: Object = {}
    if bootstrap.default_account and not account:
        settings["serviceAccount"] = bootstrap.default_account
    if bootstrap.default_account and bootstrap.confined and not lockdown:
        settings["lockdown"] = True
    for path, value, now in _carried(bootstrap, sync):
        if value != now or ("serviceAccount" in settings and path[-1] == "serviceAccountName"):
            node = settings.setdefault("root", {})
            for step in path[:-1]:
                node = node.setdefault(step, Brief())
            node[path[-1]] = value
    return settings


def root_differences(bootstrap: Bootstrap, sync: list[Object], lockdown: bool) -> Iterator[str]:
    """Yields what the bootstrap did, and the fleet's `sync` objects don't."""
    for path, value, now in _carried(bootstrap, sync):
        if value != now:
            yield f"{dotted(path)} is not carried over; set it under flux.root"
    if bootstrap.default_account and bootstrap.confined and not lockdown:
        yield "its controllers are locked down; set flux.lockdown"


def not_carried(bootstrap: Bootstrap, fleet_source: Object) -> Iterator[str]:
    """Yields what the old source did that can't be said of the fleet's, and what that one now needs."""
    source, branch = bootstrap.source, branch_of(fleet_source)
    is_same = _is_same_repository(source, fleet_source)
    if source["kind"] != "GitRepository":
        yield "the fleet is pulled from git; give it repository.secretRef, and any signature check"
    elif not is_same and (lost := [key for key in _OF_ITS_HOST if dig(source, "spec", key)]):
        yield f"the fleet is in another repository, so it is not given this one's {', '.join(lost)}"
    elif is_same and branch_of(source) != branch:
        yield f"it does not follow the branch {branch}, as the fleet does; stage changes with rollouts"
    if source["kind"] == "GitRepository" and dig(source, "spec", "verify"):
        yield "the fleet's source checks signatures too, so whoever commits the output must sign it"


def _is_same_repository(source: Object, other: Object) -> bool:
    return address(dig(source, "spec", "url")) == address(dig(other, "spec", "url"))


def _carried(bootstrap: Bootstrap, sync: list[Object]) -> Iterator[tuple[_Path, object, object]]:
    """Yields each field under `flux.root` that the bootstrap had, with its value there and in `sync`."""
    source, root = sync[:2]
    shard = ("metadata", "labels", layout.SHARD_LABEL)
    keys = (*_OF_ANY_HOST, *(_OF_ITS_HOST if _is_same_repository(bootstrap.source, source) else ()))
    of_source = [("spec", key) for key in keys if bootstrap.source["kind"] == source["kind"]]
    of_root = [("spec", "serviceAccountName"), ("spec", "suspend"), shard]
    for name, old, new, paths in (
        ("source", bootstrap.source, source, [*of_source, ("spec", "suspend"), shard]),
        ("kustomization", bootstrap.kustomization, root, of_root),
    ):
        for path in paths:
            if (value := dig(old, *path)) and value != "generic":
                if path[-1] == "verify" and dig(value, "mode") in ("Tag", "TagAndHEAD"):
                    value = {**value, "mode": "HEAD"}  # the fleet's source follows a branch
                yield (name, *path), value, dig(new, *path)
