"""Every link in the Markdown files leads to a file, and to a heading of that file."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MANUAL = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(MANUAL.rglob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link as its text, the file that it leads to and its anchor."""
    for link in re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        if "://" not in path:
            yield link, (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    # The manual is installed without the rest of the tree.
    bound = MANUAL if page.is_relative_to(MANUAL) else ROOT
    broken = [
        link
        for link, file, anchor in links(page)
        if not file.exists()
        or not file.is_relative_to(bound)
        or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = MANUAL / "README.md"
    listed = {file for _, file, _ in links(contents)}
    assert set(MANUAL.rglob("*.md")) - listed == {contents}
