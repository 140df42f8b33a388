#include "oracles/torch/scripts/distances.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace diverge {
namespace {

// A sample errs as much as a correct implementation may. Eager's error is only one instance.
constexpr double kEagerFactor = 3;
constexpr double kSampleFactor = 2;

// An error below this is left to the judge of elements.
constexpr double kLeastNoise = 1e-4;

}  // namespace

double Distance::ulp() const {
  return dtype == "bfloat16" ? 0x1p-7 : dtype == "float16" ? 0x1p-10 : dtype == "float64" ? 0x1p-52 : 0x1p-23;
}

double Distance::usual_noise() const {
  return std::max(kEagerFactor * eager, std::max(ulp(), kLeastNoise) * norm);
}

double Distance::noise() const { return std::max(usual_noise(), kSampleFactor * sampled); }

std::vector<Distance> decode_distances(const nlohmann::json& rows) {
  std::vector<Distance> distances;
  for (const nlohmann::json& row : rows) {
    distances.push_back({.name = row.at("name"),
                         .dtype = row.at("dtype"),
                         .count = row.at("count"),
                         .norm = row.at("norm"),
                         .eager = row.at("eager"),
                         .compiled = row.at("compiled"),
                         .op = row.value("op", -1)});
  }
  return distances;
}

void add_sample(std::vector<Distance>& distances, const nlohmann::json& rows) {
  std::map<std::string, double> errors;
  for (const nlohmann::json& row : rows) errors[row.at("name")] = row.value("sample", 0.0);
  for (Distance& distance : distances) distance.sampled = std::max(distance.sampled, errors[distance.name]);
}

Distance combined(const std::vector<Distance>& distances) {
  Distance all;
  for (const Distance& each : distances) {
    all.norm = std::hypot(all.norm, each.norm);
    all.eager = std::hypot(all.eager, each.eager);
    all.compiled = std::hypot(all.compiled, each.compiled);
    all.sampled = std::hypot(all.sampled, each.noise() / kSampleFactor);
  }
  return all;
}

}  // namespace diverge
