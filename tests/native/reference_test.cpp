#include "oracles/native/reference.h"

#include <gmock/gmock.h>

#include "engine/ir/text_format.h"
#include "oracles/native/native_target.h"
#include "oracles/native/session.h"

namespace diverge::native {
namespace {

using testing::HasSubstr;

Program program_of(const std::string& body, const std::string& input, const std::string& ops = "") {
  return parse_program("dvg 1\n" + ops + "fn(x) {\n" + body + "\nreturn y\n}\ncall {\nx = " + input +
                       "\nreturn x\n}\n");
}

// The verdict if a compiler had returned `values` for the program's output.
Verdict verdict_for(const Program& program, const std::vector<double>& values) {
  Trace compiled = run_eagerly(program);
  write_doubles(std::get<Tensor>(compiled[0].observations[0].value), values);
  EngineReference reference(program);
  return judge(run_eagerly(program), compiled, reference);
}

TEST(Reference, ATieMayBreakEitherWayButAClearWinnerMayNot) {
  const Program program = program_of("y = argmax(x, 1)", "tensor([2, 2], float32, [1.0, 1.0, 5.0, 2.0])");
  EXPECT_THAT(verdict_for(program, {1, 0}).reason, HasSubstr("ties"));
  EXPECT_TRUE(verdict_for(program, {0, 1}).diverges());
}

TEST(Reference, RoundingBeforeAStepIsExcusedButAnExactQuotientIsNot) {
  const std::string body = "q = div(x, 3)\nm = mul(q, 3)\ny = floor(m)";
  EXPECT_FALSE(verdict_for(program_of(body, "tensor([1], float32, [7.0])"), {6}).diverges());
  EXPECT_TRUE(verdict_for(program_of(body, "tensor([1], float32, [6.0])"), {5}).diverges());
}

TEST(Reference, HalfIntermediatesMayBeWider) {
  const Program program =
      program_of("h = to(x, bfloat16)\ny = to(h, float32)", "tensor([1], float32, [257.0])");
  EXPECT_FALSE(verdict_for(program, {257}).diverges());
  EXPECT_TRUE(verdict_for(program, {400}).diverges());
}

TEST(Reference, CancellationWidensTheBound) {
  const Program program = program_of("y = sum(x)", "tensor([3], float32, [1000000.1, 0.3, -1000000.1])");
  EXPECT_FALSE(verdict_for(program, {0.25}).diverges());
  EXPECT_TRUE(verdict_for(program, {40}).diverges());
}

TEST(Reference, UndefinedResultsAreNeverFindings) {
  EXPECT_THAT(verdict_for(program_of("y = to(x, int8)", "tensor([1], float32, [1e6])"), {17}).reason,
              HasSubstr("out-of-range"));
  EXPECT_THAT(verdict_for(program_of("y = empty_like(x)", "zeros([1])"), {1e30}).reason,
              HasSubstr("uninitialized"));
}

TEST(SchemaOracle, NamesAnUndeclaredWriteAndCorrectsTheSchema) {
  const std::string op = "op library \"bump(Tensor dest) -> ()\" {\nbody(d) {\nadd_(d, 1)\n}\n}\n";
  const Verdict verdict =
      make_native_target({})->confirm(program_of("custom.bump(x)\ny = neg(x)", "ones([2])", op));
  EXPECT_EQ(verdict.kind, Kind::SchemaViolation);
  EXPECT_THAT(verdict.detail, HasSubstr("bump(Tensor(a!) dest) -> ()"));
}

TEST(SchemaOracle, CatchesAnAliasAWrongShapeAndAWrongArity) {
  const auto title_for = [](const std::string& parts) {
    const std::string op = "op custom_op \"f(Tensor t) -> Tensor\" {\n" + parts + "\n}\n";
    return make_native_target({})->confirm(program_of("y = custom.f(x)", "ones([2])", op)).title;
  };
  const std::string body = "body(t) {\nr = neg(t)\nreturn r\n}\n";
  EXPECT_EQ(title_for(body), "");
  EXPECT_THAT(title_for("body(t) {\nr = view(t, [2])\nreturn r\n}"), HasSubstr("alias"));
  EXPECT_THAT(title_for(body + "shape(t) {\nr = new_zeros(t, [3])\nreturn r\n}"),
              HasSubstr("shape function"));
  EXPECT_THAT(title_for(body + "backward(t, g) {\nreturn g, None\n}"), HasSubstr("arity"));
}

}  // namespace
}  // namespace diverge::native
