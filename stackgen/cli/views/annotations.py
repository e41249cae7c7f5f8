"""Findings as GitHub Actions workflow commands, which show up on a pull request's lines."""

from __future__ import annotations

from stackgen.base.errors import join_names, redact
from stackgen.base.findings import Finding


def _data(text: str) -> str:
    return redact(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def annotation(finding: Finding, file: str | None) -> str:
    """`file` is the finding's, from the top of the repository."""
    place = ""
    if file and finding.mark:
        path = _data(file).replace(":", "%3A").replace(",", "%2C")
        place = f" file={path},line={finding.mark.line},col={finding.mark.column}"
    extras = {
        "addon": join_names(finding.addons),
        "clusters": join_names(finding.clusters),
        "hint": finding.hint,
    }
    text = "\n".join([finding.message, *(f"{name}: {value}" for name, value in extras.items() if value)])
    return f"::{finding.severity}{place}::{_data(text)}"
