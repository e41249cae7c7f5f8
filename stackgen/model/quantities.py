"""Kubernetes' quantities, such as `500m` and `1.5Gi`."""

from __future__ import annotations

import re
from decimal import Decimal

_UNITS = {unit: Decimal(1000) ** power for power, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)}
_UNITS |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}
_QUANTITY = re.compile(rf"([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d{{1,4}})|({'|'.join(_UNITS)}))", re.A)


def parse_quantity(value: object) -> Decimal | None:
    found = _QUANTITY.fullmatch(str(value).strip())
    return Decimal(found[1] + (found[2] or "")) * _UNITS[found[3] or ""] if found else None
