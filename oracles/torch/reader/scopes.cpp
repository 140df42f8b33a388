#include "oracles/torch/reader/scopes.h"

#include <map>

namespace diverge::python {
namespace {

using Counts = std::map<std::string, int>;

bool opens_scope(const Syntax& syntax) { return syntax.is == Is::Def || syntax.is == Is::Class; }

void count_targets(const Syntax& target, Counts& counts) {
  if (target.is == Is::Name) ++counts[target.text];
  if (target.is != Is::Display) return;
  for (const Syntax& part : target.parts) count_targets(part, counts);
}

// What a loop, a `with` or an `except` binds is its block's parameter, and does not count.
void count_assignments(const Syntax& syntax, Counts& counts) {
  if (syntax.is == Is::Assign) count_targets(syntax.parts[0], counts);
  if (opens_scope(syntax) && !syntax.text.empty()) ++counts[syntax.text];
  if (opens_scope(syntax)) return;
  for (const Syntax& part : syntax.parts) count_assignments(part, counts);
}

void count_mentions(const Syntax& syntax, Counts& counts) {
  if (syntax.is == Is::Name || (opens_scope(syntax) && !syntax.text.empty())) ++counts[syntax.text];
  if (syntax.is != Is::Def) {
    for (const Syntax& part : syntax.parts) count_mentions(part, counts);
    return;
  }
  Counts inner;
  count_mentions(syntax.parts[2], inner);
  for (const Syntax& parameter : syntax.parts[0].parts)
    inner.erase(parameter.is == Is::Starred ? parameter.parts[0].text : parameter.text);
  for (const Syntax& parameter : syntax.parts[0].parts) {
    if (parameter.is == Is::Keyword) count_mentions(parameter, inner);
  }
  count_mentions(syntax.parts[1], inner);
  for (const auto& [name, count] : inner) counts[name] += count;
}

NameSet names_of(const Counts& counts) {
  NameSet names;
  for (const auto& entry : counts) names.insert(entry.first);
  return names;
}

struct Survey {
  Counts mentions;
  Counts assignments;
  NameSet bound;
  NameSet variables;

  void visit(const Syntax& syntax, bool is_nested) {
    const bool declares = syntax.is == Is::Simple && (syntax.text == "nonlocal" || syntax.text == "global");
    if (declares && is_nested) variables.merge(mentioned_in(syntax));
    if (!is_nested && syntax.is == Is::Assign && syntax.text != "=") variables.merge(assigned_in(syntax));
    if (!is_nested && (opens_scope(syntax) || (syntax.is == Is::Comprehension && syntax.text == "generator")))
      note_captures(syntax);
    for (const Syntax& part : syntax.parts) {
      if (!is_nested && !opens_scope(syntax) && part.is == Is::Suite) note_block(part);
      visit(part, is_nested || opens_scope(syntax));
    }
    if (!is_nested && (syntax.is == Is::Assign || opens_scope(syntax))) bound.merge(assigned_in(syntax));
  }

  void note_captures(const Syntax& closure) {
    Syntax nameless = closure;
    nameless.text.clear();
    for (const std::string& name : mentioned_in(nameless)) {
      if (assignments[name] > (bound.contains(name) ? 1 : 0)) variables.insert(name);
    }
  }

  void note_block(const Syntax& block) {
    Counts inside;
    count_mentions(block, inside);
    for (const std::string& name : assigned_in(block)) {
      if (inside[name] < mentions[name]) variables.insert(name);
    }
  }
};

}  // namespace

NameSet assigned_in(const Syntax& statement) {
  Counts counts;
  count_assignments(statement, counts);
  return names_of(counts);
}

NameSet mentioned_in(const Syntax& statement) {
  Counts counts;
  count_mentions(statement, counts);
  return names_of(counts);
}

NameSet variables_in(const Syntax& suite, const NameSet& bound, const NameSet& kept) {
  Survey survey{.bound = bound};
  count_mentions(suite, survey.mentions);
  count_assignments(suite, survey.assignments);
  const NameSet own = names_of(survey.assignments);
  for (const std::string& name : bound) {
    ++survey.mentions[name];
    ++survey.assignments[name];
  }
  for (const std::string& name : kept) ++survey.mentions[name];
  for (const Syntax& statement : suite.parts) survey.visit(statement, false);
  std::erase_if(survey.variables,
                [&](const std::string& name) { return !own.contains(name) && !bound.contains(name); });
  return survey.variables;
}

}  // namespace diverge::python
