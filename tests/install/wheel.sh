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

folder=$(mktemp -d /tmp/kiln-wheel.XXXXXX)
bare() { env -i PATH=/usr/bin:/bin HOME="$folder" XDG_RUNTIME_DIR="$folder" "$folder/env/bin/$1" "${@:2}"; }
trap 'bare kiln stop; rm -rf "$folder"' EXIT
python3 -m venv "$folder/env"
"$folder/env/bin/pip" install --quiet --disable-pip-version-check "$2"
cd "$folder"

bare python - <<'END'
import kiln
made = kiln.compile("softmax", target="sm_90a", defines={"TYPE": "half"})
assert made.origin == "compiled" and made.code.startswith(b"\x7fELF"), made
print(made.kernels[0].name, "by NVRTC", made.toolchain)
END
bare kiln stats --json | grep -q '"compiles": 1,' # The command and the package share a daemon.
if [[ $2 == *cu13* ]]; then
  echo '__global__ void k() {} int main() { k<<<1, 1>>>(); }' >host.cu
  bare kiln compile host.cu --target sm_90a | grep 'by nvcc'
fi
bare kiln run --stats -- "$folder/env/bin/python" - 2>&1 <<'END' | grep '1 compiled by the daemon'
import ctypes, glob
nvrtc = ctypes.CDLL(glob.glob("env/lib/*/site-packages/nvidia/*/lib/libnvrtc.so.*")[0])
ctypes.CDLL(glob.glob("env/lib/*/site-packages/nvidia/*/lib/libnvrtc-builtins.so.*")[0])
program = ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void k() {}", None, 0, None, None)
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
END
(($(find "$folder/kiln" -name '*.sock' | wc -l) == 1)) # The program found the same daemon.
bare kiln doctor | grep NVRTC | grep "$folder/env"
if ldd env/lib/python*/site-packages/kiln/bin/* | grep '=>' | grep -vE "$folder|lib(c|m|gcc_s|stdc\+\+)\.so"; then
  echo "wheel.sh: The wheel lacks those libraries." >&2
  exit 1
fi
echo "wheel.sh: $2 works"
