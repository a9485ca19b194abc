#!/usr/bin/env bash
# packages.sh BASE TOOLKIT [deb | moved | fetch]...: shows that a program outside the checkout gets a
# kernel by name from the .deb, from a moved install tree, and through FetchContent from a git URL.
# It builds a copy of the checkout, and deletes the copy and its build folder before it checks.
# BASE is a folder for debootstrap's output: made if missing, and never changed. TOOLKIT holds NVRTC,
# its headers and nvJitLink, as .deps/toolkits/12.9 does. Run this as root on Debian 12, after ./dev setup.
set -euo pipefail
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=/dev/null
source "$checkout/tests/install/debian_tree.sh"

if (($# < 2 || EUID != 0)) || [[ ! " ${*:3}" =~ ^(\ (deb|moved|fetch)?)+$ ]]; then
  echo "Usage, as root: $0 BASE TOOLKIT [deb | moved | fetch]..." >&2
  exit 2
fi
base=$(realpath "$1") toolkit=$(realpath "$2") ways=${*:3}
ways=${ways:-deb moved fetch}

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

scratch=$(mktemp -d /tmp/kiln-packages.XXXXXX)
trap 'rm -rf --one-file-system "$scratch"' EXIT
cd "$scratch"
export CMAKE_GENERATOR=Ninja KILN_TOOLKIT=$toolkit
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi

copy_sources "$checkout" kiln
cp -r kiln/tests/install/consumer .
git -C kiln init --quiet --initial-branch main
git -C kiln add --all
git -C kiln -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message Copy
git clone --quiet --bare kiln kiln.git
if [[ $ways =~ deb|moved ]]; then
  # With NVIDIA's files in the build tree, as they are for a developer.
  mkdir -p kiln/.deps/toolkits && ln -s "$toolkit" kiln/.deps/toolkits/
  kiln/dev package | tail -n 1
  cp kiln/build/packages/*.deb kiln.deb
  cmake --install kiln/build --prefix "$scratch/first" >/dev/null
fi
rm -rf kiln

check_deb() {
  dpkg-deb --field kiln.deb Package Version Installed-Size Depends
  make_tree "$base" tree
  cp kiln.deb tree/opt/
  cp -a consumer tree/opt/
  cp -a "$toolkit" tree/opt/toolkit
  apt_install tree /opt/kiln.deb

  # Before a compiler is installed, whose libraries could stand in for a missing Depends.
  # shellcheck disable=SC2016  # The inner shell expands these.
  in_tree tree user 'export KILN_TOOLKIT=/opt/toolkit
    ! ldd /usr/bin/kiln{,d,-worker} /usr/lib/libkiln{,-c}.so /usr/lib/kiln/*.so | grep "not found" || exit 1
    kiln compile saxpy --target sm_86 -o saxpy.cubin
    [[ -s saxpy.cubin ]]
    echo "__device__ int f(); __global__ void k(int* x) { *x = f(); }" >k.cu
    echo "__device__ int f() { return 1; }" >f.cu
    kiln compile k.cu --link f.cu --target sm_86 -o linked.cubin
    [[ -s linked.cubin ]]
    kiln run -- grep -q /usr/lib/kiln/libkiln-audit.so /proc/self/maps
    kiln stop'
  ! dpkg-deb --contents kiln.deb | grep -iE 'toolkits|nvrtc|libcud' || fail "NVIDIA's files are in it."
  ! file tree/usr/bin/kiln* tree/usr/lib/libkiln* tree/usr/lib/kiln/* | grep 'not stripped' || fail "Not stripped."
  ! find tree/etc/systemd -name 'kilnd*' | grep . || fail "The package enabled its service."
  grep -q '^kiln:' tree/etc/passwd || fail "The package did not make its service's user."

  apt_install tree g++ cmake make pkgconf
  # shellcheck disable=SC2016
  in_tree tree user 'export KILN_TOOLKIT=/opt/toolkit
    cmake -S /opt/consumer -B out >/dev/null
    cmake --build out >/dev/null
    /opt/consumer/expect_kernel.sh out/consumer /usr/bin
    g++ /opt/consumer/consumer.cpp $(pkg-config --cflags --libs kiln) -o consumer
    /opt/consumer/expect_kernel.sh ./consumer /usr/bin'

  in_tree tree root 'dpkg --purge kiln >/dev/null'
  ! find tree/usr tree/etc -name '*kiln*' | grep . || fail "Purging the package left these."
}

check_moved() {
  mv first "moved tree"
  cmake -S consumer -B out-moved -DCMAKE_PREFIX_PATH="$scratch/moved tree" >/dev/null
  cmake --build out-moved >/dev/null
  consumer/expect_kernel.sh out-moved/consumer "moved tree/bin"
}

check_fetch() {
  # With no build type, so unoptimised. Naming only the program shows that it brings the daemon.
  cmake -S consumer -B out-fetch -DKILN_URL="file://$scratch/kiln.git" >/dev/null
  cmake --build out-fetch --target consumer -- --quiet -k 0
  consumer/expect_kernel.sh out-fetch/consumer out-fetch/_deps/kiln-build/bin
}

for way in $ways; do
  echo "== $way"
  "check_$way"
done
echo "Passed in $SECONDS s: $ways"
