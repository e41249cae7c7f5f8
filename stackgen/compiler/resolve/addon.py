"""One merged addon to its plan."""

from __future__ import annotations

from functools import reduce
from typing import Any

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import (
    ABSENT,
    UNSET,
    Dynamic,
    Map,
    Seq,
    TemplateKey,
    derive,
    is_dynamic,
    kind_of,
    locate,
    sequence,
    walk,
)
from stackgen.base.versions import kubernetes_in_range
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.resolve.charts import attach_charts, charts_of
from stackgen.compiler.resolve.evaluate import Evaluator
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.local_chart import load_chart
from stackgen.compiler.resolve.manifests import ManifestReader
from stackgen.compiler.resolve.merge import Deferred, merge
from stackgen.compiler.resolve.operators import operator_bundle
from stackgen.compiler.resolve.origins import check_origins, warn_of_short_commit
from stackgen.compiler.resolve.patches import attach_patches
from stackgen.compiler.resolve.pins import Pinned, Pins, Sourcing, mirror_images, requests_of
from stackgen.compiler.resolve.scope import Scope, condition
from stackgen.compiler.resolve.spokes import protect_clusters
from stackgen.compiler.resolve.workloads import attach_workloads
from stackgen.model.files import beside
from stackgen.model.fleet import Cluster, Fleet
from stackgen.model.inputs.addon import Addon, PartialObject
from stackgen.model.inputs.validation import validate
from stackgen.model.lock import Request
from stackgen.model.plan import AddonPlan, LocalChart, Object, Override

RANGE_HINT = "upgrade the cluster, widen the range, or leave it out there"


class AddonResolver:
    def __init__(self, fleet: Fleet, *, share: bool) -> None:
        self._fleet = fleet
        self._share = share  # whether clusters may share all of a plan but its values
        self._defaults = [] if fleet.defaults is ABSENT else [fleet.defaults]
        self._manifests = ManifestReader(fleet.files)
        self._pins = Pins(fleet.files)
        self._charts: dict[str, LocalChart] = {}

    def plan(self, merged: MergedAddon, scope: Scope, sourcing: Sourcing, problems: Problems) -> AddonPlan:
        found = Problems()
        values = merged.values
        if is_dynamic(values) or not isinstance(values, dict):
            try:
                values = _values(merged, scope.for_addon(merged), found)
            except InputError as error:
                values = ABSENT
                found.add(error.problems)
        try:
            shape, warnings = merged.memo.get(sourcing.key) or self._shape(merged, scope, sourcing)
            check_kubernetes(scope.cluster, shape.spec.kubernetes, f"'{merged.name}'", shape.settings)
        except InputError as error:
            raise InputError.of([*found, *error.at(merged.mark).problems]) from None
        if not shape.spec.chart and values not in (ABSENT, {}):
            found.error(
                "values need a chart",
                locate(values) or merged.mark,
                "move them into an entry of `charts`"
                if shape.spec.charts
                else "add `chart`, or remove the values",
            )
        if found or warnings:
            found.add(warnings)
            found.raise_errors()
            problems.add(found, merged.name.partition("/")[0])
        plan = _copy(shape, values, merged)
        if charts := charts_of(merged, scope.layering):
            plans, failures = {}, Problems()
            for name, chart in charts.items():
                with failures.catching():
                    if scope.is_present(chart):
                        plans[name] = self.plan(chart, scope, sourcing, problems)
            failures.raise_errors()
            attach_charts(plan, merged, plans, scope)
        return plan

    def outline(self, merged: MergedAddon, scope: Scope, sourcing: Sourcing) -> AddonPlan:
        """Plan only what other addons are held against: no values, manifests or patches."""
        if not (shape := merged.memo.get(key := f"outline {sourcing.key}")):
            shape, _ = self._outline(merged, scope, sourcing)
            if "spec" in merged.memo:
                merged.memo[key] = shape
        return _copy(shape, ABSENT, merged)

    def requests(
        self, merged: MergedAddon, evaluator: Evaluator, floating: bool
    ) -> list[tuple[str | int, Request]]:
        settings, spec = merged.memo.get("spec") or _spec(merged, evaluator)
        return list(requests_of(merged.name, spec, settings, self._defaults + merged.flux, floating))

    def _outline(self, merged: MergedAddon, scope: Scope, sourcing: Sourcing) -> tuple[AddonPlan, Pinned]:
        evaluator = scope.for_addon(merged)
        settings, spec = merged.memo.get("spec") or _spec(merged, evaluator)
        _check_account(merged.part_of or merged, spec)
        frozen = scope.frozen_pins(merged)
        requests = self.requests(merged, evaluator, sourcing.floating)
        pinned = self._pins.apply(spec, requests, frozen, self._fleet.lock, sourcing.mirrors)
        on_hub = scope.spoke if spec.target == "hub" else None
        own_name = merged.name.rpartition("/")[2]
        former = scope.former_name(merged, spec.former_name)
        default_namespace = former or own_name if spec.chart else None
        addon = AddonPlan(
            name=own_name,
            part_of=merged.part_of.name if merged.part_of else None,
            stack=merged.stack,
            home=merged.home,
            former_name=former,
            mark=merged.mark,
            spec=pinned.spec,
            settings=settings,
            namespace=spec.namespace or (on_hub.namespace if on_hub else default_namespace),
            values=ABSENT,
            defaults=overrider(self._defaults, evaluator),
            override=overrider(merged.flux, evaluator),
        )
        addon.vendored = spec.source if pinned.source else None
        chart = pinned.spec.chart
        if chart and not chart.url and not chart.source_ref:
            mark = addon.at("chart", "path")
            folder = pinned.chart or beside(mark, chart.path or "")
            addon.local_chart = load_chart(self._fleet.files, folder, mark, self._charts)
        return addon, pinned

    def _shape(self, merged: MergedAddon, scope: Scope, sourcing: Sourcing) -> tuple[AddonPlan, Problems]:
        """Plan all of an addon but its values. Most have no expressions there, so clusters share that."""
        (addon, pinned), evaluator = self._outline(merged, scope, sourcing), scope.for_addon(merged)
        spec, problems = addon.spec, Problems()
        on_hub = scope.spoke if spec.target == "hub" else None
        warn_of_short_commit(pinned.given, addon.settings, problems)
        templated = self._attach_content(addon, pinned, evaluator, problems, varies="spec" not in merged.memo)
        if on_hub:
            protect_clusters(addon)
        pods = (sourcing.hub or Sourcing()) if on_hub else sourcing
        release = scope.stacks[merged.stack] if merged.stack and spec.target == "management" else None
        name = f"{release.id}-{addon.owner}" if release else addon.owner
        mirror_images(addon, name, pods.mirrors, self._fleet.lock, problems)
        attach_workloads(addon, pods.workloads, problems)
        problems.raise_errors()
        if (
            self._share
            and "spec" in merged.memo
            and not templated
            and not on_hub
            and all(map(_same_everywhere, self._defaults + merged.flux))
        ):
            addon.shared = None if addon.local_chart else {}  # such a chart's path holds the cluster's name
            merged.memo[sourcing.key] = addon, problems
        return addon, problems

    def _attach_content(
        self, addon: AddonPlan, pinned: Pinned, evaluator: Evaluator, problems: Problems, *, varies: bool
    ) -> bool:
        """Give the addon its manifests and patches, and say whether any was a template."""
        files = self._fleet.files
        paths = [(pinned.source, addon.at("source"))] if pinned.source else []
        for index, entry in enumerate(addon.spec.manifests):
            mark = addon.at("manifests", index)
            with problems.catching():
                paths.append((pinned.downloads.get(index) or beside(mark, entry.path or ""), mark))
        if addon.spec.format:
            addon.bundle = operator_bundle(files, paths, addon)
        elif paths:
            try:
                addon.bundle = self._manifests.bundle(paths, addon, evaluator, problems, varies=varies)
            except InputError as error:
                raise InputError.of([*problems, *error.problems]) from None
        patches = Collector(files, evaluator.names)
        attach_patches(addon, patches, problems)
        return patches.templated or bool(addon.bundle and addon.bundle.templated)


def _copy(shape: AddonPlan, values: Any, merged: MergedAddon) -> AddonPlan:
    plan = object.__new__(AddonPlan)  # without the cost of __init__
    plan.__dict__ = shape.__dict__.copy()
    plan.values, plan.instance_of = values, merged.instance_of
    return plan


def _check_account(addon: MergedAddon, spec: Addon) -> None:
    if addon.account and not spec.service_account:
        raise InputError(
            f"{addon.account.folder} may not leave '{addon.name}' without a serviceAccount",
            addon.mark,
            f"name one, or it would run with Flux's own rights (the policy is at {addon.account.mark})",
        )


def _same_everywhere(overrides: Any) -> bool:
    """Say whether `flux` overrides can be applied without knowing the cluster or the values."""
    return not any(
        (isinstance(node, Dynamic) and node is not UNSET)
        or path[:3] == ("helmRelease", "spec", "values")
        or (path and type(path[-1]) is TemplateKey)
        for path, node in walk(overrides)
    )


def _values(merged: MergedAddon, evaluator: Evaluator, problems: Problems) -> Any:
    evaluator.warnings = problems
    try:
        values = evaluator.evaluate(merged.values)
    finally:
        evaluator.warnings = None
    if values is not ABSENT and not isinstance(values, dict):
        mark = getattr(getattr(merged.values, "over", merged.values), "mark", merged.mark)
        raise InputError(f"values must be a map, not {kind_of(values)}", mark, "give 'key: value' pairs")
    return values


def _spec(merged: MergedAddon, evaluator: Evaluator) -> tuple[Map, Addon]:
    wanted = {key: node for key, node in merged.settings.items() if key not in ("enabled", "when", "each")}
    if "manifests" in wanted:
        wanted["manifests"] = _chosen_manifests(evaluator.force(wanted["manifests"]), evaluator)
    settings = evaluator.evaluate(derive(wanted, merged.settings))
    settings = Map() if settings is ABSENT else settings
    spec = validate(Addon, settings)
    check_origins(spec, settings, merged.mark)
    if not any(is_dynamic(node) for key, node in merged.settings.items() if key in wanted):
        merged.memo["spec"] = settings, spec
    return settings, spec


def _chosen_manifests(entries: Any, evaluator: Evaluator) -> Any:
    """Drop the entries whose `when` is false, before the rest of them is evaluated and needs its vars."""
    if not isinstance(entries, list):
        return entries
    items, places = [], []
    for index, entry in enumerate(entries):
        if isinstance(entry, dict) and "when" in entry:
            if not condition(evaluator.evaluate(entry["when"]), "when", entry):
                continue
            entry = derive({key: value for key, value in entry.items() if key != "when"}, entry)
        items.append(entry)
        places.append(entries.places[index] if isinstance(entries, Seq) else None)
    return sequence(items, places)


def check_kubernetes(cluster: Cluster, allowed: str | None, subject: str, settings: Map) -> None:
    if allowed and cluster.kubernetes and not kubernetes_in_range(cluster.kubernetes, allowed):
        raise InputError(
            f"{subject} needs Kubernetes {allowed}, not {cluster.kubernetes}",
            locate(settings, "kubernetes"),
            RANGE_HINT,
        )


def _unchanged(key: str, built: Object) -> Object:
    return built


def overrider(layers: list[Any], evaluator: Evaluator) -> Override:
    """Return a function that merges `layers` onto a built object, so `!unset` reaches our own fields."""
    if not layers:
        return _unchanged

    def override(key: str, built: Object) -> Object:
        changes = [x if isinstance(x, dict) else evaluator.force(Deferred(Map(), x)) for x in layers]
        changes = [x for x in changes if isinstance(x, dict) and x.get(key) is not None]
        if not changes:
            return built
        start = 1 + max((i for i, x in enumerate(changes) if merge(built, x[key]) is ABSENT), default=-1)
        result = evaluator.evaluate(reduce(merge, (x[key] for x in changes[start:]), built))
        if not isinstance(result, dict):
            raise InputError(
                f"flux.{key} must be a map", locate(changes[-1], key), "give `metadata` or `spec`"
            )
        partial = derive({k: v for k, v in result.items() if k not in ("apiVersion", "kind")}, result)
        metadata = validate(PartialObject, partial).metadata
        if not metadata or not metadata.name or not metadata.namespace or not partial.get("spec"):
            raise InputError(
                f"flux.{key} drops the name, namespace or spec", locate(changes[-1], key), "keep them"
            )
        typed = derive(metadata.model_dump(exclude_defaults=True), result["metadata"])
        return derive({**result, "metadata": typed}, result)

    return override
