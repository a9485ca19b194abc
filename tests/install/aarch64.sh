#!/usr/bin/env bash
# aarch64.sh BASE FOLDER [CTEST ARGUMENT]...: cross-builds all of Kiln for aarch64, and runs tests
# under qemu-user with NVIDIA's aarch64 NVRTC. BASE is a folder for debootstrap's output. FOLDER keeps
# the system and the build for the next run. Run this as root, on Linux 6.7 or newer.
set -euo pipefail
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=/dev/null
source "$checkout/tests/install/debian_tree.sh"

if (($# < 2 || EUID != 0)); then
  echo "Usage, as root: $0 BASE FOLDER [CTEST ARGUMENT]..." >&2
  exit 2
fi
base=$1 tree=$(realpath -m "$2")
shift 2

# fetch FOLDER LIST: the wheels that ./dev pins in LIST, for aarch64.
fetch() {
  local pins
  mapfile -t pins < <(sed -n "/^readonly $2=/,/^)/p" "$checkout/dev" | grep -oE '[a-z0-9-]+==[0-9.]+')
  PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
    --only-binary :all: --no-compile --python-version 3.11 --platform=manylinux2014_aarch64 \
    --platform=manylinux_2_{24,27,28}_aarch64 --target "$tree/kiln/.deps/$1" "${pins[@]}"
}

if [[ ! -e $tree/ready ]]; then
  [[ ! -e $tree ]] || { echo "$tree is not from a whole run. Remove it, or name a new folder." >&2 && exit 1; }
  make_tree "$base" "$tree"
  in_tree "$tree" root 'dpkg --add-architecture arm64'
  apt_install "$tree" g++-aarch64-linux-gnu qemu-user-static gcc cmake ninja-build pkgconf \
    flatbuffers-compiler libcli11-dev nlohmann-json3-dev \
    lib{boost1.81,flatbuffers,spdlog,ssl,yaml-cpp,zstd,gtest,gmock,seccomp,hiredis,python3}-dev:arm64
  in_tree "$tree" root 'cd /tmp && apt-get -qq download python3.11-minimal:arm64 && dpkg -x python*.deb /'
  fetch toolkits/13.0 cuda_13_wheels
  fetch toolkits/12.9 cuda_12_wheels
  fetch python python_wheels
  touch "$tree/ready"
fi
copy_sources "$checkout" "$tree/kiln"

build_and_test() {
  set -eu
  cd /kiln
  # qemu leaves a position-independent program's heap no room to grow in place.
  cmake --preset default --toolchain cmake/aarch64.cmake -DCMAKE_CROSSCOMPILING_EMULATOR=env \
    -DCMAKE_EXE_LINKER_FLAGS=-no-pie \
    -DKILN_PYTHON=ON -DPython_EXECUTABLE=/usr/bin/python3.11 >/dev/null
  cmake --build build -- --quiet -k 0
  readelf --file-header build/bin/kilnd | grep AArch64
  run() { ctest --preset default --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" "$@"; }
  if (($# > 0)); then
    run "$@"
    return
  fi
  # Most of the rest need a sandbox, snapshots, an aarch64 g++ for nvcc, or hours.
  run --label-regex '^(unit|c)$'
  run --tests-regex '^Python.arguments$'
}

# The daemon starts its workers itself, so the kernel must hand them to qemu. In a user namespace,
# that holds for these processes alone.
# shellcheck disable=SC2016  # The inner shell expands these.
unshare --map-root-user --mount --pid --fork --kill-child bash -euc '
  mount --rbind /dev "$0/dev"
  mount -t proc proc "$0/proc"
  mount -t binfmt_misc none "$0/proc/sys/fs/binfmt_misc"
  sed "s/:[A-Z]*$/:P/" "$0/usr/lib/binfmt.d/qemu-aarch64.conf" >"$0/proc/sys/fs/binfmt_misc/register"
  chroot "$0" "$@"
  exit' "$tree" env -i PATH=/usr/bin HOME=/root \
  "CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  bash -c "$(declare -f build_and_test); build_and_test \"\$@\"" bash "$@"
echo "Passed on aarch64 in $SECONDS s"
