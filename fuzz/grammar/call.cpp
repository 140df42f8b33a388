#include <algorithm>

#include "engine/core/element_limit.h"
#include "fuzz/grammar/draft.h"
#include "oracles/literal.h"
#include "oracles/native/hazards.h"
#include "oracles/native/schema_oracle.h"

namespace diverge::grammar {

// Far above any result that is kept, to leave room for what a kernel needs on the way.
constexpr int64_t kLargestTrial = 1 << 19;

int64_t smallest(const Extent& extent) { return *std::min_element(extent.begin(), extent.end()); }
int64_t largest(const Extent& extent) { return *std::max_element(extent.begin(), extent.end()); }

Extent product(const Shape& shape) {
  Extent total = fixed(1);
  for (const Extent& extent : shape) {
    for (int call = 0; call < kMaxCalls; ++call) total[call] *= extent[call];
  }
  return total;
}

Args Call::Guard::apply(const Op& op, Form form, const Args& args) {
  const ElementLimit limit(kLargestTrial);
  // The productions that create undefined or random elements also make sure that they do not matter.
  if (strict && op.family != Family::Creation) {
    const std::string_view hazard = native::find_hazard(evaluator, op, form, args);
    if (!hazard.empty()) throw Unsupported(std::string(hazard));
  }
  return evaluator.apply(op, form, args);
}

// An op keeps to its schema only for the operands that it was written for.
Args Call::Guard::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  if (!native::self_overlapping_writes(evaluator, op, args).empty()) throw Unsupported("overlapping writes");
  if (op.kernel) return evaluator.apply_custom(program, op, args);  // the user's own, and so under test
  try {
    return native::SchemaOracle(evaluator).apply_custom(program, op, args);
  } catch (const native::SchemaViolation& violation) {
    throw Unsupported(std::string(violation.what()));
  }
}

Call::Call() : machines(std::make_unique<Machines>()) {}

Arg Call::emit(std::string_view op, Args args) {
  const size_t first = setup.body.nodes.size();
  Arg result = append_op(setup, op, std::move(args));
  run_setup_from(first);
  return result;
}

Arg Call::literal(const Value& value) {
  const size_t first = setup.body.nodes.size();
  Arg result = append_literal(setup, value);
  run_setup_from(first);
  return result;
}

void Call::run_setup_from(size_t first) {
  std::vector<Node>& nodes = setup.body.nodes;
  setup_values.resize(setup.value_count);
  try {
    for (size_t i = first; i < nodes.size(); ++i)
      interpret_node(Program{}, nodes[i], setup_values, machines->recorder);
  } catch (const Error&) {
    nodes.resize(first);
    throw;
  }
}

void Call::replay(Function other) {
  setup = std::move(other);
  machines = std::make_unique<Machines>();
  run_setup_from(0);
}

Arg Call::dimension(const Extent& extent, int call) {
  if (extent == fixed(1)) return 1;
  const auto found = dimensions_.find(extent);
  if (found != dimensions_.end()) return found->second;
  return dimensions_[extent] = emit("constant", {extent[call]}).ref();
}

}  // namespace diverge::grammar
