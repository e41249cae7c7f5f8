"""An administrator's view of a cluster, through its kubeconfig."""

import base64
import json
import ssl
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from tests.bed import process, tools
from tests.bed.errors import BedError

Object = dict[str, Any]

# The `apiVersion` and plural of each kind that the helpers can reach.
KINDS = {
    "ConfigMap": ("v1", "configmaps"),
    "Event": ("v1", "events"),
    "Namespace": ("v1", "namespaces"),
    "Node": ("v1", "nodes"),
    "Pod": ("v1", "pods"),
    "Secret": ("v1", "secrets"),
    "DaemonSet": ("apps/v1", "daemonsets"),
    "Deployment": ("apps/v1", "deployments"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "CustomResourceDefinition": ("apiextensions.k8s.io/v1", "customresourcedefinitions"),
    "Gate": ("bed.example.com/v1", "gates"),
    "HelmRelease": ("helm.toolkit.fluxcd.io/v2", "helmreleases"),
    "Kustomization": ("kustomize.toolkit.fluxcd.io/v1", "kustomizations"),
    "GitRepository": ("source.toolkit.fluxcd.io/v1", "gitrepositories"),
    "HelmChart": ("source.toolkit.fluxcd.io/v1", "helmcharts"),
    "HelmRepository": ("source.toolkit.fluxcd.io/v1", "helmrepositories"),
    "OCIRepository": ("source.toolkit.fluxcd.io/v1", "ocirepositories"),
}


class Cluster:
    """The current context of `kubeconfig`; scratch files go into `folder`."""

    def __init__(self, kubeconfig: Path, folder: Path):
        self.kubeconfig = kubeconfig
        self.folder = folder
        self._kubectl = tools.find("kubectl")

    def kubectl(
        self, *args: str | Path, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl-cache'}"]
        return process.run(self._kubectl, *options, *args, input=input, check=check)

    @cached_property
    def client(self) -> httpx.Client:
        """An HTTP client whose paths are relative to the server."""
        config = json.loads(self.kubectl("config", "view", "--minify", "--flatten", "-o=json").stdout)
        server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        tls = ssl.create_default_context(cadata=_decode(server["certificate-authority-data"]))
        if "client-key-data" in user:
            identity = self.folder / "client.pem"
            identity.touch(mode=0o600)
            identity.write_text(_decode(user["client-certificate-data"]) + _decode(user["client-key-data"]))
            tls.load_cert_chain(identity)
        headers = {"Authorization": f"Bearer {user['token']}"} if "token" in user else {}
        return httpx.Client(
            base_url=server["server"], headers=headers, verify=tls, trust_env=False, timeout=60
        )

    def close(self) -> None:
        if client := vars(self).pop("client", None):
            client.close()

    def apply(self, *objects: Object) -> None:
        """Apply objects of any kind."""
        document = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--server-side", "-f", "-", input=json.dumps(document))

    def put(self, data: Object) -> Object:
        """Apply one object of KINDS, without the cost of starting kubectl."""
        metadata = data["metadata"]
        response = self.client.patch(
            f"{collection(data['kind'], metadata.get('namespace'))}/{metadata['name']}",
            params={"fieldManager": "bed", "force": "true"},
            content=json.dumps(data),
            headers={"Content-Type": "application/apply-patch+yaml"},
        )
        return _content(response)

    def delete(self, kind: str, name: str, namespace: str | None = None) -> None:
        _content(self.client.delete(f"{collection(kind, namespace)}/{name}"))

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        response = self.client.get(f"{collection(kind, namespace)}/{name}")
        return None if response.status_code == 404 else _content(response)

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object:
        return _content(self.client.get(f"{collection(kind, namespace)}/{name}"))

    def items(self, kind: str, namespace: str | None = None, selector: str = "") -> list[Object]:
        response = self.client.get(collection(kind, namespace), params={"labelSelector": selector})
        return _content(response)["items"]

    def patch(self, kind: str, name: str, namespace: str | None, patch: Object) -> Object:
        """Merge `patch` into an object; `name` may end in `/status`."""
        response = self.client.patch(
            f"{collection(kind, namespace)}/{name}",
            content=json.dumps(patch),
            headers={"Content-Type": "application/merge-patch+json"},
        )
        return _content(response)

    def delete_all(self, kind: str, namespace: str) -> None:
        """Ask for the deletion, without waiting for finalizers."""
        _content(self.client.delete(collection(kind, namespace)))


def collection(kind: str, namespace: str | None) -> str:
    version, plural = KINDS[kind]
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


def _content(response: httpx.Response) -> Object:
    if not response.is_success:
        raise BedError(f"{response.request.method} {response.url.path}: {response.text}")
    return response.json()


def _decode(data: str) -> str:
    return base64.b64decode(data).decode().strip() + "\n"
