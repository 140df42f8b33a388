#include "engine/compile/compiled_function.h"

#include <set>

#include "engine/compile/runtime.h"
#include "engine/core/text.h"

namespace diverge::compile {
namespace {

// PyTorch's default.
constexpr size_t kRecompileLimit = 8;

// The setting is a string of names with commas between them.
std::set<std::string> disabled_passes(const Options& options) {
  const auto setting = options.settings.find("native.disable");
  if (setting == options.settings.end()) return {};
  const Arg& value = setting->second;
  if (!value.is<std::string>())
    throw BadInput("native.disable takes names of passes, not {}", to_string(value));
  std::set<std::string> names;
  for (std::string& name : split(value.text(), ',')) {
    std::erase(name, ' ');
    if (!name.empty()) names.insert(std::move(name));
  }
  return names;
}

}  // namespace

struct CompiledFunction::State {
  State(const Program& source, Context parts)
      : program(source),
        context(std::move(parts)),
        traits(traits_of(source)),
        dynamism(source.options.dynamic) {}

  bool accepts(const Unit& unit, const CallInputs& inputs, symbolic::Bindings& bindings,
               std::string_view cache) const;
  std::shared_ptr<Runtime> find(const CallInputs& inputs, symbolic::Bindings& bindings);

  const Program& program;
  Context context;
  std::optional<Pipeline> reduced;  // the context's pipeline, if passes are switched off
  FunctionTraits traits;

  Dynamism dynamism;
  std::vector<std::shared_ptr<Runtime>> in_memory;
  std::vector<std::shared_ptr<Runtime>>
      unsaved;  // nothing reads the disk before a restart, so writing can wait
  std::vector<std::string> on_disk;
};

bool CompiledFunction::State::accepts(const Unit& unit, const CallInputs& inputs,
                                      symbolic::Bindings& bindings, std::string_view cache) const {
  const GuardOutcome outcome = test_guards(unit.guards, unit.env, inputs, bindings);
  Features(context.features).note(cache, mix(static_cast<uint64_t>(outcome), unit.env.guards().size()));
  if (outcome == GuardOutcome::Pass && context.explanation != nullptr) {
    *context.explanation += fmt::format("== the guards of a graph in the {} accept the call\n\n", cache);
  }
  return outcome == GuardOutcome::Pass;
}

std::shared_ptr<Runtime> CompiledFunction::State::find(const CallInputs& inputs,
                                                       symbolic::Bindings& bindings) {
  for (auto next = in_memory.rbegin(); next != in_memory.rend(); ++next) {
    if (accepts((*next)->unit(), inputs, bindings, "memory cache")) return *next;
  }
  if (in_memory.size() >= kRecompileLimit)
    throw Declined("the limit of {} compilations is reached", kRecompileLimit);
  for (const std::string& bytes : on_disk) {
    std::optional<Unit> unit = load_unit(bytes, context);
    if (!unit || !accepts(*unit, inputs, bindings, "disk cache")) continue;
    return in_memory.emplace_back(std::make_shared<Runtime>(std::move(*unit), context));
  }
  const auto runtime = std::make_shared<Runtime>(compile_unit(program, inputs, dynamism, context), context);
  test_guards(runtime->unit().guards, runtime->unit().env, inputs, bindings);
  unsaved.push_back(runtime);
  return in_memory.emplace_back(runtime);
}

CompiledFunction::CompiledFunction(const Program& program, Context context)
    : state_(std::make_unique<State>(program, std::move(context))) {
  for (const std::string& name : disabled_passes(program.options)) {
    if (!state_->reduced) state_->context.pipeline = &state_->reduced.emplace(*state_->context.pipeline);
    state_->reduced->disable(name);
  }
}

CompiledFunction::~CompiledFunction() = default;

CallResult CompiledFunction::call(const std::vector<Argument>& arguments) {
  const CallInputs inputs(arguments, state_->traits);
  symbolic::Bindings bindings;
  const std::shared_ptr<Runtime> runtime = state_->find(inputs, bindings);
  return runtime->call(inputs, std::move(bindings));
}

void CompiledFunction::restart() {
  for (const std::shared_ptr<Runtime>& runtime : state_->unsaved)
    state_->on_disk.push_back(serialize(runtime->unit()));
  state_->unsaved.clear();
  state_->in_memory.clear();
  state_->dynamism = Dynamism(state_->program.options.dynamic);
}

}  // namespace diverge::compile
