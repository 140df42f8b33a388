#include "oracles/torch/schema_oracle.h"

#include "oracles/torch/decode.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/runtime.h"

namespace diverge {

std::optional<Failure> check_schemas(Runtime& runtime, const Program& program) {
  bool calls_custom_op = !program.custom_ops.empty();
  for_each_node(program.function.body,
                [&](const Node& node) { calls_custom_op |= !custom_operator(node.callee).empty(); });
  if (!calls_custom_op) return std::nullopt;
  const Reply reply = runtime.run(Lane::Eager, "schema_oracle.check_program", runtime.describe(program));
  if (reply.messages.empty()) return std::nullopt;
  return decode_step(reply.messages.front()).failure;
}

}  // namespace diverge
