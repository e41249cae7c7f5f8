"""The conversion of a bundle's folder to the objects that install its operator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from stackgen.base.errors import InputError, Problems
from stackgen.compiler.resolve.olm.bundle import Manifest, OperatorBundle, read_bundle
from stackgen.compiler.resolve.olm.certificates import certificate_objects
from stackgen.compiler.resolve.olm.definitions import MUTATING, VALIDATING, converters, read_webhooks
from stackgen.compiler.resolve.olm.deployments import deployment, read_deployments
from stackgen.compiler.resolve.olm.modes import Scope, choose_scope
from stackgen.compiler.resolve.olm.names import DNS_HINT, is_subdomain
from stackgen.compiler.resolve.olm.node import CORRECT
from stackgen.compiler.resolve.olm.objects import Made
from stackgen.compiler.resolve.olm.properties import annotations_of, check_requirements
from stackgen.compiler.resolve.olm.rbac import rbac_objects
from stackgen.compiler.resolve.olm.shipped import CRD, owned_crds, shipped_objects
from stackgen.compiler.resolve.olm.webhooks import configuration, service
from stackgen.model.files import Files
from stackgen.model.plan import Identity, Object, identify


def convert(
    files: Files, folder: str, namespace: str, watch_namespaces: Sequence[str] | None
) -> list[Object]:
    """Returns the objects of the bundle in `folder`: CRDs first, then by kind, namespace and name.

    With `watch_namespaces` None the operator watches all namespaces. One InputError holds every problem;
    those with the arguments rather than with the bundle have no mark.
    """
    problems = Problems()
    bundle = read_bundle(files, folder, problems)
    if bundle.csv:
        scope = choose_scope(bundle.csv.node, namespace, watch_namespaces)
        objects = _distinct(_objects(bundle, bundle.csv, scope), problems)
    else:
        objects = _distinct(shipped_objects(bundle, namespace, {}), problems)
    if problems:
        hinted = dict.fromkeys(replace(problem, hint=problem.hint or CORRECT) for problem in problems)
        raise InputError.of(sorted(hinted, key=lambda problem: problem.mark or ()))
    order = sorted(objects, key=lambda key: (key.kind != CRD, key.kind, key.namespace, key.name, key.group))
    return [objects[key].data for key in order]


def _objects(bundle: OperatorBundle, csv: Manifest, scope: Scope) -> Iterator[Made]:
    if not is_subdomain(csv.name.lower()):
        message = f"'{csv.name}' is not a valid name for a ClusterServiceVersion"
        csv.node.get("metadata", "name").refuse(message, DNS_HINT)
    csv.node.need("spec")
    check_requirements(bundle, csv.node)
    annotations = annotations_of(bundle, csv.node)
    deployments = read_deployments(csv.node)
    webhooks = read_webhooks(csv.node, deployments)
    accounts = {manifest.name for manifest in bundle.manifests if manifest.kind == "ServiceAccount"}

    yield from rbac_objects(csv, scope, accounts)
    for name, entry in deployments.items():
        served = [webhook for webhook in webhooks if webhook.deployment == name]
        yield Made(deployment(entry, scope, annotations, bool(served)), entry.mark)
        if served:
            yield Made(service(entry, served, scope.namespace), entry.mark)
            yield from (Made(data, entry.mark) for data in certificate_objects(name, scope.namespace))
    for webhook in webhooks:
        if webhook.type in (VALIDATING, MUTATING) and webhook.name:
            yield Made(configuration(webhook, scope), webhook.node.mark)
    owned = owned_crds(bundle, csv.node)
    yield from shipped_objects(bundle, scope.namespace, converters(csv.node, webhooks, owned))


def _distinct(made: Iterable[Made], problems: Problems) -> dict[Identity, Made]:
    """Returns the objects by identity, and reports two different ones that share an identity.

    Equal repeats count once, as when two permissions name one account.
    """
    found: dict[Identity, Made] = {}
    for item in made:
        key = identify(item.data)
        first = found.setdefault(key, item)
        if first.data != item.data:
            hint = f"the other comes from {first.mark}; rename or remove one"
            problems.error(f"the bundle makes {key} twice", item.mark, hint)
    return found
