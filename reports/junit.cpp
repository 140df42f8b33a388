#include "engine/core/text.h"
#include "reports/markup_writer.h"
#include "reports/renderers.h"

namespace diverge::reports {
namespace {

void write_case(MarkupWriter& out, const Finding& finding) {
  // CI systems track a test by its name, so that holds the ID alone: a title changes as a repro shrinks.
  out.line(R"(  <testcase classname="diverge.{}" name="{}">)", name(finding.kind()), finding.id);
  if (finding.needs_attention()) {
    const Occurrence& best = finding.best;
    out.line(R"(    <failure type="{}" message="{}: {}">)", name(finding.kind()), name(finding.state),
             finding.title());
    out.line("{} on {}", confidence_text(best), build_text(best.build));
    if (!best.blame.stage.empty()) out.line("stage: {}", blame_text(best.blame));
    if (finding.standing == Standing::Regression)
      out.line("It {}.\n{}", standing_text(finding), best.blame.hunks);
    out.line("\n{}\n\n{}</failure>", best.verdict.detail, repro_listing(finding).text);
  } else if (finding.state != State::Fixed) {
    std::vector<std::string> parts = {finding.title(), standing_text(finding), finding.link, finding.note};
    std::erase(parts, "");
    out.line(R"(    <skipped message="{}: {}"/>)", name(finding.state), join(parts, "; "));
  }
  out.line("  </testcase>");
}

}  // namespace

std::string render_junit(const Digest& digest) {
  int tests = 1;
  int failures = 0;
  int skipped = 0;
  for (const Section& section : digest.sections) {
    for (const Finding& finding : section.findings) {
      ++tests;
      failures += finding.needs_attention();
      skipped += !finding.needs_attention() && finding.state != State::Fixed;
    }
  }

  MarkupWriter out;
  out.line(R"(<?xml version="1.0" encoding="UTF-8"?>)");
  out.line(R"(<testsuites><testsuite name="diverge" tests="{}" failures="{}" errors="0" skipped="{}">)",
           tests, failures, skipped);
  // The night is a case of its own, since CI systems take a file without any for a broken job.
  out.line(R"(  <testcase classname="diverge" name="night"><system-out>{}</system-out></testcase>)",
           night_text(digest.night));
  for (const Section& section : digest.sections) {
    for (const Finding& finding : section.findings) write_case(out, finding);
  }
  out.line("</testsuite></testsuites>");
  return out.text();
}

}  // namespace diverge::reports
