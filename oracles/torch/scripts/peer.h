// The Python process whose compiled calls are judged: a worker of ours, or the user's own.
#pragma once

#include "oracles/torch/message.h"

namespace diverge {

class Peer {
 public:
  virtual ~Peer() = default;

  // Nothing once it has finished or died.
  virtual std::optional<Message> next() = 0;
  virtual void say(const nlohmann::json& message) = 0;
  virtual bool has_died() const = 0;
  // Throws EnvironmentError if the machine could be why the step failed.
  virtual void rule_out_machine(const Failure& failure) const = 0;
};

}  // namespace diverge
