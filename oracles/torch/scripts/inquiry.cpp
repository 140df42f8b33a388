#include "oracles/torch/scripts/inquiry.h"

namespace diverge {

using nlohmann::json;

Place decode_place(const json& place) {
  Place decoded{.op = place.value("op", ""), .file = place.value("file", ""), .line = place.value("line", 0)};
  if (place.value("module", json()).is_string()) decoded.module = place.at("module");
  if (place.value("class", json()).is_string()) decoded.module_class = place.at("class");
  return decoded;
}

const std::vector<RecordedOp>& Inquiry::ops() {
  if (ops_) return *ops_;
  std::vector<RecordedOp>& ops = ops_.emplace();
  const std::optional<Message> answer = ask("ops", json::object());
  if (!answer) return ops;
  whole_ = decode_place(answer->head.at("whole"));
  backend_ = answer->head.at("backend");
  for (const json& op : answer->head.at("ops")) {
    ops.push_back({decode_place(op), op.at("layer"), op.at("signature"), op.at("family"), op.at("size"),
                   op.at("is_half"), op.at("is_view")});
  }
  return ops;
}

std::vector<RecordedLayer> Inquiry::layers() {
  std::vector<RecordedLayer> layers;
  if (const std::optional<Message> answer = ask("layers", json::object())) {
    for (const json& layer : answer->head.at("layers"))
      layers.push_back({decode_place(layer), layer.at("parent")});
  }
  return layers;
}

std::optional<JudgedStep> Inquiry::judge(const json& trial) {
  constexpr size_t kShallow = 4;
  const json& part = trial.at("part");
  const bool is_deep = is_heavy_ && (!part.contains("ops") || part.at("ops").size() > kShallow);
  std::optional<Message> first = ask("try", trial);
  if (!first) return std::nullopt;
  return judge_step(peer_, std::move(*first),
                    {.is_heavy = is_heavy_,
                     .is_deep = is_deep,
                     .seeks_agreement = is_deep && trial.contains("remedy"),
                     .measures = true});
}

std::vector<Distance> Inquiry::measure(const json& trial) {
  const std::optional<Message> answer = ask("distances", trial);
  return answer ? decode_distances(answer->head.at("distances")) : std::vector<Distance>();
}

std::optional<Message> Inquiry::script(const json& trial) { return ask("script", trial); }

std::optional<Message> Inquiry::ask(const char* what, json request) {
  request["ask"] = what;
  request.emplace("backward", is_backward_);
  peer_.say(request);
  std::optional<Message> answer = peer_.next();
  if (answer && answer->head.contains("trouble")) return std::nullopt;
  return answer;
}

}  // namespace diverge
