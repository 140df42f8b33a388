// What travels between us and a worker process. python/diverge/channel.py is the other end.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/error.h"
#include "oracles/trace.h"

namespace diverge {

struct Message {
  nlohmann::json head;
  std::string blob;  // bulk bytes, such as the elements of tensors
};

// An exception escaped from a worker's handler. The text is its traceback.
struct WorkerFault : EnvironmentError {
  using EnvironmentError::EnvironmentError;
};

// Everything that a worker said in answer to one request.
struct Reply {
  std::vector<Message> messages;
  std::optional<Failure> death;  // a Crash or a Hang, if the process ended before the handler returned
  std::string log;               // the end of what it printed meanwhile
};

}  // namespace diverge
