#include "oracles/torch/python/host_calls.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "oracles/torch/python/calls.h"
#include "oracles/torch/python/vocabulary.h"

namespace diverge::python {
namespace {

constexpr std::string_view kName = "name.";

// The callee's first word, and the rest of it as a member. {member} is that.
constexpr Phrase kAccesses[] = {
    {"method", 1, "{0}.{member}({rest})"},         {"attr", 1, "{0}.{member}"},
    {"setattr", 2, "{0}.{member} = {1}"},          {"delattr", 1, "del {0}.{member}"},
    {"hasattr", 1, R"(hasattr({0}, "{member}"))"}, {"getattr", 2, R"(getattr({0}, "{member}", {1}))"},
};

[[noreturn]] void refuse(const Node& node) {
  throw BadInput("line {}: '{}' is not among what a program may use", node.line, node.callee);
}

std::string fill(const Phrase& phrase, const Node& node, const Names& names, std::string_view member = "") {
  const bool takes_keywords = phrase.python.find("{rest}") != std::string_view::npos;
  if (node.args.size() - node.keywords.size() < phrase.operands ||
      (!node.keywords.empty() && !takes_keywords))
    throw BadInput("line {}: {} takes {} positional arguments", node.line, node.callee, phrase.operands);
  if (phrase.name == "dict_of" && node.args.size() % 2 == 1)
    throw BadInput("line {}: {} takes a value for each key", node.line, node.callee);
  std::vector<std::string> operands = spelled_arguments(node, names);
  // `3.real` is no Python.
  if (phrase.python.starts_with("{0}.") && node.args[0].is_number()) operands[0] = "(" + operands[0] + ")";
  std::vector<std::string> pairs;
  for (size_t i = 0; i + 1 < operands.size(); i += 2) pairs.push_back(operands[i] + ": " + operands[i + 1]);
  if (phrase.name == "tuple_of") return tuple(operands);
  return fill_pattern(phrase.python, [&](std::string_view hole) {
    if (hole == "member") return std::string(member);
    if (hole == "all") return join(operands);
    if (hole == "pairs") return join(pairs);
    return hole == "rest" ? join({operands.begin() + 1, operands.end()}) : operands.at(hole[0] - '0');
  });
}

}  // namespace

std::string imported(Source& source, std::string_view path) {
  Spelling spelling = spelling_of(path);
  if (!spelling.import.empty()) source.imports.insert(spelling.import);
  return std::move(spelling.text);
}

std::optional<std::string> host_call(Source& source, const Node& node, const Names& names) {
  const size_t dot = node.callee.find('.');
  const std::string_view word = std::string_view(node.callee).substr(0, dot);
  const std::string_view rest = std::string_view(node.callee).substr(dot + 1);
  if (word == "py") {
    if (const Phrase* phrase = find_phrase(rest)) return fill(*phrase, node, names);
    if (rest.find('.') != std::string_view::npos || !is_allowed_global(rest)) refuse(node);
    return fmt::format("{}({})", imported(source, rest), join(spelled_arguments(node, names)));
  }
  if (word == "field") {
    if (!is_allowed_member(rest)) refuse(node);
    return fmt::format("{}: object{}", rest, node.args.empty() ? "" : " = " + literal(node.args[0], names));
  }
  const auto* access = std::ranges::find(kAccesses, word, &Phrase::name);
  if (access == std::end(kAccesses)) return std::nullopt;
  if (!is_allowed_member(rest)) refuse(node);
  return fill(*access, node, names, rest);
}

bool is_unwritten(const Node& node) {
  constexpr std::array<std::string_view, 5> kUnwritten = {"py.state", "py.star", "py.stars", "py.around",
                                                          "py.leaves"};
  return node.kind == NodeKind::Foreign &&
         (node.callee.starts_with(kName) || std::ranges::count(kUnwritten, node.callee) > 0);
}

void name_aliases(Source& source, const Block& block, Names& names) {
  for_each_node(block, [&](const Node& node) {
    if (!is_unwritten(node)) return;
    const bool is_name = node.callee.starts_with(kName);
    const bool has_result = node.callee != "py.around" && node.callee != "py.leaves";
    if (node.results.size() != (has_result ? 1 : 0) || node.args.size() != (is_name ? 0 : 1))
      throw BadInput("line {}: {} has the wrong number of arguments or results", node.line, node.callee);
    if (!has_result) return;
    std::string& name = names.at(node.results[0].id);
    if (is_name) {
      if (!is_allowed_global(node.callee.substr(kName.size()))) refuse(node);
      name = imported(source, node.callee.substr(kName.size()));
    } else if (node.callee == "py.state") {
      name = source.state.at(state_slot(node));
    } else {
      name = (node.callee == "py.star" ? "*" : "**") + literal(node.args[0], names);
    }
  });
}

}  // namespace diverge::python
