#include "reports/report.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "engine/ir/text_format.h"
#include "reports/digest.h"
#include "reports/graph_drawing.h"
#include "tests/reports/sample.h"

namespace diverge::reports {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

int count(const std::string& text, std::string_view part) {
  int found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

class Report : public testing::Test {
 protected:
  ~Report() override { std::filesystem::remove_all(directory_); }

  std::string begin_run() {
    RunRecord run = corpus_.begin_run({.command = "fuzz", .build = sample_occurrence("").build});
    run.counts = {.programs = 2000, .compared = 1900, .inconclusive = 60, .invalid = 40};
    corpus_.update_run(run);
    return run.id;
  }

  std::string add(const std::string& run, const std::string& title, Kind kind = Kind::WrongValue) {
    return corpus_.add_occurrence(run, title, sample_occurrence(title, kind));
  }

  void fix(const std::string& run, const std::string& id) {
    corpus_.add_replay(run, id, {{corpus_.finding(id).best.id, false}});
  }

  void add_one_of_each_state() {
    const std::string run = begin_run();
    corpus_.triage(add(run, "the known one"), {.state = State::Known, .link = "https://example.org/1"});
    corpus_.triage(add(run, "the ignored one"), {.state = State::Ignored});
    fix(run, add(run, "the fixed one"));
    const std::string regressed = add(run, "the regressed one");
    fix(run, regressed);
    corpus_.add_hits(run, {{regressed, 1}});
    add(run, "the new one", Kind::CompileError);
  }

  std::string directory_ = fmt::format("{}diverge-report-{}", testing::TempDir(), getpid());
  Corpus corpus_{directory_, Access::Create};
};

TEST_F(Report, RegressionsLeadAndTheChangeFollows) {
  const Build build{.target = "torch", .id = "tonight", .baseline = "yesterday"};
  const std::string run = corpus_.begin_run({.command = "fuzz", .build = build}).id;
  const auto store = [&](const std::string& title, Standing standing, const std::string& commits) {
    Occurrence occurrence = sample_occurrence(title);
    occurrence.verdict.standing = standing;
    occurrence.blame.hunks = std::string("@@ the hunk of ") + kHostile;
    occurrence.blame.commits = commits;
    corpus_.add_occurrence(run, title, occurrence);
  };
  store("the old one", Standing::Old, "");
  store("the regression", Standing::Regression, "abc..def");
  store("another", Standing::Regression, "abc..$(evil)");
  corpus_.add_changed_lines(build,
                            {{"a.py", 1, "f", "tested()", current_time()}, {"a.py", 2, "f", "missed()", 0}});

  for (const char* format : {"html", "md"}) {
    const std::string text = render_report(corpus_, format);
    EXPECT_THAT(text, AllOf(HasSubstr("2 regressions, 0 new"), HasSubstr("Reached: 1. Not tested: 1."),
                            HasSubstr("git bisect start def abc"), Not(HasSubstr("tested()")),
                            Not(HasSubstr("(evil)"))));
    EXPECT_LT(text.find("the hunk of"), text.find("2: missed()"));
    EXPECT_LT(text.find("2: missed()"), text.find("the old one"));
  }
  EXPECT_EQ(count(render_report(corpus_, "html"), "<script>"), 1);
  EXPECT_THAT(render_report(corpus_, "junit"), HasSubstr(R"(failures="2" errors="0" skipped="1")"));
}

TEST_F(Report, NewsComesFirst) {
  add_one_of_each_state();
  for (const char* format : {"html", "md"}) {
    const std::string text = render_report(corpus_, format);
    EXPECT_THAT(text, HasSubstr("1 new, 1 regressed, 1 fixed"));
    size_t previous = 0;
    for (const char* state : {"new", "regressed", "fixed", "known", "ignored"}) {
      const size_t at = text.find(fmt::format("the {} one", state));
      ASSERT_NE(at, std::string::npos) << format << " " << state;
      EXPECT_GT(at, previous) << format << " " << state;
      previous = at;
    }
  }
}

TEST_F(Report, OnlyNewAndRegressedFindingsFailInJUnit) {
  add_one_of_each_state();
  const std::string xml = render_report(corpus_, "junit");
  EXPECT_THAT(xml, HasSubstr(R"(tests="6" failures="2" errors="0" skipped="2")"));
  EXPECT_EQ(count(xml, "<testcase "), 6);
  EXPECT_EQ(count(xml, "<failure "), 2);
  EXPECT_THAT(xml, AllOf(HasSubstr("new: the new one"), HasSubstr("regressed: the regressed one")));
}

TEST_F(Report, HtmlShowsAFindingInFull) {
  const std::string run = begin_run();
  add(run, "a bug");
  corpus_.add_tallies(run, {{Topic::Op, "mul", 1234, 1200}, {Topic::Reason, "tied indices", 7}});
  EXPECT_THAT(render_report(corpus_, "html"),
              AllOf(HasSubstr("detail of a bug"), HasSubstr("<dd>inductor</dd>"), HasSubstr("torch.compile("),
                    HasSubstr("t1 = sum</text>"), HasSubstr("1,234"), HasSubstr("tied indices"),
                    HasSubstr("95.0% were compared"), HasSubstr("1 of the catalog's")));
}

TEST_F(Report, HostileTextStaysText) {
  const Build build{"torch", kHostile, kHostile, kHostile};
  const std::string run = corpus_.begin_run({.command = "fuzz", .options = kHostile, .build = build}).id;
  Occurrence occurrence = sample_occurrence(kHostile);
  occurrence.build = build;
  occurrence.blame.culprit = kHostile;
  occurrence.program = kHostile;
  const std::string id = corpus_.add_occurrence(run, kHostile, occurrence);
  corpus_.triage(id, {.link = "javascript:alert(1)", .note = kHostile});
  corpus_.add_tallies(run, {{Topic::Op, kHostile, 1}, {Topic::Reason, kHostile, 1}});

  const std::string html = render_report(corpus_, "html");
  EXPECT_EQ(count(html, "<script"), 1) << "only the report's own";
  EXPECT_THAT(html, AllOf(HasSubstr("&lt;script&gt;alert(1)"), Not(HasSubstr("href=\"javascript"))));
  EXPECT_THAT(render_report(corpus_, "junit"), AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script"))));

  const std::string markdown = render_report(corpus_, "md");
  const size_t opening = markdown.find("\n````dvg\n");
  ASSERT_NE(opening, std::string::npos);
  const std::string prose = markdown.substr(0, opening) + markdown.substr(markdown.rfind("\n````\n"));
  EXPECT_THAT(prose,
              AllOf(HasSubstr(R"(\<script\>)"), Not(HasSubstr("<script>")), Not(HasSubstr("\nimport"))));
}

TEST_F(Report, CurvesCountFindingsAndKeepTheBestCoverage) {
  const std::string first = begin_run();
  add(first, "silent");
  add(first, "loud", Kind::Crash);
  corpus_.add_progress(first, {.features = 40});
  corpus_.add_progress(begin_run(), {.features = 30});

  const Digest digest = read_digest(corpus_);
  EXPECT_EQ(digest.findings_over_time.at(0).points.back().y, 2);
  EXPECT_EQ(digest.findings_over_time.at(1).points.back().y, 1);
  EXPECT_EQ(digest.coverage_over_time.at(0).points.back().y, 40);
  EXPECT_EQ(digest.night.counts.programs, 4000);
}

TEST_F(Report, AnEmptyCorpusHasOne) {
  for (const std::string& format : report_formats()) {
    EXPECT_THAT(render_report(corpus_, format), HasSubstr("Nothing has been run"));
  }
  EXPECT_THROW(render_report(corpus_, "pdf"), BadInput);
}

TEST(GraphDrawing, AUseAfterAWriteFollowsTheWrite) {
  MarkupWriter out;
  draw_graph(out, parse_program(kSampleProgram).function);
  EXPECT_EQ(count(out.text(), "<rect "), 6) << "two inputs, three ops and the return";
  EXPECT_EQ(count(out.text(), R"(<rect class="write")"), 1);
  EXPECT_EQ(count(out.text(), R"(class="edge write")"), 1);
}

}  // namespace
}  // namespace diverge::reports
