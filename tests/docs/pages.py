"""The manual's pages, as GitHub reads them."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

from tests.project import REPO

PAGES = [
    "README.md",
    *sorted(path.relative_to(REPO).as_posix() for path in (REPO / "docs").rglob("*.md")),
]

# These open with commands for clusters that run Flux, so tests/e2e/test_manual.py follows them.
VERIFY, EMERGENCY, CLUSTERS = NEED_FLUX = ("docs/verify.md", "docs/emergency.md", "docs/clusters.md")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    section: str  # the anchor of the heading above it
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """The file that a first line such as `# inventory/prod.yaml` names."""
        match = re.match(r"# ([\w./-]+\.\w+)\n", self.text)
        return match and Path(match[1])

    @property
    def commands(self):
        """Each command, with the lines that the page shows as its output."""
        text = re.sub(r"\\\n\s*|(?<=\|)\n\s+", "", self.text)
        if self.language == "sh":
            return [(line, []) for line in text.splitlines() if line.strip()]
        if self.language == "console" or text.startswith("$ "):
            parts = [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]
            return [(command, output) for command, *output in parts]
        return []


@dataclass
class Page:
    anchors: list[str]
    blocks: list[Block]
    links: list[str]
    spans: list[str]  # inline code

    @property
    def opening(self):
        """Return the blocks between the page's title and its next heading."""
        return [block for block in self.blocks if block.section == self.anchors[0]]


@cache
def read(name):
    page = Page([], [], [], [])
    tokens = MarkdownIt("commonmark").enable("table").parse((REPO / name).read_text())
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        if token.type == "fence":
            page.blocks.append(Block(name, token.map[0] + 1, page.anchors[-1], token.info, token.content))
        children = token.children or []
        page.spans += [child.content for child in children if child.type == "code_inline"]
        page.links += [url for child in children if (url := child.attrGet("href") or child.attrGet("src"))]
        if token.type == "inline" and before.type == "heading_open":
            page.anchors.append(_anchor("".join(child.content for child in children), page.anchors))
    return page


def all_blocks(*languages):
    return [block for name in PAGES for block in read(name).blocks if block.language in languages]


def _anchor(heading, taken):
    anchor = plain = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
    number = 0
    while anchor in taken:
        number += 1
        anchor = f"{plain}-{number}"
    return anchor
