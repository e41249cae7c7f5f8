"""`workloads`: what a cluster gives the pods of all its addons."""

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
    http: ProxyUrl | None = Field(None, description="HTTP_PROXY")
    https: ProxyUrl | None = Field(None, description="HTTPS_PROXY")
    no_proxy: Hosts = Field([], description="Hosts, domains and CIDRs to reach directly.")

    @property
    def direct_hosts(self) -> list[str]:
        """An entry may be a whole NO_PROXY, as people paste it."""
        texts = (text for entry in self.no_proxy for text in _listed(entry))
        return [host for text in texts for host in text.replace(",", " ").split()]


class Toleration(Input):
    key: LabelKey | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: Annotated[Text, checked(check_label_value)] | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None


def _check_toleration(toleration: Toleration) -> None:
    """The API server would refuse every workload of the cluster."""
    if toleration.operator == "Exists" and toleration.value:
        raise InputError("operator Exists takes no value", hint="remove the value, or the operator")
    if toleration.operator != "Exists" and not toleration.key:
        raise InputError("a toleration needs a key", hint="or write `operator: Exists` to tolerate any")
    if toleration.toleration_seconds is not None and toleration.effect != "NoExecute":
        raise InputError("tolerationSeconds needs `effect: NoExecute`", hint="add that, or remove it")


class Workloads(Input):
    node_selector: Labels = Field({}, description="Added to that of every pod, except a DaemonSet's.")
    tolerations: list[Annotated[Toleration, checked(_check_toleration)]] = Field(
        [], description="Added to those of every pod."
    )
    image_pull_secrets: list[SecretRef] = Field([], description="Secrets, in each pod's own namespace.")
    proxy: Proxy | None = Field(None, description="Variables for every container.")
