// The style sheet and the script of the HTML report.
#pragma once

namespace diverge::reports {

inline constexpr const char* kStyleSheet = R"html(<style>
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f5f6f8; --line: #d4d8de; --text: #1d2329; --muted: #5c6670;
  --accent: #1f62c4; --alarm: #c2331f; --good: #1b7a3d;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #14171b; --panel: #1e2329; --line: #39414a; --text: #e3e7eb; --muted: #98a3ad;
    --accent: #74abf7; --alarm: #ff8a76; --good: #62cc87;
  }
}
body { max-width: 1180px; margin: 0 auto; padding: 16px 20px 60px; font: 14px/1.5 system-ui, sans-serif;
       color: var(--text); background: var(--page); overflow-wrap: anywhere; }
h1 { margin-bottom: 0; font-size: 24px; }
h2 { margin: 32px 0 10px; font-size: 18px; }
h3, h4 { margin: 12px 0 4px; font-size: 14px; }
#filters label { margin-right: 14px; }
#Regressions, #New, #Regressed { color: var(--alarm); }
#Fixed { color: var(--good); }
a { color: var(--accent); }
code, .graph text { font: 12px/1.45 ui-monospace, monospace; }
pre { margin: 0; padding: 10px; max-height: 520px; overflow: auto; line-height: 1.25; border-radius: 6px;
      background: var(--panel); }
figure { margin: 0; }
summary { cursor: pointer; }
.muted, dt { color: var(--muted); }

.finding { margin: 6px 0; padding: 8px 12px; border: 1px solid var(--line); border-radius: 8px; }
.finding .title { font-weight: 600; }
.finding .body { display: grid; grid-template-columns: minmax(0, 1fr) fit-content(35%); gap: 20px; }
.kind { padding: 1px 8px; border: 1px solid; border-radius: 10px; font-size: 12px; white-space: nowrap; }
.kind.silent { color: var(--alarm); }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 2px 14px; }
dd { margin: 0; white-space: pre-line; }
.copy { margin-left: 6px; font-size: 12px; cursor: pointer; }

.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 24px; }
.scroll { max-height: 360px; overflow: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th { position: sticky; top: 0; text-align: left; white-space: nowrap; background: var(--page); }
th, td { padding: 3px 8px; border-bottom: 1px solid var(--line); }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.number, .time { white-space: nowrap; }

svg { max-width: 100%; }
.graph rect { fill: var(--panel); stroke: var(--accent); }
.graph rect.port { fill: var(--page); stroke: var(--muted); }
.graph text { fill: var(--text); text-anchor: middle; dominant-baseline: central; }
.graph .edge { fill: none; stroke: var(--muted); }
.graph .write { stroke: var(--alarm); }
.graph .edge.write { stroke-dasharray: 4 3; }
.plot text { fill: currentColor; font-size: 11px; }
.plot .grid { stroke: var(--line); }
.plot .curve { fill: none; stroke: currentColor; stroke-width: 2; }
.series0 { color: var(--accent); }
.series1 { color: var(--alarm); }

@media (max-width: 760px) { .finding .body { display: block; } }
</style>)html";

inline constexpr const char* kScript = R"html(<script>
document.addEventListener("click", async (event) => {
  const button = event.target.closest(".copy");
  if (!button) return;
  const code = button.closest(".listing").querySelector("code");
  let copied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Browsers withhold the clipboard from pages that are served over plain HTTP.
    getSelection().selectAllChildren(code);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => { button.textContent = "Copy"; }, 1500);
});

const findings = [...document.querySelectorAll(".finding")];
const filters = [...document.querySelectorAll("#filters select")];
for (const filter of filters) {
  const values = new Set(findings.map((each) => each.dataset[filter.name]));
  filter.append(...[...values].sort().map((value) => new Option(value)));
}
document.querySelector("#filters").addEventListener("change", () => {
  for (const each of findings) {
    each.hidden = filters.some((filter) => filter.value && filter.value !== each.dataset[filter.name]);
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !section.querySelector(".finding:not([hidden])");
  }
  const shown = findings.filter((each) => !each.hidden).length;
  document.querySelector("#filters span").textContent = `${shown} of ${findings.length} shown`;
});
</script>)html";

}  // namespace diverge::reports
