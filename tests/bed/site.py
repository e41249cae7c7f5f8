"""One cluster of a fleet, followed by real Flux."""

import uuid

import yaml

from tests.bed import controllers, helm, samples, waiting
from tests.bed.cluster import Cluster, Object
from tests.bed.fleet import Fleet

DIGEST = "stackgen/digest"


class Site:
    """Joins the fleet's cluster `name` to a real one. Its addons are meant to run in `namespace`.

    It reads Flux's status on its own, so that it can be the judge of stackgen's verdict too.
    """

    def __init__(self, cluster: Cluster, fleet: Fleet, namespace: str, name: str = "prod"):
        self.cluster = cluster
        self.fleet = fleet
        self.namespace = namespace
        self.name = name
        self.flux_namespace: str = fleet.settings["flux"]["namespace"]
        self._sync: dict[str, str] = {}

    def deploy(self, *options: str) -> None:
        """Ship the fleet and wait until the cluster runs it."""
        self.push(*options)
        self.settle()

    def push(self, *options: str) -> None:
        """Ship the fleet and wait only until the root has applied it."""
        self.fleet.ship(*options)
        if not self._sync:
            self._connect()
        self.pull()

    def fetch(self) -> None:
        """Have Flux look at git now, as a webhook would."""
        request = {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": uuid.uuid4().hex}}}
        self.cluster.patch("GitRepository", self._sync["GitRepository"], self.flux_namespace, request)

    def pull(self) -> None:
        """Fetch, and wait until the root has applied the fleet's last commit."""
        head = self.fleet.checkout.head()
        self.fetch()
        waiting.until(lambda: _has_applied(self.root(), head), f"the root to apply {head}")

    def settle(self, *addons: str) -> None:
        """Wait until these addons, or else all, are ready on the fleet's last commit."""
        names = addons or tuple(self._digests())
        waiting.until(lambda: all(map(self.is_ready, names)), f"{', '.join(names)} to be ready")

    def is_ready(self, addon: str) -> bool:
        live = self.kustomization(addon)
        return (
            live is not None
            and _digest(live) == self._digests()[addon]
            and _has_applied(live, self.fleet.checkout.head())
        )

    def check_waits_for(self, addon: str, kind: str, name: str, namespace: str) -> None:
        """Ship the fleet while one of the addon's objects is held; the addon must not turn ready."""

        def applied() -> bool:
            annotations = self.cluster.get(kind, name, namespace)["metadata"].get("annotations", {})
            return annotations.get(DIGEST) == self._digests()[addon]

        with controllers.held(self.cluster, kind, name, namespace):
            self.push()
            waiting.until(applied, f"{addon} to apply its new content")
            # Span two health polls: a source that is still fetching can fail the first.
            seconds = controllers.HEALTH_POLL_SECONDS + 2
            waiting.never(lambda: self.is_ready(addon), f"{addon} is ready ahead of its {kind}", seconds)

    def source(self) -> Object:
        return self.cluster.get("GitRepository", self._sync["GitRepository"], self.flux_namespace)

    def root(self) -> Object:
        return self.cluster.get("Kustomization", self._sync["Kustomization"], self.flux_namespace)

    def kustomization(self, name: str) -> Object | None:
        return self.cluster.find("Kustomization", name, self.flux_namespace)

    def data(self, name: str) -> dict[str, str] | None:
        """Return the data of a ConfigMap in the addons' namespace, if it exists."""
        live = self.cluster.find("ConfigMap", name, self.namespace)
        return live["data"] if live else None

    def metadata(self, name: str) -> Object:
        return self.cluster.get("ConfigMap", name, self.namespace)["metadata"]

    def revisions(self, release: str) -> list[dict[str, str]]:
        """Return what each Helm revision of a sample chart put into its ConfigMap, oldest first."""
        stored = helm.releases(self.cluster, release, self.namespace)
        return [yaml.safe_load(revision["manifest"])["data"] for revision in stored]

    def describe(self) -> str:
        """List the conditions of all Flux objects, for a failed test's report."""
        lines = []
        for namespace in (self.flux_namespace, self.namespace):
            for kind in ("GitRepository", "OCIRepository", "HelmRepository", "Kustomization", "HelmRelease"):
                for live in self.cluster.items(kind, namespace):
                    metadata, status = live["metadata"], live.get("status", {})
                    generations = f"{status.get('observedGeneration')} of {metadata['generation']}"
                    lines.append(f"{kind} {namespace}/{metadata['name']}, at generation {generations}")
                    for entry in status.get("conditions", []):
                        lines.append("  {type}={status} {reason}: {message}".format(**entry))
        return "\n".join(lines)

    def close(self) -> None:
        """Stop Flux from spending time on this site."""
        for kind in ("GitRepository", "OCIRepository", "Kustomization"):
            self.cluster.delete_all(kind, self.flux_namespace)

    def _connect(self) -> None:
        objects = self.fleet.rendered(self.name, "sync.yaml")
        self.cluster.apply(samples.namespace(self.flux_namespace))
        self.cluster.kubectl("apply", "-f", self.fleet.checkout.folder / "rendered" / self.name / "sync.yaml")
        self._sync = {entry["kind"]: entry["metadata"]["name"] for entry in objects}

    def _digests(self) -> dict[str, str]:
        objects = self.fleet.rendered(self.name, "root/addons.yaml")
        return {
            each["metadata"]["name"]: _digest(each) for each in objects if each["kind"] == "Kustomization"
        }


def condition(live: Object | None, type: str) -> Object:
    """Return a condition if it is about the object's current generation, else an empty dict."""
    if live is None:
        return {}
    for entry in live.get("status", {}).get("conditions", []):
        if entry["type"] == type and entry.get("observedGeneration") == live["metadata"]["generation"]:
            return entry
    return {}


def _digest(kustomization: Object) -> str:
    return kustomization["spec"]["commonMetadata"]["annotations"][DIGEST]


def _has_applied(kustomization: Object, commit: str) -> bool:
    status = kustomization.get("status", {})
    return (
        condition(kustomization, "Ready").get("status") == "True"
        and status["observedGeneration"] == kustomization["metadata"]["generation"]
        and status.get("lastAppliedRevision", "").endswith(commit)
    )
