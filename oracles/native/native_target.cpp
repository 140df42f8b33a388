#include "oracles/native/native_target.h"

#include <algorithm>

#include "engine/backends/backends.h"
#include "engine/backends/faults/faults.h"
#include "engine/compile/blame.h"
#include "engine/compile/faults/faults.h"
#include "engine/compile/pipeline.h"
#include "engine/eager/device/device.h"
#include "engine/ir/edit.h"
#include "engine/ir/interpreter.h"
#include "oracles/likeness.h"
#include "oracles/native/isolation.h"
#include "oracles/native/reference.h"
#include "oracles/native/session.h"

namespace diverge {
namespace native {
namespace {

// The value as it is now, on storage of its own.
Value freeze(const eager::Evaluator& evaluator, const Arg& arg) {
  if (!arg.is<Ref>()) return arg.is_number() ? evaluator.value(arg) : Value{};
  Tensor tensor = evaluator.tensor(arg.ref());
  if (tensor.is_zero()) return tensor;
  const std::shared_ptr<Storage> original = tensor.storage;
  tensor.storage = allocate(DType::UInt8, {original->size}).storage;
  std::copy_n(original->bytes.get(), original->size, tensor.storage->bytes.get());
  return tensor;
}

CallValues values_in_call(const Program& program, const CallStep& call) {
  eager::Evaluator evaluator;
  autograd::Recorder recorder(evaluator);
  const Function& function = program.function;
  Environment environment = interpret(program, call.setup, {}, recorder);
  environment.resize(function.value_count);
  CallValues values(function.value_count);
  for (int i = 0; i < function.arity; ++i) values[i] = freeze(evaluator, environment[i]);
  const auto keep_results = [&](const Node& node) {
    for (Ref result : node.results) values[result.id] = freeze(evaluator, environment[result.id]);
  };
  for (const Node& node : function.body.nodes) {
    interpret_node(program, node, environment, recorder);
    keep_results(node);
    for (const Block& block : node.blocks) for_each_node(block, keep_results);
  }
  return values;
}

class NativeTarget final : public Target {
 public:
  NativeTarget(TargetOptions options, std::unique_ptr<compile::Backend> backend,
               std::unique_ptr<eager::Processor> processor)
      : options_(std::move(options)),
        device_(processor ? std::make_unique<eager::Device>(std::move(processor)) : nullptr) {
    if (const backends::PrinterFault* fault = backends::find_printer_fault(options_.fault)) {
      if (options_.backend == "vm")
        throw BadInput("the fault '{}' needs --backend cpp: the vm prints nothing", fault->name);
      if (options_.backend.empty()) options_.backend = backends::names(options_.device).back();
      speller_ = fault->speller;
    } else if (!options_.fault.empty()) {
      pipeline_ = compile::with_fault(options_.fault);
    }
    if (!backend) backend = backends::make_backend(options_.backend, options_.device, speller_);
    backends_[options_.backend] = std::move(backend);
  }

  Build build() override {
    const std::string id =
        std::string(DIVERGE_VERSION) + (options_.fault.empty() ? "" : "+" + options_.fault);
    return {"native", DIVERGE_VERSION, id, options_.device};
  }

  const Profile& profile() const override {
    static const Profile kProfile = {.runs_are_cheap = true,
                                     .shares_process = true,
                                     .silent = {3000, 2},
                                     .loud = {3000, 2},
                                     .minor = {3000, 2},
                                     .seconds_per_finding = 0.2,
                                     .seconds_to_conclude = 0.1,
                                     .tolerable_ops = 4,
                                     .retries = 8};
    return kProfile;
  }

  std::vector<std::string> backends() override { return backends::names(options_.device); }

  int batch_size() const override { return backends_.at(options_.backend)->batch_size(); }

  std::vector<Run> search(std::span<const Program> programs) override {
    backends_.at(options_.backend)->prepare([&](compile::Backend& stand_in) {
      for (const Program& program : programs)
        run_compiled(program, {.pipeline = &pipeline_, .backend = &stand_in});
    });
    std::vector<Run> runs(programs.size());
    for (size_t i = 0; i < runs.size(); ++i) {
      if (options_.should_stop && options_.should_stop()) throw Interrupted();
      // A true divergence uses up every sample. Once they are common, leave most samples to `confirm`.
      const int samples = divergences_ < kCommonDivergences ? EngineReference::kSamples : kFewSamples;
      if (device_) device_->take_host_calls();
      runs[i].verdict =
          compare(programs[i], {.pipeline = &pipeline_, .features = &runs[i].features}, samples);
      if (device_) runs[i].host_calls = device_->take_host_calls();
      divergences_ += runs[i].verdict.diverges() ? 1 : 0;
    }
    return runs;
  }

  Verdict confirm(const Program& program) override { return compare_safely(program, pipeline_); }

  std::optional<std::vector<CallValues>> inspect(const Program& program) override {
    const Trace trace = native::run_eagerly(program);
    if (std::any_of(trace.begin(), trace.end(),
                    [](const StepTrace& step) { return step.failure.has_value(); }))
      return std::nullopt;
    std::vector<CallValues> values;
    for (const CallStep* call : program.calls()) values.push_back(values_in_call(program, *call));
    return values;
  }

  Trace run_eagerly(const Program& program) override { return native::run_eagerly(program, device_.get()); }

  Blame blame(const Program& program, const Verdict& verdict) override {
    if (verdict.kind == Kind::SchemaViolation) return {.stage = "custom op"};
    if (!backend_name(program).empty() || options_.device != "cpu") {
      const std::unique_ptr<compile::Backend> vm = backends::make_backend("vm");
      const auto work = [&] { return compare(program, {.pipeline = &pipeline_, .backend = vm.get()}); };
      if (!safely(work).diverges()) return {.stage = std::string(kBackendStage)};
    }
    const bool fatal = is_fatal(verdict.kind);
    const auto diverges = [&](const Program& variant, const compile::Pipeline& pipeline) {
      return (fatal ? compare_safely(variant, pipeline) : compare(variant, {.pipeline = &pipeline}))
          .diverges();
    };
    EngineReference reference(program);
    const Trace eager = fatal ? Trace{} : run_eagerly(program);
    Blame blame{.stage = compile::blame(pipeline_, [&](const compile::Pipeline& pipeline) {
                  if (fatal) return diverges(program, pipeline);
                  return judge(eager, run_compiled(program, {.pipeline = &pipeline}), reference).diverges();
                })};
    if (program.calls().size() > 1) {
      blame.stale = !diverges(with_only_call(program, call_of_step(program, verdict.step)), pipeline_);
      blame.ablation.push_back(
          fmt::format("the failing call alone: {}", blame.stale ? "agrees" : "diverges"));
    }
    return blame;
  }

  bool symptom_identifies(const Verdict& verdict) const override { return !is_silent(verdict.kind); }

  bool undoing_cures(const Blame& blame, const Program& program, Kind kind) override {
    const std::string& stage = blame.stage;
    const auto passes = [&](const compile::Context& context) {
      const auto work = [&] { return compare(program, context); };
      return !(is_fatal(kind) ? safely(work) : work()).diverges();
    };
    if (speller_ != backends::spell)
      return stage == kBackendStage &&
             passes({.pipeline = &pipeline_, .backend = backends::make_backend("vm").get()});
    if (options_.fault.empty()) return false;
    const std::optional<compile::Pipeline> repaired = compile::with_stock_pass(pipeline_, stage);
    return repaired && passes({.pipeline = &*repaired});
  }

  std::string explain(const Program& program, const std::string& /*directory*/) override {
    std::string text;
    const Trace trace = run_compiled(program, {.pipeline = &pipeline_, .explanation = &text});
    for (size_t i = 0; i < trace.size(); ++i) {
      if (trace[i].failure) text += fmt::format("step {} fails: {}\n", i, trace[i].failure->message);
    }
    return text;
  }

 private:
  // Empty for the device's default.
  std::string backend_name(const Program& program) {
    if (!options_.backend.empty() || program.options.backend.empty()) return options_.backend;
    const std::vector<std::string> ours = backends();
    return std::find(ours.begin(), ours.end(), program.options.backend) != ours.end()
               ? program.options.backend
               : "";
  }

  compile::Backend& backend_for(const Program& program) {
    const std::string name = backend_name(program);
    std::unique_ptr<compile::Backend>& backend = backends_[name];
    if (!backend) backend = backends::make_backend(name, options_.device);
    return *backend;
  }

  Trace run_compiled(const Program& program, compile::Context context) {
    if (context.backend == nullptr) context.backend = &backend_for(program);
    context.library = [&](const Node& call, const std::vector<Value>& operands) {
      return run_library_call(program, call, operands, device_.get());
    };
    compile::CompiledFunction compiled(program, std::move(context));
    eager::Evaluator evaluator;
    autograd::Recorder recorder(evaluator);
    return run_steps(program, {evaluator, recorder, recorder}, &compiled);
  }

  Verdict compare(const Program& program, compile::Context context, int samples = EngineReference::kSamples) {
    EngineReference reference(program, samples);
    return judge(run_eagerly(program), run_compiled(program, std::move(context)), reference);
  }

  Verdict compare_safely(const Program& program, const compile::Pipeline& pipeline) {
    return safely([&] { return compare(program, {.pipeline = &pipeline}); });
  }

  // CUDA cannot be used in the child of a process that has started it.
  Verdict safely(const std::function<Verdict()>& work) const {
    return options_.device == "cpu" ? in_child(work, options_.should_stop) : work();
  }

  static constexpr std::string_view kBackendStage = "backend";
  static constexpr int kCommonDivergences = 100;
  static constexpr int kFewSamples = 4;

  int64_t divergences_ = 0;
  TargetOptions options_;
  std::unique_ptr<eager::Device> device_;  // null on the CPU
  compile::Pipeline pipeline_ = compile::stock_pipeline();
  backends::Speller speller_ = backends::spell;
  std::map<std::string, std::unique_ptr<compile::Backend>> backends_;
};

}  // namespace
}  // namespace native

std::unique_ptr<Target> make_native_target(const TargetOptions& options) {
  return make_native_target(options, nullptr, nullptr);
}

std::unique_ptr<Target> make_native_target(const TargetOptions& options,
                                           std::unique_ptr<compile::Backend> backend,
                                           std::unique_ptr<eager::Processor> processor) {
  return std::make_unique<native::NativeTarget>(options, std::move(backend), std::move(processor));
}

}  // namespace diverge
