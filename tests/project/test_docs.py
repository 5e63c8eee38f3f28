"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples_of(page):
    """A block marked `py` needs something that a test has not got, and is left out."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, in_threads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, example in enumerate(examples_of(page), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), names)


def test_links_lead_to_files_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()) for page in PAGES}
    assert [(p.name, link) for p in PAGES for link in links[p] if not (p.parent / link).exists()] == []
    assert set(PAGES[1:]) <= {ROOT / link for link in links[PAGES[0]]}
