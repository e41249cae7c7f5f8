"""Where a cluster's objects go, what they are called, and as whom Flux applies them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from stackgen.base.errors import InputError
from stackgen.compiler.flux.stencil import stencil
from stackgen.model import layout
from stackgen.model.plan import AddonPlan, ClusterPlan, Object
from stackgen.yamlio.emit import emit_value

T = TypeVar("T")

_CONTROLLER = "kustomize-controller"  # the account that Flux's lockdown leaves its rights, in its namespace
_NOBODY = "zq7x0k2v"


class FluxContext:
    """What an addon's objects take from the cluster."""

    def __init__(self, cluster: ClusterPlan) -> None:
        self.cluster = cluster
        self.spoke = spoke = cluster.spoke
        self.namespace = spoke.namespace if spoke else cluster.flux_namespace  # of the Kustomizations
        self.labels = {layout.SHARD_LABEL: spoke.shard} if spoke and spoke.shard else {}
        self.sync: list[Object] = []  # the GitRepository and the root, once they are built

    def name(self, name: str) -> str:
        return f"{self.spoke.name}-{name}" if self.spoke else name

    def is_remote(self, addon: AddonPlan) -> bool:
        return self.spoke is not None and addon.spec.target == "cluster"

    def access(self, namespace: str, addon: AddonPlan | None = None, *, remote: bool = False) -> Object:
        """The fields that say where, and as whom, an object in `namespace` acts."""
        cluster, spoke = self.cluster, self.spoke
        account = addon.spec.service_account if addon else None
        if remote and spoke:
            secret = {"name": spoke.secret, **({"key": spoke.key} if spoke.key else {})}
            return {"kubeConfig": {"secretRef": secret}, "serviceAccountName": account or spoke.account}
        privileged = _CONTROLLER if cluster.lockdown and namespace == cluster.flux_namespace else None
        return {"serviceAccountName": account or cluster.account or privileged}

    @cached_property
    def context(self) -> str:
        """Equal on clusters that get the same objects for the same addon, but for what names the cluster."""
        cluster = self.cluster
        names = [data["metadata"] for data in self.anonymous.sync]
        flux = cluster.flux_version, cluster.flux_namespace, cluster.decryption_secret, cluster.lockdown
        return repr(
            (*flux, cluster.account, self.anonymous.spoke, [(x["namespace"], x["name"]) for x in names])
        )

    def shared(self, addon: AddonPlan, key: Hashable, build: Callable[[FluxContext], T]) -> T:
        """Data that is built once for all clusters with this context. A spoke then fills in its name."""
        if not self.spoke:
            return addon.once((key, self.context), lambda: build(self))
        if addon.memo is not None:
            try:
                fill = addon.once((key, self.context), lambda: stencil(build(self.anonymous), self.blank))
            except InputError:  # it is raised again, with the real names in it
                return build(self)
            return fill(self.spoke.name)  # type: ignore[no-any-return]
        return build(self)

    def form(self, addon: AddonPlan, key: Hashable, build: Callable[[FluxContext, str], T]) -> T | None:
        """Text with `self.blank` for the cluster's name, if clusters can share it. It saves emitting."""
        if addon.memo is None or not self._is_plain:
            return None
        try:
            return addon.once((key, "form", self.context), lambda: build(self.anonymous, self.blank))
        except InputError:
            return None

    @cached_property
    def blank(self) -> str:
        """No shorter than a spoke's name, so that limits on length still hold."""
        return _NOBODY.ljust(len(self.spoke.name), "z") if self.spoke else _NOBODY

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the name needs no quotes, wherever the blank needs none."""
        name = self.cluster.cluster.name
        return name[0].isalpha() and emit_value(name) == f"{name}\n"

    def anonymise(self, name: str) -> str:
        """The name as `shared` would have it."""
        if self.spoke and name.startswith(prefix := f"{self.spoke.name}-"):
            return self.anonymous.name(name.removeprefix(prefix))
        return name

    @cached_property
    def anonymous(self) -> FluxContext:
        """The same with the blank for the spoke's name."""
        if not self.spoke:
            return self
        blank, secret = self.blank, self.spoke.secret
        if secret.startswith(self.spoke.name):
            secret = blank + secret.removeprefix(self.spoke.name)
        site = FluxContext(replace(self.cluster, spoke=replace(self.spoke, name=blank, secret=secret)))
        name = site.name(layout.ROOT)
        site.sync = [{**data, "metadata": {**data["metadata"], "name": name}} for data in self.sync]
        return site
