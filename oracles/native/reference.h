// The judge's reference, computed by the engine.
#pragma once

#include "engine/ir/program.h"
#include "oracles/judge/judge.h"

namespace diverge::native {

class EngineReference final : public Reference {
 public:
  // An element that flips in a tenth of the runs survives this many with a probability below one in a
  // million.
  static constexpr int kSamples = 160;

  // `program` must outlive this.
  explicit EngineReference(const Program& program, int samples = kSamples)
      : program_(program), samples_(samples) {}

  std::optional<Trace> baseline() override;
  std::optional<Sample> sample(int index) override;

 private:
  const Program& program_;
  int samples_;
  std::vector<Sample> drawn_;  // kept for when several compiled runs of the program are judged
};

}  // namespace diverge::native
