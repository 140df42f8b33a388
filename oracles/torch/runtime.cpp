#include "oracles/torch/runtime.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "engine/core/rng.h"
#include "engine/core/text.h"
#include "oracles/judge/excuses.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/description.h"
#include "oracles/torch/embedded_files.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/process/machine.h"
#include "oracles/torch/process/scratch.h"
#include "oracles/torch/process/worker.h"
#include "oracles/torch/python/settings.h"

namespace diverge {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// Importing torch from a cold network file system, or building its headers for the first time.
constexpr double kStartSeconds = 300;
// PyTorch keeps something of every compilation, so a long-lived worker is replaced once it has grown by this.
constexpr int64_t kGrowthBytes = int64_t{200} << 20;
// CUDA's libraries load their kernels as they are first used, and a new worker costs a whole import of torch.
constexpr int64_t kGrowthBytesOnGpu = int64_t{2} << 30;
constexpr std::array kLaneNames = {"eager", "search", "fresh"};

// Takes the package's folder out of the arguments, and the working directory out of the import path.
constexpr const char* kBootstrap =
    "import sys; sys.path[:] = [sys.argv.pop(), *filter(None, sys.path)]; "
    "from diverge.worker.server import main; main()";

constexpr const char* kAdvice =
    "pass --python a Python that imports torch; `scripts/get-torch VERSION` makes one and prints its path";

std::string find_interpreter(const std::string& python) {
  std::error_code ignored;
  if (!fs::is_directory(python, ignored)) return python.empty() ? "python3" : python;
  for (const char* inside : {"bin/python", "bin/python3", "python", "python3"}) {
    const fs::path candidate = fs::path(python) / inside;
    if (fs::is_regular_file(candidate, ignored)) return candidate;
  }
  throw EnvironmentError("the folder {} has no bin/python; {}", python, kAdvice);
}

uint64_t package_hash() {
  uint64_t hash = 0;
  for (const EmbeddedFile& file : embedded_files()) hash = mix(hash, hash_text(file.text));
  return hash;
}

std::vector<std::string> packages_of(const CompilePath& path) {
  return path.packages.empty() ? std::vector<std::string>() : split(path.packages, ' ');
}

std::pair<int, int> release_of(std::string_view version) {
  const std::vector<std::string> parts = split(version, '.');
  return {std::stoi(parts.at(0)), std::stoi(parts.at(1))};
}

}  // namespace

struct Runtime::State {
  struct Slot {
    std::unique_ptr<Worker> worker;
    int64_t first_resident = 0;  // after its first request
  };

  TargetOptions options;
  Start start = Start::Fork;
  std::string interpreter;
  Build build;
  std::vector<std::string> backends;
  std::vector<std::string> operators;
  std::vector<std::string> own_files;
  std::vector<std::string> missing_packages;
  Watch watch;
  std::string cache_directory;
  std::vector<std::string> switched_off;
  int64_t address_space = 0;  // the most that a worker has had when it was ready
  // In this order, so that the workers end before their folder is removed.
  Scratch scratch;
  std::unique_ptr<Worker> server;
  // A search worker that has compiled one healthy function, and only forks.
  std::unique_ptr<Worker> warm_server;
  int search_workers = 0;  // that have been started with the present shortcuts and watch
  std::array<Slot, kLaneNames.size()> lanes;

  // Why this Python cannot take the path. Empty if it can.
  std::string obstacle(const CompilePath& path) const {
    if (!path.since.empty() && release_of(build.version) < release_of(path.since))
      return fmt::format("needs PyTorch {} or later, and this is {}", path.since, build.version);
    std::vector<std::string> missing = packages_of(path);
    std::erase_if(missing,
                  [&](const std::string& name) { return std::ranges::count(missing_packages, name) == 0; });
    if (missing.empty()) return "";
    return fmt::format("needs {}; run `{} -m pip install {}`", join(missing), interpreter,
                       join(missing, " "));
  }

  void require(const std::string& backend) const {
    if (const std::string why = obstacle(path_named(backend)); !why.empty())
      throw EnvironmentError("the backend '{}' {}", backend, why);
  }

  // Words that say that the machine is in trouble count wherever they turn up.
  void rule_out_machine(const std::string& words) const {
    require_resources(scratch.path(), address_space);
    diverge::rule_out_machine({.message = words});
  }

  Reply ask(Worker& worker, std::string_view handler, const json& request, double cpu_seconds,
            int descriptor = -1) const {
    try {
      return worker.ask(handler, request, cpu_seconds, descriptor);
    } catch (const WorkerFault& fault) {
      rule_out_machine(fault.what());
      throw;
    }
  }

  // The answer to a request that only a broken environment can fail.
  json demand(Worker& worker, std::string_view handler, const json& request, int descriptor = -1) {
    Reply reply = ask(worker, handler, request, kStartSeconds, descriptor);
    if (reply.death) {
      rule_out_machine(reply.log);
      throw EnvironmentError("'{}' stopped while starting ({}); {}\n{}", interpreter, reply.death->type,
                             kAdvice, reply.log);
    }
    address_space = std::max(address_space, worker.usage().address_space);
    return reply.messages.empty() ? json() : std::move(reply.messages.back().head);
  }

  // A new interpreter that has imported torch and the preloaded modules.
  std::unique_ptr<Worker> spawn_worker() {
    const std::string folder = scratch.new_folder();
    auto [ours, theirs] = socket_pair();
    // One thread everywhere: jobs are our parallelism, and a process with threads cannot safely fork.
    const Command command{.words = {interpreter, "-c", kBootstrap, scratch.path() + "/package"},
                          .environment = {{"OMP_NUM_THREADS", "1"},
                                          {"MKL_NUM_THREADS", "1"},
                                          {"OPENBLAS_NUM_THREADS", "1"},
                                          {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                                          {"MALLOC_ARENA_MAX", "1"},
                                          {"SYMPY_CACHE_SIZE", "10000"},
                                          {"PYTHONHASHSEED", "0"}},
                          .input = theirs.get(),
                          .log = folder + "/log",
                          .group = scratch.group()};
    pid_t pid = 0;
    try {
      pid = spawn(command);
    } catch (const EnvironmentError& error) {
      throw EnvironmentError("{}; {}", error.what(), kAdvice);
    }
    theirs = Descriptor();
    auto worker = std::make_unique<Worker>(pid, std::move(ours), folder, options.should_stop);
    std::vector<std::string> packages;
    for (const CompilePath& path : compile_paths())
      std::ranges::copy(packages_of(path), std::back_inserter(packages));
    const json about = demand(*worker, "worker.server.start",
                              {{"folder", folder},
                               {"scratch", scratch.path()},
                               {"package", fmt::format("{:016x}", package_hash())},
                               {"device", options.device},
                               {"packages", packages},
                               {"preload", options.preload}});
    if (about.contains("problem")) {
      rule_out_machine(about["problem"]);
      throw EnvironmentError("'{}' {}; {}", interpreter, about["problem"].get<std::string>(), kAdvice);
    }
    build = {"torch", about["version"], about["id"], options.device, options.preload};
    build.folder = about["root"];
    build.commit = about["commit"];
    own_files = about["own_files"].get<std::vector<std::string>>();
    if (!about["can_fork"].get<bool>()) start = Start::Spawn;
    cache_directory = about["cache"];
    operators = about["operators"].get<std::vector<std::string>>();
    missing_packages = about["missing"].get<std::vector<std::string>>();
    backends = compile_path_names();
    std::erase_if(backends, [&](const std::string& name) { return !obstacle(path_named(name)).empty(); });
    for (const json& name : about["backends"]) backends.push_back(name);
    return worker;
  }

  // The server's child forks again and exits, which makes the worker our own child.
  std::unique_ptr<Worker> fork_worker(Worker& parent) {
    const std::string folder = scratch.new_folder();
    auto [ours, theirs] = socket_pair();
    const pid_t pid = demand(parent, "worker.server.fork", {{"folder", folder}}, theirs.get())["pid"];
    return std::make_unique<Worker>(pid, std::move(ours), folder, options.should_stop);
  }

  std::unique_ptr<Worker> cold_worker(Lane lane) {
    const json request = {
        {"lane", kLaneNames.at(static_cast<int>(lane))}, {"without", switched_off}, {"change", watch.path}};
    if (!server || !server->alive()) server = spawn_worker();
    demand(*server, "worker.server.prepare", request);
    std::unique_ptr<Worker> worker = start == Start::Fork ? fork_worker(*server) : std::move(server);
    demand(*worker, "worker.server.join_lane", request);
    return worker;
  }

  // A search that has lost one worker will lose more, as when a crash is being minimized.
  std::unique_ptr<Worker> new_worker(Lane lane) {
    if (lane == Lane::Search && start == Start::Fork && ++search_workers == 2) {
      std::unique_ptr<Worker> worker = cold_worker(lane);
      const json request = {{"triton", std::ranges::count(backends, "triton") > 0}};
      const Reply reply = ask(*worker, "worker.priming.warm_up", request, kStartSeconds);
      if (!reply.death && reply.messages.at(0).head.at("can_fork").get<bool>())
        warm_server = std::move(worker);
    }
    return lane == Lane::Search && warm_server && warm_server->alive() ? fork_worker(*warm_server)
                                                                       : cold_worker(lane);
  }

  void end_search() {
    lanes.at(static_cast<int>(Lane::Search)) = {};
    warm_server.reset();
    search_workers = 0;
  }
};

Conversation::Conversation(std::unique_ptr<Worker> worker, Limits limits)
    : worker_(std::move(worker)), limits_(limits) {}

Conversation::~Conversation() = default;

std::optional<Message> Conversation::next() {
  std::optional<Message> message = is_over_ ? std::nullopt : worker_->next(limits_.cpu_seconds, ending_);
  is_over_ = !message;
  return message;
}

void Conversation::say(const json& message) { worker_->send(message); }

Runtime::Runtime(TargetOptions options, Start start) : state_(std::make_unique<State>()) {
  state_->start = options.device == "cpu" ? start : Start::Spawn;
  state_->interpreter = find_interpreter(options.python);
  state_->options = std::move(options);
  adopt_orphans();
  for (const EmbeddedFile& file : embedded_files())
    state_->scratch.write(fmt::format("package/diverge/{}", file.path), file.text);
  state_->server = state_->spawn_worker();

  const std::string& backend = state_->options.backend;
  state_->require(backend);
  if (!backend.empty() && std::count(backends().begin(), backends().end(), backend) == 0) {
    throw BadInput("the torch target has no backend '{}' (it has {}; --preload adds your own){}", backend,
                   join(backends()), suggestion(backend, backends()));
  }
}

Runtime::~Runtime() = default;

Reply Runtime::run(Lane lane, std::string_view handler, const json& request, Limits limits) {
  // Out of its slot while it works, so that an exception ends it.
  State::Slot slot = std::move(state_->lanes.at(static_cast<int>(lane)));
  if (!slot.worker) slot = {state_->new_worker(lane)};
  Reply reply = state_->ask(*slot.worker, handler, request, limits.cpu_seconds);
  if (lane != Lane::Fresh && slot.worker->alive()) {
    const int64_t resident = slot.worker->usage().resident_bytes;
    if (slot.first_resident == 0) slot.first_resident = resident;
    if (resident < slot.first_resident + (options().device == "cpu" ? kGrowthBytes : kGrowthBytesOnGpu)) {
      state_->lanes.at(static_cast<int>(lane)) = std::move(slot);
    }
  }
  return reply;
}

Conversation Runtime::converse(std::string_view handler, const json& request, Limits limits) {
  std::unique_ptr<Worker> worker = state_->new_worker(Lane::Fresh);
  worker->begin(handler, request);
  return {std::move(worker), limits};
}

void Runtime::rule_out_machine(const Failure& failure) const {
  diverge::rule_out_machine(failure);
  state_->rule_out_machine(failure.kind == FailureKind::Crash ? failure.log : "");
  if (failure.type == "SIGKILL")
    throw EnvironmentError("a worker was killed from outside, as when the machine runs out of memory");
  if (failure.type == kOutOfMemory && memory_allowance() < kRunawayBytes)
    throw EnvironmentError("there is not enough memory to compile: the limit is {} MB", memory_limit() >> 20);
}

void Runtime::switch_off(std::vector<std::string> shortcuts) {
  state_->switched_off = std::move(shortcuts);
  state_->end_search();
}

void Runtime::watch(Watch watch) {
  state_->watch = std::move(watch);
  state_->end_search();
}

json Runtime::describe(const Program& program) {
  require_preloaded(program, state_->operators);
  if (options().backend.empty()) state_->require(program.options.backend);
  for (const python::Setting& setting : python::unlisted_settings(program.options)) {
    const json names = json::array({json::array({setting.module, setting.name})});
    const Reply reply = run(Lane::Eager, "worker.compiling.existing", {{"names", names}});
    if (reply.death || reply.messages.at(0).head.at(setting.name).get<bool>()) python::refuse(setting);
  }
  return describe_program(program, choose_path(program.options, options().backend, backends()),
                          options().device);
}

std::string Runtime::obstacle(const std::string& path) const { return state_->obstacle(path_named(path)); }

const TargetOptions& Runtime::options() const { return state_->options; }
const Build& Runtime::build() const { return state_->build; }
const std::vector<std::string>& Runtime::backends() const { return state_->backends; }
const std::vector<std::string>& Runtime::preloaded_operators() const { return state_->operators; }
const std::vector<std::string>& Runtime::preloaded_files() const { return state_->own_files; }
const Watch& Runtime::watch() const { return state_->watch; }
const std::string& Runtime::cache_directory() const { return state_->cache_directory; }

}  // namespace diverge
