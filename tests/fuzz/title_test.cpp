#include "fuzz/triage/title.h"

#include <gtest/gtest.h>

#include "engine/ir/text_format.h"

namespace diverge {
namespace {

std::string title_for(Kind kind, const std::string& observation) {
  const Program program = parse_program(R"(dvg 2
fn(m, x) {
  y = py.call(m, x)
  return y
}
call {
  m = torch.nn.Tanh()
  x = ones([2])
  return m, x
}
)");
  return title_of(program, {}, {.kind = kind, .observation = observation, .aspect = Aspect::Values},
                  {.stage = "dynamo"});
}

TEST(Title, ACallOfAModuleIsNamedAfterIt) {
  EXPECT_EQ(title_for(Kind::WrongValue, "out0"), "nn.Tanh: wrong values in Dynamo");
}

TEST(Title, AGlobalModeIsNamed) {
  EXPECT_EQ(title_for(Kind::WrongMetadata, "torch.get_default_dtype()"),
            "nn.Tanh: wrong torch.get_default_dtype() afterwards in Dynamo");
}

}  // namespace
}  // namespace diverge
