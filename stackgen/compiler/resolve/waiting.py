"""`waitFor`: the addons that are held back until a fact is known."""

from __future__ import annotations

from typing import Any

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import as_text, dig, locate
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.scope import Scope
from stackgen.model.inputs.addon import split_dependency

_FACTS = "cluster.facts."


def held_back(scope: Scope, addons: list[MergedAddon], problems: Problems) -> dict[str, str]:
    """Returns, by addon, what it waits for: facts of its own, or a dependency that waits.

    It also adds a warning for each.
    """
    waiting: dict[str, str] = {}
    for addon in addons:
        if "waitFor" in addon.settings:
            with problems.catching(addon.name):
                if not scope.is_surely_off(addon) and (unknown := unknown_facts(addon, scope)):
                    waiting[addon.name] = ", ".join(unknown)
    pending = list(waiting)
    while pending:
        blocker = scope.addons[pending.pop(0)]
        names = {blocker.name, blocker.instance_of, *_listed(blocker, "provides", scope)}
        unexpanded = blocker in scope.families  # its instances are not known yet
        for addon in addons:
            needs = _listed(addon, "dependsOn", scope) if addon.name not in waiting else ()
            if any(need in names or (unexpanded and need.startswith(f"{blocker.name}-")) for need in needs):
                waiting[addon.name] = f"the addon {blocker.name}"
                pending.append(addon.name)
    for name, what in waiting.items():
        addon = scope.addons[name]
        hint = "once it is known, run `stackgen import clusters`, or set it under the cluster's `facts`"
        mark = locate(addon.settings, "waitFor") if "waitFor" in addon.settings else addon.mark
        problems.warn(f"'{name}' is not rendered yet: it waits for {what}", mark, hint, name)
    return dict(sorted(waiting.items()))


def unknown_facts(addon: MergedAddon, scope: Scope) -> list[str]:
    """Returns the entries of an addon's `waitFor` that the cluster has no value for yet."""
    wanted = scope.setting(addon, "waitFor")
    paths = [as_text(path) for path in wanted] if isinstance(wanted, list) else []
    for index, path in enumerate(paths):
        if not path.startswith(_FACTS):
            hint = f"write it like {_FACTS}endpoint.host, without braces"
            raise InputError(f"'{path}' is not a fact", locate(addon.settings, "waitFor", index), hint)
    facts = scope.cluster.facts
    return [path for path in paths if dig(facts, *path.removeprefix(_FACTS).split(".")) in (None, "", [], {})]


def _listed(addon: MergedAddon, key: str, scope: Scope) -> list[Any]:
    try:
        names = scope.setting(addon, key) if not scope.is_surely_off(addon) else None
    except InputError:  # planning the addon reports it
        return []
    return [split_dependency(as_text(name))[0] for name in names] if isinstance(names, list) else []
