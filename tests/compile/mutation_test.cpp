// Views, writes, aliased inputs, zero tensors and custom ops.
#include <gmock/gmock.h>

#include "tests/compile/both_ways.h"

namespace diverge::compile {
namespace {

using testing::HasSubstr;

void expect_agreement_on_matrices(const std::string& body) {
  for (const char* mode : {"off", "on"}) {
    expect_agreement(fmt::format("options dynamic={}\nfn(x) {{\n{}\n}}\n", mode, body) +
                     call_with({"[3, 4]"}) + call_with({"[5, 6]"}));
  }
}

TEST(Mutation, AWriteThroughOneViewIsSeenThroughAnother) {
  for (const char* view : {"t(y)", "diagonal(y, 1)", "getitem(y, [1:, ::2])", "view(y, [-1])",
                           "unfold(y, 1, 2, 2)", "as_strided(y, [2, 2], [3, 1], 2)", "view_dtype(y, int16)",
                           "view_dtype(y, int64)", "unsqueeze(y, 1)", "detach(y)"}) {
    for (const char* source : {"clone(x)", "contiguous(x)"}) {
      expect_agreement_on_matrices(
          fmt::format("y = {}\nrow = select(y, 0, 1)\nold = neg(row)\nv = {}\nmul_(v, 2)\nnew = "
                      "neg(row)\nreturn old, new, v, y",
                      source, view));
    }
  }
}

TEST(Mutation, ReshapeCopiesExactlyWhenEagerModeDoes) {
  expect_agreement_on_matrices(
      "a = t(x)\nb = neg(a)\nc = reshape(b, [-1])\nd = t(b)\ne = reshape(d, [-1])\nadd_(b, 1)\nreturn c, e");
}

TEST(Mutation, ComplexStorageIsWrittenThroughItsParts) {
  expect_agreement_on_matrices(
      "z = complex(x, x)\ni = imag(z)\nadd_(i, 1)\nw = mul(z, z)\nr = view_as_real(w)\nreturn z, r");
}

TEST(Mutation, GradientsFlowThroughWritesToOverlappingInputs) {
  expect_agreement(R"(fn(x, y, w) {
    mul_(x, w)
    z = mul(y, 3)
    return z
  }
  call {
    leaf = integers([6], float32, -4, 5, 1)
    requires_grad(leaf)
    t = clone(leaf)
    a = getitem(t, [:4])
    b = getitem(t, [2:])
    w = integers([4], float32, -4, 5, 2)
    requires_grad(w)
    return a, b, w
  })");
}

TEST(Mutation, ABackwardThatEagerModeRejectsFailsOnlyWhenItRuns) {
  const Comparison run = run_both_ways(R"(fn(x) {
    y = clone(x)
    z = mul(y, y)
    add_(y, 1)
    return z
  }
  call {
    t = integers([2], float32, -4, 5, 1)
    requires_grad(t)
    return t
  })");
  EXPECT_EQ(run.compiled, run.eager);
  EXPECT_THAT(run.compiled,
              testing::AllOf(testing::StartsWith("float32"), HasSubstr("raises InvalidProgram")));
}

TEST(ZeroTensors, TakeShortCutsSurviveViewsAndAreImmutable) {
  const std::string call =
      "call {\nz = zero_tensor([2, 1], float32)\nt = tensor([2], float32, [inf, 1.0])\nreturn z, t\n}";
  expect_agreement("fn(z, x) {\nv = t(z)\na = mul(v, x)\nb = add(a, x)\nreturn a, b, v\n}\n" + call);
  const Comparison written = run_both_ways("fn(z, x) {\nv = t(z)\nadd_(v, x)\nreturn x\n}\n" + call);
  EXPECT_EQ(written.compiled, "raises InvalidProgram\n");
  EXPECT_EQ(written.compiled, written.eager);
}

TEST(CustomOps, OneThatOnlyWritesIsCalledAndKept) {
  for (const char* result : {"()", "None"}) {
    const Comparison run = expect_agreement(
        fmt::format(R"dvg(op library "add_into(Tensor a, Tensor(a!) dest, *, float by=2.0) -> {}" {{
      body(a, dest, by) {{
        add_(dest, a, alpha=by)
        return
      }}
    }}
    fn(x, y) {{
      row = select(y, 0, 1)
      custom.add_into(x, row, by=3.0)
      return
    }}
    )dvg",
                    result) +
        call_with({"[3]", "[2, 3]"}));
    EXPECT_GT(run.count("library.custom.add_into") + run.count("library.add_into"), 0);
  }
}

TEST(CustomOps, ADataDependentResultGetsAnUnbackedSizeAndABackward) {
  const Comparison run = expect_agreement(R"dvg(op custom_op "positive(Tensor x, float gain=2.0) -> Tensor" {
    body(x, gain) {
      mask = gt(x, 0)
      y = masked_select(x, mask)
      return y
    }
    backward(x, gain, grad) {
      mask = gt(x, 0)
      zeros = zeros_like(x)
      y = masked_scatter(zeros, mask, grad)
      return y, None
    }
  }
  fn(x) {
    y = custom.positive(x)
    z = mul(y, y)
    return z
  }
  call {
    t = tensor([3], float32, [1, -2, 3])
    requires_grad(t)
    return t
  }
  call {
    t = tensor([3], float32, [-1, -2, 3])
    requires_grad(t)
    return t
  })dvg");
  EXPECT_EQ(run.compilations(), 1);
}

}  // namespace
}  // namespace diverge::compile
