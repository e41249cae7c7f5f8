"""A chart's files, changed so that `helm template` sees what helm-controller does."""

from __future__ import annotations

import re
from collections.abc import Iterable

from stackgen.base.errors import InputError
from stackgen.base.tree import as_text, derive, dig
from stackgen.base.versions import parse_version
from stackgen.compiler.flux.kinds import API_VERSIONS
from stackgen.compiler.manifests.charts import as_helm_reads
from stackgen.deep.content.chart import Chart
from stackgen.deep.content.contents import Remark
from stackgen.model.files import FileTree
from stackgen.model.kubernetes_apis import default_apis, known_minors, minor_of, nearest_known
from stackgen.model.lock import Pin
from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit

# Offline, Helm offers every API that it was compiled with, and `--api-versions` only adds to those.
# So the templates are made to read just the added ones, whose number is added after them.
_ALL_APIS = re.compile(rb"(?<![\w.)$])((?:\$\w*)?(?:\.(?!Values\b)\w+)*\.Capabilities\.APIVersions)\b")
_ADDED_APIS = rb"(slice \1 (sub (len \1) (atoi (last \1)) | add -1) (sub (len \1) 1))"
_FLUX_APIS = {each for kind, api in API_VERSIONS.items() for each in (api, f"{api}/{kind}")}


def capabilities(kubernetes: str | None, defined: Iterable[str], *, has_flux: bool) -> list[str]:
    """Returns the `--api-versions` that make a chart from `as_installed` see exactly a cluster's APIs."""
    minor = nearest_known(minor_of(kubernetes) or known_minors()[-1])
    apis = sorted({*default_apis(minor), *defined, *(_FLUX_APIS if has_flux else ())})
    return [*apis, str(len(apis))]


def as_installed(chart: Chart, build: str) -> FileTree:
    """Returns the chart's files for `capabilities`, with any `build` in place of its version's metadata."""
    files = _with_exact_apis(chart)
    if build:
        metadata = as_helm_reads(files["Chart.yaml"], "Chart.yaml")
        if not (version := parse_version(str(metadata.get("version")))):
            raise InputError("the chart has no valid version", hint="Flux refuses it")
        text = (
            f"{'.'.join(map(str, version.numbers))}{version.prerelease and '-'}{version.prerelease}+{build}"
        )
        files["Chart.yaml"] = emit(derive({**metadata, "version": text}, metadata)).encode()
    return files


def _with_exact_apis(chart: Chart) -> FileTree:
    files = dict(chart.files)
    for path in (path for path in chart.files if path.startswith("templates/") and chart.asked_apis):
        files[path] = _ALL_APIS.sub(_ADDED_APIS, files[path])
    for name, inner in chart.held.items():
        if inner.asked_apis:
            files.pop(f"charts/{name}", None)  # an archive
            folder = f"charts/{name.removesuffix('.tgz')}"
            files |= {f"{folder}/{path}": content for path, content in _with_exact_apis(inner).items()}
    return files


def version_build(source: Object | None, wanted: Object, pin: Pin | None) -> str:
    """Returns what Flux puts after the `+` in a chart's version, if anything.

    For `valuesFiles` that is the HelmChart's generation, for which 1 stands.
    """
    kind = source["kind"] if source else ""
    if kind == "OCIRepository" and pin:
        return (pin.digest or "").partition(":")[2][:12]
    by_revision = kind == "GitRepository" and wanted.get("reconcileStrategy") == "Revision"
    commit = (pin.commit or "")[:12] if pin and by_revision else ""
    return ".".join(filter(None, (commit, "1" if wanted.get("valuesFiles") else "")))


def tag_mismatch(source: Object | None, pin: Pin | None, chart: Chart) -> Remark | None:
    """Returns a remark if an OCI chart's tag is a version, and not the chart's own."""
    if not source or source["kind"] != "OCIRepository":
        return None
    ref, version = dig(source, "spec", "ref") or {}, as_text(chart.metadata.get("version"))
    tag = as_text((pin and pin.version) or ref.get("tag") or "").replace("_", "+")
    if parse_version(tag) in (None, parse_version(version)):
        return None
    effect = "by its digest, Flux installs that version" if ref.get("digest") else "Flux refuses that"
    message = f"the tag {tag} holds version {version} of the chart; {effect}"
    return Remark(
        message, "use a tag that is the chart's version", ("chart",), warning=bool(ref.get("digest"))
    )
