"""These models define `rehearsal`: what a cluster has that no addon gives it."""

from __future__ import annotations

import ipaddress
import re
from typing import Annotated, Any, Literal

from pydantic import Field

from stackgen.base.errors import InputError
from stackgen.base.tree import dig, is_dynamic, walk
from stackgen.model.inputs.fields import Input, LabelKey, Labels, Namespace, Text, checked


def _check_range(text: str) -> None:
    try:
        networks = [ipaddress.ip_network(part.strip()) for part in text.split(",")]
    except ValueError:
        networks = []
    if [network.version for network in networks] not in ([4], [4, 6]) or networks[0].prefixlen > 28:
        hint = "write it like 10.96.0.0/12, and for two families add `,` and an IPv6 range"
        raise InputError(f"'{text}' is not a range of addresses for Services", hint=hint)


def _check_quantity(text: str) -> None:
    if not re.fullmatch(r"\d+(?:\.\d+)?(?:[mkMGTPE]|[KMGTPE]i)?", text):
        raise InputError(f"'{text}' is not a quantity", hint="write it like 4, 500m or 16Gi")


def _check_object(data: dict[str, Any]) -> None:
    if any(is_dynamic(node) for _, node in walk(data)):
        raise InputError("this object can't hold expressions or tags", hint="write the values themselves")
    if not all(
        isinstance(dig(data, *path), str) for path in (["apiVersion"], ["kind"], ["metadata", "name"])
    ):
        raise InputError("this is not a Kubernetes object", hint="give it apiVersion, kind and metadata.name")


class Taint(Input):
    key: LabelKey = Field(description="The taint's key.")
    value: Text = Field("", description="Its value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = Field(description="Its effect.")


class NodePool(Input):
    name: Namespace = Field("node", description="What the nodes' names start with.")
    count: int = Field(1, ge=1, le=100, description="How many such nodes there are.")
    labels: Labels = Field({}, description="Their labels, beside the host name, `linux` and `amd64`.")
    taints: list[Taint] = Field([], description="Their taints.")
    capacity: dict[str, Annotated[Text, checked(_check_quantity)]] = Field(
        {}, description="What each offers to pods; by default 64 of `cpu` and 256Gi of `memory`."
    )


class RehearsalSettings(Input):
    nodes: list[NodePool] = Field(
        [],
        description="The cluster's nodes. Without any, a rehearsal makes up nodes that fit the base's pods.",
    )
    objects: list[Annotated[dict[str, Any], checked(_check_object)]] = Field(
        [],
        description="Objects that the cluster has from elsewhere, such as a PriorityClass. Those of a "
        "cluster and all its groups add up. Give a Secret made-up values.",
    )
    service_cidr: Annotated[Text, checked(_check_range)] | None = Field(
        None,
        alias="serviceCIDR",
        description="The addresses of its Services; by default 10.96.0.0/12, or a range around those that "
        "the base fixes.",
    )
