"""Which layers apply to a cluster, and what they add up to."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from typing import Any

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import ABSENT, UNSET, Map, walk
from stackgen.compiler.resolve.evaluate import disagreement
from stackgen.compiler.resolve.lineup import Lineup
from stackgen.compiler.resolve.merge import Claim, compose, merge, tie
from stackgen.model.fleet import AddonLayer, Cluster, Fleet, Layer, Stack, StackRef, TenantAccount

Tier = tuple[Layer, ...]
"""Layers of one rank: a single layer, or the matching groups of one priority."""

_Source = tuple[str | None, str | None]  # an addon's `stack` and `home`


@dataclass(eq=False, kw_only=True)
class MergedAddon:
    """An addon with its layers merged and its expressions still to come."""

    name: str
    stack: str | None  # one that the cluster chose
    home: str | None = None  # that stack, or its base that defines the addon
    mark: Mark
    tiers: tuple[Tier, ...]  # those that mention it
    settings: Any = ABSENT
    values: Any = ABSENT
    flux: list[Any] = field(default_factory=list)
    broken: bool = False
    instance_of: str | None = None
    account: TenantAccount | None = None  # for a tenant's own addon, if its policy asks for one
    part_of: MergedAddon | None = None  # for an entry of `charts`, which is named `ADDON/NAME`
    charts: dict[str, MergedAddon] | None = None  # once `charts_of` has merged them
    memo: dict[str, Any] = field(default_factory=dict)  # shared by addons with the same `settings`

    @property
    def source(self) -> _Source:
        return self.stack, self.home


class Layering:
    """The merge of layers, with a cache of the results that clusters share."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._in_stacks = {name for x in fleet.shared_layers if x.kind == "stack" for name in x.addons}
        self._merged: dict[tuple[object, ...], Any] = {}

    def tiers(self, cluster: Cluster) -> tuple[Tier, ...]:
        """Returns a cluster's layers above the stacks, grouped by rank, lowest first."""
        matching = [group for group in self.fleet.groups if group.selector.matches(cluster.labels)]
        ranks = groupby(matching, key=lambda group: group.priority)
        return ((self.fleet.layer,), *(tuple(g.layer for g in rank) for _, rank in ranks), (cluster.layer,))

    def stacks(self, tiers: tuple[Tier, ...]) -> dict[str, StackRef]:
        """Returns the stacks that these layers choose, by name."""
        chosen: dict[str, Any] = {}
        for tier in tiers:
            claims: dict[str, list[Claim]] = {}
            for layer in tier:
                entries = dict.fromkeys(chosen, UNSET) if layer.stacks is UNSET else layer.stacks
                for name, entry in entries.items() if isinstance(entries, dict) else ():
                    claims.setdefault(name, []).append(
                        Claim(layer.name, entry, getattr(entry, "mark", layer.mark))
                    )
            for name, made in claims.items():
                chosen[name] = _choose(chosen.get(name, UNSET), made, name)
        for entry in chosen.values():
            if isinstance(entry, InputError):
                raise entry
        return {name: entry for name, entry in sorted(chosen.items()) if entry is not UNSET}

    def lineup(self, chosen: Iterable[Stack]) -> Lineup:
        """Returns these stacks with their bases, and raises if they disagree about one."""
        chosen = tuple(chosen)
        return self._cached(("lineup", *chosen), lambda: Lineup.of(chosen, self._difference))  # type: ignore[no-any-return]

    def _difference(self, one: Stack, other: Stack) -> str | None:
        def find() -> str | None:
            ours, theirs = ((x.lock if x.release else self.fleet.lock).pins for x in (one, other))
            urls = {node for path, node in walk(one.document) if path[-1:] == ("url",) and type(node) is str}
            keys = (key for key in ours if key.partition(" ")[0] in urls)
            pins = (f"the pin of {key}" for key in keys if theirs.get(key, ours[key]) != ours[key])
            return self.fleet.difference(one, other) or next(pins, None)

        return self._cached(("difference", one, other), find)  # type: ignore[no-any-return]

    def merged(self, key: str, tiers: tuple[Tier, ...]) -> Any:
        """Merges what the tiers set under one top-level key, such as `vars` or `flux`."""
        *shared, own = tiers

        def change(tier: Tier) -> Any:
            return tie([Claim(layer.name, getattr(layer, key), layer.mark) for layer in tier], (key,))

        base = self._cached((key, *shared), lambda: reduce(merge, map(change, shared), ABSENT))
        return merge(base, change(own))

    def addons(self, stacks: Lineup, tiers: tuple[Tier, ...], problems: Problems) -> dict[str, MergedAddon]:
        """Returns a cluster's addons by name, each merged from its stack and the tiers above it."""
        shared, (own,) = tiers[:-1], tiers[-1]
        inherited, found = self._cached(
            ("addons", stacks, shared), lambda: self._shared_addons(stacks, shared)
        )
        problems.add(found)
        addons = dict(inherited)
        for name in own.addons:
            addons.pop(name, None)
            with problems.catching(name):
                if merged := self._addon(name, stacks, tiers):
                    addons[name] = merged
                elif own.addons[name].defines and not own.addons[name].broken:
                    message = (
                        f"'{name}' is an addon of a stack that this cluster doesn't run, so it is left out"
                    )
                    problems.warn(
                        message, own.addons[name].mark, "add the stack, or choose another name", name
                    )
        return dict(sorted(addons.items()))

    def instance(self, family: MergedAddon, name: str, tiers: tuple[Tier, ...]) -> MergedAddon | None:
        """Merges one instance of an addon with `each`, or returns None if a layer drops it.

        In each tier, what names the one instance goes over what names them all.
        """

        def alias(layer: Layer) -> Layer:
            def make() -> Layer:
                return Layer(layer.kind, layer.name, layer.mark, addons={name: layer.addons[family.name]})

            return (
                make() if layer.kind == "cluster" else self._cached(("alias", layer, family.name, name), make)
            )

        mentions: list[Tier] = []
        for tier in tiers:
            mentions.append(tuple(alias(layer) for layer in tier if family.name in layer.addons))
            if any(mentions):
                mentions.append(tuple(layer for layer in tier if name in layer.addons))
        found = tuple(filter(None, mentions))
        if not _is_defined(name, family.stack, found):
            return None
        merged = self._with_account(self._fold(name, family.source, found))
        merged.instance_of = family.name
        return merged

    def chart(self, addon: MergedAddon, chart: str) -> MergedAddon | None:
        """Merges one entry of an addon's `charts` like an addon, or returns None if none defines it."""
        name = f"{addon.name}/{chart}"

        def alias(layer: Layer) -> Layer:
            def make() -> Layer:
                entry = layer.addons[addon.name].charts[chart]
                return Layer(layer.kind, layer.name, layer.mark, addons={name: entry})

            return make() if layer.kind == "cluster" else self._cached(("chart", layer, name), make)

        tiers = (
            tuple(alias(x) for x in tier if chart in x.addons[addon.name].charts) for tier in addon.tiers
        )
        found = tuple(filter(None, tiers))
        return self._fold(name, addon.source, found) if _is_defined(name, None, found) else None

    def is_defined_elsewhere(self, name: str) -> bool:
        """Tells whether a stack, a group or `stackgen.yaml` defines an addon of this name."""
        return name in self._in_stacks or any(
            name in layer.addons and layer.addons[name].defines for layer in self.fleet.shared_layers
        )

    def _shared_addons(
        self, stacks: Lineup, tiers: tuple[Tier, ...]
    ) -> tuple[dict[str, MergedAddon], Problems]:
        problems = Problems()
        owners: dict[str, Layer] = {}
        for layer in stacks.layers:
            for name, addon in layer.addons.items():
                first = owners.setdefault(name, layer)
                if first is not layer and not stacks.may_set(layer.name, name, first.name):
                    both = f"'{first.name}' ({first.addons[name].mark}) and '{layer.name}'"
                    message = f"stacks {both} both define '{name}'"
                    problems.error(message, addon.mark, "addon names are cluster-wide; rename one", name)
        addons = {}
        for name in sorted({*owners, *(name for tier in tiers for layer in tier for name in layer.addons)}):
            with problems.catching(name):
                if merged := self._addon(name, stacks, tiers):
                    addons[name] = merged
        return addons, problems

    def _addon(self, name: str, stacks: Lineup, tiers: tuple[Tier, ...]) -> MergedAddon | None:
        owner = next((key for key, stack in stacks.stacks.items() if name in stack.layer.addons), None)
        if owner:
            tiers = (*((x.layer,) for x in stacks.related(owner)), *tiers)
        elif name in self._in_stacks:
            return None  # settings for a stack that this cluster doesn't run
        mentions = tuple(found for tier in tiers if (found := tuple(x for x in tier if name in x.addons)))
        if not _is_defined(name, owner, mentions):
            return None
        return self._with_account(self._fold(name, (owner and stacks.carriers[owner], owner), mentions))

    def _with_account(self, addon: MergedAddon) -> MergedAddon:
        """Notes a policy's demand on a tenant's own addon, and puts its default account on top if need be."""
        if addon.stack or not self.fleet.accounts:
            return addon
        parts = (layer.addons[addon.name] for tier in addon.tiers for layer in tier)
        folders = [self.fleet.tenant_of(part.mark.file) for part in parts if part.defines]
        if None in folders:  # the provider's
            return addon
        account = next(filter(None, (self.fleet.accounts.get(x or "") for x in reversed(folders))), None)
        if account and account.default and addon.settings.get("serviceAccount") is None:
            part = AddonLayer(mark=account.mark, settings=account.default)
            layer = Layer("policy", account.folder, account.mark, addons={addon.name: part})
            addon = self._apply(addon.name, addon.source, (*addon.tiers, (layer,)))
        addon.account = account
        return addon

    def _fold(self, name: str, stack: _Source, tiers: tuple[Tier, ...]) -> MergedAddon:
        if tiers[-1][0].kind == "cluster":
            return self._apply(name, stack, tiers)
        return self._cached((name, stack, tiers), lambda: self._apply(name, stack, tiers))  # type: ignore[no-any-return]

    def _apply(self, name: str, stack: _Source, tiers: tuple[Tier, ...]) -> MergedAddon:
        parts = [(layer.name, layer.addons[name]) for layer in tiers[-1]]
        below = MergedAddon(name=name, stack=None, mark=parts[0][1].mark, tiers=())
        if len(tiers) > 1 and not parts[0][1].removes:
            below = self._fold(name, stack, tiers[:-1])

        def change(key: str, pick: Callable[[AddonLayer], Any]) -> Any:
            path = ("addons", name, key) if key else ("addons", name)
            return tie([Claim(group, pick(part), part.mark) for group, part in parts], path)

        values = below.values
        if any(part.files is UNSET for _, part in parts):
            inline = [[Claim(x.name, x.addons[name].values, x.mark) for x in tier] for tier in below.tiers]
            values = reduce(merge, (tie(claims, ("addons", name, "values")) for claims in inline), ABSENT)
        settings = merge(below.settings, change("", lambda part: part.settings))
        flux = change("flux", lambda part: part.flux)
        merged = MergedAddon(
            name=name,
            stack=stack[0],
            home=stack[1],
            mark=below.mark,
            tiers=(*below.tiers, tiers[-1]),
            settings=Map() if settings is ABSENT else settings,
            values=merge(values, change("values", _values)),
            flux=below.flux if flux is ABSENT else [] if flux is UNSET else [*below.flux, flux],
        )
        merged.broken = below.broken or any(part.broken for _, part in parts)
        if settings is below.settings and flux is ABSENT:
            merged.memo = below.memo
        return merged

    def _cached(self, key: tuple[object, ...], compute: Callable[[], Any]) -> Any:
        if key not in self._merged:
            self._merged[key] = compute()
        return self._merged[key]


def switched_off_by(addon: MergedAddon) -> list[str]:
    """List the layers whose literal `enabled: false` decides, with nothing above that says otherwise."""
    titles: list[str] = []
    for tier in reversed(addon.tiers):
        setting = [layer for layer in tier if "enabled" in layer.addons[addon.name].settings]
        if not all(layer.addons[addon.name].switches_off for layer in setting):
            break
        titles += [layer.title for layer in setting]
    return titles


def _values(part: AddonLayer) -> Any:
    return reduce(compose, (*(() if part.files is UNSET else part.files), part.values))


def _is_defined(name: str, stack: str | None, tiers: tuple[Tier, ...]) -> bool:
    defined = stack is not None
    for tier in tiers:
        removing = [layer for layer in tier if layer.addons[name].removes]
        keeping = [layer for layer in tier if not layer.addons[name].removes]
        if removing and keeping:
            first, second = (Claim(x.name, None, x.addons[name].mark) for x in (removing[0], keeping[0]))
            raise disagreement(first, second, ("addons", name))
        defined = not removing and (defined or any(layer.addons[name].defines for layer in tier))
    return defined


def _choose(inherited: Any, claims: list[Claim], name: str) -> Any:
    """Returns the entry for a stack that results from one tier's choices and the inherited one.

    A disagreement is returned and not raised, since a higher layer may settle it.
    """
    explicit = [claim for claim in claims if claim.node is UNSET or not claim.node.inherits]
    if not explicit:
        return claims[0].node if inherited is UNSET else inherited
    first = explicit[0]
    rivals = claims if first.node is UNSET else explicit
    other = next((claim for claim in rivals if claim.node != first.node), None)
    return disagreement(first, other, ("stacks", name)) if other else first.node
