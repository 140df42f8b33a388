// The verdict on one call or backward pass, which python/diverge/scripts/steps.py puts before us.
#pragma once

#include "oracles/torch/scripts/distances.h"
#include "oracles/torch/scripts/peer.h"
#include "oracles/verdict.h"

namespace diverge {

struct Care {
  bool is_heavy = false;  // a reference run takes seconds
  // Each element has been through many ops, so its neighbours' errors stand for its own.
  bool is_deep = false;
  // Only an agreement would be of use, so a gross error is not worth trying to explain.
  bool seeks_agreement = false;
  bool measures = false;  // whole tensors are held to their distance from float64 too
};

struct JudgedStep {
  Verdict verdict;
  int64_t tensors = 0;
  std::vector<Distance> distances;  // if the float64 baseline was run
};

// `first` is the step's first message. Nothing if the peer dies. Otherwise it waits for what we say next.
std::optional<JudgedStep> judge_step(Peer& peer, Message first, const Care& care);

}  // namespace diverge
