#include "tests/backends/cuda_shim.h"

#include <cblas.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstring>

#include "engine/backends/cpp/host_compiler.h"
#include "engine/core/text.h"

namespace diverge::backends {
namespace {

using compile::Region;
using cuda::Gemm;

// What a kernel sees of the grid. kShimSource declares the same.
struct Grid {
  unsigned thread, threads, block, blocks;
  void (*barrier)(void* scheduler);
  void* scheduler;
};

constexpr const char* kShimSource = R"(
#include <math.h>
#define __device__
#define __global__
#define __shared__ static
struct Grid { unsigned thread, threads, block, blocks; void (*barrier)(void*); void* scheduler; };
static const Grid* grid;
struct Dim { unsigned x; };
#define threadIdx (Dim{grid->thread})
#define blockDim (Dim{grid->threads})
#define blockIdx (Dim{grid->block})
#define gridDim (Dim{grid->blocks})
static void __syncthreads() { grid->barrier(grid->scheduler); }
static unsigned long long __shfl_down_sync(unsigned, unsigned long long value, int distance) {
  static unsigned long long slots[1024];
  slots[grid->thread] = value;
  __syncthreads();
  if (grid->thread % 32 + distance < 32) value = slots[grid->thread + distance];
  __syncthreads();
  return value;
}
template <class Words> void enter(void (*kernel)(Words), const Grid* given, const void* words) {
  grid = given;
  kernel(*static_cast<const Words*>(words));
}
)";

using Entry = void(const Grid* grid, const void* words);

class Scheduler {
 public:
  void launch(Entry* entry, const void* words, int blocks, int threads) {
    entry_ = entry;
    words_ = words;
    grid_ = {0, static_cast<unsigned>(threads), 0, static_cast<unsigned>(blocks), yield, this};
    if (fibers_.size() < threads) fibers_ = std::vector<Fiber>(threads);
    for (; grid_.block < grid_.blocks; ++grid_.block) run_block();
  }

 private:
  static constexpr size_t kStackBytes = 64 << 10;

  struct Fiber {
    ucontext_t context;
    std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  };

  static void yield(void* scheduler) {
    auto& self = *static_cast<Scheduler*>(scheduler);
    swapcontext(&self.fibers_[self.grid_.thread].context, &self.main_);
  }

  static void run_thread(Scheduler* self) {
    self->entry_(&self->grid_, self->words_);
    ++self->finished_;
  }

  void run_block() {
    for (unsigned thread = 0; thread < grid_.threads; ++thread) {
      ucontext_t& context = fibers_[thread].context;
      getcontext(&context);
      context.uc_stack = {.ss_sp = fibers_[thread].stack.get(), .ss_size = kStackBytes};
      context.uc_link = &main_;
      makecontext(&context, reinterpret_cast<void (*)()>(run_thread), 1, this);
    }
    for (finished_ = 0; finished_ == 0;) {
      // Odd blocks run their threads backwards, so that a missing barrier shows in one order or the other.
      for (unsigned i = 0; i < grid_.threads; ++i) {
        grid_.thread = grid_.block % 2 == 0 ? i : grid_.threads - 1 - i;
        swapcontext(&main_, &fibers_[grid_.thread].context);
      }
    }
    if (finished_ != grid_.threads)
      throw InternalError("shim: only some threads of a block reached a barrier");
  }

  Entry* entry_ = nullptr;
  const void* words_ = nullptr;
  Grid grid_{};
  ucontext_t main_{};
  std::vector<Fiber> fibers_;
  unsigned finished_ = 0;
};

class ShimCode final : public cuda::DeviceCode {
 public:
  ShimCode(SharedLibrary library, Scheduler& scheduler)
      : library_(std::move(library)), scheduler_(scheduler) {}

  void launch(const std::string& name, int blocks, int threads, std::span<const int64_t> words) override {
    if (blocks < 1 || threads < 1 || threads > 1024) throw InternalError("shim: an invalid launch");
    scheduler_.launch(library_.find<Entry>(("enter_" + name).c_str()), words.data(), blocks, threads);
  }

 private:
  SharedLibrary library_;
  Scheduler& scheduler_;
};

// The memory of one stored column-major matrix, as a flat copy.
Tensor copy_of(const Gemm& gemm, const Gemm::Matrix& matrix, int batch, int rows, int columns) {
  if (matrix.transposed) std::swap(rows, columns);
  if (matrix.leading < rows) throw InternalError("shim: a leading dimension is too small");
  const Tensor copy = allocate(gemm.dtype, {int64_t{matrix.leading} * (columns - 1) + rows});
  std::memcpy(copy.data(), matrix.data + batch * matrix.batch_stride * element_size(gemm.dtype),
              copy.storage->size);
  return copy;
}

class Shim final : public cuda::Device {
 public:
  explicit Shim(ShimLog& log) : log_(log) {}

  Region allocate(int64_t size) override {
    const auto bytes = std::make_shared<std::vector<std::byte>>(size + 1);
    return {bytes, bytes->data(), size};
  }
  void copy_in(const Region& to, const std::byte* from) override { std::copy_n(from, to.size, to.data); }
  void copy_out(std::byte* to, const Region& from) override { std::copy_n(from.data, from.size, to); }

  std::unique_ptr<cuda::DeviceCode> load(const std::string& source) override {
    log_.push_back(source);
    constexpr std::string_view kOpening = "extern \"C\" __global__ void ";
    std::string text = kShimSource + source;
    for (const std::string& line : split(source, '\n')) {
      if (!line.starts_with(kOpening)) continue;
      text +=
          fmt::format("extern \"C\" void enter_{0}(const Grid* g, const void* w) {{ enter({0}, g, w); }}\n",
                      line.substr(kOpening.size(), line.find('(') - kOpening.size()));
    }
    return std::make_unique<ShimCode>(compiler_.build(text), scheduler_);
  }

  void multiply(const Gemm& gemm) override {
    const CBLAS_TRANSPOSE op_a = gemm.a.transposed ? CblasTrans : CblasNoTrans;
    const CBLAS_TRANSPOSE op_b = gemm.b.transposed ? CblasTrans : CblasNoTrans;
    for (int batch = 0; batch < gemm.batch; ++batch) {
      const std::vector<double> a = read_doubles(copy_of(gemm, gemm.a, batch, gemm.m, gemm.k));
      const std::vector<double> b = read_doubles(copy_of(gemm, gemm.b, batch, gemm.k, gemm.n));
      const Tensor result = copy_of(gemm, gemm.c, batch, gemm.m, gemm.n);
      std::vector<double> c = read_doubles(result);
      cblas_dgemm(CblasColMajor, op_a, op_b, gemm.m, gemm.n, gemm.k, 1, a.data(), gemm.a.leading, b.data(),
                  gemm.b.leading, 0, c.data(), gemm.c.leading);
      write_doubles(result, c);
      std::memcpy(gemm.c.data + batch * gemm.c.batch_stride * element_size(gemm.dtype), result.data(),
                  result.storage->size);
    }
  }

 private:
  ShimLog& log_;
  HostCompiler compiler_{"c++", scratch_directory()};
  Scheduler scheduler_;
};

}  // namespace

std::unique_ptr<cuda::Device> make_shim(ShimLog& log) { return std::make_unique<Shim>(log); }

std::filesystem::path scratch_directory() {
  static const struct Directory {
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / fmt::format("diverge-kernels-{}", getpid());
    ~Directory() { std::filesystem::remove_all(path); }
  } kDirectory;
  return kDirectory.path;
}

}  // namespace diverge::backends
