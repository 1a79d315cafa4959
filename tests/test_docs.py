"""The docs' links lead somewhere, and their list of settings is whole."""

import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from skysweep.core.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    """Code blocks are left out, since a comment in one looks like a heading."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """They are made from the headings as GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_relative_link_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_each_setting_is_in_its_section_of_the_reference():
    parts = re.split(r"^## `?(\w+)`?$", prose(ROOT / "docs/reference/settings.md"), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    keys = []
    for name, field in Settings.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [(name, key) for key in field.annotation.model_fields]
        else:
            keys.append(("General", name))
    assert [(name, key) for name, key in keys if not re.search(rf"`{key}[`.]", sections[name])] == []


def test_each_page_that_the_source_names_exists():
    folders = "actors", "benchmarks", "cluster", "configs", "infra", "skysweep", "tests", "triton_models"
    files = [
        file for folder in folders for kind in ("py", "yaml") for file in (ROOT / folder).rglob(f"*.{kind}")
    ]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_each_function_and_file_in_the_path_of_a_frame_exists():
    steps = re.findall(
        r"^\| \d+ \|.*\| (.+) \| `(.+)` \|$", prose(ROOT / "CONTRIBUTING.md"), flags=re.MULTILINE
    )
    assert len(steps) == 10
    for functions, file in steps:
        source = (ROOT / "skysweep" / file).read_text()
        for name in re.findall(r"\w+", " ".join(re.findall("`(.+?)`", functions))):
            assert re.search(rf"(def|class) {name}\b", source), (name, file)
