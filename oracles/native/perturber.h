// A machine that computes what another correct implementation might: see Reference::sample.
#pragma once

#include <set>
#include <string>

#include "engine/core/rng.h"
#include "engine/eager/evaluator.h"

namespace diverge::native {

class Perturber final : public MachineLayer {
 public:
  Perturber(eager::Evaluator& evaluator, int sample);

  Args apply(const Op& op, Form form, const Args& args) override;
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;
  const std::set<std::string>& hazards() const { return hazards_; }

 private:
  // Perturbs a plain tensor, or the first component of a pair.
  Args apply_to_first(const Op& op, Form form, const Args& args);
  // The op's results in 64-bit arithmetic, from operands that were each moved by up to `noise`, relatively.
  // Empty if the op cannot be run so.
  Args wide_results(const Op& op, Args args, double noise);
  Args scrambled(const Op& op, Form form, const Args& args);
  void scramble(const Tensor& tensor, bool is_random);
  Args with_ties_broken(const Op& op, const Args& args);
  Args rounded_differently(const Op& op, Form form, const Args& args);
  void move_inexact_elements(const Op& op, const Tensor& result, const Tensor& wide, bool all, double ulps);
  void flip_unspecified_signs(const Op& op, const Tensor& result);
  double signed_unit() { return 2 * rng_.unit() - 1; }

  eager::Evaluator& evaluator_;
  Rng rng_;
  int sample_;
  double ulps_;
  std::set<std::string> hazards_;
};

}  // namespace diverge::native
