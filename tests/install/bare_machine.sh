#!/usr/bin/env bash
# bare_machine.sh BASE [COMMAND]: shows that `./dev demo && ./dev test`, or else COMMAND, passes for an
# ordinary user with sudo on a Debian 12 that has no compiler and no CUDA.
# BASE is a folder for debootstrap's output: made if missing, and never changed. Run this as root.
set -euo pipefail
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=/dev/null
source "$checkout/tests/install/debian_tree.sh"

if (($# < 1 || $# > 2 || EUID != 0)); then
  echo "Usage, as root: $0 BASE [COMMAND]" >&2
  exit 2
fi
command=${2:-./dev demo && ./dev test}

scratch=$(mktemp -d /tmp/kiln-bare.XXXXXX)
trap 'rm -rf --one-file-system "$scratch"' EXIT
tree=$scratch/tree
make_tree "$1" "$tree"
apt_install "$tree" sudo
printf '%s\n' 'user ALL=(ALL) NOPASSWD: ALL' 'Defaults !fqdn' \
  'Defaults env_keep += "http_proxy https_proxy no_proxy"' >"$tree/etc/sudoers.d/user"

found=$(find "$tree" -name 'libnvrtc*' -o -name g++ -o -name cmake)
if [[ -n $found ]]; then
  printf '%s\n' "$1 is not bare. Remove it and run this again. It holds:" "$found" >&2
  exit 1
fi

copy_sources "$checkout" "$tree/home/user/kiln"
in_tree "$tree" root 'chown -R user: ~user/kiln'
in_tree "$tree" user "cd kiln; $command"
echo "Passed on a bare machine in $SECONDS s: $command"
