"""An addon's `patches`: for its manifests, and for what its chart or source holds."""

from __future__ import annotations

from typing import Any

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.versions import parse_range, parse_version
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.entries import read_inline
from stackgen.compiler.manifests.patching import apply_patch, selects
from stackgen.compiler.manifests.secrets import holds_plaintext, patches_in_plaintext
from stackgen.model.files import beside
from stackgen.model.inputs.addon import Patch
from stackgen.model.plan import AddonPlan, Object
from stackgen.yamlio.emit import emit_value


def attach_patches(addon: AddonPlan, collector: Collector, problems: Problems) -> None:
    """Adds an addon's `patches` to its plan: for its manifests, for its chart or source, or for both.

    What a chart or source holds is unknown offline, so only a patch for manifests can be shown to miss.
    """
    remote = addon.spec.chart or addon.spec.source
    objects = addon.bundle.objects if addon.bundle else []
    for index, patch in enumerate(addon.spec.patches):
        mark = addon.at("patches", index)
        _check_versions(addon, patch, index)
        target = patch.target.model_dump(by_alias=True, exclude_none=True) if patch.target else None
        for document in _documents(patch, mark, addon.at("patches", index, "patch"), collector):
            kinds = sorted({r.data["kind"] for r in objects if target and selects(target, r, mark)})
            plain_before = sum(holds_plaintext(r.data) for r in objects)
            objects, (matched,) = apply_patch(objects, [document], target, mark)
            leaks = (
                patches_in_plaintext(document, target)
                or sum(holds_plaintext(r.data) for r in objects) > plain_before
            )
            if leaks and not addon.spec.allow_plaintext_secrets:
                hint = "use a SOPS file in `manifests`, or set allowPlaintextSecrets: true on the addon"
                problems.error("this patch would commit a Secret's data in plaintext", mark, hint)
            entry: Object = {"patch": emit_value(document), **({"target": target} if target else {})}
            if remote and (target or not matched):
                addon.remote_patches.append(entry)
            if remote and target and matched:
                # The same Kustomization applies the HelmRelease and its source; keep them out of it.
                addon.patches.append({**entry, "target": {**target, "kind": "|".join(kinds)}})
            elif matched or (addon.bundle and not addon.bundle.complete and not remote):
                addon.patches.append(entry)
            elif not remote:
                problems.error(
                    "this patch matches none of the addon's manifests",
                    mark,
                    "check its kind, name and namespace"
                    + ("; a patch for a chart goes in its entry of `charts`" if addon.spec.charts else ""),
                )
    if addon.bundle and not objects and addon.bundle.complete and not remote:
        hint = "Flux would prune everything; to remove the addon, set enabled: false"
        problems.error("the patches delete every object", addon.at("patches"), hint)


def _check_versions(addon: AddonPlan, patch: Patch, index: int) -> None:
    if not patch.versions:
        return
    remote = addon.spec.chart or addon.spec.source or addon.vendored
    text = (
        addon.local_chart.version
        if addon.local_chart
        else getattr(remote, "version", None) or getattr(remote, "tag", None)
    )
    mark, version = addon.at("patches", index, "versions"), parse_version(text or "")
    if not version:
        hint = "pin the chart or source to one version, or remove `versions`"
        raise InputError("this patch names versions, but the addon has no exact one", mark, hint)
    if not parse_range(patch.versions).allows(version):
        hint = "check that it still does its job, then widen `versions`"
        raise InputError(f"this patch was written for {patch.versions}, not {text}", mark, hint)


def _documents(patch: Patch, mark: Mark, text_mark: Mark, collector: Collector) -> list[Any]:
    if (patch.patch is None) == (patch.path is None):
        raise InputError("a patch needs either `patch` or `path`", mark, "give one of them")
    if patch.path:
        documents = collector.documents(beside(mark, patch.path).removesuffix(".j2"), mark)
    else:
        documents = read_inline(patch.patch, text_mark) if isinstance(patch.patch, str) else [patch.patch]
    if not documents:
        raise InputError("this patch is empty", mark, "remove it")
    return documents
