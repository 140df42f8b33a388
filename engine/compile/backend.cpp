#include "engine/compile/backend.h"

namespace diverge::compile {

Region Backend::allocate(int64_t size) {
  const auto storage = std::make_shared<Storage>(std::make_unique<std::byte[]>(size), size);
  return {storage, storage->bytes.get(), size};
}

Region Backend::upload(const Tensor& tensor) {
  return {tensor.storage, tensor.data(), tensor.storage->size - tensor.offset * element_size(tensor.dtype)};
}

Tensor Backend::download(const PlacedTensor& tensor) {
  const auto storage = std::static_pointer_cast<Storage>(tensor.region.owner);
  return {.storage = storage,
          .dtype = tensor.dtype,
          .sizes = tensor.sizes,
          .strides = tensor.strides,
          .offset = (tensor.region.data - storage->bytes.get()) / element_size(tensor.dtype)};
}

}  // namespace diverge::compile
