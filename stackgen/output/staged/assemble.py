"""The files of a cluster's branch, put together from the commits that its edition names."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from stackgen.adapters.git.trees import Content, Entry, blob_id
from stackgen.base.tree import dig
from stackgen.model import layout
from stackgen.model.digest import digest_of
from stackgen.model.fleet_rollout import Edition, Member
from stackgen.output.staged.committed import CommittedOutputs, Place
from stackgen.output.staged.documents import Documents, Name, waiting_for_termination
from stackgen.output.state.cluster_state import AddonState, ClusterState, dump_cluster_state


@dataclass
class Assembled:
    folder: str = ""
    state: ClusterState | None = None
    files: Content = field(default_factory=dict)  # by their path in the repository
    blobs: list[bytes] = field(default_factory=list)  # those that git may not have yet


def assemble(
    outputs: CommittedOutputs, cluster: str, edition: Edition, spokes: Mapping[str, Member]
) -> Assembled:
    """Returns what a cluster's branch is to hold. What a hub has for its `spokes` follows them."""
    content, base = outputs.content(cluster, edition), outputs.place(cluster, edition.commit)
    if not content or not base:
        return Assembled()
    state, entries = outputs.state(base), outputs.entries(base.tree)
    files = {path: entry for path, entry in entries.items() if path != layout.SPOKES_FOLDER}
    result = Assembled(base.folder, state, files)
    if state and (content.sources or spokes or "spokes" in state):
        mix = _Mix(outputs, cluster, base, state, result)
        for name, facts in content.addons.items():
            if "serves" not in facts:
                mix.take(name, edition.of(name))
        leaving = dict(edition.leaving)
        mix.armed = {
            x for x in leaving if content.needs(x) & leaving.keys() and not content.addons[x].get("orphan")
        }
        mix.serve(spokes)
        mix.write()
    result.files = {f"{outputs.prefix}{base.folder}/{path}": entry for path, entry in result.files.items()}
    return result


@dataclass
class _Mix:
    outputs: CommittedOutputs
    cluster: str
    base: Place
    state: ClusterState
    result: Assembled
    places: dict[str, Place] = field(default_factory=dict)  # by addon
    armed: set[str] = field(default_factory=set)  # the leaving addons whose end another waits for
    for_spokes: Documents = field(default_factory=dict)  # what a hub's own commit may lack

    def take(self, addon: str, commit: str) -> None:
        self.places[addon] = self.outputs.place(self.cluster, commit) or self.base

    def serve(self, spokes: Mapping[str, Member]) -> None:
        """Adds each spoke's sync.yaml, and the management addons that it has, had, or may go back to."""
        outputs, files = self.outputs, self.result.files
        present, former = dict[str, list[str]](), dict[str, list[str]]()
        if marker := outputs.inside(self.base, layout.SPOKES_FOLDER).get(".keep"):
            files[layout.SPOKES_MARKER] = marker
        for name, member in spokes.items():
            if place := outputs.place(name, member.edition.commit):
                entries = outputs.entries(place.tree)
                files |= {
                    f"spokes/{name}/{path}": entries[path]
                    for path in layout.APPLIED_BY_HUB
                    if path in entries
                }
                self._make_room(name, member.edition.commit)
            for edition in filter(None, (member.edition, member.good, member.returned)):
                content = outputs.content(name, edition)
                for addon in (
                    (x for x, facts in content.addons.items() if "serves" in facts) if content else ()
                ):
                    users = present if edition is member.edition else former
                    users.setdefault(addon, []).append(edition.of(addon))
        self.places |= {name: self.base for name, x in self.state["addons"].items() if "serves" in x}
        for addon, commits in (former | present).items():
            self.take(addon, outputs.newest(commits))
        for name in (pending := [name for name in self.places if "serves" in self._facts(name)]):
            needs = (*self._facts(name).get("dependsOn", ()), *self._facts(name).get("after", ()))
            for other in (other for other in needs if other not in self.places):
                self.places[other] = self.places[name]
                pending.append(other)

    def _make_room(self, spoke: str, commit: str) -> None:
        """Takes the spoke's Namespaces, and the Kustomization that applies spokes, from its commit."""
        outputs, content = self.outputs, self.outputs.stored(spoke, commit)
        if (
            not content
            or not (hub := outputs.place(self.cluster, commit))
            or not (state := outputs.state(hub))
        ):
            return
        documents = outputs.documents(hub, layout.ADDONS_FILE)
        homes = (content.state["root"], content.state.get("link", ""))  # the link is beside the kubeconfig
        names = [Name("Namespace", home.partition("/")[0]) for home in homes]
        if "spokes" not in self.state and "spokes" in state:
            self.state = {**self.state, "spokes": state["spokes"]}
            names.append(Name("Kustomization", state["spokes"]))
            self.result.files[layout.SPOKES_MARKER] = self._blob(layout.HEADER.encode())
        self.for_spokes |= {name: documents[name] for name in names if name in documents}

    def write(self) -> None:
        outputs, files, is_spoke = self.outputs, self.result.files, "link" in self.state
        addons = {name: self._facts(name) for name in sorted(self.places)}
        for name in self.armed:
            addons[name] = {**addons[name], "digest": digest_of(f"{addons[name]['digest']} leaves")}
        for path in ("addons", "charts", layout.ROOT_FOLDER, *([layout.LINK_FOLDER] if is_spoke else ())):
            files.pop(path, None)
        for name, place in self.places.items():
            files |= outputs.files_of(place, name)
        home = layout.LINK_FILE if is_spoke else layout.ADDONS_FILE
        texts = {home: self._namespaces(home)}
        for path in dict.fromkeys((home, layout.ADDONS_FILE)):
            texts[path] = [*texts.get(path, ()), *self._own_documents(path)]
        for name, addon in addons.items():
            text = outputs.documents(self.places[name], layout.ADDONS_FILE)[
                Name("Kustomization", addon["kustomization"])
            ]
            texts[layout.ADDONS_FILE].append(
                waiting_for_termination(text, addon["digest"]) if name in self.armed else text
            )
        files |= {path: self._blob(layout.join_documents(documents)) for path, documents in texts.items()}
        self.result.state = {**self.state, "addons": addons, "files": sorted(set(self._paths()))}
        files[layout.STATE_FILE] = self._blob(dump_cluster_state(self.result.state))

    def _facts(self, addon: str) -> AddonState:
        state = self.outputs.state(self.places[addon])
        assert state
        return state["addons"][addon]

    def _own_documents(self, path: str) -> list[bytes]:
        listed = {addon["kustomization"] for addon in self.state["addons"].values()}
        documents = (self.for_spokes | self.outputs.documents(self.base, path)).items()
        return [text for (kind, name), text in documents if kind != "Namespace" and name not in listed]

    def _namespaces(self, path: str) -> list[bytes]:
        """Returns the Namespaces. One changes with a pinned addon only if no addon in it stays behind."""
        documents = self.for_spokes | self.outputs.documents(self.base, path)
        others = {name: place for name, place in self.places.items() if place != self.base}
        mentions = {name: _words(self._facts(name)) for name in self.places} if others else {}
        for addon, place in others.items():
            theirs = self.outputs.state(place)
            for name, text in self.outputs.documents(place, path).items():
                users = [user for user, words in mentions.items() if name.name in words]
                alike = (dig(theirs, "addons", x, "digest") == self._facts(x)["digest"] for x in users)
                if name.kind == "Namespace" and addon in users and (name not in documents or all(alike)):
                    documents[name] = text
        return [text for name, text in sorted(documents.items()) if name.kind == "Namespace"]

    def _paths(self) -> Iterator[str]:
        yield from (path for path in self.state["files"] if not path.startswith(("addons/", "charts/")))
        for name, place in self.places.items():
            state, folders = (
                self.outputs.state(place),
                tuple(f"{x}/" for x in self.outputs.files_of(place, name)),
            )
            assert state
            yield from (path for path in state["files"] if path.startswith(folders))

    def _blob(self, content: bytes) -> Entry:
        self.result.blobs.append(content)
        return Entry("100644", blob_id(content, self.base.tree))


def _words(addon: AddonState) -> set[str]:
    return set(
        re.findall(
            r"[\w.-]+",
            json.dumps([value for key, value in addon.items() if key not in ("dependsOn", "after")]),
        )
    )
