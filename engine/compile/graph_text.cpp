// Graphs as text, for `explain` and for the verifier's messages.
#include "engine/compile/graph.h"
#include "engine/core/code_writer.h"
#include "engine/core/text.h"

namespace diverge::compile {
namespace {

std::string value_list(const ValueIds& values) {
  std::vector<std::string> names;
  for (ValueId value : values) names.push_back(fmt::format("%{}", value));
  return join(names);
}

std::string typed_list(const Graph& graph, const ValueIds& values) {
  std::vector<std::string> names;
  for (ValueId value : values) names.push_back(fmt::format("%{}: {}", value, to_string(graph.type(value))));
  return join(names);
}

// What follows a primitive's name.
struct Attributes {
  std::string operator()(const prim::Map& map) const { return fmt::format(".{}", name(map.op)); }
  std::string operator()(const prim::Full& full) const { return "[" + to_string(full.value) + "]"; }
  std::string operator()(const prim::Iota& iota) const { return "[" + to_string(iota.value) + "]"; }
  std::string operator()(const prim::Reindex& reindex) const { return to_string(reindex.index); }
  std::string operator()(const prim::Update& update) const { return to_string(update.index); }
  std::string operator()(const prim::Cat& cat) const { return fmt::format("[{}]", cat.dim); }
  std::string operator()(const prim::Reduce& reduce) const {
    const Sizes dims(reduce.dims.begin(), reduce.dims.end());
    return fmt::format(".{}{}", name(reduce.combiner), diverge::to_string(dims));
  }
  std::string operator()(const prim::Scan& scan) const {
    return fmt::format(".{}[{}]", name(scan.combiner), scan.dim);
  }
  std::string operator()(const prim::Scatter& scatter) const {
    return fmt::format(".{}", name(scatter.combiner));
  }
  std::string operator()(const prim::Assert& check) const {
    return "[" + to_string(Arg(check.message)) + "]";
  }
  std::string operator()(const prim::Item& item) const { return "[" + to_string(item.symbol) + "]"; }
  std::string operator()(const prim::Library& library) const {
    return "." + node_name(*library.call) + to_string(Arg(library.call->args));
  }
  std::string operator()(const prim::Composite& composite) const {
    return fmt::format(".{}", composite.op->name);
  }
  template <class Plain>
  std::string operator()(const Plain& /*primitive*/) const {
    return "";
  }
};

}  // namespace

std::string_view name(ScalarOp op) {
  constexpr std::array kNames = {"floor", "ceil",  "round",  "trunc",    "sqrt", "exp",     "exp2",  "expm1",
                                 "log",   "log2",  "log10",  "log1p",    "sin",  "cos",     "tan",   "asin",
                                 "acos",  "atan",  "sinh",   "cosh",     "tanh", "asinh",   "acosh", "atanh",
                                 "erf",   "erfc",  "lgamma", "signbit",  "neg",  "abs",     "not",   "real",
                                 "imag",  "atan2", "hypot",  "copysign", "add",  "sub",     "mul",   "div",
                                 "rem",   "pow",   "min",    "max",      "and",  "or",      "xor",   "shl",
                                 "shr",   "eq",    "ne",     "lt",       "le",   "complex", "select"};
  static_assert(kNames.size() == static_cast<size_t>(ScalarOp::Select) + 1);
  return kNames.at(static_cast<size_t>(op));
}

std::string_view name(Combiner combiner) {
  constexpr std::array kNames = {"sum", "prod", "min", "max", "argmin", "argmax", "logaddexp", "replace"};
  return kNames.at(static_cast<size_t>(combiner));
}

std::string_view name(const Primitive& primitive) {
  constexpr std::array kNames = {"map",     "convert", "full", "iota",    "reindex", "reshape",
                                 "bitcast", "update",  "cat",  "reduce",  "scan",    "gather",
                                 "scatter", "assert",  "item", "library", "op",      "write"};
  static_assert(kNames.size() == std::variant_size_v<Primitive>);
  return kNames.at(primitive.index());
}

std::string to_string(const TensorType& type) {
  return std::string(name(type.dtype)) + to_string(type.sizes);
}

std::string to_string(const Graph& graph) {
  CodeWriter out;
  const auto body = [&] {
    for (const Instruction& instruction : graph.instructions) {
      out.line("{}{}{}{}({})", typed_list(graph, instruction.results),
               instruction.results.empty() ? "" : " = ", name(instruction.primitive),
               std::visit(Attributes{}, instruction.primitive), value_list(instruction.operands));
    }
    out.line("return {}", value_list(graph.outputs));
  };
  out.block(fmt::format("graph({}) {{", typed_list(graph, graph.inputs)), body, "}");
  return out.text();
}

}  // namespace diverge::compile
