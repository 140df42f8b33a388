#include "reports/digest.h"

#include <algorithm>
#include <map>

#include "engine/core/text.h"
#include "oracles/torch/compile_paths.h"
#include "reports/export.h"

namespace diverge::reports {
namespace {

constexpr Timestamp kSecond = 1'000'000;
constexpr Timestamp kDay = kSecond * 24 * 3600;

bool is_fuzzing(const RunRecord& run) { return run.command == "fuzz"; }

Night last_night(const Corpus& corpus, const std::vector<RunRecord>& runs) {
  Night night;
  if (runs.empty()) return night;
  for (const RunRecord& run : runs) night.end = std::max(night.end, run.updated);
  // The last run belongs to the night even if it lasted for days.
  night.start = std::min(night.end - kDay, runs.back().started);

  std::vector<std::string> ids;
  for (const RunRecord& run : runs) {
    if (run.started < night.start) continue;
    if (ids.empty()) night.start = run.started;
    ids.push_back(run.id);
    const std::string build = build_text(run.build);
    if (std::count(night.builds.begin(), night.builds.end(), build) == 0) night.builds.push_back(build);
    if (!run.build.baseline.empty()) night.compared = run.build;
    night.cpu_seconds += run.cpu_seconds;
    if (!is_fuzzing(run)) continue;
    night.counts.programs += run.counts.programs;
    night.counts.compared += run.counts.compared;
    night.counts.inconclusive += run.counts.inconclusive;
    night.counts.invalid += run.counts.invalid;
    night.counts.diverged += run.counts.diverged;
  }
  night.runs = static_cast<int>(ids.size());
  night.tallies = corpus.tallies(ids);
  return night;
}

std::vector<Section> sort_into_sections(std::vector<Finding> findings, const Night& night) {
  std::stable_partition(findings.begin(), findings.end(),
                        [&](const Finding& finding) { return night.changed(finding); });
  Section regressions{"Regressions", true}, old{"On the baseline too"};
  Section fresh{"New", true}, regressed{"Regressed", true}, fixed{"Fixed", true};
  Section known{"Known"}, fixed_earlier{"Fixed earlier"}, ignored{"Ignored"};
  for (Finding& finding : findings) {
    Section* section = &fresh;
    switch (finding.state) {
      case State::New: break;
      case State::Regressed: section = &regressed; break;
      case State::Fixed: section = night.changed(finding) ? &fixed : &fixed_earlier; break;
      case State::Known: section = &known; break;
      case State::Ignored: section = &ignored; break;
    }
    if (finding.is_open() && finding.standing != Standing::Unknown)
      section = finding.standing == Standing::Old ? &old : &regressions;
    section->findings.push_back(std::move(finding));
  }
  return {regressions, fresh, regressed, fixed, old, known, fixed_earlier, ignored};
}

std::vector<ChangedFunction> read_change(const Corpus& corpus, const Night& night) {
  std::map<std::string, ChangedFunction> by_name;
  for (LineRecord& line :
       night.compared ? corpus.changed_lines(*night.compared) : std::vector<LineRecord>()) {
    ChangedFunction& function = by_name[line.file + (line.function.empty() ? "" : ": " + line.function)];
    ++function.lines;
    if (line.reached < night.start) function.unreached.push_back(std::move(line));
  }
  std::vector<ChangedFunction> change;
  for (auto& [name, function] : by_name)
    change.push_back({name, function.lines, std::move(function.unreached)});
  std::ranges::stable_sort(change, std::greater(),
                           [](const ChangedFunction& each) { return each.unreached.size(); });
  return change;
}

// Counts only the time during which some run was fuzzing, so that idle days do not flatten a curve.
class FuzzingClock {
 public:
  explicit FuzzingClock(const std::vector<RunRecord>& runs) {
    for (const RunRecord& run : runs) {
      if (!is_fuzzing(run)) continue;
      if (spans_.empty() || run.started > spans_.back().end) {
        spans_.push_back({run.started, run.started, seconds_at(run.started)});
      }
      spans_.back().end = std::max(spans_.back().end, run.updated);
    }
  }

  double seconds_at(Timestamp time) const {
    const auto later = std::partition_point(spans_.begin(), spans_.end(),
                                            [&](const Span& span) { return span.start <= time; });
    if (later == spans_.begin()) return 0;
    const Span& span = *(later - 1);
    return span.seconds_before + static_cast<double>(std::min(time, span.end) - span.start) / kSecond;
  }

 private:
  struct Span {
    Timestamp start = 0;
    Timestamp end = 0;
    double seconds_before = 0;
  };
  std::vector<Span> spans_;
};

// The highest count so far at each moment, from 0 to `end`.
Curve running_maximum(std::string label, std::vector<Point> points, double end) {
  std::sort(points.begin(), points.end(), [](const Point& a, const Point& b) { return a.x < b.x; });
  Curve curve{std::move(label), {Point{}}};
  for (const Point& point : points) {
    if (point.y > curve.points.back().y) curve.points.push_back(point);
  }
  curve.points.push_back({end, curve.points.back().y});
  return curve;
}

std::vector<Curve> findings_over_time(std::vector<Finding> findings, const FuzzingClock& clock, double end) {
  std::sort(findings.begin(), findings.end(),
            [](const Finding& a, const Finding& b) { return a.first_seen < b.first_seen; });
  std::vector<Point> all, silent;
  for (const Finding& finding : findings) {
    const double seconds = clock.seconds_at(finding.first_seen);
    all.push_back({seconds, static_cast<double>(all.size() + 1)});
    if (is_silent(finding.kind())) silent.push_back({seconds, static_cast<double>(silent.size() + 1)});
  }
  return {running_maximum("all", all, end), running_maximum("silent", silent, end)};
}

// A curve for each target, since each has features of its own.
std::vector<Curve> coverage_over_time(const Corpus& corpus, const std::vector<RunRecord>& runs,
                                      const FuzzingClock& clock, double end) {
  std::map<std::string, std::vector<Point>> by_target;
  for (const RunRecord& run : runs) {
    for (const Progress& point : corpus.progress(run.id)) {
      const double seconds = std::min(end, clock.seconds_at(run.started) + point.seconds);
      by_target[run.build.target].push_back({seconds, static_cast<double>(point.features)});
    }
  }
  std::vector<Curve> curves;
  for (const auto& [target, points] : by_target) curves.push_back(running_maximum(target, points, end));
  return curves;
}

}  // namespace

Digest read_digest(const Corpus& corpus) {
  const std::vector<Finding> findings = corpus.findings();
  Digest digest{.runs = corpus.runs()};
  digest.night = last_night(corpus, digest.runs);
  digest.sections = sort_into_sections(findings, digest.night);
  digest.change = read_change(corpus, digest.night);
  const FuzzingClock clock(digest.runs);
  const double end = clock.seconds_at(digest.night.end);
  digest.findings_over_time = findings_over_time(findings, clock, end);
  digest.coverage_over_time = coverage_over_time(corpus, digest.runs, clock, end);
  return digest;
}

std::vector<Tally> tallies_of(const Night& night, Topic topic) {
  std::vector<Tally> tallies = night.tallies;
  std::erase_if(tallies, [&](const Tally& tally) { return tally.topic != topic; });
  std::stable_sort(tallies.begin(), tallies.end(),
                   [](const Tally& a, const Tally& b) { return a.programs > b.programs; });
  return tallies;
}

std::string headline(const Digest& digest) {
  std::map<std::string, size_t> counts;
  for (const Section& section : digest.sections) counts[section.title] = section.findings.size();
  const size_t regressions = counts["Regressions"];
  const std::string rest =
      fmt::format("{} new, {} regressed, {} fixed", counts["New"], counts["Regressed"], counts["Fixed"]);
  if (!digest.night.compared && regressions == 0) return rest;
  return fmt::format("{} regression{}, {}", regressions, regressions == 1 ? "" : "s", rest);
}

std::string change_text(const Digest& digest) {
  int64_t lines = 0, unreached = 0;
  for (const ChangedFunction& function : digest.change) {
    lines += function.lines;
    unreached += static_cast<int64_t>(function.unreached.size());
  }
  const std::string& baseline = digest.night.compared.value().baseline;
  if (lines == 0)
    return fmt::format("No line that diverge watches is known to differ from the baseline, {}.", baseline);
  return fmt::format("Executable lines that differ from the baseline, {}: {}. Reached: {}. Not tested: {}.",
                     baseline, count_text(lines), count_text(lines - unreached), count_text(unreached));
}

std::string unreached_text(const ChangedFunction& function) {
  std::vector<std::string> lines;
  for (const LineRecord& line : function.unreached)
    lines.push_back(fmt::format("{}: {}", line.number, line.text));
  return join(lines, "\n");
}

std::string standing_text(const Finding& finding) {
  if (finding.standing == Standing::Unknown) return "";
  return (finding.standing == Standing::Old ? "fails on " : "passes on ") + finding.last_build.baseline;
}

std::string bisect_commands(const Finding& finding) {
  const std::vector<std::string> ends = split(finding.best.blame.commits, '.');
  // They may come from someone else's corpus.
  const auto is_hash = [](const std::string& text) {
    return text.find_first_not_of("0123456789abcdef") == std::string::npos;
  };
  if (ends.size() != 3 || !std::ranges::all_of(ends, is_hash) || !is_hash(finding.id)) return "";
  return fmt::format(
      "diverge export {0} -o {0}.dvg\ngit bisect start {1} {2}\n"
      "git bisect run sh -c 'pip install --no-build-isolation -e . || exit 125; diverge check --git-bisect "
      "--python python{3} {0}.dvg'",
      finding.id, ends[2], ends[0], finding.best.build.device == "cuda" ? " --device cuda" : "");
}

std::string night_text(const Night& night) {
  if (night.runs == 0) return "Nothing has been run on this corpus.";
  std::string text =
      fmt::format("{} run{} on {}, ending {}, took {} of CPU time.", night.runs, night.runs == 1 ? "" : "s",
                  join(night.builds), time_text(night.end), duration_text(night.cpu_seconds));
  const Counts& counts = night.counts;
  if (counts.programs == 0) return text + " No program was fuzzed.";
  const auto percent = [&](int64_t part) { return 100.0 * part / counts.programs; };
  return fmt::format("{} Of {} programs, {:.1f}% were compared, {:.1f}% inconclusive and {:.1f}% invalid.",
                     text, count_text(counts.programs), percent(counts.compared),
                     percent(counts.inconclusive), percent(counts.invalid));
}

std::string build_text(const Build& build) {
  return fmt::format("{} {} ({})", build.target, build.id.empty() ? build.version : build.id, build.device);
}

std::string blame_text(const Blame& blame) {
  std::string text = blame.stage;
  if (!blame.culprit.empty()) text += ": " + blame.culprit;
  if (blame.stale) text += " (stale guard or cache)";
  if (std::ranges::count(blame.ablation, kOnlySimulated) > 0) text += " (not confirmed on a GPU)";
  return text;
}

std::string confidence_text(const Occurrence& occurrence) {
  if (occurrence.flaky()) return fmt::format("flaky ({} of {})", occurrence.failures, occurrence.attempts);
  return occurrence.confirmed() ? "confirmed" : "unconfirmed";
}

std::string count_text(int64_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", count_text(count / 1000), count % 1000);
}

std::string duration_text(double seconds) {
  if (seconds < 60) return fmt::format("{:.3g} s", seconds);
  if (seconds < 3600) return fmt::format("{:.3g} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

Listing repro_listing(const Finding& finding) {
  if (finding.best.build.target != "torch") return {"dvg", finding.best.program};
  try {
    const Repro repro = repro_of(finding);
    if (path_named(repro.program.options.backend).modules.empty())
      return {"python", export_repro(repro, "py")};
    // The script would be mostly the path's own code.
    return {"dvg",
            fmt::format("# `diverge export {}` prints a script.\n{}", finding.id, finding.best.program)};
  } catch (const Error& error) {
    return {"dvg",
            fmt::format("# No script: {}\n{}", split(error.what(), '\n').front(), finding.best.program)};
  }
}

}  // namespace diverge::reports
