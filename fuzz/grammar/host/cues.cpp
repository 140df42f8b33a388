#include "fuzz/grammar/host/cues.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "fuzz/grammar/host/rules.h"

namespace diverge::grammar {
namespace {

constexpr size_t kShortestCue = 3;
// A word that more lines of the rules have comes up often enough by itself.
constexpr int kMostLines = 20;

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

// "ConstDictVariable.has_hooks" has const, dict, variable, has and hook.
std::set<std::string> words_in(std::string_view text) {
  std::set<std::string> words;
  std::string word;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ' ';
    if (!is_letter(c) || (is_capital(c) && i > 0 && !is_capital(text[i - 1]))) {
      if (word.size() > kShortestCue && word.back() == 's') word.pop_back();
      if (word.size() >= kShortestCue) words.insert(word);
      word.clear();
    }
    if (is_letter(c)) word += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return words;
}

// A name after `$` is a rule's, and not Python's.
std::set<std::string> called_in(std::string_view code) {
  std::set<std::string> words;
  size_t start = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    if (std::isalnum(static_cast<unsigned char>(code[i])) != 0 || code[i] == '_') continue;
    if (code[i] == '(' && (start == 0 || (code[start - 1] != '$' && code[start - 1] != '%')))
      words.merge(words_in(code.substr(start, i - start)));
    start = i + 1;
  }
  return words;
}

struct Uses {
  int lines = 0;
  std::set<std::string> focuses;
};

const std::map<std::string, Uses>& all_uses() {
  static const auto kUses = [] {
    std::map<std::string, Uses> uses;
    for_each_rule_line([&](const std::string& focus, const std::string& line) {
      for (const std::string& word : called_in(line)) {
        ++uses[word].lines;
        uses[word].focuses.insert(focus);
      }
    });
    return uses;
  }();
  return kUses;
}

}  // namespace

std::vector<std::string> cues_in(std::string_view text) {
  std::vector<std::string> cues;
  for (const std::string& word : words_in(text)) {
    const auto found = all_uses().find(word);
    if (found != all_uses().end() && found->second.lines <= kMostLines) cues.push_back(word);
  }
  return cues;
}

bool has_cue(std::string_view code, const std::string& cue) { return called_in(code).contains(cue); }

const std::set<std::string>& focuses_with(const std::string& cue) { return all_uses().at(cue).focuses; }

}  // namespace diverge::grammar
