#include "fuzz/grammar/draft.h"

#include <gtest/gtest.h>

#include "engine/ir/text_format.h"

namespace diverge::grammar {
namespace {

TEST(Draft, ARefusedReadDoesNotMakeAViewWritable) {
  const Program program = parse_program(R"(dvg 1
fn(x, w) {
  v = view(x, [2, 1])
  add_(x, w)
  huge = mul(v, 1e30)
  mul_(v, 2.0)
}
call {
  x = tensor([2], float32, [1.0, 2.0])
  w = tensor([2], float32, [3.0, 4.0])
  requires_grad(w)
  return x, w
})");
  Draft draft(1, nullptr);
  Function setup = program.calls()[0]->setup;
  const Args arguments = std::exchange(setup.body.results, {});
  draft.call(0).replay(std::move(setup));
  for (const Arg& argument : arguments) draft.add_parameter({argument});

  std::vector<bool> accepted;
  for (Node node : program.function.body.nodes) {
    node.results.clear();
    accepted.push_back(draft.add(std::move(node)).has_value());
  }
  EXPECT_EQ(accepted, (std::vector{true, true, false, false}));
}

}  // namespace
}  // namespace diverge::grammar
