"""The output's commits in git."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import NamedTuple

from stackgen.adapters.git import log
from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.trees import Entry, parse_tree
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.model import layout
from stackgen.model.fleet_rollout import ADOPTED, Edition, short
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.inputs.fields import check_name
from stackgen.output.staged.content import OWN, Content, Version
from stackgen.output.staged.documents import Documents, Name, split_documents
from stackgen.output.staged.outputs import Outputs
from stackgen.output.state.cluster_state import AddonState, ClusterState, parse_cluster_state

_FEWEST_AHEAD = 32  # fewer objects are read sooner than another git is started
_MIXED = ("addons", "charts", layout.ROOT_FOLDER, layout.LINK_FOLDER, layout.SPOKES_FOLDER, layout.STATE_FILE)


class Place(NamedTuple):
    """A cluster's folder in one commit."""

    folder: str
    tree: str


class CommittedOutputs(Outputs):
    """Reads only what it is asked for, and each object once."""

    def __init__(self, checkout: Checkout, prefix: str, head: str) -> None:
        """`head` is the commit of the output's branch, and `prefix` the output's path with a slash."""
        super().__init__(log.first_parents(checkout, head, prefix))
        self.checkout, self.prefix, self.head = checkout, prefix, head
        self.adopted: Mapping[str, str] = {}  # by cluster, the commit that ADOPTED stands for
        self._chain = log.first_parents(checkout, head)
        self._positions = {commit: float(index) for index, commit in enumerate(self._chain)} | {ADOPTED: -1.0}
        self._ahead: dict[str, bytes | None] = {}  # objects by name, until they are asked for
        self._taken = set[str]()
        self.entries = cache(lambda name: parse_tree(self._object(name) or b"", head))
        self.state = cache(self._state)
        self.documents = cache(self._documents)
        self._folders = lru_cache(64)(self._find_folders)
        self._spokes = cache(self._find_spokes)
        self._contents: dict[tuple[Place, Place | None], Content] = {}

    def has(self, commit: str) -> bool:
        """Tells whether the output's history has a commit."""
        return commit in self._positions or log.is_ancestor(self.checkout, commit, self.head)

    def was_at(self, commit: str) -> bool:
        """Tells whether the output's branch has been at a commit."""
        return commit != ADOPTED and commit in self._positions

    def position(self, commit: str) -> float:
        if commit not in self._positions:  # it was merged in, so it comes just before that merge
            merged = bisect_left(self._chain, True, key=partial(log.is_ancestor, self.checkout, commit))
            self._positions[commit] = merged - 1 / (1 + len(log.first_parents(self.checkout, commit)))
        return self._positions[commit]

    def place(self, cluster: str, commit: str) -> Place | None:
        """Finds a cluster's folder in a commit of the output or of a cluster's branch."""
        if commit == ADOPTED and not (commit := self.adopted.get(cluster, "")):
            return None
        entry = self._tops(commit).get(cluster)
        if entry and self._is_cluster(cluster, entry):
            return Place(cluster, entry.id)
        return self._spokes(commit).get(cluster)

    def differing(self, old: str, new: str) -> set[str]:
        before, after = {} if old == ADOPTED else self._tops(old), self._tops(new)
        found, tops = set[tuple[str, Place]](), before.items() ^ after.items()
        self._load(entry.id for _, entry in tops if entry.is_folder)
        for name, entry in tops:
            found ^= {*self._clusters_in(name, entry).items()}
        return {name for name, _ in found}

    def read_ahead(self, wanted: Iterable[tuple[str, Edition]], *, versions: bool) -> None:
        pairs = [(name, commit) for name, edition in wanted for commit in edition.commits - {ADOPTED}]
        if len(pairs) < _FEWEST_AHEAD:
            return
        tops = ((self._tops(commit).get(name), name, commit) for name, commit in pairs)
        places = (Place(x, top.id) if top else self._spokes(commit).get(x) for top, x, commit in tops)
        paths = (layout.STATE_FILE, *((layout.ADDONS_FILE, "addons") if versions else ()))
        self._load(name for x in places if x for name in (x.tree, *(f"{x.tree}:{path}" for path in paths)))

    def unrendered(self, commit: str) -> list[str]:
        mark = self.checkout.read_object(f"{commit}:{self.prefix}{layout.PARTIAL_FILE}")
        return [] if mark is None else mark.decode(errors="replace").split()[1:] or ["the earlier waves"]

    def stored(self, cluster: str, commit: str) -> Content | None:
        if not (place := self.place(cluster, commit)):
            return None
        hub = layout.hub_of(place.folder)
        key = place, self.place(hub, commit) if hub and dig(self.state(place), "uses") else None
        if key not in self._contents:
            self._contents[key] = self._content(*key, commit)
        return self._contents[key]

    def read(self, place: Place, path: str) -> bytes | None:
        return self._object(f"{place.tree}:{path}")

    def inside(self, place: Place, name: str) -> dict[str, Entry]:
        """Returns the entries of one folder in a cluster's."""
        entry = self.entries(place.tree).get(name)
        return self.entries(f"{place.tree}:{name}") if entry and entry.is_folder else {}

    def files_of(self, place: Place, addon: str) -> dict[str, Entry]:
        """Returns the folders of one addon, by their path in the cluster's."""
        return self._folders(place).get(addon, {})

    def _load(self, names: Iterable[str]) -> None:
        """Reads objects that are about to be asked for. One by one, each would wait for git."""
        new = [x for x in dict.fromkeys(names) if x not in self._taken and x not in self._ahead]
        if len(new) >= _FEWEST_AHEAD:
            self._ahead |= dict.fromkeys(new) | self.checkout.read_objects(new, (b"blob", b"tree"))

    def _object(self, name: str) -> bytes | None:
        self._taken.add(name)
        return self._ahead.pop(name) if name in self._ahead else self.checkout.read_object(name)

    def _find_folders(self, place: Place) -> dict[str, dict[str, Entry]]:
        found: dict[str, dict[str, Entry]] = {}
        for name, entry in self.inside(place, "charts").items():
            found.setdefault(name.rpartition("-")[0], {})[f"charts/{name}"] = entry
        for name, entry in self.inside(place, "addons").items():
            found.setdefault(name, {})[f"addons/{name}"] = entry
        return found

    def _tops(self, commit: str) -> dict[str, Entry]:
        return self.entries(f"{commit}:{self.prefix}")

    def _is_cluster(self, name: str, entry: Entry) -> bool:
        with suppress(InputError):
            check_name(name)
            # Either will do: a hub that lost sight of a spoke for one missing file would uninstall it.
            return entry.is_folder and not self.entries(entry.id).keys().isdisjoint(
                (layout.SYNC_FILE, layout.STATE_FILE)
            )
        return False

    def _clusters_in(self, name: str, entry: Entry) -> dict[str, Place]:
        top = Place(name, entry.id)
        inner = self.inside(top, layout.SPOKES_FOLDER).items() if entry.is_folder else ()
        self._load(its.id for _, its in inner if its.is_folder)
        found = {x: Place(layout.folder_of(x, name), its.id) for x, its in inner if self._is_cluster(x, its)}
        return found | ({name: top} if self._is_cluster(name, entry) else {})

    def _find_spokes(self, commit: str) -> dict[str, Place]:
        self._load(entry.id for entry in self._tops(commit).values() if entry.is_folder)
        every = (
            x for name, entry in self._tops(commit).items() for x in self._clusters_in(name, entry).items()
        )
        return {name: place for name, place in every if layout.hub_of(place.folder)}

    def _state(self, place: Place) -> ClusterState | None:
        content = self.read(place, layout.STATE_FILE)
        return (
            parse_cluster_state(content, f"{self.prefix}{place.folder}/{layout.STATE_FILE}")
            if content
            else None
        )

    def _documents(self, place: Place, path: str) -> Documents:
        return split_documents(self.read(place, path) or b"")

    def _content(self, place: Place, hub: Place | None, commit: str) -> Content:
        if not (state := self.state(place)):
            flaw = f"its {layout.STATE_FILE} is damaged in {short(commit)}; run `stackgen render --push`"
            empty = ClusterState(apiVersion=API_VERSION, root="", addons={}, files=[])
            versions = {OWN: Version(place.tree)}
            return Content(folder=place.folder, state=empty, read_versions=lambda: versions, flaw=flaw)
        offered = theirs["addons"] if hub and (theirs := self.state(hub)) else {}
        shared = {name: x for name, x in offered.items() if x.get("serves") in state.get("uses", ())}
        own = {name: addon for name, addon in state["addons"].items() if "serves" not in addon}
        return Content(
            folder=place.folder,
            state={**state, "addons": own | shared},
            read_versions=lambda: (
                self._versions(place, own, shared)
                | {OWN: self._own_version(place)}
                | (self._versions(hub, shared, {}) if hub else {})
            ),
        )

    def _versions(
        self, place: Place, addons: Mapping[str, AddonState], shared: Mapping[str, AddonState]
    ) -> dict[str, Version]:
        documents, folders, versions = self.documents(place, layout.ADDONS_FILE), self._folders(place), {}
        for name, addon in addons.items():
            text = documents.get(Name("Kustomization", addon["kustomization"]), b"")
            trees = [entry.id for entry in folders.get(name, {}).values()]
            versions[name] = Version((text, *trees), _waits(text, shared) if shared else frozenset())
        return versions

    def _own_version(self, place: Place) -> Version:
        """Covers what belongs to no addon. What an addon sets on its Namespace is in its own digest."""
        state, entries = self.state(place), self.entries(place.tree)
        assert state
        listed = {addon["kustomization"] for addon in state["addons"].values()}
        parts = [f"{name} {entry.id}".encode() for name, entry in entries.items() if name not in _MIXED]
        for path in (layout.ADDONS_FILE, *([layout.LINK_FILE] if "link" in state else ())):
            documents = self.documents(place, path).items()
            parts += [text for (kind, name), text in documents if kind != "Namespace" and name not in listed]
        return Version(tuple(parts))


def _waits(kustomization: bytes, shared: Mapping[str, AddonState]) -> frozenset[str]:
    """Picks the management addons whose Kustomizations one of a spoke's names."""
    named = set(re.findall(r"\bname: ['\"]?([\w.-]+)", kustomization.decode()))
    return frozenset(name for name, x in shared.items() if x["kustomization"].partition("/")[2] in named)
