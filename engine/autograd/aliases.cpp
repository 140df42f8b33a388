#include "engine/autograd/aliases.h"

#include <algorithm>

namespace diverge::autograd {

Aliases::Entry Aliases::find(Ref tensor) const {
  return tensor.id < static_cast<int>(entries_.size()) ? entries_[tensor.id] : Entry{tensor, tensor};
}

Aliases::Entry& Aliases::entry(Ref tensor) {
  for (int id = static_cast<int>(entries_.size()); id <= tensor.id; ++id) entries_.push_back({{id}, {id}});
  return entries_[tensor.id];
}

void Aliases::add_view(Ref view, std::shared_ptr<const Call> call, ViewOrigin origin) {
  const Ref viewed = call->args[0].ref();
  const Entry parent = find(viewed);
  if (origin == ViewOrigin::Ordinary && parent.base != viewed) origin = parent.origin;
  entry(view) = {.owner = parent.owner, .base = parent.base, .call = call.get(), .origin = origin};
  calls_.push_back(std::move(call));
}

void Aliases::add_detached(Ref alias, Ref tensor) {
  const Ref owner = find(tensor).owner;
  entry(alias).owner = owner;
}

Ref Aliases::root(Ref tensor) const {
  while (const Call* call = find(tensor).call) tensor = call->args[0].ref();
  return tensor;
}

std::vector<Call> Aliases::path(Ref view) const {
  std::vector<Call> calls;
  for (const Ref end = base(view); view != end; view = calls.back().args[0].ref()) {
    calls.push_back(*find(view).call);
  }
  std::reverse(calls.begin(), calls.end());
  return calls;
}

Snapshot::Snapshot(const Aliases& aliases, const Args& values) {
  for_each_ref(values,
               [&](const Arg& value) { versions_.emplace_back(value.ref(), aliases.version(value.ref())); });
}

std::vector<Ref> Snapshot::overwritten(const Aliases& aliases) const {
  std::vector<Ref> tensors;
  for (const auto& [tensor, version] : versions_) {
    if (aliases.version(tensor) != version) tensors.push_back(tensor);
  }
  return tensors;
}

}  // namespace diverge::autograd
