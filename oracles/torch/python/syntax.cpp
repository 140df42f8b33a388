#include "oracles/torch/python/syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge::python {
namespace {

constexpr std::string_view kKeywords =
    " False None True and as assert async await break class continue def del elif else except finally for"
    " from global if import in is lambda nonlocal not or pass raise return try while with yield ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

std::string subscript_item(const Arg& item, const Names& names) {
  const auto* slice = item.get_if<Slice>();
  if (slice == nullptr) return literal(item, names);
  const auto bound = [&](int i) {
    return slice->bounds[i].is_none() ? "" : literal(slice->bounds[i], names);
  };
  return bound(0) + ":" + bound(1) + (slice->bounds[2].is_none() ? "" : ":" + bound(2));
}

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) &&
         std::all_of(text.begin(), text.end(), [](char c) { return is_letter(c) || is_digit(c); }) &&
         kKeywords.find(fmt::format(" {} ", text)) == std::string_view::npos;
}

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += is_control(c) ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return result + '"';
}

const std::string& plain_text(const std::string& text) {
  constexpr std::string_view kPunctuation = " +,-.:<=>()[]";
  const auto is_plain = [&](char c) {
    return is_letter(c) || is_digit(c) || kPunctuation.find(c) != std::string_view::npos;
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return text;
  throw BadInput(
      "a program may not pass PyTorch the string {}: only letters, digits, spaces and _{} are allowed",
      string_literal(text), kPunctuation.substr(1));
}

std::string comment(std::string_view text) {
  std::string result = fmt::format("# {}", text);
  std::replace_if(result.begin(), result.end(), is_control, ' ');
  // On the first two lines of a file, Python reads "coding:" or "coding=" as the file's encoding.
  for (size_t at = result.find("coding"); at != std::string::npos; at = result.find("coding", at + 1)) {
    if (result[at + 6] == ':' || result[at + 6] == '=') result.insert(at + 6, " ");
  }
  return result;
}

std::string literal(const Arg& arg, const Names& names) {
  if (const auto* ref = arg.get_if<Ref>()) return names.at(ref->id);
  if (const auto* text = arg.get_if<std::string>()) return string_literal(plain_text(*text));
  if (const auto* dtype = arg.get_if<DType>()) return fmt::format("torch.{}", name(*dtype));
  if (const auto* list = arg.get_if<Args>()) return "[" + join(literals(*list, names)) + "]";
  if (const auto* slice = arg.get_if<Slice>()) return "slice(" + join(literals(slice->bounds, names)) + ")";
  if (const auto* number = arg.get_if<double>(); number != nullptr && !std::isfinite(*number)) {
    return fmt::format("float(\"{}\")", float_text(*number));
  }
  return to_string(arg);
}

std::vector<std::string> literals(const Args& args, const Names& names) {
  std::vector<std::string> texts;
  for (const Arg& arg : args) texts.push_back(literal(arg, names));
  return texts;
}

std::string subscript(const Arg& arg, const Names& names) {
  if (!arg.is<Args>()) return subscript_item(arg, names);
  std::vector<std::string> items;
  for (const Arg& item : arg.list()) items.push_back(subscript_item(item, names));
  return items.empty() ? "()" : join(items);
}

std::string fill_pattern(std::string_view pattern, const std::function<std::string(std::string_view)>& hole) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '{' || pattern.substr(i).starts_with("{{")) {
      text += pattern[i];
      continue;
    }
    const size_t end = pattern.find('}', i);
    text += hole(pattern.substr(i + 1, end - i - 1));
    i = end;
  }
  return text;
}

std::string tuple(const std::vector<std::string>& items) {
  return "(" + join(items) + (items.size() == 1 ? ",)" : ")");
}

}  // namespace diverge::python
