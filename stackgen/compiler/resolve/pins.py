"""The replacement of an addon's references by what the lock pins them to."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import Map, dig, locate
from stackgen.model.digest import checksum_of
from stackgen.model.files import Files, inner_path, read_folder
from stackgen.model.inputs.addon import REFS, Addon, Chart, Remote, Source
from stackgen.model.inputs.workloads import Workloads
from stackgen.model.lock import Lock, Pin, Request
from stackgen.model.mirrors import Mirrors, find_images
from stackgen.model.plan import AddonPlan
from stackgen.model.stack_release import release_of


@dataclass(frozen=True)
class Sourcing:
    """How a cluster gets its content, and what it adds to the pods in it."""

    floating: bool = False
    mirrors: Mirrors = field(default_factory=Mirrors)
    workloads: Workloads | None = None
    hub: Sourcing | None = None  # for `target: hub`; clusters never share such an addon

    @cached_property
    def key(self) -> str:
        return repr((self.floating, self.mirrors.pairs, self.workloads))


@dataclass
class Pinned:
    """An addon's settings once the lock and the mirrors are applied."""

    given: Addon
    spec: Addon  # with exact versions and mirrored URLs, and without what is vendored
    chart: str | None = None  # a vendored chart's folder
    source: str | None = None  # a vendored source's
    downloads: dict[int, str] = field(default_factory=dict)  # by the index in `manifests`


def requests_of(
    name: str, spec: Addon, settings: Map, flux: list[Any], floating: bool
) -> Iterator[tuple[str | int, Request]]:
    """Yields what an addon refers to upstream, each after its key or its index in `manifests`."""
    insecure = any(dig(layer, "source", "spec", "insecure") for layer in flux)
    for key, remote in (("chart", spec.chart), ("source", spec.source)):
        if remote and remote.url:
            request = _request(remote, spec)
            mark = locate(settings, key, request.selector)
            if request.vendor or not (floating or spec.floating or request.selector in ("commit", "digest")):
                yield key, replace(request, insecure=insecure, mark=mark, addon=name)
        elif (
            remote
            and (spec.vendor or spec.format)
            and not (key == "chart" and remote.path and not dig(settings, key, "sourceRef"))
        ):
            hint = "stackgen can fetch only from a url"
            raise InputError(f"this {key} can't be vendored", locate(settings, key), hint)
    for index, entry in enumerate(spec.manifests):
        if entry.url:
            digest = f"sha256:{entry.sha256}" if entry.sha256 else ""
            request = Request(
                "file", entry.url, digest and "digest", digest, path=inner_path(entry.path), addon=name
            )
            mark = locate(settings, "manifests", index)
            yield index, replace(request, vendor="bundle" if spec.format else "manifests", mark=mark)


def takes_fleet_pin(request: Request) -> bool:
    """Tells whether the fleet's lock applies to a request.

    What a release left unpinned stays so, or else `update` would change the release.
    """
    return request.needs_pin or not (request.mark and release_of(request.mark.file))


def _request(remote: Chart | Source, spec: Addon) -> Request:
    url, is_chart = remote.url or "", isinstance(remote, Chart)
    selector = next((key for key in REFS if getattr(remote, key)), "version")
    kind: Any = "oci" if url.startswith("oci://") else "git"
    if is_chart and not remote.path:
        kind = "chart"
    request = Request(
        kind, url, selector, getattr(remote, selector) or "", name=getattr(remote, "name", None) or ""
    )
    if spec.vendor or spec.format:
        return replace(
            request,
            vendor="chart" if is_chart else "bundle" if spec.format else "manifests",
            path=inner_path(remote.path),
        )
    return request


class Pins:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._intact: set[tuple[str, str | None]] = set()

    def apply(
        self,
        spec: Addon,
        requests: list[tuple[str | int, Request]],
        frozen: Lock,
        lock: Lock,
        mirrors: Mirrors,
    ) -> Pinned:
        """Applies pins and mirrors to an addon's settings, and raises if a needed pin is missing.

        `frozen` is the release's own lock, which wins over the fleet's.
        """
        pinned, changes = Pinned(spec, spec), dict[str, Any]()
        for key, request in requests:
            pin = frozen.pins.get(request.key) or (
                lock.pins.get(request.key) if takes_fleet_pin(request) else None
            )
            if request.needs_pin and not (
                pin and (pin.vendor if request.vendor else pin.version or pin.commit)
            ):
                hint = "run `stackgen lock`" + (
                    "" if request.vendor else ", or set `floating: true` on a development cluster"
                )
                raise InputError(f"{request.reference} is not in stackgen.lock", request.mark, hint)
            if not pin:
                continue
            if isinstance(key, int):
                pinned.downloads[key] = self._vendored(pin, request)
            elif request.vendor and key == "chart":
                pinned.chart, changes[key] = self._vendored(pin, request), Chart.model_validate({"path": "."})
            elif request.vendor:
                pinned.source, changes[key] = self._vendored(pin, request), None
            else:
                changes[key] = _exact(getattr(spec, key), pin, request)
        for key in ("chart", "source"):
            remote = changes.get(key, getattr(spec, key))
            if remote and remote.url and (url := mirrors.source(remote.url)) != remote.url:
                changes[key] = remote.model_copy(update={"url": url})
        pinned.spec = spec.model_copy(update=changes) if changes else spec
        return pinned

    def _vendored(self, pin: Pin, request: Request) -> str:
        folder = pin.vendor or ""
        if (folder, pin.checksum) not in self._intact:
            if not is_intact(self._files, pin):
                raise InputError(
                    f"{folder} is missing, or is not what was fetched",
                    request.mark,
                    "run `stackgen lock`; to change it, use `patches`",
                )
            self._intact.add((folder, pin.checksum))
        inner = posixpath.normpath(posixpath.join(folder, request.path))
        return folder if request.vendor != "manifests" else inner


def mirror_images(addon: AddonPlan, name: str, mirrors: Mirrors, lock: Lock, problems: Problems) -> None:
    """Adds to an addon's plan the renames that send its images to the mirrors.

    `name` is the addon's name in the output, which the lock goes by.
    """
    if not mirrors.for_images:
        return
    if addon.bundle:
        addon.images = mirrors.images(image for r in addon.bundle.objects for image in find_images(r.data))
    if addon.spec.chart or addon.spec.source:
        addon.remote_images = mirrors.images(lock.images.get(name, ()))
        addon.source_images = lock.source_images
        if name not in lock.images:
            problems.warn(
                "the images inside it are not known yet, so they are not mirrored",
                addon.mark,
                "run `stackgen lock`",
            )


def is_intact(files: Files, pin: Pin) -> bool:
    """Tells whether a pin's folder in `vendor/` exists and has the recorded checksum."""
    folder = pin.vendor
    if not folder or not files.is_folder(folder):
        return False
    return checksum_of(read_folder(files, folder)) == pin.checksum


def _exact(remote: Remote, pin: Pin, request: Request) -> Remote:
    """Returns a chart or source with the pin's version, commit or digest.

    The tag or branch stays beside the pin, for people; Flux goes by the commit or digest.
    """
    update = {"version": pin.version, "commit": pin.commit}
    if request.url.startswith("oci://"):
        update["digest"] = pin.digest
    return remote.model_copy(update={key: value for key, value in update.items() if value})
