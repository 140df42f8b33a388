#include "oracles/torch/python/folding.h"

#include <algorithm>
#include <utility>

#include "oracles/torch/python/statements.h"

namespace diverge::python {
namespace {

// No operator can take it apart.
bool is_atom(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (const char c : text) {
    in_string = in_string != (c == '"');
    if (in_string) continue;
    depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
    if (depth == 0 && c == ' ') return false;
  }
  return text.find_first_of("-~0123456789") != 0;
}

// Whether any expression can stand between these without parentheses.
bool stands_alone(std::string_view before, std::string_view after) {
  const bool opens = before.empty() || before.ends_with('(') || before.ends_with('[') ||
                     before.ends_with(", ") || before.ends_with('=') || before.ends_with(" = ") ||
                     before.ends_with(": ") || before == "return " || before == "yield " || before == "if " ||
                     before == "assert ";
  return opens && (after.empty() || after == ":" || after.find_first_of(",)]}") == 0);
}

std::string marker(Ref value) { return kFolded + std::to_string(value.id) + kFolded; }

}  // namespace

std::string Folding::compose(const std::function<std::string()>& write) {
  Names real;
  for (const Waiting& each : waiting_)
    real.push_back(std::exchange(names_[each.value.id], marker(each.value)));
  std::string text = write();
  for (size_t i = 0; i < waiting_.size(); ++i) names_[waiting_[i].value.id] = real[i];

  for (size_t limit = text.size(); !waiting_.empty(); waiting_.pop_back()) {
    const std::string mark = marker(waiting_.back().value);
    const size_t at = text.find(mark);
    if (at >= limit || text.rfind(mark) != at) break;
    const std::string& inner = waiting_.back().text;
    const bool bare = is_atom(inner) || stands_alone(std::string_view(text).substr(0, at),
                                                     std::string_view(text).substr(at + mark.size()));
    text.replace(at, mark.size(), bare ? inner : "(" + inner + ")");
    limit = at;
  }
  if (text.find(kFolded) == std::string::npos) return text;
  for (const Waiting& each : waiting_) {
    const std::string mark = marker(each.value);
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark))
      text.replace(at, mark.size(), names_[each.value.id]);
  }
  lines();
  return text;
}

void Folding::wait(Ref value, std::string text, std::string note) {
  waiting_.push_back({value, std::move(text), std::move(note)});
}

void Folding::line(std::string text) { lines().push_back(std::move(text)); }

void Folding::block(std::string opening, const std::vector<std::string>& body) {
  line(std::move(opening));
  for (const std::string& inner : body) lines_.push_back("    " + inner);
  if (body.empty()) lines_.emplace_back("    pass");
}

std::vector<std::string>& Folding::lines() {
  for (const Waiting& each : std::exchange(waiting_, {}))
    lines_.push_back(names_[each.value.id] + " = " + each.text + each.note);
  return lines_;
}

}  // namespace diverge::python
