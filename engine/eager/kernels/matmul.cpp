// Matrix products and attention. Floats of every width are multiplied by OpenBLAS, as doubles.
#include <cblas.h>

#include <algorithm>

#include "engine/eager/kernels/lanes.h"

namespace diverge::eager {
namespace {

// Row-major: c[m, n] = a[m, k] b[k, n], where no size is zero. OpenBLAS leaves small products to the calling
// thread. Setting its thread count would be worse: in a forked process, that starts its pool again.
void multiply(const double* a, const double* b, double* c, int m, int k, int n) {
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
}

void multiply(const int64_t* a, const int64_t* b, int64_t* c, int m, int k, int n) {
  for (int row = 0; row < m; ++row) {
    for (int inner = 0; inner < k; ++inner) {
      for (int column = 0; column < n; ++column) {
        c[row * n + column] = plus(c[row * n + column], times(a[row * k + inner], b[inner * n + column]));
      }
    }
  }
}

Sizes followed_by(Sizes sizes, std::initializer_list<int64_t> more) {
  sizes.insert(sizes.end(), more);
  return sizes;
}

// What torch.matmul gives, but as float64 or int64, so that whatever follows does not round twice.
Tensor wide_product(const Call& call, const Tensor& left, const Tensor& right) {
  call.require(left.rank() > 0 && right.rank() > 0, "each factor needs a dimension");
  const Tensor a = left.rank() == 1 ? unsqueezed(left, 0) : left;
  const Tensor b = right.rank() == 1 ? unsqueezed(right, 1) : right;
  const auto m = static_cast<int>(a.sizes[a.rank() - 2]);
  const auto k = static_cast<int>(a.sizes.back());
  const auto n = static_cast<int>(b.sizes.back());
  call.require(b.sizes[b.rank() - 2] == k, "the inner sizes differ");
  const Sizes batch =
      broadcast_sizes({a.sizes.begin(), a.sizes.end() - 2}, {b.sizes.begin(), b.sizes.end() - 2});
  Sizes sizes = batch;
  if (left.rank() > 1) sizes.push_back(m);
  if (right.rank() > 1) sizes.push_back(n);

  return with_real_type(a.dtype, [&]<class T>(T) {
    const std::vector<T> lefts = load<T>(broadcast_to(a, followed_by(batch, {m, k})));
    const std::vector<T> rights = load<T>(broadcast_to(b, followed_by(batch, {k, n})));
    std::vector<T> products(count_elements(sizes));
    for (int64_t i = 0; k > 0 && i * m * n < products.size(); ++i) {
      multiply(&lefts[i * m * k], &rights[i * k * n], &products[i * m * n], m, k, n);
    }
    return make_tensor(is_float(a.dtype) ? DType::Float64 : DType::Int64, sizes, products);
  });
}

// The product of the operands at `first` and the next position, which must have these ranks and one batch
// size.
Tensor ranked_product(const Call& call, int first, int left_rank, int right_rank) {
  const Tensor& left = call.tensor(first);
  const Tensor& right = call.tensor(first + 1);
  if (left.rank() != left_rank || right.rank() != right_rank) {
    call.reject(fmt::format("the factors must have {} and {} dimensions", left_rank, right_rank));
  }
  call.require(left_rank < 3 || left.sizes[0] == right.sizes[0], "the batch sizes differ");
  return wide_product(call, left, right);
}

Kernel plain_product(int left_rank, int right_rank) {
  return [=](const Call& call) {
    return convert(ranked_product(call, 0, left_rank, right_rank), call.result_type());
  };
}

// beta * addend + alpha * product. With a beta of zero the addend is not read, so its NaNs do not spread.
Tensor accumulate(const Call& call, const Tensor& addend, const Arg& beta, const Tensor& product,
                  const Arg& alpha) {
  const DType dtype = call.result_type();
  return with_real_type(dtype, [&]<class T>(T) {
    const T addend_scale = scalar_as<T>(beta, math_type(dtype));
    const T product_scale = scalar_as<T>(alpha, math_type(dtype));
    const std::vector<T> addends = load<T>(broadcast_to(addend, product.sizes));
    std::vector<T> values = load<T>(product);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] =
          plus(times(product_scale, values[i]), addend_scale == 0 ? T{0} : times(addend_scale, addends[i]));
    }
    return make_tensor(dtype, product.sizes, values);
  });
}

Kernel added_product(int left_rank, int right_rank) {
  return [=](const Call& call) {
    return accumulate(call, call.tensor(0), call[3], ranked_product(call, 1, left_rank, right_rank), call[4]);
  };
}

Tensor dot(const Call& call) {
  const Tensor product = ranked_product(call, 0, 1, 1);
  if (call.tensor(0).is_zero() || call.tensor(1).is_zero()) return zero_tensor(call.result_type(), {});
  return convert(product, call.result_type());
}

Tensor matmul(const Call& call) {
  if (call.tensor(0).rank() == 1 && call.tensor(1).rank() == 1) return dot(call);
  return convert(wide_product(call, call.tensor(0), call.tensor(1)), call.result_type());
}

Tensor outer(const Call& call) {
  call.require(call.tensor(0).rank() == 1 && call.tensor(1).rank() == 1, "both factors must be vectors");
  const DType dtype = call.result_type();
  const Sizes sizes = {call.tensor(0).numel(), call.tensor(1).numel()};
  if (call.tensor(0).is_zero() || call.tensor(1).is_zero()) return zero_tensor(dtype, sizes);
  return with_real_type(dtype, [&]<class T>(T) {
    const std::vector<T> columns = load_as<T>(call.tensor(1), dtype);
    std::vector<T> values;
    values.reserve(count_elements(sizes));
    for (T row : load_as<T>(call.tensor(0), dtype)) {
      for (T column : columns) values.push_back(times(row, column));
    }
    return make_tensor(dtype, sizes, values);
  });
}

Tensor transposed(const Tensor& matrices) {
  return moved_dim(matrices, matrices.rank() - 1, matrices.rank() - 2);
}

Tensor linear(const Call& call) {
  const Tensor& weight = call.tensor(1);
  call.require(weight.rank() <= 2, "the weight has more than 2 dimensions");
  const Tensor product = wide_product(call, call.tensor(0), weight.rank() == 2 ? transposed(weight) : weight);
  return call.has(2) ? accumulate(call, call.tensor(2), 1, product, 1) : convert(product, call.result_type());
}

// What the mask of an attention adds to each score.
std::vector<double> attention_bias(const Call& call, const Sizes& sizes) {
  std::vector<double> bias(count_elements(sizes));
  if (call.has(3)) {
    const Tensor& mask = call.tensor(3);
    call.require(!call[4].boolean(), "a causal attention takes no mask");
    call.require(DTypeSet{DType::Bool, DType::Float32, call.result_type()}.contains(mask.dtype),
                 "the mask must be bool, float32 or of the query's dtype");
    bias = load<double>(broadcast_to(mask, sizes));
    if (mask.dtype == DType::Bool) {
      for (double& entry : bias) entry = entry != 0 ? 0 : -HUGE_VAL;
    }
  } else if (call[4].boolean()) {
    const int64_t keys = sizes.back();
    const int64_t queries = sizes[sizes.size() - 2];
    for (int64_t i = 0; i < bias.size(); ++i) bias[i] = i % keys <= i / keys % queries ? 0 : -HUGE_VAL;
  }
  return bias;
}

Tensor attention(const Call& call) {
  for (int position : {0, 1, 2})
    call.require(call.tensor(position).rank() >= 2, "each operand needs 2 dimensions");
  const Tensor& query = call.tensor(0);
  const double scale =
      call.has(5) ? call[5].number() : 1 / std::sqrt(std::max<double>(query.sizes.back(), 1));
  const Tensor scores = wide_product(call, query, transposed(call.tensor(1)));
  const std::vector<double> bias = attention_bias(call, scores.sizes);
  auto next_bias = bias.begin();
  const Tensor weights =
      Lanes(scores, {scores.rank() - 1}).transform<double>(DType::Float64, [&](std::span<double> lane) {
        for (double& score : lane) score = score * scale + *next_bias++;
        // A query that may attend to nothing gets zeros, where a softmax would give NaN.
        if (max_of(lane) == -HUGE_VAL) {
          std::fill(lane.begin(), lane.end(), 0);
        } else {
          softmax_in_place(lane);
        }
      });
  return convert(wide_product(call, weights, call.tensor(2)), call.result_type());
}

}  // namespace

void add_matmul_kernels(KernelTable& table) {
  table.add("mm", plain_product(2, 2));
  table.add("bmm", plain_product(3, 3));
  table.add("mv", plain_product(2, 1));
  table.add("addmm", added_product(2, 2));
  table.add("baddbmm", added_product(3, 3));
  table.add("addmv", added_product(2, 1));
  table.add("dot", dot);
  table.add("matmul", matmul);
  table.add("outer", outer);
  table.add("linear", linear);
  table.add("scaled_dot_product_attention", attention);
}

}  // namespace diverge::eager
