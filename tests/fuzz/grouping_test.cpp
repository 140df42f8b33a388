#include "fuzz/pattern.h"
#include "fuzz/signature.h"
#include "tests/fuzz/buggy_target.h"

namespace diverge {
namespace {

std::vector<CallValues> values_of(const Program& program) {
  return make_native_target({})->inspect(program).value();
}

std::string essence_of(const std::string& body, Aspect aspect = Aspect::Values) {
  return essence(program_with(body), {.aspect = aspect, .title = "shares memory"});
}

TEST(Essence, NamesTheKindOfProgramWhereAnyPointwiseOpWouldDo) {
  EXPECT_EQ(essence_of("a = pow(x, 1)\n return a", Aspect::Aliasing),
            essence_of("a = clone(x)\n return a", Aspect::Aliasing));
  EXPECT_NE(essence_of("a = pow(x, 1)\n return a"), essence_of("a = clone(x)\n return a"));
  EXPECT_EQ(essence_of("i = to(x, int8)\n a = abs(i)\n return a"),
            essence_of("i = to(x, uint8)\n a = square(i)\n return a"));
  EXPECT_NE(essence_of("i = to(x, int64)\n a = abs(i)\n return a"),
            essence_of("i = to(x, int64)\n a = square(i)\n return a"));
}

TEST(Essence, LeavesOutWhatOnlyCarriesAValue) {
  EXPECT_EQ(essence_of("a = add(x, y)\n v = unsqueeze(a, 0)\n b = cumsum(v, 0)\n return b"), "cumsum");
  EXPECT_EQ(essence_of("a = add(x, y)\n return a"), "add");
}

TEST(Essence, IsTheSameForAnyWriteThroughAnyView) {
  const std::string first = essence_of("v = unsqueeze(x, 0)\n add_(v, 1)\n return x");
  EXPECT_EQ(first, essence_of("v = getitem(x, [1:])\n sin_(v)\n return x"));
  EXPECT_NE(first, essence_of("sin_(x)\n return x"));
}

TEST(Essence, LeavesOutWhatOnlyReadsBesideAWrite) {
  EXPECT_EQ(essence_of("a = flip(x, [0])\n add_(x, a)\n return x"),
            essence_of("a = sum(x, 0)\n mul_(x, a)\n return x"));
  EXPECT_NE(essence_of("a = flip(x, [0])\n return a"), essence_of("a = sum(x, 0)\n return a"));
}

TEST(Signature, GroupsInductorsAliasingByItsCulprit) {
  const auto signature = [](const std::string& body, const std::string& culprit) {
    const Verdict verdict{.aspect = Aspect::Aliasing,
                          .title = "out0: shares memory with out1 only when compiled"};
    return blame_signature({.target = "torch"}, verdict, {"inductor", culprit}, program_with(body));
  };
  const std::string first = signature("a = cumsum(x, 0)\n return a", "no-op removal");
  EXPECT_EQ(first, signature("a = flip(x, [0])\n return a", "no-op removal"));
  EXPECT_NE(first, signature("a = cumsum(x, 0)\n return a", "constant folding"));
}

TEST(Signature, GroupsCrashesOnAZeroTensorWhateverReadsIt) {
  const auto signature = [](const std::string& op, const std::string& input) {
    const Program program = parse_program("dvg 1\nfn(x) {\n a = " + op +
                                          "(x)\n return a\n}\ncall {\n x = " + input + "\n return x\n}\n");
    return blame_signature({.target = "torch"}, divergence(Kind::Crash), {.stage = "inductor"}, program);
  };
  EXPECT_EQ(signature("sin", "zero_tensor([2], float32)"), signature("exp", "zero_tensor([2], float32)"));
  EXPECT_NE(signature("sin", "zeros([2])"), signature("exp", "zeros([2])"));
}

TEST(Signature, IgnoresWhichSilentKindABugShowsAs) {
  const Program program = program_with("a = sin(x)\n return a");
  const Build torch{.target = "torch"};
  const auto signature = [&](Kind kind, const std::string& stage) {
    return blame_signature(torch, divergence(kind), {.stage = stage}, program);
  };
  EXPECT_EQ(signature(Kind::WrongValue, "inductor"), signature(Kind::WrongMutation, "inductor"));
  EXPECT_NE(signature(Kind::WrongValue, "inductor"), signature(Kind::WrongValue, "dynamo"));
  EXPECT_NE(signature(Kind::WrongValue, "inductor"), signature(Kind::Crash, "inductor"));
}

TEST(Pattern, TellsArgumentsAndDtypesApart) {
  const Program minimized = program_with("a = div(x, y, rounding_mode=\"floor\")\n return a");
  const Pattern pattern = pattern_of(minimized, values_of(minimized));
  const auto occurs_in = [&](const std::string& body) {
    const Program program = program_with(body);
    return contains(describe_statements(program, values_of(program)), pattern);
  };
  EXPECT_TRUE(occurs_in("s = sin(x)\n a = div(s, 3, rounding_mode=\"floor\")\n return a"));
  EXPECT_FALSE(occurs_in("a = div(x, y)\n return a"));
  EXPECT_FALSE(occurs_in("i = to(x, int64)\n a = div(i, 3, rounding_mode=\"floor\")\n return a"));
}

TEST(Pattern, TakingItOutKeepsWhatComesBeforeAndAfter) {
  const Program program = program_with("a = sin(x)\n b = cumsum(a, 0)\n c = mul(b, y)\n return c");
  const std::vector<CallValues> values = values_of(program);
  const Program rest =
      parse_program(to_text(take_out(program, values, describe_statements(program, values)[1])));
  EXPECT_FALSE(uses(rest, "cumsum"));

  const CallValues after = values_of(rest).front();
  const auto output = [&](int i) {
    return read_doubles(std::get<Tensor>(after.at(rest.function.body.results.at(i).ref().id)));
  };
  EXPECT_EQ(output(0), read_doubles(std::get<Tensor>(values[0][4])));
  EXPECT_EQ(output(1), read_doubles(std::get<Tensor>(values[0][2])));
}

}  // namespace
}  // namespace diverge
