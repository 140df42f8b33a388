#include "engine/core/code_writer.h"
#include "engine/core/text.h"
#include "engine/ir/text/parsers.h"
#include "engine/ir/text_format.h"

namespace diverge {
namespace {

class FunctionPrinter {
 public:
  FunctionPrinter(CodeWriter& out, const Function& function)
      : out_(out), function_(function), names_(value_names(function)) {}

  void print_code(std::string_view keyword) {
    print(fmt::format("{}({})", keyword, join({names_.begin(), names_.begin() + function_.arity})));
  }

  void print(std::string_view heading) {
    out_.block(fmt::format("{} {{", heading), [&] { block(function_.body); }, "}");
  }

 private:
  std::string list(const Args& args) const {
    std::vector<std::string> parts;
    for (const Arg& arg : args) parts.push_back(to_string(arg, names_));
    return join(parts);
  }

  void block(const Block& body) {
    for (const Node& node : body.nodes) statement(node);
    if (!body.results.empty()) out_.line("return {}", list(body.results));
  }

  void statement(const Node& node) {
    std::string start = node.mode != nullptr ? fmt::format("{} ", node.mode->keyword()) : "";
    if (!node.results.empty()) start += list({node.results.begin(), node.results.end()}) + " = ";
    if (node.kind != NodeKind::Region) {
      const std::string_view prefix = node.kind == NodeKind::Custom ? text::kCustomPrefix : "";
      out_.line("{}{}{}({})", start, prefix, node_name(node),
                join(node.op != nullptr ? row_arguments(node) : spelled_arguments(node)));
      return;
    }
    start += fmt::format("{}{}{}", node.region->keyword(), node.args.empty() ? "" : " ",
                         join(spelled_arguments(node)));
    for (size_t i = 0; i < node.blocks.size(); ++i) {
      const Block& inner = node.blocks[i];
      if (i > 0 && node.region != branch_region() && inner.nodes.empty() && inner.results.empty()) continue;
      const std::string params =
          inner.params.empty() ? "" : " (" + list({inner.params.begin(), inner.params.end()}) + ")";
      out_.block(i == 0 ? fmt::format("{}{} {{", start, params)
                        : fmt::format("}} {}{} {{", node.region->clauses[i].keyword, params),
                 [&] { block(inner); });
    }
    out_.line("}");
  }

  std::vector<std::string> row_arguments(const Node& node) const {
    std::vector<std::string> parts;
    bool by_keyword = false;
    for (size_t i = 0; i < node.op->params.size(); ++i) {
      const Param& param = node.op->params[i];
      by_keyword = by_keyword || param.fallback.has_value();
      if (param.fallback == node.args[i]) continue;
      parts.push_back((by_keyword ? std::string(param.name) + "=" : "") + to_string(node.args[i], names_));
    }
    if (node.form == Form::Out) parts.push_back("out=" + to_string(node.args.back(), names_));
    return parts;
  }

  std::vector<std::string> spelled_arguments(const Node& node) const {
    const size_t positional = node.args.size() - node.keywords.size();
    std::vector<std::string> parts;
    for (size_t i = 0; i < node.args.size(); ++i) {
      parts.push_back((i < positional ? "" : node.keywords[i - positional] + "=") +
                      to_string(node.args[i], names_));
    }
    return parts;
  }

  CodeWriter& out_;
  const Function& function_;
  std::vector<std::string> names_;
};

void print_options(CodeWriter& out, const Options& options) {
  std::string line;
  if (options.dynamic != Dynamic::Automatic)
    line += fmt::format(" dynamic={}", text::kDynamicNames.at(static_cast<int>(options.dynamic)));
  if (options.fullgraph) line += " fullgraph=True";
  if (!options.backend.empty()) line += " backend=" + to_string(Arg(options.backend));
  if (!line.empty()) out.line("options" + line);
  for (const auto& [setting, value] : options.settings) out.line("set {} = {}", setting, to_string(value));
}

void print_custom_op(CodeWriter& out, const CustomOp& op) {
  const std::string heading =
      fmt::format("op {} {} {{", text::kRegistrationNames.at(static_cast<int>(op.registration)),
                  to_string(Arg(to_string(op.schema))));
  const auto parts = [&] {
    FunctionPrinter(out, op.body).print_code("body");
    if (op.shape) FunctionPrinter(out, *op.shape).print_code("shape");
    if (op.backward) FunctionPrinter(out, *op.backward).print_code("backward");
  };
  out.block(heading, parts, "}");
}

void print_step(CodeWriter& out, const Step& step) {
  if (const auto* call = std::get_if<CallStep>(&step)) {
    FunctionPrinter(out, call->setup).print("call");
  } else if (const auto* backward = std::get_if<BackwardStep>(&step)) {
    std::string line = fmt::format("backward call={}", backward->call);
    if (backward->cotangent != Cotangent::Ones)
      line += fmt::format(" cotangent={}", text::kCotangentNames.at(static_cast<int>(backward->cotangent)));
    if (backward->seed != 0) line += fmt::format(" seed={}", backward->seed);
    out.line(line);
  } else if (const auto* write = std::get_if<WriteStep>(&step)) {
    out.line("write call={} {}={}", write->call, write->side == Side::Input ? "input" : "output",
             write->index);
  } else {
    out.line("restart");
  }
}

}  // namespace

std::string to_text(const Program& program) {
  CodeWriter out;
  out.line("dvg {}", has_host_code(program) ? kFormatVersion : 1);
  print_options(out, program.options);
  out.line();
  for (const CustomOp& op : program.custom_ops) {
    print_custom_op(out, op);
    out.line();
  }
  if (!program.state.body.nodes.empty() || !program.state.body.results.empty()) {
    FunctionPrinter(out, program.state).print("state");
    out.line();
  }
  FunctionPrinter(out, program.function).print_code("fn");
  out.line();
  for (const Step& step : program.steps) print_step(out, step);
  return out.text();
}

}  // namespace diverge
