#!/usr/bin/env bash
# The three jobs of a night; scripts/slurm/submit passes the arguments. Only one job ever has a given corpus
# open, because SQLite's locks cannot be trusted on a network file system.
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -Eeuo pipefail
# Status 1 means a finding, so a command that fails here must not pass it on.
trap 'exit 3' ERR

role=$1 nightly=$2 diverge=$3 corpus=$4 out=$5 work=$6 shards=$7
shift 7

replay() {
  exec "$nightly" "$@" --stages replay --diverge "$diverge" --corpus "$corpus" --out "$work/replay"
}

# A shard starts from a copy of the corpus, so that it knows the known bugs. It writes straight to the shared
# file system: whenever it is pre-empted its work is there, and it goes on from it when it is requeued.
shard() {
  local index=$SLURM_ARRAY_TASK_ID
  local own=$work/shard-$index
  mkdir -p "$own"
  if [[ -d $corpus && ! -d $own/corpus ]]; then
    rm -rf "$own/copy"
    cp -R "$corpus/." "$own/copy"
    mv "$own/copy" "$own/corpus"
  fi
  [[ " $* " == *" --jobs "* ]] || set -- "$@" --jobs "${SLURM_CPUS_PER_TASK:-1}"
  exec "$nightly" "$@" --stages fuzz --shard "$index/$shards" --diverge "$diverge" --corpus "$own/corpus" --out "$own"
}

merge() {
  local status=0 part index parts=("$work/replay")
  for ((index = 0; index < shards; index++)); do parts+=("$work/shard-$index"); done
  for part in "${parts[@]}"; do
    if [[ -d $part/corpus ]]; then
      if "$diverge" merge "$part/corpus" --corpus "$corpus"; then rm -r "$part/corpus"; else status=3; fi
    fi
    if ! grep -qsx 0 "$part/status"; then
      echo "${part##*/} failed or did not finish; see $part/log"
      status=3
    fi
  done
  "$nightly" --stages report --diverge "$diverge" --corpus "$corpus" --out "$out" || status=$((status ? status : $?))
  echo "$status" >"$out/status"
  exit "$status"
}

case $role in
  replay) replay "$@" ;;
  shard) shard "$@" ;;
  merge) merge ;;
esac
