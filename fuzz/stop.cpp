#include "fuzz/stop.h"

#include <sys/resource.h>

#include <unistd.h>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace diverge {
namespace {

// Schedulers and `timeout` signal a process and then its group, which must not count as asking twice.
constexpr double kInsistSeconds = 3;
// Longer than a campaign takes to save its work. A computation that never looks up is ended then.
constexpr unsigned kPatienceSeconds = 10;

struct Request {
  std::atomic<int> signal = 0;
  std::atomic<double> time = 0;
};

// A signal handler has nowhere else to write.
Request& request() {
  static constinit Request request;
  return request;
}

void on_signal(int signal) {
  if (request().signal.exchange(signal) == 0) {
    request().time = clock_seconds();
    alarm(kPatienceSeconds);
  } else if (clock_seconds() > request().time + kInsistSeconds) {
    std::_Exit(128 + signal);
  }
}

void on_alarm(int /*signal*/) { std::_Exit(128 + request().signal); }

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  for (int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  action.sa_handler = on_alarm;
  sigaction(SIGALRM, &action, nullptr);
}

int stop_signal() { return request().signal; }

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void sleep_seconds(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

double cpu_seconds() {
  double total = 0;
  for (auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) total += time.tv_sec + time.tv_usec / 1e6;
  }
  return total;
}

}  // namespace diverge
