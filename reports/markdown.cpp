#include <algorithm>

#include "engine/core/code_writer.h"
#include "reports/escape.h"
#include "reports/renderers.h"

namespace diverge::reports {
namespace {

// GitHub drops a job summary of more than 1 MiB.
constexpr size_t kMaxRows = 100;
constexpr size_t kMaxRepros = 10;
constexpr size_t kMaxReproBytes = 8000;
constexpr size_t kMaxCellBytes = 300;
constexpr size_t kMaxReasons = 5;
constexpr size_t kMaxListedFunctions = 25;
constexpr size_t kMaxUnreachedBytes = 1500;

std::string cell(std::string_view text) {
  return escape_markdown(text.substr(0, kMaxCellBytes)) + (text.size() > kMaxCellBytes ? "…" : "");
}

void write_table(CodeWriter& out, const std::vector<Finding>& findings) {
  out.line("| ID | Kind | Title | Stage | Ops | Hits | Triage |");
  out.line("|---|---|---|---|--:|--:|---|");
  for (size_t i = 0; i < std::min(findings.size(), kMaxRows); ++i) {
    const Finding& finding = findings[i];
    const Occurrence& best = finding.best;
    out.line("| {} | {}{} | {} | {} | {} | {} | {} {} |", cell(finding.id), name(finding.kind()),
             best.confirmed() ? "" : ", " + confidence_text(best), cell(finding.title()),
             cell(blame_text(best.blame)), best.ops, count_text(finding.hits), cell(finding.link),
             cell(finding.note));
  }
  if (findings.size() > kMaxRows) out.line("\nThe HTML report has {} more.", findings.size() - kMaxRows);
  out.line();
}

void write_repros(CodeWriter& out, const std::vector<Finding>& findings) {
  for (size_t i = 0; i < std::min(findings.size(), kMaxRepros); ++i) {
    if (!findings[i].needs_attention()) continue;
    if (const std::string& hunks = findings[i].best.blame.hunks;
        findings[i].standing == Standing::Regression && !hunks.empty()) {
      out.line("{} runs through:\n\n{}\n", identifier_part(findings[i].id),
               fenced(hunks.substr(0, kMaxReproBytes), "diff"));
      if (const std::string commands = bisect_commands(findings[i]); !commands.empty())
        out.line("{}\n", fenced(commands, "sh"));
    }
    const Listing repro = repro_listing(findings[i]);
    if (repro.text.size() > kMaxReproBytes) continue;
    out.line("<details><summary>Repro of {}</summary>\n", identifier_part(findings[i].id));
    out.line("{}\n\n</details>\n", fenced(repro.text, repro.language));
  }
}

void write_sections(CodeWriter& out, const Digest& digest, bool news) {
  for (const Section& section : digest.sections) {
    if (section.is_news != news || section.findings.empty()) continue;
    out.line("## {} ({})\n", section.title, section.findings.size());
    write_table(out, section.findings);
    write_repros(out, section.findings);
  }
}

void write_change(CodeWriter& out, const Digest& digest) {
  if (!digest.night.compared) return;
  out.line("## The change\n\n{}\n", escape_markdown(change_text(digest)));
  for (size_t i = 0; i < digest.change.size() && !digest.change[i].unreached.empty(); ++i) {
    if (i == kMaxListedFunctions) return out.line("The HTML report has more.\n");
    const ChangedFunction& function = digest.change[i];
    out.line("{}, {} of {} not reached:\n", cell(function.name), function.unreached.size(), function.lines);
    out.line("{}\n", fenced(unreached_text(function).substr(0, kMaxUnreachedBytes), "text"));
  }
}

}  // namespace

std::string render_markdown(const Digest& digest) {
  CodeWriter out;
  out.line("# diverge: {}\n", headline(digest));
  out.line("{}\n", escape_markdown(night_text(digest.night)));
  write_sections(out, digest, true);
  write_change(out, digest);
  write_sections(out, digest, false);

  const std::vector<Tally> reasons = tallies_of(digest.night, Topic::Reason);
  if (!reasons.empty()) out.line("## Commonest reasons for inconclusive\n");
  for (size_t i = 0; i < std::min(reasons.size(), kMaxReasons); ++i) {
    out.line("- {} × {}", count_text(reasons[i].programs), cell(reasons[i].name));
  }
  return out.text();
}

}  // namespace diverge::reports
