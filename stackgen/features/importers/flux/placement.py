"""Where each addon's files go, so that a file which several addons or clusters use is written once."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Mapping

from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.features.importers.flux.layout import Tree
from stackgen.features.importers.flux.pieces import Piece
from stackgen.features.importers.flux.spread import Clusters
from stackgen.model.files import FileTree


class Placement:
    """The pieces of every addon by layer. Shared files go to the stack's folder `home`."""

    def __init__(self, pieces: Mapping[str, Mapping[str, list[Piece]]], home: str) -> None:
        self.files: FileTree = {}
        self._home = home
        self._layers = {addon: _by_layer(each) for addon, each in pieces.items()}
        used = [x for layers in self._layers.values() for held in layers.values() for x in held]
        self._shared = _shared(used, f"{home}/shared")

    def layers(self, addon: str) -> list[Clusters]:
        return list(self._layers[addon])

    def write(self, addon: str, clusters: Clusters, folder: str) -> list[str]:
        """Writes what these clusters have of an addon, and returns the paths for its `manifests`."""
        entries, used = [], []
        for piece in self._layers[addon].get(clusters, ()):
            if piece.entry:
                entries.append(self._kustomization(piece, folder))
            elif path := self._shared.get(_key(piece)):
                self.files[path] = piece.files[piece.name]
                used.append(path)
            else:
                self.files |= {f"{folder}/{path}": content for path, content in piece.files.items()}
                entries.append(folder)
        for path in used:
            parent = posixpath.dirname(path)
            others = (other for other in self._shared.values() if other.startswith(f"{parent}/"))
            entries.append(parent if parent != f"{self._home}/shared" and set(others) <= set(used) else path)
        return [x for x in dict.fromkeys(entries) if not any(x.startswith(f"{y}/") for y in entries)]

    def _kustomization(self, piece: Piece, folder: str) -> str:
        """Adds a kustomization to the stack's one tree of them. What differs from that goes to `folder`."""
        top, tree = f"{self._home}/kustomize", Tree(piece.files)
        differing = {
            x for x, content in piece.files.items() if self.files.get(f"{top}/{x}", content) != content
        }
        own = tree.find(piece.entry)
        if differing == {own} and (
            moved := tree.moved(piece.entry, posixpath.relpath(f"{top}/{piece.entry}", folder))
        ):
            self.files |= {f"{top}/{path}": content for path, content in piece.files.items() if path != own}
            self.files[f"{folder}/{NAMES[0]}"] = moved
            return folder
        top = folder if differing else top
        self.files |= {f"{top}/{path}": content for path, content in piece.files.items()}
        return posixpath.normpath(f"{top}/{piece.entry}")


def _by_layer(pieces: Mapping[str, list[Piece]]) -> dict[Clusters, list[Piece]]:
    users: dict[object, tuple[Piece, list[str]]] = {}
    for cluster in sorted(pieces):
        for piece in pieces[cluster]:
            users.setdefault((piece.entry, frozenset(piece.files.items())), (piece, []))[1].append(cluster)
    layers: dict[Clusters, list[Piece]] = {}
    for piece, clusters in users.values():
        layers.setdefault(tuple(clusters), []).append(piece)
    return layers


def _key(piece: Piece) -> tuple[str, bytes | None]:
    return piece.origin, piece.files.get(piece.name)


def _shared(pieces: list[Piece], folder: str) -> dict[tuple[str, bytes | None], str]:
    """Returns new paths for the old files that several addons use alike, such as a component's."""
    uses = Counter(
        _key(x) for x in pieces if x.origin.endswith((".yaml", ".yml")) and "/." not in f"/{x.origin}"
    )
    keys = [key for key, times in uses.most_common() if times > 1]
    if not keys:
        return {}
    top = posixpath.commonpath([posixpath.dirname(posixpath.dirname(f"/{origin}")) for origin, _ in keys])
    paths: dict[tuple[str, bytes | None], str] = {}
    for key in keys:
        stem, suffix = posixpath.splitext(f"{folder}/{posixpath.relpath(f'/{key[0]}', top)}")
        earlier = sum(origin == key[0] for origin, _ in paths)
        paths[key] = f"{stem}-{earlier + 1}{suffix}" if earlier else stem + suffix
    return paths
