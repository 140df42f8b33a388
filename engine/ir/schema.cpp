#include "engine/ir/schema.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/text/parsers.h"

namespace diverge {
namespace {

std::string type_text(const SchemaType& type) {
  std::string text(text::kSchemaBaseNames.at(static_cast<int>(type.base)));
  if (!type.alias.empty()) text += fmt::format("({}{})", type.alias, type.written ? "!" : "");
  return text + (type.list ? "[]" : "") + (type.optional ? "?" : "");
}

// PyTorch's dispatcher converts a number to the declared type before the op sees it.
Arg coerce(const Schema& schema, const SchemaParam& param, const Arg& arg) {
  if (arg.is_none() && !param.type.optional)
    throw InvalidProgram("{}: {} cannot be None", schema.name, param.name);
  if (param.type.base == SchemaBase::Float && arg.is_number()) return arg.number();
  return arg;
}

}  // namespace

Schema parse_schema(std::string_view source) {
  text::Lexer lexer(source, "<schema>");
  return text::parse_schema(lexer);
}

std::string to_string(const Schema& schema) {
  std::vector<std::string> params;
  bool keyword_only = false;
  for (const SchemaParam& param : schema.params) {
    if (param.keyword_only && !keyword_only) params.emplace_back("*");
    keyword_only = param.keyword_only;
    params.push_back(type_text(param.type) + " " + param.name +
                     (param.fallback ? "=" + to_string(*param.fallback) : ""));
  }
  std::vector<std::string> returns;
  for (const SchemaType& type : schema.returns) returns.push_back(type_text(type));
  const std::string result = schema.returns_none   ? "None"
                             : returns.size() == 1 ? returns[0]
                                                   : "(" + join(returns) + ")";
  return fmt::format("{}({}) -> {}", schema.name, join(params), result);
}

Args bind_arguments(const Schema& schema, const Args& args, const std::vector<std::string>& keywords) {
  const size_t positional = args.size() - keywords.size();
  std::vector<const Arg*> given(schema.params.size());
  for (size_t i = 0; i < args.size(); ++i) {
    size_t slot = i;
    if (i >= positional) {
      const std::string& keyword = keywords[i - positional];
      const auto named = [&](const SchemaParam& param) { return param.name == keyword; };
      slot = std::find_if(schema.params.begin(), schema.params.end(), named) - schema.params.begin();
      if (slot == given.size()) throw InvalidProgram("{} has no parameter '{}'", schema.name, keyword);
      if (given[slot] != nullptr) throw InvalidProgram("{}: '{}' is given twice", schema.name, keyword);
    } else if (slot >= given.size() || schema.params[slot].keyword_only) {
      throw InvalidProgram("{}: too many positional arguments", schema.name);
    }
    given[slot] = &args[i];
  }
  Args bound;
  for (size_t i = 0; i < given.size(); ++i) {
    const SchemaParam& param = schema.params[i];
    if (given[i] == nullptr && !param.fallback)
      throw InvalidProgram("{}: no argument for '{}'", schema.name, param.name);
    bound.push_back(coerce(schema, param, given[i] != nullptr ? *given[i] : *param.fallback));
  }
  return bound;
}

}  // namespace diverge
