"""Files that take a tenth of the memory while they wait to be written."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Container, ItemsView, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

_LARGE = 2048  # bytes; less takes no room once packed


def pack(batch: Sequence[Mapping[str, bytes]]) -> list[PackedFiles]:
    """Packs the files of some clusters. A large one that they share stays as it is, and so is held once."""
    uses = Counter(id(content) for files in batch for content in files.values() if len(content) > _LARGE)
    shared = {key for key, times in uses.items() if times * 4 > max(len(batch), 4)}
    return [PackedFiles(files, shared) for files in batch]


class PackedFiles(Mapping[str, bytes]):
    """Reading one file unpacks them all, so go through `items`."""

    def __init__(self, files: Mapping[str, bytes], shared: Container[int]) -> None:
        """`shared` has the ids of the contents to leave unpacked."""
        self._paths = "\0".join(files)
        self._plain = {path: content for path, content in files.items() if id(content) in shared}
        contents = [b"" if path in self._plain else content for path, content in files.items()]
        self._sizes = [*map(len, contents)]
        self._packed = zlib.compress(b"".join(contents), 1)

    def items(self) -> ItemsView[str, bytes]:
        whole, bounds = zlib.decompress(self._packed), pairwise(accumulate(self._sizes, initial=0))
        unpacked = {path: whole[start:end] for path, (start, end) in zip(self, bounds, strict=True)}
        return (unpacked | self._plain).items()

    def __getitem__(self, path: str) -> bytes:
        return dict(self.items())[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths.split("\0") if self._sizes else ())

    def __len__(self) -> int:
        return len(self._sizes)
