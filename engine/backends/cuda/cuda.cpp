#include "engine/backends/cuda/cuda.h"

#include <algorithm>

#include "engine/backends/prelude/prelude.h"
#include "engine/backends/source/source_backend.h"

namespace diverge::backends::cuda {
namespace {

using compile::PlacedTensor;
using compile::Region;
using Role = Kernel::Role;

// As in prelude/blocks.inc.
constexpr int kWarp = 32;
constexpr int kMaxThreads = 128;
// Enough to fill any GPU. Kernels stride over what is beyond it.
constexpr int64_t kMaxBlocks = 4096;

// The loops [first, end), as one run of points.
struct Nest {
  const Printer& printer;
  int first;
  int end;

  std::string points() const {
    return printer.index(product(std::span(printer.kernel().extents).subspan(first, end - first)));
  }

  // Declares the loop variables of the point that `flat` counts.
  void write_variables(CodeWriter& out, std::string flat) const {
    for (int loop = end - 1; loop > first; --loop) {
      const std::string extent = printer.index(printer.kernel().extents[loop]);
      out.line("const i64 x{} = {} % {};", loop, flat, extent);
      flat += " / " + extent;
    }
    if (first < end) out.line("const i64 x{} = {};", first, flat);
  }

  void write_strided_loop(CodeWriter& out, const char* flat, const char* start, const char* step,
                          const std::function<void()>& body) const {
    const auto write_iteration = [&] {
      write_variables(out, flat);
      body();
    };
    out.block(fmt::format("for (i64 {0} = {1}; {0} < {2}; {0} += {3}) {{", flat, start, points(), step),
              write_iteration, "}");
  }
};

void write_reduction(CodeWriter& out, const Nest& inner) {
  out.line("R::State state = R::identity();");
  inner.write_strided_loop(out, "point", "threadIdx.x", "blockDim.x", [&] {
    inner.printer.write_point(out);
    out.line("state = R::merge(state, {});", inner.printer.lifted());
  });
  out.line("state = reduce_block<R>(state);");
  out.block("if (threadIdx.x == 0) {", [&] { inner.printer.write_result(out, "state"); }, "}");
}

// Threads past the end of the row take part with the identity, because every thread must reach the barriers.
void write_scan(CodeWriter& out, const Nest& inner) {
  const std::string if_inside = fmt::format("if (point < {}) {{", inner.points());
  const auto write_value = [&] {
    inner.printer.write_point(out);
    out.line("state = {};", inner.printer.lifted());
  };
  const auto write_chunk = [&] {
    out.line("const i64 point = chunk + threadIdx.x;");
    inner.write_variables(out, "point");
    out.line("R::State state = R::identity();");
    out.block(if_inside, write_value, "}");
    out.line("state = scan_block<R>(state, carry);");
    out.block(if_inside, [&] { inner.printer.write_result(out, "state"); }, "}");
  };
  out.line("R::State carry = R::identity();");
  out.block(fmt::format("for (i64 chunk = 0; chunk < {}; chunk += blockDim.x) {{", inner.points()),
            write_chunk, "}");
}

// A Store has a thread for each point, and a Reduce or a Scan a block for each row. A Scatter has one thread,
// which keeps its order, and so its result.
class DeviceBinary final : public Binary {
 public:
  explicit DeviceBinary(std::unique_ptr<DeviceCode> code) : code_(std::move(code)) {}

  void launch(const std::string& name, const Kernel& kernel, const Sizes& extents,
              std::span<const int64_t> words) override {
    if (kernel.role == Role::Scatter) return code_->launch(name, 1, 1, words);
    const int64_t rows = count_elements({extents.begin(), extents.begin() + kernel.outer_loops});
    const bool is_store = kernel.role == Role::Store;
    const int64_t width = is_store ? rows : count_elements(extents) / rows;
    const int threads = width <= kWarp ? kWarp : kMaxThreads;
    const int64_t blocks = is_store ? (rows + threads - 1) / threads : rows;
    code_->launch(name, static_cast<int>(std::min(blocks, kMaxBlocks)), threads, words);
  }

 private:
  std::unique_ptr<DeviceCode> code_;
};

// A base class, so that the device outlives the code that SourceBackend keeps.
struct DeviceOwner {
  std::unique_ptr<Device> device;
};

class CudaBackend final : private DeviceOwner, public SourceBackend {
 public:
  CudaBackend(std::unique_ptr<Device> gpu, Speller speller)
      : DeviceOwner{std::move(gpu)}, SourceBackend(speller) {}

  Region allocate(int64_t size) override { return device->allocate(size); }

  Region upload(const Tensor& tensor) override {
    const Region host = Backend::upload(tensor);
    Region region = device->allocate(host.size);
    device->copy_in(region, host.data);
    return region;
  }

  Tensor download(const PlacedTensor& tensor) override {
    const Region host = Backend::allocate(tensor.region.size);
    device->copy_out(host.data, tensor.region);
    return Backend::download({host, tensor.dtype, tensor.sizes, tensor.strides});
  }

  std::optional<Region> try_call(const Node& call, std::span<const PlacedTensor> operands) override {
    if (call.op == nullptr || (call.op->name != "mm" && call.op->name != "bmm")) return std::nullopt;
    const PlacedTensor& left = operands[call.args[0].ref().id];
    const PlacedTensor& right = operands[call.args[1].ref().id];
    if (!is_float(left.dtype)) return std::nullopt;
    Sizes sizes = left.sizes;
    sizes.back() = right.sizes.back();
    const int64_t bytes = count_elements(sizes) * element_size(left.dtype);
    if (bytes == 0 || left.sizes.back() == 0) return allocate(bytes);
    std::optional<Gemm> gemm = as_gemm(left, right);
    if (!gemm) return std::nullopt;
    Region result = allocate(bytes);
    gemm->c.data = result.data;
    device->multiply(*gemm);
    return result;
  }

 private:
  std::string signature(const std::string& name, const Printer& printer) const override {
    return fmt::format("extern \"C\" __global__ void {}(const Words<{}> arguments)", name, printer.words());
  }

  void write_function(CodeWriter& out, const Printer& printer) const override {
    const Kernel& kernel = printer.kernel();
    const Nest outer{printer, 0, kernel.outer_loops};
    const Nest inner{printer, kernel.outer_loops, static_cast<int>(kernel.extents.size())};
    const auto write_point = [&] { printer.write_point(out); };
    out.line("const i64* const words = arguments.word;");
    printer.write_arguments(out);
    if (kernel.role == Role::Scatter) {
      write_loops(out, printer, 0, kernel.outer_loops, write_point);
    } else if (kernel.role == Role::Store) {
      outer.write_strided_loop(out, "point", "i64(blockIdx.x) * blockDim.x + threadIdx.x",
                               "i64(gridDim.x) * blockDim.x", write_point);
    } else {
      outer.write_strided_loop(out, "row", "blockIdx.x", "gridDim.x", [&] {
        kernel.role == Role::Reduce ? write_reduction(out, inner) : write_scan(out, inner);
      });
    }
  }

  std::unique_ptr<Binary> build(const std::string& functions, bool /*is_batch*/) override {
    return std::make_unique<DeviceBinary>(device->load(cuda_prelude() + functions));
  }
};

}  // namespace

std::unique_ptr<compile::Backend> make_backend(std::unique_ptr<Device> device, Speller speller) {
  return std::make_unique<CudaBackend>(std::move(device), speller);
}

}  // namespace diverge::backends::cuda
