#include "oracles/torch/scripts/locate.h"

#include <algorithm>
#include <numeric>

#include "oracles/likeness.h"
#include "oracles/torch/blame.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/scripts/survey.h"

namespace diverge {
namespace {

using nlohmann::json;

// Each is a compilation.
constexpr int kMostTrials = 40;
// A model repeats its layers, so a fault usually shows in the first few ops, which are quick to compile.
constexpr int kFirstOps = 16;
constexpr int kGrowth = 4;
constexpr size_t kFewOps = 8;

// A repro's margin over the noise, for a script to tell the two apart by a norm.
constexpr double kClearly = 1.25;

// As python/diverge/scripts/deployed.py names them. The others start with the first.
struct Exporter {
  std::string_view name, stage;
};
constexpr Exporter kExporters[] = {
    {"export", "export"}, {"aoti", "aot_inductor"}, {"onnxruntime", "onnx_exporter or onnxruntime"}};

const json& whole_call() {
  static const json kTrial = {{"part", json::object()}};
  return kTrial;
}

}  // namespace

void Locator::search() {
  const std::vector<RecordedOp>& ops = inquiry_.ops();
  if (!inquiry_.whole().file.empty()) location_.place = inquiry_.whole();
  if (verdict_.kind == Kind::SchemaViolation) return;
  if (verdict_.aspect == Aspect::Values && ops.size() > 1) {
    options_.on_progress("locating: each kind of op alone");
    std::set<std::string> families;
    if (const std::optional<int> op = survey_ops(inquiry_, families).culprit) {
      failing_ = trial_of({*op});
      return name_ops();
    }
  }
  // The op at which eager raises is not among those recorded.
  if (verdict_.kind != Kind::MissingError && search_by_halves()) {
    drop_single_ops();
    return name_ops();
  }
  if (options_.locates && !search_layers() && !fails(whole_call()))
    location_.is_stale = location_.call > 1 && passes(whole_call(), json::object());
}

void Locator::start_from(int op) {
  call_shows_it_ = false;
  failing_ = trial_of({op});
  name_ops();
}

json Locator::trial_of(std::vector<int> ops) const {
  std::ranges::sort(ops);
  json trial = {{"part", {{"ops", ops}}}};
  if (location_.needs_dynamic_sizes) trial["dynamic"] = true;
  return trial;
}

bool Locator::fails(const json& trial) {
  if (++trials_ > kMostTrials) return false;
  const json& part = trial.at("part");
  options_.on_progress(part.contains("ops") ? fmt::format("locating: {} of {} ops", part.at("ops").size(),
                                                          inquiry_.ops().size())
                                            : "locating: a module alone");
  const std::optional<JudgedStep> step = inquiry_.judge(trial);
  if (!step || !same_symptom(step->verdict, verdict_)) return false;
  failing_ = trial;
  return true;
}

bool Locator::passes(json trial, const json& variation) {
  trial.update(variation);
  const std::optional<JudgedStep> step = inquiry_.judge(trial);
  return step && step->verdict.outcome == Outcome::Agree;
}

// Finds the shortest beginning of the pass that fails, and then the shortest end of that.
bool Locator::search_by_halves() {
  std::vector<int> order(inquiry_.ops().size());
  std::iota(order.begin(), order.end(), 0);
  if (inquiry_.is_backward()) std::ranges::reverse(order);
  const auto count = static_cast<int>(order.size());
  const auto range_fails = [&](int start, int end) {
    return fails(trial_of({order.begin() + start, order.begin() + end}));
  };
  int right = 0,
      end = std::min(count, kFirstOps);  // the ops before `right` pass, and those before `end` fail
  while (right < count && !range_fails(0, end)) right = std::exchange(end, std::min(count, end * kGrowth));
  if (right == count) {
    // A recompilation makes sizes symbolic.
    location_.needs_dynamic_sizes = location_.call > 1 && count > 0;
    location_.needs_dynamic_sizes = location_.needs_dynamic_sizes && range_fails(0, count);
    if (!location_.needs_dynamic_sizes) return false;
    right = 0;
  }
  int start = std::max(0, right - kGrowth);
  if (start > 0 && !range_fails(start, end)) start = 0;
  while (end - right > 1) {
    const int middle = (right + end) / 2;
    (range_fails(start, middle) ? end : right) = middle;
  }
  int late = end;  // no range that starts here fails
  for (int length = 1; end - length > start; length *= kGrowth)
    (range_fails(end - length, end) ? start : late) = end - length;
  while (late - start > 1) {
    const int middle = (start + late) / 2;
    (range_fails(middle, end) ? start : late) = middle;
  }
  return true;
}

void Locator::drop_single_ops() {
  std::vector<int> kept = failing_.at("part").at("ops");
  for (size_t length = kept.size() > kFewOps ? kept.size() / 2 : 1; length > 0; length /= 2) {
    // The ends are needed.
    for (size_t first = 1; first + length < kept.size();) {
      std::vector<int> fewer = kept;
      const auto from = fewer.begin() + static_cast<ptrdiff_t>(first);
      fewer.erase(from, from + static_cast<ptrdiff_t>(length));
      if (fails(trial_of(fewer))) {
        kept = std::move(fewer);
      } else {
        first += length;
      }
    }
  }
}

// For what lies in the Python between the ops. Goes down through the first module that fails at each level.
bool Locator::search_layers() {
  const std::vector<RecordedLayer> layers = inquiry_.layers();
  int parent = -1;
  for (int i = 0; i < layers.size(); ++i) {
    if (layers[i].parent != parent) continue;
    if (layers[i].place.module == inquiry_.whole().module) {
      parent = i;
    } else if (fails({{"part", {{"layer", i}}}})) {
      parent = i;
      location_.place = layers[i].place;
      location_.fails_alone = true;
    }
  }
  return location_.fails_alone;
}

void Locator::name_ops() {
  std::vector<int> indices = failing_.at("part").at("ops");
  if (inquiry_.is_backward()) std::ranges::reverse(indices);
  for (const int index : indices) {
    location_.place = inquiry_.ops().at(index).place;
    location_.ops.push_back(location_.place.op);
  }
  location_.fails_alone = true;
}

// Goes back through the stages for as long as the part still fails. Returns the last backend that passes.
std::string Locator::find_stage() {
  const std::string& own = inquiry_.backend();
  const auto verdict_of = [&](std::string_view backend) {
    json trial = failing_;
    trial["backend"] = backend;
    return inquiry_.judge(trial).value_or(JudgedStep{{Outcome::Inconclusive}}).verdict;
  };
  if (const auto* route = std::ranges::find(kExporters, own, &Exporter::name);
      route != std::end(kExporters)) {
    const bool in_export = route == kExporters || same_symptom(verdict_of(kExporters[0].name), verdict_);
    location_.stage = in_export ? kExporters[0].stage : route->stage;
    return "";
  }
  for (CompilePath path = path_named(own);; path = path_named(path.after)) {
    location_.stage = path.stage;
    if (path.after.empty()) return "";
    const Verdict earlier = verdict_of(path.after);
    if (!same_symptom(earlier, verdict_))
      return std::string(earlier.outcome == Outcome::Agree ? path.after : "");
  }
}

void Locator::blame() {
  if (failing_.is_null()) return;
  options_.on_progress("locating: the stage and the pass");
  const std::string innocent = find_stage();
  std::vector<std::pair<json, std::string>> remedies;
  if (location_.stage == "inductor" && is_silent(verdict_.kind) &&
      (location_.fails_alone || !inquiry_.is_heavy())) {
    for (const Switch& option : inductor_switches()) {
      const json variation = {{"switch", {option.module, option.name, option.value}}};
      if (!passes(failing_, variation)) continue;
      location_.culprit = option.culprit;
      if (std::string_view(option.value) != "...")
        remedies.emplace_back(variation, fmt::format("{}.{} = {}", option.module, option.name, option.value));
      break;
    }
  }
  const Place& place = location_.place;
  const bool is_inner = !place.module_class.empty() && place.module != inquiry_.whole().module;
  if (is_inner && call_shows_it_ &&
      std::ranges::count(kExporters, inquiry_.backend(), &Exporter::name) == 0) {
    remedies.emplace_back(
        json{{"uncompiled", place.module_class}},
        fmt::format("{0}.forward = torch.compiler.disable({0}.forward)", place.module_class));
  }
  if (!innocent.empty())
    remedies.emplace_back(json{{"backend", innocent}}, fmt::format("backend=\"{}\"", innocent));
  options_.on_progress("locating: a workaround");
  for (const auto& [variation, text] : remedies) {
    json trial = call_shows_it_ ? whole_call() : failing_;
    if (location_.needs_dynamic_sizes) trial["dynamic"] = true;
    trial["remedy"] = true;
    if (!passes(trial, variation)) continue;
    location_.workaround = text;
    return;
  }
}

std::optional<Cut> Locator::cut() {
  if (location_.ops.empty()) return std::nullopt;
  options_.on_progress("replacing the real tensors");
  for (const json& data : {json{{"data", "random"}, {"most", 4}}, json{{"data", "random"}, {"most", 16}},
                           json{{"data", "random"}}, json{{"data", "scaled"}}, json::object()}) {
    json trial = failing_;
    trial["part"].update(data);
    const std::optional<JudgedStep> step = inquiry_.judge(trial);
    if (!step || !same_symptom(step->verdict, verdict_)) continue;
    const auto wrong = std::ranges::find(step->distances, step->verdict.observation, &Distance::name);
    const bool by_norm = wrong != step->distances.end() && wrong->compiled > kClearly * wrong->noise();
    trial.update({{"observation", step->verdict.observation},
                  {"bound", by_norm ? wrong->relative(wrong->noise()) : 0}});
    std::optional<Message> script = inquiry_.script(trial);
    if (!script) break;
    return Cut{script->head.at("script"), std::move(script->blob), static_cast<int>(location_.ops.size()),
               static_cast<int>(inquiry_.ops().size())};
  }
  return std::nullopt;
}

}  // namespace diverge
