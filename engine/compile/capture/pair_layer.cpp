#include "engine/compile/capture/pair_layer.h"

#include "engine/core/error.h"
#include "engine/ir/interpreter.h"

namespace diverge::compile {

Args PairLayer::apply(const Op& op, Form form, const Args& args) {
  // A question about a pair is answered by its first component.
  const std::optional<Args> seconds = op.is_tensor_op() ? second_components(args) : std::nullopt;
  if (!seconds) return tracer_.apply(op, form, args);
  const size_t destination = form == Form::Out ? args.size() - 1 : 0;
  if (form != Form::Functional && args[destination] == (*seconds)[destination]) {
    throw Unsupported("{}: a pair is written to a plain tensor", op.name);
  }
  Args results = tracer_.apply(op, form, args);
  pair_all(results, tracer_.apply(op, form, *seconds));
  return results;
}

Args PairLayer::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  if (op.kernel || !second_components(args)) return tracer_.apply_custom(program, op, args);
  // Which results are pairs is up to the body.
  return flatten(interpret(program, op.body, args, *this));
}

ValueIds PairLayer::components(ValueId value) const {
  const auto twin = twins_.find(value);
  return twin == twins_.end() ? ValueIds{value} : ValueIds{value, twin->second};
}

std::optional<Args> PairLayer::second_components(const Args& args) const {
  if (twins_.empty()) return std::nullopt;
  Args seconds = args;
  for_each_ref(seconds, [&](Arg& arg) { arg = Ref{components(arg.ref().id).back()}; });
  return seconds == args ? std::nullopt : std::optional(std::move(seconds));
}

void PairLayer::pair_all(const Args& firsts, const Args& seconds) {
  const std::string complaint = "the components of a pair give different sizes";
  if (firsts.size() != seconds.size()) throw InvalidProgram(complaint);
  for (size_t i = 0; i < firsts.size(); ++i) {
    if (firsts[i] == seconds[i]) continue;
    const Term first(tracer_, firsts[i]);
    const Term second(tracer_, seconds[i]);
    if (first.rank() != second.rank()) throw InvalidProgram(complaint);
    for (int dim = 0; dim < first.rank(); ++dim)
      emit_all(tracer_, "check", {eq(first.size(dim), second.size(dim))});
    pair(firsts[i].ref().id, seconds[i].ref().id);
  }
}

}  // namespace diverge::compile
