"""Hold a loaded inventory to the fleet's policies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from stackgen.base.errors import Problems
from stackgen.base.tree import Map, dig
from stackgen.compiler.load.inventory import Inventory
from stackgen.compiler.load.layer import defines
from stackgen.compiler.load.policy.check import Checker, Described, given_labels, governing
from stackgen.compiler.load.policy.content import Provided
from stackgen.compiler.load.policy.expressions import check_rollout_reads, path_inputs
from stackgen.compiler.load.policy.paths import FileAccess
from stackgen.compiler.load.policy.rules import Policies
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, Group, Hub, TenantAccount
from stackgen.model.selection import Selection


class PolicyEnforcer:
    """The check of the inventory against `policies`, and the `files` that a render may then read."""

    def __init__(self, policies: Policies, files: Files) -> None:
        self._policies = policies
        self._access = FileAccess(self._policies, files)
        self.owner = self._policies.folder_of
        self.files = self._access.for_rendering()

    @classmethod
    def load(cls, config: Map, files: Files) -> PolicyEnforcer:
        """Returns the enforcer of the `policies` in stackgen.yaml."""
        return cls(Policies.load(config, files), files)

    def accounts(self) -> dict[str, TenantAccount]:
        """Returns, by folder, what the policies say of the accounts of tenants' own addons."""
        return {rules.folder: rules.account for rules in self._policies.rules if rules.account}

    def check(
        self,
        shared: Sequence[Map],
        inventory: Inventory,
        groups: Sequence[Group],
        loaded: Mapping[str, Cluster],
        hubs: Mapping[str, Hub],
        selection: Selection,
    ) -> Problems:
        """Returns the breaches of policy that concern the selected clusters.

        `shared` are the documents of stackgen.yaml and the stacks.
        """
        loaded = {
            **{name: spoke for hub in hubs.values() for name, spoke in hub.spokes.items()},
            **{name: hub.cluster for name, hub in hubs.items()},
            **loaded,
        }
        relevant = self._relevant_clusters(inventory, selection)
        described = [
            Described(name, entry.labels, entry.parts, loaded[name].layer if name in loaded else None)
            for name, entry in sorted(inventory.clusters.items())
            if name in relevant or name in loaded
        ]
        written = [(group, data) for group in groups if (data := inventory.groups[group.layer.name].data)]
        entries = (*inventory.groups.values(), *inventory.clusters.values())
        parts = (part for entry in entries for part in entry.parts if not governing(part, self._policies))
        providers = [*shared, *parts]
        checker = Checker(self._policies, self._provided(providers), self._access)
        problems = checker.check(
            shared, written, [c for c in described if c.name in relevant], not selection.narrows
        )
        # A spoke is compared with its neighbours, so their files must be checked too.
        checker.check((), written, [c for c in described if c.name not in relevant], whole=False)
        self._policies.check_folders(problems)
        problems.add(check_rollout_reads(providers, self._policies.rules))
        return Problems(p for p in problems if not (p.warning and selection.narrows))

    def _relevant_clusters(self, inventory: Inventory, selection: Selection) -> set[str]:
        """Returns the names of the selected clusters, with their hubs and spokes.

        The provider's labels count by themselves too, so that a tenant's label hides none from a selector.
        """
        entries = inventory.clusters
        selected = {
            name
            for name, entry in entries.items()
            if selection.includes(name, entry.labels)
            or selection.includes(name, given_labels(entry.parts, self._policies) or entry.labels)
        }
        hub_of = {
            name: hub for name, entry in entries.items() if isinstance(hub := dig(entry.data, "hub"), str)
        }
        return selected.union(*({spoke, hub} for spoke, hub in hub_of.items() if selected & {spoke, hub}))

    def _provided(self, documents: list[Map]) -> Provided:
        provided = Provided(set(), set(), path_inputs(documents))
        for document in documents:
            is_stack = "kind" not in document and "repository" not in document
            addons = document.get("addons")
            for name, node in addons.items() if isinstance(addons, Map) else ():
                if is_stack or defines(node):
                    provided.addons.add(name)
                if dig(node, "each") is not None:
                    provided.families.add(name)
        return provided
