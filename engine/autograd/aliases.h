// Which tensors are views of which, and how often their memory has been written.
#pragma once

#include <memory>
#include <vector>

#include "engine/autograd/formula.h"

namespace diverge::autograd {

// Why PyTorch cannot work out a view's gradient anew after a write, if it cannot.
enum class ViewOrigin : uint8_t { Ordinary, OneOfSeveral, NoGrad, CustomFunction };

class Aliases {
 public:
  // The result of `call` is a view of its first argument, and gradients pass between them.
  void add_view(Ref view, std::shared_ptr<const Call> call, ViewOrigin origin);
  // `alias` shares memory with `tensor`, and nothing else.
  void add_detached(Ref alias, Ref tensor);
  // From now on gradients stop at `tensor`, even if it is a view.
  void make_base(Ref tensor) { entry(tensor).base = tensor; }

  // The tensor that holds the gradient of a view; any other tensor is its own.
  Ref base(Ref tensor) const { return find(tensor).base; }
  // The tensor that the views leading to this one started from, whatever `make_base` said since.
  Ref root(Ref tensor) const;
  ViewOrigin origin(Ref view) const { return find(view).origin; }
  // The calls that lead from its base to `view`, in order.
  std::vector<Call> path(Ref view) const;

  int version(Ref tensor) const { return find(find(tensor).owner).writes; }
  void count_write(Ref tensor) { ++entry(find(tensor).owner).writes; }

 private:
  struct Entry {
    Ref owner;  // of the memory; its entry counts the writes
    Ref base;
    const Call* call = nullptr;
    ViewOrigin origin = ViewOrigin::Ordinary;
    int writes = 0;
  };

  Entry find(Ref tensor) const;
  Entry& entry(Ref tensor);

  std::vector<Entry> entries_;  // by id; a tensor beyond the end stands alone
  std::vector<std::shared_ptr<const Call>> calls_;
};

// Notes the versions of a call's tensors now, to tell later which have been written.
class Snapshot {
 public:
  Snapshot(const Aliases& aliases, const Args& values);
  std::vector<Ref> overwritten(const Aliases& aliases) const;

 private:
  std::vector<std::pair<Ref, int>> versions_;
};

}  // namespace diverge::autograd
