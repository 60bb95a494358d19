"""The manual's pages, as the tests read them."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]
PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/*.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    title: str | None  # the name of the file to save it as
    appended: bool  # to that file
    text: str
    line: int


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks(page, language=None):
    for token in tokens(page):
        if token.type == "fence" and language in (None, named := token.info.partition(" ")[0]):
            title = re.search(r'(title|append)="(.+)"', token.info)
            yield Block(named, title and title[2], "append=" in token.info, token.content, token.map[0] + 1)


def inline(page, *types):
    return [child for token in tokens(page) for child in token.children or () if child.type in types]


def anchors(page):
    """Those that GitHub gives to the headings."""
    found = tokens(page)
    headings = [found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
