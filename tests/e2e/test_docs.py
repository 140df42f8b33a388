"""The manual's examples and links."""

import re

import pytest
from harness import ROOT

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
