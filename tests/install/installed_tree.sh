#!/usr/bin/env bash
# installed_tree.sh PROMISE BUILD VERSION: installs, moves the tree, and checks one promise of it.
set -euo pipefail
readonly promise=$1 build=$2 version=$3
consumer=$(realpath "$(dirname "${BASH_SOURCE[0]}")/consumer")
checkout=$(realpath "$consumer/../../..")

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# By component, which leaves the install_manifest.txt of a real installation alone.
for component in kiln_runtime kiln_development; do
  DESTDIR=$scratch cmake --install "$build" --prefix /first --component $component >/dev/null
done
prefix=$scratch/moved
mv first "$prefix"
libdir=$(dirname "$(find "$prefix" -name libkiln.so)")

# For a machine whose only CUDA is the one that ./dev fetched.
lend_toolkits() { ln -s "$build/share/kiln/toolkits" "$prefix/share/kiln/toolkits"; }

find_package() { cmake -S "$consumer" -B out -DCMAKE_PREFIX_PATH="$1" -DKILN_WANTED="$2"; }

case $promise in
  HoldsNothingOfNvidiaAndNamesNoOldPlace)
    strays=$(find "$prefix" -name toolkits -o -iname '*nvrtc*' -o -iname 'libcud*' -o -lname '*/*')
    [[ -z $strays ]] || fail "Not Kiln's to ship:" "$strays"
    paths=$(readelf --dynamic "$prefix"/bin/kiln{,d,-worker} "$libdir"/libkiln{,-c}.so "$prefix"/lib/kiln/*.so)
    [[ $paths == *"soname: [libkiln.so.${version%.*}]"* ]] || fail "No versioned soname:" "$paths"
    ! grep -E 'R(UN)?PATH.*(\[|:)/' <<<"$paths" || fail "A library path is absolute."
    needs=$(readelf --dynamic "$prefix/lib/kiln/libkiln-audit.so" | grep NEEDED | grep -v 'lib\(c\|dl\).so' || true)
    [[ -z $needs ]] || fail "Every process under kiln run would load more:" "$needs"
    ! grep -rIF -e "$checkout/" -e "$build/" -e /first/ "$libdir" || fail "These name an old place."
    ;;
  IsAllBuiltWithTheCommand)
    # That is the only target that ./dev package builds.
    commands=$(ninja -C "$build" -t commands kiln_cli)
    for file in "$prefix"/bin/* "$libdir"/libkiln{.so,-c.so.1}."$version" "$prefix"/lib/kiln/*; do
      grep -qE -- " -o [^ ]*/${file##*/} " <<<"$commands" || fail "${file##*/} is not built."
    done
    ;;
  FindPackageGivesAKernelFromAMovedTree)
    lend_toolkits
    # As / is to /usr where /lib is a link: a prefix that has the libraries and nothing else.
    top=${libdir#"$prefix"/}
    mkdir root && ln -s "$prefix/${top%%/*}" root/
    find_package "$scratch/root" "${version%.*}"
    cmake --build out
    [[ -f $prefix/lib/kiln/libkiln-preload.so ]] || fail "The daemon lacks its library for nvcc."
    "$consumer/expect_kernel.sh" out/consumer "$prefix/bin"
    [[ $("$prefix/bin/kiln" env) == *"'$prefix/lib/kiln/libkiln-audit.so'"* ]] || fail "No kiln env."
    find_package "$prefix" 0.1 || fail "A project that asks for the first release is turned away."
    ! output=$(find_package "$prefix" 1.0 2>&1) || fail "Version $version passed for 1.0."
    [[ $output == *"version: $version"* ]] || fail "$output"
    ;;
  PkgConfigGivesAKernelFromEveryLibraryFolder)
    lend_toolkits
    output=$(PKG_CONFIG_LIBDIR=$libdir/pkgconfig pkg-config --cflags --libs "kiln = $version")
    read -ra flags <<<"${CXXFLAGS:-} $output"
    "${CXX:-c++}" -std=c++17 "$consumer/consumer.cpp" "${flags[@]}" -o consumer
    mkdir libraries && mv "$libdir"/libkiln.so* libraries
    for folder in "$prefix"/{lib,lib64,lib/x86_64-linux-gnu}; do
      mkdir -p "$folder" && cp -a libraries/* "$folder"
      LD_LIBRARY_PATH=$folder "$consumer/expect_kernel.sh" ./consumer "$prefix/bin"
    done
    ;;
  ACProgramGetsAKernelFromAMovedTree)
    lend_toolkits
    sanitizers=$(grep -o -- '-fsanitize=[a-z,]*' <<<"${CXXFLAGS:-}" || true)
    read -ra flags <<<"$sanitizers $(PKG_CONFIG_LIBDIR=$libdir/pkgconfig pkg-config --cflags --libs kiln-c)"
    cc -std=c99 "$consumer/c/consumer.c" "${flags[@]}" -Wl,-rpath,"$libdir" -o consumer
    ! readelf --dynamic consumer | grep 'libkiln\.so' || fail "It would not outlive this release."
    CFLAGS=$sanitizers cmake -S "$consumer/c" -B out -DCMAKE_PREFIX_PATH="$prefix"
    cmake --build out
    unset KILN_SOCKET KILN_AUTOSTART
    export XDG_RUNTIME_DIR=$scratch KILN_CACHE_DIR=$scratch/cache
    output=$(PATH=/nowhere ./consumer && PATH=/nowhere out/consumer) || true
    "$prefix/bin/kiln" stop
    (($(grep -c '^ELF sm_86 .*softmax' <<<"$output") == 2)) || fail "No cubins:" "$output"
    ;;
  AsASubprojectLeavesItsParentAlone)
    for type in '' Debug; do
      cmake -S "$consumer" -B out -DCMAKE_BUILD_TYPE=$type -DKILN_URL=unused \
        -DFETCHCONTENT_SOURCE_DIR_KILN="$checkout"
    done
    cmake --install out --prefix parent
    [[ ! -e parent ]] || fail "The parent installs Kiln's files unasked."
    ;;
  *) fail "No such promise: $promise" ;;
esac
