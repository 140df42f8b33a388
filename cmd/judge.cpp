#include "cmd/judge.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "cmd/script_report.h"
#include "oracles/judge/excuses.h"
#include "oracles/torch/script_check.h"

namespace diverge::cmd {
namespace {

using Lengths = std::array<uint64_t, 2>;  // of a frame's JSON and of its blob

// The process that started us. It is not ours to watch or to end.
class Parent final : public Peer {
 public:
  std::optional<Message> next() override {
    Lengths lengths{};
    receive(lengths.data(), sizeof lengths);
    std::string head(lengths[0], '\0'), blob(lengths[1], '\0');
    receive(head.data(), head.size());
    receive(blob.data(), blob.size());
    Message message{nlohmann::json::parse(head), std::move(blob)};
    return message.head.contains("end") ? std::nullopt : std::optional(std::move(message));
  }

  void say(const nlohmann::json& message) override {
    const std::string text = message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    const Lengths lengths = {text.size(), 0};
    // No signal is caught, so each is sent whole, or the next receive fails.
    send(STDIN_FILENO, lengths.data(), sizeof lengths, MSG_NOSIGNAL);
    send(STDIN_FILENO, text.data(), text.size(), MSG_NOSIGNAL);
  }

  bool has_died() const override { return false; }
  void rule_out_machine(const Failure& failure) const override { diverge::rule_out_machine(failure); }

 private:
  static void receive(void* data, size_t size) {
    for (size_t done = 0; done < size;) {
      const ssize_t count = recv(STDIN_FILENO, static_cast<char*>(data) + done, size - done, MSG_WAITALL);
      if (count <= 0)
        throw BadInput("`judge` serves diverge.check and pytest --diverge, and neither is there");
      done += count;
    }
  }
};

int run_judge(const Arguments& arguments) {
  Parent parent;
  const ScriptReport report = check_calls(parent, arguments.text("--python"), {.locates = true});
  nlohmann::json answer = json_of(report);
  answer["text"] = report_text(report, true);
  parent.say(answer);
  return kNothingToReport;
}

}  // namespace

Command judge_command() { return {.name = "judge", .run = run_judge}; }

}  // namespace diverge::cmd
