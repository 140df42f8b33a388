#include <algorithm>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/text/parsers.h"

namespace diverge::text {
namespace {

std::string identifier(Lexer& lexer, std::string_view what) {
  if (lexer.peek().text.find('.') != std::string_view::npos) lexer.fail_expected(what);
  return std::string(lexer.expect(TokenKind::Name, what).text);
}

SchemaType parse_type(Lexer& lexer) {
  const Token token = lexer.expect(TokenKind::Name, "a type");
  const auto* found = std::find(kSchemaBaseNames.begin(), kSchemaBaseNames.end(), token.text);
  if (found == kSchemaBaseNames.end()) {
    lexer.fail(token,
               fmt::format("unknown type '{}'{}", token.text,
                           suggestion(token.text, {kSchemaBaseNames.begin(), kSchemaBaseNames.end()})));
  }
  SchemaType type{.base = static_cast<SchemaBase>(found - kSchemaBaseNames.begin())};
  if (type.base == SchemaBase::Tensor && lexer.accept("(")) {
    type.alias = identifier(lexer, "the name of an alias set");
    type.written = lexer.accept("!");
    lexer.expect(")");
  }
  type.list = lexer.accept("[");
  if (type.list) lexer.expect("]");
  type.optional = lexer.accept("?");
  return type;
}

Arg parse_default(Lexer& lexer) {
  const auto item = [&] {
    std::optional<Arg> value = lexer.literal();
    if (value) return *value;
    const std::optional<DType> dtype = parse_dtype(lexer.peek().text);
    if (!dtype) lexer.fail_expected("a default value");
    lexer.next();
    return Arg(*dtype);
  };
  if (!lexer.accept("[")) return item();
  Args items;
  while (!lexer.accept("]")) {
    if (!items.empty()) lexer.expect(",");
    items.push_back(item());
  }
  return items;
}

void parse_params(Lexer& lexer, Schema& schema) {
  constexpr size_t kMaxParams = 1000;
  bool keyword_only = false;
  for (bool first = true; !lexer.accept(")"); first = false) {
    if (!first) lexer.expect(",");
    if (!keyword_only && lexer.accept("*")) {
      keyword_only = true;
      lexer.expect(",");
    }
    SchemaParam param{.type = parse_type(lexer), .keyword_only = keyword_only};
    const Token token = lexer.peek();
    if (schema.params.size() == kMaxParams)
      lexer.fail(token, fmt::format("more than {} parameters", kMaxParams));
    param.name = identifier(lexer, "a parameter's name");
    for (const SchemaParam& earlier : schema.params) {
      if (earlier.name == param.name)
        lexer.fail(token, fmt::format("there are two parameters '{}'", param.name));
    }
    if (lexer.accept("=")) param.fallback = parse_default(lexer);
    if (!param.fallback && !keyword_only && !schema.params.empty() && schema.params.back().fallback) {
      lexer.fail(token,
                 fmt::format("'{}' needs a default, because the parameter before it has one", param.name));
    }
    schema.params.push_back(std::move(param));
  }
}

void parse_returns(Lexer& lexer, Schema& schema) {
  const auto result = [&] {
    schema.returns.push_back(parse_type(lexer));
    if (lexer.peek().kind == TokenKind::Name) lexer.next();  // a result's name means nothing
  };
  schema.returns_none = lexer.accept("None");
  if (schema.returns_none) return;
  if (!lexer.accept("(")) return result();
  while (!lexer.accept(")")) {
    if (!schema.returns.empty()) lexer.expect(",");
    result();
  }
}

}  // namespace

Schema parse_schema(Lexer& lexer) {
  Schema schema{.name = identifier(lexer, "the op's name")};
  if (lexer.accept(":")) {  // a namespace, which programs do not keep
    lexer.expect(":");
    schema.name = identifier(lexer, "the op's name");
  }
  lexer.expect("(");
  parse_params(lexer, schema);
  lexer.expect("->");
  parse_returns(lexer, schema);
  lexer.expect(TokenKind::End, "the end of the schema");
  return schema;
}

}  // namespace diverge::text
