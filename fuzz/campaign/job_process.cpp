#include "fuzz/campaign/job_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "fuzz/stop.h"

namespace diverge {
namespace {

// The statuses that a job exits with, apart from 0. They keep clear of 1, which is the sanitizers'.
constexpr int kBadInput = 72;
constexpr int kEnvironment = 73;
constexpr int kUnexpected = 74;

int run_and_report(JobSlot& slot, const std::function<void()>& body) {
  try {
    body();
    return 0;
  } catch (const Interrupted&) {
    return 0;
  } catch (const std::exception& error) {
    slot.error.set(error.what());
    if (dynamic_cast<const EnvironmentError*>(&error)) return kEnvironment;
    return dynamic_cast<const BadInput*>(&error) && slot.activity == Activity::Starting ? kBadInput
                                                                                        : kUnexpected;
  }
}

double cpu_time_of(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return time.tv_sec + time.tv_nsec / 1e9;
}

}  // namespace

JobProcess::JobProcess(JobSlot& slot, const std::function<void()>& body) : slot_(slot) {
  const pid_t parent = getpid();
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) throw EnvironmentError("cannot start a job: {}", std::strerror(errno));
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before that took effect.
  _exit(getppid() == parent ? run_and_report(slot, body) : 0);
}

JobProcess::~JobProcess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<JobProcess::Ending> JobProcess::poll() {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  if (WIFSIGNALED(status)) return Ending{true, hung_ ? "a hang" : strsignal(WTERMSIG(status))};
  switch (WEXITSTATUS(status)) {
    case 0: return Ending{};
    case kBadInput: throw BadInput(slot_.error.get());
    case kEnvironment: throw EnvironmentError(slot_.error.get());
    case kUnexpected: return Ending{true, slot_.error.get()};
    default: return Ending{true, fmt::format("exit status {}", WEXITSTATUS(status))};
  }
}

void JobProcess::kill_if_hung(double seconds) {
  const double used = cpu_time_of(pid_);
  if (heartbeat_ != slot_.heartbeat) {
    heartbeat_ = slot_.heartbeat;
    cpu_at_heartbeat_ = used;
  } else if (used > cpu_at_heartbeat_ + seconds && slot_.activity != Activity::Starting) {
    hung_ = true;
    kill(pid_, SIGKILL);
  }
}

OrphanReaper::OrphanReaper() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

OrphanReaper::~OrphanReaper() {
  const double give_up = clock_seconds() + 1;
  for (pid_t child = 0; child >= 0 && clock_seconds() < give_up;) {
    child = waitpid(-1, nullptr, WNOHANG);
    if (child == 0) sleep_seconds(0.01);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace diverge
