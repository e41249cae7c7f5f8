"""Which kinds have no namespace. Nothing offline can know for every custom resource."""

from __future__ import annotations

from stackgen.model.plan import Object

# Kustomize knows these, and gives every other kind a namespace, which the API server then drops.
_KNOWN_TO_KUSTOMIZE = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest",
    "networking.k8s.io": "IngressClass",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment",
}
_OTHERS = {
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    "cert-manager.io": "ClusterIssuer",
    "certificates.k8s.io": "ClusterTrustBundle",
    "external-secrets.io": "ClusterExternalSecret ClusterSecretStore",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "gateway.networking.k8s.io": "GatewayClass",
    "kyverno.io": "ClusterPolicy",
    "networking.k8s.io": "IPAddress ServiceCIDR",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass VolumeSnapshotContent",
    "storage.k8s.io": "VolumeAttributesClass",
}
_BUILT_IN = ("", "apps", "batch", "policy", "autoscaling", "networking.k8s.io", "rbac.authorization.k8s.io")


def group_of(data: Object) -> str:
    return str(data["apiVersion"]).rpartition("/")[0]


def is_cluster_scoped(data: Object) -> bool:
    return kustomize_knows_cluster_scoped(data) or data["kind"] in _OTHERS.get(group_of(data), "").split()


def kustomize_knows_cluster_scoped(data: Object) -> bool:
    return data["kind"] in _KNOWN_TO_KUSTOMIZE.get(group_of(data), "").split()


def is_namespaced(data: Object) -> bool:
    """Tells whether the object's kind is known to need a namespace.

    A custom resource may be neither this nor known to be cluster-scoped.
    """
    group = group_of(data)
    return (group in _BUILT_IN or group.endswith(".toolkit.fluxcd.io")) and not is_cluster_scoped(data)


def is_binding(data: Object) -> bool:
    """Tells whether the object is a RoleBinding or ClusterRoleBinding that has subjects."""
    return data["kind"] in ("RoleBinding", "ClusterRoleBinding") and isinstance(data.get("subjects"), list)
