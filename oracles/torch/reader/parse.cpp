#include <algorithm>
#include <array>

#include "engine/core/text.h"
#include "oracles/torch/python/syntax.h"
#include "oracles/torch/reader/syntax_tree.h"
#include "oracles/torch/reader/tokens.h"

namespace diverge::python {
namespace {

// Loosest first. `not` binds between the second and the third.
constexpr std::array<std::string_view, 9> kLevels = {
    " or ", " and ", " == != < <= > >= in is not ", " | ", " ^ ", " & ", " << >> ", " + - ", " * / // % @ "};
constexpr size_t kComparisons = 2;
// What is read has to fit the nesting that the .dvg format allows.
constexpr int kDeepest = 28;

class Parser {
 public:
  explicit Parser(std::string_view text) : words_(words_of(text)) {}

  Syntax statements() {
    Syntax suite = make(Is::Suite);
    while (!accept(kDedent)) suite.parts.push_back(statement());
    return suite;
  }

 private:
  const Word& peek(size_t ahead = 0) const { return words_[std::min(next_ + ahead, words_.size() - 1)]; }
  bool at(std::string_view text) const { return peek().text == text; }
  bool accept(std::string_view text) { return at(text) && ++next_ > 0; }
  [[noreturn]] void fail(const std::string& what = "") const {
    throw Unreadable(what.empty() ? fmt::format("'{}' in this place", peek().text) : what, peek().line);
  }
  void expect(std::string_view text) {
    if (!accept(text)) fail();
  }
  std::string name() {
    if (!is_identifier(peek().text)) fail();
    return words_[next_++].text;
  }
  Syntax make(Is is, std::string text = "", std::vector<Syntax> parts = {}) const {
    return {is, std::move(text), std::move(parts), words_[std::max<size_t>(next_, 1) - 1].line};
  }

  template <class Item>
  std::vector<Syntax> items_until(std::string_view closing, Item item) {
    std::vector<Syntax> items;
    while (!accept(closing)) {
      items.push_back((this->*item)());
      if (!at(closing)) expect(",");
    }
    return items;
  }

  template <class Parse>
  Syntax deeper(Parse parse) {
    if (++depth_ > kDeepest) fail("code that is nested so deeply");
    Syntax result = parse();
    --depth_;
    return result;
  }

  Syntax suite() {
    expect(":");
    if (!accept(kLineEnd)) return make(Is::Suite, "", {statement()});
    expect(kIndent);
    return deeper([&] { return statements(); });
  }

  Syntax suite_after(std::string_view word) { return accept(word) ? suite() : make(Is::Suite); }

  Syntax statement() {
    Syntax decorators = make(Is::Suite);
    for (; accept("@"); expect(kLineEnd)) decorators.parts.push_back(expression());
    const int line = peek().line;
    Syntax result = accept("def")     ? definition(Is::Def, decorators)
                    : accept("class") ? definition(Is::Class, decorators)
                                      : undecorated();
    result.line = line;
    return result;
  }

  Syntax definition(Is is, const Syntax& decorators) {
    std::string defined = name();
    Syntax head = make(Is::Suite);
    if (accept("(")) head.parts = items_until(")", &Parser::argument);
    return make(is, std::move(defined), {head, decorators, suite()});
  }

  Syntax undecorated() {
    if (accept("if")) return branch();
    if (accept("with")) return with();
    if (accept("try")) return attempt();
    if (accept("while")) return make(Is::While, "", {expression(), suite()});
    if (accept("for")) return make(Is::For, "", {loop_target(), expressions(), suite()});
    Syntax result = simple();
    expect(kLineEnd);
    return result;
  }

  Syntax branch() {
    return make(
        Is::If, "",
        {expression(), suite(),
         accept("elif") ? make(Is::Suite, "", {deeper([&] { return branch(); })}) : suite_after("else")});
  }

  Syntax with() {
    Syntax manager = expression();
    Syntax target = accept("as") ? primary() : Syntax{};
    return make(
        Is::With, "",
        {target, manager, accept(",") ? make(Is::Suite, "", {deeper([&] { return with(); })}) : suite()});
  }

  Syntax attempt() {
    Syntax body = suite();
    Syntax type;
    Syntax target;
    Syntax handler = make(Is::Suite);
    if (accept("except")) {
      type = at(":") ? make(Is::Name, "BaseException") : expression();
      if (accept("as")) target = make(Is::Name, name());
      handler = suite();
    }
    if (at("except") || at("else")) fail(fmt::format("this '{}' of a try", peek().text));
    return make(Is::Try, "", {target, type, body, handler, suite_after("finally")});
  }

  Syntax simple() {
    for (const char* word :
         {"return", "yield", "raise", "assert", "del", "global", "nonlocal", "pass", "break", "continue"}) {
      if (!accept(word)) continue;
      Syntax result = make(Is::Simple, accept("from") ? "yield_from" : word);
      if (result.text == "return" || result.text == "yield") {
        if (!at(kLineEnd)) result.parts.push_back(expressions());
        return result;
      }
      for (bool more = !at(kLineEnd); more; more = accept(",")) result.parts.push_back(expression());
      return result;
    }
    Syntax first = expressions();
    if (accept(":")) {
      expression();
      return make(Is::Assign, "=", {first, accept("=") ? expressions() : Syntax{}});
    }
    if (!peek().text.ends_with('=')) return first;
    std::string sign = words_[next_++].text;
    return make(Is::Assign, std::move(sign), {first, expressions()});
  }

  // One or more with commas between, which make a tuple.
  template <class Item>
  Syntax tuple_of(Item item) {
    Syntax first = item();
    if (!at(",")) return first;
    Syntax tuple = make(Is::Display, "tuple", {first});
    while (accept(",") && !at("=") && !at("in") && !at(kLineEnd)) tuple.parts.push_back(item());
    return tuple;
  }

  Syntax expressions() {
    return tuple_of([&] { return element(); });
  }

  Syntax loop_target() {
    Syntax target = tuple_of([&] { return primary(); });
    expect("in");
    return target;
  }

  Syntax element() {
    if (!at("*") && !at("**")) return expression();
    std::string stars = words_[next_++].text;
    return make(Is::Starred, std::move(stars), {expression()});
  }

  Syntax argument() {
    if (peek(1).text != "=") return comprehension_of("generator", {element()}, false);
    std::string keyword = name();
    ++next_;
    return make(Is::Keyword, std::move(keyword), {expression()});
  }

  Syntax expression() {
    return deeper([&] {
      if (accept("lambda")) {
        const Syntax head = make(Is::Suite, "", items_until(":", &Parser::argument));
        return make(
            Is::Def, "",
            {head, make(Is::Suite), make(Is::Suite, "", {make(Is::Simple, "return", {expression()})})});
      }
      Syntax value = binary(0);
      if (!accept("if")) return value;
      Syntax condition = binary(0);
      expect("else");
      return make(Is::Choice, "", {condition, value, expression()});
    });
  }

  Syntax binary(size_t level) {
    if (level == kLevels.size()) return unary();
    if (level == kComparisons && accept("not"))
      return make(Is::Operator, "not", {deeper([&] { return binary(level); })});
    Syntax left = binary(level + 1);
    for (int count = 0;
         !peek().literal && kLevels[level].find(" " + peek().text + " ") != std::string_view::npos; ++count) {
      if (level == kComparisons && count > 0) fail("a chain of comparisons");
      std::string sign = words_[next_++].text;
      const bool negated = sign == "not" || (sign == "is" && accept("not"));
      if (sign == "not") expect(sign = "in");
      left = make(Is::Operator, std::move(sign), {std::move(left), binary(level + 1)});
      if (negated) left = make(Is::Operator, "not", {std::move(left)});
    }
    return left;
  }

  Syntax unary() {
    if (at("-") || at("~") || at("+")) {
      std::string sign = words_[next_++].text;
      Syntax operand = deeper([&] { return unary(); });
      if (sign == "-" && operand.is == Is::Literal && operand.value.is_number()) {
        operand.value =
            operand.value.is<double>() ? Arg(-operand.value.number()) : Arg(-operand.value.integer());
        return operand;
      }
      return sign == "+" ? operand : make(Is::Operator, std::move(sign), {operand});
    }
    Syntax base = primary();
    return accept("**") ? make(Is::Operator, "**", {base, deeper([&] { return unary(); })}) : base;
  }

  Syntax primary() {
    for (Syntax value = atom();;) {
      if (accept(".")) {
        value = make(Is::Attribute, name(), {std::move(value)});
        continue;
      }
      const bool calls = accept("(");
      if (!calls && !accept("[")) return value;
      std::vector<Syntax> parts =
          calls ? items_until(")", &Parser::argument) : items_until("]", &Parser::index);
      parts.insert(parts.begin(), std::move(value));
      value = make(calls ? Is::Call : Is::Subscript, "", std::move(parts));
    }
  }

  Syntax index() {
    const auto bound = [&] { return at(":") || at(",") || at("]") ? Syntax{Is::Literal} : expression(); };
    Syntax first = bound();
    if (!accept(":")) return first;
    return make(Is::Slice, "", {first, bound(), accept(":") ? bound() : Syntax{Is::Literal}});
  }

  Syntax atom() {
    if (peek().literal || at("...")) {
      Syntax result{.is = Is::Literal, .line = peek().line, .value = peek().literal.value_or(Ellipsis{})};
      ++next_;
      return result;
    }
    if (accept("(")) return display("tuple", ")");
    if (accept("[")) return display("list", "]");
    return accept("{") ? display("set", "}") : make(Is::Name, name());
  }

  Syntax display(std::string kind, std::string_view closing) {
    if (accept(closing)) return make(Is::Display, kind == "set" ? "dict" : kind);
    std::vector<Syntax> items;
    const auto read_item = [&] {
      items.push_back(element());
      if (closing != "}" || !accept(":")) return;
      kind = "dict";
      items.push_back(expression());
    };
    read_item();
    if (at("for") || (kind == "tuple" && at(")"))) {
      Syntax result = comprehension_of(kind == "tuple" ? "generator" : kind, items, false);
      expect(closing);
      return result;
    }
    while (accept(",") && !at(closing)) read_item();
    expect(closing);
    return make(Is::Display, kind, std::move(items));
  }

  // The one result itself if no `for` follows. An inner loop becomes a generator, and the outer chains those.
  Syntax comprehension_of(const std::string& kind, std::vector<Syntax> results, bool is_inner) {
    if (!accept("for")) return std::move(results[0]);
    std::vector<Syntax> parts = {loop_target(), binary(0), accept("if") ? binary(0) : Syntax{}};
    if (!at("for")) {
      parts.insert(parts.end(), results.begin(), results.end());
      return make(Is::Comprehension, is_inner ? "generator" : kind, std::move(parts));
    }
    parts.push_back(deeper([&] { return comprehension_of(kind, results, true); }));
    const Syntax chain =
        make(Is::Attribute, "from_iterable", {make(Is::Attribute, "chain", {make(Is::Name, "itertools")})});
    const Syntax chained =
        make(Is::Call, "", {chain, make(Is::Comprehension, "generator", std::move(parts))});
    return is_inner || kind == "generator" ? chained : make(Is::Call, "", {make(Is::Name, kind), chained});
  }

  std::vector<Word> words_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace

Syntax parse_python(std::string_view text) { return Parser(text).statements(); }

}  // namespace diverge::python
