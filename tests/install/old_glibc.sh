#!/usr/bin/env bash
# old_glibc.sh WHEEL [EXTRA]: uses the wheel on a system like AlmaLinux 8, made of conda-forge's
# packages: that distribution's own build of glibc 2.28, and the C++ runtime of GCC 8.
# It needs root, micromamba and pip's index.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
if (($# < 1 || $# > 2 || EUID != 0)); then
  echo "Usage, as root: $0 WHEEL [cu13 | cu12]" >&2
  exit 2
fi
readonly wheel=$1 extra=${2:-cu13}
version=$(sed -E 's/.*-cp3([0-9]+)-[^-]+-[^-]+$/3.\1/' <<<"$wheel")

root=$(mktemp -d /tmp/kiln-glibc.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
fetch() { micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"; }
fetch "$root/usr/local" --relocate-prefix /usr/local "python=$version" bash coreutils findutils grep \
  sysroot_linux-64=2.28 gxx_impl_linux-64=13.4
fetch "$root/gcc8" libstdcxx-ng=8.5 libgcc-ng=8.5
cp -a "$root"/usr/local/*-conda-linux-gnu/sysroot/. "$root"
mkdir -p "$root"/{bin,dev,proc,tmp,usr/bin,wheels}
ln -sf /usr/local/bin/env "$root/usr/bin/"
ln -sf /usr/local/bin/bash "$root/bin/sh"
cp -L "$root"/gcc8/lib/{libgcc_s.so.1,libstdc++.so.6} "$root/lib64/"
cp "$here/use_wheel.sh" "$root"
python3 -m pip download --quiet --disable-pip-version-check --only-binary :all: \
  --python-version "$version" --platform=manylinux{2010,2014,_2_27,_2_28}_x86_64 \
  --dest "$root/wheels" "${wheel}[$extra]"

# shellcheck disable=SC2016  # The inner shell expands these.
unshare --mount --pid --net --fork --kill-child bash -euc '
  mount -t proc proc "$0/proc"
  mount --rbind /dev "$0/dev"
  chroot "$0" "$@"
  exit' "$root" /usr/bin/env -i PATH=/usr/local/bin:/usr/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels \
  NVCC_CCBIN=/usr/local/bin/x86_64-conda-linux-gnu-g++ /use_wheel.sh "kiln-cuda[$extra]" |
  tee -a /dev/stderr | grep 'works on glibc 2[.]28' >/dev/null
