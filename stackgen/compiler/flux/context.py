"""Where a cluster's Flux objects go, what they are called, and as whom Flux applies them."""

from __future__ import annotations

from dataclasses import dataclass, field

from stackgen.base.errors import Mark
from stackgen.model import layout
from stackgen.model.fleet import Repository
from stackgen.model.flux_versions import FluxVersion
from stackgen.model.plan import AddonPlan, ClusterPlan, Object, Override, Spoke

Name = tuple[str, str]
"""An object's namespace and name."""

_CONTROLLER = "kustomize-controller"  # the account that Flux's lockdown leaves its rights, in its namespace


@dataclass(frozen=True, kw_only=True)
class FluxContext:
    """All that an addon's objects may take from their cluster.

    The builders get this record in place of the cluster's plan, and the addon cache is keyed by it. So a
    setting that is added here can't reach a cluster that has another value for it.
    """

    cluster: str
    repository: Repository
    flux_version: FluxVersion
    flux_namespace: str
    decryption_secret: str | None
    lockdown: bool
    account: str | None  # for the objects that name no other
    spoke: Spoke | None
    source: Name = ("", "")  # the source and the Kustomization of sync.yaml, once they are built
    root: Name = ("", "")
    # `flux.root`, and where the cluster is defined. They can't be compared, so the cache leaves them out.
    root_override: tuple[Override, Mark] | None = field(compare=False)

    @classmethod
    def of(cls, plan: ClusterPlan) -> FluxContext:
        return cls(
            cluster=plan.cluster.name,
            repository=plan.repository,
            flux_version=plan.flux_version,
            flux_namespace=plan.flux_namespace,
            decryption_secret=plan.decryption_secret,
            lockdown=plan.lockdown,
            account=plan.account,
            spoke=plan.spoke,
            root_override=(plan.root_override, plan.cluster.layer.mark),
        )

    @property
    def namespace(self) -> str:
        """Returns the namespace of the addons' Kustomizations."""
        return self.spoke.namespace if self.spoke else self.flux_namespace

    @property
    def labels(self) -> Object:
        """Returns the labels that every Flux object of the cluster gets."""
        return {layout.SHARD_LABEL: self.spoke.shard} if self.spoke and self.spoke.shard else {}

    def name(self, name: str) -> str:
        """Return an object's name, which on a hub starts with that of its spoke."""
        return f"{self.spoke.name}-{name}" if self.spoke else name

    def is_remote(self, addon: AddonPlan) -> bool:
        """Say whether a hub's Flux installs the addon on a spoke."""
        return self.spoke is not None and addon.spec.target == "cluster"

    def access(self, namespace: str, addon: AddonPlan | None = None, *, remote: bool = False) -> Object:
        """Return the fields that say where, and as whom, an object in `namespace` acts."""
        account = addon.spec.service_account if addon else None
        if remote and (spoke := self.spoke):
            secret = {"name": spoke.secret, **({"key": spoke.key} if spoke.key else {})}
            return {"kubeConfig": {"secretRef": secret}, "serviceAccountName": account or spoke.account}
        privileged = _CONTROLLER if self.lockdown and namespace == self.flux_namespace else None
        return {"serviceAccountName": account or self.account or privileged}
