from decimal import Decimal

import pytest

from stackgen.model.quantities import parse_quantity


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("500m", Decimal("0.5")),
        ("1.5Gi", 3 * 2**29),
        ("1E", 10**18),
        ("1E3", 1000),
        (2, 2),
        ("1e9999", 2**63 - 1),
        ("1e3Mi", None),
        ("4GB", None),
    ],
)
def test_quantities(text, amount):
    assert parse_quantity(text) == amount
