"""Files that take a tenth of the memory while they wait to be written."""

from __future__ import annotations

import zlib
from collections.abc import ItemsView, Iterator, Mapping
from itertools import accumulate, pairwise


class PackedFiles(Mapping[str, bytes]):
    """Reading one file unpacks them all, so go through `items`."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._paths = "\0".join(files)
        self._sizes = [len(content) for content in files.values()]
        self._packed = zlib.compress(b"".join(files.values()), 1)

    def items(self) -> ItemsView[str, bytes]:
        whole, bounds = zlib.decompress(self._packed), pairwise(accumulate(self._sizes, initial=0))
        return {path: whole[start:end] for path, (start, end) in zip(self, bounds, strict=True)}.items()

    def __getitem__(self, path: str) -> bytes:
        return dict(self.items())[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths.split("\0") if self._sizes else ())

    def __len__(self) -> int:
        return len(self._sizes)
