#include "oracles/torch/process/scratch.h"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "engine/core/error.h"

namespace diverge {
namespace {

namespace fs = std::filesystem;

// The shell is in the group too, so it can send KILL only as its last act. The second removal takes what a
// dying compiler wrote during the first.
constexpr const char* kJanitor =
    R"(trap '' HUP INT TERM; read -r _; kill -TERM 0; rm -rf -- "$1"; sleep 0.3; rm -rf -- "$1"; kill -KILL 0)";

}  // namespace

Scratch::Scratch() {
  const char* root = std::getenv("TMPDIR");
  path_ = fs::absolute(root != nullptr && *root != '\0' ? root : "/tmp") / "diverge-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw EnvironmentError("cannot make the temporary folder {}: {}; set TMPDIR to a writable folder", path_,
                           std::strerror(errno));
  }
  auto [ours, theirs] = socket_pair();
  lifeline_ = std::move(ours);
  janitor_ = spawn({.words = {"/bin/sh", "-c", kJanitor, "janitor", path_}, .input = theirs.get()});
}

Scratch::~Scratch() {
  remove_folder(path_);
  kill(-janitor_, SIGKILL);
  end_tree(janitor_);
}

std::string Scratch::new_folder() {
  const std::string folder = fmt::format("{}/{}", path_, ++folders_);
  std::error_code error;
  fs::create_directory(folder, error);
  if (error) throw EnvironmentError("cannot make the folder {}: {}", folder, error.message());
  return folder;
}

void Scratch::write(const std::string& relative, std::string_view text) const {
  const fs::path file = fs::path(path_) / relative;
  std::error_code ignored;  // the write fails too
  fs::create_directories(file.parent_path(), ignored);
  std::ofstream stream(file);
  if (!(stream << text).flush()) {
    throw EnvironmentError("cannot write {}: {}", file.string(), std::strerror(errno));
  }
}

void remove_folder(const std::string& path) {
  std::error_code ignored;  // nothing better can be done in a destructor
  fs::remove_all(path, ignored);
}

}  // namespace diverge
