#include "oracles/torch/python/custom_ops.h"

#include <algorithm>
#include <array>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/interpreter.h"

namespace diverge::python {
namespace {

// What printed functions refer to, and so no parameter may hide.
constexpr std::array kReservedNames = {"torch", "F",     "math", "ctx", "min",   "max",
                                       "abs",   "float", "int",  "len", "round", "slice"};

bool is_tensor(const SchemaType& type) { return type.base == SchemaBase::Tensor; }

// Whether the name could also be that of a value, such as t0, or of an op's function or class.
bool could_collide(const std::string& name) {
  const bool numbered = name.size() > 1 && name.find_first_not_of("0123456789", 1) == std::string::npos;
  return numbered || name.ends_with("_function") ||
         std::find(kReservedNames.begin(), kReservedNames.end(), name) != kReservedNames.end();
}

std::vector<bool> used_values(const Function& function) {
  std::vector<bool> used(function.value_count);
  const auto mark = [&](const Arg& arg) { used[arg.ref().id] = true; };
  for_each_ref(function.body.results, mark);
  for_each_node(function.body, [&](const Node& node) {
    for_each_ref(node.args, mark);
    for (const Block& block : node.blocks) for_each_ref(block.results, mark);
  });
  return used;
}

class OpWriter {
 public:
  OpWriter(Source& source, const CustomOp& op)
      : source_(source), out_(source.out), op_(op), schema_(op.schema), name_(op.schema.name) {
    if (!is_identifier(name_) || name_.starts_with('_')) {
      throw BadInput("'{}' cannot be the name of a custom op in Python", name_);
    }
    for (const SchemaParam& param : schema_.params) {
      const bool usable = is_identifier(param.name) && !could_collide(param.name);
      parameters_.push_back(usable ? param.name : fmt::format("x{}", parameters_.size()));
      if (!is_keyword_only(param)) continue;
      if (!is_identifier(param.name))
        throw BadInput("{}: '{}' cannot be a keyword in Python", name_, param.name);
      ++keyword_only_;
    }
  }

  void write() {
    if (op_.registration == Registration::AutogradFunction) return write_autograd_function();
    write_kernel("body", op_.body);
    if (op_.shape) write_kernel("fake", *op_.shape);
    if (op_.backward) {
      out_.block(fmt::format("def {}_setup(ctx, inputs, {}output):", name_,
                             keyword_only_ > 0 ? "keyword_only_inputs, " : ""),
                 [&] { write_saving(setup_inputs()); });
      out_.line();
      write_backward(name_ + "_backward");
      out_.line();
    }
    op_.registration == Registration::CustomOp ? register_custom_op() : register_in_library();
    out_.line();
  }

 private:
  // Function.apply takes every argument by position.
  bool is_keyword_only(const SchemaParam& param) const {
    return param.keyword_only && op_.registration != Registration::AutogradFunction;
  }

  Scope scope_of(const Function& function) const {
    Scope scope{value_names(function)};
    std::copy(parameters_.begin(), parameters_.end(), scope.names.begin());
    return scope;
  }

  // The dispatcher leaves out trailing arguments that equal their defaults, so the function repeats them.
  std::string signature() const {
    std::vector<std::string> items;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const SchemaParam& param = schema_.params[i];
      if (i + keyword_only_ == parameters_.size()) items.emplace_back("*");
      const std::string& name = is_keyword_only(param) ? param.name : parameters_[i];
      items.push_back(name + (param.fallback ? "=" + literal(*param.fallback) : ""));
    }
    return join(items);
  }

  std::string returned(const Function& function, const Names& names) const {
    const Args& results = function.body.results;
    if (schema_.returns.size() != 1 || !schema_.returns[0].list) return join(literals(results, names));
    const std::vector<std::string> items = literals(flatten(results), names);
    return op_.registration == Registration::AutogradFunction ? tuple(items) : "[" + join(items) + "]";
  }

  void write_body(const Function& function) {
    const Scope scope = scope_of(function);
    write_statements(source_, function.body, scope);
    if (const std::string results = returned(function, scope.names); !results.empty()) {
      out_.line("return {}", results);
    } else if (function.body.nodes.empty()) {
      out_.line("pass");
    }
  }

  void write_kernel(std::string_view role, const Function& function) {
    out_.block(fmt::format("def {}_{}({}):", name_, role, signature()), [&] {
      for (size_t i = parameters_.size() - keyword_only_; i < parameters_.size(); ++i) {
        if (parameters_[i] != schema_.params[i].name)
          out_.line("{} = {}", parameters_[i], schema_.params[i].name);
      }
      write_body(function);
    });
    out_.line();
  }

  Names setup_inputs() const {
    Names inputs;
    for (const SchemaParam& param : schema_.params) {
      inputs.push_back(param.keyword_only ? fmt::format("keyword_only_inputs[{}]", string_literal(param.name))
                                          : fmt::format("inputs[{}]", inputs.size()));
    }
    return inputs;
  }

  // The parameters that the backward reads, by how they get there.
  struct Saved {
    std::vector<size_t> tensors;     // through save_for_backward; at most one is a list
    std::vector<size_t> attributes;  // on the context
  };

  Saved saved() const {
    const std::vector<bool> used = used_values(*op_.backward);
    Saved saved;
    bool has_list = false;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (!used[i]) continue;
      const SchemaType& type = schema_.params[i].type;
      const bool savable =
          is_tensor(type) && !(type.list && (type.optional || std::exchange(has_list, true)));
      (savable ? saved.tensors : saved.attributes).push_back(i);
    }
    return saved;
  }

  std::vector<std::string> starred(const std::vector<size_t>& positions, const Names& names) const {
    std::vector<std::string> items;
    for (size_t i : positions) items.push_back((schema_.params[i].type.list ? "*" : "") + names[i]);
    return items;
  }

  void write_saving(const Names& inputs) {
    const Saved kept = saved();
    if (!kept.tensors.empty()) out_.line("ctx.save_for_backward({})", join(starred(kept.tensors, inputs)));
    for (size_t i : kept.attributes) out_.line("ctx.arg{} = {}", i, inputs[i]);
    if (kept.tensors.empty() && kept.attributes.empty() &&
        op_.registration != Registration::AutogradFunction) {
      out_.line("pass");
    }
  }

  void write_backward(const std::string& function_name) {
    const Function& backward = *op_.backward;
    const Scope scope = scope_of(backward);
    const Names gradients(scope.names.begin() + static_cast<int>(parameters_.size()),
                          scope.names.begin() + backward.arity);
    // An autograd.Function returns the items of a list one by one, and so gets their gradients.
    const bool spread = schema_.returns.size() == 1 && schema_.returns[0].list &&
                        op_.registration == Registration::AutogradFunction;
    out_.block(fmt::format("def {}(ctx, {}{}):", function_name, spread ? "*" : "", join(gradients)), [&] {
      const Saved kept = saved();
      if (!kept.tensors.empty())
        out_.line("{} = ctx.saved_tensors", tuple(starred(kept.tensors, scope.names)));
      for (size_t i : kept.attributes) out_.line("{} = ctx.arg{}", scope.names[i], i);
      write_statements(source_, backward.body, scope);
      // PyTorch has no slots for keyword-only parameters.
      std::vector<std::string> slots = literals(backward.body.results, scope.names);
      slots.resize(slots.size() - std::min(slots.size(), keyword_only_));
      out_.line("return {}", slots.empty() ? "()" : join(slots));
    });
  }

  void write_autograd_function() {
    out_.block(fmt::format("class {}_function(torch.autograd.Function):", name_), [&] {
      out_.line("@staticmethod");
      out_.block(fmt::format("def forward(ctx, {}):", join(parameters_)), [&] {
        if (op_.backward) write_saving(parameters_);
        write_body(op_.body);
      });
      if (!op_.backward) return;
      out_.line();
      out_.line("@staticmethod");
      write_backward("backward");
    });
    out_.line();
  }

  std::string qualified_name() const { return string_literal(source_.library + "::" + name_); }
  std::string fake() const { return name_ + (op_.shape ? "_fake" : "_body"); }

  void register_custom_op() {
    std::vector<std::string> written;
    for (const SchemaParam& param : schema_.params) {
      if (param.type.written) written.push_back(string_literal(param.name));
    }
    // From the annotation `-> None`, custom_op itself makes `-> ()`.
    Schema schema = schema_;
    schema.returns_none = false;
    out_.line("{0}_op = torch.library.custom_op({1}, {0}_body, mutates_args={2}, schema={3})", name_,
              qualified_name(), tuple(written), string_literal(to_string(schema).substr(name_.size())));
    out_.line("{}_op.register_fake({})", name_, fake());
    if (op_.backward) out_.line("{0}_op.register_autograd({0}_backward, setup_context={0}_setup)", name_);
  }

  void register_in_library() {
    out_.line("{}_lib = torch.library.Library({}, \"FRAGMENT\")", name_, string_literal(source_.library));
    out_.line("{}_lib.define({})", name_, string_literal(to_string(schema_)));
    out_.line("{0}_lib.impl({1}, {0}_body, \"CompositeExplicitAutograd\")", name_, string_literal(name_));
    out_.line("{}_lib.impl({}, {}, \"Meta\")", name_, string_literal(name_), fake());
    if (op_.backward) {
      out_.line("torch.library.register_autograd({1}, {0}_backward, setup_context={0}_setup)", name_,
                qualified_name());
    }
  }

  Source& source_;
  CodeWriter& out_;
  const CustomOp& op_;
  const Schema& schema_;
  const std::string& name_;
  Names parameters_;
  size_t keyword_only_ = 0;  // how many of the last parameters are
};

}  // namespace

void write_custom_ops(Source& source) {
  for (const CustomOp& op : source.program.custom_ops) OpWriter(source, op).write();
}

Call custom_call(const Source& source, const Node& node, const Names& names) {
  const CustomOp* op = source.program.find_custom(node.callee);
  if (op == nullptr) throw BadInput("line {}: the program defines no op '{}'", node.line, node.callee);
  const std::vector<SchemaType>& returns = op->schema.returns;
  const bool has_list =
      std::any_of(returns.begin(), returns.end(), [](const SchemaType& t) { return t.list; });
  if (op->registration == Registration::AutogradFunction) {
    Args args = node.args;
    try {
      args = bind_arguments(op->schema, node.args, node.keywords);
    } catch (const InvalidProgram&) {  // Python will raise as well
    }
    return {fmt::format("{}_function.apply({})", node.callee, join(literals(args, names))), has_list};
  }
  const std::string call =
      fmt::format("torch.ops.{}.{}({})", source.library, node.callee, join(spelled_arguments(node, names)));
  if (has_list && returns.size() > 1)
    return {fmt::format("torch.utils._pytree.tree_flatten({})[0]", call), true};
  return {call, has_list};
}

}  // namespace diverge::python
