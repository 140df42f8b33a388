#include "engine/ir/text_format.h"

#include <gmock/gmock.h>

#include "engine/core/error.h"

namespace diverge {
namespace {

using testing::HasSubstr;

constexpr std::string_view kCanonical = R"dvg(dvg 1
options dynamic=on fullgraph=True backend="aot_eager"
set inductor.cpp.simdlen = 256

op library "bump(Tensor(a!) x, Tensor[] rest, float? gain=None, *, str mode=\"up\") -> None" {
  body(x0, x1, x2, x3) {
    add_(x0, 1)
  }
}

fn(x0, x1) {
  s0 = size(x0, 0)
  t0 = if s0 {
    t1 = getitem(x0, [1:, ..., None, ::2, :s0])
    return t1
  } else {
    return x0
  }
  no_grad add(t0, -inf, alpha=1e-05, out=x1)
  custom.bump(t0, [x0, x1], mode="down")
  t2, t3 = torch.linalg.qr(t0, mode="r")
  return t2, s0
}

call {
  t0 = uniform([4, 3], float32, -2.0, 2.0, 1)
  return t0, t0
}
backward call=0 cotangent=random seed=3
write call=0 output=1
restart
)dvg";

std::string error_in(const std::string& text) {
  try {
    parse_program(text, "f.dvg");
  } catch (const BadInput& error) {
    return error.what();
  }
  return "no error";
}

std::string with_body(const std::string& statement) {
  return "dvg 1\nfn(x) {\n  " + statement + "\n}\ncall {\n  return 1\n}\n";
}

TEST(TextFormat, CanonicalTextSurvivesARoundTrip) {
  EXPECT_EQ(to_text(parse_program(kCanonical)), kCanonical);
}

TEST(TextFormat, NamesDefaultsAndSpellingsAreNormalized) {
  const std::string expected = to_text(parse_program(with_body("y = sum(x, dtype=float32)")));
  EXPECT_EQ(to_text(parse_program(with_body("total = sum(input=x, dim=None,\n dtype=torch.float32,)"))),
            expected);
  EXPECT_EQ(to_text(parse_program(with_body("y = sum(x, None, False, f32)  # größe"))), expected);
}

TEST(TextFormat, ReadsTextAsEditorsSaveIt) {
  std::string windows = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (char c : kCanonical.substr(0, kCanonical.size() - 1)) {
    windows += c == '\n' ? std::string("\t\r\n\r\n") : std::string(1, c);
    utf16 += {c, '\0'};
  }
  EXPECT_EQ(to_text(parse_program(windows)), kCanonical);
  EXPECT_EQ(to_text(parse_program(utf16)), kCanonical);
}

TEST(TextFormat, ErrorsNameThePlaceAndTheNearestName) {
  EXPECT_EQ(error_in(with_body("y = sofmax(x, 0)")),
            "f.dvg:3:7: unknown op 'sofmax'; did you mean 'softmax'?");
  EXPECT_EQ(error_in(with_body("y = sum(x, keepdims=True)")),
            "f.dvg:3:14: sum has no parameter 'keepdims'; did you mean 'keepdim'?");
  EXPECT_THAT(error_in(with_body("y = to(x, flaot32)")), HasSubstr("did you mean 'float32'?"));
  EXPECT_THAT(error_in(with_body("y = add_(x, 1)")), HasSubstr("add_ has 0 results, not 1"));
  EXPECT_THAT(error_in(with_body("x = neg(x)")), HasSubstr("'x' is already defined"));
  EXPECT_THAT(error_in(with_body("y = add(x, 99999999999999999999)")), HasSubstr("does not fit"));
  EXPECT_THAT(error_in(with_body("") + "backward call=1\n"),
              HasSubstr("f.dvg:8:15: there is no earlier call 1"));
}

TEST(TextFormat, RefusesANewerVersionAndDeepNesting) {
  EXPECT_THAT(error_in("dvg 3\n"), HasSubstr("format version 3"));
  EXPECT_THAT(error_in(with_body("y = view(x, " + std::string(100000, '['))), HasSubstr("nested more than"));
}

TEST(Schema, BindsDefaultsAndKeywords) {
  const Schema schema =
      parse_schema("ns::f(Tensor x, float gain=2, *, int[] dims=[0, 1]) -> (Tensor a, Tensor b)");
  EXPECT_EQ(to_string(schema), "f(Tensor x, float gain=2, *, int[] dims=[0, 1]) -> (Tensor, Tensor)");
  EXPECT_EQ(to_string(bind_arguments(schema, {Ref{0}, Args{3}}, {"dims"})), "[%0, 2.0, [3]]");
  EXPECT_THROW(bind_arguments(schema, {Ref{0}, 1.0, Args{}}, {}), InvalidProgram);
  EXPECT_THROW(parse_schema("f(int a=1, int b) -> ()"), BadInput);
}

}  // namespace
}  // namespace diverge
