#include "engine/backends/cpp/cpp.h"

#include <sched.h>

#include <algorithm>
#include <thread>

#include "engine/backends/cpp/host_compiler.h"
#include "engine/backends/prelude/prelude.h"
#include "engine/backends/source/source_backend.h"

namespace diverge::backends::cpp {
namespace {

using compile::Combiner;
using Role = Kernel::Role;

// A thread takes some tens of microseconds to start, and about as long for this many cheap points. Threads
// are started for each launch, because a pool would not survive the forks that isolate crashes.
constexpr int64_t kPointsPerThread = 1 << 17;
// The partial results that a reduction keeps: several vectors, so that their merges overlap.
constexpr int64_t kLanes = 32;
// A loop that is known to be shorter is not worth the compiler's time to vectorize.
constexpr int64_t kShortLoop = 8;
constexpr int64_t kLargeBuffer = 1 << 20;  // in bytes

bool is_shorter(const symbolic::Expr& extent, int64_t limit) {
  return extent.is_constant() && extent.constant() < limit;
}

// Whether the function runs only [begin, end) of its outermost loop, so that threads can share it.
bool is_divisible(const Kernel& kernel) {
  return kernel.role != Role::Scatter && kernel.outer_loops > 0 &&
         !is_shorter(product(kernel.extents), 2 * kPointsPerThread);
}

void write_outer_loops(CodeWriter& out, const Printer& printer, int loop, const std::function<void()>& body) {
  const Kernel& kernel = printer.kernel();
  if (loop == kernel.outer_loops) return body();
  if (kernel.role == Role::Store && loop + 1 == kernel.outer_loops &&
      !is_shorter(kernel.extents[loop], kShortLoop)) {
    out.line("#pragma omp simd");
  }
  const bool is_shared = loop == 0 && is_divisible(kernel);
  out.block(
      fmt::format("for (i64 x{0} = {1}; x{0} < {2}; ++x{0}) {{", loop, is_shared ? "begin" : "0",
                  is_shared ? "end" : printer.index(kernel.extents[loop])),
      [&] { write_outer_loops(out, printer, loop + 1, body); }, "}");
}

void write_serial_row(CodeWriter& out, const Printer& printer) {
  const Kernel& kernel = printer.kernel();
  out.line("R::State state = R::identity();");
  write_loops(out, printer, kernel.outer_loops, static_cast<int>(kernel.extents.size()), [&] {
    printer.write_point(out);
    out.line("state = R::merge(state, {});", printer.lifted());
    if (kernel.role == Role::Scan) printer.write_result(out, "state");
  });
  if (kernel.role == Role::Reduce) printer.write_result(out, "state");
}

// The innermost loop goes in chunks, with a partial result for each position in a chunk.
void write_vector_row(CodeWriter& out, const Printer& printer) {
  const Kernel& kernel = printer.kernel();
  const int last = static_cast<int>(kernel.extents.size()) - 1;
  const std::string extent = printer.index(kernel.extents[last]);
  const auto write_lane = [&] {
    out.line("const i64 x{} = chunk + lane;", last);
    printer.write_point(out);
    out.line("partial[lane] = R::merge(partial[lane], {});", printer.lifted());
  };
  const auto write_chunk = [&] {
    // With a fixed number of lanes, the compiler unrolls their loop and has no remainder to handle.
    const symbolic::Expr& length = kernel.extents[last];
    const bool is_whole = length.is_constant() && length.constant() % kLanes == 0;
    out.line("const i64 lanes = {};",
             is_whole ? std::to_string(kLanes) : fmt::format("op_min({} - chunk, {}ll)", extent, kLanes));
    out.line("#pragma omp simd");
    out.block("for (i64 lane = 0; lane < lanes; ++lane) {", write_lane, "}");
  };
  out.line("R::State partial[{}];", kLanes);
  out.line("for (R::State& state : partial) state = R::identity();");
  write_loops(out, printer, kernel.outer_loops, last, [&] {
    out.block(fmt::format("for (i64 chunk = 0; chunk < {}; chunk += {}) {{", extent, kLanes), write_chunk,
              "}");
  });
  out.line("R::State state = R::identity();");
  out.line("for (const R::State& part : partial) state = R::merge(state, part);");
  printer.write_result(out, "state");
}

bool has_vector_rows(const Kernel& kernel) {
  return kernel.role == Role::Reduce && kernel.outer_loops < kernel.extents.size() &&
         !is_shorter(kernel.extents.back(), kLanes) && kernel.combiner != Combiner::ArgMin &&
         kernel.combiner != Combiner::ArgMax;
}

int available_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

class HostBinary final : public Binary {
 public:
  HostBinary(SharedLibrary library, int threads) : library_(std::move(library)), threads_(threads) {}

  void launch(const std::string& name, const Kernel& kernel, const Sizes& extents,
              std::span<const int64_t> words) override {
    const auto function = library_.find<void(const int64_t*, int64_t, int64_t)>(name.c_str());
    const int64_t rows = extents.empty() ? 1 : extents.front();
    int64_t parts = std::min({count_elements(extents) / kPointsPerThread, rows, int64_t{threads_}});
    if (parts < 2 || !is_divisible(kernel)) parts = 1;
    std::vector<std::jthread> helpers;
    for (int64_t part = 1; part < parts; ++part) {
      helpers.emplace_back(function, words.data(), rows * part / parts, rows * (part + 1) / parts);
    }
    function(words.data(), 0, rows / parts);
  }

 private:
  SharedLibrary library_;
  int threads_;
};

class CppBackend final : public SourceBackend {
 public:
  explicit CppBackend(const Options& options)
      : SourceBackend(options.speller),
        compiler_(options.compiler,
                  options.cache_directory.empty() ? default_cache_directory() : options.cache_directory),
        threads_(options.threads > 0 ? options.threads : available_cpus()) {}

  // Clearing a large buffer costs as much as the kernel that then writes all of it. Small ones are cleared,
  // so that a fault which leaves a gap gives the same result in every run.
  compile::Region allocate(int64_t size) override {
    if (size < kLargeBuffer) return Backend::allocate(size);
    const auto storage = std::make_shared<Storage>(std::make_unique_for_overwrite<std::byte[]>(size), size);
    return {storage, storage->bytes.get(), size};
  }

 private:
  std::string signature(const std::string& name, const Printer& /*printer*/) const override {
    return fmt::format("extern \"C\" void {}(const i64* words, i64 begin, i64 end)", name);
  }

  void write_function(CodeWriter& out, const Printer& printer) const override {
    const Kernel& kernel = printer.kernel();
    printer.write_arguments(out);
    write_outer_loops(out, printer, 0, [&] {
      if (kernel.role == Role::Store || kernel.role == Role::Scatter) return printer.write_point(out);
      has_vector_rows(kernel) ? write_vector_row(out, printer) : write_serial_row(out, printer);
    });
  }

  std::unique_ptr<Binary> build(const std::string& functions, bool is_batch) override {
    const std::string source = cpp_prelude() + functions;
    return std::make_unique<HostBinary>(is_batch ? compiler_.build(source) : compiler_.build_cached(source),
                                        threads_);
  }

  HostCompiler compiler_;
  int threads_;
};

}  // namespace

std::unique_ptr<compile::Backend> make_backend(const Options& options) {
  return std::make_unique<CppBackend>(options);
}

}  // namespace diverge::backends::cpp
