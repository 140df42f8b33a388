#include "cmd/script_report.h"

#include "cmd/present.h"
#include "engine/core/text.h"

namespace diverge::cmd {
namespace {

Json members_of(const Place& place) {
  return {{"module", place.module ? Json(*place.module) : Json()},
          {"op", text_or_null(place.op)},
          {"file", text_or_null(place.file)},
          {"line", place.line > 0 ? Json(place.line) : Json()},
          {"class", text_or_null(place.module_class)}};
}

Json members_of(const Location& location) {
  Json members = members_of(location.place);
  members.update({{"call", location.call},
                  {"direction", location.is_backward ? "backward" : "forward"},
                  {"fails_alone", location.fails_alone},
                  {"ops", location.ops},
                  {"stale", location.is_stale},
                  {"stage", text_or_null(location.stage)},
                  {"culprit", text_or_null(location.culprit)},
                  {"workaround", text_or_null(location.workaround)}});
  return members;
}

Json members_of(const Evidence& evidence) {
  const auto measured = [&](double value) { return evidence.measured > 0 ? Json(value) : Json(); };
  return {
      {"calls", evidence.calls},
      {"backward_passes", evidence.backward_passes},
      {"tensors", evidence.tensors},
      {"stopped_early", evidence.stopped_early},
      {"measured", evidence.measured},
      {"eager_error", measured(evidence.eager_error)},
      {"compiled_error", measured(evidence.compiled_error)},
      {"unseen", measured(evidence.unseen)},
      {"ops_alone", evidence.ops_apart},
      {"unseen_in_op", evidence.ops_apart > 0 ? Json(evidence.unseen_in_op) : Json()},
      {"amplifier", evidence.amplifier ? members_of(evidence.layers.at(*evidence.amplifier).place) : Json()}};
}

// "gelu in encoder.0.act (GELU)"
std::string place_text(const Place& place) {
  std::string module = place.module.value_or("");
  if (!place.module_class.empty())
    module = module.empty() ? place.module_class : fmt::format("{} ({})", module, place.module_class);
  if (module.empty()) return place.op;
  return place.op.empty() ? module : place.op + " in " + module;
}

class Rows {
 public:
  void add(std::string_view label, const std::string& text) {
    if (!text.empty()) text_ += fmt::format("\n  {:<12}{}", label, text);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string location_text(const Location& location) {
  const Place& place = location.place;
  Rows rows;
  rows.add("where:", place_text(place));
  rows.add("line:", place.file.empty() ? "" : fmt::format("{}:{}", place.file, place.line));
  if (location.call > 0)
    rows.add("when:",
             fmt::format("{} of call {}", location.is_backward ? "backward" : "forward", location.call));
  if (location.fails_alone) {
    rows.add("verified:", fmt::format("{} fails alone with its real inputs{}",
                                      location.ops.empty()       ? "the module"
                                      : location.ops.size() == 1 ? "the op"
                                                                 : "the sequence " + join(location.ops),
                                      location.needs_dynamic_sizes ? ", if sizes are dynamic" : ""));
  }
  if (location.is_stale)
    rows.add("cause:", "the call is right if it is compiled afresh, so it depends on the calls before it");
  rows.add("stage:", location.stage + (location.culprit.empty() ? "" : ", " + location.culprit));
  rows.add("workaround:", location.workaround);
  return rows.text();
}

std::string evidence_text(const Evidence& evidence) {
  Rows rows;
  if (evidence.stopped_early) rows.add("stopped:", "at --calls, so the script's later calls were not run");
  if (evidence.calls + evidence.backward_passes == 0) return rows.text();
  const int passes = evidence.backward_passes;
  rows.add("compared:",
           fmt::format(
               "{} in {}{}", counted(evidence.tensors, "tensor"), counted(evidence.calls, "call"),
               passes == 0 ? "" : fmt::format(" and {} backward pass{}", passes, passes == 1 ? "" : "es")));
  if (evidence.measured > 0) {
    rows.add("float64:", fmt::format("eager is off by {:.2g} of the norm, and compiled by {:.2g}{}",
                                     evidence.eager_error, evidence.compiled_error,
                                     evidence.measured == 1
                                         ? ""
                                         : fmt::format(" (the worst of {} measured)", evidence.measured)));
    rows.add("unseen:", fmt::format("an error of up to {:.2g} of the results' norm could pass for rounding",
                                    evidence.unseen));
  }
  if (evidence.ops_apart > 0) {
    rows.add("op by op:", fmt::format("{} compiled alone, one of each kind; up to {:.2g} could pass in one",
                                      counted(evidence.ops_apart, "op"), evidence.unseen_in_op));
  }
  if (evidence.amplifier) {
    const LayerError& layer = evidence.layers.at(*evidence.amplifier);
    rows.add("amplifier:", fmt::format("{} makes the rounding error {:.1f} times as large, at {:.2g}",
                                       place_text(layer.place), evidence.amplification, layer.eager));
  }
  return rows.text();
}

}  // namespace

Json json_of(const ScriptReport& report) {
  Json members = json_of(report.verdict);
  members["where"] = report.verdict.diverges() && report.location ? members_of(*report.location) : Json();
  members["evidence"] = members_of(report.evidence);
  return members;
}

std::string report_text(const ScriptReport& report, bool in_full) {
  const Verdict& verdict = report.verdict;
  std::string text = (verdict.diverges() ? "diverge, " : "") + verdict_text(verdict);
  if (!in_full) return text;
  if (!verdict.diverges()) return text + evidence_text(report.evidence);
  if (report.location) text += location_text(*report.location);
  return verdict.detail.empty() ? text : text + "\n" + indented(verdict.detail);
}

}  // namespace diverge::cmd
