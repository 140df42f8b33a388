#include <algorithm>
#include <set>

#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "reports/graph_drawing.h"
#include "reports/html_assets.h"
#include "reports/plot.h"
#include "reports/renderers.h"

namespace diverge::reports {
namespace {

// Beyond this, a section is quicker to read as a list of titles.
constexpr size_t kMaxUnfolded = 10;
constexpr size_t kMaxRuns = 50;
constexpr size_t kMaxFunctions = 2000;

void write_listing(MarkupWriter& out, std::string_view heading, const std::string& text) {
  out.line(R"(<div class="listing"><h4>{} <button class="copy" type="button">Copy</button></h4>)", heading);
  out.line("<pre><code>{}</code></pre></div>", text);
}

void write_fact(MarkupWriter& out, std::string_view label, const std::string& value) {
  if (!value.empty()) out.line("<dt>{}</dt><dd>{}</dd>", label, value);
}

void write_facts(MarkupWriter& out, const Finding& finding) {
  out.line("<dl>");
  write_fact(out, "Baseline", standing_text(finding));
  write_fact(out, "Blamed stage", blame_text(finding.best.blame));
  write_fact(out, "Repro",
             fmt::format("{}, {}", confidence_text(finding.best),
                         finding.best.minimized ? "minimized" : "not minimized"));
  // Other schemes, such as javascript:, must not be followed.
  if (finding.link.starts_with("https://") || finding.link.starts_with("http://")) {
    out.line(R"(<dt>Link</dt><dd><a href="{0}" rel="noreferrer">{0}</a></dd>)", finding.link);
  } else {
    write_fact(out, "Link", finding.link);
  }
  write_fact(out, "Note", finding.note);
  for (const Sighting& sighting : finding.sightings) {
    std::vector<std::string> events;
    if (sighting.first != 0) {
      events.push_back(
          fmt::format("failed from {} to {}", time_text(sighting.first), time_text(sighting.last)));
    }
    if (sighting.passed != 0) events.push_back("passed on " + time_text(sighting.passed));
    write_fact(out, "Build", fmt::format("{}: {}", build_text(sighting.build), join(events, "; ")));
  }
  if (finding.needs_attention()) {
    out.line("<dt>Next</dt><dd><code>diverge export {} --format issue</code>", finding.id);
    out.line("<code>diverge triage {} --state known</code></dd>", finding.id);
  }
  out.line("</dl>");
}

void write_graph(MarkupWriter& out, const Finding& finding) {
  try {
    draw_graph(out, parse_program(finding.best.program, finding.id).function);
  } catch (const BadInput& error) {
    out.line(R"(<p class="muted">No drawing: {}</p>)", error.what());
  }
}

void write_finding(MarkupWriter& out, const Finding& finding, bool changed, bool unfolded) {
  constexpr std::array kAnswers = {"unknown", "no", "yes"};
  const Occurrence& best = finding.best;
  out.line(
      R"(<details class="finding" id="finding-{}" data-kind="{}" data-stage="{}" data-regression="{}"{}><summary>)",
      finding.id, name(finding.kind()), best.blame.stage.empty() ? "unknown" : best.blame.stage,
      kAnswers.at(static_cast<int>(finding.standing)), unfolded ? " open" : "");
  out.line(R"(<code>{}</code> <span class="kind{}">{}</span> <span class="title">{}</span>)", finding.id,
           is_silent(finding.kind()) ? " silent" : "", name(finding.kind()), finding.title());
  if (!best.confirmed()) out.line(R"(<span class="kind">{}</span>)", confidence_text(best));
  out.line(R"(<span class="muted">ops {} · hits {} · {}</span></summary>)", best.ops,
           count_text(finding.hits), changed ? "this night" : "since " + time_text(finding.state_since));

  out.line(R"(<div class="body"><div>)");
  write_facts(out, finding);
  if (finding.standing == Standing::Regression) {
    if (!best.blame.hunks.empty()) write_listing(out, "Changes that it runs through", best.blame.hunks);
    if (const std::string commands = bisect_commands(finding); !commands.empty())
      write_listing(out, "To bisect", commands);
  }
  if (!best.verdict.detail.empty()) {
    write_listing(out, is_silent(finding.kind()) ? "Differing values" : "Log", best.verdict.detail);
  }
  const Listing repro = repro_listing(finding);
  write_listing(out, repro.language == "python" ? "Repro (Python)" : "Repro (.dvg)", repro.text);
  if (!best.blame.ablation.empty()) write_listing(out, "Ablation", join(best.blame.ablation, "\n"));
  out.line("</div><figure>");
  write_graph(out, finding);
  out.line("</figure></div></details>");
}

void write_sections(MarkupWriter& out, const Digest& digest, bool news) {
  for (const Section& section : digest.sections) {
    if (section.is_news != news || section.findings.empty()) continue;
    out.line(R"(<section><h2 id="{}">{} ({})</h2>)", identifier_part(section.title), section.title,
             section.findings.size());
    const bool is_short = section.findings.size() <= kMaxUnfolded;
    for (const Finding& finding : section.findings) {
      const bool changed = digest.night.changed(finding);
      write_finding(out, finding, changed, is_short && changed && finding.needs_attention());
    }
    out.line("</section>");
  }
}

// The script fills in the choices, from the findings that there are.
void write_filters(MarkupWriter& out) {
  out.line(R"(<p id="filters">)");
  for (const char* key : {"kind", "stage", "regression"})
    out.line(R"(<label>{0} <select name="{0}"><option value="">any</option></select></label>)", key);
  out.line(R"(<span class="muted"></span></p>)");
}

void write_change(MarkupWriter& out, const Digest& digest) {
  if (!digest.night.compared) return;
  out.line(R"(<h2 id="change">The change</h2><p>{}</p><div class="scroll">)", change_text(digest));
  const size_t shown = std::min(digest.change.size(), kMaxFunctions);
  for (const ChangedFunction& function : std::span(digest.change).first(shown)) {
    out.line(R"(<details><summary><code>{}</code> <span class="muted">{} of {} not reached</span></summary>)",
             function.name, function.unreached.size(), function.lines);
    out.line("<pre><code>{}</code></pre></details>", unreached_text(function));
  }
  if (shown < digest.change.size())
    out.line("<p>And {} functions with fewer such lines.</p>", digest.change.size() - shown);
  out.line("</div>");
}

void write_plots(MarkupWriter& out, const Digest& digest) {
  out.line(R"(<h2>Over time</h2><div class="columns">)");
  out.line("<figure><h3>Distinct findings, by time spent fuzzing</h3>");
  draw_plot(out, digest.findings_over_time);
  out.line("</figure><figure><h3>Features of the compiler reached</h3>");
  draw_plot(out, digest.coverage_over_time);
  out.line("</figure></div>");
}

void write_tallies(MarkupWriter& out, std::string_view heading, const std::vector<Tally>& tallies,
                   bool with_compared) {
  out.line(R"(<div><h3>{} ({})</h3><div class="scroll"><table>)", heading, tallies.size());
  out.line(R"(<tr><th></th><th class="number">Programs</th>)");
  if (with_compared) out.line(R"(<th class="number">Compared</th>)");
  out.line("</tr>");
  for (const Tally& tally : tallies) {
    out.line(R"(<tr><td>{}</td><td class="number">{}</td>)", tally.name, count_text(tally.programs));
    if (with_compared) out.line(R"(<td class="number">{}</td>)", count_text(tally.compared));
    out.line("</tr>");
  }
  out.line("</table></div></div>");
}

void write_coverage(MarkupWriter& out, const Night& night) {
  const std::vector<Tally> ops = tallies_of(night, Topic::Op);
  std::set<std::string_view> compared;
  for (const Tally& tally : ops) {
    if (tally.compared > 0) compared.insert(tally.name);
  }
  std::vector<std::string> missed;
  int total = 0;
  for (const Op& op : catalog()) {
    if (!op.is_tensor_op()) continue;
    ++total;
    if (!compared.contains(op.name)) missed.emplace_back(op.name);
  }

  out.line("<h2>The night's coverage</h2>");
  out.line("<details><summary>{} of the catalog's {} ops were compared</summary>", total - missed.size(),
           total);
  out.line("<p>Not compared: {}</p></details>", missed.empty() ? "none" : join(missed));
  out.line(R"(<div class="columns">)");
  write_tallies(out, "Ops", ops, true);
  write_tallies(out, "Features", tallies_of(night, Topic::Feature), true);
  write_tallies(out, "Reasons for inconclusive", tallies_of(night, Topic::Reason), false);
  out.line("</div>");
}

void write_runs(MarkupWriter& out, const std::vector<RunRecord>& runs) {
  const size_t shown = std::min(runs.size(), kMaxRuns);
  out.line(R"(<h2>Runs (the last {} of {})</h2><div class="scroll"><table>)", shown, runs.size());
  out.line(R"(<tr><th>Started</th><th>Build</th><th>Command</th><th>Seed</th>)");
  out.line(R"(<th class="number">Programs</th><th class="number">CPU time</th></tr>)");
  std::for_each(runs.rbegin(), runs.rbegin() + shown, [&](const RunRecord& run) {
    out.line(R"(<tr><td class="time">{}</td><td>{}</td><td><code>{}</code></td><td>{}</td>)",
             time_text(run.started), build_text(run.build), run.options.empty() ? run.command : run.options,
             run.seed);
    out.line(R"(<td class="number">{}</td><td class="number">{}</td></tr>)", count_text(run.counts.programs),
             duration_text(run.cpu_seconds));
  });
  out.line("</table></div>");
}

}  // namespace

std::string render_html(const Digest& digest) {
  MarkupWriter out;
  out.line(R"(<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">)");
  out.line(R"(<meta name="viewport" content="width=device-width, initial-scale=1">)");
  out.line(R"(<meta http-equiv="Content-Security-Policy")");
  out.line(R"(  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">)");
  out.line("<title>diverge: {}</title>", headline(digest));
  out.verbatim(kStyleSheet);
  out.line("</head><body>");
  out.line("<h1>diverge: {}</h1><p>{}</p>", headline(digest), night_text(digest.night));
  write_filters(out);
  write_sections(out, digest, true);
  write_change(out, digest);
  write_plots(out, digest);
  write_sections(out, digest, false);
  write_coverage(out, digest.night);
  write_runs(out, digest.runs);
  out.verbatim(kScript);
  out.line("</body></html>");
  return out.text();
}

}  // namespace diverge::reports
