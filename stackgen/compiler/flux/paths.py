"""Where things lie in a cluster's folder."""

from __future__ import annotations

from stackgen.model.digest import digest_of
from stackgen.model.plan import AddonPlan


def chart_folder(addon: AddonPlan) -> str:
    assert addon.local_chart
    return f"charts/{addon.owner}-{addon.local_chart.digest}"


def remote_manifests(addon: AddonPlan) -> str:
    """Return the folder, named after its content, of the manifests that a hub applies on a spoke.

    Their Kustomization depends on nothing, so only a new folder keeps new content from it until its turn.
    """
    bundle = addon.bundle
    assert bundle
    listed = repr((bundle.resources, bundle.components, addon.namespace))
    return f"manifests-{digest_of(listed, bundle.files)[:8]}"
