"""The stackgen.yaml of a fleet that an import starts."""

from __future__ import annotations

from collections import Counter

from stackgen.base.tree import dig
from stackgen.features.importers.flux.old import OldCluster
from stackgen.model.flux_versions import NEWEST, OLDEST, dotted
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.plan import Object, identify


def new_config(clusters: list[OldCluster], repository: Object) -> Object:
    version = min((old.bootstrap.version for old in clusters if old.bootstrap.version), default=NEWEST)
    flux = {"version": dotted(min(max(version, OLDEST), NEWEST))}
    if (namespace := identify(clusters[0].bootstrap.kustomization).namespace) != "flux-system":
        flux["namespace"] = namespace
    units = (unit for old in clusters for unit in old.units.values() if unit.build)
    secrets = Counter(dig(unit.spec, "decryption", "secretRef", "name") for unit in units)
    if secret := next((name for name, _ in secrets.most_common() if name), None):
        flux["decryptionSecret"] = secret
    return {"apiVersion": API_VERSION, "repository": repository, "flux": flux}
