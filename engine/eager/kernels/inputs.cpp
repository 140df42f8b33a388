// Ops that make and annotate a call's inputs. Random data is bit for bit that of PyTorch's CPU generator,
// which is a 32-bit Mersenne twister.
#include <array>
#include <numeric>

#include "engine/eager/kernel.h"

namespace diverge::eager {
namespace {

// The numbers of std::mt19937, which prepares 624 at a time, where most inputs need a dozen.
class Twister {
 public:
  explicit Twister(const Arg& seed) { state_[0] = static_cast<uint32_t>(seed.integer()); }

  uint32_t operator()() {
    for (; seeded_ < kWords && seeded_ <= next_ + kReach; ++seeded_)
      state_[seeded_] = 1812433253U * (state_[seeded_ - 1] ^ (state_[seeded_ - 1] >> 30)) + seeded_;
    const uint32_t joined = (state_[next_] & 0x80000000U) | (state_[(next_ + 1) % kWords] & 0x7fffffffU);
    uint32_t word = state_[(next_ + kReach) % kWords] ^ (joined >> 1) ^ ((joined & 1) != 0 ? 0x9908b0dfU : 0);
    state_[next_] = word;
    next_ = (next_ + 1) % kWords;
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c5680U;
    word ^= (word << 15) & 0xefc60000U;
    return word ^ (word >> 18);
  }

 private:
  static constexpr uint32_t kWords = 624;
  static constexpr uint32_t kReach = 397;

  std::array<uint32_t, kWords> state_;
  uint32_t seeded_ = 1;
  uint32_t next_ = 0;
};

// As torch.randint, which draws one word for each element while the range is small.
Sizes random_integers(const Call& call, int64_t count, int64_t low, int64_t high, const Arg& seed) {
  call.require(low < high, "the range is empty");
  const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  if (range >= 1U << 28) throw Unsupported("{}: the range must be below 2^28", call.op().name);
  Twister generator(seed);
  Sizes values(count);
  for (int64_t& value : values) value = low + static_cast<int64_t>(generator() % range);
  return values;
}

// A tensor whose element i is values[picks[i]].
Tensor picked_values(const Call& call, const Sizes& picks) {
  const Args& values = call[2].list();
  return with_real_type(real_type(call.result_type()), [&]<class T>(T) {
    std::vector<T> elements;
    elements.reserve(picks.size());
    for (int64_t pick : picks) {
      const Arg& value = values[pick];
      elements.push_back(value.is<int64_t>() ? static_cast<T>(value.integer())
                                             : scalar_as<T>(value, real_type(call.result_type())));
    }
    return make_tensor(call.result_type(), call[0].integers(), elements);
  });
}

Tensor listed(const Call& call) {
  call.require(count_elements(call[0].integers()) == call[2].list().size(),
               "there must be one value for each element");
  Sizes picks(call[2].list().size());
  std::iota(picks.begin(), picks.end(), 0);
  return picked_values(call, picks);
}

Tensor choice(const Call& call) {
  const auto options = static_cast<int64_t>(call[2].list().size());
  return picked_values(call, random_integers(call, count_elements(call[0].integers()), 0, options, call[3]));
}

Tensor uniform(const Call& call) {
  const Sizes sizes = call[0].integers();
  const auto low = static_cast<float>(call[2].number());
  const auto width = static_cast<float>(call[3].number() - call[2].number());
  Twister generator(call[4]);
  std::vector<double> values(count_elements(sizes));
  for (double& value : values) value = static_cast<float>(generator() & 0xffffffU) * 0x1p-24F * width + low;
  return make_tensor(call.result_type(), sizes, values);
}

Tensor integers(const Call& call) {
  const Sizes sizes = call[0].integers();
  return make_tensor(
      call.result_type(), sizes,
      random_integers(call, count_elements(sizes), call[2].integer(), call[3].integer(), call[4]));
}

Tensor pair(const Call& call) {
  const Tensor& a = call.tensor(0);
  const Tensor& b = call.tensor(1);
  if (a.twin || b.twin) throw Unsupported("the engine has no pairs of pairs");
  call.require(a.sizes == b.sizes && a.strides == b.strides && a.offset == b.offset,
               "the components must have equal sizes, strides and offsets");
  Tensor result = restrided(a, a.sizes, a.strides, a.offset);
  result.twin = std::make_shared<const Tensor>(restrided(b, b.sizes, b.strides, b.offset));
  return result;
}

Tensor requires_grad(const Call& call) {
  Tensor leaf = call.tensor(0);
  leaf.requires_grad = true;
  return leaf;
}

template <Mark kMark>
Tensor marked(const Call& call) {
  Tensor result = call.tensor(0);
  result.marks.resize(result.rank());
  if (result.rank() > 0) result.marks[call.dim(1)] = kMark;
  return result;
}

}  // namespace

void add_input_kernels(KernelTable& table) {
  table.add("tensor", listed);
  table.add("choice", choice);
  table.add("uniform", uniform);
  table.add("integers", integers);
  table.add("zero_tensor",
            [](const Call& call) { return zero_tensor(call.result_type(), call[0].integers()); });
  table.add("pair", pair);
  table.add("requires_grad", requires_grad);
  table.add("mark_static", marked<Mark::Static>);
  table.add("maybe_mark_dynamic", marked<Mark::MaybeDynamic>);
  table.add("mark_dynamic", marked<Mark::Dynamic>);
  table.add("mark_unbacked", marked<Mark::Unbacked>);
}

}  // namespace diverge::eager
