#!/usr/bin/env bash
# check_ops_includes.sh FOLDER: kiln::Ops must show that the public client is enough for such a
# layer, so its sources may include only each other, <kiln/…> and the standard library.
set -euo pipefail

includes=$(grep --recursive --line-number --extended-regexp '^\s*#\s*include' "$1")
if grep --invert-match --extended-regexp \
  '#include (<[a-z_]+>|<kiln/[a-z_]+\.hpp>|"client/ops/[a-z_]+\.hpp")' <<<"$includes"; then
  echo "Those headers are not public. Use <kiln/…>, or make public what is missing there." >&2
  exit 1
fi
