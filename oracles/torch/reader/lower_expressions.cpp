#include <algorithm>

#include <cmath>
#include <utility>
#include "oracles/torch/foreign.h"
#include "oracles/torch/python/calls.h"
#include "oracles/torch/python/vocabulary.h"
#include "oracles/torch/reader/lowering.h"

namespace diverge::python {
namespace {

// An operator is the catalog's op where its left operand is a value, and is printed as the operator again.
struct Operator {
  std::string_view sign;
  std::string_view of_value;
  std::string_view of_number;
};

constexpr Operator kOperators[] = {{"+", "add", "sym_add"},
                                   {"-", "sub", "sym_sub"},
                                   {"*", "mul", "sym_mul"},
                                   {"/", "div", "sym_truediv"},
                                   {"//", "floor_divide", "sym_floordiv"},
                                   {"%", "remainder", "sym_mod"},
                                   {"**", "sym_pow", "sym_pow"},
                                   {"@", "matmul", "matmul"},
                                   {"==", "eq", "sym_eq"},
                                   {"!=", "ne", "sym_ne"},
                                   {"<", "lt", "sym_lt"},
                                   {"<=", "le", "sym_le"},
                                   {">", "gt", "sym_gt"},
                                   {">=", "ge", "sym_ge"},
                                   {"&", "bitwise_and", "sym_and"},
                                   {"|", "bitwise_or", "sym_or"}};

}  // namespace

Arg Lowering::emit(std::string callee, Args args, bool has_result, std::vector<std::string> keywords) {
  Node& node = block_->nodes.emplace_back(Node{.kind = NodeKind::Foreign,
                                               .callee = std::move(callee),
                                               .args = std::move(args),
                                               .keywords = std::move(keywords)});
  return has_result ? Arg(node.results.emplace_back(function_.new_value())) : Arg();
}

Arg Lowering::emit_op(std::string_view name, Args args) {
  const Op& op = op_named(name);
  Node& node = block_->nodes.emplace_back(Node{.op = &op, .args = with_defaults(op, std::move(args))});
  return op.results > 0 ? Arg(node.results.emplace_back(function_.new_value())) : Arg();
}

Arg Lowering::named(const Arg& given) { return given.is<Ref>() ? given : emit("py.let", {given}); }
Arg Lowering::operand(const Arg& given) { return given.is_number() ? given : named(given); }

std::string Lowering::member(std::string_view access, const std::string& name) const {
  if (!is_allowed_member(name)) fail(fmt::format("the attribute '{}'", name));
  return fmt::format("{}.{}", access, name);
}

// Empty unless it is a chain of attributes from a name that the program does not define.
std::string Lowering::library_path(const Syntax& syntax) {
  if (syntax.is == Is::Attribute) {
    const std::string owner = library_path(syntax.parts[0]);
    return owner.empty() ? "" : owner + "." + syntax.text;
  }
  const auto defines = [&](const Scope& scope) { return scope.names.contains(syntax.text); };
  if (syntax.is != Is::Name || std::ranges::any_of(scopes_, defines) ||
      (slot_of_ && slot_of_(syntax.text) >= 0))
    return "";
  return path_of(syntax.text);
}

Args Lowering::values(const std::vector<Syntax>& parts, size_t first) {
  Args result;
  for (size_t i = first; i < parts.size(); ++i) result.push_back(value(parts[i]));
  return result;
}

Arg Lowering::value(const Syntax& syntax) {
  const std::vector<Syntax>& parts = syntax.parts;
  switch (syntax.is) {
    case Is::Literal: try { literal(syntax.value);
      } catch (const BadInput&) {
        fail("the string " + string_literal(syntax.value.text()));
      }
      return syntax.value;
    case Is::Name:
    case Is::Attribute: return attribute(syntax);
    case Is::Subscript: return emit_op("getitem", {value(parts[0]), values(parts, 1)});
    case Is::Slice: return Slice{values(parts)};
    case Is::Call: return call(syntax, true);
    case Is::Starred: return emit(syntax.text == "*" ? "py.star" : "py.stars", values(parts));
    case Is::Choice:
      return choose(value(parts[0]), [&] { return value(parts[1]); }, [&] { return value(parts[2]); });
    case Is::Comprehension: return comprehension(syntax);
    case Is::Def: return define_function(syntax, {});
    case Is::Display:
      if (std::ranges::any_of(parts,
                              [](const Syntax& part) { return part.is == Is::Starred && part.text == "**"; }))
        fail("** between braces");
      return syntax.text == "list" ? Arg(values(parts))
                                   : emit(fmt::format("py.{}_of", syntax.text), values(parts));
    case Is::Operator: {
      if (syntax.text != "and" && syntax.text != "or") return apply(syntax.text, values(parts));
      const Arg left = value(parts[0]);
      const std::function<Arg()> first = [&] { return left; };
      const std::function<Arg()> second = [&] { return value(parts[1]); };
      return syntax.text == "and" ? choose(left, second, first) : choose(left, first, second);
    }
    default: fail("this expression");
  }
}

Arg Lowering::attribute(const Syntax& syntax) {
  const std::string path = library_path(syntax);
  if (const std::optional<DType> dtype = path.starts_with("torch.") ? parse_dtype(path) : std::nullopt)
    return *dtype;
  if (path == "math.nan" || path == "math.inf") return path == "math.nan" ? std::nan("") : HUGE_VAL;
  if (!path.empty() && is_allowed_global(path)) return emit("name." + path, {});
  if (!path.empty() && (syntax.is == Is::Name || !is_allowed_global(library_path(syntax.parts[0]))))
    fail(path);
  if (syntax.is == Is::Name) return look_up(syntax.text).value();
  return emit(member("attr", syntax.text), values(syntax.parts));
}

Arg Lowering::choose(const Arg& condition, const std::function<Arg()>& then,
                     const std::function<Arg()>& otherwise) {
  const auto arm = [&](const std::function<Arg()>& result) {
    return block_of([&](Block& block) { block.results = {result()}; });
  };
  return region("if", {condition}, {arm(then), arm(otherwise)}, true);
}

Arg Lowering::comprehension(const Syntax& syntax) {
  const Arg items = value(syntax.parts[1]);
  scopes_.emplace_back();
  Block block = block_with(syntax.parts[0], [&](Block& inner) {
    if (syntax.parts[2].is != Is::Absent) emit("py.only_if", {value(syntax.parts[2])}, false);
    inner.results = values(syntax.parts, 3);
  });
  scopes_.pop_back();
  return region("each", {items, syntax.text}, {std::move(block)}, true);
}

Arg Lowering::apply(const std::string& sign, const Args& operands) {
  if (operands.size() == 1)
    return emit_op(sign == "not" ? "sym_not" : sign == "-" ? "neg" : "bitwise_not", {named(operands[0])});
  if (sign == "in") return emit("py.contains", {operands[1], operands[0]});
  if (sign == "is")
    return operands[1].is_none() ? emit_op("is_none", {operands[0]}) : emit("py.is", operands);
  const auto* row = std::ranges::find(kOperators, sign, &Operator::sign);
  if (row == std::end(kOperators))
    return emit(sign == "^" ? "py.xor" : sign == "<<" ? "py.lshift" : "py.rshift", operands);
  if (sign == "@") return emit_op("matmul", {named(operands[0]), named(operands[1])});
  return emit_op(operands[0].is_number() ? row->of_number : row->of_value,
                 {operand(operands[0]), operand(operands[1])});
}

// `args` come before those that `syntax` has. `**` has to follow the keywords, so with it they join a dict.
Arg Lowering::call_with(std::string callee, Args args, const Syntax& syntax, bool has_result) {
  std::vector<std::string> keywords;
  Args given;
  std::optional<Arg> options;
  for (auto part = syntax.parts.begin() + 1; part != syntax.parts.end(); ++part) {
    if (part->is == Is::Keyword) {
      keywords.push_back(part->text);
      given.push_back(value(part->parts[0]));
    } else if (part->is == Is::Starred && part->text == "**") {
      if (options) fail("a call with ** twice");
      options = value(part->parts[0]);
    } else {
      args.push_back(value(*part));
    }
  }
  if (options && !keywords.empty()) {
    given.insert(given.begin(), *options);
    options = emit("py.dict", std::exchange(given, {}), true, std::exchange(keywords, {}));
  }
  if (options) args.push_back(emit("py.stars", {*options}));
  args.insert(args.end(), given.begin(), given.end());
  return emit(std::move(callee), std::move(args), has_result, std::move(keywords));
}

Arg Lowering::call(const Syntax& syntax, bool has_result) {
  const Syntax& callee = syntax.parts[0];
  const std::string path = library_path(callee);
  const bool is_member =
      callee.is == Is::Attribute &&
      (path.empty() || (!is_allowed_global(path) && is_allowed_global(library_path(callee.parts[0]))));
  if (is_member)
    return call_with(member("method", callee.text), {value(callee.parts[0])}, syntax, has_result);
  if (path.empty() || always_gives_sequence(path))
    return call_with("py.call", {value(callee)}, syntax, has_result);
  return call_library(path, syntax, has_result);
}

Arg Lowering::call_library(const std::string& path, const Syntax& syntax, bool has_result) {
  constexpr std::string_view kCatalog = "dvg.";
  if (path == "dvg.around" || path == "dvg.leaves")
    return emit("py." + path.substr(kCatalog.size()), values(syntax.parts, 1), false);
  if (path.starts_with(kCatalog)) return emit_op(path.substr(kCatalog.size()), values(syntax.parts, 1));
  if (path == "print" || path == "torch._dynamo.graph_break") return emit_op("graph_break", {});
  if (path == "getattr" || path == "setattr" || path == "hasattr" || path == "delattr") {
    Args args = values(syntax.parts, 1);
    if (args.size() < 2 || !args[1].is<std::string>()) fail(path + " with a name that is computed");
    std::string callee = member(path == "getattr" && args.size() == 2 ? "attr" : path, args[1].text());
    args.erase(args.begin() + 1);
    return emit(std::move(callee), std::move(args), path == "getattr" || path == "hasattr");
  }
  if (!is_allowed_global(path) && !is_allowed_foreign(path)) fail(path);
  return call_with(path.find('.') == std::string::npos ? "py." + path : path, {}, syntax, has_result);
}

}  // namespace diverge::python
