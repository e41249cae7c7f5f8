"""These models define an addon's keys. Any layer may set only some of them, so all are optional."""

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
    check_addon_name,
    check_name,
    checked,
    to_flag,
)

REFS = ("tag", "branch", "commit", "digest")


def holds_credentials(url: str) -> bool:
    """Return whether a URL holds a login or a query, either of which may be a secret.

    A user's name alone is fine for ssh. In other URLs, that is how tokens are written.
    """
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


def split_dependency(entry: str) -> tuple[str, str]:
    """Splits an entry of `dependsOn` or `after` into the name and the version range, which may be empty."""
    name, _, allowed = entry.partition(" ")
    return name, allowed.strip()


def _check_dependency(entry: str) -> None:
    name, allowed = split_dependency(entry)
    if operator := re.search("[<>=^~@]", name):
        hint = (
            "put a space between a name and its range, as in 'cert-manager >=1.15', and no comma in the range"
        )
        raise InputError(f"'{name}' has '{operator[0]}' where a name belongs", hint=hint)
    check_name(name)
    if " " in entry:
        parse_range(allowed)


def _check_chart_version(text: str) -> None:
    if not has_flux_variable(text):
        parse_range(text)


def has_flux_variable(text: str | None) -> bool:
    """Tells whether text has a `${NAME}` for a Kustomization's `postBuild` to fill in."""
    return bool(re.search(r"\$\{[_A-Za-z]\w*[^{}]*\}", text or ""))


AddonName = Annotated[Text, checked(check_addon_name)]
Dependency = Annotated[Text, checked(_check_dependency)]
Url = Annotated[Text, checked(check_url)]
VersionRange = Annotated[Text, checked(parse_range)]
SecretRef = Annotated[
    ObjectName, BeforeValidator(_secret_name, json_schema_input_type=str | dict[Literal["name"], str])
]


class Remote(Input):
    url: Url | None = Field(None, description="An `oci://`, `https://`, `http://` or `ssh://` address.")
    path: Text | None = Field(
        None, description="The folder in the source or, for a chart with no source, in the stack."
    )
    tag: Text | None = Field(None, description="A git or OCI tag.")
    branch: Text | None = Field(None, description="A git branch.")
    commit: Annotated[Text, checked(_check_commit)] | None = Field(None, description="A git commit.")
    digest: Annotated[Text, checked(_check_digest)] | None = Field(None, description="An OCI digest.")
    verify: dict[str, Any] | None = Field(
        None, description="Signature checks for a git or OCI source, which are passed to Flux."
    )
    secret_ref: SecretRef | None = Field(
        None, description="The Secret with credentials, in the source's own namespace."
    )


class SourceRef(Input):
    kind: (
        Literal["HelmRepository", "GitRepository", "Bucket", "OCIRepository", "HelmChart", "ExternalArtifact"]
        | None
    ) = Field(None, description="The kind of the Flux source.")
    name: ObjectName | None = Field(None, description="The name of the Flux source.")
    namespace: Namespace | None = Field(None, description="The namespace of the Flux source.")


class Chart(Remote):
    name: Text | None = Field(None, description="The chart's name in a Helm repository.")
    version: Annotated[Text, checked(_check_chart_version)] | None = Field(
        None, description="The chart's version, or a range that `lock` pins."
    )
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
    when: bool | str = Field(True, description="Leave the entry out unless this condition is true.")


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
    group: Text | None = Field(None, description="The objects' API group.")
    version: Text | None = Field(None, description="The objects' API version.")
    kind: Text | None = Field(None, description="The objects' kind.")
    name: Text | None = Field(None, description="The objects' name, as a regular expression.")
    namespace: Text | None = Field(None, description="The objects' namespace, as a regular expression.")
    label_selector: Text | None = Field(None, description="A selector that the objects' labels must match.")
    annotation_selector: Text | None = Field(
        None, description="A selector that the objects' annotations must match."
    )


class Patch(Input):
    patch: Any = Field(None, description="A strategic merge or JSON 6902 patch, as text or as YAML.")
    path: Text | None = Field(None, description="A file that holds the patch.")
    versions: VersionRange | None = Field(
        None,
        description="The range of chart versions that it was written for. With any other version it is "
        "refused.",
    )
    target: PatchTarget | None = Field(None, description="The objects to patch.")


class NamespaceMetadata(Input):
    labels: Labels = Field({}, description="Labels to add to the object.")
    annotations: Annotations = Field({}, description="Annotations to add to the object.")


class ObjectMetadata(NamespaceMetadata):
    name: ObjectName | None = Field(
        None, description="The object's name, in place of the one that stackgen gives it."
    )
    namespace: Namespace | None = Field(
        None, description="The object's namespace, in place of the one that stackgen gives it."
    )


class PartialObject(Input):
    metadata: ObjectMetadata | None = Field(
        None, description="The Flux object's name, namespace, labels and annotations."
    )
    spec: dict[str, Any] | None = Field(None, description="Any field of the Flux object's spec.")


class RootOverrides(Input):
    kustomization: PartialObject | None = Field(None, description="Merged into the Kustomization.")
    source: PartialObject | None = Field(None, description="Merged into the source.")


class SyncOverrides(RootOverrides):
    link: PartialObject | None = Field(
        None,
        description="On a hub: merged into each spoke's link, the Kustomization that tests whether the "
        "spoke can be reached.",
    )


class Overrides(RootOverrides):
    helm_release: PartialObject | None = Field(None, description="Merged into the HelmRelease.")
    source_kustomization: PartialObject | None = Field(
        None, description="Merged into the nested Kustomization of a `source` addon."
    )


class WorkloadSwitches(Input):
    node_selector: Flag = Field(True, description="Whether the addon's pods get the cluster's node selector.")
    tolerations: Flag = Field(True, description="Whether they get the cluster's tolerations.")
    image_pull_secrets: Flag = Field(True, description="Whether they get the cluster's pull secrets.")
    proxy: Flag = Field(True, description="Whether they get the cluster's proxy variables.")


def _all_switches(value: Any) -> Any:
    if isinstance(flag := to_flag(value), bool):
        return {field.alias: flag for field in WorkloadSwitches.model_fields.values()}
    return value


Switches = Annotated[
    WorkloadSwitches, BeforeValidator(_all_switches, json_schema_input_type=Flag | WorkloadSwitches)
]


class ChartOverrides(Input):
    helm_release: PartialObject | None = Field(None, description="Merged into the HelmRelease.")
    source: PartialObject | None = Field(None, description="Merged into the source.")


class ChartEntry(Input):
    """One of an addon's several Helm releases."""

    namespace: Namespace | None = Field(
        None, description="Where it runs; by default the addon's namespace, or else the entry's name."
    )
    namespace_metadata: NamespaceMetadata | None = Field(None, description="As for an addon.")
    existing_namespace: Flag = Field(False, description="As for an addon, and by default the addon's.")
    chart: Chart | None = Field(None, description="The Helm chart.")
    former_name: AddonName | None = Field(None, description="As for an addon.")
    values: dict[str, Any] | None = Field(None, description="As for an addon.")
    values_files: list[Text] = Field([], description="As for an addon.")
    values_from: list[dict[str, Any]] = Field([], description="As for an addon.")
    patches: list[Patch] = Field([], description="Kustomize patches for what this chart holds.")
    enabled: Flag = Field(
        True, description="`false` switches the release off, and writing it is consent to uninstall."
    )
    when: bool | str = Field(
        True, description="Leave the release out unless this condition is true. That is no consent."
    )
    floating: Flag = Field(False, description="As for an addon, and by default the addon's.")
    vendor: Flag = Field(False, description="As for an addon, and by default the addon's.")
    max_minor_step: int | None = Field(None, ge=1, description="As for an addon, and by default the addon's.")
    flux: ChartOverrides | None = Field(
        None, description="Partial Flux objects, which are merged over the addon's own `flux`."
    )


class Addon(Input):
    """An addon is one thing to install, and becomes one Flux Kustomization."""

    namespace: Namespace | None = Field(
        None,
        description="Where it runs, and the namespace of manifests that name none. For a chart it defaults "
        "to the addon's name. In a `source`, objects in `default` count as naming none.",
    )
    namespace_metadata: NamespaceMetadata | None = Field(
        None, description="Labels and annotations for the Namespace."
    )
    existing_namespace: Flag = Field(
        False,
        description="The Namespace is someone else's: create it only where it is missing, and never change "
        "it.",
    )
    chart: Chart | None = Field(None, description="A Helm chart.")
    charts: dict[str, ChartEntry] = Field(
        {},
        description="Several Helm releases in the one Kustomization, by name. Layers merge them by name, and "
        "commands call each `ADDON/NAME`.",
    )
    values: dict[str, Any] | None = Field(
        None,
        description="Helm values. Each layer puts its `valuesFiles`, and then its `values`, over all lower "
        "layers.",
    )
    values_files: list[Text] = Field(
        [], description="Files of Helm values. `valuesFiles: !unset` drops the files of lower layers."
    )
    values_from: list[dict[str, Any]] = Field(
        [], description="ConfigMaps and Secrets with values, which are passed to the HelmRelease."
    )
    manifests: list[ManifestEntry] = Field(
        [],
        description="Files, folders, kustomizations or downloads. They go alone, or with a `chart` or a "
        "`source`.",
    )
    source: Source | None = Field(
        None, description="Manifests that Flux fetches from git, an OCI registry or a bucket."
    )
    depends_on: list[Dependency] = Field(
        [],
        description="Addons or capabilities that must be on the cluster, and ready first. A version "
        "range may follow a name, as in `cert-manager >=1.15`.",
    )
    after: list[Dependency] = Field(
        [], description="Addons or capabilities that must be ready first, but only where they are present."
    )
    provides: list[Name] = Field(
        [],
        description="Capabilities that others can depend on. An addon also provides its own name, and a "
        "cluster takes one provider of each.",
    )
    enabled: Flag = Field(
        True, description="`false` switches the addon off, and writing it is consent to uninstall."
    )
    when: bool | str = Field(
        True,
        description="Leave the addon out unless this condition is true. That is no consent to uninstall.",
    )
    wait_for: list[Text] = Field([], description="Facts that must be known before it is installed.")
    each: dict[str, Any] | None = Field(
        None, description="A map that makes one addon for each key, named `<addon>-<key>`."
    )
    former_name: AddonName | None = Field(
        None,
        description="The name that it was first installed under. Its Flux objects, its release and its "
        "default namespace keep that name, so renaming the addon reinstalls nothing.",
    )
    target: Literal["cluster", "hub", "management"] = Field(
        "cluster",
        description="Where a spoke's addon is applied: on the spoke (`cluster`), or on its hub, once for "
        "each spoke (`hub`) or once for each release (`management`).",
    )
    service_account: ObjectName | None = Field(None, description="The account that Flux applies it as.")
    paused: Flag = Field(
        False, description="Keep hand edits in the cluster. The addons that depend on it keep reconciling."
    )
    protect: Flag = Field(
        False,
        description="Removing it leaves it running, and always needs `--allow-removal` or `allowRemoval`.",
    )
    allow_plaintext_secrets: Flag = Field(False, description="Accept Secrets that SOPS has not encrypted.")
    kubernetes: VersionRange | None = Field(
        None, description="The range of Kubernetes versions that it supports."
    )
    max_minor_step: int | None = Field(
        None, ge=1, description="The most minor versions that one change may move it, up or down."
    )
    floating: Flag = Field(False, description="Ignore pins, and let Flux follow ranges and branches.")
    vendor: Flag = Field(
        False, description="Put the chart or source into the output, so that the cluster needs only git."
    )
    format: Literal["registry-v1"] | None = Field(None, description="The content is an OLM operator bundle.")
    watch_namespaces: list[Namespace] | None = Field(
        None, description="For an operator bundle: the namespaces that the operator watches; by default all."
    )
    permissions: list[Text] = Field(
        [], description="The cloud permissions that it needs, which `plan --deep` shows to reviewers."
    )
    patches: list[Patch] = Field(
        [], description="Kustomize patches. They reach the manifests, and what the chart or source holds."
    )
    workloads: Switches | None = Field(
        None, description="`false`, or a map such as `{proxy: false}`, opts out of the cluster's `workloads`."
    )
    flux: Overrides | None = Field(
        None,
        description="Partial Flux objects, which are merged last. `!unset` and `!append` reach stackgen's "
        "own fields too.",
    )
