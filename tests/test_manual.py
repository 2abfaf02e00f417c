import re
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.core.management import find_commands
from markdown_it import MarkdownIt

from taskagent.cli import USAGE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = [
    path
    for package in ("approvals", "bounded", "literals", "memory", "taskagent")
    for path in (ROOT / package).rglob("*.py")
]


def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text())


def links(page):
    """Each relative link of a page, as a path and an anchor."""
    inline = [child for token in tokens(page) for child in token.children or []]
    addresses = [urlsplit(address) for one in inline if (address := one.attrGet("href") or one.attrGet("src"))]
    return [((page.parent / (to.path or page.name)).resolve(), to.fragment) for to in addresses if not to.scheme]


def anchors(page):
    found = tokens(page)
    headings = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def in_source(pattern):
    return {name for path in SOURCES for name in re.findall(pattern, path.read_text())}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [
        (to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))
    ] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {to for to, _ in links(PAGES[0])} == set()


def test_the_pages_that_the_source_names_exist():
    assert [name for name in in_source(r"docs/[\w/-]+\.md") if not (ROOT / name).exists()] == []


def test_nothing_says_to_install_a_name_that_is_not_ours_on_pypi():
    """Only a direct reference, as in `NAME[extra] @ git+…`, keeps an installer from looking the name up."""
    name = r"(?:django[-_])?taskagent"
    installer = r"(?:(?:pip3?|pipx|tool) (?:install|run)|(?:uv|poetry) add|uvx)(?: +-[-\w]+)* +['\"]?"
    by_name = re.compile(rf"(?:{installer}{name}\b(?!\[)|{name}\[[-\w,%()]+\])(?! @ git\+)", re.IGNORECASE)
    others = [*(ROOT / "templates").rglob("*.html"), *(ROOT / "taskagent").rglob("*.po"), ROOT / "CHANGELOG.md"]
    texts = {path: path.read_text() for path in [*PAGES, *SOURCES, *others, ROOT / "Dockerfile", ROOT / "Makefile"]}
    assert [(path.name, found) for path, text in texts.items() for found in by_name.findall(text)] == []
    named = {extra for text in texts.values() for extra in re.findall(r"install '\.\[([-\w]+)\]'", text)}
    assert named == set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])


def test_every_setting_is_listed():
    listed = re.findall(r"TASKAGENT_\w+", (ROOT / "docs/settings.md").read_text())
    assert in_source(r"\bTASKAGENT_[A-Z_]*[A-Z]\b") == set(listed)


def test_every_command_is_listed():
    listed = re.findall(r"`(?:taskagent )?([a-z]+)[ `]", (ROOT / "docs/settings.md").read_text())
    commands = {*find_commands(ROOT / "taskagent/management"), *re.findall(r"^  ([a-z]+) ", USAGE, re.MULTILINE)}
    assert commands - set(listed) == set()
