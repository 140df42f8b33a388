#include "oracles/torch/torch_reference.h"

#include "oracles/torch/decode.h"
#include "oracles/torch/runtime.h"

namespace diverge {
namespace {

class TorchReference final : public Reference {
 public:
  TorchReference(Runtime& runtime, const Program& program, int samples)
      : runtime_(runtime), program_(program), samples_(samples) {}

  std::optional<Trace> baseline() override {
    std::optional<Sample> widened = run(nullptr);
    if (!widened) return std::nullopt;
    return std::move(widened->trace);
  }

  std::optional<Sample> sample(int index) override {
    if (index >= samples_) return std::nullopt;
    return run(index);
  }

 private:
  // A message for each step, and then one with the hazards.
  std::optional<Sample> run(const nlohmann::json& index) {
    const Reply reply = runtime_.run(Lane::Eager, "reference.modes.run_program",
                                     {{"program", runtime_.describe(program_)}, {"sample", index}});
    if (reply.death || reply.messages.empty()) return std::nullopt;
    Sample sample;
    for (const Message& message : reply.messages) {
      if (message.head.contains("hazards")) {
        sample.hazards = message.head.at("hazards").get<std::vector<std::string>>();
      } else {
        sample.trace.push_back(decode_step(message));
      }
    }
    return sample;
  }

  Runtime& runtime_;
  const Program& program_;
  int samples_;
};

}  // namespace

std::unique_ptr<Reference> make_reference(Runtime& runtime, const Program& program, int samples) {
  return std::make_unique<TorchReference>(runtime, program, samples);
}

}  // namespace diverge
