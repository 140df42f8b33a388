#include <algorithm>
#include <utility>

#include "oracles/torch/python/vocabulary.h"
#include "oracles/torch/reader/lowering.h"

namespace diverge::python {
namespace {

bool is_return(const Syntax& syntax) { return syntax.is == Is::Simple && syntax.text == "return"; }

int count_returns(const Syntax& syntax) {
  int count = is_return(syntax) ? 1 : 0;
  for (const Syntax& part : syntax.parts) count += part.is == Is::Def ? 0 : count_returns(part);
  return count;
}

NameSet names_of(const Bindings& bindings) {
  NameSet names;
  for (const auto& entry : bindings) names.insert(entry.first);
  return names;
}

}  // namespace

void Reader::read_state(std::string_view text) {
  const Block block = Lowering(program_.state, nullptr).lower_top(parse_python(text), state_);
  std::vector<Node>& nodes = program_.state.body.nodes;
  nodes.insert(nodes.end(), block.nodes.begin(), block.nodes.end());
}

Block Reader::read(std::string_view text, Function& function, Bindings& names) {
  return Lowering(function, [this](const std::string& name) { return slot_of(name); })
      .lower_top(parse_python(text), names);
}

int Reader::slot_of(const std::string& name) {
  if (!state_.contains(name)) return -1;
  Args& results = program_.state.body.results;
  if (std::ranges::count(results, state_[name]) == 0) results.push_back(state_[name]);
  return static_cast<int>(std::ranges::find(results, state_[name]) - results.begin());
}

Block Lowering::lower_top(const Syntax& suite, Bindings& names) {
  NameSet kept = names_of(names);
  if (!slot_of_) kept.merge(assigned_in(suite));
  Scope& scope = scopes_.emplace_back(Scope{.variables = variables_in(suite, names_of(names), kept)});
  Block block = block_of([&](Block& whole) {
    for (const auto& [name, given] : names)
      scope.variables.contains(name) ? bind(name, given) : void(scope.names[name] = given);
    body(suite, whole);
  });
  names = scope.names;
  return block;
}

Block Lowering::block_of(const std::function<void(Block&)>& fill) {
  Block block;
  Block* outer = std::exchange(block_, &block);
  fill(block);
  block_ = outer;
  return block;
}

// A block whose construct binds `target`.
Block Lowering::block_with(const Syntax& target, const std::function<void(Block&)>& fill) {
  const Bindings before = scopes_.back().names;
  Block result = block_of([&](Block& block) {
    const bool spreads = target.is == Is::Display && target.parts.size() > 1;
    for (const Syntax& each : spreads ? target.parts : std::vector{target}) {
      if (each.is == Is::Absent) continue;
      const Ref param = block.params.emplace_back(function_.new_value());
      if (each.is == Is::Name && !scopes_.back().variables.contains(each.text)) {
        scopes_.back().names[each.text] = param;
      } else {
        assign(each, param);
      }
    }
    fill(block);
  });
  scopes_.back().names = before;
  return result;
}

void Lowering::body(const Syntax& suite, Block& block) {
  for (const Syntax& each : suite.parts) {
    line_ = each.line;
    // A variable is declared in the scope's own block, before anything that mentions it.
    for (const std::string& name : mentioned_in(each)) {
      const bool sets_it = each.is == Is::Assign && assigned_in(each).contains(name) &&
                           !mentioned_in(each.parts[1]).contains(name);
      const Scope& scope = scopes_.back();
      if (!sets_it && scope.variables.contains(name) && !scope.names.contains(name) &&
          !scope.outer.contains(name) &&
          !(each.is == Is::Simple && (each.text == "global" || each.text == "nonlocal")))
        bind(name, None{});
    }
    if (!is_return(each)) {
      statement(each);
      continue;
    }
    if (each.parts.empty()) return;
    const Syntax& result = each.parts[0];
    const bool spreads = result.is == Is::Display && result.text == "tuple" && result.parts.size() > 1 &&
                         count_returns(suite) == 1 &&
                         std::ranges::count(result.parts, Is::Starred, &Syntax::is) == 0;
    Args results = values(spreads ? result.parts : each.parts);
    block.results = std::move(results);
    return;
  }
}

void Lowering::statements(const Syntax& suite) {
  for (const Syntax& each : suite.parts) statement(each);
}

Arg Lowering::region(std::string_view keyword, Args operands, std::vector<Block> blocks, bool has_result,
                     std::vector<std::string> keywords) {
  Node& node = block_->nodes.emplace_back(Node{.kind = NodeKind::Region,
                                               .args = std::move(operands),
                                               .keywords = std::move(keywords),
                                               .region = find_construct(keyword),
                                               .blocks = std::move(blocks)});
  return has_result ? Arg(node.results.emplace_back(function_.new_value())) : Arg();
}

void Lowering::statement(const Syntax& syntax) {
  line_ = syntax.line;
  const std::vector<Syntax>& parts = syntax.parts;
  const auto inner = [&](size_t suite, const Syntax& target = {}) {
    return block_with(target, [&](Block& /*block*/) { statements(parts[suite]); });
  };
  switch (syntax.is) {
    case Is::Assign:
      if (parts[1].is != Is::Absent) syntax.text == "=" ? assign(parts[0], value(parts[1])) : update(syntax);
      return;
    case Is::Simple: return simple(syntax);
    case Is::Call: call(syntax, false); return;
    case Is::Literal: return;
    case Is::Def: return bind(syntax.text, decorated(syntax, define_function(syntax, {})));
    case Is::Class: return bind(syntax.text, decorated(syntax, define_class(syntax)));
    case Is::If: {
      const Arg condition = value(parts[0]);
      region("if", {condition}, {inner(1), inner(2)});
      return;
    }
    case Is::For:
    case Is::With: {
      const Arg subject = value(parts[1]);
      region(syntax.is == Is::For ? "for" : "with", {subject}, {inner(2, parts[0])});
      return;
    }
    case Is::Try: {
      const Arg type = parts[1].is == Is::Absent ? Arg() : value(parts[1]);
      region("try", {type}, {inner(2), inner(3, parts[0]), inner(4)});
      return;
    }
    case Is::While:
      region("forever", {}, {block_with({}, [&](Block& /*block*/) {
               const Arg ends = apply("not", {value(parts[0])});
               region("if", {ends}, {block_of([&](Block& /*arm*/) { emit("py.break", {}, false); }), {}});
               statements(parts[1]);
             })});
      return;
    default: emit("py.let", {value(syntax)}, false);
  }
}

void Lowering::simple(const Syntax& syntax) {
  const std::string& word = syntax.text;
  if (word == "pass") return;
  if (word == "global" || word == "nonlocal") return scopes_.back().outer.merge(mentioned_in(syntax));
  if (word != "del") {
    Args operands = syntax.parts.empty() ? Args{} : Args{value(syntax.parts[0])};
    if (operands.empty() && (word == "return" || word == "yield")) operands.emplace_back();
    emit(word == "raise" && operands.empty() ? "py.reraise" : "py." + word, operands, false);
    return;
  }
  for (const Syntax& target : syntax.parts) {
    if (target.is == Is::Attribute) emit(member("delattr", target.text), values(target.parts), false);
    if (target.is != Is::Subscript) continue;
    Args operands = values(target.parts);
    if (const auto* slice = operands[1].get_if<Slice>()) operands[1] = emit("py.slice", slice->bounds);
    emit("py.delete", std::move(operands), false);
  }
}

void Lowering::update(const Syntax& syntax) {
  static const std::map<std::string, std::string> kInPlace = {{"+=", "py.iadd"}, {"-=", "py.isub"},
                                                              {"*=", "py.imul"}, {"/=", "py.idiv"},
                                                              {"|=", "py.ior"},  {"&=", "py.iand"}};
  const Syntax& target = syntax.parts[0];
  const Arg old = value(target);
  if (!kInPlace.contains(syntax.text))
    return assign(target,
                  apply(syntax.text.substr(0, syntax.text.size() - 1), {old, value(syntax.parts[1])}));
  emit(kInPlace.at(syntax.text), {old, value(syntax.parts[1])}, false);
  if (target.is != Is::Name) assign(target, old);
}

void Lowering::assign(const Syntax& target, const Arg& given) {
  if (target.is == Is::Name) return bind(target.text, given);
  if (target.is == Is::Attribute) {
    emit(member("setattr", target.text), {value(target.parts[0]), given}, false);
  } else if (target.is == Is::Subscript) {
    const Arg item = operand(given);
    emit_op("setitem", {named(value(target.parts[0])), values(target.parts, 1), item});
  } else if (target.is == Is::Display) {
    std::vector<Ref> items(target.parts.size());
    std::ranges::generate(items, [&] { return function_.new_value(); });
    emit("py.unpack", {given}, false);
    block_->nodes.back().results = items;
    for (size_t i = 0; i < items.size(); ++i) assign(target.parts[i], items[i]);
  } else {
    fail("an assignment to a starred name");
  }
}

void Lowering::bind(const std::string& name, const Arg& given) {
  Scope& scope = scopes_.back();
  const bool is_variable = scope.variables.contains(name);
  if (scope.outer.contains(name) || (is_variable && scope.names.contains(name))) {
    const std::optional<Arg> meaning = look_up(name);
    if (!meaning || !meaning->is<Ref>()) fail(fmt::format("the variable '{}', which is never defined", name));
    emit("py.assign", {*meaning, given}, false);
    return;
  }
  // The state's names may be assigned by code that is read later, so each needs a value of its own.
  const bool needs_its_own = is_variable || (!slot_of_ && scopes_.size() == 1);
  const auto is_given = [&](const auto& entry) { return entry.second == given; };
  const Node* last = block_->nodes.empty() ? nullptr : &block_->nodes.back();
  const bool is_fresh = last != nullptr && given.is<Ref>() &&
                        std::ranges::count(last->results, given.ref()) > 0 &&
                        !last->callee.starts_with("name.") && std::ranges::none_of(scope.names, is_given);
  const bool copies = given.is<Args>() || (given.is<Ref>() && changing_.contains(given.ref().id)) ||
                      (needs_its_own && !is_fresh);
  const Arg bound = scope.names[name] = copies ? emit("py.let", {given}) : given;
  if (needs_its_own) changing_.insert(bound.ref().id);
}

std::optional<Arg> Lowering::look_up(const std::string& name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
  }
  const int slot = slot_of_ ? slot_of_(name) : -1;
  if (slot < 0) return std::nullopt;
  const Arg alias = emit("py.state", {slot});
  changing_.insert(alias.ref().id);
  return alias;
}

// With `operands`, it is a method.
Arg Lowering::define_function(const Syntax& syntax, Args operands) {
  const bool is_method = !operands.empty();
  std::vector<std::string> names;
  std::vector<std::string> keywords;
  Args defaults;
  for (const Syntax& parameter : syntax.parts[0].parts) {
    if (parameter.is == Is::Starred) operands.emplace_back(parameter.text == "*" ? "rest" : "options");
    names.push_back(parameter.is == Is::Starred ? parameter.parts[0].text : parameter.text);
    if (parameter.is != Is::Keyword) continue;
    if (!is_own_name(parameter.text)) fail(fmt::format("the default of '{}'", parameter.text));
    keywords.push_back(parameter.text);
    defaults.push_back(value(parameter.parts[0]));
  }
  operands.insert(operands.end(), defaults.begin(), defaults.end());
  Scope& scope = scopes_.emplace_back(
      Scope{.variables = variables_in(syntax.parts[2], {names.begin(), names.end()}, {})});
  Block block = block_of([&](Block& inner) {
    for (const std::string& name : names) {
      scope.names[name] = inner.params.emplace_back(function_.new_value());
      if (scope.variables.contains(name)) changing_.insert(inner.params.back().id);
    }
    body(syntax.parts[2], inner);
  });
  scopes_.pop_back();
  return region(is_method ? "method" : "def", std::move(operands), {std::move(block)}, !is_method,
                std::move(keywords));
}

Arg Lowering::define_class(const Syntax& syntax) {
  Args bases = values(syntax.parts[0].parts);
  const std::vector<Syntax>& members = syntax.parts[2].parts;
  // Before the class, or the values on the way would be attributes too.
  std::vector<Args> defaults;
  for (const Syntax& each : members)
    defaults.push_back(each.is == Is::Assign && each.parts[1].is != Is::Absent ? Args{value(each.parts[1])}
                                                                               : Args{});
  Block block = block_of([&](Block& /*inner*/) {
    for (size_t i = 0; i < members.size(); ++i) {
      const Syntax& each = members[i];
      line_ = each.line;
      if (each.is == Is::Assign && each.parts[0].is == Is::Name) {
        emit(member("field", each.parts[0].text), defaults[i], false);
      } else if (each.is == Is::Def) {
        static const std::map<std::string, std::string> kStyles = {
            {"", "plain"}, {"staticmethod", "static"}, {"classmethod", "class"}, {"property", "property"}};
        const std::vector<Syntax>& decorators = each.parts[1].parts;
        const auto style = kStyles.find(decorators.empty()             ? ""
                                        : decorators[0].is == Is::Name ? decorators[0].text
                                                                       : "?");
        if (style == kStyles.end() || decorators.size() > 1) fail("this decorator of a method");
        member("method", each.text);
        define_function(each, {each.text, style->second});
      } else if (each.is != Is::Literal && each.text != "pass") {
        fail("this statement in a class");
      }
    }
  });
  return region("class", std::move(bases), {std::move(block)}, true);
}

Arg Lowering::decorated(const Syntax& definition, Arg defined) {
  const std::vector<Syntax>& decorators = definition.parts[1].parts;
  for (auto each = decorators.rbegin(); each != decorators.rend(); ++each) {
    const std::string path = library_path(*each);
    defined = is_allowed_global(path) && path.find('.') != std::string::npos
                  ? emit(path, {defined})
                  : emit("py.call", {value(*each), defined});
  }
  return defined;
}

}  // namespace diverge::python
