#!/usr/bin/env bash
# Packs what the GPU tests and the benchmark need of a build, for a machine that cannot build Kiln.
# Usage, from the project's root: tests/gpu/pack.sh BUILD_FOLDER ARCHIVE
set -euo pipefail

readonly build=$1 archive=$2
unset KILN_SOCKET KILN_AUTOSTART
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
readonly root=$staging/kiln-gpu-tests
mkdir -p "$root"/{build,libraries,old-targets}

cp -a --parents dev README.md docs examples bench tests/gpu tests/python "$root"
# The benchmark's `cutlass` row is left out where these are missing.
readonly cutlass=.deps/cutlass/cutlass_library/source/include
if [[ -d $cutlass ]]; then
  mkdir -p "$root/${cutlass%/*}"
  cp -a "$cutlass" "$root/$cutlass"
  cp .deps/cutlass/*.dist-info/licenses/LICENSE.txt "$root/.deps/cutlass"
fi
(
  cd "$build"
  shopt -s nullglob
  cp -a --parents bin lib python share/kiln/{include,library} examples \
    tests/{gpu_tests,bench,bench_kernel[s],*.cu,*.cpp,*.md} "$root/build"
)
rm -rf "$root/build/examples/CMakeFiles"

# Compiling for the oldest targets needs NVRTC 12, which the other machine may lack.
kiln() { XDG_RUNTIME_DIR=$staging KILN_CACHE_DIR=$staging/cache "$build/bin/kiln" "$@" >/dev/null; }
for target in compute_52 compute_61; do
  kiln compile tests/gpu/primitives.cu --target $target -o "$root/old-targets/$target.ptx"
done
kiln warm --all --target compute_61 -o "$root/old-targets/compute_61.bundle"
kiln stop

# The other machine must have a C and a C++ runtime at least as new as these. The rest travels.
while read -r file; do
  [[ $(head -c 4 "$file" | tr -d '\0') == $'\177ELF' ]] || continue
  strip --strip-unneeded "$file"
  ldd "$file" | awk '$3 ~ /^\/(usr\/)?lib/ && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $3 }'
done < <(find "$root/build" -type f -perm -u+x) | sort -u | xargs -r cp -t "$root/libraries"

mkdir -p "$(dirname "$archive")"
tar -C "$staging" -czf "$archive" kiln-gpu-tests
