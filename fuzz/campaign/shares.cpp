#include "fuzz/campaign/shares.h"

#include <algorithm>
#include <cmath>

namespace diverge {
namespace {

// A yield fades as its bugs become known.
constexpr double kHalfLifeSeconds = 900;
// Bugs are rare, so each way starts as if it had been average for this long, and for this many programs.
constexpr double kPriorSeconds = 45;
constexpr double kPriorPrograms = 3;
// Every way goes on being tried, and none takes over.
constexpr double kLargestFactor = 3;

}  // namespace

Shares::Shares(const std::vector<Way>& ways) {
  for (const Way& way : ways) records_.push_back({way});
}

int Shares::draw(Rng& rng) const {
  Record all = {.programs = 1, .seconds = 1, .gain = 0.01};
  for (const Record& record : records_) {
    all.programs += record.programs;
    all.seconds += record.seconds;
    all.gain += record.gain;
  }
  const double usual_yield = all.gain / all.seconds;
  const double usual_cost = all.seconds / all.programs;
  std::vector<double> weights;
  for (const Record& record : records_) {
    const double yield = (record.gain + usual_yield * kPriorSeconds) / (record.seconds + kPriorSeconds);
    const double cost = (record.seconds + usual_cost * kPriorPrograms) / (record.programs + kPriorPrograms);
    weights.push_back(record.way.share * std::clamp(yield / usual_yield, 1 / kLargestFactor, kLargestFactor) /
                      cost);
  }
  return static_cast<int>(rng.weighted(weights));
}

void Shares::record(int way, const Outcome& outcome) {
  const double kept = std::exp2(-outcome.seconds / kHalfLifeSeconds);
  for (Record& record : records_) {
    record.programs *= kept;
    record.seconds *= kept;
    record.gain *= kept;
  }
  Record& record = records_.at(way);
  record.programs += outcome.programs;
  record.seconds += outcome.seconds;
  record.gain += outcome.gain;
}

}  // namespace diverge
