#include "oracles/torch/scripts/survey.h"

#include <algorithm>
#include <map>

namespace diverge {
namespace {

using nlohmann::json;

// Each suspect costs a compilation.
constexpr size_t kMostSuspects = 4;
// Of the tensors that are watched through a call.
constexpr int64_t kWatchedBytes = int64_t{1} << 25;
constexpr int64_t kMostWatched = 200;

// In the order of their first appearance, so that both passes compile one graph. Backward meets the last
// of a kind first.
std::vector<int> one_of_each(Inquiry& inquiry, const std::set<std::string>& without) {
  const std::vector<RecordedOp>& ops = inquiry.ops();
  std::vector<int> chosen;
  std::map<std::string, size_t> slots;
  for (int i = 0; i < ops.size(); ++i) {
    if (ops[i].is_view || without.contains(ops[i].family)) continue;
    const auto [slot, is_new] = slots.emplace(ops[i].signature, chosen.size());
    if (is_new) chosen.push_back(i);
    if (inquiry.is_backward()) chosen[slot->second] = i;
  }
  return chosen;
}

}  // namespace

Survey survey_ops(Inquiry& inquiry, std::set<std::string>& families) {
  const std::vector<int> chosen = one_of_each(inquiry, families);
  for (const int index : chosen) families.insert(inquiry.ops()[index].family);
  Survey survey;
  if (chosen.empty()) return survey;

  std::map<int, std::vector<Distance>> by_op;
  for (const Distance& each : inquiry.measure({{"part", {{"ops", chosen}, {"apart", true}}}})) {
    // Arguments count only if they were written.
    if (!each.name.starts_with("in") || each.eager + each.compiled > 0) by_op[each.op].push_back(each);
  }
  std::vector<int> suspects;
  for (const auto& [op, distances] : by_op) {
    const Distance all = combined(distances);
    survey.unseen = std::max(survey.unseen, all.relative(all.noise()));
    if (std::ranges::any_of(distances, &Distance::is_suspect)) suspects.push_back(op);
  }
  survey.ops = static_cast<int>(by_op.size());
  if (inquiry.is_backward()) std::ranges::reverse(suspects);
  for (size_t i = 0; i < suspects.size(); ++i) {
    std::optional<JudgedStep> step;
    if (i < kMostSuspects) step = inquiry.judge({{"part", {{"ops", {suspects[i]}}}}});
    if (step && step->verdict.diverges() && step->verdict.aspect == Aspect::Values) {
      survey.culprit = suspects[i];
      survey.step = std::move(*step);
      break;
    }
    const Distance all = combined(by_op[suspects[i]]);
    survey.unseen = std::max(survey.unseen, all.relative(all.compiled));
  }
  return survey;
}

void follow_error(Inquiry& inquiry, bool compiles, Evidence& evidence) {
  const std::vector<RecordedOp>& ops = inquiry.ops();
  std::vector<int> all, ends;
  int64_t bytes = 0;
  for (int i = 0; i < ops.size(); ++i) {
    all.push_back(i);
    if (ops[i].is_view) continue;
    if (!ends.empty() && ops[i].layer != 0 && ops[ends.back()].layer == ops[i].layer) ends.pop_back();
    ends.push_back(i);
  }
  for (const int end : ends) bytes += ops[end].size;
  const int64_t stride = 1 + std::max(bytes / kWatchedBytes, std::ssize(ends) / kMostWatched);
  std::vector<int> watched;
  for (int64_t i = (std::ssize(ends) - 1) % stride; i >= 0 && i < ends.size(); i += stride)
    watched.push_back(ends[i]);
  if (watched.empty()) return;

  const json part = {{"ops", all}, {"watched", watched}};
  evidence.layers.clear();
  evidence.amplifier.reset();
  evidence.amplification = 0;
  double worst = 0;
  for (const Distance& each :
       inquiry.measure({{"part", part}, {"backward", false}, {"eager_only", !compiles}})) {
    if (!each.name.starts_with("out") || each.norm == 0) continue;
    const double error = each.relative(each.eager);
    // Rounding its own result amplifies nothing.
    worst = std::max(worst, each.ulp() / 2);
    if (error / worst > std::max(1.0, evidence.amplification)) {
      evidence.amplifier = evidence.layers.size();
      evidence.amplification = error / worst;
    }
    worst = std::max(worst, error);
    evidence.layers.push_back({ops.at(each.op).place, error,
                               compiles ? std::optional(each.relative(each.compiled)) : std::nullopt});
  }
}

}  // namespace diverge
