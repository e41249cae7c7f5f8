"""`format: registry-v1`: an operator bundle as an addon's manifests."""

from __future__ import annotations

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.compiler.manifests.secrets import holds_plaintext
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster
from stackgen.model.plan import AddonPlan, Bundle, Resource, identify
from stackgen.yamlio.emit import emit_all

_CERT_MANAGER = "cert-manager"


def operator_bundle(files: Files, folders: list[tuple[str, Mark]], addon: AddonPlan) -> Bundle:
    """Converts an addon's operator bundle to the manifests of its folder."""
    from stackgen.compiler.resolve.olm.convert import convert

    if len(folders) != 1 or addon.spec.chart or not addon.namespace:
        hint = "give a `namespace`, and one `source` or one entry of `manifests`"
        raise InputError("registry-v1 takes one bundle and a namespace", addon.at("format"), hint)
    ((folder, mark),) = folders
    try:
        objects = convert(files, folder, addon.namespace, addon.spec.watch_namespaces)
    except InputError as error:
        raise error.at(mark) from None
    if any(map(holds_plaintext, objects)) and not addon.spec.allow_plaintext_secrets:
        raise InputError(
            "the bundle holds a Secret in plaintext", mark, "set allowPlaintextSecrets: true on the addon"
        )
    resources = [Resource(data, mark) for data in objects]
    return Bundle({"bundle.yaml": emit_all(objects).encode()}, ["bundle.yaml"], objects=resources)


def check_certificates(addons: dict[str, AddonPlan], cluster: Cluster, problems: Problems) -> None:
    """Reports operators that need a certificate, but whose addon does not wait for cert-manager."""
    for addon in addons.values():
        if not addon.spec.format or not addon.bundle or _CERT_MANAGER in cluster.provides:
            continue
        offered = {each for name in addon.waits_for for each in (name, *addons[name].spec.provides)}
        if _CERT_MANAGER not in offered and any(
            identify(r.data).group == "cert-manager.io" for r in addon.bundle.objects
        ):
            message = "the operator's webhooks get their certificates from cert-manager"
            problems.error(message, addon.at("format"), "add `dependsOn: [cert-manager]`", addon.name)
