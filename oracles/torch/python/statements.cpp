#include "oracles/torch/python/statements.h"

#include <fmt/args.h>

#include <algorithm>
#include <span>

#include "engine/core/text.h"
#include "oracles/torch/python/calls.h"
#include "oracles/torch/python/custom_ops.h"

namespace diverge::python {
namespace {

std::vector<std::string> result_names(const Node& node, const Names& names) {
  std::vector<std::string> results;
  for (Ref result : node.results) results.push_back(names.at(result.id));
  return results;
}

std::string note_of(const Node& node, const Scope& scope) {
  std::vector<std::string> notes;
  for (Ref result : node.results) {
    if (!scope.notes.empty() && !scope.notes[result.id].empty()) notes.push_back(scope.notes[result.id]);
  }
  return notes.empty() ? "" : "  " + comment(join(notes, "; "));
}

void write_arm(Source& source, const Node& branch, const Block& arm, const Scope& scope) {
  write_statements(source, arm, scope);
  if (!branch.results.empty()) {
    source.out.line("{} = {}", join(result_names(branch, scope.names)),
                    join(literals(arm.results, scope.names)));
  } else if (arm.nodes.empty()) {
    source.out.line("pass");
  }
}

void write_region(Source& source, const Node& node, const Scope& scope) {
  fmt::dynamic_format_arg_store<fmt::format_context> operands;
  for (const std::string& operand : literals(node.args, scope.names)) operands.push_back(operand);
  for (size_t i = 0; i < node.blocks.size(); ++i) {
    if (i > 0 && node.results.empty() && node.blocks[i].nodes.empty()) continue;
    source.out.block(fmt::vformat(node.region->clauses[i].python, operands),
                     [&] { write_arm(source, node, node.blocks[i], scope); });
  }
}

void write_node(Source& source, const Node& node, const Scope& scope) {
  if (node.kind == NodeKind::Region) return write_region(source, node, scope);
  const Call call = node.kind == NodeKind::Op       ? op_call(source, node, scope.names)
                    : node.kind == NodeKind::Custom ? custom_call(source, node, scope.names)
                                                    : foreign_call(source, node, scope.names);
  const std::vector<std::string> results = result_names(node, scope.names);
  if (results.empty()) {
    source.out.line(call.text);
  } else {
    const std::string target = results.size() == 1 && call.gives_sequence ? tuple(results) : join(results);
    source.out.line("{} = {}{}", target, call.text, note_of(node, scope));
  }
}

}  // namespace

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
  for (auto first = block.nodes.begin(); first != block.nodes.end();) {
    const auto last =
        std::find_if(first, block.nodes.end(), [&](const Node& node) { return node.mode != first->mode; });
    const auto write_run = [&] {
      for (const Node& node : std::span(first, last)) write_node(source, node, scope);
    };
    if (first->mode != nullptr) {
      source.out.block(first->mode->clauses[0].python, write_run);
    } else {
      write_run();
    }
    first = last;
  }
}

void write_function(Source& source, std::string_view name, const Function& function, const Scope& scope) {
  const Names parameters(scope.names.begin(), scope.names.begin() + function.arity);
  source.out.block(fmt::format("def {}({}):", name, join(parameters)), [&] {
    write_statements(source, function.body, scope);
    if (!function.body.results.empty()) {
      source.out.line("return {}", join(literals(function.body.results, scope.names)));
    } else if (function.body.nodes.empty()) {
      source.out.line("pass");
    }
  });
}

std::vector<std::string> leaves_of(const Function& setup, const Names& names) {
  std::vector<std::string> leaves;
  for_each_node(setup.body, [&](const Node& node) {
    if (node.op != nullptr && node.op->name == "requires_grad")
      leaves.push_back(literal(node.args.at(0), names));
  });
  return leaves;
}

}  // namespace diverge::python
