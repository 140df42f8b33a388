#include "oracles/native/hazards.h"

#include <algorithm>
#include <cmath>

#include "engine/ir/interpreter.h"
#include "engine/ir/term.h"
#include "oracles/overlap.h"

namespace diverge::native {
namespace {

bool same_elements(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.sizes == b.sizes && element_offsets(a) == element_offsets(b);
}

bool has_overlapping_write(eager::Evaluator& evaluator, const Op& op, Form form, const Args& args) {
  if (form == Form::Functional) return false;
  const Arg& written = form == Form::InPlace ? args.front() : args.back();
  const Tensor& target = evaluator.tensor(written.ref());
  // An element may be computed from its own old value, and from no other.
  const bool elementwise = op.family <= Family::Copy;
  bool found = overlaps_itself(target);
  for_each_ref(args, [&](const Arg& arg) {
    const Tensor& operand = evaluator.tensor(arg.ref());
    if (&arg != &written && overlap(target, operand) && !(elementwise && same_elements(target, operand)))
      found = true;
  });
  return found;
}

// Counts the writes to each element by running the op's accumulating counterpart on ones.
bool has_duplicate_write(eager::Evaluator& evaluator, const Op& op, const Args& args) {
  if (op.name == "as_strided_scatter") {
    const Term view = Term(evaluator, args[0]).op("as_strided", {args[2], args[3], args[4]});
    return overlaps_itself(evaluator.tensor(view.arg().ref()));
  }
  const bool puts = op.name == "index_put" && !args[3].boolean();
  const bool scatters = op.name == "scatter" && args[3].is<Ref>();
  if (!puts && !scatters && op.name != "index_copy") return false;
  const Term source(evaluator, args[puts ? 2 : 3]);
  if (source.rank() == 0) return false;
  const Term zeros = Term(evaluator, args[0]).op("zeros_like", {DType::Int64});
  const Term ones = source.op("ones_like", {DType::Int64});
  const Term counts = puts ? zeros.op("index_put", {args[1], ones, true})
                           : zeros.op(scatters ? "scatter_add" : "index_add", {args[1], args[2], ones});
  const std::vector<int64_t> writes = read_integers(evaluator.tensor(counts.arg().ref()));
  return std::any_of(writes.begin(), writes.end(), [](int64_t count) { return count > 1; });
}

bool fits(double value, DType dtype) {
  const double span = std::ldexp(1.0, 8 * element_size(dtype));
  return dtype == DType::UInt8 ? value > -1 && value < span : value > -span / 2 - 1 && value < span / 2;
}

bool has_undefined_cast(eager::Evaluator& evaluator, const Op& op, const Args& args) {
  const int dtype = op.find_param("dtype");
  const bool converts =
      dtype >= 0 && !args[dtype].is_none() && op.aliasing != Aliasing::View && op.family != Family::Creation;
  const bool assigns = op.name == "copy" || op.name == "fill" || op.name == "masked_fill";
  if (!converts && !assigns) return false;
  const Arg& source = assigns ? args[op.params.size() - 1] : args[0];
  const DType target = assigns ? evaluator.type(args[0].ref()).dtype : args[dtype].dtype();
  if (!is_integer(target) || !is_inexact(type_of(evaluator, source).dtype)) return false;
  const std::vector<double> values =
      source.is<Ref>() ? read_doubles(evaluator.tensor(source.ref())) : std::vector{source.number()};
  return !std::all_of(values.begin(), values.end(), [&](double value) { return fits(value, target); });
}

// The memory around a tensor's own elements belongs to the compiler.
bool reads_outside(eager::Evaluator& evaluator, const Op& op, const Args& args) {
  if (op.name != "as_strided") return false;
  std::vector<int64_t> own = element_offsets(evaluator.tensor(args[0].ref()));
  std::sort(own.begin(), own.end());
  const std::vector<int64_t> read =
      element_offsets(evaluator.tensor(evaluator.apply(op, Form::Functional, args)[0].ref()));
  return !std::all_of(read.begin(), read.end(),
                      [&](int64_t offset) { return std::binary_search(own.begin(), own.end(), offset); });
}

}  // namespace

bool overlaps_itself(const Tensor& tensor) {
  if (tensor.is_dense()) return false;
  std::vector<int64_t> offsets = element_offsets(tensor);
  std::sort(offsets.begin(), offsets.end());
  return std::adjacent_find(offsets.begin(), offsets.end()) != offsets.end();
}

std::vector<Ref> self_overlapping_writes(const eager::Evaluator& evaluator, const CustomOp& op,
                                         const Args& args) {
  std::vector<Ref> found;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!op.schema.params[i].type.written) continue;
    for (const Arg& item : flatten({args[i]})) {
      if (item.is<Ref>() && overlaps_itself(evaluator.tensor(item.ref()))) found.push_back(item.ref());
    }
  }
  return found;
}

std::string_view find_hazard(eager::Evaluator& evaluator, const Op& op, Form form, const Args& args) {
  if (!op.is_tensor_op()) return "";
  if (op.accuracy == Accuracy::Random) return "random numbers";
  if (op.accuracy == Accuracy::Uninitialized || reads_outside(evaluator, op, args))
    return "uninitialized memory";
  if (has_overlapping_write(evaluator, op, form, args) || has_duplicate_write(evaluator, op, args))
    return "overlapping writes";
  return has_undefined_cast(evaluator, op, args) ? "out-of-range cast" : "";
}

}  // namespace diverge::native
