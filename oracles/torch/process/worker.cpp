#include "oracles/torch/process/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include "engine/core/text.h"
#include "oracles/likeness.h"
#include "oracles/target.h"
#include "oracles/torch/process/machine.h"
#include "oracles/torch/process/scratch.h"

namespace diverge {
namespace {

using nlohmann::json;
using Lengths = std::array<uint64_t, 2>;  // of a frame's JSON and of its blob

constexpr int kPollMilliseconds = 100;
constexpr off_t kLogBytes = 24576;

// Tells a process that is stuck from one that is merely slow, during one wait for a message.
class Watchdog {
 public:
  Watchdog(pid_t pid, double limit) : pid_(pid), limit_(limit) {}

  std::optional<Failure> check() {
    // Listing the processes costs a millisecond, and most messages come sooner than the first look.
    const Clock::time_point now = Clock::now();
    if (now - last_look_ < std::chrono::seconds(1)) return std::nullopt;
    last_look_ = now;
    const Usage usage = usage_of_tree(pid_);
    if (!first_cpu_) first_cpu_ = usage.cpu_seconds;
    // Counting looks, not seconds, forgives the time that we ourselves were suspended.
    idle_looks_ = usage.cpu_seconds > last_cpu_ ? 0 : idle_looks_ + 1;
    last_cpu_ = usage.cpu_seconds;
    ++looks_;

    if (usage.resident_bytes > memory_allowance())
      return Failure{.kind = FailureKind::Crash, .type = std::string(kOutOfMemory)};
    if (last_cpu_ - *first_cpu_ < limit_ && idle_looks_ < limit_ && looks_ < limit_ * kWallFactor) {
      return std::nullopt;
    }
    return Failure{.kind = FailureKind::Hang, .type = "Timeout", .message = "no answer in time"};
  }

 private:
  using Clock = std::chrono::steady_clock;
  // For a process that polls, and so is neither busy nor asleep.
  static constexpr double kWallFactor = 30;

  pid_t pid_;
  double limit_;
  Clock::time_point last_look_ = Clock::now();
  std::optional<double> first_cpu_;
  double last_cpu_ = 0;
  int idle_looks_ = 0;
  int looks_ = 0;
};

std::string signal_name(int number) {
  constexpr std::array<std::pair<int, const char*>, 8> kNames = {{{SIGSEGV, "SIGSEGV"},
                                                                  {SIGABRT, "SIGABRT"},
                                                                  {SIGFPE, "SIGFPE"},
                                                                  {SIGBUS, "SIGBUS"},
                                                                  {SIGILL, "SIGILL"},
                                                                  {SIGTRAP, "SIGTRAP"},
                                                                  {SIGTERM, "SIGTERM"},
                                                                  {SIGKILL, "SIGKILL"}}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return fmt::format("signal {}", number);
}

Failure crash(int status) {
  return {.kind = FailureKind::Crash,
          .type = WIFSIGNALED(status) ? signal_name(WTERMSIG(status))
                                      : fmt::format("exit status {}", WEXITSTATUS(status))};
}

// The innermost frame inside PyTorch in the stack that Python's faulthandler printed, as "file.py:function".
std::string innermost_frame(const std::string& log) {
  constexpr std::string_view kPackage = "/torch/";
  const size_t stack = log.rfind("Stack (most recent call first)");
  if (stack == std::string::npos) return "";
  for (const std::string& line : split(std::string_view(log).substr(stack), '\n')) {
    const size_t package = line.rfind(kPackage);
    const size_t quote = line.rfind("\", line ");
    const size_t function = line.rfind(" in ");
    if (package == std::string::npos || quote == std::string::npos || function == std::string::npos) continue;
    const std::string file = line.substr(package + kPackage.size(), quote - package - kPackage.size());
    if (file != "_ops.py") return file + ":" + line.substr(function + 4);  // every op passes through that one
  }
  return "";
}

// The innermost frame of a process that is stuck is a matter of chance, but the library that it is in is not.
std::string place_of_hang(const std::string& log) {
  const auto passes = [&](std::string_view path) { return log.find(path) != std::string::npos; };
  return passes("sympy/") || passes("/symbolic_shapes.py\", line ") ? std::string(kInSymbolicSizes) : "";
}

void send_descriptor(int socket, int descriptor) {
  char byte = 0;
  iovec data{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

}  // namespace

Worker::Worker(pid_t pid, Descriptor socket, std::string folder, std::function<bool()> should_stop)
    : pid_(pid),
      socket_(std::move(socket)),
      folder_(std::move(folder)),
      should_stop_(std::move(should_stop)) {}

Worker::~Worker() {
  if (alive()) end();
  remove_folder(folder_);
}

Reply Worker::ask(std::string_view handler, const json& request, double cpu_seconds, int descriptor) {
  begin(handler, request, descriptor);
  Reply reply;
  while (std::optional<Message> message = next(cpu_seconds, reply))
    reply.messages.push_back(std::move(*message));
  return reply;
}

void Worker::begin(std::string_view handler, const json& request, int descriptor) {
  send({{"handler", handler}, {"request", request}});
  if (descriptor >= 0) send_descriptor(socket_.get(), descriptor);
}

std::optional<Message> Worker::next(double cpu_seconds, Reply& ending) {
  auto received = receive(cpu_seconds);
  if (auto* failure = std::get_if<Failure>(&received)) {
    ending.log = failure->log = take_log();
    failure->frame =
        failure->kind == FailureKind::Hang ? place_of_hang(ending.log) : innermost_frame(ending.log);
    ending.death = std::move(*failure);
    return std::nullopt;
  }
  auto& message = std::get<Message>(received);
  if (!message.head.contains("end")) return std::move(message);
  ending.log = take_log();
  if (message.head["end"] == "done") return std::nullopt;
  const std::string text = message.head["message"];
  if (message.head["end"] == "bad-request") throw BadInput(text);
  throw WorkerFault(text);
}

// A failure to send means that the process is gone, which `receive` then reports.
void Worker::send(const json& message) {
  const std::string text = message.dump(-1, ' ', false, json::error_handler_t::replace);
  const Lengths lengths = {text.size(), 0};
  const std::string frame = std::string(reinterpret_cast<const char*>(lengths.data()), sizeof lengths) + text;
  for (size_t sent = 0; sent < frame.size();) {
    const ssize_t count = ::send(socket_.get(), frame.data() + sent, frame.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

std::variant<Message, Failure> Worker::receive(double cpu_seconds) {
  Watchdog watchdog(pid_, cpu_seconds);
  while (true) {
    if (auto message = take_buffered()) return std::move(*message);
    if (should_stop_ && should_stop_()) {
      end();
      throw Interrupted();
    }
    // Asked before polling, so that nothing that it sent before it ended is missed. The socket alone does
    // not tell: a process that it forked may hold the other end open.
    const bool ended = has_ended();
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    const int ready = poll(&readable, 1, ended ? 0 : kPollMilliseconds);
    if (ready > 0) {
      std::array<char, 65536> chunk;
      const ssize_t count = read(socket_.get(), chunk.data(), chunk.size());
      if (count > 0) {
        buffer_.append(chunk.data(), count);
        continue;
      }
      if (!ended) usleep(1000);  // it has closed the socket, and is about to end
    }
    if (ended && ready >= 0) return cause_of_death();
    if (auto failure = watchdog.check()) {
      kill(pid_, SIGUSR1);  // asks for its stack
      usleep(kPollMilliseconds * 1000);
      end();
      return std::move(*failure);
    }
  }
}

Failure Worker::cause_of_death() {
  const int status = end();
  // A batch system that ends our job signals all its processes, and may reach the worker before us.
  if (should_stop_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) {
    usleep(3 * kPollMilliseconds * 1000);
    if (should_stop_()) throw Interrupted();
  }
  return crash(status);
}

std::optional<Message> Worker::take_buffered() {
  Lengths lengths{};
  if (buffer_.size() < sizeof lengths) return std::nullopt;
  std::memcpy(lengths.data(), buffer_.data(), sizeof lengths);
  const size_t blob_start = sizeof lengths + lengths[0];
  if (buffer_.size() < blob_start + lengths[1]) return std::nullopt;
  Message message{json::parse(std::string_view(buffer_).substr(sizeof lengths, lengths[0])),
                  buffer_.substr(blob_start, lengths[1])};
  buffer_.erase(0, blob_start + lengths[1]);
  return message;
}

bool Worker::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int Worker::end() { return end_tree(std::exchange(pid_, 0)); }

std::string Worker::take_log() const {
  const Descriptor file(open((folder_ + "/log").c_str(), O_RDWR | O_CLOEXEC));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size <= 0) return "";
  std::string text(std::min(size, kLogBytes), '\0');
  const auto wanted = static_cast<off_t>(text.size());
  if (pread(file.get(), text.data(), wanted, size - wanted) != wanted || ftruncate(file.get(), 0) != 0)
    return "";
  return text;
}

}  // namespace diverge
