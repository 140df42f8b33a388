// Fusion decides backwards, from each value's readers, whether to store it; then rebuilds the kernels that
// stay.
#include <algorithm>

#include "engine/compile/loops/passes.h"
#include "engine/core/rng.h"

namespace diverge::compile::loops {
namespace {

using Kind = Operation::Kind;

// How many copies of a computation may be made, by what it costs.
constexpr size_t kMaxCopiesOfView = 8;
constexpr size_t kMaxCopiesOfCheap = 2;
// An index grows several times over with each division that is substituted into another.
constexpr int kMaxNestedDivisions = 2;

// What the readers of a storage ask of it.
struct Demand {
  bool needs_memory = false;  // it is an output, or is read by something other than a Load of its own buffer
  bool is_repeated = false;   // some reader reads an element many times
  int divisions = 0;          // nested in the deepest index that reaches it
  std::vector<uint64_t> sites;  // a hash for each pair of a final kernel and an index at which that reads it
};

bool is_expensive(const Operation& operation) {
  if (operation.kind != Kind::Map) return false;
  const ScalarOp op = operation.op;
  return (op >= ScalarOp::Sqrt && op <= ScalarOp::Lgamma) || op == ScalarOp::Atan2 || op == ScalarOp::Hypot ||
         op == ScalarOp::Div || op == ScalarOp::Rem || op == ScalarOp::Pow;
}

bool has_division(const Exprs& index) {
  for (const Expr& entry : index) {
    for (const symbolic::Monomial& term : entry.terms()) {
      for (const symbolic::AtomPtr& atom : term.factors) {
        if (atom->left.contains(symbolic::SymbolKind::Index) ||
            atom->right.contains(symbolic::SymbolKind::Index)) {
          return true;
        }
      }
    }
  }
  return false;
}

bool skips_a_loop(const Exprs& index, const Exprs& extents) {
  for (int loop = 0; loop < extents.size(); ++loop) {
    const auto uses_loop = [&](const Expr& entry) {
      return entry.contains({symbolic::SymbolKind::Index, loop});
    };
    if (extents[loop] != 1 && std::none_of(index.begin(), index.end(), uses_loop)) return true;
  }
  return false;
}

bool is_worth_inlining(const Kernel& kernel, const Demand& demand) {
  bool is_view = true;
  bool is_cheap = true;
  for (const Operation& operation : kernel.body) {
    if (demand.divisions >= kMaxNestedDivisions && has_division(operation.access.index)) return false;
    is_view = is_view && operation.kind != Kind::Map;
    is_cheap = is_cheap && !is_expensive(operation);
  }
  if (is_view) return demand.sites.size() <= kMaxCopiesOfView;
  if (demand.needs_memory) return false;
  return is_cheap ? demand.sites.size() <= kMaxCopiesOfCheap
                  : demand.sites.size() == 1 && !demand.is_repeated;
}

class Fusion {
 public:
  explicit Fusion(Plan& plan)
      : plan_(plan), demands_(plan.buffers.size()), producers_(plan.buffers.size(), nullptr) {}

  void run() {
    const std::vector<bool> stays = choose();
    // Producers are read while their readers are rebuilt, so nothing moves until all are done.
    std::vector<Step> steps;
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      if (!stays[i]) continue;
      const auto* kernel = std::get_if<Kernel>(&plan_.steps[i]);
      steps.push_back(kernel != nullptr ? Step(rebuilt(*kernel)) : std::move(plan_.steps[i]));
    }
    plan_.steps = std::move(steps);
  }

 private:
  Demand& demand(BufferId buffer) { return demands_[plan_.storage(buffer)]; }

  // Fills in `producers_`, and says which steps stay.
  std::vector<bool> choose() {
    std::vector<int> writers(plan_.buffers.size());
    for (const Step& step : plan_.steps) {
      if (const auto* kernel = std::get_if<Kernel>(&step)) ++writers[plan_.storage(kernel->target.buffer)];
    }
    for (const BufferId output : plan_.outputs) demand(output).needs_memory = true;

    std::vector<bool> stays(plan_.steps.size(), true);
    for (size_t i = plan_.steps.size(); i-- > 0;) {
      const auto* kernel = std::get_if<Kernel>(&plan_.steps[i]);
      if (kernel == nullptr) {
        for (const BufferId buffer : reads(plan_.steps[i])) demand(buffer).needs_memory = true;
        continue;
      }
      const BufferId target = kernel->target.buffer;
      const Demand& wanted = demand(target);
      const bool is_inlined = plan_.storage(target) == target && writers[target] == 1 &&
                              !wanted.sites.empty() && fills_target(plan_, *kernel) &&
                              is_worth_inlining(*kernel, wanted);
      stays[i] = wanted.needs_memory || (!is_inlined && !wanted.sites.empty());
      if (is_inlined) {
        producers_[target] = kernel;
        pass_on(*kernel, wanted);
      }
      if (stays[i]) pass_on(*kernel, {.sites = {i}});
    }
    return stays;
  }

  // Adds what the kernel asks of its own operands, when it is computed as `wanted` says.
  void pass_on(const Kernel& kernel, const Demand& wanted) {
    for (const Operation& operation : kernel.body) {
      const auto& [buffer, index] = operation.access;
      if (buffer == kNone) continue;
      Demand& source = demand(buffer);
      if (operation.kind == Kind::Gather || plan_.storage(buffer) != buffer) {
        source.needs_memory = true;
        continue;
      }
      const bool is_plain = index.size() == kernel.extents.size() && is_identity(index);
      source.is_repeated |= wanted.is_repeated || (!is_plain && skips_a_loop(index, kernel.extents));
      source.divisions =
          std::max(source.divisions, wanted.divisions + (!is_plain && has_division(index) ? 1 : 0));
      for (uint64_t site : wanted.sites) {
        if (!is_plain) {
          for (const Expr& entry : index) site = mix(site, hash(entry));
        }
        if (std::find(source.sites.begin(), source.sites.end(), site) == source.sites.end()) {
          source.sites.push_back(site);
        }
      }
    }
  }

  Kernel rebuilt(const Kernel& kernel) {
    Kernel fused = kernel;
    fused.body.clear();
    elements_.clear();
    const std::vector<OperationId> ids = splice(fused, kernel, nullptr);
    fused.value = ids[kernel.value];
    if (kernel.address != kNone) fused.address = ids[kernel.address];
    return fused;
  }

  // Appends the body of `source` as it is at `position`, or as it stands if that is null. Gives the new ids.
  std::vector<OperationId> splice(Kernel& fused, const Kernel& source, const Exprs* position) {
    std::vector<OperationId> ids;
    ids.reserve(source.body.size());
    for (Operation operation : source.body) {
      for (OperationId& operand : operation.operands) {
        if (operand != kNone) operand = ids[operand];
      }
      if (position != nullptr) {
        for (Expr& entry : operation.access.index) entry = at(entry, *position);
      }
      const bool is_load = operation.kind == Kind::Load;
      ids.push_back(is_load ? element(fused, std::move(operation)) : fused.add(std::move(operation)));
    }
    return ids;
  }

  // The value that `load` reads, loaded or computed once for the whole kernel.
  OperationId element(Kernel& fused, Operation load) {
    for (const auto& [access, id] : elements_) {
      if (access == load.access) return id;
    }
    const Kernel* producer = producers_[load.access.buffer];
    const OperationId id =
        producer != nullptr ? splice(fused, *producer, &load.access.index)[producer->value] : fused.add(load);
    elements_.emplace_back(std::move(load.access), id);
    return id;
  }

  Plan& plan_;
  std::vector<Demand> demands_;                           // by storage
  std::vector<const Kernel*> producers_;                  // by buffer; null unless it is inlined
  std::vector<std::pair<Access, OperationId>> elements_;  // of the kernel being rebuilt
};

}  // namespace

void fuse(Plan& plan) { Fusion(plan).run(); }

}  // namespace diverge::compile::loops
