"""What changes inside one cluster's addons."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Cluster, Contents, Item, cluster_scoped_kinds, is_crd
from stackgen.deep.content.fates import is_forced, is_kept, is_surely_kept
from stackgen.deep.content.images import image_changes
from stackgen.deep.content.immutable import immutable_changes
from stackgen.features.deep.checks.crds import Unsafe, unsafe_changes
from stackgen.features.deep.checks.rbac import gained
from stackgen.model.plan import Identity, Object
from stackgen.output.diff.changes import Flag


def inner_changes(old: Cluster, new: Cluster) -> Iterator[tuple[str, Flag]]:
    """Yields what a reviewer should know of the changes inside a cluster's addons, each with its addon.

    Objects are followed across addons, so one that moves is compared with what it was.
    """
    changed = [name for name in new if old.get(name) is not new[name]]
    for name in changed:
        for remark in new[name].remarks:
            yield from [(name, Flag("unchecked", remark.message))] if remark.gap else ()
        if name in old and not old[name].whole and new[name].whole:
            why = "; ".join(r.message for r in old[name].remarks if r.gap or not r.warning)
            yield name, Flag("unchecked", f"all that it holds counts as new, because at the base: {why}")
    rights = sorted(gained(old, new), key=lambda each: not each[1].endswith("(sensitive)"))
    yield from ((name, Flag("rbac", message)) for name, message in rights)
    before, after, unsafe = _by_identity(old), _by_identity(new), list[tuple[str, str, Unsafe]]()
    for identity, (name, item) in after.items():
        if identity not in before or (was := before[identity][1].data) == item.data:
            continue
        if is_crd(item.data):
            unsafe += [(name, identity.name, each) for each in _crd_changes(was, item, new[name])]
        elif not item.is_hook and not is_forced(item, new[name]):
            for path in immutable_changes(was, item.data):
                yield name, Flag("immutable", f"{identity}: {path} changes, which Kubernetes refuses")
    for identity, (name, item) in before.items():
        if is_crd(item.data) and identity not in after and name in new and new[name].whole:
            verb = "stays" if is_surely_kept(item, old[name]) else "may stay"
            effect = f"it {verb} in the cluster" if is_kept(item) else "it is deleted, with all its objects"
            unsafe.append((name, identity.name, Unsafe(0, f"the CRD leaves the addon; {effect}")))
    for name, crd, change in sorted(unsafe, key=lambda each: each[2].rank):
        yield name, Flag("crd", f"{crd}: {change.text}")
    for name in changed:
        if new[name].whole:
            images = old.get(name, Contents()).images
            yield from ((name, Flag("image", change)) for change in image_changes(images, new[name].images))


def _crd_changes(was: Object, item: Item, contents: Contents) -> Iterator[Unsafe]:
    policy = dig(contents.owners.get(item.owner), "spec", "upgrade", "crds")
    if item.via != "crds" or policy == "CreateReplace":
        yield from unsafe_changes(was, item.data)
    elif was.get("spec") != item.data.get("spec"):
        yield Unsafe(
            0, "the chart changes it, but Flux keeps the old one unless upgrade.crds is CreateReplace"
        )


def permission_changes(old: Sequence[str], new: Sequence[str]) -> Iterator[Flag]:
    """Yields which cloud permissions an addon newly, still and no longer needs."""
    for words, listed in (
        ("newly needs", [each for each in new if each not in old]),
        ("still needs", [each for each in new if each in old]),
        ("no longer needs", [each for each in old if each not in new]),
    ):
        yield from [Flag("permissions", f"{words} {', '.join(listed)}")] if listed else ()


def _by_identity(cluster: Cluster) -> dict[Identity, tuple[str, Item]]:
    scoped = cluster_scoped_kinds(cluster)
    return {item.identity(scoped): (name, item) for name, each in cluster.items() for item in each.items}
