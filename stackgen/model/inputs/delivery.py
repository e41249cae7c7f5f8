"""These models define `repository.oci`."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import Field

from stackgen.base.errors import InputError
from stackgen.model.inputs.addon import SecretRef
from stackgen.model.inputs.fields import Flag, Input, Text, checked

PATH_PART = r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*"
"""This is what registries allow between two slashes of a repository's name."""


def _check_url(url: str) -> None:
    if not re.fullmatch(rf"oci://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:/{PATH_PART})*/?", url):
        hint = "write it like oci://registry.example.com/fleet: in lower case, with no tag or credentials"
        raise InputError("this is not a place in a registry", hint=hint)


class Identity(Input):
    issuer: Text = Field(description="A regular expression for the OIDC issuer.")
    subject: Text = Field(description="A regular expression for the signer, such as a workflow's URL.")


class Verify(Input):
    provider: Literal["cosign"] = Field("cosign", description="What signs the artifacts.")
    secret_ref: SecretRef | None = Field(
        None, description="The Secret with the public keys, each under a key that ends in `.pub`."
    )
    identities: list[Identity] = Field(
        [], alias="matchOIDCIdentity", description="For keyless signing: who may have signed."
    )


def _check_verify(verify: Verify) -> None:
    if bool(verify.secret_ref) == bool(verify.identities):
        hint = "with neither, Flux would take anyone's signature"
        raise InputError("`verify` needs either `secretRef` or `matchOIDCIdentity`", hint=hint)


class Oci(Input):
    url: Annotated[Text, checked(_check_url)] = Field(
        description="Each cluster follows `<url>/<cluster>:live`, in lower case. It starts with `oci://`."
    )
    secret_ref: SecretRef | None = Field(None, description="The Secret with which Flux pulls from there.")
    provider: Literal["generic", "aws", "azure", "gcp"] | None = Field(
        None, description="The cloud whose identity Flux logs in with."
    )
    insecure: Flag = Field(False, description="The registry speaks plain HTTP.")
    verify: Annotated[Verify, checked(_check_verify)] | None = Field(
        None, description="Sign each artifact, and have Flux check that."
    )

    def __hash__(self) -> int:
        return hash(self.url)

    def url_of(self, cluster: str) -> str:
        return f"{self.url.rstrip('/')}/{cluster.lower()}"
