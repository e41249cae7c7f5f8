"""One cluster's old and new files to what happens to each addon."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from stackgen.base.tree import dig, dotted
from stackgen.model import layout
from stackgen.model.digest import Edits
from stackgen.model.plan import AddonPlan, ClusterPlan, Identity
from stackgen.output.diff.changes import AddonChange, FieldChange, Flag
from stackgen.output.diff.fields import differences, field_changes
from stackgen.output.diff.flags import version_flags
from stackgen.output.diff.parsing import Parser, SharingParser
from stackgen.output.state.cluster_state import AddonState, ClusterState, new_names

_OWN_FILES = re.compile(
    rf"{layout.SYNC_FILE}|{layout.ADDONS_FILE}|{layout.LINK_FILE}|addons/[^/]+/{layout.RELEASE_FILE}"
)
_LISTS = re.compile(
    r"addons/[^/]+/(?:manifests(?:-\w{8})?/)?kustomization\.yaml|addons/[^/]+/values-names\.yaml"
)
_MANIFESTS = re.compile(r"^manifests(?:-\w{8})?/")
_NOISE = re.compile(rf"\n +(?:{layout.DIGEST}: |readyExpr: .dep.status.observedGeneration ==).*".encode())
_PINNED = re.compile(r"-(?:[0-9a-f]{8}|[0-9a-f]{16})$")
_DERIVED = re.compile(r'metadata\.annotations(?:\.stackgen/version|\["reconcile\.fluxcd\.io/requestedAt"\])')
_NAMES_A_PIN = re.compile(
    r"(?:metadata|spec\.(?:chartRef|sourceRef|chart\.spec\.sourceRef|valuesFrom\[\d+\]))\.name|spec\.(?:chart\.spec\.chart|path)"
)
_PRESENT = "{}"
_SHARING = SharingParser()

_Sides = list[dict[str, Any]]  # old and new, by subject


def cluster_changes(
    edits: Edits,
    old: ClusterState | None,
    new: ClusterState | None,
    plan: ClusterPlan | None,
    *,
    cached: bool = True,
) -> list[AddonChange]:
    """`edits` has only the files that differ."""
    if not old or not new:
        names = ", ".join(
            f"{name} {x.get('version', '')}".strip()
            for name, x in (new or old or {"addons": {}})["addons"].items()
        )
        listed = FieldChange("addons", "", None, names) if new else FieldChange("addons", "", names, None)
        return [AddonChange("", "add" if new else "remove", fields=(listed,))]
    parser = _SHARING if cached else Parser()
    by_addon = _subjects(_anonymous(edits, plan.spoke.name) if plan and plan.spoke else edits, parser)
    formerly = {now: was for was, now in new_names(old, new).items()}
    changes = []
    for name in sorted({*by_addon, *(old["addons"].keys() ^ new["addons"].keys())} - {*formerly.values()}):
        former = formerly.get(name, name)
        before, after = by_addon.get(former, [{}, {}])[0], by_addon.get(name, [{}, {}])[1]
        was, now = old["addons"].get(former), new["addons"].get(name)
        versions = (was and was.get("version")) or None, (now and now.get("version")) or None
        charts = _chart_versions(was, now)
        fields = (
            *field_changes("addon", {"name": former}, {"name": name}),
            *(
                x
                for key, (a, b) in charts.items()
                for x in field_changes(f"chart {name}/{key}", {"version": a}, {"version": b})
            ),
            *_fields([name, *charts], before, after),
        )
        if name and not (was and now):
            changes.append(AddonChange(name, "add" if now else "remove", *versions, fields))
        elif fields or versions[0] != versions[1]:
            patched = bool(plan and name in plan.addons and plan.addons[name].spec.patches)
            flags = (
                *version_flags(*versions, patched=patched),
                *_chart_flags(charts, plan.addons.get(name) if plan else None),
                *_mishandled(before, after, all(a == b for a, b in (versions, *charts.values()))),
            )
            changes.append(AddonChange(name, "change", *versions, fields, flags))
    return changes or [
        AddonChange("", "change", fields=tuple(FieldChange(path, "content", "old", "new") for path in edits))
    ]


def _chart_versions(was: AddonState | None, now: AddonState | None) -> dict[str, tuple[Any, Any]]:
    """Returns the old and the new version of each entry of `charts` that an addon keeps."""
    old, new = (side.get("charts", {}) if side else {} for side in (was, now))
    return {key: (old[key].get("version"), new[key].get("version")) for key in new if key in old}


def _chart_flags(charts: dict[str, tuple[Any, Any]], addon: AddonPlan | None) -> Iterator[Flag]:
    for key, versions in charts.items():
        patched = bool(addon and key in addon.charts and addon.charts[key].spec.patches)
        for flag in version_flags(*versions, patched=patched):
            yield Flag(flag.kind, f"chart {key}: {flag.message}")


def _anonymous(edits: Edits, spoke: str) -> Edits:
    """Takes the spoke's name off the start of its objects' names, so that spokes share their changes."""
    own = re.compile(rb'(?<=name: )("?)' + re.escape(spoke).encode() + b"-")

    def blank(content: bytes | None) -> bytes | None:
        return content and own.sub(rb"\1<cluster>-", content)

    return {
        path: (blank(old), blank(new)) if _OWN_FILES.fullmatch(path) else (old, new)
        for path, (old, new) in edits.items()
    }


def _subjects(edits: Edits, parser: Parser) -> dict[str, _Sides]:
    by_addon: dict[str, _Sides] = {}
    for path, contents in edits.items():
        if path == layout.STATE_FILE or _LISTS.fullmatch(path):
            continue
        for side, found in enumerate(
            _own_objects(contents, parser) if _OWN_FILES.fullmatch(path) else _other(path, contents, parser)
        ):
            for subject, data in found:
                addon = _addon_of(path) or dig(data, "metadata", "labels", layout.ADDON_LABEL) or ""
                subjects = by_addon.setdefault(addon, [{}, {}])[side]
                subjects[f"{subject} in {path.rpartition('/')[2]}" if subject in subjects else subject] = data
    return by_addon


def _addon_of(path: str) -> str:
    top, _, rest = path.partition("/")
    folder = rest.partition("/")[0]
    return folder if top == "addons" else _PINNED.sub("", folder) if top == "charts" else ""


def _own_objects(contents: tuple[bytes | None, bytes | None], parser: Parser) -> list[list[tuple[str, Any]]]:
    """Parses the documents that differ, and only those, which keeps a fleet-wide plan quick."""
    texts = (_NOISE.sub(b"", (content or b"").removeprefix(layout.HEADER.encode())) for content in contents)
    old, new = (dict.fromkeys(text.removesuffix(b"\n").split(b"\n---\n")) for text in texts)
    return [
        [
            (_subject(data, pinned=True), data)
            for text in mine
            if text not in theirs
            for data in parser.own_objects(text) or ()
        ]
        for mine, theirs in ((old, new), (new, old))
    ]


def _other(
    path: str, contents: tuple[bytes | None, bytes | None], parser: Parser
) -> Iterator[list[tuple[str, Any]]]:
    is_chart = path.startswith("charts/")
    name = f"{'chart file' if is_chart else 'file'} {_MANIFESTS.sub('', path.split('/', 2)[-1])}"
    for content in contents:
        documents = (
            parser.objects(content)
            if content and not is_chart and path.endswith((".yaml", ".yml", ".json"))
            else None
        )
        if documents and all(
            isinstance(dig(data, "metadata", "name"), str) and data.get("kind") for data in documents
        ):
            yield [(_subject(data, pinned=False), data) for data in documents]
        elif documents and re.search(r"/kustomization\.ya?ml$", path):
            yield [(name, documents[0])]
        else:
            yield [] if content is None else [(name, content)]


def _subject(data: Any, *, pinned: bool) -> str:
    """Names an object for the comparison. A source that is named after its pin is still the same."""
    name, namespace = (str(dig(data, "metadata", key) or "") for key in ("name", "namespace"))
    if pinned and dig(data, "spec", "ref"):
        name = _PINNED.sub("", name)
    return str(Identity("", str(data.get("kind")), namespace, name))


def _fields(names: list[str], before: dict[str, Any], after: dict[str, Any]) -> Iterator[FieldChange]:
    paused = any(dig(data, "metadata", "annotations", layout.PAUSED) for data in before.values())
    for subject in sorted(before.keys() | after.keys()):
        old, new = before.get(subject), after.get(subject)
        if new is None and dig(old, "metadata", "annotations", layout.PRUNE) == "disabled":
            subject += " (may stay in the cluster)" if paused else " (stays in the cluster)"
        if old is None or new is None:
            yield FieldChange(
                subject, "", (old is not None and _PRESENT) or None, (new is not None and _PRESENT) or None
            )
        elif not isinstance(old, dict) or not isinstance(new, dict):
            # Such a file may be a Secret's, so its content is never shown.
            yield from [FieldChange(subject, "content", "old", "new")] if old != new else ()
        else:
            yield from (
                change for change in field_changes(subject, old, new) if not _is_derived(change, names)
            )


def _is_derived(change: FieldChange, names: list[str]) -> bool:
    """Tells whether a field is one of stackgen's own, and only follows from another change."""
    emptied = change.field == "spec.commonMetadata.annotations" and "null" in (change.old, change.new)
    if emptied or _DERIVED.fullmatch(change.field):
        return True
    if not change.old or not change.new or not _NAMES_A_PIN.fullmatch(change.field):
        return False
    stems = {_PINNED.sub("-", text.strip('"')).rpartition("/")[2] for text in (change.old, change.new)}
    own = [{f"{start}{name}-"} for name in names for start in ("", "<cluster>-")]
    return stems in (*own, {"stackgen-"}, {"manifests-"})


def _mishandled(before: dict[str, Any], after: dict[str, Any], same_version: bool) -> Iterator[Flag]:
    for subject in sorted(before.keys() & after.keys()):
        old, new = before[subject], after[subject]
        if dig(new, "kind") == "HelmRelease":
            for path, was, now in differences(
                dig(old, "spec", "values"), dig(new, "spec", "values"), ("values",)
            ):
                if now == {} and isinstance(was, dict):
                    message = (
                        f"{dotted(path)} becomes {{}}, which Kubernetes stores as null, so one Helm revision "
                        "loses the chart's defaults there; drop the key instead"
                    )
                    yield Flag("empty-map", message)
        elif (
            dig(new, "kind") == "HelmRepository"
            and same_version
            and dig(old, "spec", "url") != dig(new, "spec", "url")
        ):
            yield Flag(
                "repository-url",
                "only the Helm repository's URL changes, which Flux ignores until the version does",
            )
