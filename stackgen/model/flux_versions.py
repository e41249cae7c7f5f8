"""How the supported releases of Flux differ in behaviour. Their fields are in `compiler/flux/fields.json`."""

from __future__ import annotations

from enum import Enum
from functools import cache
from typing import NamedTuple

from stackgen.base.versions import parse_version

OLDEST = (2, 7)
NEWEST = (2, 9)
LAST_PATCHES = {(2, 7): 5, (2, 8): 8, (2, 9): 4}
CONTROLLERS = ("source-controller", "kustomize-controller", "helm-controller")

Release = tuple[int, int, int]


class Quirk(Enum):
    """What only some releases do: the first that does it, the first that doesn't, and what it is."""

    # kustomize-controller 1.8.5
    PRUNES_SKIPPED = (2, 7, 0), (2, 8, 7), "prunes a cluster-scoped object that it is told to skip"
    # kustomize-controller 1.9.4
    REPLACES_IMAGES = (2, 7, 0), (2, 9, 3), "drops a source's own tag from an image that it renames"
    # kustomize-controller 1.9.2
    FAILS_ON_SOPS_INI = (2, 9, 0), (2, 9, 1), "can't decrypt an INI file"
    # kustomize-controller 1.8.0, with kustomize 5.8
    NO_PATTERNS = (2, 7, 0), (2, 8, 0), "takes a pattern in a replacement's selector for a plain name"
    # kustomize-controller 1.9.0
    FAILS_ON_UNSET = (2, 9, 0), None, "fails on a postBuild variable with no value and no default"
    # helm-controller 1.4.5
    KEEPS_EVERY_RETRY = (2, 7, 0), (2, 7, 5), "keeps every retry of a failing release in etcd"
    # helm-controller 1.6.0
    SKIPS_HOOKS = (2, 7, 0), (2, 9, 0), "doesn't patch Helm hooks"
    # helm-controller 1.5.3
    SPLITS_AT_DASHES = (2, 8, 0), (2, 8, 3), "can fail on a chart with --- inside an object"
    # helm-controller 1.5.5
    IGNORES_NON_CRDS = (2, 8, 8), None, "ignores what is not a CRD in a chart's crds/"

    def __init__(self, first: Release, fixed: Release | None, behaviour: str) -> None:
        self.first = first
        self.fixed = fixed
        self.behaviour = behaviour

    @property
    def releases(self) -> str:
        """Names the releases that have the quirk, as in `before 2.8.7`."""
        since = f"from {dotted(self.first)}" if self.first[:2] > OLDEST else ""
        return f"{since} {f'before {dotted(self.fixed)}' if self.fixed else 'on'}".strip()

    def __str__(self) -> str:
        return f"Flux {self.releases} {self.behaviour}"


class FluxVersion(NamedTuple):
    """A cluster's `flux.version`. Without a patch level, it stands for every release of its minor."""

    minor: tuple[int, int]
    patch: int | None = None

    def may(self, quirk: Quirk) -> bool:
        """Tells whether a release that this version stands for has the quirk."""
        if quirk.fixed and (*self.minor, self.patch or 0) >= quirk.fixed:
            return False
        if self.patch is None:
            return self.minor >= quirk.first[:2]
        return (*self.minor, self.patch) >= quirk.first

    @property
    def is_unknown(self) -> bool:
        """Tells whether the version is newer than all that this table was made from."""
        return self.minor > NEWEST

    def __str__(self) -> str:
        return dotted(self.minor if self.patch is None else (*self.minor, self.patch))


@cache
def parse_flux_version(text: str) -> FluxVersion | None:
    """Parses a version of two or three parts, or returns None."""
    version, parts = parse_version(text), text.partition("-")[0].partition("+")[0].count(".") + 1
    if not version or parts < 2:
        return None
    return FluxVersion(version.numbers[:2], version.numbers[2] if parts == 3 else None)


def dotted(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))


def upgrade_hint(quirk: Quirk) -> str:
    """Returns the hint for a warning of a quirk that a later release has fixed."""
    return f"run Flux {dotted(quirk.fixed or NEWEST)} or newer, and say so in flux.version"
