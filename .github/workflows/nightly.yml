# Replays the corpus on one PyTorch release against another, fuzzes it in shards, merges them and reports.
# The corpus lives in the Actions cache between nights. docs/nightly.md explains the parts.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      torch:
        description: PyTorch release
        default: "2.16.0"
      baseline:
        description: Release to compare with, so that only regressions fail the night; empty for none
        default: "2.15.0"
      time:
        description: Wall time of each shard
        default: 2h

permissions:
  contents: read

# Two nights at once would each save a corpus that lacks the other's findings.
concurrency: nightly

env:
  TORCH: ${{ inputs.torch || '2.16.0' }}
  BASELINE: ${{ github.event_name == 'schedule' && '2.15.0' || inputs.baseline }}
  TIME: ${{ inputs.time || '2h' }}

jobs:
  replay:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: scripts/package night
      - uses: actions/cache@v4
        with:
          path: ~/.cache/diverge/torch
          key: torch-${{ env.TORCH }}-${{ env.BASELINE }}
      - uses: actions/cache/restore@v4
        with:
          path: night/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - name: Replay
        run: |
          python=$(scripts/get-torch "$TORCH")
          [ -z "$BASELINE" ] || baseline=$(scripts/get-torch "$BASELINE")
          scripts/nightly --stages replay --corpus night/corpus --python "$python" ${baseline:+--baseline "$baseline"}
      - uses: actions/upload-artifact@v4
        with:
          name: start
          path: night

  fuzz:
    needs: replay
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: start
          path: night
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/diverge/torch
          key: torch-${{ env.TORCH }}-${{ env.BASELINE }}
      - run: sudo apt-get update && sudo apt-get install --yes ./night/*.deb
      - name: Fuzz
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          python=$(scripts/get-torch "$TORCH")
          [ -z "$BASELINE" ] || baseline=$(scripts/get-torch "$BASELINE")
          scripts/nightly --stages fuzz --diverge diverge --corpus night/corpus --python "$python" \
            ${baseline:+--baseline "$baseline"} --shard "$SHARD" --time "$TIME" --jobs "$(nproc)"
      # A shard that was cancelled or failed still has findings to give.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: night/corpus

  report:
    needs: [replay, fuzz]
    if: always() && needs.replay.result == 'success'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: start
          path: night
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: sudo apt-get update && sudo apt-get install --yes ./night/*.deb
      - run: diverge merge shards/* --corpus night/corpus
      - uses: actions/cache/save@v4
        with:
          path: night/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report, and fail if a finding is new or regressed
        run: scripts/nightly --stages report --diverge diverge --corpus night/corpus
      - if: always()
        run: cat diverge-report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: |
            diverge-report
            night/corpus
