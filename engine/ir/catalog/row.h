// The vocabulary that catalog rows are written in.
#pragma once

#include <initializer_list>

#include "engine/ir/op.h"

namespace diverge::rows {

// A Param under construction.
class P {
 public:
  P(std::string_view name, ParamKind kind);
  P(const P& other);
  ~P();

  P& initially(const Arg& fallback);
  // Accepts None, which is the default unless `initially` follows.
  P& or_none();
  // Accepts None, but has to be given.
  P& maybe();
  P& of(DTypeSet dtypes);
  P& shaped(std::string_view pattern);
  P& in(Domain domain);
  P& like(std::initializer_list<Arg> examples);

  const Param& param() const { return param_; }

 private:
  Param param_;
};

P self(std::string_view shape = "");
P tensor(std::string_view name, std::string_view shape = "");
P operand(std::string_view name);
P tensors(std::string_view name);
P mask(std::string_view name);
P index(std::string_view name);
P scalar(std::string_view name);
P integer(std::string_view name);
P real(std::string_view name);
P flag(std::string_view name, bool fallback = false);
P dim(std::string_view name = "dim");
P dims(std::string_view name = "dim");
P ints(std::string_view name);
P scalars(std::string_view name);
P dtype();
// The first choice is the default.
P choice(std::string_view name, std::initializer_list<Arg> choices);

// An Op under construction.
class Row {
 public:
  explicit Row(Op& op) : op_(op) {}

  Row& gives(DTypeRule rule);
  Row& on(DTypeSet dtypes);
  Row& results(int count);
  Row& aliases(Aliasing aliasing);
  Row& accuracy(Accuracy accuracy);
  Row& no_gradient();
  Row& breaks_ties();
  Row& in_place();
  Row& only_in_place();
  Row& out();
  // Without this, an op is spelled torch.NAME.
  Row& python(std::string_view spelling);
  Row& method();
  Row& nn();

 private:
  Op& op_;
};

class Table {
 public:
  // Sets the family of the rows that follow.
  void family(Family family) { family_ = family; }
  // The result is valid until the next row is added.
  Row add(std::string_view name, std::initializer_list<P> params);
  std::vector<Op> take() { return std::move(ops_); }

 private:
  std::vector<Op> ops_;
  Family family_ = Family::Unary;
};

using enum DTypeRule;
using enum Accuracy;

void pointwise(Table& table);
void reductions(Table& table);
void views(Table& table);
void indexing(Table& table);
void creation(Table& table);
void network(Table& table);
void language(Table& table);

}  // namespace diverge::rows
