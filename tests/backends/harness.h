// Builds small primitive graphs, and runs them on a backend.
#pragma once

#include "engine/compile/loops/executable.h"
#include "engine/compile/loops/passes.h"
#include "engine/core/error.h"

namespace diverge::backends {

using namespace compile;

// A graph, with the tensors to run it on.
struct Case {
  Graph graph;
  ShapeEnv env;
  std::vector<Tensor> inputs;
  std::vector<Exprs> strides;
  symbolic::Bindings bindings;

  // A dynamic size.
  Expr size(int64_t value);
  // The sizes are the tensor's own, unless they are given.
  ValueId input(const Tensor& tensor, Exprs sizes = {});
  ValueId map(ScalarOp op, ValueIds operands);
  ValueId reindex(ValueId source, Exprs index, Exprs sizes);
  ValueId reduce(Combiner combiner, ValueId source, std::vector<int> dims);
  void output(ValueId value) { graph.outputs.push_back(value); }

  // Verified after each pass.
  loops::Plan plan(bool optimize = true) const;
  std::vector<Tensor> run(Backend& backend, bool optimize = true,
                          const loops::LibraryRunner& library = {}) const;
};

Tensor tensor_of(DType dtype, const Sizes& sizes, const std::vector<double>& values);
// Integers in [-4, 4], on which every order of summation gives the same.
Tensor small_integers(DType dtype, const Sizes& sizes, uint64_t seed);

// Views, updates, gathers and reductions over int64, some with dynamic sizes.
Case random_case(uint64_t seed);

// Floats may differ by `ulps`; all NaNs are equal.
void expect_same(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, double ulps = 0);

}  // namespace diverge::backends
