# Sourced by the other scripts: installs what is missing, and builds. Installers and builds are kept off
# standard input and output, which belong to the command that the caller goes on to run.
# shellcheck shell=bash

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/diverge

fail() {
  echo "${0##*/}: $*" >&2
  exit 3
}

# Prints the comment that the calling script opens with.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

# A requirement is PROBE=PACKAGE: a command, a pkg-config module (pc:NAME), a Python module (py:NAME) or a
# pattern of files (/PATH), and the Debian package that has it.
is_present() {
  case $1 in
    pc:*) pkg-config --exists "${1#pc:}" ;;
    py:*) python3 -c "import ${1#py:}" ;;
    /*) compgen -G "$1" ;;
    *) command -v "$1" ;;
  esac >/dev/null 2>&1
}

# require PROBE=PACKAGE..
require() {
  local requirement missing=() as_root=()
  for requirement; do
    is_present "${requirement%%=*}" || missing+=("${requirement#*=}")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  is_present apt-get || fail "install your system's equivalents of these Debian packages: ${missing[*]}"
  local advice="as root, run: apt-get install ${missing[*]}"
  if [[ $EUID -ne 0 ]]; then
    is_present sudo || fail "packages are missing; $advice"
    as_root=(sudo)
  fi
  echo "${0##*/}: installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, although the others may have all that we need.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" </dev/null >&2 ||
    fail "could not install packages; $advice"
}

# The requirement for libFuzzer's library and headers.
# shellcheck disable=SC2034
libfuzzer='/usr/lib*/llvm-19/lib/clang/19/lib/*/libclang_rt.fuzzer*=libclang-rt-19-dev'

require_build_tools() {
  local speedups=()
  # The build does without these, so they are asked for only where they are sure to be had.
  if is_present apt-get && [[ $EUID -eq 0 || -n ${CI:-} ]]; then
    speedups=(ccache=ccache mold=mold /usr/include/mimalloc.h=libmimalloc-dev)
  fi
  require c++=g++ cmake=cmake ninja=ninja-build pkg-config=pkg-config flock=util-linux "${speedups[@]}" \
    pc:fmt=libfmt-dev pc:nlohmann_json=nlohmann-json3-dev pc:CLI11=libcli11-dev pc:sqlite3=libsqlite3-dev \
    pc:openblas=libopenblas-dev pc:gtest=libgtest-dev pc:gmock=libgmock-dev /usr/include/utf8cpp=libutfcpp-dev
}

# Sets `tools` to the folder of a cached virtual environment's commands: pytest, ruff, mypy and the like.
require_python_tools() {
  require python3=python3 py:ensurepip=python3-venv flock=util-linux
  local requirements=$root/scripts/requirements.txt environment
  environment=$cache/tools/$({ python3 --version; cat "$requirements"; } | sha256sum | cut -c1-16)
  tools=$environment/bin
  mkdir -p "$cache/tools"
  (
    flock 9
    [[ -e $environment/.complete && -x $tools/python ]] && exit
    echo "${0##*/}: installing Python tools in $environment"
    python3 -m venv --clear "$environment" &&
      "$tools/python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements" &&
      touch "$environment/.complete"
  ) 9>"$environment.lock" </dev/null >&2 || fail "could not install the tools of scripts/requirements.txt"
}

build_directory() {
  if [[ $1 == default ]]; then echo "$root/build"; else echo "$root/build-$1"; fi
}

# build PRESET TARGET..
build() {
  local preset=$1 directory
  directory=$(build_directory "$preset")
  shift
  mkdir -p "$directory"
  (
    # Several commands may be started at once from one checkout.
    flock 9
    cd "$root" || exit
    # A tree that was configured elsewhere, and then copied or moved here, would build the old sources.
    if ! grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$directory/CMakeCache.txt"; then
      rm -f "$directory/CMakeCache.txt" "$directory/build.ninja"
    fi
    [[ -e $directory/build.ninja ]] || cmake --preset "$preset" || exit
    if [[ -t 2 ]]; then
      ninja -C "$directory" "$@"
    else
      set -o pipefail
      ninja -C "$directory" "$@" | sed -u -E '/Re-checking globbed|^ninja: (Entering directory|no work to do)/d'
    fi
  ) 9>"$directory/.lock" </dev/null >&2 || fail "the build failed"
}

# Prints the path of the binary: in a checkout one that is up to date, and otherwise the installed one.
find_diverge() {
  if [[ -e $root/CMakePresets.json ]]; then
    require_build_tools
    build default diverge
    echo "$root/build/diverge"
  else
    PATH=$root/../../bin:$PATH command -v diverge || fail "diverge is not on PATH; name it with --diverge"
  fi
}
