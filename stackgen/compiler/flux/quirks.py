"""Warnings of what a cluster's release of Flux gets wrong, where no other output would help."""

from __future__ import annotations

from stackgen.base.errors import Problems
from stackgen.base.tree import dig
from stackgen.compiler.manifests.kinds import is_namespaced, kustomize_knows_cluster_scoped
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.model import layout
from stackgen.model.flux_versions import FluxVersion, Quirk, upgrade_hint
from stackgen.model.plan import AddonPlan, Object

_SKIPPING = ((layout.SSA, "ifnotpresent"), (layout.SSA, "ignore"), (layout.RECONCILE, "disabled"))


def warn_of_quirks(addon: AddonPlan, version: FluxVersion, problems: Problems) -> None:
    found = []
    if addon.spec.protect and addon.releases and version.may(Quirk.KEEPS_EVERY_RETRY):
        found.append((Quirk.KEEPS_EVERY_RETRY, "`protect` retries for ever", addon.at("protect")))
    if addon.bundle and addon.bundle.encrypted and version.may(Quirk.FAILS_ON_SOPS_INI):
        found += [
            (Quirk.FAILS_ON_SOPS_INI, f"{path} is encrypted", addon.at("manifests"))
            for path, content in addon.bundle.files.items()
            if path.endswith(".ini") and is_encrypted_file(content)
        ]
    if addon.bundle and addon.bundle.needs_namespace and version.may(Quirk.PRUNES_SKIPPED):
        found += [
            (Quirk.PRUNES_SKIPPED, f"this {x.data['kind']} is annotated to be skipped", x.mark or addon.mark)
            for x in addon.bundle.objects
            if _is_skipped(x.data)
        ]
    if addon.bundle and version.may(Quirk.NO_PATTERNS):
        found += [
            (Quirk.NO_PATTERNS, f"'{pattern}' is a pattern", mark or addon.mark)
            for pattern, mark in addon.bundle.patterns
        ]
    for quirk, subject, mark in found:
        problems.warn(f"{subject}, and {quirk}", mark, upgrade_hint(quirk), addon.name)


def _is_skipped(data: Object) -> bool:
    """Tells whether Flux skips an object that may be cluster-scoped though kustomize gives it a namespace."""
    skipped = any(str(dig(data["metadata"], "annotations", key)).lower() == value for key, value in _SKIPPING)
    return skipped and not is_namespaced(data) and not kustomize_knows_cluster_scoped(data)
