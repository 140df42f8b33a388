// Questions about the step that has just been judged, while its script waits.
// python/diverge/scripts/inquiry.py answers them. A question that cannot be answered gets an empty answer.
#pragma once

#include "oracles/torch/scripts/report.h"
#include "oracles/torch/scripts/step_judge.h"

namespace diverge {

// One that the eager call ran.
struct RecordedOp {
  Place place;
  int64_t layer = 0;  // equal for the ops of one module
  // Equal for ops that a compiler cannot tell apart, and for those that differ only in sizes and numbers.
  std::string signature, family;
  int64_t size = 0;  // of its results, in bytes
  bool is_half = false, is_view = false;
};

struct RecordedLayer {
  Place place;
  int parent = -1;
};

Place decode_place(const nlohmann::json& place);

class Inquiry {
 public:
  Inquiry(Peer& peer, bool is_backward, bool is_heavy)
      : peer_(peer), is_backward_(is_backward), is_heavy_(is_heavy) {}

  bool is_backward() const { return is_backward_; }
  bool is_heavy() const { return is_heavy_; }

  const std::vector<RecordedOp>& ops();
  // These two are known after `ops`.
  const Place& whole() const { return whole_; }
  const std::string& backend() const { return backend_; }
  std::vector<RecordedLayer> layers();

  // A trial is {"part": ..}, with whatever is varied in compiling it. The part is {"ops": [..]}, {"layer":
  // N}, or {} for the whole call.
  std::optional<JudgedStep> judge(const nlohmann::json& trial);
  std::vector<Distance> measure(const nlohmann::json& trial);
  std::optional<Message> script(const nlohmann::json& trial);

 private:
  std::optional<Message> ask(const char* what, nlohmann::json request);

  Peer& peer_;
  bool is_backward_, is_heavy_;
  std::optional<std::vector<RecordedOp>> ops_;
  Place whole_;
  std::string backend_;
};

}  // namespace diverge
