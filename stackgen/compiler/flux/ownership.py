"""Every object, Helm release and file has one owner."""

from __future__ import annotations

from collections.abc import Hashable

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import dig
from stackgen.model.files import FileTree
from stackgen.model.flux_names import is_release, kubeconfig_of, namespace_for, release_name
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, Identity, Object, identify

Claim = tuple[Identity | str, Mark]


class Owners:
    """The claims made on one cluster."""

    def __init__(self, flux_namespace: str, problems: Problems) -> None:
        self._problems = problems
        self._claims: dict[Hashable, tuple[str, Mark | None]] = {
            Identity(f"{group}.toolkit.fluxcd.io", kind, flux_namespace, name): ("Flux's bootstrap", None)
            for group, kind in (("kustomize", "Kustomization"), ("source", "GitRepository"))
            for name in ("flux-system", flux_namespace)
        }

    def claim_for_root(self, data: Object) -> None:
        self._claims[identify(data)] = "sync.yaml", None

    def claim_all(self, wanted: list[Claim], addon: str) -> None:
        for key, mark in wanted:
            if key not in self._claims:
                self._claims[key] = addon, mark
                continue
            first, where = self._claims[key]
            if first == addon:
                self._problems.error(
                    f"{key} appears twice in the addon; also at {where}", mark, "keep one", addon
                )
            else:
                other = f"'{first}' ({where})" if where else first
                hint = "they would overwrite and prune each other's; rename one, or keep one"
                self._problems.error(f"{key} belongs to both '{addon}' and {other}", mark, hint, addon)


def claims(addon: AddonPlan, rendered: RenderedAddon, spoke: bool) -> list[Claim]:
    """List the objects and Helm releases that an addon owns.

    A spoke's addons all reach one cluster. Elsewhere, a `kubeConfig` override leads to another.
    """
    elsewhere = None if spoke else kubeconfig_of(rendered.kustomization)
    objects = [(rendered.kustomization, addon.mark)]
    objects += [(r.data, r.mark or addon.mark) for r in rendered.applied if not r.generated]
    found: list[Claim] = []
    for data, mark in objects:
        identity = identify(data)
        if "${" in identity.name + identity.namespace:  # only the cluster knows which object that is
            continue
        if elsewhere and data is not rendered.kustomization:
            found.append((f"{identity} ({identity.group or 'v1'}) through {elsewhere}", mark))
            continue
        found.append((identity, mark))
        if not is_release(data):
            continue
        through = f" through {access}" if (access := kubeconfig_of(data)) else ""
        found.append(
            (
                f"the Helm release {namespace_for(data, 'storageNamespace')}/{release_name(data)}{through}",
                mark,
            )
        )
        if source := dig(data, "spec", "chart", "spec", "sourceRef"):
            chart = f"{dig(source, 'namespace') or identity.namespace}/{identity.namespace}-{identity.name}"
            found.append((f"the HelmChart {chart} that Flux derives", mark))
    return found


def check_file_names(files: FileTree) -> None:
    folded: dict[str, str] = {}
    for path in files:
        if (first := folded.setdefault(path.lower(), path)) != path:
            raise InputError(f"{first} and {path} differ only by case", hint="rename one")
