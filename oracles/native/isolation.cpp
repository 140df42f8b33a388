#include "oracles/native/isolation.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "oracles/target.h"

namespace diverge::native {
namespace {

// CPU time rather than wall time, so that a loaded machine causes no false hang.
constexpr rlim_t kHangSeconds = 60;
constexpr int kPollMilliseconds = 100;

[[noreturn]] void run_child(const std::function<void()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit cpu{kHangSeconds, kHangSeconds + 1};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CPU, &cpu);
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    work();
  } catch (const std::exception&) {
    _exit(0);  // the parent repeats the work, and so meets the same exception
  }
  _exit(0);
}

}  // namespace

std::optional<Failure> try_in_child(const std::function<void()>& work,
                                    const std::function<bool()>& should_stop) {
  // The child holds the pipe's other end, so the parent can wait for its exit with a timeout.
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw EnvironmentError("cannot start a process: {}", std::strerror(errno));
  if (child == 0) run_child(work);
  close(ends[1]);
  pollfd exit_notice{ends[0], POLLIN, 0};
  bool stopped = false;
  while (!stopped && poll(&exit_notice, 1, kPollMilliseconds) <= 0) stopped = should_stop && should_stop();
  close(ends[0]);
  if (stopped) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return std::nullopt;
  if (stopped || (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM)))
    throw Interrupted();
  if (!WIFSIGNALED(status))
    return Failure{FailureKind::Crash, "exit",
                   fmt::format("the engine exited with status {}", WEXITSTATUS(status))};
  if (WTERMSIG(status) == SIGXCPU)
    return Failure{FailureKind::Hang, "timeout", fmt::format("no answer in {} CPU-seconds", kHangSeconds)};
  return Failure{FailureKind::Crash, "signal", strsignal(WTERMSIG(status))};
}

}  // namespace diverge::native
