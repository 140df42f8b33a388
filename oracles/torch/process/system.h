// The operating system's side of running workers: descriptors, spawning, and whole trees of processes.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace diverge {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }

 private:
  int fd_;
};

// Two connected ends, which no program that we start inherits by accident.
std::pair<Descriptor, Descriptor> socket_pair();

struct Command {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment;  // on top of ours
  int input = -1;                                  // becomes its standard input
  std::string log = "/dev/null";                   // gets its standard output and error
  pid_t group = 0;                                 // the process group that it joins; 0 for a new one
};

// Throws EnvironmentError if the program cannot be started.
pid_t spawn(const Command& command);

struct Usage {
  double cpu_seconds = 0;  // of the process and all its descendants, live or reaped
  int64_t resident_bytes = 0;
  int64_t address_space = 0;  // of the process alone
};

Usage usage_of_tree(pid_t root);
Usage usage_of(pid_t process);

// Kills a child of ours with its descendants, and reaps them, so that their CPU time counts as our
// children's. Returns the child's wait status, which is its own if it had ended already.
int end_tree(pid_t root);

// Makes us the parent of any descendant whose own parent ends.
void adopt_orphans();

}  // namespace diverge
