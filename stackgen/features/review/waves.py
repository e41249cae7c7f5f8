"""Under `scope: fleet`: which wave first meets each change, and which changes no wave proves."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from stackgen.base.errors import join_names
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import wave_of
from stackgen.model.layout import SYNC_FILE
from stackgen.output.diff.changes import AddonChange, ChangeGroup, Notice
from stackgen.output.diff.grouping import Labels


@dataclass(frozen=True)
class Ways:
    fleet: Fleet
    immediate: Mapping[str, Collection[str]]  # by cluster, the addons that skip the waves

    def first_wave(self, group: ChangeGroup) -> str | None:
        """Names the first wave that a change reaches, or none if it skips the waves."""
        change, clusters = group.change, group.where.clusters
        if not change.addon and change.action == "add":
            return None
        places = [self._place(x) for x in clusters if change.addon not in self.immediate.get(x, ())]
        return self.fleet.rollout.fleet_waves[min(places)].name if places else None

    def warnings(
        self, changes: Mapping[str, Sequence[AddonChange]], resynced: Sequence[str], labels: Labels
    ) -> Iterator[Notice]:
        """Yields what goes round the waves, and what first appears in a later one."""
        if resynced:
            text = (
                f"{SYNC_FILE} is applied from outside the cluster's branch, so its change bypasses the waves"
            )
            yield Notice("bypass", "", "{where}", text, labels.where(resynced))
        # The clusters that were not selected may be the very ones that prove a change.
        unproven = {} if self.fleet.narrowed else self._unproven(changes)
        for (addon, place), (parts, names) in unproven.items():
            what = f" ({join_names(sorted(parts - {''}))})" if parts - {""} else ""
            wave = self.fleet.rollout.fleet_waves[place].name
            text = f"no wave before {wave} has this change{what}, so none will prove it"
            yield Notice("unproven", addon, f"{addon} on {{where}}", text, labels.where(sorted(names)))

    def _unproven(
        self, changes: Mapping[str, Sequence[AddonChange]]
    ) -> dict[tuple[str, int], tuple[set[str], set[str]]]:
        """Returns, by addon and wave, the fields that first change there, and on which clusters."""
        first: dict[tuple[str, str, str], int] = {}
        found: dict[tuple[str, int], tuple[set[str], set[str]]] = {}
        start = min(self._places.values(), default=0)
        for name in sorted(changes, key=self._place):
            for change in (
                x for x in changes[name] if x.addon and x.addon not in self.immediate.get(name, ())
            ):
                for kind, part in _parts(change):
                    if (
                        start
                        < first.setdefault((change.addon, kind, part), place := self._place(name))
                        == place
                    ):
                        parts, names = found.setdefault((change.addon, place), (set(), set()))
                        parts.add(part)
                        names.add(name)
        return dict(sorted(found.items()))

    def _place(self, cluster: str) -> int:
        """Returns a cluster's wave by number. One that leaves the inventory goes with the last."""
        return self._places.get(cluster, len(self.fleet.rollout.fleet_waves) - 1)

    @cached_property
    def _places(self) -> dict[str, int]:
        waves = self.fleet.rollout.fleet_waves
        found = ((name, wave_of(waves, cluster.labels)) for name, cluster in self.fleet.clusters.items())
        numbers = {wave.name: number for number, wave in enumerate(waves)}
        return {name: numbers[wave.name] for name, wave in found if wave}


def _parts(change: AddonChange) -> Iterator[tuple[str, str]]:
    """Yields the parts of a change in terms that don't differ by cluster: an object's kind, and a field."""
    if change.action != "change":
        yield change.action, ""
        return
    if change.old_version != change.new_version:
        yield "version", f"version {change.new_version}"
    yield from ((each.subject.partition(" ")[0], each.field) for each in change.fields)
