"""The combinations of `chart`, `source` and `manifests` that mean something."""

from __future__ import annotations

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import Map, locate
from stackgen.model.inputs.addon import REFS, Addon, Chart, Source, has_flux_variable

_GIT_REFS = ("tag", "branch", "commit")
_Form = tuple[str, tuple[str, ...], tuple[str, ...]]  # what it is, the keys it needs, the keys it may have


def check_origins(addon: Addon, settings: Map, mark: Mark) -> None:
    """Raises unless the keys that say where an addon's content comes from fit together."""
    if addon.chart and addon.source:
        raise InputError(
            "an addon has a chart or a source, not both", locate(settings, "source"), "make two addons"
        )
    if addon.charts and (addon.chart or addon.source or addon.format):
        hint = "make the chart an entry of `charts`" if addon.chart else "make two addons"
        message = "an addon with `charts` takes manifests, but no chart, source or format of its own"
        raise InputError(message, locate(settings, "charts"), hint)
    if not (addon.chart or addon.charts or addon.source or addon.manifests):
        hint = "give it a chart, a source or manifests; use `when` on the addon to leave it out"
        raise InputError("the addon has nothing to apply", mark, hint)
    if addon.values_from and not addon.chart:
        raise InputError("valuesFrom needs a chart", locate(settings, "valuesFrom"), "add `chart`")
    if addon.namespace_metadata and not (addon.namespace or addon.chart):
        raise InputError(
            "namespaceMetadata needs a namespace", locate(settings, "namespaceMetadata"), "add `namespace`"
        )
    for index, entry in enumerate(addon.manifests):
        if not (entry.url or "https://").startswith(("http://", "https://")) or not (
            entry.url or (entry.path and not entry.sha256)
        ):
            hint = "give a `path`, or an http(s) `url` with an optional `path` and `sha256`"
            raise InputError("this entry names no file", locate(settings, "manifests", index), hint)
    if addon.watch_namespaces is not None and not addon.format:
        raise InputError(
            "watchNamespaces is for operator bundles",
            locate(settings, "watchNamespaces"),
            "add `format: registry-v1`",
        )
    if addon.chart:
        _check_form("chart", _chart_form(addon.chart, settings), settings)
    if addon.source:
        _check_form("source", _source_form(addon.source), settings)


def _chart_form(chart: Chart, settings: Map) -> _Form:
    if reference := chart.source_ref:
        if not reference.kind or not reference.name:
            raise InputError(
                "sourceRef needs a kind and a name", locate(settings, "chart", "sourceRef"), "add them"
            )
        what = f"a chart from an existing {reference.kind}"
        if reference.kind == "HelmRepository":
            return what, ("sourceRef", "name", "version"), ("verify",)
        return (
            what,
            ("sourceRef", "path") if reference.kind in ("GitRepository", "Bucket") else ("sourceRef",),
            (),
        )
    if has_flux_variable(chart.version):
        hint = "write `${{ vars.NAME }}`, or take the chart from a `sourceRef`"
        raise InputError(
            "a version that Flux fills in can't be pinned", locate(settings, "chart", "version"), hint
        )
    if not chart.url:
        return ("a chart in the stack", ("path",), ()) if chart.path else ("a chart", ("url",), ())
    if chart.url.startswith("oci://"):
        return (
            "an OCI chart",
            ("url",) if chart.digest else ("url", "version"),
            ("version", "digest", "secretRef", "verify"),
        )
    if chart.path or chart.url.startswith("ssh://") or any(getattr(chart, key) for key in _GIT_REFS):
        return "a chart in git", ("url", "path"), (*_GIT_REFS, "secretRef", "verify")
    return "a chart from a Helm repository", ("url", "name", "version"), ("secretRef",)


def _source_form(source: Source) -> _Form:
    if source.bucket or source.endpoint:
        return "a bucket", ("bucket", "endpoint"), ("path", "provider", "region", "secretRef")
    if source.url and source.url.startswith("oci://"):
        return "an OCI source", ("url",), ("path", "tag", "digest", "provider", "secretRef", "verify")
    return "a git source", ("url",), ("path", *_GIT_REFS, "provider", "secretRef", "verify")


def _check_form(key: str, form: _Form, settings: Map) -> None:
    what, needed, optional = form
    given = [name for name, value in settings[key].items() if value is not None]
    for name in needed:
        if name not in given:
            raise InputError(f"{what} needs '{name}'", locate(settings, key), f"give {', '.join(needed)}")
    for name in given:
        if name not in needed and name not in optional:
            hint = f"remove it, or write '{name}: !unset' if it is inherited"
            if name == "name" and what == "an OCI chart":
                hint = f"end the url with the chart's name; then {hint}"
            raise InputError(f"{what} takes no '{name}'", locate(settings, key, name), hint)
    refs = [name for name in REFS if name in given]
    choices = [name for name in REFS if name in optional]
    if len(refs) > 1:
        raise InputError(
            f"{what} has both '{refs[0]}' and '{refs[1]}'", locate(settings, key, refs[1]), "keep one"
        )
    if not refs and "tag" in choices:
        raise InputError(f"{what} needs one of {', '.join(choices)}", locate(settings, key), "add a tag")


def warn_of_short_commit(addon: Addon, settings: Map, problems: Problems) -> None:
    for key, remote in (("chart", addon.chart), ("source", addon.source)):
        if remote and remote.commit and len(remote.commit) < 40:
            message = f"Flux can't check out the short commit id {remote.commit}"
            problems.warn(
                message, locate(settings, key, "commit"), "use the full id that `git rev-parse` prints"
            )
