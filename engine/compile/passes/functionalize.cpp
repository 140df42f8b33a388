// A storage's contents are a 1-d value. A write makes new contents and leaves every other value on the
// storage stale; a stale value is read again from the contents, by its strides, when it is next used. No
// chain of views has to be inverted, so as_strided, dtype views and overlapping inputs need nothing special.
#include <algorithm>

#include "engine/compile/passes/passes.h"
#include "engine/compile/passes/rewriter.h"

namespace diverge::compile {
namespace {

class Functionalizer {
 public:
  explicit Functionalizer(Joint& joint) : joint_(joint), rewriter_(joint), reads_(joint.graph.values.size()) {
    for (const StorageInfo& storage : joint.memory.storages) states_.push_back({storage.flat});
  }

  void run() {
    rewriter_.run([&](Instruction& instruction) {
      if (instruction.is<prim::Write>()) return write(instruction.operands[0], read(instruction.operands[1]));
      for (ValueId& operand : instruction.operands) operand = read(operand);
      for (ValueId result : instruction.results) {
        if (const Layout* layout = joint_.memory.find(result)) reads_[result].version = version(*layout);
      }
      rewriter_.keep(std::move(instruction));
    });
  }

 private:
  struct State {
    ValueId contents = -1;
    int version = 0;  // counts writes
  };
  // What a value on a storage held at some version; -1 for the value itself.
  struct Read {
    ValueId value = -1;
    int version = 0;
  };
  // A value's elements as positions in the contents, both seen in the narrower of their two dtypes.
  struct Access {
    ValueId contents = -1;
    TensorType type;
    Expr position;
  };

  int version(const Layout& layout) const { return states_[layout.storage].version; }

  ValueId bitcast(ValueId value, const TensorType& type) {
    return rewriter_.type(value).dtype == type.dtype ? value : rewriter_.add(prim::Bitcast{}, {value}, type);
  }

  Access access(ValueId value, const Layout& layout) {
    const ValueId contents = states_[layout.storage].contents;
    const TensorType stored = rewriter_.type(contents);
    Access result{contents, rewriter_.type(value), position_in_storage(layout)};
    const int own_size = element_size(result.type.dtype);
    const int stored_size = element_size(stored.dtype);
    if (own_size < stored_size) {
      result.contents = bitcast(contents, {result.type.dtype, {stored.sizes[0] * (stored_size / own_size)}});
      return result;
    }
    if (own_size > stored_size) {
      result.position = result.position * (own_size / stored_size) + index_symbol(result.type.rank());
      result.type.sizes.emplace_back(own_size / stored_size);
    }
    result.type.dtype = stored.dtype;
    return result;
  }

  ValueId read(ValueId value) {
    const Layout* layout = joint_.memory.find(value);
    if (layout == nullptr) return value;
    Read& last = reads_[value];
    if (last.version != version(*layout)) {
      joint_.features.note("functionalize.reread", layout->strides.size());
      const Access at = access(value, *layout);
      const ValueId elements = rewriter_.add(prim::Reindex{{at.position}}, {at.contents}, at.type);
      last = {bitcast(elements, TensorType(rewriter_.type(value))), version(*layout)};
    }
    return last.value < 0 ? value : last.value;
  }

  void write(ValueId destination, ValueId source) {
    const Layout& layout = *joint_.memory.find(destination);
    const StorageInfo& storage = joint_.memory.storages[layout.storage];
    State& state = states_[layout.storage];
    joint_.features.note("functionalize.write", mix(std::min(state.version, 3), destination == storage.root));
    if (destination == storage.root) {
      state.contents = flatten_in_order(joint_.graph, source, storage.order);
    } else {
      const Access at = access(destination, layout);
      const ValueId elements = bitcast(source, at.type);
      const ValueId updated =
          rewriter_.add(prim::Update{{at.position}}, {at.contents, elements}, rewriter_.type(at.contents));
      state.contents = bitcast(updated, TensorType(rewriter_.type(state.contents)));
    }
    ++state.version;
    // With a stride of 0, elements of the source overwrite each other.
    const bool repeats = std::count(layout.strides.begin(), layout.strides.end(), Expr(0)) > 0;
    if (!repeats) reads_[destination] = {source, state.version};
  }

  Joint& joint_;
  Rewriter rewriter_;
  std::vector<State> states_;  // by storage
  std::vector<Read> reads_;    // by value
};

}  // namespace

void functionalize(Joint& joint) {
  const std::vector<StorageInfo>& storages = joint.memory.storages;
  if (std::any_of(storages.begin(), storages.end(), [](const auto& one) { return !one.written.empty(); })) {
    Functionalizer(joint).run();
  }
  joint.level = Level::Functional;
}

}  // namespace diverge::compile
