"""The size of the Secret in which Helm stores a release."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable
from functools import lru_cache

from stackgen.base import limits
from stackgen.compiler.manifests.charts import is_ignored
from stackgen.deep.content.chart import Chart
from stackgen.deep.content.contents import Remark
from stackgen.deep.tools.documents import Document

_MARGIN = 0.05  # how far the estimate may be off
_HINT = "Helm stores the chart's files, values and objects; leave out large files, or split the release"


def oversize(chart: Chart, values: Iterable[str], documents: Iterable[Document]) -> Remark | None:
    """Returns a remark if the release is too big for its Secret, or about that big.

    Helm stores it as JSON, gzipped and in base64, with the chart's own files but not its subcharts.
    """
    rendered = json.dumps([*values, *(each.text for each in documents)]).encode()
    room = limits.CONFIG_BYTES * (1 - _MARGIN) * 3 / 4 - _packed_chart(chart)
    if len(rendered) < room or (packed := len(zlib.compress(rendered))) < room:
        return None
    size = (_packed_chart(chart) + packed) * 4 / 3
    message = f"the stored release takes about {size / 2**20:.1f} MiB, and its Secret may hold 1 MiB"
    return Remark(message, _HINT, ("chart",), warning=size < limits.CONFIG_BYTES * (1 + _MARGIN))


@lru_cache(maxsize=64)
def _packed_chart(chart: Chart) -> int:
    ignore = chart.files.get(".helmignore", b"")
    own = (
        content
        for path, content in sorted(chart.files.items())
        if not path.startswith("charts/") and path != "values.yaml" and not is_ignored(path, ignore)
    )
    return len(zlib.compress(b"".join([json.dumps(chart.defaults).encode(), *map(base64.b64encode, own)])))
