// One Python process that answers requests, and the watch over it: a signal, an exit, a hang or runaway
// memory ends up in the reply. Time is measured in CPU seconds, so a loaded machine causes no false hang.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "oracles/torch/message.h"
#include "oracles/torch/process/system.h"

namespace diverge {

class Worker {
 public:
  // Takes over a child of ours that serves `socket`, and its private folder, where it prints to `log`.
  Worker(pid_t pid, Descriptor socket, std::string folder, std::function<bool()> should_stop);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Kills the process, and removes its folder.
  ~Worker();

  // As Runtime::run. A `descriptor` follows the request, for the handler to fetch.
  Reply ask(std::string_view handler, const nlohmann::json& request, double cpu_seconds, int descriptor = -1);

  // The same in parts, for a handler that asks something back.
  void begin(std::string_view handler, const nlohmann::json& request, int descriptor = -1);
  // Nothing once the handler has returned or the process has died, which `ending` then tells.
  std::optional<Message> next(double cpu_seconds, Reply& ending);
  void send(const nlohmann::json& message);

  bool alive() const { return pid_ != 0; }
  Usage usage() const { return usage_of(pid_); }

 private:
  // The next message, or the reason why there will be none; the process is then gone.
  std::variant<Message, Failure> receive(double cpu_seconds);
  std::optional<Message> take_buffered();
  bool has_ended() const;
  Failure cause_of_death();
  // Returns the wait status.
  int end();
  std::string take_log() const;

  pid_t pid_;
  Descriptor socket_;
  std::string folder_;
  std::function<bool()> should_stop_;
  std::string buffer_;
};

}  // namespace diverge
