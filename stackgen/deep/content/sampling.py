"""Which clusters to build, where building all would take too long."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from stackgen.deep.content.inputs import AddonInput

_FEW = 5  # one in this many: a key with no more values than that has settings, and not names or addresses


def choose_sample(wanted: Mapping[str, Sequence[AddonInput]], size: int) -> list[str]:
    """Returns at most `size` clusters, odd ones first, and all others that need no build beyond theirs.

    `wanted` has the inputs that each cluster needs built.
    """
    shapes = _shapes({each for inputs in wanted.values() for each in inputs})
    traits = {name: {shapes[each] for each in inputs} for name, inputs in wanted.items()}
    clusters_with = Counter(trait for each in traits.values() for trait in each)
    built, seen = set[AddonInput](), set[Hashable]()
    left = [name for name in sorted(wanted) if wanted[name]]
    for _ in range(size):
        if not left:
            break
        chosen = max(left, key=lambda name: sum(1 / clusters_with[x] for x in traits[name] - seen))
        built.update(wanted[chosen])
        seen |= traits[chosen]
        left = [name for name in left if not built.issuperset(wanted[name])]
    return sorted(wanted.keys() - set(left))


def _shapes(inputs: set[AddonInput]) -> dict[AddonInput, int]:
    """Numbers the inputs so that those which differ only in names, addresses and the like get one number."""
    lines = {each: _lines(each) for each in inputs}
    having = Counter((each.name, key) for each in inputs for key in {key for key, _ in lines[each]})
    values = Counter((name, key) for name, key, _ in {(x.name, *line) for x in inputs for line in lines[x]})
    numbers: dict[Hashable, int] = {}

    def shape(given: AddonInput) -> Hashable:
        settings = frozenset(
            (key, value)
            if value in (b"true", b"false") or values[given.name, key] * _FEW <= having[given.name, key]
            else (key, b"")
            for key, value in lines[given]
        )
        return given.name, given.kubernetes, given.flux, given.upgrade, settings

    return {each: numbers.setdefault(shape(each), len(numbers)) for each in inputs}


def _lines(given: AddonInput) -> list[tuple[bytes, bytes]]:
    """Splits the lines of an addon's files into their indented key and their value."""
    text = b"\n".join(content for path, content in given.files if path.startswith("addons/"))
    return re.findall(rb"^([ -]*(?:[^\s:]+:)?) *(.*)$", text, re.M)
