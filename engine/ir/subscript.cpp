#include "engine/ir/subscript.h"

#include <utility>

#include "engine/core/error.h"
#include "engine/ir/term.h"

namespace diverge {
namespace {

// The view that the basic part of a subscript selects, and the tensors left to index it with.
struct Selection {
  Term view;
  Args indices;
};

bool is_mask(const Term& item) {
  return item.is_tensor() && (item.dtype() == DType::Bool || item.dtype() == DType::UInt8);
}

// How many of the tensor's dimensions an item of a subscript stands for.
int dimensions_used(const Term& item) {
  if (item.is_none() || item.arg().is<Ellipsis>()) return 0;
  if (item.arg().is<bool>()) throw Unsupported("a bool as a subscript");
  return is_mask(item) ? item.rank() : 1;
}

Selection select(const Term& tensor, const Args& subscript) {
  if (!tensor.is_tensor()) throw InvalidProgram("a scalar is not subscriptable");
  int unused = tensor.rank();
  for (const Arg& item : subscript) unused -= dimensions_used(tensor.with(item));
  if (unused < 0) throw InvalidProgram("too many indices for a tensor of rank {}", tensor.rank());

  Selection result{tensor, {}};
  Term& view = result.view;
  int dim = 0;
  int indexed = 0;  // the dimensions that `result.indices` covers
  for (const Arg& arg : subscript) {
    const Term item = tensor.with(arg);
    if (arg.is_none()) {
      view = view.op("unsqueeze", {dim++});
    } else if (arg.is<Ellipsis>()) {
      dim += std::exchange(unused, 0);
    } else if (const auto* slice = arg.get_if<Slice>()) {
      const Args& bounds = slice->bounds;
      view = view.op("slice", {dim++, bounds[0], bounds[1], bounds[2].is_none() ? Arg(1) : bounds[2]});
    } else if (arg.is<Args>()) {
      throw Unsupported("a list inside a subscript");
    } else if (!item.is_tensor()) {
      view = view.op("select", {dim, arg});
    } else if (item.rank() == 0) {
      if (is_mask(item) || !is_integer(item.dtype()))
        throw Unsupported("a 0-d {} tensor as a subscript", name(item.dtype()));
      view = view.op("select", {dim, item.op("item")});
    } else {
      result.indices.resize(result.indices.size() + dim - indexed);
      result.indices.push_back(arg);
      dim += dimensions_used(item);
      indexed = dim;
    }
  }
  return result;
}

void write(const Term& target, std::string_view op, Args args) {
  const Op& row = op_named(op);
  args.insert(args.begin(), target);
  target.machine().apply(row, Form::InPlace, with_defaults(row, std::move(args)));
}

}  // namespace

Arg get_item(Machine& machine, const Arg& subject, const Args& subscript) {
  if (const auto* list = subject.get_if<Args>()) {
    if (subscript.size() != 1) throw InvalidProgram("a list takes one index");
    const int64_t index = subscript[0].integer();
    const auto size = static_cast<int64_t>(list->size());
    if (index < -size || index >= size)
      throw InvalidProgram("index {} is out of range for a list of {}", index, size);
    return (*list)[index < 0 ? index + size : index];
  }
  const auto [view, indices] = select(Term(machine, subject), subscript);
  if (!indices.empty()) return view.op("index", {indices});
  // A subscript never returns the tensor itself.
  if (view.arg() == subject) return view.rank() == 0 ? view.op("view", {Args{}}) : view.op("slice", {0});
  return view;
}

void set_item(Machine& machine, const Arg& tensor, const Args& subscript, const Arg& value) {
  const auto [view, indices] = select(Term(machine, tensor), subscript);
  Term source(machine, value);
  if (!source.is_tensor()) {
    if (indices.empty()) return write(view, "fill", {value});
    source = view.op("new_full", {Args{}, value});
  }
  // As in NumPy, the value may have extra leading dimensions of size one.
  while (source.rank() > view.rank()) {
    const Term is_one = eq(source.size(0), 1);
    // Without index tensors nothing else can fit, which settles a size that depends on data.
    if (indices.empty()) emit_all(machine, "check", {is_one});
    if (!is_one.decide_or_false()) break;
    source = source.op("squeeze", {0});
  }
  if (indices.empty()) return write(view, "copy", {source});
  write(view, "index_put", {indices, source});
}

}  // namespace diverge
