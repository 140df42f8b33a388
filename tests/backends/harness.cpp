#include "tests/backends/harness.h"

#include <gtest/gtest.h>

#include <cmath>

#include "engine/core/rng.h"

namespace diverge::backends {
namespace {

class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : rng_(seed) {}

  Case build() {
    for (int i = 0; i < 2; ++i) {
      Sizes sizes(rng_.between(1, 3));
      Exprs symbolic;
      for (int64_t& size : sizes) {
        size = rng_.between(1, 6);
        symbolic.push_back(size > 1 && rng_.chance(0.4) ? case_.size(size) : Expr(size));
      }
      values_.push_back(case_.input(small_integers(DType::Int64, sizes, rng_.next()), symbolic));
    }
    for (int i = 0; i < 10; ++i) {
      const ValueId next = step(rng_.chance(0.6) ? values_.back() : rng_.pick(values_));
      if (case_.env.hint(product(sizes(next))) < 2000 && sizes(next).size() < 6) values_.push_back(next);
    }
    case_.graph.outputs = {values_.back(), rng_.pick(values_)};
    return std::move(case_);
  }

 private:
  Exprs sizes(ValueId value) const { return case_.graph.type(value).sizes; }
  ValueId add(Primitive primitive, ValueIds operands, Exprs sizes) {
    return case_.graph.add(std::move(primitive), std::move(operands), {DType::Int64, std::move(sizes)});
  }

  // Some value that has been made, with the sizes of `x`.
  ValueId like(ValueId x) {
    ValueIds candidates;
    for (const ValueId value : values_) {
      if (sizes(value) == sizes(x)) candidates.push_back(value);
    }
    return rng_.pick(candidates);
  }

  ValueId step(ValueId x) {
    Exprs shape = sizes(x);
    const int rank = static_cast<int>(shape.size());
    if (rank == 0) return case_.reindex(x, {}, {3});
    const int dim = static_cast<int>(rng_.below(rank));
    Exprs index = identity_index(rank);
    const Combiner combiner = rng_.pick({Combiner::Sum, Combiner::Max, Combiner::Min});
    switch (rng_.below(12)) {
      case 0:
        std::swap(index[0], index[dim]);
        std::swap(shape[0], shape[dim]);
        return case_.reindex(x, index, shape);
      case 1:
        index[dim] = rng_.chance(0.5) ? mod(index[dim] + 1, shape[dim]) : shape[dim] - 1 - index[dim];
        return case_.reindex(x, index, shape);
      case 2: shape.emplace_back(2); return case_.reindex(x, index, shape);
      case 3:
        rng_.shuffle(shape);
        return add(prim::Reshape{}, {x}, rng_.chance(0.7) ? shape : Exprs{product(shape)});
      case 4: shape[dim] = shape[dim] * 2; return add(prim::Cat{dim}, {x, like(x)}, shape);
      case 5: return case_.reduce(combiner, x, {dim});
      case 6: return add(prim::Scan{combiner, dim}, {x}, shape);
      case 7: return update(x, dim);
      case 8: return add(prim::Gather{}, with_indices({like(x)}, x), shape);
      case 9: return add(prim::Scatter{combiner}, with_indices({x, like(x)}, x), shape);
      default: return case_.map(rng_.pick({ScalarOp::Add, ScalarOp::Sub, ScalarOp::Rem}), {x, like(x)});
    }
  }

  ValueIds with_indices(ValueIds operands, ValueId x) {
    for (size_t dim = 0; dim < sizes(x).size(); ++dim) operands.push_back(like(x));
    return operands;
  }

  // x[1:] = -y[1:], or -y[:-1], or all of those written to x[0].
  ValueId update(ValueId x, int dim) {
    Exprs shape = sizes(x);
    Exprs shifted = identity_index(static_cast<int>(shape.size()));
    if (case_.env.hint(shape[dim]) < 2) return x;
    shape[dim] = shape[dim] - 1;
    const Exprs plain = shifted;
    shifted[dim] = shifted[dim] + 1;
    const ValueId part = case_.reindex(like(x), rng_.chance(0.5) ? plain : shifted, shape);
    if (rng_.chance(0.2)) shifted[dim] = 0;
    return add(prim::Update{shifted}, {x, case_.map(ScalarOp::Neg, {part})}, sizes(x));
  }

  Rng rng_;
  Case case_;
  ValueIds values_;
};

}  // namespace

Expr Case::size(int64_t value) {
  Expr symbol = env.new_backed(value, {}, {.low = 0});
  bindings.bind(*symbol.as_symbol(), value);
  return symbol;
}

ValueId Case::input(const Tensor& tensor, Exprs sizes) {
  if (sizes.empty()) sizes.assign(tensor.sizes.begin(), tensor.sizes.end());
  inputs.push_back(tensor);
  graph.inputs.push_back(graph.add_value({tensor.dtype, std::move(sizes)}));
  return graph.inputs.back();
}

ValueId Case::map(ScalarOp op, ValueIds operands) {
  TensorType type = graph.type(operands.back());
  type.dtype = result_type(op, type.dtype);
  return graph.add(prim::Map{op}, std::move(operands), std::move(type));
}

ValueId Case::reindex(ValueId source, Exprs index, Exprs sizes) {
  return graph.add(prim::Reindex{std::move(index)}, {source}, {graph.type(source).dtype, std::move(sizes)});
}

ValueId Case::reduce(Combiner combiner, ValueId source, std::vector<int> dims) {
  TensorType type = graph.type(source);
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) type.sizes.erase(type.sizes.begin() + *dim);
  if (combiner == Combiner::ArgMin || combiner == Combiner::ArgMax) type.dtype = DType::Int64;
  return graph.add(prim::Reduce{combiner, std::move(dims)}, {source}, std::move(type));
}

loops::Plan Case::plan(bool optimize) const {
  loops::Plan result = loops::lower(graph, env, strides);
  loops::verify(result);
  if (!optimize) return result;
  for (const auto pass : {loops::fuse, loops::reinplace, loops::reuse_buffers}) {
    pass(result);
    loops::verify(result);
  }
  return result;
}

std::vector<Tensor> Case::run(Backend& backend, bool optimize, const loops::LibraryRunner& library) const {
  symbolic::Bindings bound = bindings;
  return loops::Executable(plan(optimize), backend).run(inputs, bound, library);
}

Tensor tensor_of(DType dtype, const Sizes& sizes, const std::vector<double>& values) {
  Tensor tensor = allocate(dtype, sizes);
  write_doubles(tensor, values);
  return tensor;
}

Tensor small_integers(DType dtype, const Sizes& sizes, uint64_t seed) {
  Rng rng(seed);
  std::vector<double> values(count_elements(sizes));
  for (double& value : values) value = static_cast<double>(rng.between(-4, 4));
  return tensor_of(dtype, sizes, values);
}

Case random_case(uint64_t seed) { return RandomGraph(seed).build(); }

void expect_same(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, double ulps) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "output " << i << ", " << name(expected[i].dtype));
    ASSERT_EQ(actual[i].dtype, expected[i].dtype);
    ASSERT_EQ(actual[i].sizes, expected[i].sizes);
    if (!is_inexact(actual[i].dtype)) {
      ASSERT_EQ(read_integers(actual[i]), read_integers(expected[i]));
      continue;
    }
    const double tolerance = ulps * (actual[i].dtype == DType::Float64 ? 0x1p-52 : 0x1p-23);
    const std::vector<double> got = read_doubles(actual[i]);
    const std::vector<double> wanted = read_doubles(expected[i]);
    for (size_t k = 0; k < got.size(); ++k) {
      if (got[k] == wanted[k] || (std::isnan(got[k]) && std::isnan(wanted[k]))) continue;
      ASSERT_LT(std::abs(got[k] - wanted[k]), tolerance * std::abs(wanted[k]))
          << "element " << k << ": " << got[k] << " instead of " << wanted[k];
    }
  }
}

}  // namespace diverge::backends
