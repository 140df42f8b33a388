#include "engine/ir/arg.h"

#include <bit>
#include <cmath>

#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

template <class T>
const T& expect(const Arg& arg, std::string_view what) {
  const T* value = arg.get_if<T>();
  if (value == nullptr) {
    throw InvalidProgram("expected {}, but got {}", what,
                         arg.is<Ref>() ? "a tensor or a symbol" : to_string(arg));
  }
  return *value;
}

std::string quoted(const std::string& text) {
  std::string result = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\' || c == '\n') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result + "\"";
}

}  // namespace

bool Slice::operator==(const Slice& other) const { return bounds == other.bounds; }

Arg::Arg() = default;
Arg::Arg(const Arg& other) = default;
Arg::Arg(Arg&& other) noexcept = default;
Arg& Arg::operator=(const Arg& other) { return *this = Arg(other); }  // `other` may be one of our children
Arg& Arg::operator=(Arg&& other) noexcept = default;
Arg::~Arg() = default;

Arg::Arg(None none) : value_(none) {}
Arg::Arg(bool value) : value_(value) {}
Arg::Arg(int value) : value_(int64_t{value}) {}
Arg::Arg(int64_t value) : value_(value) {}
Arg::Arg(double value) : value_(value) {}
Arg::Arg(DType dtype) : value_(dtype) {}
Arg::Arg(const char* text) : value_(std::string(text)) {}
Arg::Arg(std::string text) : value_(std::move(text)) {}
Arg::Arg(Ref ref) : value_(ref) {}
Arg::Arg(Args list) : value_(std::move(list)) {}
Arg::Arg(const std::vector<int64_t>& integers) : value_(Args(integers.begin(), integers.end())) {}
Arg::Arg(Slice slice) : value_(std::move(slice)) {}
Arg::Arg(Ellipsis ellipsis) : value_(ellipsis) {}

bool Arg::boolean() const { return expect<bool>(*this, "a bool"); }
int64_t Arg::integer() const {
  return is<bool>() ? int64_t{boolean()} : expect<int64_t>(*this, "an integer");
}
DType Arg::dtype() const { return expect<DType>(*this, "a dtype"); }
const std::string& Arg::text() const { return expect<std::string>(*this, "a string"); }
Ref Arg::ref() const { return expect<Ref>(*this, "a tensor"); }
const Args& Arg::list() const { return expect<Args>(*this, "a list"); }

double Arg::number() const {
  return is<bool>() || is<int64_t>() ? static_cast<double>(integer()) : expect<double>(*this, "a number");
}

std::vector<int64_t> Arg::integers() const {
  if (is<int64_t>()) return {integer()};
  std::vector<int64_t> values;
  values.reserve(list().size());
  for (const Arg& item : list()) values.push_back(item.integer());
  return values;
}

const Args* Arg::children() const { return is<Slice>() ? &get_if<Slice>()->bounds : get_if<Args>(); }
Args* Arg::children() { return is<Slice>() ? &get_if<Slice>()->bounds : get_if<Args>(); }

bool Arg::operator==(const Arg& other) const {
  if (!is<double>() || !other.is<double>()) return value_ == other.value_;
  if (std::isnan(number())) return std::isnan(other.number());
  return std::bit_cast<uint64_t>(number()) == std::bit_cast<uint64_t>(other.number());
}

std::string to_string(const Arg& arg, const std::vector<std::string>& names) {
  if (arg.is_none()) return "None";
  if (arg.is<bool>()) return arg.boolean() ? "True" : "False";
  if (arg.is<int64_t>()) return std::to_string(arg.integer());
  if (arg.is<double>()) return float_text(arg.number());
  if (arg.is<DType>()) return std::string(name(arg.dtype()));
  if (arg.is<std::string>()) return quoted(arg.text());
  if (arg.is<Ellipsis>()) return "...";
  if (arg.is<Ref>()) return names.empty() ? fmt::format("%{}", arg.ref().id) : names.at(arg.ref().id);
  std::vector<std::string> parts;
  for (const Arg& child : *arg.children()) {
    parts.push_back(arg.is<Slice>() && child.is_none() ? "" : to_string(child, names));
  }
  if (arg.is<Args>()) return "[" + join(parts) + "]";
  if (parts.back().empty()) parts.pop_back();
  return join(parts, ":");
}

}  // namespace diverge
