"""What a cluster's release of Flux makes of a chart, where that differs from Helm."""

from __future__ import annotations

from stackgen.base.tree import walk
from stackgen.deep.content.contents import Item, Remark, is_crd
from stackgen.model.flux_versions import FluxVersion, Quirk, upgrade_hint


def as_flux_reads(items: list[Item], version: FluxVersion) -> tuple[list[Item], list[Remark]]:
    """Returns those of a chart's objects that Flux installs, and warnings of what it may get wrong."""
    kept, remarks = [], []
    for item in items:
        subject = f"{item.data['kind']} {item.data['metadata']['name']}"
        if item.via == "crds" and not is_crd(item.data) and version.may(quirk := Quirk.IGNORES_NON_CRDS):
            hint = "if you need it, put it in `manifests`"
            remarks.append(Remark(f"{subject} is left out: {quirk}", hint, warning=True))
            continue
        kept.append(item)
        if item.via == "chart" and version.may(quirk := Quirk.SPLITS_AT_DASHES) and _holds_dashes(item):
            remarks.append(Remark(f"{quirk}, as in {subject}", upgrade_hint(quirk), warning=True))
    return kept, remarks


def _holds_dashes(item: Item) -> bool:
    return any(isinstance(node, str) and ("\n---" in f"\n{node}") for _, node in walk(item.data))
