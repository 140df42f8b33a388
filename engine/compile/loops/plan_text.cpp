// A plan as text for people.
#include "engine/compile/loops/plan.h"
#include "engine/core/code_writer.h"
#include "engine/core/text.h"

namespace diverge::compile::loops {
namespace {

using Kind = Operation::Kind;
using Role = Kernel::Role;

std::string buffer_names(const std::vector<BufferId>& buffers) {
  std::vector<std::string> names;
  for (const BufferId buffer : buffers) names.push_back(fmt::format("b{}", buffer));
  return join(names);
}

std::string element(const Access& access) {
  return fmt::format("b{}{}", access.buffer, symbolic::to_string(access.index));
}

std::string operation_text(const Operation& operation) {
  switch (operation.kind) {
    case Kind::Number: return float_text(operation.number);
    case Kind::Index: return symbolic::to_string(operation.access.index.front());
    case Kind::Load: return element(operation.access);
    case Kind::Gather: return fmt::format("b{} at v{}", operation.access.buffer, operation.operands[0]);
    case Kind::Convert: return fmt::format("{}(v{})", name(operation.dtype), operation.operands[0]);
    case Kind::Map: break;
  }
  std::vector<std::string> operands;
  for (int i = 0; i < arity(operation.op); ++i) operands.push_back(fmt::format("v{}", operation.operands[i]));
  return fmt::format("{}({})", name(operation.op), join(operands));
}

std::string loops_text(const Kernel& kernel, int first, int end) {
  std::vector<std::string> loops;
  for (int loop = first; loop < end; ++loop) {
    loops.push_back(fmt::format("i{} < {}", loop, symbolic::to_string(kernel.extents[loop])));
  }
  return join(loops);
}

void write_kernel(CodeWriter& out, const Kernel& kernel) {
  const std::string inner = loops_text(kernel, kernel.outer_loops, static_cast<int>(kernel.extents.size()));
  out.block(fmt::format("kernel({}):", loops_text(kernel, 0, kernel.outer_loops)), [&] {
    for (size_t id = 0; id < kernel.body.size(); ++id)
      out.line("v{} = {}", id, operation_text(kernel.body[id]));
    if (kernel.role == Role::Store) {
      out.line("{} = v{}", element(kernel.target), kernel.value);
    } else if (kernel.role == Role::Scatter) {
      out.line("scatter {}(v{}) into b{} at v{}", name(kernel.combiner), kernel.value, kernel.target.buffer,
               kernel.address);
    } else {
      out.line("{} = {} {}(v{}) over ({})", element(kernel.target),
               kernel.role == Role::Scan ? "scan" : "reduce", name(kernel.combiner), kernel.value, inner);
    }
  });
}

void write_step(CodeWriter& out, const Step& step) {
  if (const auto* kernel = std::get_if<Kernel>(&step)) {
    write_kernel(out, *kernel);
  } else if (const auto* call = std::get_if<LibraryCall>(&step)) {
    const Node& node = *call->library.call;
    out.line("({}) = call {}({})", buffer_names(call->results),
             node.op != nullptr ? std::string(node.op->name) : node.callee, buffer_names(call->operands));
    for (const auto& [result, dim, symbol] : call->binds) {
      out.line("{} = b{}.size({})", symbolic::to_string(symbol), call->results[result], dim);
    }
  } else if (const auto* bind = std::get_if<Bind>(&step)) {
    out.line("{} = b{}[]", symbolic::to_string(bind->symbol), bind->buffer);
  } else if (const auto* require = std::get_if<Require>(&step)) {
    out.line("assert b{}[]", require->buffer);
  } else {
    const auto& assertion = std::get<symbolic::Assertion>(step);
    out.line("{} {}", assertion.presumed ? "presume" : "assert", symbolic::to_string(assertion.condition));
  }
}

void write_buffers(CodeWriter& out, const Plan& plan) {
  std::vector<bool> is_used(plan.buffers.size());
  const auto mark = [&](const std::vector<BufferId>& buffers) {
    for (const BufferId buffer : buffers) is_used[buffer] = true;
  };
  mark(plan.inputs);
  mark(plan.outputs);
  for (const Step& step : plan.steps) {
    mark(reads(step));
    mark(writes(step));
  }
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    if (!is_used[id]) continue;
    const Buffer& buffer = plan.buffers[id];
    const bool is_strided = buffer.strides != row_major_strides(buffer.type.sizes);
    out.line("b{}: {}{}{}", id, compile::to_string(buffer.type),
             is_strided ? " strides " + symbolic::to_string(buffer.strides) : "",
             buffer.storage != id ? fmt::format(" in the storage of b{}", buffer.storage) : "");
  }
}

}  // namespace

std::string to_string(const Plan& plan) {
  CodeWriter out;
  out.block(fmt::format("plan({}):", buffer_names(plan.inputs)), [&] {
    write_buffers(out, plan);
    for (const Step& step : plan.steps) write_step(out, step);
    out.line("return {}", buffer_names(plan.outputs));
  });
  return out.text();
}

}  // namespace diverge::compile::loops
