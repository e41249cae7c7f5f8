"""A cluster's `workloads`, as far as one addon takes them."""

from __future__ import annotations

from stackgen.base.errors import Problems
from stackgen.compiler.manifests.workloads import KINDS, is_workload, workload_patches
from stackgen.model.flux_names import is_kustomization, is_release
from stackgen.model.inputs.workloads import Workloads
from stackgen.model.plan import AddonPlan, identify


def attach_workloads(addon: AddonPlan, settings: Workloads | None, problems: Problems) -> None:
    """Adds to an addon's plan the patches for those of the cluster's `workloads` that it takes."""
    if not settings:
        return
    if switches := addon.spec.workloads:
        empty = Workloads.model_validate({})
        settings = settings.model_copy(update={key: getattr(empty, key) for key, on in switches if not on})
    if not (everything := workload_patches(settings)):
        return
    if addon.spec.chart or addon.spec.source:
        addon.remote_workload_patches = everything
    if not addon.bundle:
        return
    objects = [resource.data for resource in addon.bundle.objects]
    kinds = {data["kind"] for data in objects if is_workload(data)} if addon.bundle.complete else KINDS
    addon.workload_patches = workload_patches(settings, kinds)
    for resource in addon.bundle.objects:
        if is_release(resource.data) or is_kustomization(resource.data):
            problems.warn(
                f"`workloads` doesn't reach what {identify(resource.data)} installs",
                resource.mark or addon.mark,
                "make it an addon with `chart` or `source`, or set `workloads: false` on this one",
            )
