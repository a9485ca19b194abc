#!/usr/bin/env bash
# Runs the GPU tests of a tree that pack.sh made: GoogleTest's in shards, and Python's beside them.
# Usage, from that tree's root: tests/gpu/run_packed.sh [GOOGLETEST ARGUMENT]...
set -euo pipefail

readonly shards=6
export LD_LIBRARY_PATH=$PWD/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export KILN_TEST_PTX_DIR=$PWD/old-targets KILN_TEST_BUNDLE=$PWD/old-targets/compute_61.bundle

if ! nvidia-smi --list-gpus; then
  echo "run_packed.sh: this machine has no NVIDIA GPU, so every test would skip." >&2
  exit 1
fi

rm -rf logs && mkdir logs
declare -A running
for ((shard = 0; shard < shards; shard++)); do
  GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard build/tests/gpu_tests "$@" &>"logs/shard-$shard" &
  running[shard-$shard]=$!
done
python_files=(frameworks tuning_on_gpu autograd torch jax)
if (($# > 0)); then python_files=(); fi
for file in "${python_files[@]}"; do
  PYTHONPATH=build/python python3 -B -m pytest -q -rs "tests/python/test_$file.py" &>"logs/$file" &
  running[$file]=$!
done

status=0
for name in "${!running[@]}"; do
  if ! wait "${running[$name]}"; then
    status=1
    printf '%s\n' "$name failed. The end of logs/$name:" "$(tail -n 40 "logs/$name")"
  fi
done

count() { cat logs/shard-* | grep -c "^\[ *$1 *\] .* ([0-9]* ms)$" || true; }
echo "GoogleTest: $(count OK) passed, $(count SKIPPED) skipped, $(count FAILED) failed"
for file in "${python_files[@]}"; do echo "Python, $file: $(tail -n 1 "logs/$file")"; done
exit $status
