"""Kubernetes' quantities, such as `500m` and `1.5Gi`."""

from __future__ import annotations

import re
from decimal import Decimal

_UNITS = {unit: Decimal(1000) ** power for power, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)}
_UNITS |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}
_MOST = Decimal(2**63 - 1)
_QUANTITY = re.compile(rf"([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d{{1,4}})|({'|'.join(_UNITS)}))", re.A)


def parse_quantity(value: object) -> Decimal | None:
    """Returns the amount, up to the 2^63 - 1 that a quantity may be, or None for what is no quantity."""
    if not (found := _QUANTITY.fullmatch(str(value).strip())):
        return None
    amount = Decimal(found[1] + (found[2] or "")) * _UNITS[found[3] or ""]
    return max(-_MOST, min(amount, _MOST))
