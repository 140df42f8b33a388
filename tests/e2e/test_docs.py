"""The manual's examples and links."""

import re

import pytest
from harness import NEWEST_TORCH, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = [text for page in PAGES for text in re.findall(r"```dvg\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("text", PROGRAMS, ids=range(len(PROGRAMS)))
def test_example_programs_agree(diverge, text):
    diverge.write("example.dvg", text)
    assert diverge.json("check", "example.dvg")["results"][0]["verdict"] == "agree"


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readmes_finding_fails_on_the_release_that_it_names(diverge, torch_release):
    (script,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    diverge.write("repro.py", script)
    results = diverge.json("check", "repro.py", "--python", torch_release(NEWEST_TORCH), status=1)["results"]
    assert script.startswith(f"# {results[0]['kind']}: {results[0]['title']}")
