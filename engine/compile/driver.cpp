#include "engine/compile/driver.h"

namespace diverge::compile {
namespace {

void explain(const Context& context, std::string_view title, const std::string& text) {
  *context.explanation += fmt::format("== {}\n{}\n", title, text);
}

void check_and_explain(const Pass& pass, const Compilation& compilation, const Context& context) {
  const Joint& joint = compilation.joint;
  const Unit& unit = compilation.unit;
  const bool explains = context.explanation != nullptr;
  if (pass.name == "guards") {
    symbolic::Bindings bindings;
    if (test_guards(unit.guards, unit.env, *compilation.inputs, bindings) != GuardOutcome::Pass) {
      throw InternalError("the guards reject the call that they were made for");
    }
    if (explains) explain(context, pass.name, to_string(unit.guards, unit.env));
  } else if (pass.name == "partition") {
    verify(unit.forward, unit.env, joint.level);
    verify(unit.backward, unit.env, joint.level);
    if (explains) explain(context, "partition: forward", to_string(unit.forward));
    if (explains && !unit.backward.inputs.empty())
      explain(context, "partition: backward", to_string(unit.backward));
  } else {
    verify(joint.graph, joint.env, joint.level);
    if (explains) explain(context, pass.name, to_string(joint.graph));
  }
}

}  // namespace

void run_stage(std::string_view stage, const std::function<void()>& work) {
  try {
    work();
  } catch (const InternalError& error) {
    throw InternalError("{}: {}", stage, error.what());
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw InternalError("{}: {}", stage, error.what());
  }
}

Unit compile_unit(const Program& program, const CallInputs& inputs, Dynamism& dynamism,
                  const Context& context) {
  Compilation compilation{&program, &context.pipeline->rules, &inputs, &dynamism};
  compilation.joint.features = Features(context.features);
  for (const Pass& pass : context.pipeline->passes) {
    const auto* run = std::get_if<GraphPass>(&pass.run);
    if (run == nullptr || !pass.is_enabled) continue;
    run_stage(pass.name, [&] {
      (*run)(compilation);
      check_and_explain(pass, compilation, context);
    });
  }
  return std::move(compilation.unit);
}

std::optional<Unit> load_unit(std::string_view bytes, const Context& context) {
  std::optional<Unit> unit;
  for (const Pass& pass : context.pipeline->passes) {
    const auto* load = std::get_if<CacheLoader>(&pass.run);
    if (load == nullptr || !pass.is_enabled) continue;
    run_stage(pass.name, [&] {
      unit = (*load)(bytes);
      verify(unit->forward, unit->env, Level::Real);
      verify(unit->backward, unit->env, Level::Real);
    });
  }
  return unit;
}

loops::Executable compile_kernels(const Unit& unit, Direction direction, const Context& context) {
  const bool forward = direction == Direction::Forward;
  std::vector<Exprs> strides;
  for (size_t i = 0; forward && i < unit.interface.feeds.size(); ++i)
    strides.push_back(unit.interface.feeds[i].strides);
  loops::Plan plan;
  for (const Pass& pass : context.pipeline->passes) {
    const auto* lower = std::get_if<Lowering>(&pass.run);
    const auto* run = std::get_if<LoopPass>(&pass.run);
    if ((lower == nullptr && run == nullptr) || !pass.is_enabled) continue;
    run_stage(pass.name, [&] {
      if (lower != nullptr)
        plan = (*lower)(forward ? unit.forward : unit.backward, unit.env_of(direction), strides);
      if (run != nullptr) (*run)(plan);
      loops::verify(plan);
    });
    if (context.explanation == nullptr) continue;
    explain(context, fmt::format("{}: {}", pass.name, forward ? "forward" : "backward"), to_string(plan));
  }
  if (context.features != nullptr) add_features(plan, *context.features);
  std::optional<loops::Executable> executable;
  run_stage("backend", [&] { executable.emplace(std::move(plan), *context.backend); });
  return std::move(*executable);
}

}  // namespace diverge::compile
