#include "engine/eager/destination.h"

#include <algorithm>

#include "engine/ir/catalog/checks.h"

namespace diverge::eager {
namespace {

bool is_one_of(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op.name) != names.end();
}

// These write values that do not depend on the order of writing, or only warn.
bool may_repeat_elements(const Op& op) {
  return is_one_of(op, {"fill", "zero", "fill_diagonal", "masked_fill", "index_fill", "index_put"});
}

enum class Overlap : uint8_t { NoneSeen, Partial, Full };

// PyTorch gives up on tensors that are not dense, and lets the op go ahead.
Overlap overlap(const Tensor& a, const Tensor& b) {
  if (&a == &b) return Overlap::Full;
  if (a.storage != b.storage || a.numel() == 0 || b.numel() == 0 || !a.is_dense() || !b.is_dense()) {
    return Overlap::NoneSeen;
  }
  const std::byte* a_end = a.data() + a.numel() * element_size(a.dtype);
  const std::byte* b_end = b.data() + b.numel() * element_size(b.dtype);
  if (a.data() == b.data() && a_end == b_end)
    return a.strides == b.strides ? Overlap::Full : Overlap::Partial;
  return a.data() < b_end && b.data() < a_end ? Overlap::Partial : Overlap::NoneSeen;
}

void check_overlap(const Call& call, const Tensor& destination) {
  const Op& op = call.op();
  call.require(!repeats_elements(destination) || may_repeat_elements(op),
               "several elements of the destination refer to a single memory location");
  if (op.family == Family::Matmul || op.name == "fill") return;
  // An op that reads each element just before writing it can work on the destination itself.
  const bool moves_elements = op.family == Family::Indexing || op.family == Family::Movement;
  const auto check = [&](const Arg& arg) {
    if (!arg.is<Ref>()) return;
    const Overlap found = overlap(destination, call.tensor_of(arg));
    call.require(found == Overlap::NoneSeen || (found == Overlap::Full && !moves_elements),
                 "elements of an operand and of the destination refer to a single memory location");
  };
  for (int position = call.form() == Form::InPlace ? 1 : 0; position < op.params.size(); ++position) {
    check(call[position]);
    if (const Args* items = call[position].children()) std::for_each(items->begin(), items->end(), check);
  }
}

}  // namespace

void check_destination(const Call& call, const Tensor& destination, const Tensor& result) {
  call.require(!destination.is_zero(), "a zero tensor is immutable");
  rows::check_written_type(call.machine(), call.op(), call.args(), result.dtype, destination.dtype);
  if (result.sizes != destination.sizes) {
    if (call.form() == Form::Out)
      throw Unsupported("{}: the engine does not resize an out= tensor", call.op().name);
    call.reject(fmt::format("a result of sizes {} cannot be written to a tensor of sizes {}",
                            to_string(result.sizes), to_string(destination.sizes)));
  }
  check_overlap(call, destination);
}

}  // namespace diverge::eager
