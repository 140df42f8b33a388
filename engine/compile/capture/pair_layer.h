// Wrapper subclasses with two components. Above this layer a pair is one tensor, named by its first
// component; below it, every op has been applied to each.
#pragma once

#include <unordered_map>

#include "engine/compile/capture/tracer.h"

namespace diverge::compile {

class PairLayer final : public MachineLayer {
 public:
  explicit PairLayer(Tracer& tracer) : MachineLayer(tracer), tracer_(tracer) {}

  Args apply(const Op& op, Form form, const Args& args) override;
  Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;

  void pair(ValueId first, ValueId second) { twins_[first] = second; }
  // The value itself, and then its twin if it has one.
  ValueIds components(ValueId value) const;

 private:
  // `args` with each pair's second component; nothing if there is no pair among them.
  std::optional<Args> second_components(const Args& args) const;
  void pair_all(const Args& firsts, const Args& seconds);

  Tracer& tracer_;
  std::unordered_map<ValueId, ValueId> twins_;
};

}  // namespace diverge::compile
