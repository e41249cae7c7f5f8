"""The keys of `stackgen.yaml`, `stack.yaml` and the inventory."""

from __future__ import annotations

import posixpath
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from stackgen.base.errors import InputError
from stackgen.base.versions import parse_version
from stackgen.model.inputs.addon import (
    Addon,
    Overrides,
    SecretRef,
    SyncOverrides,
    Url,
    VersionRange,
    holds_credentials,
)
from stackgen.model.inputs.fields import Flag, Input, Name, Namespace, ObjectName, Text, TextMap, checked
from stackgen.model.inputs.policy import Policy
from stackgen.model.inputs.removals import AllowRemoval
from stackgen.model.inputs.rollout import RolloutSettings
from stackgen.model.inputs.workloads import Workloads

API_VERSION = "stackgen/v1"
OLDEST_FLUX = (2, 7)


def _check_kubernetes(text: str) -> None:
    if "." not in text or not parse_version(text):
        raise InputError(f"'{text}' is not a Kubernetes version", hint="write it like 1.34 or 1.34.2")


def _check_flux(text: str) -> None:
    version = parse_version(text)
    if "." not in text or not version:
        raise InputError(f"'{text}' is not a Flux version", hint="write it like 2.9")
    if version.numbers[:2] < OLDEST_FLUX:
        raise InputError(f"Flux {text} is too old", hint="stackgen needs Flux 2.7 or newer")


def _check_branch(name: str) -> None:
    if not name or re.search(r"^[-/.]|[\0-\x20\x7f~^:?*[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$", name):
        raise InputError(f"'{name}' is not a branch name", hint="see `git help check-ref-format`")


def _check_repository_path(path: str) -> None:
    if posixpath.normpath(path).split("/")[0] in ("", "..") or re.search(r"[\0-\x1f\\]", path):
        raise InputError(f"'{path}' is not a folder in the repository", hint="write it like 'rendered'")


def _check_git_url(url: str) -> None:
    if url.startswith("oci:"):
        raise InputError("the output is pulled from git", hint="use an https://, http:// or ssh:// URL")


def _check_mirror(prefix: str) -> None:
    if holds_credentials(prefix) or not re.fullmatch(r"\w\S*", prefix):
        raise InputError(
            "a mirror is an address without credentials", hint="write it like registry.example.com/ghcr"
        )


def _stack_names(value: Any) -> Any:
    """A list of names is shorthand for a map."""
    if isinstance(value, list) and not any(isinstance(name, dict | list) for name in value):
        return {str(name): {} for name in value if isinstance(name, str | int | float)}
    return value


class Repository(Input):
    url: Annotated[Url, checked(_check_git_url)] = Field(description="Where Flux pulls the output from.")
    branch: Annotated[Text, checked(_check_branch)] = Field("main", description="The branch Flux follows.")
    secret_ref: SecretRef | None = Field(None, description="Git credentials, in Flux's namespace.")
    path: Annotated[Text, checked(_check_repository_path)] | None = Field(
        None, description="The output's folder in that repository; by default `output`."
    )
    branch_per_cluster: Flag = Field(
        False, description="Each cluster follows a branch stackgen/<cluster> with only its folder."
    )


class FluxSettings(Input):
    version: Annotated[Text, checked(_check_flux)] = Field("2.7", description="The cluster's Flux version.")
    namespace: Namespace = Field("flux-system", description="The namespace Flux runs in.")
    decryption_secret: SecretRef | None = Field(None, description="The Secret that holds the SOPS keys.")
    root: SyncOverrides | None = Field(None, description="Partial objects, merged into sync.yaml.")
    lockdown: Flag = Field(False, description="Flux runs with its multi-tenancy lockdown.")
    service_account: ObjectName | None = Field(None, description="For every object that names no other.")
    shards: list[Name] = Field([], description="On a hub: the Flux shards to spread its spokes over.")


class KubeconfigSecret(Input):
    name: ObjectName | None = Field(None, description="By default <cluster>-kubeconfig.")
    namespace: Namespace | None = Field(
        None, description="By default that of the imported cluster, or else Flux's."
    )
    key: Text | None = Field(None, description="By default value, or else value.yaml.")


class StackChoice(Input):
    version: Text | None = Field(None, description="A release of the stack.")
    channel: Name | None = Field(None, description="A channel of the stack.")


Stacks = Annotated[
    dict[str, StackChoice | None],
    BeforeValidator(_stack_names, json_schema_input_type=list[str] | dict[str, StackChoice | None]),
]


class LayerDocument(Input):
    vars: dict[str, Any] = Field({}, description="Values for expressions.")
    addons: dict[str, Addon] = Field({}, description="Addons, or settings for them, by name.")


class SourcingKeys(Input):
    floating: Flag = Field(False, description="Ignore pins, and let Flux follow ranges and branches.")
    mirrors: dict[str, Annotated[Text, checked(_check_mirror)]] = Field(
        {}, description="Prefixes of sources and images, and what replaces them."
    )
    workloads: Workloads | None = Field(None, description="Placement, proxy and pull secrets for all pods.")


class Catalog(Input):
    url: Annotated[Url, checked(_check_git_url)] = Field(description="A git repository that holds releases/.")
    branch: Annotated[Text, checked(_check_branch)] = Field("main", description="The branch to read.")
    path: Text = Field("", description="The folder that holds its releases/.")
    stacks: list[Name] = Field([], description="The stacks to take; by default all.")


class FleetDocument(LayerDocument, SourcingKeys):
    """stackgen.yaml"""

    api_version: Literal["stackgen/v1"] = Field(description="The format's version.")
    repository: Repository = Field(description="Where Flux pulls the output from.")
    output: Text = Field("rendered", description="The folder to write to.")
    flux: FluxSettings | None = Field(None, description="The Flux that the clusters run.")
    rollout: RolloutSettings | None = Field(None, description="How releases cross the fleet.")
    catalogs: dict[str, Catalog] = Field({}, description="Other teams' stacks, by a name of your choice.")
    policies: dict[str, Policy | None] | None = Field(None, description="What each inventory folder may do.")
    defaults: Overrides | None = Field(None, description="Partial Flux objects under every addon's.")
    allow_removal: list[AllowRemoval] | None = Field(None, description="Consent to removals, each once.")


class StackDocument(LayerDocument):
    """stacks/<stack>/stack.yaml"""

    api_version: Literal["stackgen/v1"] | None = Field(None, description="The format's version.")
    description: Text = Field("", description="What the stack is for.")
    kubernetes: VersionRange | None = Field(None, description="The supported Kubernetes versions.")
    vars_schema: dict[str, Any] | None = Field(None, description="A JSON Schema for the merged vars.")


class InventoryDocument(LayerDocument, SourcingKeys):
    api_version: Literal["stackgen/v1"] | None = Field(None, description="The format's version.")
    name: Name = Field(description="Unique in the fleet.")
    flux: FluxSettings | None = Field(None, description="The Flux that the clusters run.")
    stacks: Stacks = Field({}, description="The stacks to run.")


class ClusterDocument(InventoryDocument):
    """One cluster."""

    kind: Literal["Cluster"] = Field(description="The kind of document.")
    labels: TextMap = Field({}, description="What selectors match.")
    kubernetes: Annotated[Text, checked(_check_kubernetes)] | None = Field(
        None, description="The Kubernetes version."
    )
    provides: list[Name] = Field([], description="Capabilities that the cluster comes with.")
    context: Text | None = Field(None, description="The kubeconfig context; by default the name.")
    retired: Flag = Field(False, description="Leave its output as it is, and the cluster out of everything.")
    hub: Name | None = Field(None, description="The cluster whose Flux drives this one.")
    kubeconfig: KubeconfigSecret | None = Field(None, description="The Secret on the hub that reaches it.")
    prepare: dict[str, list[Text]] = Field(
        {}, description="On a hub: releases, by stack, whose management addons it holds though unused."
    )
    facts: dict[str, Any] = Field({}, description="What is known about it, as `cluster.facts`.")


class MatchExpression(Input):
    key: Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[Text] = []


class LabelSelector(Input):
    match_labels: TextMap = {}
    match_expressions: list[MatchExpression] = []


SelectorField = Annotated[
    LabelSelector,
    BeforeValidator(
        lambda value: {} if isinstance(value, str) else value, json_schema_input_type=str | LabelSelector
    ),
]


class GroupDocument(InventoryDocument):
    """Settings for every cluster that a selector matches."""

    kind: Literal["Group"] = Field(description="The kind of document.")
    selector: SelectorField | None = Field(None, description="A label selector; none matches every cluster.")
    priority: int = Field(0, description="Higher priorities win.")
