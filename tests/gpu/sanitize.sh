#!/usr/bin/env bash
# Runs the tests of linking, of the device primitives and, at small sizes, of the built-in kernels under
# compute-sanitizer's memcheck, racecheck, synccheck and initcheck.
# Usage: tests/gpu/sanitize.sh [BUILD FOLDER [GTEST FILTER]]
set -euo pipefail

readonly tests=${1:-build}/tests/gpu_tests
readonly filter=${2:-Linked.*:Primitives*:*OpsResults*/native:*OpsResults*/fallbacks-*Nan*:*BitForBit*}
export KILN_TEST_SANITIZED=1

fail() {
  echo "sanitize.sh: $1" >&2
  exit 1
}

# Prints one line, and the whole output too if the test or the tool found fault.
sanitize_one() {
  local tests=$1 tool=$2 name=$3 output
  # The daemon that a test starts runs no kernels, so the tool stays out of it.
  if ! output=$(compute-sanitizer --tool "$tool" --error-exitcode 1 \
    --target-processes application-only "$tests" --gtest_filter="$name" 2>&1); then
    if [[ $output == *'Dynamic Parallelism is not supported by the selected tool'* ]]; then
      echo "skipped $tool $name"
      return
    fi
    printf '%s\n' "FAILED  $tool $name" "$output"
    return 1
  elif [[ $output == *'[  SKIPPED ]'* ]]; then
    echo "skipped $tool $name"
  else
    echo "clean   $tool $name"
  fi
}
export -f sanitize_one

[[ -x $tests ]] || fail "$tests is missing. Run ./dev build, or name the build folder."
command -v compute-sanitizer >/dev/null ||
  fail "compute-sanitizer is not on the PATH. It comes with the CUDA Toolkit."

mapfile -t names < <("$tests" --gtest_list_tests --gtest_filter="$filter" |
  awk '/^[^ ]+\.( |$)/ { suite = $1 } /^  / { print suite $1 }')
((${#names[@]} > 0)) || fail "No test matches $filter."

report=$(mktemp)
trap 'rm -f "$report"' EXIT
for tool in racecheck memcheck synccheck initcheck; do printf "$tool %s\n" "${names[@]}"; done |
  xargs -n 2 -P "$(nproc)" bash -c 'sanitize_one "$@"' - "$tests" | tee "$report" ||
  fail "Some runs failed; their output is above."
grep -q '^clean' "$report" || fail "Every test was skipped. Run this on a machine with a GPU."
