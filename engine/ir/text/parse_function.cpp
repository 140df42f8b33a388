#include <algorithm>
#include <array>
#include <unordered_map>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "engine/ir/text/parsers.h"

namespace diverge::text {
namespace {

// Whether a literal can stand for a parameter. What a reference holds is known only when the program runs.
bool fits(const Param& param, const Arg& arg) {
  if (arg.is_none()) return param.nullable || param.kind == ParamKind::Anything;
  switch (param.kind) {
    case ParamKind::Tensor: return arg.is<Ref>();
    case ParamKind::Operand:
    case ParamKind::Scalar:
    case ParamKind::Float: return arg.is<Ref>() || arg.is_number();
    case ParamKind::Int:
    case ParamKind::Dim: return arg.is<Ref>() || arg.is<int64_t>();
    case ParamKind::Flag: return arg.is<Ref>() || arg.is<bool>();
    case ParamKind::Dims:
    case ParamKind::Ints: return arg.is<Ref>() || arg.is<int64_t>() || arg.is<Args>();
    case ParamKind::Tensors:
    case ParamKind::Scalars: return arg.is<Ref>() || arg.is<Args>();
    case ParamKind::Subscript: return arg.is<Args>();
    case ParamKind::DType: return arg.is<Ref>() || arg.is<DType>();
    case ParamKind::Choice:
      return arg.is<Ref>() ||
             std::find(param.examples.begin(), param.examples.end(), arg) != param.examples.end();
    case ParamKind::Anything: return true;
  }
  return false;
}

class FunctionParser {
 public:
  FunctionParser(Lexer& lexer, const Program& program, FunctionRole role)
      : lexer_(lexer), program_(program), role_(role) {}

  Function parse() {
    if (role_ == FunctionRole::Code) {
      lexer_.expect("(");
      comma_separated(")", [&] { define(lexer_.expect(TokenKind::Name, "a parameter's name")); });
      function_.arity = function_.value_count;
    }
    function_.body = block();
    return std::move(function_);
  }

 private:
  template <class Item>
  void comma_separated(std::string_view closing, Item item) {
    while (!lexer_.accept(closing)) {
      item();
      if (!lexer_.at(closing) && !lexer_.accept(","))
        lexer_.fail_expected(fmt::format("',' or '{}'", closing));
    }
  }

  void enter() {
    if (++depth_ > kMaxNesting)
      lexer_.fail(lexer_.peek(), fmt::format("nested more than {} deep", kMaxNesting));
  }

  Ref define(const Token& name) {
    constexpr std::array<std::string_view, 11> kWords = {"None", "True",   "False", "true", "false",  "nan",
                                                         "inf",  "return", "if",    "else", "no_grad"};
    if (std::ranges::count(kWords, name.text) > 0)
      lexer_.fail(name, fmt::format("'{}' cannot be the name of a value", name.text));
    const Ref ref = function_.new_value();
    if (!scope_.emplace(name.text, ref).second)
      lexer_.fail(name, fmt::format("'{}' is already defined", name.text));
    defined_.push_back(name.text);
    return ref;
  }

  Block block(bool takes_params = false) {
    enter();
    const size_t outer_names = defined_.size();
    Block result;
    if (takes_params && lexer_.accept("(")) {
      comma_separated(")", [&] {
        result.params.push_back(define(lexer_.expect(TokenKind::Name, "a parameter's name")));
      });
    }
    skip_newlines(lexer_);
    lexer_.expect("{");
    for (skip_newlines(lexer_); !lexer_.at("}") && !lexer_.at("return"); skip_newlines(lexer_)) {
      result.nodes.push_back(statement());
      if (!lexer_.at("}")) expect_line_end(lexer_);
    }
    if (lexer_.accept("return") && lexer_.peek().kind != TokenKind::Newline && !lexer_.at("}")) {
      do result.results.push_back(argument());
      while (lexer_.accept(","));
    }
    skip_newlines(lexer_);
    lexer_.expect("}");
    for (; defined_.size() > outer_names; defined_.pop_back()) scope_.erase(defined_.back());
    --depth_;
    return result;
  }

  Node statement() {
    if (++statements_ > kMaxStatements)
      lexer_.fail(lexer_.peek(), fmt::format("more than {} statements", kMaxStatements));
    Node node{.line = lexer_.peek().line};
    if (const Construct* row = find_construct(lexer_.peek().text);
        row != nullptr && row->shape == Construct::Shape::Mode) {
      node.mode = row;
      lexer_.next();
    }
    std::vector<Token> results;
    const std::string_view second = lexer_.peek_second().text;
    if (second == "=" || second == ",") {
      do results.push_back(lexer_.expect(TokenKind::Name, "a result's name"));
      while (lexer_.accept(","));
      lexer_.expect("=");
    }
    const Token callee = lexer_.expect(TokenKind::Name, "an op, 'return' or '}'");
    if (const Construct* row = find_construct(callee.text);
        row != nullptr && row->shape != Construct::Shape::Mode) {
      node.region = row;
      region(node, callee, results.size());
    } else {
      call(node, callee, results.size());
    }
    for (const Token& name : results) node.results.push_back(define(name));
    return node;
  }

  void region(Node& node, const Token& keyword, size_t result_count) {
    node.kind = NodeKind::Region;
    for (int i = 0; i < node.region->operands; ++i) {
      if (i > 0) lexer_.expect(",");
      node.args.push_back(argument());
    }
    for (bool more = node.region->operands == Construct::kAnyOperands && !lexer_.at("(") && !lexer_.at("{");
         more; more = lexer_.accept(","))
      spelled_argument(node);
    for (const Clause& clause : node.region->clauses) {
      const bool written = node.blocks.empty() || lexer_.accept(clause.keyword);
      node.blocks.push_back(written ? block(clause.takes_params) : Block{});
    }
    if (is_definition(node)) {
      const size_t expected = node.region->has_effect ? 0 : 1;
      if (result_count == expected) return;
      lexer_.fail(keyword, fmt::format("'{}' has {} result", keyword.text, expected == 0 ? "no" : "one"));
    }
    for (const Block& arm : node.blocks) {
      if (arm.results.size() == result_count) continue;
      lexer_.fail(keyword, fmt::format("this '{}' has {} results, but one of its blocks returns {}",
                                       keyword.text, result_count, arm.results.size()));
    }
  }

  void spelled_argument(Node& node) {
    if (lexer_.peek().kind == TokenKind::Name && lexer_.peek_second().text == "=") {
      if (lexer_.peek().text.find('.') != std::string_view::npos) lexer_.fail_expected("a keyword");
      node.keywords.emplace_back(lexer_.next().text);
      lexer_.next();
    } else if (!node.keywords.empty()) {
      lexer_.fail(lexer_.peek(), "a positional argument follows a keyword argument");
    }
    node.args.push_back(argument());
  }

  void call(Node& node, const Token& callee, size_t result_count) {
    std::vector<Token> places;
    lexer_.expect("(");
    comma_separated(")", [&] {
      places.push_back(lexer_.peek());
      spelled_argument(node);
    });
    if (callee.text.starts_with(kCustomPrefix)) {
      bind_custom(node, callee);
    } else if (callee.text.find('.') != std::string_view::npos) {
      node.kind = NodeKind::Foreign;
      node.callee = callee.text;
      const int slot = state_slot(node);
      if (node.callee == "py.state" && (slot < 0 || slot >= program_.state.body.results.size()))
        lexer_.fail(callee, "py.state takes the position of a result of the 'state' above");
    } else {
      find_row(node, callee);
      bind_row(node, callee, places);
      check_result_count(node, callee, result_count);
    }
  }

  void bind_custom(Node& node, const Token& callee) const {
    node.kind = NodeKind::Custom;
    node.callee = callee.text.substr(kCustomPrefix.size());
    const CustomOp* op = program_.find_custom(node.callee);
    if (op == nullptr) {
      std::vector<std::string> names;
      for (const CustomOp& other : program_.custom_ops) names.push_back(other.schema.name);
      lexer_.fail(callee, fmt::format("no custom op '{}' is defined above{}", node.callee,
                                      suggestion(node.callee, names)));
    }
    try {
      bind_arguments(op->schema, node.args, node.keywords);
    } catch (const InvalidProgram& error) {
      lexer_.fail(callee, error.what());
    }
  }

  void find_row(Node& node, const Token& callee) const {
    std::string_view name = callee.text;
    if (name.ends_with('_')) {
      node.form = Form::InPlace;
      name.remove_suffix(1);
    } else if (!node.keywords.empty() && node.keywords.back() == "out") {
      node.form = Form::Out;
    }
    node.op = find_op(name);
    if (node.op == nullptr) {
      std::vector<std::string> names;
      for (const Op& op : catalog())
        names.push_back(std::string(op.name) + (node.form == Form::InPlace ? "_" : ""));
      lexer_.fail(callee, fmt::format("unknown op '{}'{}", callee.text, suggestion(callee.text, names)));
    }
    if (!node.op->has(node.form)) {
      constexpr std::array kForms = {"functional", "in-place", "out="};
      lexer_.fail(callee, fmt::format("'{}' has no {} form", name, kForms.at(static_cast<int>(node.form))));
    }
    if (node.op->family == Family::Input && name != "tensor" && role_ != FunctionRole::Setup) {
      lexer_.fail(callee, fmt::format("'{}' can only be used in a call's block or the state", name));
    }
  }

  // Puts the arguments in the order of the row's parameters, and fills in the defaults.
  void bind_row(Node& node, const Token& callee, const std::vector<Token>& places) const {
    const Op& op = *node.op;
    const size_t positional = node.args.size() - node.keywords.size();
    const size_t count = node.args.size() - (node.form == Form::Out ? 1 : 0);
    std::vector<std::optional<Arg>> given(op.params.size());
    for (size_t i = 0; i < count; ++i) {
      const int slot = i < positional ? static_cast<int>(i) : op.find_param(node.keywords[i - positional]);
      if (slot < 0) {
        std::vector<std::string> names;
        for (const Param& param : op.params) names.emplace_back(param.name);
        lexer_.fail(places[i], fmt::format("{} has no parameter '{}'{}", op.name, places[i].text,
                                           suggestion(places[i].text, names)));
      }
      if (slot >= given.size())
        lexer_.fail(places[i], fmt::format("{} takes at most {} arguments", op.name, given.size()));
      const Param& param = op.params[slot];
      if (given[slot]) lexer_.fail(places[i], fmt::format("'{}' is given twice", param.name));
      if (!fits(param, node.args[i])) {
        const std::string choices =
            param.kind == ParamKind::Choice ? "; it takes one of " + to_string(param.examples) : "";
        lexer_.fail(places[i], fmt::format("this is the wrong kind of argument for '{}' of {}{}", param.name,
                                           op.name, choices));
      }
      given[slot] = std::move(node.args[i]);
    }
    Args bound;
    for (size_t i = 0; i < given.size(); ++i) {
      const std::optional<Arg>& value = given[i] ? given[i] : op.params[i].fallback;
      if (!value)
        lexer_.fail(callee, fmt::format("{} needs an argument for '{}'", op.name, op.params[i].name));
      bound.push_back(*value);
    }
    if (node.form == Form::Out) {
      if (!node.args.back().is<Ref>()) lexer_.fail(places.back(), "'out' must be a tensor");
      bound.push_back(node.args.back());
    }
    node.args = std::move(bound);
    node.keywords.clear();
  }

  void check_result_count(const Node& node, const Token& callee, size_t count) const {
    const int expected = node.form == Form::Functional ? node.op->results : 0;
    if (expected == kVariadic || count == expected) return;
    lexer_.fail(callee, fmt::format("{} has {} result{}, not {}", node_name(node), expected,
                                    expected == 1 ? "" : "s", count));
  }

  Arg argument() {
    if (lexer_.accept("...")) return Ellipsis{};
    if (lexer_.accept("[")) {
      enter();
      Args items;
      comma_separated("]", [&] { items.push_back(list_item()); });
      --depth_;
      return items;
    }
    if (std::optional<Arg> value = lexer_.literal()) return *value;
    const Token name = lexer_.expect(TokenKind::Name, "a value");
    if (const auto found = scope_.find(name.text); found != scope_.end()) return found->second;
    if (const std::optional<DType> dtype = parse_dtype(name.text)) return *dtype;
    std::vector<std::string> names(defined_.begin(), defined_.end());
    for (DType dtype : kDTypes) names.emplace_back(diverge::name(dtype));
    lexer_.fail(name, fmt::format("'{}' is not defined{}", name.text, suggestion(name.text, names)));
  }

  Arg list_item() {
    const auto bound = [&] {
      return lexer_.at(":") || lexer_.at(",") || lexer_.at("]") ? Arg() : argument();
    };
    Arg first = lexer_.at(":") ? Arg() : argument();
    if (!lexer_.accept(":")) return first;
    Arg stop = bound();
    Arg step = lexer_.accept(":") ? bound() : Arg();
    return Slice{{std::move(first), std::move(stop), std::move(step)}};
  }

  Lexer& lexer_;
  const Program& program_;
  FunctionRole role_;
  Function function_;
  std::unordered_map<std::string_view, Ref> scope_;
  std::vector<std::string_view> defined_;  // the keys of scope_, oldest first
  int depth_ = 0;
  int statements_ = 0;
};

}  // namespace

Function parse_function(Lexer& lexer, const Program& program, FunctionRole role) {
  return FunctionParser(lexer, program, role).parse();
}

void skip_newlines(Lexer& lexer) {
  while (lexer.peek().kind == TokenKind::Newline) lexer.next();
}

void expect_line_end(Lexer& lexer) {
  if (lexer.peek().kind != TokenKind::End) lexer.expect(TokenKind::Newline, "the end of the line");
}

}  // namespace diverge::text
