// Each backend that prints source, against the vm. The tests named Gpu skip unless there is one.
#include <gtest/gtest.h>

#include <cmath>

#include "engine/backends/backends.h"
#include "engine/backends/cpp/cpp.h"
#include "engine/backends/cuda/cuda.h"
#include "engine/eager/evaluator.h"
#include "tests/backends/cuda_shim.h"
#include "tests/backends/harness.h"

namespace diverge::backends {
namespace {

// Every pair of awkward values: one runs along the rows, and the other down the columns.
ValueIds awkward_pair(Case& c, DType dtype) {
  const std::vector<double> values = {
      0,       -0.0,   1,       -1,   2,           0.5,        -2.5,   7,        -7,       8,
      31,      64,     127,     -128, 65504,       65520,      -32768, 0x1p-15,  3e-8,     0x1p31,
      -0x1p31, 0x1p63, -0x1p63, 1e30, 1 + 0x1p-11, 1 + 0x3p-8, NAN,    INFINITY, -INFINITY};
  const int count = static_cast<int>(values.size());
  const ValueId x = c.input(tensor_of(dtype, {count}, values));
  return {c.reindex(x, {index_symbol(0)}, {count, count}), c.reindex(x, {index_symbol(1)}, {count, count})};
}

Tensor transposed(Tensor tensor) {
  std::swap(tensor.sizes[tensor.rank() - 1], tensor.sizes[tensor.rank() - 2]);
  std::swap(tensor.strides[tensor.rank() - 1], tensor.strides[tensor.rank() - 2]);
  return tensor;
}

class SourceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cpp")
      backend = cpp::make_backend({.cache_directory = scratch_directory(), .threads = 3});
    if (GetParam() == "shim") backend = cuda::make_backend(make_shim(log));
    try {
      if (GetParam() == "cuda") backend = make_backend("cuda", "cuda");
    } catch (const EnvironmentError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void expect_same_as_vm(const std::vector<Case>& cases, double ulps = 0) {
    backend->prepare([&](Backend& stand_in) {
      for (const Case& c : cases) c.run(stand_in);
    });
    for (size_t i = 0; i < cases.size() && !HasFailure(); ++i) {
      SCOPED_TRACE(testing::Message() << "case " << i << ":\n" << to_string(cases[i].plan()));
      expect_same(cases[i].run(*backend), cases[i].run(*vm), ulps);
    }
  }

  ShimLog log;
  std::unique_ptr<Backend> backend;
  const std::unique_ptr<Backend> vm = make_backend("vm");
};

TEST_P(SourceTest, EveryOperationOnAwkwardValues) {
  std::vector<Case> exact;
  std::vector<Case> approximate;
  for (const DType dtype :
       {DType::Bool, DType::UInt8, DType::Int8, DType::Int64, DType::Float32, DType::Float64}) {
    for (int number = 0; number < static_cast<int>(ScalarOp::Select); ++number) {
      const auto op = static_cast<ScalarOp>(number);
      Case c;
      ValueIds operands = awkward_pair(c, dtype);
      if (arity(op) == 1) operands = {operands[1]};
      c.output(c.map(op, operands));
      try {
        c.plan();
      } catch (const InternalError&) {
        continue;  // the operation does not take this dtype
      }
      const bool is_library = (op >= ScalarOp::Exp && op <= ScalarOp::Lgamma) || op == ScalarOp::Atan2 ||
                              op == ScalarOp::Hypot || op == ScalarOp::Pow;
      (is_library ? approximate : exact).push_back(c);
    }
  }
  ASSERT_GT(exact.size() + approximate.size(), 150);
  expect_same_as_vm(exact);
  expect_same_as_vm(approximate, 8);
}

TEST_P(SourceTest, EveryConversion) {
  std::vector<Case> cases;
  for (const DType from : kDTypes) {
    if (is_complex(from)) continue;
    Case& c = cases.emplace_back();
    awkward_pair(c, from);
    for (const DType to : kDTypes) {
      if (!is_complex(to)) c.output(c.graph.add(prim::Convert{}, {0}, {to, c.graph.type(0).sizes}));
    }
  }
  expect_same_as_vm(cases);
}

TEST_P(SourceTest, ReductionsAndScansAroundVectorWarpAndBlockSizes) {
  std::vector<Case> cases;
  for (const int64_t length : {0, 1, 31, 32, 33, 128, 129, 300}) {
    for (const DType dtype : {DType::Float32, DType::Int8}) {
      Case& c = cases.emplace_back();
      std::vector<double> values = read_doubles(small_integers(dtype, {3, length}, length));
      if (length > 2 && is_float(dtype)) values[length - 1] = values[length - 3] = NAN;
      const ValueId x = c.input(tensor_of(dtype, {3, length}, values), {3, c.size(length)});
      for (const Combiner combiner : {Combiner::Sum, Combiner::Prod, Combiner::Min, Combiner::Max}) {
        c.output(c.reduce(combiner, x, {1}));
        c.output(c.graph.add(prim::Scan{combiner, 1}, {x}, c.graph.type(x)));
      }
      c.output(c.reduce(Combiner::ArgMin, x, {1}));
      c.output(c.reduce(Combiner::ArgMax, x, {1}));
      if (is_float(dtype)) c.output(c.graph.add(prim::Scan{Combiner::LogAddExp, 1}, {x}, c.graph.type(x)));
    }
  }
  expect_same_as_vm(cases, 2);
}

TEST_P(SourceTest, RandomGraphs) {
  std::vector<Case> cases;
  for (uint64_t seed = 0; seed < 30; ++seed) cases.push_back(random_case(seed));
  expect_same_as_vm(cases);
}

TEST_P(SourceTest, AKernelTooLargeForOneThreadOrOneGrid) {
  Case c;
  const ValueId x = c.input(small_integers(DType::Float32, {101, 5300}, 1), {c.size(101), 5300});
  c.output(c.map(ScalarOp::Mul, {x, x}));
  c.output(c.reduce(Combiner::Sum, x, {1}));
  expect_same_as_vm({c});
}

TEST_P(SourceTest, MatrixProductsInEveryLayout) {
  int host_calls = 0;
  const auto eager_product = [&](const prim::Library& library, const std::vector<Tensor>& operands) {
    ++host_calls;
    eager::Evaluator evaluator;
    const Args args = {evaluator.insert(operands[0]), evaluator.insert(operands[1])};
    return std::vector{evaluator.tensor(evaluator.apply(*library.call->op, Form::Functional, args)[0].ref())};
  };
  // Layouts: plain, transposed, padded rows, and every other element, which BLAS cannot address.
  const auto matrices = [](DType dtype, Sizes batch, int64_t rows, int64_t columns, int layout) {
    batch.insert(batch.end(),
                 {layout == 1 ? columns : rows, layout == 1 ? rows : columns * (layout > 1 ? 2 : 1)});
    Tensor tensor = small_integers(dtype, batch, layout);
    if (layout == 1) return transposed(tensor);
    tensor.sizes.back() = columns;
    tensor.strides.back() = layout == 3 ? 2 : 1;
    return tensor;
  };
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
    for (const Sizes& mkn :
         std::vector<Sizes>{{2, 3, 4}, {1, 3, 4}, {2, 1, 4}, {2, 3, 1}, {2, 0, 4}, {0, 3, 4}}) {
      for (int variant = 0; variant < 32; ++variant) {
        SCOPED_TRACE(testing::Message() << diverge::to_string(mkn) << " variant " << variant);
        const Sizes batch = variant < 16 ? Sizes{} : Sizes{2};
        Case c;
        c.input(matrices(dtype, batch, mkn[0], mkn[1], variant % 4));
        c.input(matrices(dtype, batch, mkn[1], mkn[2], variant / 4 % 4));
        for (const Tensor& input : c.inputs)
          c.strides.emplace_back(input.strides.begin(), input.strides.end());
        TensorType type = c.graph.type(0);
        type.sizes.back() = mkn[2];
        const Node call{.op = &op_named(batch.empty() ? "mm" : "bmm"), .args = {Ref{0}, Ref{1}}};
        c.output(c.graph.add(prim::Library{std::make_shared<Node>(call)}, {0, 1}, type));
        const std::vector<Tensor> expected = c.run(*vm, true, eager_product);
        host_calls = 0;
        expect_same(c.run(*backend, true, eager_product), expected);
        const bool is_addressable = variant % 4 != 3 && variant / 4 % 4 != 3;
        ASSERT_TRUE(host_calls == 0 || !is_addressable || GetParam() == "cpp");
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Host, SourceTest, testing::Values("cpp", "shim"),
                         [](auto info) { return info.param; });
INSTANTIATE_TEST_SUITE_P(Gpu, SourceTest, testing::Values("cuda"), [](auto info) { return info.param; });

}  // namespace
}  // namespace diverge::backends
