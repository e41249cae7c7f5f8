"""The version ranges that an addon asks of its dependencies."""

from __future__ import annotations

from stackgen.base.errors import Problems
from stackgen.base.versions import is_exact, parse_range, parse_version
from stackgen.model.inputs.addon import split_dependency
from stackgen.model.plan import AddonPlan


def check_versions(addons: dict[str, AddonPlan], problems: Problems) -> None:
    """Reports each dependency that is out of range. What the cluster itself provides has no version."""
    for addon in addons.values():
        for key, entries in (("dependsOn", addon.spec.depends_on), ("after", addon.spec.after)):
            for index, entry in enumerate(entries):
                if " " in entry:
                    _check(addon, key, index, entry, addons, problems)


def _check(
    addon: AddonPlan, key: str, index: int, entry: str, addons: dict[str, AddonPlan], problems: Problems
) -> None:
    (need, allowed), mark = split_dependency(entry), addon.at(key, index)
    for provider in addons.values():
        if provider is addon or need not in (provider.name, provider.instance_of, *provider.spec.provides):
            continue
        text, asks = _version(provider), f"'{addon.name}' needs {need} {allowed}"
        if not (version := parse_version(text or "")):
            hint = "give that addon one chart with a pinned version, or a tag; or drop the range"
            problems.warn(f"{asks}, and '{provider.name}' has no version to check", mark, hint, addon.name)
        elif not parse_range(allowed).allows(version):
            where = provider.at("chart", "version") if provider.spec.chart else provider.at("source", "tag")
            hint = f"change that version ({where}) first or with it, or widen the range"
            problems.error(f"{asks}, and '{provider.name}' is at {text}", mark, hint, addon.name)


def _version(addon: AddonPlan) -> str | None:
    """Returns the version of an addon's chart unless it floats, or else the tag of its source."""
    if addon.local_chart:
        return addon.local_chart.version
    if (chart := addon.spec.chart) and chart.version:
        return chart.version if is_exact(chart.version) else None
    remote = chart or addon.spec.source or addon.vendored
    return remote.tag if remote else None
