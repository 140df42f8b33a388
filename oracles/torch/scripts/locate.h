// Finds the first place in a call that goes wrong. Watching a value changes what is fused, so nothing is
// concluded from that: a part is named only if it fails when it is cut out with its real inputs.
#pragma once

#include "oracles/torch/scripts/inquiry.h"

namespace diverge {

class Locator {
 public:
  // `location` has the call's number and its place as a whole, and is narrowed.
  Locator(Inquiry& inquiry, const Verdict& verdict, const CheckOptions& options, Location& location)
      : inquiry_(inquiry), verdict_(verdict), options_(options), location_(location) {}

  void search();
  // Instead, for an op that is wrong alone although the call's results do not show it.
  void start_from(int op);

  // After either: the stage, the pass and a workaround.
  void blame();
  std::optional<Cut> cut();

 private:
  // The part to try, with the variation under which it is known to fail.
  nlohmann::json trial_of(std::vector<int> ops) const;
  // Keeps the trial as `failing_` if it does.
  bool fails(const nlohmann::json& trial);
  bool passes(nlohmann::json trial, const nlohmann::json& variation);
  bool search_by_halves();
  void drop_single_ops();
  bool search_layers();
  void name_ops();
  std::string find_stage();

  Inquiry& inquiry_;
  const Verdict& verdict_;
  const CheckOptions& options_;
  Location& location_;
  nlohmann::json failing_;  // the smallest trial so far; null if there is none
  bool call_shows_it_ = true;
  int trials_ = 0;
};

}  // namespace diverge
