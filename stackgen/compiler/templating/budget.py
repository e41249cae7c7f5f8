"""What all the expressions of one cluster may cost together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError

BUDGET = "\0budget"
"""The budget's key among the names that expressions see, which none of them can spell."""


class Budget:
    """The steps and result size that one cluster's expressions have left.

    Many expressions that each stay within their limits must not add up to a bomb.
    """

    __slots__ = ("compiled", "results", "steps")

    def __init__(self) -> None:
        self.steps = limits.CLUSTER_STEPS
        self.results = limits.CLUSTER_RESULTS
        self.compiled: set[str] = set()  # each is paid for once, whether or not a cache has it

    def spend(self, results: int) -> None:
        """Takes the size of a result from the budget, and raises once that is used up."""
        self.results -= results
        if self.results < 0:
            raise LimitError(
                f"the expressions of one cluster give more than {limits.CLUSTER_RESULTS >> 20} Mi characters",
                hint="keep large data in a values file or a manifest",
            )


def budget_of(names: Mapping[str, Any]) -> Budget:
    """Returns the budget that travels with these names, or a new one."""
    return names.get(BUDGET) or Budget()


def too_big() -> InputError:
    hint = f"a result holds at most {limits.EXPRESSION_SIZE >> 20} Mi characters, and a number 4,096 bits"
    return LimitError("the expression's result is too big", hint=hint)


def too_long() -> InputError:
    hint = f"it may hold {limits.EXPRESSION_TOKENS:,} names, literals and operators, in 4 Mi characters"
    return LimitError("the expression or template is too long", hint=hint)


def too_deep() -> InputError:
    return LimitError("the expression is nested too deeply", hint="simplify it, or what it refers to")
