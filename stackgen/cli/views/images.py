"""Images and charts as JSON and as CycloneDX."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlencode

from stackgen.base.errors import redact
from stackgen.base.findings import Finding
from stackgen.deep.content.contents import ChartUse
from stackgen.deep.content.images import parse_reference
from stackgen.features.deep.checks.uses import Users, Uses


def _users(users: Users) -> dict[str, list[str]]:
    return {"addons": sorted(users.addons), "clusters": sorted(users.clusters)}


def images_json(uses: Uses, gaps: list[Finding]) -> dict[str, Any]:
    def parts(image: str) -> dict[str, str | None]:
        return {key: value or None for key, value in parse_reference(image)._asdict().items()}

    return {
        "complete": not gaps,
        "images": [{"image": image, **parts(image), **_users(users)} for image, users in uses.images.items()],
        "charts": [
            {"name": chart.name, "version": chart.version, "url": redact(chart.url) or None, **_users(users)}
            for chart, users in uses.charts.items()
        ],
        "warnings": [finding.to_json() for finding in gaps],
    }


def cyclonedx(uses: Uses, *, complete: bool) -> dict[str, Any]:
    """With no time or serial number, so that the same fleet gives the same bytes."""

    def properties(users: Users) -> list[dict[str, str]]:
        named = _users(users).items()
        return [{"name": f"stackgen:{key[:-1]}", "value": name} for key, names in named for name in names]

    components = [{**_image(image), "properties": properties(users)} for image, users in uses.images.items()]
    components += [{**_chart(chart), "properties": properties(users)} for chart, users in uses.charts.items()]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"tools": {"components": [{"type": "application", "name": "stackgen"}]}},
        "components": components,
        **({} if complete else {"compositions": [{"aggregate": "incomplete"}]}),
    }


def _image(image: str) -> dict[str, Any]:
    repository, tag, digest = parse_reference(image)
    qualifiers = urlencode({"repository_url": repository, **({"tag": tag} if tag else {})}, quote_via=quote)
    version = f"@{quote(digest, safe='')}" if digest else ""
    algorithm, _, content = digest.partition(":")
    hashed = algorithm in ("sha256", "sha512")
    return {
        "type": "container",
        "bom-ref": f"image:{image}",
        "name": repository,
        "version": tag or digest,
        "purl": f"pkg:oci/{quote(repository.rpartition('/')[2].lower(), safe='')}{version}?{qualifiers}",
        **({"hashes": [{"alg": f"SHA-{algorithm[3:]}", "content": content}]} if hashed else {}),
    }


def _chart(chart: ChartUse) -> dict[str, Any]:
    url = redact(chart.url)
    return {
        "type": "application",
        "bom-ref": f"chart:{url}#{chart.name}@{chart.version}",
        "name": chart.name,
        "version": chart.version,
        **({"externalReferences": [{"type": "distribution", "url": url}]} if url else {}),
    }
