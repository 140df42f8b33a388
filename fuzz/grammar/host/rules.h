// The grammar of host code. Its rules are Python with holes, in the .rules files of this folder, each named
// after its focus. docs/extending.md explains the notation.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/core/rng.h"

namespace diverge::grammar {

// One expansion of a rule: Python for each part of a program.
struct Scene {
  std::string state;
  std::vector<std::string> setups;  // by call
  std::string body;
  std::vector<std::string> passed;  // names that the set-ups define, and the body uses
  std::vector<std::string> shown;   // names that the body defines, and the function returns
  std::vector<std::string> settings;
  std::string raises;  // the exception in which a call may end
  bool backward = false;
};

// Rules of other focuses than these are drawn, but rarely. `facts` are what `%n` and the like stand for.
// Throws Unsupported if the expansion does not end, or if the focuses have no such rule.
Scene draw_scene(const std::string& rule, const std::set<std::string>& focuses, int calls,
                 const std::map<std::string, std::string>& facts, Rng& rng);

// Visits the lines of the rules that belong to a focus, each with that focus.
void for_each_rule_line(const std::function<void(const std::string&, const std::string&)>& visit);

}  // namespace diverge::grammar
