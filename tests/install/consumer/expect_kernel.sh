#!/usr/bin/env bash
# expect_kernel.sh CONSUMER BIN: the consumer must start BIN/kilnd by itself and get a cubin from it.
set -euo pipefail
readonly consumer=$1 bin=$2

scratch=$(mktemp -d /tmp/kiln-consumer.XXXXXX)
pid=
stop_daemon() {
  if [[ -n $pid ]] && kill "$pid"; then
    while [[ -e /proc/$pid/exe ]]; do sleep 0.02; done
  fi
  rm -rf "$scratch"
}
trap stop_daemon EXIT
unset KILN_SOCKET KILN_AUTOSTART KILN_LIBRARY
# The idle limit ends a daemon whose consumer failed before it told the process id.
export XDG_RUNTIME_DIR=$scratch KILN_CACHE_DIR=$scratch/cache KILN_IDLE_EXIT=60

output=$(PATH=/nowhere "$consumer")
{ read -r pid && read -r kernel; } <<<"$output"
daemon=$(readlink "/proc/$pid/exe")
echo "$daemon served: $kernel"
if [[ $kernel != 'ELF sm_86 '*softmax* || $daemon != "$(realpath "$bin/kilnd")" ]]; then
  echo "Expected $bin/kilnd to serve softmax as a cubin for sm_86." >&2
  exit 1
fi
