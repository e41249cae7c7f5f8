"""`helm template`, as Flux would install the release."""

from __future__ import annotations

import re
from collections.abc import Iterable

from stackgen.base.tree import dig
from stackgen.deep.content.values import Values
from stackgen.deep.tools.content import Content
from stackgen.deep.tools.documents import Document
from stackgen.deep.tools.runner import INPUT, Runner
from stackgen.model.flux_names import namespace_for, release_name
from stackgen.model.plan import Object

_CRD_FOLDER = re.compile(r"[^/]+/(?:charts/[^/]+/)*crds/")
# A cluster lists its kinds too, and charts ask for these. Offline, Helm lists only groups.
_KINDS = {
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "apps/v1": "DaemonSet Deployment StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "CSIDriver StorageClass",
}
_BUILT_IN = {*_KINDS, *(f"{api}/{kind}" for api, kinds in _KINDS.items() for kind in kinds.split())}


def template(
    runner: Runner,
    chart: Content,
    release: Object,
    values: Values,
    kubernetes: str | None,
    apis: Iterable[str],
    *,
    upgrade: bool = False,
) -> list[Document]:
    """Renders a HelmRelease's chart with `helm template`."""
    install = dig(release, "spec", "install")
    files = {f"values-{number}.yaml": text.encode() for number, text in enumerate(values.files)}
    switches = {
        "--include-crds": dig(install, "crds") != "Skip" and not dig(install, "skipCRDs"),
        "--no-hooks": dig(install, "disableHooks"),
        "--skip-schema-validation": dig(install, "disableSchemaValidation"),
        "--is-upgrade": upgrade,
        "--skip-tests": not dig(release, "spec", "test", "enable"),
        f"--kube-version={kubernetes}": kubernetes,
    }
    arguments = [
        "template",
        f"--namespace={namespace_for(release, 'targetNamespace') or 'default'}",
        f"--api-versions={','.join(sorted(_BUILT_IN.union(apis)))}",
        *(switch for switch, wanted in switches.items() if wanted),
        *(f"--values={name}" for name in files),
        *(f"{flag}={text}" for flag, text in values.settings),
        "--",
        release_name(release),
        f"./{INPUT}",
    ]
    return runner.run("helm", arguments, chart, files)


def from_crd_folder(document: Document) -> bool:
    """Tells whether a document comes from the `crds/` of a chart or subchart."""
    return bool(_CRD_FOLDER.match(document.source))
