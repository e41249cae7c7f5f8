"""Say each change once, however many clusters it reaches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from stackgen.output.diff.changes import AddonChange, ChangeGroup, Where

_Members = list[tuple[str, AddonChange]]


class Labels:
    """Describes sets of clusters by their labels."""

    def __init__(self, clusters: Mapping[str, Mapping[str, str]]) -> None:
        self._clusters = clusters
        self._having: dict[tuple[str, str], set[str]] = {}
        for name, labels in clusters.items():
            for pair in labels.items():
                self._having.setdefault(pair, set()).add(name)

    def where(self, names: Iterable[str]) -> Where:
        wanted = set(names)
        matching, chosen = set(self._clusters), []
        if len(wanted) < 2 or not wanted <= matching:
            return Where(sorted(wanted))
        common = [pair for pair in self._clusters[min(wanted)].items() if wanted <= self._having[pair]]
        for pair in sorted(common, key=lambda pair: (len(self._having[pair]), pair)):
            if not matching <= self._having[pair]:
                matching &= self._having[pair]
                chosen.append("=".join(pair))
        return Where(sorted(wanted), ",".join(chosen) or "all" if matching == wanted else "")


def group_changes(
    changes: Mapping[str, list[AddonChange]], having: Mapping[str, set[str]], labels: Labels
) -> list[ChangeGroup]:
    """`having` lists, for each addon, the clusters that have it before and after."""
    shapes: dict[tuple[object, ...], _Members] = {}
    for cluster, made in sorted(changes.items()):
        moves = {"add", "remove"} <= {change.action for change in made if not change.addon}
        for change in (x._replace(moves=True) for x in made) if moves else made:
            outline = tuple(
                (f.subject, f.field, f.new is None, not f.field and f.old is None) for f in change.fields
            )
            whole = not change.addon and change.action != "change"
            shapes.setdefault((*change[:4], moves, change.fields if whole else outline), []).append(
                (cluster, change)
            )
    by_addon: dict[str, list[ChangeGroup]] = {}
    for members in (part for alike in shapes.values() for part in _split(alike)):
        first = members[0][1]
        varying = {i for i, field in enumerate(first.fields) if any(c.fields[i] != field for _, c in members)}
        group = ChangeGroup(first, labels.where(name for name, _ in members), varying)
        by_addon.setdefault(first.addon, []).append(group)
    for addon, groups in by_addon.items():
        groups.sort(key=lambda group: -len(group.where.clusters))
        most = len(groups[0].where.clusters)
        for group in groups[1:]:
            group.odd = bool(addon) and len(group.where.clusters) * 3 <= most
        rest = having.get(addon, set()).difference(*(group.where.clusters for group in groups))
        groups[0].untouched = sorted(rest) if len(rest) * 3 <= most else []
    return [group for addon in sorted(by_addon) for group in by_addon[addon]]


def _split(members: _Members) -> Iterator[_Members]:
    """Splits a change by value. One that many clusters share stands alone, and rare ones are merged."""
    for index in range(len(members[0][1].fields)):
        for side in (slice(2, 4), slice(3, 4)):  # both values; or else the new one
            values = [change.fields[index][side] for _, change in members]
            value, times = Counter(values).most_common(1)[0]
            if 1 < times < len(members) and times * 5 >= len(members):
                for wanted in (True, False):
                    yield from _split(
                        [m for m, v in zip(members, values, strict=True) if (v == value) == wanted]
                    )
                return
    yield members
