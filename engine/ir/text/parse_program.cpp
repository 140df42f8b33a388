#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include <utility>
#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/ir/text/parsers.h"
#include "engine/ir/text_format.h"

namespace diverge {
namespace text {
namespace {

class ProgramParser {
 public:
  explicit ProgramParser(Lexer& lexer) : lexer_(lexer) {}

  Program parse() {
    header();
    for (skip_newlines(lexer_); lexer_.peek().kind != TokenKind::End; skip_newlines(lexer_)) {
      section();
      expect_line_end(lexer_);
    }
    if (!has_function_) lexer_.fail(lexer_.peek(), "the program has no 'fn'");
    if (differentiated_.empty()) lexer_.fail(lexer_.peek(), "the program has no 'call'");
    return std::move(program_);
  }

 private:
  // Consumes one of `words`, and gives its position.
  template <class Words = std::initializer_list<std::string_view>>
  int one_of(const Words& words) {
    const auto found = std::find(words.begin(), words.end(), lexer_.peek().text);
    if (found == words.end()) {
      const std::vector<std::string> names(words.begin(), words.end());
      if (lexer_.peek().kind != TokenKind::Name) lexer_.fail_expected("one of " + join(names));
      lexer_.fail(lexer_.peek(), fmt::format("'{}' is not one of {}{}", lexer_.peek().text, join(names),
                                             suggestion(lexer_.peek().text, names)));
    }
    lexer_.next();
    return static_cast<int>(found - words.begin());
  }

  // Reads `KEY=` for one of `keys`, or gives -1 at the end of the line.
  int attribute(std::initializer_list<std::string_view> keys) {
    if (lexer_.peek().kind != TokenKind::Name) return -1;
    const int key = one_of(keys);
    lexer_.expect("=");
    return key;
  }

  void header() {
    skip_newlines(lexer_);
    if (!lexer_.accept("dvg"))
      lexer_.fail_expected(fmt::format("the line 'dvg {}', which starts a program", kFormatVersion));
    const Token token = lexer_.peek();
    const int64_t version = lexer_.integer("the format's version");
    if (version < 1 || version > kFormatVersion) {
      lexer_.fail(token,
                  fmt::format("this is format version {}, and this release of diverge reads up to version {}",
                              version, kFormatVersion));
    }
    expect_line_end(lexer_);
  }

  void section() {
    const Token keyword = lexer_.peek();
    switch (one_of({"options", "set", "op", "fn", "call", "backward", "write", "state", "restart"})) {
      case 0: return options();
      case 1: return setting();
      case 2: return custom_op();
      case 3: return function(keyword);
      case 4: return call(keyword);
      case 5: return backward(keyword);
      case 6: return write(keyword);
      case 7: return state(keyword);
      default: program_.steps.emplace_back(RestartStep{});
    }
  }

  void options() {
    Options& options = program_.options;
    for (int key = 0; (key = attribute({"dynamic", "fullgraph", "backend"})) >= 0;) {
      if (key == 0) options.dynamic = static_cast<Dynamic>(one_of(kDynamicNames));
      if (key == 1) options.fullgraph = one_of({"False", "True", "false", "true"}) % 2 == 1;
      if (key != 2) continue;
      options.backend = lexer_.peek().kind == TokenKind::String
                            ? lexer_.literal()->text()
                            : lexer_.expect(TokenKind::Name, "a backend").text;
    }
  }

  void setting() {
    const Token name = lexer_.expect(TokenKind::Name, "a setting's name");
    const std::vector<std::string> owners = {"dynamo", "functorch", "inductor", "fx", "triton", "native"};
    const std::string_view owner = name.text.substr(0, name.text.find('.'));
    if (owner == name.text || std::find(owners.begin(), owners.end(), owner) == owners.end()) {
      lexer_.fail(name, fmt::format("a setting's name starts with one of {} and a dot{}", join(owners),
                                    suggestion(owner, owners)));
    }
    lexer_.expect("=");
    std::optional<Arg> value = lexer_.literal();
    if (!value) lexer_.fail_expected("a number, a string, True, False or None");
    if (!program_.options.settings.emplace(name.text, std::move(*value)).second)
      lexer_.fail(name, "this is set twice");
  }

  void custom_op() {
    CustomOp op{.registration = static_cast<Registration>(one_of(kRegistrationNames))};
    const Token quoted = lexer_.peek();
    if (quoted.kind != TokenKind::String) lexer_.fail_expected("a schema in quotes");
    const std::string schema = lexer_.literal()->text();
    Lexer schema_lexer(schema, lexer_.origin(), quoted.line, quoted.column + 1);
    op.schema = parse_schema(schema_lexer);
    if (program_.find_custom(op.schema.name) != nullptr)
      lexer_.fail(quoted, fmt::format("'{}' is already defined", op.schema.name));

    std::array<std::optional<Function>, 3> parts;
    skip_newlines(lexer_);
    lexer_.expect("{");
    for (skip_newlines(lexer_); !lexer_.accept("}"); skip_newlines(lexer_)) {
      const Token keyword = lexer_.peek();
      std::optional<Function>& part = parts.at(one_of({"body", "shape", "backward"}));
      if (part) lexer_.fail(keyword, fmt::format("this op has two '{}' functions", keyword.text));
      part = parse_function(lexer_, program_, FunctionRole::Code);
      const size_t params = op.schema.params.size();
      if (keyword.text == "backward" ? part->arity < params : part->arity != params) {
        lexer_.fail(keyword, fmt::format("the schema has {} parameters, but '{}' has {}", params,
                                         keyword.text, part->arity));
      }
    }
    if (!parts[0]) lexer_.fail(quoted, "this op has no 'body'");
    op.body = std::move(*parts[0]);
    op.shape = std::move(parts[1]);
    op.backward = std::move(parts[2]);
    program_.custom_ops.push_back(std::move(op));
  }

  void state(const Token& keyword) {
    if (has_function_ || std::exchange(has_state_, true))
      lexer_.fail(keyword, "a program has at most one 'state', before its 'fn'");
    program_.state = parse_function(lexer_, program_, FunctionRole::Setup);
  }

  void function(const Token& keyword) {
    if (has_function_) lexer_.fail(keyword, "a program has only one 'fn'");
    has_function_ = true;
    program_.function = parse_function(lexer_, program_, FunctionRole::Code);
  }

  void call(const Token& keyword) {
    if (!has_function_) lexer_.fail(keyword, "'fn' must come before the first 'call'");
    CallStep step{parse_function(lexer_, program_, FunctionRole::Setup)};
    if (step.setup.body.results.size() != program_.function.arity) {
      lexer_.fail(keyword, fmt::format("'fn' takes {} arguments, but this call returns {}",
                                       program_.function.arity, step.setup.body.results.size()));
    }
    program_.steps.emplace_back(std::move(step));
    differentiated_.push_back(false);
  }

  int index_below(size_t count, std::string_view what) {
    const Token token = lexer_.peek();
    const int64_t index = lexer_.integer("a number");
    if (index < 0 || index >= count)
      lexer_.fail(token, fmt::format("there is no {} {}; they count from 0", what, index));
    return static_cast<int>(index);
  }

  int earlier_call() {
    lexer_.expect("call");
    lexer_.expect("=");
    return index_below(differentiated_.size(), "earlier call");
  }

  void backward(const Token& keyword) {
    BackwardStep step{.call = earlier_call()};
    if (differentiated_[step.call])
      lexer_.fail(keyword, fmt::format("call {} already has a backward step", step.call));
    differentiated_[step.call] = true;
    for (int key = 0; (key = attribute({"cotangent", "seed"})) >= 0;) {
      if (key == 0) step.cotangent = static_cast<Cotangent>(one_of(kCotangentNames));
      if (key == 1) step.seed = index_below(INT32_MAX, "seed");
    }
    program_.steps.emplace_back(step);
  }

  void write(const Token& keyword) {
    WriteStep step{.call = earlier_call()};
    const int side = attribute({"input", "output"});
    if (side < 0) lexer_.fail(keyword, "'write' needs input=N or output=N");
    step.side = static_cast<Side>(side);
    step.index = step.side == Side::Input ? index_below(program_.function.arity, "input")
                                          : index_below(program_.function.body.results.size(), "output");
    program_.steps.emplace_back(step);
  }

  Lexer& lexer_;
  Program program_;
  bool has_function_ = false;
  bool has_state_ = false;
  std::vector<bool> differentiated_;  // for each call so far
};

}  // namespace
}  // namespace text

Program parse_program(std::string_view source, std::string_view file) {
  if (source.size() > text::kMaxFileBytes)
    throw BadInput("{}:1:1: larger than the limit of {} MiB", file, text::kMaxFileBytes >> 20);
  const std::string decoded = text::decode(source);
  text::Lexer lexer(decoded, std::string(file));
  return text::ProgramParser(lexer).parse();
}

Program read_program(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) throw BadInput("{}: cannot open: {}", path, std::strerror(errno));
  std::string source;
  std::array<char, 1 << 16> chunk{};
  while (source.size() <= text::kMaxFileBytes) {
    const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (count == 0) break;
    source.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw BadInput("{}: cannot read: {}", path, std::strerror(errno));
  return parse_program(source, path);
}

}  // namespace diverge
