"""Settings that a rename leaves behind."""

from __future__ import annotations

from collections.abc import Iterable

from stackgen.base.errors import Problems
from stackgen.compiler.resolve.scope import Scope
from stackgen.model.plan import AddonPlan


def warn_of_former_names(scope: Scope, addons: Iterable[AddonPlan], problems: Problems) -> None:
    """Warns of a layer that sets an addon only by its former name, which an older release keeps valid."""
    for addon in addons:
        if not addon.former_name:
            continue
        renames = {addon.former_name: addon.name}
        if addon.instance_of and addon.spec.former_name not in (None, addon.former_name):
            renames[str(addon.spec.former_name)] = addon.instance_of
        for old, new in renames.items():
            if old in scope.addons or any(old == family.name for family in scope.families):
                continue
            for layer in (layer for tier in scope.tiers for layer in tier):
                if old in layer.addons and new not in layer.addons:
                    message = f"'{old}' is now called '{new}', so these settings don't apply"
                    hint = f"give them to '{new}', and keep '{old}' while clusters run a release that has it"
                    problems.warn(message, layer.addons[old].mark, hint, new)
