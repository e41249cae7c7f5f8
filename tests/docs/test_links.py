"""Every relative link leads somewhere, and every page can be found."""

import posixpath
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs import pages
from tests.project import REPO


def targets(page):
    for link in map(urlsplit, pages.read(page).links):
        if not link.scheme:
            path = posixpath.join(posixpath.dirname(page), unquote(link.path)) if link.path else page
            yield posixpath.normpath(path), link.fragment


@pytest.mark.parametrize("page", pages.PAGES)
def test_links_and_anchors_resolve(page):
    assert not [
        f"{path}#{anchor}"
        for path, anchor in targets(page)
        if not (REPO / path).exists() or (anchor and anchor not in pages.read(path).anchors)
    ]


def test_the_manual_stays_short():
    """It has 22 pages, and one more for the job of waves."""
    assert len([page for page in pages.PAGES if page.startswith("docs/")]) <= 23


def test_the_readme_leads_to_every_page():
    assert not set(pages.PAGES) - {"README.md", *(path for path, _ in targets("README.md"))}
