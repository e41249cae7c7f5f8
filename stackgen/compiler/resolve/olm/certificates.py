"""A webhook server's certificate: issued by cert-manager, mounted in the pod, trusted by the API server."""

from __future__ import annotations

from typing import Any

from stackgen.compiler.resolve.olm.names import certificate_name, service_name, suffixed
from stackgen.compiler.resolve.olm.objects import new, section
from stackgen.model.plan import Object

_API = "cert-manager.io/v1"
_LONGEST_COMMON_NAME = 64
# By volume: the folder and the files' stem, where controller-runtime and aggregated API servers look.
_VOLUMES = {
    "webhook-cert": ("/tmp/k8s-webhook-server/serving-certs", "tls"),
    "apiservice-cert": ("/apiserver.local.config/certificates", "apiserver"),
}


def certificate_objects(deployment: str, namespace: str) -> list[Object]:
    """Returns the cert-manager Issuer and Certificate for a deployment that serves webhooks."""
    name, service = certificate_name(deployment), service_name(deployment)
    issuer, host = suffixed(name, "selfsigned-issuer"), f"{service}.{namespace}"
    spec = {
        "secretName": name,
        "commonName": host if len(host) <= _LONGEST_COMMON_NAME else service,
        "dnsNames": [host, f"{host}.svc", f"{host}.svc.cluster.local"],
        "usages": ["server auth"],
        "issuerRef": {"name": issuer},
        "duration": f"{730 * 24}h0m0s",
        "renewBefore": "24h0m0s",
    }
    return [
        new(_API, "Issuer", issuer, namespace, spec={"selfSigned": {}}),
        new(_API, "Certificate", name, namespace, spec=spec),
    ]


def inject_ca(data: Object, deployment: str, namespace: str) -> None:
    """Annotates a webhook configuration or a CRD so that cert-manager fills in its `caBundle`."""
    annotations = section(data, "metadata", "annotations")
    annotations["cert-manager.io/inject-ca-from"] = f"{namespace}/{certificate_name(deployment)}"


def mount_certificate(pod: dict[str, Any], deployment: str) -> None:
    """Mounts the certificate at the standard paths, in place of whatever the pod had there."""
    folders = [folder for folder, _ in _VOLUMES.values()]
    containers = _maps(pod, "containers")
    replaced = list(_VOLUMES) + [
        mount.get("name")
        for container in containers
        for mount in _maps(container, "volumeMounts")
        if str(mount.get("mountPath")).rstrip("/") in folders
    ]
    # An init container would be left with a mount of a volume that is gone.
    containers += [
        container
        for container in _maps(pod, "initContainers")
        if any(mount.get("name") in replaced for mount in _maps(container, "volumeMounts"))
    ]
    pod["volumes"] = [volume for volume in _maps(pod, "volumes") if volume.get("name") not in replaced]
    for name, (_, stem) in _VOLUMES.items():
        items = [{"key": f"tls.{ending}", "path": f"{stem}.{ending}"} for ending in ("crt", "key")]
        pod["volumes"].append(
            {"name": name, "secret": {"secretName": certificate_name(deployment), "items": items}}
        )
    for container in containers:
        kept = [mount for mount in _maps(container, "volumeMounts") if mount.get("name") not in replaced]
        added = [{"name": name, "mountPath": folder} for name, (folder, _) in _VOLUMES.items()]
        container["volumeMounts"] = kept + added


def _maps(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = data.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
