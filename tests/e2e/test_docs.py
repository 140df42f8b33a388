"""The manual's examples and links."""

import re
import shlex

import pytest
from harness import NEWEST_TORCH, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = [text for page in PAGES for text in re.findall(r"```dvg\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("text", PROGRAMS, ids=range(len(PROGRAMS)))
def test_example_programs_agree(diverge, text):
    diverge.write("example.dvg", text)
    assert diverge.json("check", "example.dvg")["results"][0]["verdict"] == "agree"


def test_example_programs_for_pytorch_agree(diverge, torch_python):
    texts = [text for page in PAGES for text in re.findall(r"```dvg torch\n(.*?)```", page.read_text(), re.S)]
    assert texts
    for text in texts:
        diverge.write("example.dvg", text)
        (result,) = diverge.json("check", "example.dvg", "--python", torch_python)["results"]
        assert result["verdict"] == "agree"


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readmes_finding_fails_on_the_release_that_it_names(diverge, torch_release):
    (script,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    diverge.write("repro.py", script)
    results = diverge.json("check", "repro.py", "--python", torch_release(NEWEST_TORCH), status=1)["results"]
    assert script.startswith(f"# {results[0]['kind']}: ")


def test_the_readmes_commands_run(diverge, torch_release):
    """As written, but short, aimed at an old release's bugs, and without `scripts/test`."""
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    commands = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    commands.remove(["scripts/test"])
    python = torch_release("2.8.0")
    spelled = {f"$(scripts/get-torch {NEWEST_TORCH})": python, "python3": python}
    short = ["--seed", "1", "--count", "20"]
    aimed = ["--focus", "custom-ops", "--backend", "aot_eager"]
    statuses = []
    for script, *words in commands:
        assert script == "scripts/run"
        if "ID" in words:
            spelled["ID"] = diverge.json("list")[0]["id"]
        if words[0] == "fuzz":
            words += short + aimed * ("--python" in words)
        statuses.append(diverge(*[spelled.get(word, word) for word in words], status=None).returncode)
    assert statuses == [0, 1, 0, 0, 1]
