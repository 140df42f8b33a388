#include "oracles/torch/decode.h"

#include <cstdlib>
#include <cstring>

#include "engine/core/error.h"

namespace diverge {
namespace {

using Json = nlohmann::json;

Role decode_role(const std::string& role) {
  if (role == "input") return Role::Input;
  if (role == "state") return Role::State;
  if (role == "mode") return Role::Mode;
  return role == "gradient" ? Role::Gradient : Role::Output;
}

FailureKind decode_kind(const std::string& kind) {
  if (kind == "limitation") return FailureKind::Limitation;
  if (kind == "crash") return FailureKind::Crash;
  return kind == "schema" ? FailureKind::Schema : FailureKind::Raised;
}

// Takes the elements off the front of `blob`. Elements that are the same on both sides may be omitted, and
// then read as zeros.
Tensor decode_tensor(const Json& record, std::string_view& blob) {
  const std::optional<DType> dtype = parse_dtype(record.at("dtype").get<std::string>());
  if (!dtype) throw InternalError("the worker sent an unknown dtype: {}", record.dump());
  // Made here, because a model's tensors may be larger than the engine allows its own to be.
  Tensor tensor{std::make_shared<Storage>(), *dtype, record.at("sizes").get<Sizes>()};
  tensor.strides.assign(tensor.sizes.size(), 1);
  for (int dim = tensor.rank() - 1; dim > 0; --dim)
    tensor.strides[dim - 1] = tensor.strides[dim] * std::max<int64_t>(tensor.sizes[dim], 1);
  if (record.contains("omitted")) return tensor;
  const auto size = static_cast<size_t>(tensor.numel() * element_size(*dtype));
  if (size > blob.size()) throw InternalError("the worker sent too few bytes for {}", record.dump());
  *tensor.storage = {std::make_unique_for_overwrite<std::byte[]>(size), static_cast<int64_t>(size)};
  if (size > 0) std::memcpy(tensor.data(), blob.data(), size);
  blob.remove_prefix(size);
  return tensor;
}

Observation decode_observation(const Json& record, std::string_view& blob) {
  Observation observation;
  observation.name = record.at("name").get<std::string>();
  observation.role = decode_role(record.at("role").get<std::string>());
  if (record.contains("dtype")) {
    observation.value = decode_tensor(record, blob);
    observation.strides = record.at("strides").get<Sizes>();
    observation.storage = record.at("storage").get<int>();
    observation.offset = record.at("offset").get<int64_t>();
    observation.requires_grad = record.at("requires_grad").get<bool>();
  } else if (record.contains("text")) {
    observation.text = record.at("text").get<std::string>();
  } else if (record.contains("bool")) {
    observation.value = record.at("bool").get<bool>();
  } else if (record.contains("int")) {
    observation.value = record.at("int").get<int64_t>();
  } else if (record.contains("float")) {
    observation.value = std::strtod(record.at("float").get<std::string>().c_str(), nullptr);
  }
  return observation;
}

Tensor with_strides(const Tensor& contiguous, const Sizes& strides) {
  Tensor result = allocate(contiguous.dtype, contiguous.sizes, strides);
  const int size = element_size(contiguous.dtype);
  const std::byte* source = contiguous.data();
  for (const int64_t offset : element_offsets(result)) {
    std::memcpy(result.data() + offset * size, source, static_cast<size_t>(size));
    source += size;
  }
  return result;
}

}  // namespace

Failure decode_failure(const Json& failure) {
  return {.kind = decode_kind(failure.value("kind", "")),
          .type = failure.value("type", ""),
          .message = failure.value("message", ""),
          .frame = failure.value("frame", ""),
          .log = failure.value("log", ""),
          .evidence = failure.value("evidence", "")};
}

StepTrace decode_step(const Message& message) {
  StepTrace step;
  if (message.head.contains("failure")) step.failure = decode_failure(message.head.at("failure"));
  if (!message.head.contains("observations")) return step;
  std::string_view blob = message.blob;
  for (const Json& record : message.head.at("observations")) {
    step.observations.push_back(decode_observation(record, blob));
  }
  return step;
}

std::vector<Value> decode_values(const Message& message) {
  std::vector<Value> values;
  for (Observation& observation : decode_step(message).observations) {
    if (auto* tensor = std::get_if<Tensor>(&observation.value)) {
      *tensor = with_strides(*tensor, observation.strides);
      tensor->requires_grad = observation.requires_grad;
    }
    values.push_back(std::move(observation.value));
  }
  return values;
}

}  // namespace diverge
