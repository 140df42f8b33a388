#include "cmd/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "fuzz/stop.h"

namespace diverge::cmd {
namespace {

namespace fs = std::filesystem;

void put_line(std::FILE* stream, std::string_view text) {
  std::string line(text);
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f; };
  std::replace_if(line.begin(), line.end(), is_control, '?');
  line += '\n';
  std::fputs(line.c_str(), stream);
  std::fflush(stream);
}

bool write_in_place(const std::string& path, std::string_view text) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (!file) return false;
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  return std::fclose(file) == 0 && written;
}

}  // namespace

void print_line(std::string_view text) { put_line(stdout, text); }

// As ASCII, which reads the same in every locale.
void print(const Json& value) { print_line(value.dump(-1, ' ', true, Json::error_handler_t::replace)); }

void say(std::string_view text) { put_line(stderr, text); }

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += row[i] + std::string(widths[i] - row[i].size() + 2, ' ');
    std::replace(line.begin(), line.end(), '\n', ' ');
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string indented(std::string_view text, int width) {
  std::vector<std::string> lines = split(text.substr(0, text.find_last_not_of('\n') + 1), '\n');
  for (std::string& line : lines) line.insert(0, line.empty() ? 0 : width, ' ');
  return join(lines, "\n");
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string duration_text(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  if (whole < 10) return fmt::format("{:.1f}s", seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string shell_words(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || std::strchr("-_./=,:+@", c); };
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const bool plain = !word.empty() && std::all_of(word.begin(), word.end(), is_plain);
    quoted.push_back(plain ? word : "'" + join(split(word, '\''), R"('\'')") + "'");
  }
  return join(quoted, " ");
}

StatusLine::StatusLine()
    : is_terminal_(isatty(STDERR_FILENO) != 0),
      started_(clock_seconds()),
      due_(started_ + (is_terminal_ ? 0 : 5)) {}

bool StatusLine::is_due() const { return clock_seconds() >= due_; }

void StatusLine::show(const std::string& text) {
  if (!is_due()) return;
  const double now = clock_seconds();
  due_ = now + (is_terminal_ ? 0.2 : std::clamp((now - started_) / 4, 5.0, 60.0));
  if (!is_terminal_) return say(text);
  // A line that wraps could not be rewritten.
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  std::fprintf(stderr, "\r%.*s\033[K", size.ws_col > 0 ? size.ws_col - 1 : 79, text.c_str());
  visible_ = true;
}

void StatusLine::clear() {
  if (visible_) std::fputs("\r\033[K", stderr);
  visible_ = false;
}

void check_writable(const std::string& path) {
  std::error_code error;
  if (path == "-") return;
  if (fs::is_directory(path, error)) throw BadInput("cannot write {}: it is a directory", path);
  const fs::path directory = fs::absolute(path).parent_path();
  fs::create_directories(directory, error);
  if (error) throw BadInput("cannot write {}: {}", path, error.message());
  const std::string existing = fs::exists(path, error) ? path : directory.string();
  if (access(existing.c_str(), W_OK) != 0) throw BadInput("cannot write {}: {}", path, std::strerror(errno));
}

void write_file(const std::string& path, std::string_view text) {
  if (path == "-") {
    std::fwrite(text.data(), 1, text.size(), stdout);
    return;
  }
  check_writable(path);
  // Renaming would replace a link, a pipe or a device instead of writing to it.
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  const bool replaceable = !fs::exists(status) || fs::is_regular_file(status);
  const std::string draft = replaceable ? fmt::format("{}.{}.tmp", path, getpid()) : path;
  if (write_in_place(draft, text) && (!replaceable || std::rename(draft.c_str(), path.c_str()) == 0)) return;
  const std::string cause = std::strerror(errno);
  if (replaceable) fs::remove(draft, error);
  throw EnvironmentError("cannot write {}: {}", path, cause);
}

}  // namespace diverge::cmd
