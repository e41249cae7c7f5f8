"""These models define `workloads`, the settings that a cluster gives to the pods of all its addons."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from stackgen.base.errors import InputError
from stackgen.model.inputs.addon import SecretRef
from stackgen.model.inputs.fields import Input, LabelKey, Labels, Text, check_label_value, checked


def _check_proxy(url: str) -> None:
    if "@" in url:
        hint = "use a proxy that needs no login, or patch in a secretKeyRef"
        raise InputError("this URL holds credentials, which would be committed", hint=hint)
    if not re.fullmatch(r"(?:https?|socks5h?)://[^\s/?#]+/?", url):
        raise InputError("this is not a proxy's URL", hint="write it like http://proxy.example.com:3128")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Hosts = Annotated[
    list[Text | list[Text]],  # an expression in the list may give a list
    BeforeValidator(_listed, json_schema_input_type=str | list[str]),
]
ProxyUrl = Annotated[Text, checked(_check_proxy)]


class Proxy(Input):
    http: ProxyUrl | None = Field(None, description="The proxy's URL for `HTTP_PROXY`.")
    https: ProxyUrl | None = Field(None, description="The proxy's URL for `HTTPS_PROXY`.")
    no_proxy: Hosts = Field(
        [], description="Hosts, domains and CIDRs to reach directly, as a list or as text with commas."
    )

    @property
    def direct_hosts(self) -> list[str]:
        """Return the hosts of `noProxy` one by one, since an entry may be a whole pasted NO_PROXY."""
        texts = (text for entry in self.no_proxy for text in _listed(entry))
        return [host for text in texts for host in text.replace(",", " ").split()]


class Toleration(Input):
    key: LabelKey | None = Field(None, description="The key of the taint to tolerate.")
    operator: Literal["Equal", "Exists"] | None = Field(
        None, description="`Equal` compares the taint's value, and `Exists` takes any."
    )
    value: Annotated[Text, checked(check_label_value)] | None = Field(
        None, description="The value of the taint to tolerate."
    )
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        None, description="The effect of the taint to tolerate; by default any."
    )
    toleration_seconds: int | None = Field(
        None, description="With `NoExecute`: how long a pod may stay on a tainted node."
    )


def _check_toleration(toleration: Toleration) -> None:
    """Raise InputError for a toleration that would make the API server refuse every workload."""
    if toleration.operator == "Exists" and toleration.value:
        raise InputError("operator Exists takes no value", hint="remove the value, or the operator")
    if toleration.operator != "Exists" and not toleration.key:
        raise InputError("a toleration needs a key", hint="or write `operator: Exists` to tolerate any")
    if toleration.toleration_seconds is not None and toleration.effect != "NoExecute":
        raise InputError("tolerationSeconds needs `effect: NoExecute`", hint="add that, or remove it")


class Workloads(Input):
    node_selector: Labels = Field(
        {}, description="Labels that are added to the node selector of every pod, except a DaemonSet's."
    )
    tolerations: list[Annotated[Toleration, checked(_check_toleration)]] = Field(
        [], description="Tolerations that are added to those of every pod."
    )
    image_pull_secrets: list[SecretRef] = Field(
        [], description="Secrets to pull images with. Each must exist in the pod's own namespace."
    )
    proxy: Proxy | None = Field(None, description="Proxy variables for every container.")
