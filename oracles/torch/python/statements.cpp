#include "oracles/torch/python/statements.h"

#include <algorithm>
#include <map>
#include <span>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "oracles/torch/python/calls.h"
#include "oracles/torch/python/custom_ops.h"
#include "oracles/torch/python/folding.h"
#include "oracles/torch/python/host_calls.h"
#include "oracles/torch/python/vocabulary.h"

namespace diverge::python {
namespace {

using Lines = std::vector<std::string>;

// A longer expression keeps its name.
constexpr size_t kWidestFolded = 88;

class BlockWriter {
 public:
  BlockWriter(Source& source, const Block& whole, Scope scope)
      : source_(source),
        names_(std::move(scope.names)),
        notes_(std::move(scope.notes)),
        variables_(variables_of(whole, names_.size())),
        uses_(names_.size()),
        is_state_(names_.size()) {
    name_defaults(whole);
    name_aliases(source, whole, names_);
    const auto count = [&](const Args& args, int weight) {
      for_each_ref(args, [&](const Arg& arg) { uses_[arg.ref().id] += weight; });
    };
    count(whole.results, 1);
    for_each_node(whole, [&](const Node& node) {
      count(node.args, is_unwritten(node) ? 2 : 1);
      for (const Block& inner : node.blocks) count(inner.results, 1);
      if (state_slot(node) >= 0) is_state_[node.results[0].id] = true;
    });
  }

  // The statements, and then a line that starts with `start` and has the block's results, if it has any.
  Lines lines_of(const Block& block, const std::string& start = "", std::string_view separator = ", ") {
    Folding out(names_);
    for (auto first = block.nodes.begin(); first != block.nodes.end();) {
      const auto last =
          std::find_if(first, block.nodes.end(), [&](const Node& node) { return node.mode != first->mode; });
      Folding inner(names_);
      if (first->mode != nullptr) out.lines();
      for (const Node& node : std::span(first, last)) write(first->mode != nullptr ? inner : out, node);
      if (first->mode != nullptr) out.block(std::string(first->mode->clauses[0].python), inner.lines());
      first = last;
    }
    if (!start.empty() && !block.results.empty())
      out.line(out.compose([&] { return start + join(literals(block.results, names_), separator); }));
    return std::move(out.lines());
  }

  // The same for a block that is a scope of Python's, in which these are the parameters.
  Lines body_of(const Block& block, const std::vector<Ref>& params, const std::string& start = "return ") {
    std::set<int> locals;
    std::set<int> assigned;
    for (Ref param : params) locals.insert(param.id);
    survey(block, locals, assigned);
    std::map<std::string, std::set<std::string>> outer;
    for (const int id : assigned) {
      if (is_identifier(names_[id]) && (is_state_[id] || !locals.contains(id)))
        outer[source_.globals.contains(names_[id]) ? "global " : "nonlocal "].insert(names_[id]);
    }
    Lines lines = lines_of(block, start);
    for (const auto& [word, names] : outer)
      lines.insert(lines.begin(), word + join({names.begin(), names.end()}));
    return lines;
  }

 private:
  static void survey(const Block& block, std::set<int>& locals, std::set<int>& assigned) {
    for (const Node& node : block.nodes) {
      for (Ref result : node.results) locals.insert(result.id);
      if (const std::optional<Ref> target = assigned_value(node)) assigned.insert(target->id);
      if (is_definition(node)) continue;
      for (const Block& inner : node.blocks) {
        for (Ref param : inner.params) locals.insert(param.id);
        survey(inner, locals, assigned);
      }
    }
  }

  // How many of a function's last parameters gather the other arguments.
  static size_t gatherers(const Node& node) {
    const std::span words(node.args.begin(), node.args.size() - node.keywords.size());
    return std::ranges::count(words, Arg("rest")) + std::ranges::count(words, Arg("options"));
  }

  // A parameter with a default has its keyword for a name.
  void name_defaults(const Block& whole) {
    for_each_node(whole, [&](const Node& node) {
      if (node.kind != NodeKind::Region || node.keywords.empty()) return;
      const std::vector<Ref>& params = node.blocks[0].params;
      if (params.size() < node.keywords.size() + gatherers(node) ||
          !std::ranges::all_of(node.keywords, is_own_name))
        throw BadInput("line {}: each default needs a parameter, and a name that starts with {}", node.line,
                       kOwnPrefix);
      const size_t first = params.size() - gatherers(node) - node.keywords.size();
      for (size_t i = 0; i < node.keywords.size(); ++i) names_[params[first + i].id] = node.keywords[i];
    });
  }

  std::string names_of(const std::vector<Ref>& values) const {
    return join(literals({values.begin(), values.end()}, names_));
  }

  std::string signature(const Node& node) const {
    std::vector<std::string> parts =
        literals({node.blocks[0].params.begin(), node.blocks[0].params.end()}, names_);
    const std::span words(node.args.begin(), node.args.size() - node.keywords.size());
    size_t end = parts.size();
    if (end > 0 && std::ranges::count(words, Arg("options")) > 0) parts[--end].insert(0, "**");
    if (end > 0 && std::ranges::count(words, Arg("rest")) > 0) parts[--end].insert(0, "*");
    for (size_t i = 1; i <= node.keywords.size(); ++i)
      parts[end - i] += "=" + literal(node.args[node.args.size() - i], names_);
    return join(parts);
  }

  std::string note_of(const Node& node) const {
    std::vector<std::string> notes;
    for (Ref result : node.results) {
      if (!notes_.empty() && !notes_[result.id].empty()) notes.push_back(notes_[result.id]);
    }
    return notes.empty() ? "" : "  " + comment(join(notes, "; "));
  }

  bool can_fold(const Node& node) const {
    return source_.folds && node.results.size() == 1 && uses_[node.results[0].id] == 1 &&
           !variables_[node.results[0].id];
  }

  void give(Folding& out, const Node& node, const std::string& text) {
    if (can_fold(node) && text.size() <= kWidestFolded) return out.wait(node.results[0], text, note_of(node));
    out.line(node.results.empty() ? text : names_of(node.results) + " = " + text + note_of(node));
  }

  void write(Folding& out, const Node& node) {
    if (is_unwritten(node)) return;
    if (is_definition(node)) return write_definition(out, node);
    if (node.kind == NodeKind::Region) return write_region(out, node);
    // An edit may have left something other than a name in a variable's place.
    const Phrase* phrase = node.callee.starts_with("py.") ? find_phrase(node.callee.substr(3)) : nullptr;
    if (phrase != nullptr && phrase->python.starts_with("{0} ") && phrase->python.ends_with("= {1}") &&
        !(assigned_value(node) && is_identifier(names_[node.args[0].ref().id])))
      return;
    bool unpacks = false;
    const std::string text = out.compose([&] {
      const Call call = node.kind == NodeKind::Op       ? op_call(source_, node, names_)
                        : node.kind == NodeKind::Custom ? custom_call(source_, node, names_)
                                                        : foreign_call(source_, node, names_);
      unpacks = node.results.size() == 1 && (call.gives_sequence || node.callee == "py.unpack");
      return call.text;
    });
    if (!unpacks) return give(out, node, text);
    out.line(fmt::format("{} = {}{}", tuple({names_of(node.results)}), text, note_of(node)));
  }

  std::string opening(const Node& node, size_t clause, const std::string& name = "") const {
    const std::vector<Ref>& params = node.blocks[clause].params;
    std::string pattern(node.region->clauses[clause].python);
    if (const size_t open = pattern.find('<'); open != std::string::npos && params.empty())
      pattern.erase(open, pattern.find('>') - open);
    std::erase_if(pattern, [](char c) { return c == '<' || c == '>'; });
    return fill_pattern(pattern, [&](std::string_view hole) {
      if (hole == "name") return name;
      if (hole == "operands") return join(literals(node.args, names_));
      if (hole != "params") return literal(node.args.at(0), names_);
      // After `as`, a comma would begin another manager.
      if (pattern.starts_with("with ") && params.size() > 1) return "(" + names_of(params) + ")";
      return pattern.starts_with("def ") ? signature(node) : params.empty() ? "_" : names_of(params);
    });
  }

  // As `A if C else B`, if each arm is a short expression.
  bool write_choice(Folding& out, const Node& node) {
    std::vector<std::string> arms;
    for (const Block& block : node.blocks) {
      // A longer arm is not even written, or nested branches would be written over and over.
      const auto nests = [](const Node& inner) { return !inner.blocks.empty(); };
      if (std::ranges::any_of(block.nodes, nests)) return false;
      const Lines lines = lines_of(block, " ");
      if (lines.size() != 1 || lines[0].size() > kWidestFolded / 2) return false;
      arms.push_back(lines[0].substr(1));
    }
    const auto write = [&] {
      return fmt::format("{} if {} else {}", arms[0], literal(node.args[0], names_), arms[1]);
    };
    give(out, node, out.compose(write));
    return true;
  }

  void write_region(Folding& out, const Node& node) {
    const std::string start = node.results.empty() ? "" : names_of(node.results) + " = ";
    if (source_.folds && node.region == branch_region() && node.results.size() == 1 &&
        write_choice(out, node))
      return;
    const bool is_try = node.region->keyword() == "try";
    const bool catches = is_try && !node.args[0].is_none();
    for (size_t i = 0; i < node.blocks.size(); ++i) {
      const bool is_empty = node.results.empty() && node.blocks[i].nodes.empty();
      if (is_try && i == 1 ? !catches : i > 0 && is_empty && (!is_try || catches)) continue;
      std::string line = i == 0 ? out.compose([&] { return opening(node, i); }) : opening(node, i);
      out.block(std::move(line), lines_of(node.blocks[i], start));
    }
  }

  void write_definition(Folding& out, const Node& node) {
    const Block& block = node.blocks[0];
    const std::string_view keyword = node.region->keyword();
    if (keyword == "each") return write_comprehension(out, node);
    const Lines body = keyword == "class" ? lines_of(block) : body_of(block, block.params);
    constexpr std::string_view kReturn = "return ";
    if (keyword == "def" && can_fold(node) && block.results.size() == 1 && body.size() == 1 &&
        body[0].starts_with(kReturn) && body[0].size() <= kWidestFolded) {
      const std::string head = out.compose([&] { return signature(node); });
      return give(
          out, node,
          fmt::format("lambda{}{}: {}", head.empty() ? "" : " ", head, body[0].substr(kReturn.size())));
    }
    std::string name = node.results.empty() ? "" : names_[node.results[0].id];
    if (keyword == "method") {
      if (node.args.size() < 2 || !node.args[0].is<std::string>() || !is_allowed_member(node.args[0].text()))
        throw BadInput("line {}: a method needs a name that a program may use, and a style", node.line);
      name = node.args[0].text();
      if (node.args[1] == Arg("static")) out.line("@staticmethod");
      if (node.args[1] == Arg("class")) out.line("@classmethod");
      if (node.args[1] == Arg("property")) out.line("@property");
    }
    out.block(
        keyword == "method" ? opening(node, 0, name) : out.compose([&] { return opening(node, 0, name); }),
        body);
  }

  // A block that is more than an expression and a condition becomes a generator function.
  void write_comprehension(Folding& out, const Node& node) {
    static const std::map<std::string, std::string> kBrackets = {
        {"list", "[]"}, {"set", "{}"}, {"dict", "{}"}, {"generator", "()"}};
    const auto kind = kBrackets.find(node.args[1].is<std::string>() ? node.args[1].text() : "");
    if (kind == kBrackets.end())
      throw BadInput("line {}: 'each' makes a list, a set, a dict or a generator", node.line);
    const Block& block = node.blocks[0];
    constexpr std::string_view kYield = "yield ";
    constexpr std::string_view kUnless = "if not (";
    constexpr std::string_view kSkip = "): continue";
    const Lines lines = lines_of(block, std::string(kYield), kind->first == "dict" ? ": " : ", ");
    const bool filters = lines.size() == 2 && lines[0].starts_with(kUnless) && lines[0].ends_with(kSkip);
    if (!block.results.empty() && (lines.size() == 1 || filters)) {
      const std::string condition =
          filters ? " if " + lines[0].substr(kUnless.size(), lines[0].size() - kUnless.size() - kSkip.size())
                  : "";
      std::string loop = out.compose([&] { return opening(node, 0); });
      loop.pop_back();
      return give(out, node,
                  fmt::format("{}{} {}{}{}", kind->second[0], lines.back().substr(kYield.size()), loop,
                              condition, kind->second[1]));
    }
    const std::string name = names_[node.results[0].id] + "_items";
    Folding loop(names_);
    loop.block(opening(node, 0), body_of(block, block.params, std::string(kYield)));
    out.block(fmt::format("def {}():", name), loop.lines());
    give(out, node, kind->first == "generator" ? name + "()" : fmt::format("{}({}())", kind->first, name));
  }

  Source& source_;
  Names names_;
  std::vector<std::string> notes_;
  std::vector<bool> variables_;
  std::vector<int> uses_;
  std::vector<bool> is_state_;
};

}  // namespace

Source::Source(const Program& program, std::string device, std::string library)
    : program(program),
      device(std::move(device)),
      library(std::move(library)),
      folds(has_host_code(program)),
      state_values(value_names(program.state)) {
  std::map<std::string_view, int> counts;
  for (const Node& node : program.state.body.nodes) {
    const std::string_view stem = node_name(node) == "def"     ? "helper"
                                  : node_name(node) == "class" ? "Thing"
                                                               : "held";
    for (Ref result : node.results)
      state_values[result.id] = is_unwritten(node) ? "" : fmt::format("{}{}", stem, counts[stem]++);
  }
  name_aliases(*this, program.state.body, state_values);
  state = literals(program.state.body.results, state_values);
  for_each_node(program.function.body, [&](const Node& node) {
    const std::string& name = state_slot(node) >= 0 ? state.at(state_slot(node)) : "";
    if (name.starts_with("hel") || name.starts_with("Thing")) globals.insert(name);
  });
}

void Source::paste(std::string_view text) {
  bool in_preamble = true;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with("import ") || line.starts_with("from ")) {
      imports.insert(line);
    } else if (!line.empty() || !in_preamble) {
      in_preamble = false;
      out.line(line);
    }
  }
}

void write_statements(Source& source, const Block& block, const Scope& scope) {
  for (const std::string& line : BlockWriter(source, block, scope).lines_of(block)) source.out.line(line);
}

void write_function(Source& source, std::string_view name, const Function& function, const Scope& scope) {
  const Names names(scope.names.begin(), scope.names.begin() + function.arity);
  const Lines lines = BlockWriter(source, function.body, scope).body_of(function.body, parameters(function));
  source.out.block(fmt::format("def {}({}):", name, join(names)), [&] {
    for (const std::string& line : lines) source.out.line(line);
    if (lines.empty()) source.out.line("pass");
  });
}

std::vector<std::string> leaves_of(const Function& setup, const Names& names) {
  std::vector<std::string> leaves;
  for_each_node(setup.body, [&](const Node& node) {
    if (node_name(node) == "requires_grad") leaves.push_back(literal(node.args.at(0), names));
    if (node.callee == "py.leaves")
      leaves.push_back(
          fmt::format("*[t for t in {}.parameters() if t.requires_grad]", literal(node.args.at(0), names)));
  });
  return leaves;
}

}  // namespace diverge::python
