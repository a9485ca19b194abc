#!/usr/bin/env bash
# In a fresh virtual environment, `pip install` alone must give a kernel by name, with every
# installed toolkit hidden. It needs root, for a mount namespace, and pip's index.
# Usage: tests/install/wheel.sh REQUIREMENT, such as one of
#   "$(./dev wheel)[cu13]"
#   "kiln-cuda[cu12] @ git+file://localhost$PWD"
set -euo pipefail

if [[ ${1:-} != --hidden ]]; then exec unshare --mount "$0" --hidden "$1"; fi
for toolkit in /usr/local/cuda* /opt/cuda /opt/conda; do
  if [[ -d $toolkit && ! -L $toolkit ]]; then mount -t tmpfs none "$toolkit"; fi
done

exec "$(dirname "${BASH_SOURCE[0]}")/use_wheel.sh" "$2"
