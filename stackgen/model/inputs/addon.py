"""The keys of an addon. They are the same in every layer, so all are optional."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from stackgen.base.errors import InputError
from stackgen.base.versions import parse_range
from stackgen.model.inputs.fields import (
    Annotations,
    Flag,
    Input,
    Labels,
    Name,
    Namespace,
    ObjectName,
    Text,
    checked,
    to_flag,
)

REFS = ("tag", "branch", "commit", "digest")


def holds_credentials(url: str) -> bool:
    """A user's name alone is fine for ssh; elsewhere it is how tokens are written."""
    return bool(re.match(r"(?!ssh://[^/@:]*@)(?:\w+://)?[^/]*@|\w+://[^/@:]*:(?!\d+/)[^@]*@|[^?]*\?.*=", url))


def check_url(url: str) -> None:
    if scp := re.fullmatch(r"([\w.-]+@[\w.-]+):(?!//)/?([^@]+)", url):
        raise InputError("Flux does not take scp-style URLs", hint=f"write ssh://{scp[1]}/{scp[2]}")
    if holds_credentials(url):
        raise InputError(
            "this URL holds credentials or a query, which would be committed",
            hint="put credentials in a Secret and name it in secretRef",
        )
    if not re.fullmatch(r"(?:https?|ssh|oci)://[^\s/]\S*", url):
        raise InputError(
            "this is not a URL that Flux can fetch", hint="use https://, http://, ssh:// or oci://"
        )


def _check_commit(commit: str) -> None:
    if not re.fullmatch("[0-9a-f]{4,64}", commit):
        raise InputError(f"'{commit}' is not a commit id", hint="use the full id that `git rev-parse` prints")


def _check_digest(digest: str) -> None:
    if not re.fullmatch("sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}", digest):
        raise InputError(f"'{digest}' is not a digest", hint="write 'sha256:' and 64 hex digits")


def _secret_name(value: Any) -> Any:
    return value["name"] if isinstance(value, dict) and list(value) == ["name"] else value


Url = Annotated[Text, checked(check_url)]
VersionRange = Annotated[Text, checked(parse_range)]
SecretRef = Annotated[
    ObjectName, BeforeValidator(_secret_name, json_schema_input_type=str | dict[Literal["name"], str])
]


class Remote(Input):
    url: Url | None = Field(None, description="An oci://, http(s):// or ssh:// address.")
    path: Text | None = Field(None, description="The folder in the source or, with no source, in the stack.")
    tag: Text | None = Field(None, description="A git or OCI tag.")
    branch: Text | None = Field(None, description="A git branch.")
    commit: Annotated[Text, checked(_check_commit)] | None = Field(None, description="A git commit.")
    digest: Annotated[Text, checked(_check_digest)] | None = Field(None, description="An OCI digest.")
    verify: dict[str, Any] | None = Field(None, description="Signature checks, passed to Flux.")
    secret_ref: SecretRef | None = Field(None, description="A Secret in the source's own namespace.")


class SourceRef(Input):
    kind: (
        Literal["HelmRepository", "GitRepository", "Bucket", "OCIRepository", "HelmChart", "ExternalArtifact"]
        | None
    ) = None
    name: ObjectName | None = None
    namespace: Namespace | None = None


class Chart(Remote):
    name: Text | None = Field(None, description="The chart's name in a Helm repository.")
    version: VersionRange | None = Field(None, description="The chart's version.")
    source_ref: SourceRef | None = Field(None, description="A Flux source that already exists.")


class Source(Remote):
    bucket: Text | None = Field(None, description="A bucket's name.")
    endpoint: Text | None = Field(None, description="The host that serves the bucket.")
    provider: Text | None = Field(None, description="Flux's provider, such as aws, azure or gcp.")
    region: Text | None = Field(None, description="The bucket's region.")


class Manifest(Input):
    path: Text | None = Field(None, description="A file or folder, relative to this file or in the archive.")
    url: Url | None = Field(None, description="A file or archive that `lock` fetches into vendor/.")
    sha256: Annotated[Text, checked(lambda text: _check_digest(f"sha256:{text}"))] | None = Field(
        None, description="The download's checksum."
    )
    when: bool | str = Field(True, description="Leave the entry out unless this holds.")


def _manifest_entry(value: Any) -> Any:
    if isinstance(value, str | int | float):
        return {"url" if "://" in str(value) else "path": value}
    return value


ManifestEntry = Annotated[
    Manifest,
    BeforeValidator(
        _manifest_entry,
        json_schema_input_type=str | Manifest,
    ),
]


class PatchTarget(Input):
    group: Text | None = None
    version: Text | None = None
    kind: Text | None = None
    name: Text | None = None
    namespace: Text | None = None
    label_selector: Text | None = None
    annotation_selector: Text | None = None


class Patch(Input):
    patch: Any = Field(None, description="A strategic merge or JSON 6902 patch, as text or as YAML.")
    path: Text | None = Field(None, description="A file that holds the patch.")
    versions: VersionRange | None = Field(None, description="The chart versions that it was written for.")
    target: PatchTarget | None = Field(None, description="The objects to patch.")


class NamespaceMetadata(Input):
    labels: Labels = {}
    annotations: Annotations = {}


class ObjectMetadata(NamespaceMetadata):
    name: ObjectName | None = None
    namespace: Namespace | None = None


class PartialObject(Input):
    metadata: ObjectMetadata | None = None
    spec: dict[str, Any] | None = Field(None, description="Any field of the Flux object's spec.")


class RootOverrides(Input):
    kustomization: PartialObject | None = Field(None, description="Merged into the Kustomization.")
    source: PartialObject | None = Field(None, description="Merged into the source.")


class SyncOverrides(RootOverrides):
    link: PartialObject | None = Field(None, description="On a hub: merged into each spoke's link.")


class Overrides(RootOverrides):
    helm_release: PartialObject | None = Field(None, description="Merged into the HelmRelease.")
    source_kustomization: PartialObject | None = Field(
        None, description="Merged into the nested Kustomization of a `source` addon."
    )


class WorkloadSwitches(Input):
    node_selector: Flag = True
    tolerations: Flag = True
    image_pull_secrets: Flag = True
    proxy: Flag = True


def _all_switches(value: Any) -> Any:
    if isinstance(flag := to_flag(value), bool):
        return {field.alias: flag for field in WorkloadSwitches.model_fields.values()}
    return value


Switches = Annotated[
    WorkloadSwitches, BeforeValidator(_all_switches, json_schema_input_type=Flag | WorkloadSwitches)
]


class Addon(Input):
    """One unit of deployment: a Flux Kustomization."""

    namespace: Namespace | None = Field(
        None, description="Where it runs, and the namespace of manifests that name none."
    )
    namespace_metadata: NamespaceMetadata | None = Field(
        None, description="Labels and annotations for the Namespace."
    )
    existing_namespace: Flag = Field(
        False, description="The Namespace is someone else's: create it if it is missing, and never change it."
    )
    chart: Chart | None = Field(None, description="A Helm chart.")
    values: dict[str, Any] | None = Field(None, description="Helm values, over this layer's files.")
    values_files: list[Text] = Field([], description="Helm values files, over all lower layers.")
    values_from: list[dict[str, Any]] = Field([], description="Passed to the HelmRelease.")
    manifests: list[ManifestEntry] = Field([], description="Files or folders, plain or kustomize.")
    source: Source | None = Field(None, description="Manifests that Flux fetches.")
    depends_on: list[Name] = Field([], description="Addons or capabilities that must be ready first.")
    after: list[Name] = Field([], description="Like dependsOn, but only where they are present.")
    provides: list[Name] = Field([], description="Capabilities; a cluster has one provider of each.")
    enabled: Flag = Field(True, description="Writing `false` is consent to uninstall.")
    when: bool | str = Field(True, description="Leave the addon out unless this holds.")
    wait_for: list[Text] = Field([], description="Facts that must be known before it is installed.")
    each: dict[str, Any] | None = Field(None, description="Makes one addon per key, named <addon>-<key>.")
    target: Literal["cluster", "hub", "management"] = Field(
        "cluster", description="Apply it on the spoke's hub: once per spoke (hub) or release (management)."
    )
    service_account: ObjectName | None = Field(None, description="The account that Flux applies it as.")
    paused: Flag = Field(False, description="Keep hand edits in the cluster.")
    protect: Flag = Field(False, description="Removal leaves it running, and needs --allow-removal.")
    allow_plaintext_secrets: Flag = Field(False, description="Accept Secrets that are not encrypted.")
    kubernetes: VersionRange | None = Field(None, description="The supported Kubernetes versions.")
    floating: Flag = Field(False, description="Ignore pins, and let Flux follow ranges and branches.")
    vendor: Flag = Field(False, description="Put the chart or source into the output.")
    format: Literal["registry-v1"] | None = Field(None, description="The content is an OLM operator bundle.")
    watch_namespaces: list[Namespace] | None = Field(
        None, description="The namespaces that operator watches."
    )
    permissions: list[Text] = Field([], description="The cloud permissions that it needs, for reviewers.")
    patches: list[Patch] = Field([], description="Kustomize patches; post-renderers for a chart.")
    workloads: Switches | None = Field(None, description="Which of the cluster's `workloads` it takes.")
    flux: Overrides | None = Field(None, description="Partial Flux objects, merged last.")
