#include "engine/ir/op.h"

#include <unordered_map>

#include "engine/core/error.h"
#include "engine/ir/catalog/row.h"

namespace diverge {

bool Op::has(Form form) const {
  return form == Form::Functional ? has_functional : form == Form::InPlace ? has_in_place : has_out;
}

int Op::find_param(std::string_view param) const {
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].name == param) return static_cast<int>(i);
  }
  return -1;
}

const std::vector<Op>& catalog() {
  static const std::vector<Op> kCatalog = [] {
    rows::Table table;
    for (auto add_rows : {rows::pointwise, rows::reductions, rows::views, rows::indexing, rows::creation,
                          rows::network, rows::language}) {
      add_rows(table);
    }
    return table.take();
  }();
  return kCatalog;
}

const Op* find_op(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const Op*> by_name;
    for (const Op& op : catalog()) by_name.emplace(op.name, &op);
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? nullptr : found->second;
}

const Op& op_named(std::string_view name) {
  const Op* op = find_op(name);
  if (op == nullptr) throw InternalError("the catalog has no op '{}'", name);
  return *op;
}

std::string_view name(Family family) {
  constexpr std::array kNames = {"unary",  "binary",     "ternary",  "copy",     "reduction",      "scan",
                                 "sort",   "view",       "movement", "indexing", "data-dependent", "creation",
                                 "matmul", "activation", "network",  "input",    "scalar",         "syntax"};
  return kNames.at(static_cast<int>(family));
}

Args with_defaults(const Op& op, Args args) {
  args.reserve(op.params.size());
  for (size_t i = args.size(); i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    if (!param.fallback) throw InternalError("{}: no argument for {}", op.name, param.name);
    args.push_back(*param.fallback);
  }
  return args;
}

}  // namespace diverge
