#include "oracles/torch/process/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

struct Status {
  pid_t pid = 0;
  pid_t parent = 0;
  Usage usage;
};

std::optional<Status> read_status(pid_t pid) {
  const Descriptor file(open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  if (file.get() < 0 || read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return std::nullopt;
  // The second field is the program's name in parentheses, and may hold anything.
  const char* name_end = std::strrchr(buffer.data(), ')');
  if (name_end == nullptr) return std::nullopt;
  const std::vector<std::string> fields = split(name_end + 2, ' ');
  const auto field = [&](int number) { return std::stoll(fields.at(number - 3)); };  // as proc(5) counts
  const auto ticks = static_cast<double>(field(14) + field(15) + field(16) + field(17));
  return Status{
      pid,
      static_cast<pid_t>(field(4)),
      {ticks / static_cast<double>(sysconf(_SC_CLK_TCK)), field(24) * sysconf(_SC_PAGESIZE), field(23)}};
}

// Parents come before their children.
std::vector<Status> tree_of(pid_t root) {
  std::vector<Status> all;
  if (DIR* folder = opendir("/proc")) {
    while (const dirent* entry = readdir(folder)) {
      const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
      if (const auto status = pid > 0 ? read_status(pid) : std::nullopt) all.push_back(*status);
    }
    closedir(folder);
  }
  std::vector<Status> tree = {read_status(root).value_or(Status{.pid = root})};
  for (size_t i = 0; i < tree.size(); ++i) {
    for (const Status& status : all) {
      if (status.parent == tree[i].pid) tree.push_back(status);
    }
  }
  return tree;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : changes) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

int reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw EnvironmentError("cannot make a socket: {}", std::strerror(errno));
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

pid_t spawn(const Command& command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, command.input, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, command.log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

  // The child must not inherit the signals that we block or ignore.
  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setpgroup(&attributes, command.group);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> words = command.words;
  std::vector<std::string> environment = environment_with(command.environment);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0].c_str(), &actions, &attributes, pointers_to(words).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw EnvironmentError("cannot run '{}': {}", words[0], std::strerror(error));
  return pid;
}

Usage usage_of_tree(pid_t root) {
  Usage total;
  for (const Status& status : tree_of(root)) {
    total.cpu_seconds += status.usage.cpu_seconds;
    total.resident_bytes += status.usage.resident_bytes;
  }
  return total;
}

Usage usage_of(pid_t process) { return read_status(process).value_or(Status{}).usage; }

int end_tree(pid_t root) {
  kill(root, SIGSTOP);  // so that it starts nothing between the listing and the killing
  const std::vector<Status> tree = tree_of(root);
  for (const Status& member : tree) kill(member.pid, SIGKILL);
  const int status = reap(root);
  // Each has become our child by the time that its parent is reaped.
  for (size_t i = 1; i < tree.size(); ++i) reap(tree[i].pid);
  return status;
}

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

}  // namespace diverge
