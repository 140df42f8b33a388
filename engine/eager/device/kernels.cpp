#include "engine/eager/device/kernels.h"

#include <algorithm>

#include "engine/eager/kernels/lanes.h"
#include "engine/eager/kernels/pointwise.h"

namespace diverge::eager {
namespace {

using Table = std::map<std::string_view, DeviceKernel>;
using Outcome = std::optional<Results>;

// Calls `body` with the loops for the call's wide type.
template <class Body>
Outcome with_loops(const Call& call, Processor& processor, Body body) {
  return is_float(call.compute_type()) ? Outcome(body(processor.floats())) : body(processor.integers());
}

// An attribute, and a scalar that scales a half tensor, keep the precision of float32.
DType operand_type(const Call& call, int position) {
  const Param& param = call.op().params[position];
  if (!param.dtypes.empty()) return DType::Bool;
  const std::string_view op = call.op().name;
  const bool is_scalar = !call.is_tensor(position) || call.tensor(position).rank() == 0;
  const bool scales = is_scalar && position > 0 && (op == "mul" || op == "div" || op == "lerp");
  const bool is_attribute = param.kind != ParamKind::Tensor && param.kind != ParamKind::Operand;
  return scales || is_attribute ? math_type(call.compute_type()) : call.compute_type();
}

DeviceKernel pointwise(DeviceFunction function, DTypeSet dtypes) {
  return [=](const Call& call, Processor& processor) -> Outcome {
    const std::vector<Param>& params = call.op().params;
    // The expression is for every operand given, and no choice made.
    for (int position = 0; position < params.size(); ++position) {
      if (call.has(position) == (params[position].kind == ParamKind::Choice)) return std::nullopt;
    }
    if (!dtypes.contains(call.compute_type())) return std::nullopt;
    return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
      Tensor result = pointwise_result(call, call.result_type());
      std::vector<T> operands;
      for (int position = 0; position < params.size() && call.has(position); ++position) {
        const std::vector<T> one =
            load_operand<T>(call, position, operand_type(call, position), result.sizes);
        operands.insert(operands.end(), one.begin(), one.end());
      }
      store(result, loops.map(function, operands, result.numel()));
      return result;
    });
  };
}

DeviceKernel reduction(Fold fold, bool averages = false) {
  return [=](const Call& call, Processor& processor) {
    const Lanes lanes = reduced_lanes(call);
    return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
      std::vector<T> values = loops.reduce(fold, lanes.load<T>(call.compute_type()), lanes.length());
      for (T& value : values) value /= averages ? lanes.length() : 1;
      return make_tensor(call.result_type(), lanes.reduced_sizes(keeps_dims(call)), values);
    });
  };
}

// `change` gets the loops, the lanes along the call's dimension, and their length.
template <class Change>
DeviceKernel along_dim(Change change) {
  return [=](const Call& call, Processor& processor) {
    const Lanes lanes(call.tensor(0), {call.dim(1)});
    return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
      const std::vector<T> values = change(loops, lanes.load<T>(call.compute_type()), lanes.length());
      return lanes.assemble(call.compute_type(), values, lanes.length());
    });
  };
}

DeviceKernel scan(Fold fold) {
  return along_dim(
      [=](auto& loops, auto values, int64_t length) { return loops.scan(fold, values, length); });
}

DeviceKernel softmax(bool logarithm) {
  return along_dim(
      [=](auto& loops, auto values, int64_t length) { return loops.softmax(values, length, logarithm); });
}

Outcome product(const Call& call, Processor& processor) {
  const Tensor& left = call.tensor(0);
  const Tensor& right = call.tensor(1);
  const int rank = call.op().name == "mm" ? 2 : 3;
  if (left.rank() != rank || right.rank() != rank || left.sizes.back() != right.sizes[rank - 2] ||
      (rank == 3 && left.sizes[0] != right.sizes[0])) {
    return std::nullopt;
  }
  Sizes sizes = left.sizes;
  sizes.back() = right.sizes.back();
  count_elements(sizes);
  const ProductSizes extents{rank == 3 ? sizes[0] : 1, sizes[rank - 2], left.sizes.back(), sizes.back()};
  return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
    return make_tensor(call.result_type(), sizes, loops.multiply(load<T>(left), load<T>(right), extents));
  });
}

// Values and positions, laid out like the operand.
Outcome sorted(const Call& call, Processor& processor, int dim, bool descending) {
  const Lanes lanes(call.tensor(0), {dim});
  return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
    std::vector<T> values = lanes.load<T>(call.compute_type());
    const Sizes positions = loops.sort(values, lanes.length(), descending);
    const Kernel assemble = [&](const Call&) {
      return Tensors{lanes.assemble(call.compute_type(), values, lanes.length()),
                     lanes.assemble(DType::Int64, positions, lanes.length())};
    };
    return preserving_layout(assemble)(call);
  });
}

Outcome sort(const Call& call, Processor& processor) {
  return sorted(call, processor, call.dim(1), call[2].boolean());
}

Outcome argsort(const Call& call, Processor& processor) {
  return std::get<Tensors>(*sort(call, processor)).back();
}

Outcome topk(const Call& call, Processor& processor) {
  const int dim = call.dim(2);
  const int64_t k = call[1].integer();
  if (call.tensor(0).rank() == 0 || k < 0 || k > call.tensor(0).sizes[dim]) return std::nullopt;
  Outcome results = sorted(call, processor, dim, call[3].boolean());
  for (Tensor& result : tensors_in(*results)) result = snapshot(slice(result, dim, 0, k));
  return results;
}

template <class T>
Tensor vector_of(DType dtype, const std::vector<T>& values) {
  return make_tensor(dtype, {static_cast<int64_t>(values.size())}, values);
}

Outcome unique(const Call& call, Processor& processor) {
  return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
    return vector_of(call.result_type(), loops.unique(load<T>(call.tensor(0))));
  });
}

Outcome nonzero(const Call& call, Processor& processor) {
  const Tensor& input = call.tensor(0);
  const Sizes found = processor.integers().nonzero(load_as<int64_t>(input, DType::Bool));
  const Sizes spacing = contiguous_strides(input.sizes);
  Sizes rows;
  for (const int64_t position : found) {
    for (int dim = 0; dim < input.rank(); ++dim) rows.push_back(position / spacing[dim] % input.sizes[dim]);
  }
  return make_tensor(DType::Int64, {static_cast<int64_t>(found.size()), input.rank()}, rows);
}

// Each element of the first operand, as often as the second says.
Outcome repeated(const Call& call, Processor& processor, const Tensor& values, const Tensor& counts) {
  const Sizes times = load<int64_t>(broadcast_to(counts, values.sizes));
  const auto [least, most] = std::minmax_element(times.begin(), times.end());
  if (*least < 0 || *most > kMaxElements / values.numel()) return std::nullopt;
  return with_loops(call, processor, [&]<class T>(Loops<T>& loops) {
    return vector_of(values.dtype, loops.repeat(load<T>(values), times));
  });
}

Outcome masked_select(const Call& call, Processor& processor) {
  const Sizes sizes = broadcast_sizes(call.tensor(0).sizes, call.tensor(1).sizes);
  return repeated(call, processor, broadcast_to(call.tensor(0), sizes), call.tensor(1));
}

Outcome repeat_interleave(const Call& call, Processor& processor) {
  const Tensor& input = call.tensor(0);
  if (call.has(2) && (input.rank() != 1 || call.dim(2) != 0)) return std::nullopt;
  return repeated(call, processor, reshaped(input, {input.numel()}), call.operand(1, DType::Int64));
}

Table make_table() {
  Table table = {{"sum", reduction(Fold::Sum)},
                 {"mean", reduction(Fold::Sum, /*averages=*/true)},
                 {"prod", reduction(Fold::Product)},
                 {"amax", reduction(Fold::Max)},
                 {"amin", reduction(Fold::Min)},
                 {"logsumexp", reduction(Fold::LogAddExp)},
                 {"cumsum", scan(Fold::Sum)},
                 {"cumprod", scan(Fold::Product)},
                 {"logcumsumexp", scan(Fold::LogAddExp)},
                 {"softmax", softmax(/*logarithm=*/false)},
                 {"log_softmax", softmax(/*logarithm=*/true)},
                 {"mm", product},
                 {"bmm", product},
                 {"sort", sort},
                 {"argsort", argsort},
                 {"topk", topk},
                 {"unique", unique},
                 {"nonzero", nonzero},
                 {"masked_select", masked_select},
                 {"repeat_interleave", repeat_interleave}};
  DTypeSet dtypes;
#define DIVERGE_ADD(name, value) table.emplace(#name, pointwise(DeviceFunction::name, dtypes));
  dtypes = kReals;
  DIVERGE_COMMON_FUNCTIONS(DIVERGE_ADD)
  dtypes = kBool | kInts;
  DIVERGE_INTEGER_FUNCTIONS(DIVERGE_ADD)
  dtypes = kFloats;
  DIVERGE_FLOAT_FUNCTIONS(DIVERGE_ADD)
#undef DIVERGE_ADD
  return table;
}

}  // namespace

const Table& device_kernels() {
  static const Table kTable = make_table();
  return kTable;
}

}  // namespace diverge::eager
