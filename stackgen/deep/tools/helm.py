"""`helm template`, as Flux would install the release."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.deep.content.values import Values
from stackgen.deep.tools.content import Content
from stackgen.deep.tools.documents import Document
from stackgen.deep.tools.runner import INPUT, Runner
from stackgen.model.flux_names import namespace_for, release_name
from stackgen.model.plan import Object

_CRD_FOLDER = re.compile(r"[^/]+/(?:charts/[^/]+/)*crds/")


class Run(NamedTuple):
    """What Helm is told of the cluster and the release."""

    kubernetes: str | None = None
    apis: Sequence[str] = ()
    upgrade: bool = False
    again: bool = False  # a second run, whose output is cached apart from the first's


def template(runner: Runner, chart: Content, release: Object, values: Values, run: Run) -> list[Document]:
    """Renders a HelmRelease's chart with `helm template`, hooks and tests included."""
    install = dig(release, "spec", "install")
    files = {f"values-{number}.yaml": text.encode() for number, text in enumerate(values.files)}
    switches = {
        "--include-crds": dig(install, "crds") != "Skip" and not dig(install, "skipCRDs"),
        "--skip-schema-validation": dig(install, "disableSchemaValidation"),
        "--is-upgrade": run.upgrade,
        f"--kube-version={run.kubernetes}": run.kubernetes,
        f"--api-versions={','.join(run.apis)}": run.apis,
    }
    arguments = [
        "template",
        f"--namespace={namespace_for(release, 'targetNamespace') or 'default'}",
        *(switch for switch, wanted in switches.items() if wanted),
        *(f"--values={name}" for name in files),
        *(f"{flag}={text}" for flag, text in values.settings),
        "--",
        release_name(release),
        f"./{INPUT}",
    ]
    return runner.run("helm", arguments, chart, files | ({"again": b""} if run.again else {}))


def from_crd_folder(document: Document) -> bool:
    """Tells whether a document comes from the `crds/` of a chart or subchart."""
    return bool(_CRD_FOLDER.match(document.source))
