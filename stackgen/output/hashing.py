"""Hash a large file once for all the clusters that have it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

_LARGE = 2048  # bytes; less is hashed as quickly as it is looked up
_MOST_PATHS = 10_000


@dataclass
class Hasher:
    """Remembers the last content of each path, since comparing bytes is far quicker than hashing them."""

    hash: Callable[[bytes], str]
    cached: bool
    _last: dict[str, tuple[bytes, str]] = field(default_factory=dict)

    def __call__(self, path: str, content: bytes) -> str:
        if len(content) < _LARGE or not self.cached:
            return self.hash(content)
        if not (last := self._last.get(path)) or last[0] != content:
            if len(self._last) >= _MOST_PATHS:
                self._last.clear()
            last = self._last[path] = content, self.hash(content)
        return last[1]
