// The arguments of one call, as the compiler sees them. Each tensor that it may read is a slot: an argument,
// the second component of a pair, and where it matters, the base that an argument is a view of.
#pragma once

#include "engine/compile/compiled_function.h"
#include "engine/symbolic/shape_env.h"

namespace diverge::compile {

// Everything about a tensor but its sizes, strides and offset. The slots that it names come before it.
struct Slot {
  int argument = 0;
  bool of_base = false;
  bool of_twin = false;

  DType dtype = DType::Float32;
  int rank = 0;
  bool requires_grad = false;
  bool is_leaf = true;
  bool is_zero = false;

  int storage = 0;   // the first slot on the same storage, which may be this one
  int same_as = -1;  // a slot that is the same tensor object
  int twin = -1;
  int base = -1;
  bool is_replayed = false;  // traced as a view of its base, so that autograd knows it for one

  symbolic::Source source(symbolic::Source::Property property, int dim = 0) const {
    return {argument, property, dim, of_base, of_twin};
  }
  bool operator==(const Slot&) const = default;
};

// A graph serves only calls whose signature is its own.
struct Signature {
  std::vector<int> kinds;  // for each argument, its alternative of Value
  std::vector<Slot> slots;
  bool operator==(const Signature&) const = default;
};

// What a function's text says about the slots that it needs.
struct FunctionTraits {
  bool reads_bases = false;
  bool may_write = false;
};

FunctionTraits traits_of(const Program& program);

class CallInputs {
 public:
  // `arguments` must outlive this.
  CallInputs(const std::vector<Argument>& arguments, FunctionTraits traits);

  const std::vector<Argument>& arguments() const { return arguments_; }
  const Signature& signature() const { return signature_; }
  const Tensor& tensor(int slot) const { return *tensors_[slot]; }
  // The source must be one of this signature's.
  int64_t read(const symbolic::Source& source) const;

 private:
  int add(const Tensor& tensor, Slot slot, int identity);

  const std::vector<Argument>& arguments_;
  Signature signature_;
  std::vector<const Tensor*> tensors_;
  std::vector<int> identities_;
};

}  // namespace diverge::compile
