#include "oracles/native/isolation.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <nlohmann/json.hpp>

#include <fcntl.h>
#include "oracles/judge/judge.h"
#include "oracles/target.h"

namespace diverge {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, outcome, compared, reason, kind, step, observation, partner,
                                   aspect, title, detail, symptom, stable_elements)

namespace native {
namespace {

using nlohmann::json;

// CPU time rather than wall time, so that a loaded machine causes no false hang.
constexpr rlim_t kHangSeconds = 60;
constexpr int kPollMilliseconds = 100;

json outcome_of(const std::function<Verdict()>& work) {
  try {
    return {{"verdict", work()}};
  } catch (const BadInput& error) {
    return {{"bad input", error.what()}};
  } catch (const std::bad_alloc&) {
    return {{"environment", "there is not enough memory to run the program"}};
  } catch (const std::exception& error) {
    return {{"environment", error.what()}};
  }
}

[[noreturn]] void run_child(const std::function<Verdict()>& work, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit cpu{kHangSeconds, kHangSeconds + 1};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CPU, &cpu);
  setrlimit(RLIMIT_CORE, &no_core);
  const std::string text = outcome_of(work).dump(-1, ' ', false, json::error_handler_t::replace);
  dprintf(pipe, "%s", text.c_str());
  _exit(0);
}

Verdict verdict_on_death(int status) {
  Failure death{FailureKind::Crash, "exit",
                fmt::format("the engine exited with status {}", WEXITSTATUS(status))};
  if (WIFSIGNALED(status)) death = {FailureKind::Crash, "signal", strsignal(WTERMSIG(status))};
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU)
    death = {FailureKind::Hang, "timeout", fmt::format("no answer in {} CPU-seconds", kHangSeconds)};
  NoReference none;
  return judge({StepTrace{}}, {StepTrace{std::move(death)}}, none);
}

}  // namespace

Verdict in_child(const std::function<Verdict()>& work, const std::function<bool()>& should_stop) {
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw EnvironmentError("cannot start a process: {}", std::strerror(errno));
  if (child == 0) run_child(work, ends[1]);
  close(ends[1]);

  std::string text;
  bool stopped = false;
  for (ssize_t count = -1; count != 0 && !stopped; stopped = count != 0 && should_stop && should_stop()) {
    pollfd readable{ends[0], POLLIN, 0};
    std::array<char, 4096> chunk;
    count = poll(&readable, 1, kPollMilliseconds) > 0 ? read(ends[0], chunk.data(), chunk.size()) : -1;
    text.append(chunk.data(), std::max<ssize_t>(count, 0));
  }
  close(ends[0]);
  if (stopped) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (stopped || signal == SIGINT || signal == SIGTERM) throw Interrupted();
  if (signal == SIGKILL)
    throw EnvironmentError("the engine was killed from outside, as when memory runs out");
  if (status != 0) return verdict_on_death(status);

  const json outcome = json::parse(text);
  if (outcome.contains("bad input")) throw BadInput(outcome["bad input"].get<std::string>());
  if (outcome.contains("environment")) throw EnvironmentError(outcome["environment"].get<std::string>());
  return outcome["verdict"];
}

}  // namespace native
}  // namespace diverge
