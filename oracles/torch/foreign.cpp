#include "oracles/torch/foreign.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "engine/ir/text_format.h"
#include "oracles/torch/decode.h"
#include "oracles/torch/runtime.h"

namespace diverge {
namespace {

using nlohmann::json;

// One message of python/diverge/samples: the call as a function's text, and its operands as observations.
std::optional<ForeignCall> decode_call(const Message& message) {
  if (!is_allowed_foreign(message.head.at("callee").get<std::string>())) return std::nullopt;
  ForeignCall call;
  call.op = message.head.at("op").get<std::string>();
  call.function = parse_program(message.head.at("text").get<std::string>(), call.op).function;
  for (const Value& operand : decode_values(message)) call.operands.push_back(std::get<Tensor>(operand));
  call.written = message.head.at("written").get<std::vector<bool>>();
  for (const json& spelling : message.head.at("dtypes")) {
    if (const std::optional<DType> dtype = parse_dtype(spelling.get<std::string>())) {
      call.dtypes = call.dtypes | DTypeSet{*dtype};
    }
  }
  return call;
}

// Nothing if the file is absent or damaged.
std::vector<Message> read_cache(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const json entries = json::from_cbor(file, true, false);
  std::vector<Message> messages;
  if (!entries.is_array()) return messages;
  for (const json& entry : entries) {
    if (!entry.is_object() || !entry.contains("head") || !entry.value("blob", json()).is_binary()) return {};
    const json::binary_t& blob = entry.at("blob").get_binary();
    messages.push_back({entry.at("head"), {blob.begin(), blob.end()}});
  }
  return messages;
}

// A cache that cannot be written only costs the next run some time.
void write_cache(const std::string& path, const std::vector<Message>& messages) {
  json entries = json::array();
  for (const Message& message : messages) {
    entries.push_back(
        {{"head", message.head}, {"blob", json::binary({message.blob.begin(), message.blob.end()})}});
  }
  const std::string partial = fmt::format("{}.{}", path, getpid());
  std::ofstream file(partial, std::ios::binary);
  json::to_cbor(entries, file);
  file.close();
  std::error_code ignored;
  if (file) std::filesystem::rename(partial, path, ignored);
  std::filesystem::remove(partial, ignored);
}

std::vector<Message> opinfo_messages(Runtime& runtime, std::string& note) {
  const std::string path = runtime.cache_directory() + "/foreign-calls.cbor";
  std::vector<Message> messages = read_cache(path);
  if (!messages.empty()) return messages;

  json native = json::array();
  for (const Op& op : catalog()) native.push_back(op.name);
  // Importing PyTorch's tests changes global settings, so the process must not be used again.
  Reply reply = runtime.run(Lane::Fresh, "samples.foreign.learn_from_opinfo", {{"native", native}});
  if (!reply.messages.empty() && reply.messages.front().head.contains("problem")) {
    note = fmt::format("only the catalog's ops are used, because PyTorch's OpInfo cannot be imported ({})",
                       reply.messages.front().head.at("problem").get<std::string>());
    return {};
  }
  if (reply.death) note = "PyTorch died on one of its own OpInfo samples, so some foreign ops are left out";
  if (!reply.death) write_cache(path, reply.messages);
  return std::move(reply.messages);
}

}  // namespace

std::vector<ForeignCall> learn_foreign_calls(Runtime& runtime, std::string& note) {
  std::vector<Message> messages = opinfo_messages(runtime, note);
  for (const std::string& name : runtime.preloaded_operators()) {
    const Reply reply = runtime.run(Lane::Eager, "samples.own_ops.learn",
                                    {{"name", name}, {"device", runtime.options().device}});
    const json first =
        reply.messages.empty() ? json{{"problem", "it kills the process"}} : reply.messages[0].head;
    if (!first.contains("problem")) {
      messages.insert(messages.end(), reply.messages.begin(), reply.messages.end());
      continue;
    }
    note += fmt::format(
        "{}no valid call of the preloaded op {} was found, so it is not tested: {}; call it in a function "
        "diverge_examples() of its module",
        note.empty() ? "" : "\n", name, first.at("problem").get<std::string>());
  }
  std::vector<ForeignCall> calls;
  for (const Message& message : messages) {
    if (std::optional<ForeignCall> call = decode_call(message)) calls.push_back(std::move(*call));
  }
  return calls;
}

}  // namespace diverge
