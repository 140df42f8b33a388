// Passes over the set-ups: layouts, ranks, sizes, dtypes and data.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "engine/ir/edit.h"
#include "oracles/literal.h"
#include "oracles/minimize/passes.h"

namespace diverge::reduce {
namespace {

// The ops whose first two parameters are a size and a dtype.
bool makes_data(const Node& node) {
  return node.op != nullptr && node.op->family == Family::Input &&
         node.op->params[0].kind == ParamKind::Ints && node.args[0].is<Args>();
}

// The position of the node's list of sizes, or -1.
int sizes_slot(const Node& node) {
  for (int slot = 0; node.op != nullptr && slot < node.op->params.size(); ++slot) {
    const std::string_view name = node.op->params[slot].name;
    if ((name == "size" || name.ends_with("shape")) && node.args[slot].is<Args>()) return slot;
  }
  return makes_data(node) ? 0 : -1;
}

template <class Visit>
void for_each_setup_node(const Program& program, Visit visit) {
  for (const CallStep* call : program.calls()) for_each_node(call->setup.body, visit);
}

// Changes the sizes of a data op. A list of values keeps the corner that is left.
void resize(Node& node, const Args& sizes) {
  const Args old = std::exchange(node.args[0], sizes).list();
  const auto is_literal = [](const Arg& size) { return size.is<int64_t>(); };
  if (node.op->name != "tensor" || !node.args[2].is<Args>() ||
      !std::all_of(old.begin(), old.end(), is_literal))
    return;
  Tensor corner{.sizes = Arg(sizes).integers(), .strides = contiguous_strides(Arg(old).integers())};
  corner.strides.erase(corner.strides.begin(), corner.strides.end() - corner.rank());
  Args values;
  for (int64_t offset : element_offsets(corner)) {
    if (offset < node.args[2].list().size()) values.push_back(node.args[2].list()[offset]);
    if (node.args[2].list().empty()) values.emplace_back(int64_t{1});
  }
  node.args[2] = values;
}

// Integers that are all within a size that shrinks may be indices into it, and so shrink too.
void wrap_indices(Node& node, int64_t from, int64_t to) {
  if (node.op->name != "tensor" || node.args[1] != Arg(DType::Int64) || !node.args[2].is<Args>()) return;
  Args& values = *node.args[2].children();
  const auto fits = [&](const Arg& value) {
    return value.is<int64_t>() && value.integer() >= -from && value.integer() < from;
  };
  if (!std::all_of(values.begin(), values.end(), fits)) return;
  for (Arg& value : values) value = value.integer() % to;
}

// Equal sizes count as one dimension, in the set-ups and in the shapes that the function spells out.
void replace_size(Program& program, int64_t from, int64_t to, bool wraps) {
  const auto replaced = [&](Args sizes) {
    std::replace(sizes.begin(), sizes.end(), Arg(from), Arg(to));
    return sizes;
  };
  for (Function* function : all_functions(program)) {
    for_each_node(function->body, [&](Node& node) {
      if (wraps && makes_data(node)) wrap_indices(node, from, to);
      if (makes_data(node)) return resize(node, replaced(node.args[0].list()));
      if (node_name(node) == "constant") node.args = replaced(node.args);
      if (const int slot = sizes_slot(node); slot >= 0) node.args[slot] = replaced(node.args[slot].list());
    });
  }
}

void replace_argument(Program& program, int param, const std::vector<Value>& in_each_call) {
  const std::vector<Function*> calls = setups(program);
  for (size_t call = 0; call < calls.size(); ++call)
    calls[call]->body.results.at(param) = append_literal(*calls[call], in_each_call.at(call));
}

bool is_non_finite(const Arg& value) { return value.is<double>() && !std::isfinite(value.number()); }

}  // namespace

int64_t count_non_finite(const Node& node) {
  if (node_name(node) != "tensor" || !node.args[2].is<Args>()) return 0;
  return std::ranges::count_if(node.args[2].list(), is_non_finite);
}

Sizes spelled_sizes(const Node& node) {
  const int slot = sizes_slot(node);
  Sizes sizes;
  for (const Arg& size : slot >= 0                       ? node.args[slot].list()
                         : node_name(node) == "constant" ? node.args
                                                         : Args{})
    sizes.push_back(size.is<int64_t>() ? std::clamp<int64_t>(size.integer(), 0, kMaxElements) : 1);
  return sizes;
}

Edits simplify_layouts(const Program& program, const Values& values) {
  Edits edits;
  // Marks and requires_grad go from all calls at once, and then one by one.
  for (std::string_view op :
       {"requires_grad", "mark_static", "maybe_mark_dynamic", "mark_dynamic", "mark_unbacked"}) {
    edits.push_back({std::string(op), [op](Program& candidate) {
                       for (Function* setup : setups(candidate))
                         std::erase_if(setup->body.nodes,
                                       [&](const Node& node) { return node_name(node) == op; });
                     }});
  }
  for (int param = 0; param < program.function.arity && !values.empty(); ++param) {
    std::vector<Value> plain;
    for (const CallValues& call : values) {
      const auto* tensor = std::get_if<Tensor>(&call[param]);
      if (tensor != nullptr) plain.emplace_back(snapshot(*tensor));
    }
    if (plain.size() != values.size()) continue;
    edits.push_back({fmt::format("plain {}", param),
                     [param, plain](Program& candidate) { replace_argument(candidate, param, plain); }});
  }
  for_each_setup_node(program, [&](const Node& node) {
    if (node.results.size() > 1 || node.op == nullptr || node.op->family == Family::Scalar ||
        node.args.empty() || !node.args[0].is<Ref>())
      return;
    edits.push_back(edit_node("bypass", node.line, [](Program&, Function& setup, Block& block, Node& found) {
      if (!found.results.empty()) replace_uses(setup.body, found.results[0], Arg(found.args[0]));
      erase_node(block, found);
    }));
  });
  return edits;
}

Edits lower_ranks(const Program& program, const Values& /*values*/) {
  size_t highest = 0;
  for_each_setup_node(program, [&](const Node& node) {
    highest = std::max(highest, makes_data(node) ? node.args[0].list().size() : 0);
  });
  Edits edits;
  for (size_t rank = highest; rank > 1; --rank) {
    edits.push_back({std::to_string(rank), [rank](Program& candidate) {
                       for (Function* setup : setups(candidate)) {
                         for_each_node(setup->body, [&](Node& node) {
                           if (makes_data(node) && node.args[0].list().size() == rank)
                             resize(node, {node.args[0].list().begin() + 1, node.args[0].list().end()});
                         });
                       }
                     }});
  }
  return edits;
}

Edits shrink_sizes(const Program& program, const Values& /*values*/) {
  std::set<int64_t, std::greater<>> sizes;
  const auto collect = [&](const Node& node) {
    for (const int64_t size : spelled_sizes(node)) {
      if (size > 3 || size == 0) sizes.insert(size);
    }
  };
  for_each_setup_node(program, collect);
  for_each_node(program.function.body, collect);
  // Not below two, since compilers treat 0 and 1 apart. An empty tensor stays only if the bug needs it.
  // Distinct sizes may have to stay distinct.
  Edits edits;
  const auto propose = [&](int64_t from, int64_t to) {
    for (const bool wraps : {false, true}) {
      edits.push_back({fmt::format("{} to {} {}", from, to, wraps),
                       [=](Program& candidate) { replace_size(candidate, from, to, wraps); }});
    }
  };
  for (int64_t size : sizes) propose(size, 2);
  sizes.erase(0);
  for (int64_t size : sizes) {
    int64_t smaller = std::max<int64_t>(size / 2, 3);
    while (sizes.contains(smaller) && smaller < size) ++smaller;
    propose(size, smaller);
  }
  return edits;
}

Edits simplify_dtypes(const Program& program, const Values& /*values*/) {
  std::set<DType> dtypes;
  for_each_setup_node(program, [&](const Node& node) {
    if (makes_data(node) && node.args[1].is<DType>()) dtypes.insert(node.args[1].dtype());
  });
  for_each_node(program.function.body, [&](const Node& node) {
    for (const Arg& arg : node.args) {
      if (arg.is<DType>() && kHalves.contains(arg.dtype())) dtypes.insert(arg.dtype());
    }
  });
  Edits edits;
  // Many a bug needs only some other float than float32.
  for (DType plain : {DType::Float32, DType::Int64, DType::Float64}) {
    for (DType dtype : dtypes) {
      if (dtype == DType::Float32 || dtype == plain || (plain == DType::Int64 && !is_integer(dtype)) ||
          (plain == DType::Float64 && !kHalves.contains(dtype)))
        continue;
      edits.push_back({fmt::format("{} to {}", name(dtype), name(plain)), [dtype, plain](Program& candidate) {
                         for (Function* function : all_functions(candidate)) {
                           for_each_node(function->body, [&](Node& node) {
                             std::replace(node.args.begin(), node.args.end(), Arg(dtype), Arg(plain));
                           });
                         }
                       }});
    }
  }
  return edits;
}

Edits simplify_data(const Program& program, const Values& values) {
  Edits edits;
  // Long lists and special values give way to small whole numbers.
  for_each_setup_node(program, [&](const Node& node) {
    const bool listed = node_name(node) == "tensor" && node.args[2].is<Args>();
    if (!makes_data(node) || (node.op->name != "choice" && !listed) || !node.args[1].is<DType>()) return;
    if (listed && node.args[2].list().size() <= kLongestList) return;
    edits.push_back(edit_node("integers", node.line, [](Program&, Function&, Block&, Node& found) {
      const bool is_bool = found.args[1].dtype() == DType::Bool;
      found.op = &op_named("integers");
      found.args = {found.args[0], found.args[1], is_bool ? 0 : 1, is_bool ? 2 : 10, found.line % 100};
    }));
  });
  // A NaN or an infinity that stays is then one that the bug needs.
  for_each_setup_node(program, [&](const Node& node) {
    if (count_non_finite(node) == 0) return;
    edits.push_back(edit_node("finite", node.line, [](Program&, Function&, Block&, Node& found) {
      if (count_non_finite(found) == 0) return;
      std::ranges::replace_if(*found.args[2].children(), is_non_finite, Arg(1.5));
    }));
  });
  // Round numbers are easier to check by eye.
  for_each_setup_node(program, [&](const Node& node) {
    if (node_name(node) != "tensor" || !node.args[2].is<Args>()) return;
    edits.push_back(edit_node("round", node.line, [](Program&, Function&, Block&, Node& found) {
      if (node_name(found) != "tensor") return;
      for (Arg& value : *found.args[2].children())
        value = value.is<double>() ? Arg(std::round(value.number() * 4) / 4) : value;
    }));
  });
  // A short list shows the reader the values. Whether that is simpler is the reducer's decision.
  for (int param = 0; param < program.function.arity && !values.empty(); ++param) {
    std::vector<Value> in_each_call;
    for (const CallValues& call : values) {
      const auto* tensor = std::get_if<Tensor>(&call[param]);
      if (tensor != nullptr && tensor->numel() <= kLongestList) in_each_call.push_back(call[param]);
    }
    if (in_each_call.size() != values.size()) continue;
    edits.push_back({fmt::format("list {}", param), [param, in_each_call](Program& candidate) {
                       replace_argument(candidate, param, in_each_call);
                     }});
  }
  return edits;
}

Edits inline_constants(const Program& /*program*/, const Values& /*values*/) {
  const auto inline_all = [](Program& candidate) {
    for (Function* setup : setups(candidate)) {
      for (const Node& node : setup->body.nodes) {
        const bool on_integers =
            node.args.size() == 2 && node.args[0].is<int64_t>() && node.args[1].is<int64_t>();
        int64_t folded = 0;
        if (node_name(node) == "constant") {
          replace_uses(setup->body, node.results[0], node.args[0]);
        } else if (on_integers &&
                   ((node_name(node) == "sym_add" &&
                     !__builtin_add_overflow(node.args[0].integer(), node.args[1].integer(), &folded)) ||
                    (node_name(node) == "sym_mul" &&
                     !__builtin_mul_overflow(node.args[0].integer(), node.args[1].integer(), &folded)))) {
          replace_uses(setup->body, node.results[0], folded);
        }
      }
    }
  };
  return {{"all", inline_all}};
}

}  // namespace diverge::reduce
