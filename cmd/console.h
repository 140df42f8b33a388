// Output. Results go to standard output and progress to standard error. Text from a corpus or a log cannot
// control the terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace diverge::cmd {

using Json = nlohmann::ordered_json;

// Each adds a newline.
void print_line(std::string_view text = "");
void print(const Json& value);
void say(std::string_view text);

// Left-aligned columns; the last is not padded.
void print_table(const std::vector<std::vector<std::string>>& rows);

std::string indented(std::string_view text, int width = 2);
// "1 op", "2 ops"
std::string counted(int64_t count, std::string_view noun);
// "42s", "3m05s", "1h20m"
std::string duration_text(double seconds);
// Quoted where a shell needs that.
std::string shell_words(const std::vector<std::string>& words);

// A line that is rewritten in place on a terminal, and repeated now and then in a log.
class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  // Whether `show` would print now.
  bool is_due() const;
  void show(const std::string& text);
  // Call this before printing anything else.
  void clear();

 private:
  bool is_terminal_;
  bool visible_ = false;
  double started_;
  double due_;
};

// Throws BadInput now if `write_file` could not make that file later.
void check_writable(const std::string& path);
// Replaces the file whole, or not at all. "-" is standard output.
void write_file(const std::string& path, std::string_view text);

}  // namespace diverge::cmd
