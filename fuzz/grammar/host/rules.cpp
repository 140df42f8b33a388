#include "fuzz/grammar/host/rules.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "oracles/torch/embedded_files.h"

namespace diverge {

// The build writes the definition.
std::span<const EmbeddedFile> embedded_rules();

namespace grammar {
namespace {

using Lines = std::vector<std::string>;
using Words = std::map<std::string, std::string>;

constexpr std::string_view kCommon = "common";
constexpr double kOutOfFocus = 0.015;
// From this depth on, each hole makes an alternative less likely, so that expansions end.
constexpr int kShallow = 4;
constexpr int kDeepest = 24;

struct Alternative {
  std::string focus;
  double weight = 1;
  Lines lines;
};

const std::map<std::string, std::vector<Alternative>>& all_rules() {
  static const auto kRules = [] {
    std::map<std::string, std::vector<Alternative>> rules;
    for (const EmbeddedFile& file : embedded_rules()) {
      std::vector<Alternative>* rule = nullptr;
      for (const std::string& line : split(file.text, '\n')) {
        if (line.starts_with("== ")) rule = &rules[line.substr(3)];
        if (rule == nullptr) continue;
        if (line.starts_with("  ")) rule->back().lines.push_back(line.substr(2));
        if (!line.starts_with('-')) continue;
        const size_t end = std::min(line.find(' '), line.size());
        rule->push_back({std::string(file.path.substr(0, file.path.find('.'))),
                         end > 1 ? std::stod(line.substr(1, end)) : 1});
        if (end < line.size()) rule->back().lines.push_back(line.substr(end + 1));
      }
    }
    return rules;
  }();
  return kRules;
}

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string_view take_word(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_word));
  text.remove_prefix(word.size());
  return word;
}

// Takes what is between a pair of brackets off the front, split at each `separator` outside any further pair.
std::vector<std::string_view> take_group(std::string_view& text, std::string_view open,
                                         std::string_view close, char separator) {
  std::vector<std::string_view> parts;
  size_t start = open.size();
  for (size_t i = start, depth = 1; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    const bool closes = rest.starts_with(close);
    if (closes && --depth == 0) {
      parts.push_back(text.substr(start, i - start));
      text.remove_prefix(i + close.size());
      return parts;
    }
    if (rest.starts_with(open)) ++depth;
    if (depth != 1 || rest[0] != separator) continue;
    parts.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  throw InternalError("a rule lacks a '{}' in: {}", std::string(close), std::string(text));
}

class Expander {
 public:
  Expander(const std::set<std::string>& focuses, int calls, const Words& facts, Rng& rng)
      : focuses_(focuses), facts_(facts), rng_(rng) {
    scene_.setups.resize(calls);
  }

  Scene scene_of(const std::string& rule) {
    const std::string body = expand_rule(rule, {});
    scene_.body += body + '\n';
    return std::move(scene_);
  }

 private:
  const Alternative& choose(const std::string& name) {
    const auto rule = all_rules().find(name);
    if (rule == all_rules().end()) throw InternalError("there is no rule '{}'", name);
    std::vector<double> weights;
    bool has_own = false;
    for (const Alternative& each : rule->second) {
      const bool in_focus = each.focus == kCommon || focuses_.contains(each.focus);
      has_own = has_own || in_focus;
      double holes = 0;
      for (const std::string& line : each.lines) holes += static_cast<double>(std::ranges::count(line, '$'));
      weights.push_back(each.weight * (in_focus ? 1 : kOutOfFocus) *
                        std::pow(0.7, std::max(depth_ - kShallow, 0) * std::min(holes, 3.0)));
    }
    if (depth_ > kDeepest || (depth_ == 0 && !has_own)) throw Unsupported("no scene");
    return rule->second[rng_.weighted(weights)];
  }

  std::string expand_rule(const std::string& name, const std::vector<std::string_view>& arguments,
                          Words* caller = nullptr) {
    constexpr std::string_view kAgain = "again: ";
    const Alternative& chosen = choose(name);
    Words words;
    // An argument has the caller's names, and is expanded anew wherever it is used.
    for (size_t i = 0; i < arguments.size(); ++i)
      words[std::to_string(i + 1)] = with_names(
          arguments[i].substr(std::min(arguments[i].find_first_not_of(' '), arguments[i].size())), *caller);
    Lines lines = chosen.lines;
    const bool recurs = !lines.empty() && lines.front().starts_with(kAgain);
    if (recurs && !drawn_[name].empty() && rng_.chance(0.75)) return rng_.pick(drawn_[name]);
    if (recurs) lines.front().erase(0, kAgain.size());
    ++depth_;
    std::string text = expand_lines(lines, words);
    --depth_;
    if (recurs) drawn_[name].push_back(text);
    return text;
  }

  std::string expand_lines(const Lines& lines, Words& words) {
    Lines kept;
    for (size_t i = 0; i < lines.size(); ++i) {
      std::string_view rest = lines[i];
      const std::string first(take_word(rest));
      if (first == "let") {
        rest.remove_prefix(1);
        const std::string name(take_word(rest));
        words[name] = expand(rest.substr(3), words);
      } else if (rest.starts_with(':') && first != "try" && first != "else" && first != "finally") {
        Lines code;
        if (rest.size() > 1) code.emplace_back(rest.substr(2));
        while (rest.size() == 1 && i + 1 < lines.size() && lines[i + 1].starts_with(' '))
          code.push_back(lines[++i].substr(4));
        direct(first, code, words);
      } else if (std::string line = expand(lines[i], words);
                 line.find_first_not_of(' ') != std::string::npos) {
        kept.push_back(std::move(line));
      }
    }
    return join(kept, "\n");
  }

  void direct(const std::string& directive, const Lines& code, Words& words) {
    const auto append = [&](std::string& part) {
      const std::string text = expand_lines(code, words);
      part += text + '\n';
    };
    const int calls = static_cast<int>(scene_.setups.size());
    if (directive == "state") {
      append(scene_.state);
    } else if (directive == "before") {
      append(scene_.body);
    } else if (directive == "call") {
      std::ranges::for_each(scene_.setups, append);
    } else if (directive == "later") {
      if (calls > 1) append(scene_.setups[rng_.between(1, calls - 1)]);
    } else if (directive == "backward") {
      scene_.backward = true;
    } else if (directive == "raises") {
      scene_.raises = code.at(0);
    } else {
      std::string text = expand_lines(code, words);
      (directive == "pass"   ? scene_.passed
       : directive == "show" ? scene_.shown
                             : scene_.settings)
          .push_back(std::move(text));
    }
  }

  std::string with_names(std::string_view text, Words& words) {
    std::string result;
    while (!text.empty()) {
      const char first = text[0];
      text.remove_prefix(1);
      const std::string word(first == '%' ? take_word(text) : "");
      if (word.empty()) {
        result += first;
        continue;
      }
      if (!words.contains(word))
        words[word] = facts_.contains(word) ? facts_.at(word) : fmt::format("{}_{}", word, ++names_);
      result += words[word];
    }
    return result;
  }

  std::string expand(std::string_view written, Words& words) {
    const std::string named = with_names(written, words);
    // The further lines of a hole stand where the line begins.
    const std::string newline = "\n" + std::string(std::min(named.find_first_not_of(' '), named.size()), ' ');
    std::string result;
    for (std::string_view text = named; !text.empty();) {
      std::string piece;
      if (text.starts_with("«")) {
        piece = expand(rng_.pick(take_group(text, "«", "»", '|')), words);
      } else if (text[0] == '$') {
        text.remove_prefix(1);
        const std::string rule(take_word(text));
        const bool has_arguments = text.starts_with('(') && takes_arguments(rule);
        piece = expand_rule(
            rule, has_arguments ? take_group(text, "(", ")", ';') : std::vector<std::string_view>{}, &words);
      } else {
        piece = text.substr(0, 1);
        text.remove_prefix(piece.size());
      }
      result += join(split(piece, '\n'), newline);
    }
    return result;
  }

  static bool takes_arguments(const std::string& rule) {
    const auto uses_one = [](const Alternative& each) {
      return join(each.lines).find("%1") != std::string::npos;
    };
    return all_rules().contains(rule) && std::ranges::any_of(all_rules().at(rule), uses_one);
  }

  const std::set<std::string>& focuses_;
  const Words& facts_;
  Rng& rng_;
  Scene scene_;
  std::map<std::string, std::vector<std::string>> drawn_;
  int depth_ = 0;
  int names_ = 0;
};

}  // namespace

void for_each_rule_line(const std::function<void(const std::string&, const std::string&)>& visit) {
  for (const auto& [name, alternatives] : all_rules()) {
    for (const Alternative& each : alternatives) {
      if (each.focus == kCommon) continue;
      for (const std::string& line : each.lines) visit(each.focus, line);
    }
  }
}

Scene draw_scene(const std::string& rule, const std::set<std::string>& focuses, int calls, const Words& facts,
                 Rng& rng) {
  return Expander(focuses, calls, facts, rng).scene_of(rule);
}

}  // namespace grammar
}  // namespace diverge
