// Whole tensors against their float64 values. One element's rounding error may be as large as a small fault,
// but over many elements rounding stays near its average and a fault adds up.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace diverge {

// Of one tensor, as python/diverge/scripts/distances.py measures it. All are Euclidean norms.
struct Distance {
  std::string name;
  std::string dtype;
  int64_t count = 0;
  double norm = 0;                 // of the float64 result
  double eager = 0, compiled = 0;  // of each side's error
  double sampled = 0;              // the largest error of the samples so far
  int op = -1;                     // that it belongs to, in a piece of a call

  double ulp() const;  // of 1
  // The largest error that is put down to rounding: by eager's own, and by that and the samples so far.
  double usual_noise() const;
  double noise() const;
  bool is_suspect() const { return compiled > noise(); }
  double relative(double error) const { return norm > 0 ? error / norm : 0; }
};

std::vector<Distance> decode_distances(const nlohmann::json& rows);
void add_sample(std::vector<Distance>& distances, const nlohmann::json& rows);

// The tensors as one.
Distance combined(const std::vector<Distance>& distances);

}  // namespace diverge
