"""Reports, read by the programs that are meant to read them."""

import json
import re
from html import unescape
from xml.etree import ElementTree

import pytest
from harness import SHALLOW_FAULT, SHORT_HUNT, run

HOSTILE = "\"'></dd></pre><img src=x onerror=\"document.title='owned'\"><script>alert(1)</script>]]>\x1b é"

# Runs after the report's own script, presses a copy button, and leaves what it saw in the page.
PROBE = """<script>
const seen = {};
Object.defineProperty(navigator, "clipboard", {value: {writeText: async (text) => { seen.copied = text; }}});
const finding = document.querySelector(".finding");
const repro = [...finding.querySelectorAll(".listing")].find((each) => each.textContent.includes("Repro"));
repro.querySelector(".copy").click();
addEventListener("load", () => {
  finding.open = true;
  seen.id = finding.querySelector("summary code").textContent;
  seen.title = document.title;
  seen.text = document.querySelector("body").textContent;
  seen.foreignElements = document.querySelectorAll("img, a[href^=javascript]").length;
  seen.resources = performance.getEntriesByType("resource").length;
  seen.graphWidth = finding.querySelector("svg").getBoundingClientRect().width;
  seen.curves = [...document.querySelectorAll(".curve")].map((curve) => curve.getTotalLength());
  seen.overflows = document.documentElement.scrollWidth > innerWidth;
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = JSON.stringify(seen);
});
</script>"""

# Makes each choice of each filter, and notes the findings that can then be seen.
FILTER_PROBE = """<script>
const seen = {};
for (const select of document.querySelectorAll("select")) {
  for (const option of [...select.options].reverse()) {
    select.value = option.value;
    select.dispatchEvent(new Event("change", {bubbles: true}));
    const visible = [...document.querySelectorAll(".finding")].filter((each) => each.offsetHeight > 0);
    seen[`${select.name}=${option.value}`] = visible.map((each) => each.id.slice("finding-".length)).sort();
  }
}
document.body.innerHTML = `<output>${JSON.stringify(seen)}</output>`;
</script>"""
OTHER_FAULT = "guards-from-pruned-arguments"


@pytest.fixture
def triaged(diverge):
    """A corpus in which every finding has a hostile note and link."""
    findings = diverge.json("fuzz", *SHALLOW_FAULT, *SHORT_HUNT, status=1)["findings"]
    for finding in findings:
        diverge(
            "triage", finding["id"], "--state", "known", "--note", HOSTILE, "--link", "javascript:alert(1)"
        )
    return findings


def open_in_browser(diverge, chromium, probe):
    """What the probe leaves in the HTML report."""
    page = diverge.directory / "report.html"
    diverge("report", "--format", "html", "-o", page)
    with page.open("a", encoding="utf-8") as file:
        file.write(probe)

    # Chromium's sandbox does not start as root. No name resolves, so the browser stays off the network.
    options = [
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1200,900",
    ]
    profile = f"--user-data-dir={diverge.directory / 'profile'}"
    dom = run(chromium, *options, profile, "--dump-dom", page.as_uri()).stdout
    return json.loads(unescape(re.search("<output>(.*)</output>", dom, re.DOTALL).group(1)))


def test_filters_in_a_browser(diverge, tool):
    diverge("fuzz", *SHALLOW_FAULT, *SHORT_HUNT, "--baseline", "stock", status=1)
    diverge("fuzz", "--inject", OTHER_FAULT, "--count", "160", "--seed", "1", status=1)
    findings = diverge.json("list")
    seen = open_in_browser(diverge, tool("chromium"), FILTER_PROBE)

    expected = {"kind=": [], "stage=": [], "regression=": []}
    for each in findings:
        answer = {True: "yes", None: "unknown"}[each["regression"]]
        for choice in (
            f"kind={each['kind']}",
            f"stage={each['stage']}",
            f"regression={answer}",
            *list(expected)[:3],
        ):
            expected.setdefault(choice, []).append(each["id"])
    assert len(expected) == 9
    assert seen == {choice: sorted(ids) for choice, ids in expected.items()}


def test_html_in_a_browser(diverge, triaged, tool):
    seen = open_in_browser(diverge, tool("chromium"), PROBE)
    assert seen["copied"] == diverge("export", seen["id"], "--format", "dvg").stdout
    assert seen["title"] == "diverge: 0 new, 0 regressed, 0 fixed"
    assert HOSTILE.replace("\x1b", "\ufffd") in seen["text"]
    assert (seen["foreignElements"], seen["resources"], seen["overflows"]) == (0, 0, False)
    assert seen["graphWidth"] > 0
    assert len(seen["curves"]) == 3 and min(seen["curves"]) > 0


def test_junit_in_an_xml_parser(diverge, triaged):
    diverge("report", "--format", "junit", "-o", "junit.xml")
    suite = ElementTree.parse(diverge.directory / "junit.xml").find("testsuite")
    messages = [skipped.get("message") for skipped in suite.iter("skipped")]
    assert len(messages) == int(suite.get("skipped")) == len(triaged)
    assert all(message.endswith(HOSTILE.replace("\x1b", "\ufffd")) for message in messages)
