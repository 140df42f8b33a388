// The source code in which the build under test differs from its baseline.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace diverge {

struct ChangedLine {
  int number = 0;
  std::string text;
  bool reached = false;  // by any program so far
};

// The part of one hunk of the diff that lies in one function.
struct Hunk {
  std::string key;  // of the whole hunk; follows its contents, and not its place
  std::string file;
  std::string function;            // empty for code that runs on import
  std::vector<ChangedLine> lines;  // the executable ones, of which there is at least one
  std::string text;                // as a unified diff has it
  // Handles for reaching it: names that may be those of ops, and settings that may guard it.
  std::vector<std::string> words;
  std::map<std::string, bool> settings;
  bool can_be_undone = false;
  int64_t programs = 0;  // that have run through it

  // The same in another release, unless the function is renamed or moved.
  std::string function_id() const { return file + ":" + function; }
};

// Something that a program did in or near a hunk.
struct HunkMark {
  int hunk = 0;
  int what =
      0;  // the number of a line that it ran, or a larger one for the sort of a value that it had there
};

}  // namespace diverge
