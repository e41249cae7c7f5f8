"""These models define the keys of `stackgen.yaml`, `stack.yaml` and the inventory."""

from __future__ import annotations

import posixpath
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from stackgen.base.errors import InputError
from stackgen.base.versions import parse_version
from stackgen.model.flux_versions import OLDEST, dotted, parse_flux_version
from stackgen.model.inputs.addon import (
    Addon,
    Overrides,
    SecretRef,
    SyncOverrides,
    Url,
    VersionRange,
    holds_credentials,
)
from stackgen.model.inputs.delivery import Oci
from stackgen.model.inputs.fields import Flag, Input, Name, Namespace, ObjectName, Text, TextMap, checked
from stackgen.model.inputs.policy import Policy
from stackgen.model.inputs.rehearsal import RehearsalSettings
from stackgen.model.inputs.removals import AllowRemoval
from stackgen.model.inputs.rollout import RolloutSettings
from stackgen.model.inputs.workloads import Workloads

API_VERSION = "stackgen/v1"


def _check_kubernetes(text: str) -> None:
    if "." not in text or not parse_version(text):
        raise InputError(f"'{text}' is not a Kubernetes version", hint="write it like 1.34 or 1.34.2")


def _check_flux(text: str) -> None:
    if not (version := parse_flux_version(text)):
        raise InputError(f"'{text}' is not a Flux version", hint="write it like 2.9 or 2.9.4")
    if version.minor < OLDEST:
        raise InputError(f"Flux {text} is too old", hint=f"stackgen needs Flux {dotted(OLDEST)} or newer")


def _check_branch(name: str) -> None:
    if not name or re.search(r"^[-/.]|[\0-\x20\x7f~^:?*[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$", name):
        raise InputError(f"'{name}' is not a branch name", hint="see `git help check-ref-format`")


def _check_repository_path(path: str) -> None:
    if posixpath.normpath(path).split("/")[0] in ("", "..") or re.search(r"[\0-\x1f\\]", path):
        raise InputError(f"'{path}' is not a folder in the repository", hint="write it like 'rendered'")


def _check_git_url(url: str) -> None:
    if url.startswith("oci:"):
        raise InputError("the output is pulled from git", hint="put that URL in `oci`, and git's here")


def _check_mirror(prefix: str) -> None:
    if holds_credentials(prefix) or not re.fullmatch(r"\w\S*", prefix):
        raise InputError(
            "a mirror is an address without credentials", hint="write it like registry.example.com/ghcr"
        )


def _stack_names(value: Any) -> Any:
    """Turn a list of stack names into the map that it is short for, and return anything else unchanged."""
    if isinstance(value, list) and not any(isinstance(name, dict | list) for name in value):
        return {str(name): {} for name in value if isinstance(name, str | int | float)}
    return value


class Repository(Input):
    url: Annotated[Url, checked(_check_git_url)] = Field(
        description="Where Flux pulls the output from: `https://`, `http://` or `ssh://`, without "
        "credentials."
    )
    branch: Annotated[Text, checked(_check_branch)] = Field(
        "main", description="The branch that Flux follows, and that `--push` pushes to."
    )
    secret_ref: SecretRef | None = Field(
        None, description="The Secret with git credentials, in Flux's namespace."
    )
    path: Annotated[Text, checked(_check_repository_path)] | None = Field(
        None,
        description="The output's folder in that repository; by default `output`. Set it if the fleet is in"
        " a subfolder.",
    )
    branch_per_cluster: Flag = Field(
        False, description="Each cluster follows a branch `stackgen/<cluster>` that holds only its folder."
    )
    oci: Oci | None = Field(
        None, description="Each cluster follows an OCI artifact, which is made from that branch."
    )


class FluxSettings(Input):
    version: Annotated[Text, checked(_check_flux)] = Field(
        dotted(OLDEST),
        description="The cluster's Flux version, such as `2.9.4`. A field that is newer than this is an "
        "error. Without the patch level, the faults of every release of that minor are assumed.",
    )
    namespace: Namespace = Field("flux-system", description="The namespace Flux runs in.")
    decryption_secret: SecretRef | None = Field(
        None, description="The Secret that holds the SOPS keys. Without it, Flux uses its own identity."
    )
    root: SyncOverrides | None = Field(
        None,
        description="Partial objects that are merged into `sync.yaml`. A hub's are merged into its spokes' "
        "too.",
    )
    lockdown: Flag = Field(
        False, description="Flux runs with `--no-cross-namespace-refs` and `--default-service-account`."
    )
    service_account: ObjectName | None = Field(
        None, description="The account of every Flux object that names no other."
    )
    shards: list[Name] = Field([], description="On a hub: the Flux shards to spread its spokes over.")


class KubeconfigSecret(Input):
    name: ObjectName | None = Field(
        None, description="The Secret's name; by default `<cluster>-kubeconfig`, as Cluster API names it."
    )
    namespace: Namespace | None = Field(
        None,
        description="The Secret's namespace; by default that of the imported cluster, or else the hub's "
        "Flux namespace.",
    )
    key: Text | None = Field(
        None, description="The key that holds the kubeconfig; by default `value`, or else `value.yaml`."
    )


class StackChoice(Input):
    version: Text | None = Field(None, description="The release of the stack to run.")
    channel: Name | None = Field(None, description="The channel of the stack to follow.")


Stacks = Annotated[
    dict[str, StackChoice | None],
    BeforeValidator(_stack_names, json_schema_input_type=list[str] | dict[str, StackChoice | None]),
]


class BaseChoice(Input):
    version: Text | None = Field(None, description="The release to build on; by default the working copy.")


Bases = Annotated[
    dict[str, BaseChoice | None],
    BeforeValidator(_stack_names, json_schema_input_type=list[str] | dict[str, BaseChoice | None]),
]


class LayerDocument(Input):
    vars: dict[str, Any] = Field(
        {},
        description="Values that expressions read. In a stack they are defaults, for that stack's addons "
        "only.",
    )
    addons: dict[str, Addon] = Field(
        {},
        description="Addons, or settings for them, by name. A name means one addon across all stacks of a "
        "cluster.",
    )


class SourcingKeys(Input):
    floating: Flag = Field(False, description="Ignore pins, and let Flux follow ranges and branches.")
    mirrors: dict[str, Annotated[Text, checked(_check_mirror)]] = Field(
        {}, description="Prefixes of sources and images, and what replaces them."
    )
    workloads: Workloads | None = Field(
        None, description="Node placement, a proxy and pull secrets for the pods of every addon."
    )


class Catalog(Input):
    url: Annotated[Url, checked(_check_git_url)] = Field(description="A git repository that holds releases/.")
    branch: Annotated[Text, checked(_check_branch)] = Field("main", description="The branch to read.")
    path: Text = Field("", description="The folder that holds its releases/.")
    stacks: list[Name] = Field([], description="The stacks to take; by default all.")


def _check_kind(kind: str) -> None:
    if not re.fullmatch(r"[A-Z][A-Za-z0-9]*(?:\.[a-z0-9][a-z0-9.-]*)?", kind):
        hint = "write it like Secret or, for one API group, Cluster.postgresql.cnpg.io"
        raise InputError(f"'{kind}' is not a kind", hint=hint)


class GuardSettings(Input):
    kinds: list[Annotated[Text, checked(_check_kind)]] = Field(
        [], description="More kinds that need consent to leave an addon, each as `Kind` or `Kind.group`."
    )


class FleetDocument(LayerDocument, SourcingKeys):
    """`stackgen.yaml` holds the fleet's settings, and is a layer above every stack."""

    api_version: Literal["stackgen/v1"] = Field(description="The format's version.")
    repository: Repository = Field(description="Where Flux pulls the output from.")
    output: Text = Field("rendered", description="The folder to write to.")
    flux: FluxSettings | None = Field(None, description="The Flux that the clusters run.")
    rollout: RolloutSettings | None = Field(None, description="How releases cross the fleet.")
    catalogs: dict[str, Catalog] = Field(
        {}, description="Other teams' repositories to take releases from, by a name of your choice."
    )
    policies: dict[str, Policy | None] | None = Field(
        None, description="What the files in a folder under `inventory/` may do, by that folder's path."
    )
    defaults: Overrides | None = Field(
        None,
        description="Partial Flux objects that are merged under every addon's `flux`. Each kind of source "
        "takes only those fields of `defaults.source` that it has.",
    )
    deep: bool | None = Field(
        None,
        description="Look inside charts and sources in every command that writes or plans, as `--deep` does.",
    )
    guard: GuardSettings | None = Field(None, description="What else the guard protects.")
    allow_removal: list[AllowRemoval] | None = Field(
        None, description="Consent to destructive changes. Each entry applies once to each cluster."
    )


class StackDocument(LayerDocument):
    """`stacks/<stack>/stack.yaml` defines a set of addons that are released together."""

    api_version: Literal["stackgen/v1"] | None = Field(None, description="The format's version.")
    description: Text = Field("", description="What the stack is for.")
    extends: Bases = Field(
        {},
        description="The stacks that it is a layer above: a list of names for their working copies, or a map "
        "with `{version: X}` for a release.",
    )
    kubernetes: VersionRange | None = Field(
        None,
        description='The supported Kubernetes versions: a range such as `">=1.31 <1.36"`, read as Helm '
        "reads it. Clusters with no `kubernetes` are not checked.",
    )
    vars_schema: dict[str, Any] | None = Field(
        None, description="A JSON Schema for the merged vars. A `$ref` must stay inside it."
    )


class InventoryDocument(LayerDocument, SourcingKeys):
    """A `Cluster` and a `Group` both take these keys."""

    api_version: Literal["stackgen/v1"] | None = Field(None, description="The format's version.")
    name: Name = Field(
        description="A name that is unique in the fleet: up to 63 letters, digits, `-`, `_` and `.`."
    )
    flux: FluxSettings | None = Field(None, description="The Flux that the clusters run.")
    stacks: Stacks = Field(
        {},
        description="The stacks to run, by name: `{}` for the working copy, `{version: X}` or `{channel: "
        "C}`. An entry replaces the inherited one, and `!unset` opts out. A plain list of names"
        " keeps an inherited version or channel.",
    )
    rehearsal: RehearsalSettings | None = Field(
        None, description="What the clusters have that no addon gives them, for `stackgen rehearse`."
    )


class ClusterDocument(InventoryDocument):
    """A `Cluster` describes one cluster, and its settings win over all others."""

    kind: Literal["Cluster"] = Field(description="The kind of document.")
    labels: TextMap = Field({}, description="The labels that selectors match. Their values are always text.")
    kubernetes: Annotated[Text, checked(_check_kubernetes)] | None = Field(
        None, description="Its Kubernetes version. Suffixes such as `-eks-1` are ignored in ranges."
    )
    provides: list[Name] = Field([], description="Capabilities that the cluster comes with, such as `cni`.")
    context: Text | None = Field(None, description="Its kubeconfig context; by default its name.")
    retired: Flag = Field(
        False, description="Leave its output as it is, and leave the cluster out of rollouts and `verify`."
    )
    hub: Name | None = Field(
        None, description="The cluster whose Flux manages this one, which makes it a spoke."
    )
    kubeconfig: KubeconfigSecret | None = Field(
        None, description="On a spoke: the Secret on the hub that holds its kubeconfig."
    )
    prepare: dict[str, list[Text]] = Field(
        {},
        description="On a hub: by stack, the releases whose management addons it holds though no spoke "
        "uses them, or not yet. `working-copy` stands for the stack itself.",
    )
    facts: dict[str, Any] = Field(
        {}, description="What is known about the cluster. Expressions read it as `cluster.facts`."
    )


class MatchExpression(Input):
    key: Text = Field(description="The label to test.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(
        description="The test, as in a Kubernetes label selector."
    )
    values: list[Text] = Field([], description="The values for `In` and `NotIn`.")


class LabelSelector(Input):
    match_labels: TextMap = Field({}, description="Labels that a cluster must have, with these values.")
    match_expressions: list[MatchExpression] = Field(
        [], description="Tests that a cluster's labels must all pass."
    )


SelectorField = Annotated[
    LabelSelector,
    BeforeValidator(
        lambda value: {} if isinstance(value, str) else value, json_schema_input_type=str | LabelSelector
    ),
]


class GroupDocument(InventoryDocument):
    """A `Group` gives stacks and settings to every cluster that its selector matches."""

    kind: Literal["Group"] = Field(description="The kind of document.")
    selector: SelectorField | None = Field(
        None,
        description="The clusters that it applies to: text such as `env=prod,region in (eu,us)`, or a map. "
        "Without it, every cluster.",
    )
    priority: int = Field(0, description="Where groups disagree, the higher priority wins.")
    provides: list[Name] = Field(
        [], description="Capabilities that its clusters come with. They add to each cluster's own."
    )
