// One PyTorch installation, and the processes that run requests on it. A request names a function of the
// worker package, `def handler(request: Json, channel: Channel) -> None`, whose messages are the reply.
// Whatever the function does to its process is reported in the reply, and the next request gets a new one.
// No process and no temporary file outlives us, even if we are killed.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "oracles/target.h"
#include "oracles/torch/message.h"

namespace diverge {

class Worker;

// Which process serves a request.
enum class Lane : uint8_t {
  Eager,   // a long-lived one that never compiles; a request costs a fraction of a millisecond
  Search,  // a long-lived one whose compiler is warm and takes shortcuts
  Fresh,   // a new one with stock settings and an empty compile cache, which ends with the request
};

struct Limits {
  // A worker hangs if it and its children use this much CPU time without sending a message, or if it is
  // asleep for as long.
  double cpu_seconds = 60;
};

// How a worker comes to be: as a fork of a server that has imported torch, or as a new interpreter.
enum class Start : uint8_t { Fork, Spawn };

// One request to a fresh worker, whose handler may ask something back. The worker ends with it.
class Conversation {
 public:
  Conversation(std::unique_ptr<Worker> worker, Limits limits);
  ~Conversation();

  // Nothing once the handler has returned or the process has died. Throws as Runtime::run does.
  std::optional<Message> next();
  void say(const nlohmann::json& message);
  // Has no messages.
  const Reply& ending() const { return ending_; }

 private:
  std::unique_ptr<Worker> worker_;
  Limits limits_;
  Reply ending_;
  bool is_over_ = false;
};

// A change for search workers to watch.
struct Watch {
  std::string path;  // as python/diverge/change/hunks.py writes it
  std::function<void(const Program&, const Run&)> on_run;
};

class Runtime {
 public:
  // Throws as make_torch_target does. Workers are spawned regardless where forking is unsafe: for a
  // device other than the CPU, or if a preloaded module has started threads.
  explicit Runtime(TargetOptions options, Start start = Start::Fork);
  ~Runtime();

  // `handler` is "module.function". Throws Interrupted; BadInput if the handler raises channel.BadRequest;
  // and EnvironmentError, with the traceback, if it raises anything else.
  Reply run(Lane lane, std::string_view handler, const nlohmann::json& request, Limits limits = {});

  Conversation converse(std::string_view handler, const nlohmann::json& request, Limits limits);

  // Throws EnvironmentError if the machine could be why something failed, as when memory or room is short.
  void rule_out_machine(const Failure& failure) const;

  // Later search workers do without these shortcuts, which python/diverge/patches.py names.
  void switch_off(std::vector<std::string> shortcuts);

  void watch(Watch watch);
  const Watch& watch() const;

  // What python/diverge/program.py loads. Throws BadInput as the printer does, and for a setting that this
  // PyTorch has and a program may not make. Throws EnvironmentError if its path has an obstacle.
  nlohmann::json describe(const Program& program);

  const TargetOptions& options() const;
  const Build& build() const;
  // The default first, then the other paths that it can take, then those that preloaded modules registered.
  const std::vector<std::string>& backends() const;
  // What a built-in path needs and this Python lacks, as a predicate. Empty if nothing.
  std::string obstacle(const std::string& path) const;
  // The custom ops that the preloaded modules define, as "library::name".
  const std::vector<std::string>& preloaded_operators() const;
  const std::vector<std::string>& preloaded_files() const;
  // An existing folder that belongs to this build of PyTorch and this version of the worker, and that
  // outlives the run. Other processes share it, so write to it by renaming.
  const std::string& cache_directory() const;

  // Set by the first program that shows it.
  bool own_backend_uses_inductor = false;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace diverge
