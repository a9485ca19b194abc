#!/usr/bin/env bash
# build.sh PYTHON_VERSION FOLDER: builds a manylinux_2_28 wheel into FOLDER. `./dev wheel` runs this
# from the project's root, with scikit-build-core, nanobind and auditwheel in .deps/wheel-tools.
set -euo pipefail
readonly version=$1 output=$2 here=$PWD/packaging/wheel work=$PWD/build-wheel

# need_environment FOLDER PACKAGE...
need_environment() {
  if [[ -f $1/packages.txt && $(<"$1/packages.txt") == "${*:2}" ]]; then return; fi
  echo "Fetching from conda-forge into $1: ${*:2}" >&2
  rm -rf "$1"
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$1" "${@:2}"
  echo "${*:2}" >"$1/packages.txt"
}

mapfile -t packages < <(grep -v '^#' "$here/environment.txt")
if [[ $(uname -m) == aarch64 ]]; then packages=("${packages[@]/linux-64/linux-aarch64}"); fi
need_environment "$work/environment" "${packages[@]}"
need_environment "$work/python$version" "python=$version"

rm -rf "$work/plain"
export KILN_WHEEL_ENVIRONMENT=$work/environment PYTHONPATH=$PWD/.deps/wheel-tools
export PATH=$KILN_WHEEL_ENVIRONMENT/bin:$PATH
unset CXXFLAGS LDFLAGS
python3 -m pip --python "$work/python$version/bin/python" wheel --quiet --disable-pip-version-check \
  --no-deps --no-build-isolation --wheel-dir "$work/plain" \
  --config-settings "build-dir=$work/build" \
  --config-settings "cmake.toolchain-file=$here/toolchain.cmake" \
  --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O2 \
  --config-settings cmake.define.KILN_PRECOMPILE=ON .

python3 -B "$here/bundle.py" "$work"/plain/*.whl "$KILN_WHEEL_ENVIRONMENT" "$output"
