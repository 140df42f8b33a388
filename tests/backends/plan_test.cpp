// Lowering, the passes on plans and the executor, on the vm.
#include <gmock/gmock.h>

#include <algorithm>

#include "engine/backends/backends.h"
#include "engine/compile/compiled_function.h"
#include "engine/compile/loops/flatten.h"
#include "tests/backends/harness.h"

namespace diverge::backends {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr DType kFloat = DType::Float32;
constexpr DType kLong = DType::Int64;

std::vector<loops::Kernel> kernels_of(const loops::Plan& plan) {
  std::vector<loops::Kernel> kernels;
  for (const loops::Step& step : plan.steps) {
    if (const auto* kernel = std::get_if<loops::Kernel>(&step)) kernels.push_back(*kernel);
  }
  return kernels;
}

class PlanTest : public testing::Test {
 protected:
  std::vector<double> result() { return read_doubles(c.run(*vm).front()); }

  const std::unique_ptr<Backend> vm = make_backend("vm");
  const Expr i0 = index_symbol(0);
  const Expr i1 = index_symbol(1);
  Case c;
};

TEST_F(PlanTest, PassesKeepResultsAndInputs) {
  for (uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    const Case random = random_case(seed);
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Tensor before = snapshot(random.inputs[0]);
    expect_same(random.run(*vm), random.run(*vm, /*optimize=*/false));
    expect_same({random.inputs[0]}, {before});
  }
}

TEST_F(PlanTest, FusesViewsAndArithmeticIntoAReduction) {
  const ValueId x = c.input(tensor_of(kFloat, {2, 3}, {1, 2, 3, 4, 5, 6}));
  const ValueId transposed = c.reindex(x, {i1, i0}, {3, 2});
  const ValueId reshaped = c.graph.add(prim::Reshape{}, {transposed}, {kFloat, {2, 3}});
  c.output(c.reduce(Combiner::Sum, c.map(ScalarOp::Mul, {reshaped, x}), {1}));
  EXPECT_EQ(kernels_of(c.plan()).size(), 1);
  EXPECT_THAT(to_string(c.plan()), HasSubstr("reduce sum(v2) over (i1 < 3)"));
  EXPECT_THAT(result(), ElementsAre(1 + 8 + 6, 20 + 15 + 36));
}

TEST_F(PlanTest, StoresAnExpensiveValueThatIsBroadcast) {
  const ValueId x = c.input(small_integers(kFloat, {4}, 1));
  c.output(c.reindex(c.map(ScalarOp::Exp, {x}), {i0}, {4, 100}));
  EXPECT_EQ(kernels_of(c.plan()).size(), 2);
}

TEST_F(PlanTest, AContiguousReshapeFlattensToOneLoopWithoutDivision) {
  const Expr rows = c.size(4);
  const ValueId x = c.input(small_integers(kFloat, {4, 6}, 1), {rows, 6});
  c.output(c.graph.add(prim::Reshape{}, {x}, {kFloat, {3, rows, 2}}));
  const loops::Kernel flat = flatten(c.plan(), kernels_of(c.plan()).front()).kernel;
  EXPECT_EQ(flat.extents, Exprs{rows * 6});
  EXPECT_EQ(flat.body.front().access.index, Exprs{i0});
  EXPECT_EQ(result(), read_doubles(c.inputs[0]));
}

TEST_F(PlanTest, UpdatesInPlaceUnlessTheBaseIsReadAtAnotherElement) {
  for (const int shift : {1, 0}) {
    c = {};
    const ValueId x = c.input(tensor_of(kFloat, {4}, {1, 2, 3, 4}));
    const ValueId base = c.graph.add(prim::Scan{Combiner::Sum, 0}, {x}, {kFloat, {4}});
    const ValueId part = c.map(ScalarOp::Neg, {c.reindex(base, {i0 + shift}, {3})});
    c.output(c.graph.add(prim::Update{{i0 + 1}}, {base, part}, {kFloat, {4}}));
    EXPECT_EQ(kernels_of(c.plan()).size(), shift == 1 ? 2 : 3);
    EXPECT_THAT(result(), shift == 1 ? ElementsAre(1, -3, -6, -10) : ElementsAre(1, -1, -3, -6));
  }
}

TEST_F(PlanTest, ReusesTheStorageOfADeadBuffer) {
  ValueId x = c.input(tensor_of(kFloat, {3}, {1, 0, 0}));
  for (int i = 0; i < 3; ++i) x = c.graph.add(prim::Scan{Combiner::Sum, 0}, {x}, {kFloat, {3}});
  c.output(x);
  const loops::Plan plan = c.plan();
  EXPECT_EQ(plan.storage(plan.outputs[0]), plan.storage(kernels_of(plan).front().target.buffer));
  EXPECT_THAT(result(), ElementsAre(1, 3, 6));
}

TEST_F(PlanTest, ReadsAStridedInputWithOrWithoutPlannedStrides) {
  Tensor view = tensor_of(kFloat, {6}, {0, 1, 2, 3, 4, 5});
  view.sizes = {2};
  view.strides = {3};
  view.offset = 1;
  c.output(c.input(view));
  EXPECT_THAT(result(), ElementsAre(1, 4));
  c.strides = {{c.size(3)}};
  EXPECT_THAT(result(), ElementsAre(1, 4));
  c.strides = {{5}};
  EXPECT_THROW(result(), InternalError);
}

TEST_F(PlanTest, GathersAndScattersSkipIndicesOutOfBounds) {
  const ValueId x = c.input(tensor_of(kFloat, {3}, {10, 20, 30}));
  const ValueId index = c.input(tensor_of(kLong, {4}, {2, -1, 3, 2}));
  const ValueId gathered = c.graph.add(prim::Gather{}, {x, index}, {kFloat, {4}});
  c.output(c.graph.add(prim::Scatter{Combiner::Sum}, {x, gathered, index}, {kFloat, {3}}));
  c.output(gathered);
  EXPECT_THAT(result(), ElementsAre(10, 20, 90));
  EXPECT_THAT(read_doubles(c.run(*vm)[1]), ElementsAre(30, 0, 0, 30));
}

TEST_F(PlanTest, IntegersWrapAndNeverTrap) {
  const ValueId x = c.input(tensor_of(DType::Int8, {4}, {-128, 100, -3, 2}));
  const ValueId y = c.input(tensor_of(DType::Int8, {4}, {-1, 0, 8, 7}));
  for (const ScalarOp op : {ScalarOp::Div, ScalarOp::Shr, ScalarOp::Pow}) c.output(c.map(op, {x, y}));
  const std::vector<Tensor> results = c.run(*vm);
  EXPECT_THAT(read_integers(results[0]), ElementsAre(-128, 0, 0, 0));
  EXPECT_THAT(read_integers(results[1]), ElementsAre(-1, 100, -1, 0));
  EXPECT_THAT(read_integers(results[2]), ElementsAre(0, 1, -95, -128));
}

TEST_F(PlanTest, TestsAnAssertionAsSoonAsItsSymbolIsBound) {
  const Expr count = c.env.new_unbacked();
  c.env.check(ge(count, 0), "negative");
  c.env.presume(le(count, 3), "large");
  const ValueId x = c.input(tensor_of(kLong, {}, {3}));
  c.graph.instructions.push_back({prim::Item{*count.as_symbol()}, {x}, {}});
  c.output(c.graph.add(prim::Iota{i0 * count}, {}, {kLong, {count}}));
  EXPECT_THAT(result(), ElementsAre(0, 3, 6));
  write_integers(c.inputs[0], {-1});
  EXPECT_THROW(result(), InvalidProgram);
  write_integers(c.inputs[0], {4});
  EXPECT_THROW(result(), Declined);
}

TEST_F(PlanTest, ALibraryCallBindsItsSizeAndIsHeldToItsType) {
  const Expr count = c.env.new_unbacked({.low = 0});
  const prim::Library call{.call = std::make_shared<Node>(), .binds = {*count.as_symbol()}};
  c.output(c.reduce(Combiner::Sum, c.graph.add(call, {}, {kFloat, {count}}), {0}));
  const auto run_giving = [&](const Tensor& tensor) {
    return read_doubles(c.run(*vm, true, [&](auto&&...) { return std::vector{tensor}; }).front());
  };
  EXPECT_THAT(run_giving(tensor_of(kFloat, {2}, {1, 2})), ElementsAre(3));
  EXPECT_THAT(run_giving(allocate(kFloat, {0})), ElementsAre(0));
  EXPECT_THROW(run_giving(allocate(kLong, {2})), InternalError);
}

TEST_F(PlanTest, TheVerifierNoticesAReadBeforeItsWrite) {
  c.output(c.map(ScalarOp::Neg, {c.map(ScalarOp::Abs, {c.input(allocate(kFloat, {2}))})}));
  loops::Plan plan = c.plan(/*optimize=*/false);
  std::reverse(plan.steps.begin(), plan.steps.end());
  EXPECT_THROW(verify(plan), InternalError);
}

}  // namespace
}  // namespace diverge::backends
