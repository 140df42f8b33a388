// A temporary folder and a process group that end when we do, however that happens. A small shell leads the
// group and waits on a socket of ours; when the socket closes it kills the group and removes the folder.
#pragma once

#include <string>

#include "oracles/torch/process/system.h"

namespace diverge {

class Scratch {
 public:
  // Throws EnvironmentError if the folder cannot be made.
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  pid_t group() const { return janitor_; }

  // Makes a new, empty folder inside.
  std::string new_folder();
  // `relative` may have folders that do not exist yet.
  void write(const std::string& relative, std::string_view text) const;

 private:
  std::string path_;
  Descriptor lifeline_;
  pid_t janitor_ = 0;
  int folders_ = 0;
};

void remove_folder(const std::string& path);

}  // namespace diverge
