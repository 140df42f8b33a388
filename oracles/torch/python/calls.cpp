#include "oracles/torch/python/calls.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/python/host_calls.h"
#include "oracles/torch/python/vocabulary.h"

namespace diverge::python {
namespace {

// Ops that have an operator, which means the same while their optional arguments are left alone.
constexpr std::array<std::pair<std::string_view, std::string_view>, 18> kOperators = {
    {{"add", "{0} + {1}"},
     {"sub", "{0} - {1}"},
     {"mul", "{0} * {1}"},
     {"div", "{0} / {1}"},
     {"floor_divide", "{0} // {1}"},
     {"remainder", "{0} % {1}"},
     {"matmul", "{0} @ {1}"},
     {"eq", "{0} == {1}"},
     {"ne", "{0} != {1}"},
     {"lt", "{0} < {1}"},
     {"le", "{0} <= {1}"},
     {"gt", "{0} > {1}"},
     {"ge", "{0} >= {1}"},
     {"bitwise_and", "{0} & {1}"},
     {"bitwise_or", "{0} | {1}"},
     {"bitwise_xor", "{0} ^ {1}"},
     {"neg", "-{0}"},
     {"bitwise_not", "~{0}"}}};

// Foreign functions whose result is a sequence, however short, have one of these in their name.
constexpr std::array kSequenceMarks = {
    "_foreach_", "split", "chunk", "unbind", "meshgrid", "gradient", "broadcast_tensors", "unravel_index"};
constexpr std::array kProperties = {"T", "H", "mT", "mH", "real", "imag"};

bool is_default(const Param& param, const Arg& arg) { return param.fallback && *param.fallback == arg; }

// Shortens a function's name where people do, and notes the import that it needs.
std::string shortened(Source& source, std::string text) {
  constexpr std::string_view kFunctional = "torch.nn.functional";
  if (text.starts_with(kFunctional)) {
    source.imports.insert("import torch.nn.functional as F");
    return "F" + text.substr(kFunctional.size());
  }
  if (text.starts_with("math.")) source.imports.insert("import math");
  if (text.starts_with("TwoTensor")) {
    source.imports.insert("from torch.testing._internal.two_tensor import TwoTensor");
  }
  return text;
}

std::string fill_template(std::string_view pattern, const Node& node, const Names& names) {
  return fill_pattern(pattern, [&](std::string_view hole) {
    const int position = hole[0] - '0';
    const Arg& arg = node.args.at(position);
    const bool is_subscript = node.op->params[position].kind == ParamKind::Subscript;
    const std::string item = is_subscript ? subscript(arg, names) : literal(arg, names);
    const bool is_base = position == 0 && pattern.starts_with("{0} **");
    return item.starts_with('-') && is_base ? "(" + item + ")" : item;
  });
}

std::string nested_list(std::span<const Arg> values, std::span<const int64_t> sizes, const Names& names) {
  if (sizes.empty()) return literal(values[0], names);
  std::vector<std::string> rows;
  const size_t row_length = values.size() / sizes[0];
  for (int64_t row = 0; row < sizes[0]; ++row) {
    rows.push_back(nested_list(values.subspan(row * row_length, row_length), sizes.subspan(1), names));
  }
  return "[" + join(rows) + "]";
}

// Whether torch.tensor picks `dtype` for these values by itself.
bool implies_dtype(const Args& values, DType dtype) {
  return std::all_of(values.begin(), values.end(), [&](const Arg& value) {
    return (dtype == DType::Float32 && value.is<double>()) ||
           (dtype == DType::Int64 && value.is<int64_t>()) || (dtype == DType::Bool && value.is<bool>());
  });
}

std::optional<std::string> listed_data(const Args& args, const Names& names) {
  const auto* sizes = args[0].get_if<Args>();
  const auto* values = args[2].get_if<Args>();
  if (sizes == nullptr || values == nullptr || values->empty() || !args[1].is<DType>()) return std::nullopt;
  double count = 1;
  for (const Arg& size : *sizes) count *= size.is<int64_t>() && size.integer() > 0 ? size.number() : 0;
  if (count != static_cast<double>(values->size())) return std::nullopt;
  return fmt::format("torch.tensor({}{})", nested_list(*values, args[0].integers(), names),
                     implies_dtype(*values, args[1].dtype()) ? "" : ", dtype=" + literal(args[1]));
}

std::optional<std::string> uniform_data(const Args& args, const Names& names) {
  if (!args[2].is_number() || !args[3].is_number()) return std::nullopt;
  const double low = args[2].number();
  const double width = args[3].number() - low;
  std::string text = fmt::format("torch.rand({}, generator=torch.manual_seed({}))", literal(args[0], names),
                                 literal(args[4], names));
  if (width != 1) text += " * " + literal(width);
  if (low != 0) text += low < 0 ? " - " + literal(-low) : " + " + literal(low);
  return args[1] == Arg(DType::Float32) ? text : fmt::format("({}).to({})", text, literal(args[1], names));
}

std::optional<std::string> chosen_data(const Args& args, const Names& names) {
  const auto* values = args[2].get_if<Args>();
  if (values == nullptr || values->empty()) return std::nullopt;
  const auto count = static_cast<int64_t>(values->size());
  const auto choices = listed_data({Arg(Sizes{count}), args[1], args[2]}, names);
  if (!choices) return std::nullopt;
  return fmt::format("{}.take(torch.randint({}, {}, generator=torch.manual_seed({})))", *choices, count,
                     literal(args[0], names), literal(args[3], names));
}

// The catalog's template for input data, or something shorter that makes the same bits.
std::string data_text(const Node& node, const Names& names) {
  std::optional<std::string> shorter;
  if (node.op->name == "tensor") shorter = listed_data(node.args, names);
  if (node.op->name == "choice") shorter = chosen_data(node.args, names);
  if (node.op->name == "uniform") shorter = uniform_data(node.args, names);
  std::string text = shorter ? *shorter : fill_template(node.op->python, node, names);
  constexpr std::string_view kNoConversion = ".to(torch.int64)";
  if (node.op->name == "integers" && text.ends_with(kNoConversion))
    text.resize(text.size() - kNoConversion.size());
  return text;
}

// Data is drawn on the CPU and then moved, so that it is the same on every device.
std::string data_on_device(const Source& source, const Node& node, const Names& names) {
  std::string text = data_text(node, names);
  if (source.device == "cpu") return text;
  if (node.op->name != "zero_tensor") return fmt::format("({}).to({})", text, string_literal(source.device));
  return text.insert(text.size() - 1, ", device=" + string_literal(source.device));
}

std::optional<std::string_view> operator_of(const Node& node) {
  if (node.form != Form::Functional || node.args.empty() || !node.args[0].is<Ref>()) return std::nullopt;
  for (size_t i = 0; i < node.op->params.size(); ++i) {
    const Param& param = node.op->params[i];
    if (param.fallback && !is_default(param, node.args.at(i))) return std::nullopt;
  }
  for (const auto& [name, pattern] : kOperators) {
    if (name == node.op->name) return pattern;
  }
  return std::nullopt;
}

std::string argument_text(const Param& param, const Arg& arg, const Names& names) {
  if (param.name != "memory_format") return literal(arg, names);
  if (std::find(param.examples.begin(), param.examples.end(), arg) == param.examples.end()) {
    throw BadInput("{} is not a memory format", to_string(arg));
  }
  return "torch." + arg.text();
}

std::vector<std::string> op_arguments(const Source& source, const Node& node, const Names& names) {
  const Op& op = *node.op;
  // Several reductions take `keepdim` only together with `dim`.
  const int keepdim = op.find_param("keepdim");
  const bool needs_dim = keepdim >= 0 && !is_default(op.params[keepdim], node.args.at(keepdim));
  std::vector<std::string> arguments;
  for (size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    const Arg& arg = node.args.at(i);
    if (is_default(param, arg) &&
        !(needs_dim && param.name == "dim" && arg.is_none() && op.name != "amax" && op.name != "amin")) {
      continue;
    }
    const std::string text = argument_text(param, arg, names);
    arguments.push_back(param.fallback ? fmt::format("{}={}", param.name, text) : text);
  }
  if (node.form == Form::Out) arguments.push_back("out=" + literal(node.args.back(), names));
  if (op.family == Family::Creation && op.params[0].kind != ParamKind::Tensor && source.device != "cpu") {
    arguments.push_back("device=" + string_literal(source.device));
  }
  return arguments;
}

// torch.index_put and its method take no None among the indices, but the operator behind them does.
bool skips_a_dimension(const Node& node) {
  const Args* indices = node.op->name == "index_put" ? node.args.at(1).children() : nullptr;
  return indices != nullptr && std::find(indices->begin(), indices->end(), Arg()) != indices->end();
}

std::string method_call(std::string_view method, std::vector<std::string> arguments) {
  const std::string receiver = is_identifier(arguments.at(0)) || arguments[0].starts_with(kFolded)
                                   ? arguments[0]
                                   : "(" + arguments[0] + ")";
  arguments.erase(arguments.begin());
  return fmt::format("{}{}({})", receiver, method, join(arguments));
}

std::string op_text(Source& source, const Node& node, const Names& names) {
  const Op& op = *node.op;
  if (op.family == Family::Input && op.find_param("dtype") >= 0) return data_on_device(source, node, names);
  if (op.python.find('{') != std::string::npos)
    return shortened(source, fill_template(op.python, node, names));
  if (const auto pattern = operator_of(node)) return fill_template(*pattern, node, names);

  std::vector<std::string> arguments = op_arguments(source, node, names);
  const bool in_place = node.form == Form::InPlace && op.has_functional;
  if (skips_a_dimension(node)) {
    return fmt::format("torch.ops.aten.{}{}({})", op.name, in_place ? "_" : "", join(arguments));
  }
  if (in_place) return method_call(fmt::format(".{}_", op.name), std::move(arguments));
  if (!op.python.starts_with('.'))
    return fmt::format("{}({})", shortened(source, op.python), join(arguments));
  // x.view(2, 3) rather than x.view([2, 3]).
  if (op.params.size() == 2 && op.params[1].kind == ParamKind::Ints && node.args[1].is<Args>() &&
      !node.args[1].list().empty()) {
    arguments[1] = join(literals(node.args[1].list(), names));
  }
  return method_call(op.python, std::move(arguments));
}

}  // namespace

Call op_call(Source& source, const Node& node, const Names& names) {
  return {op_text(source, node, names), node.op->results == kVariadic};
}

bool always_gives_sequence(std::string_view callee) {
  return is_allowed_foreign(callee) && !callee.ends_with("_cat") &&
         (!callee.starts_with("torch.ops.") || callee.starts_with("torch.ops.aten.")) &&
         std::any_of(kSequenceMarks.begin(), kSequenceMarks.end(),
                     [&](const char* mark) { return callee.find(mark) != std::string::npos; });
}

Call foreign_call(Source& source, const Node& node, const Names& names) {
  const std::string& callee = node.callee;
  if (std::optional<std::string> text = host_call(source, node, names)) return {std::move(*text)};
  if (!is_allowed_foreign(callee) && !is_allowed_global(callee)) {
    throw BadInput("line {}: '{}' is not a tensor op that a program may call", node.line, callee);
  }
  const bool gives_sequence = always_gives_sequence(callee);
  const std::vector<std::string> arguments = spelled_arguments(node, names);
  constexpr std::string_view kTensor = "Tensor.";
  if (!callee.starts_with(kTensor)) {
    return {fmt::format("{}({})", imported(source, callee), join(arguments)), gives_sequence};
  }
  if (node.args.size() == node.keywords.size() || !node.args[0].is<Ref>()) {
    throw BadInput("line {}: the first argument of {} must be a tensor", node.line, callee);
  }
  const std::string member = callee.substr(kTensor.size());
  if (std::find(kProperties.begin(), kProperties.end(), member) != kProperties.end()) {
    return {arguments[0] + "." + member};
  }
  return {method_call("." + member, arguments), gives_sequence};
}

std::vector<std::string> spelled_arguments(const Node& node, const Names& names) {
  std::vector<std::string> arguments = literals(node.args, names);
  const size_t first_keyword = arguments.size() - node.keywords.size();
  for (size_t i = 0; i < node.keywords.size(); ++i) {
    const std::string& keyword = node.keywords[i];
    if (!is_identifier(keyword))
      throw BadInput("line {}: '{}' cannot be a keyword in Python", node.line, keyword);
    const Arg& arg = node.args[first_keyword + i];
    const bool is_format = keyword == "memory_format" && arg.is<std::string>();
    std::string& text = arguments[first_keyword + i];
    text = keyword + "=" + (is_format ? argument_text(op_named("clone").params.at(1), arg, names) : text);
  }
  return arguments;
}

}  // namespace diverge::python
