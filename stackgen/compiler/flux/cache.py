"""Build an addon once for all the clusters on which only its values and their names differ.

The ordinary builders run once with placeholders for the cluster's name and the values, and each cluster
fills those in, in the objects and in their text. No other module knows of placeholders. The bytes are the
same as without the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import ABSENT
from stackgen.compiler.flux.addon import addon_digest, applied_by, assemble, check_release_size, render_addon
from stackgen.compiler.flux.context import FluxContext, Name
from stackgen.compiler.flux.folder import Folder, build_folder
from stackgen.compiler.flux.kustomization import build_kustomization, with_digest
from stackgen.compiler.flux.nested import has_remote_manifests
from stackgen.compiler.manifests.sizes import SURELY_SMALL
from stackgen.model import layout
from stackgen.model.files import FileTree
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, Object, Resource
from stackgen.yamlio.emit import emit, emit_entry, emit_value

T = TypeVar("T")

Render = Callable[[AddonPlan, list[Name]], RenderedAddon]
_Fill = Callable[[str], Any]

_NAME = "zq7x0k2v"
_VALUES = {"q2v7values0x": True}
_DIGEST = "q2v7digest0x"
_SEEN, _UNSHARED = "seen", "unshared"


class AddonCache:
    """Renders addons. If it is not `enabled`, each is built from nothing."""

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._contexts: dict[FluxContext, int] = {}
        self._faultless: dict[Hashable, Any] = {}

    def once_for(
        self, addons: Iterable[RenderedAddon], work: Callable[[Problems], T], problems: Problems
    ) -> T:
        """Return `work(problems)`, which need not run again for addons like some in which it found none."""
        key = tuple(addon.likeness for addon in addons)
        if key not in self._faultless:
            result = work(found := Problems())
            problems += found
            if found or not key or None in key:
                return result
            self._faultless[key] = result
        return self._faultless[key]  # type: ignore[no-any-return]

    def renderer(self, context: FluxContext) -> Render:
        """Return the function that renders an addon, with its dependencies, for one cluster."""
        if not self._enabled:
            return lambda addon, dependencies: render_addon(addon, context, dependencies)
        blank = _without_name(context)
        name = context.cluster
        as_text = name[0].isalpha() and emit_value(name) == f"{name}\n"
        cluster = _Cluster(context, blank, self._contexts.setdefault(blank, len(self._contexts)), as_text)
        return partial(_render, cluster)


@dataclass(frozen=True)
class _Cluster:
    context: FluxContext
    blank: FluxContext  # with a placeholder for the name
    key: int  # stands for `blank`, which is slow to hash
    as_text: bool  # the name needs no quotes, so it can take the placeholder's place in YAML text


def _without_name(context: FluxContext) -> FluxContext:
    """Return the context with a placeholder for the name. A spoke's is no shorter, so limits still hold."""
    if not (spoke := context.spoke):
        return replace(context, cluster=_NAME, root_override=None)
    blank = _NAME.ljust(len(spoke.name), "z")
    secret = blank + spoke.secret.removeprefix(spoke.name) if spoke.secret.startswith(spoke.name) else None
    root = f"{blank}-{layout.ROOT}"
    return replace(
        context,
        cluster=blank,
        spoke=replace(spoke, name=blank, secret=secret or spoke.secret),
        source=(context.source[0], root),
        root=(context.root[0], root),
        root_override=None,
    )


def _render(cluster: _Cluster, addon: AddonPlan, dependencies: list[Name]) -> RenderedAddon:
    """Build the addon the ordinary way at first, which runs every check, and from then on fill it in."""
    if addon.shared is None or (cluster.context.spoke and not cluster.as_text):
        return render_addon(addon, cluster.context, dependencies)
    blanks = dependencies
    if cluster.context.spoke:
        own, blank = f"{cluster.context.cluster}-", f"{cluster.blank.cluster}-"
        blanks = [(home, blank + x[len(own) :] if x.startswith(own) else x) for home, x in dependencies]
    has_values = addon.values is not ABSENT and bool(addon.values)
    key = (cluster.key, has_values, *blanks)
    entry = addon.shared.get(key)
    if entry is _SEEN:
        try:
            entry = _Template.of(replace(addon, values=_VALUES if has_values else ABSENT), cluster, blanks)
        except InputError:  # such as a limit on length, which the real name may be within
            entry = _UNSHARED
        addon.shared[key] = entry
    if isinstance(entry, _Template):
        return _Filled(entry, addon, cluster)
    rendered = render_addon(addon, cluster.context, dependencies)
    if not entry:
        addon.shared[key] = _UNSHARED if _holds_placeholder(rendered) else _SEEN
    return rendered


def _holds_placeholder(rendered: RenderedAddon) -> bool:
    """Say whether users' own text would be taken for a placeholder."""
    texts = (emit(rendered.kustomization).encode(), *rendered.files.values())
    return any(word.encode() in text for word in (_NAME, _DIGEST, *_VALUES) for text in texts)


@dataclass(eq=False, kw_only=True)
class _Template:
    """An addon as it was built with placeholders."""

    sample: RenderedAddon
    name: str  # the placeholder for it
    objects: _Fill
    kustomization: _Fill  # without its digest
    files: FileTree
    release_text: list[str]  # before and after the values, if there are any
    spec_text: str  # what the digest is made from
    kustomization_text: str
    derived: dict[Hashable, _Fill] = field(default_factory=dict)

    @classmethod
    def of(cls, addon: AddonPlan, cluster: _Cluster, dependencies: list[Name]) -> _Template:
        blank = cluster.blank
        folder = build_folder(addon, blank)
        kustomization = build_kustomization(addon, folder, blank, dependencies)
        sample = assemble(addon, blank, with_digest(kustomization, _DIGEST), folder)
        release = folder.files.get(layout.RELEASE_FILE, b"").decode()
        return cls(
            sample=sample,
            name=blank.cluster,
            objects=_stencil(folder.objects, blank.cluster),
            kustomization=_stencil(kustomization, blank.cluster),
            files=folder.files,
            release_text=release.split(_values_text(_VALUES)),
            spec_text=emit(kustomization["spec"]),
            kustomization_text=emit(sample.kustomization),
        )


class _Filled(RenderedAddon):
    """One cluster's copy of a template. Most need only its text, so its objects are made on demand."""

    def __init__(self, template: _Template, addon: AddonPlan, cluster: _Cluster) -> None:
        self._template, self._addon, self._context = template, addon, cluster.context
        blank, name, sample = template.name, cluster.context.cluster, template.sample
        texts, self._own, self.files = template.release_text, template.files, sample.files
        if cluster.context.spoke:
            texts = [text.replace(blank, name) for text in texts]
            self._own = {path: x.replace(blank.encode(), name.encode()) for path, x in self._own.items()}
            self.files = {f"addons/{addon.name}/{path}": content for path, content in self._own.items()}
        if len(texts) > 1:
            release = _values_text(addon.values).join(texts).encode()
            self._own = {**self._own, layout.RELEASE_FILE: release}
            self.files = {**self.files, f"addons/{addon.name}/{layout.RELEASE_FILE}": release}
            if len(release) > SURELY_SMALL:
                check_release_size(addon, Folder(self._own, self.made))
        spec = template.spec_text.replace(blank, name) if cluster.as_text else emit(self._undigested["spec"])
        self._digest = digest = addon_digest(addon, spec, self._own)
        self.versions, self.likeness = sample.versions, None if cluster.context.spoke else template
        if cluster.as_text:
            written = digest if digest[0].isalpha() else f'"{digest}"'  # as the emitter would
            self.text = template.kustomization_text.replace(blank, name).replace(_DIGEST, written)

    @property
    def name(self) -> Name:
        namespace, name = self._template.sample.name
        return namespace, name.replace(self._template.name, self._context.cluster)

    @property
    def digest(self) -> str:
        return self._digest

    @cached_property
    def kustomization(self) -> Object:  # type: ignore[override]
        return with_digest(self._undigested, self._digest)

    @cached_property
    def made(self) -> list[Object]:  # type: ignore[override]
        objects: list[Object] = self._template.objects(self._context.cluster)
        if len(self._template.release_text) == 1:
            return objects
        *others, release = objects
        return [*others, {**release, "spec": {**release["spec"], "values": self._addon.values}}]

    @cached_property
    def applied(self) -> list[Resource]:  # type: ignore[override]
        if not self._context.spoke:  # only a spoke's objects hold its name
            return self._template.sample.applied
        return applied_by(self._addon, self.made, self.kustomization, self.applier)

    @property
    def applier(self) -> Object:  # type: ignore[override]
        return self.made[0] if has_remote_manifests(self._addon, self._context) else self.kustomization

    @property
    def _undigested(self) -> Object:
        return self._template.kustomization(self._context.cluster)  # type: ignore[no-any-return]

    def derive(self, key: Hashable, compute: Callable[[RenderedAddon], T]) -> T:
        template = self._template
        if key not in template.derived:
            template.derived[key] = _stencil(compute(template.sample), template.name)
        return template.derived[key](self._context.cluster)  # type: ignore[no-any-return]


def _values_text(values: object) -> str:
    """Return the lines that a HelmRelease's values take in its file."""
    return emit_entry("values", values, "  ")


def _stencil(data: Any, placeholder: str) -> _Fill:
    """Return a function that copies `data` with a name for the placeholder. The other parts are shared."""
    return _holes(data, placeholder) or (lambda _: data)


def _holes(data: Any, placeholder: str) -> _Fill | None:
    if isinstance(data, str):
        return (lambda name: data.replace(placeholder, name)) if placeholder in data else None
    if isinstance(data, dict):
        if any(placeholder in key for key in data):
            pairs = [
                (_stencil(key, placeholder), _stencil(value, placeholder)) for key, value in data.items()
            ]
            return lambda name: {key(name): value(name) for key, value in pairs}
        values = [(key, fill) for key, value in data.items() if (fill := _holes(value, placeholder))]
        return partial(_filled, dict(data), values) if values else None
    if isinstance(data, list) and any(_holes(item, placeholder) for item in data):
        items = [_stencil(item, placeholder) for item in data]
        return lambda name: [fill(name) for fill in items]
    return None


def _filled(data: dict[str, Any], values: list[tuple[str, _Fill]], name: str) -> dict[str, Any]:
    result = data.copy()
    for key, fill in values:
        result[key] = fill(name)
    return result
