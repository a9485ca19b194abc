#!/usr/bin/env bash
# use_wheel.sh REQUIREMENT: installs it in a fresh virtual environment, and uses each part of it.
# wheel.sh and old_glibc.sh give it a system to do that on.
set -euo pipefail

folder=$(mktemp -d /tmp/kiln-wheel.XXXXXX)
bare() {
  env -i PATH=/usr/bin:/bin HOME="$folder" XDG_RUNTIME_DIR="$folder" ${NVCC_CCBIN:+"NVCC_CCBIN=$NVCC_CCBIN"} \
    "$folder/env/bin/$1" "${@:2}"
}
trap 'bare kiln stop; rm -rf "$folder"' EXIT
python3 -m venv "$folder/env"
"$folder/env/bin/pip" install --quiet --disable-pip-version-check "$1"
cd "$folder"

bare python - <<'END'
import kiln
made = kiln.compile("softmax", target="sm_90a", defines={"TYPE": "half"})
assert made.origin == "compiled" and made.code.startswith(b"\x7fELF"), made
print(made.kernels[0].name, "by NVRTC", made.toolchain)
END
bare kiln stats --json | grep -q '"compiles": 1,' # The command and the package share a daemon.
for n in 1 2 3; do
  printf '%s\n' '#include <cuda_fp16.h>' "__global__ void k$n() {}" >warm.cu
  bare kiln compile warm.cu --target sm_90a >/dev/null
done
bare kiln stats --json | grep '"warm_compiles": [1-9]'
echo '__device__ int f(); __global__ void k(int* x) { *x = f(); }' >k.cu
echo '__device__ int f() { return 1; }' >f.cu
bare kiln compile k.cu --link f.cu --target sm_90a -o linked.cubin
[[ -s linked.cubin ]]
if [[ $1 == *cu13* ]]; then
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

# The commands find the package through a link, and in pip's other layout.
ln -s "$folder/env/bin/kilnd" linked
./linked --version
mkdir -p 'a [target]/bin'
cp -r env/lib/python3.??/site-packages/kiln* 'a [target]'
cp env/bin/kiln 'a [target]/bin'
'a [target]/bin/kiln' env | grep -F 'a [target]/kiln/lib/kiln/libkiln-audit.so'

bare python - <<'END'
import ctypes, importlib.metadata, pathlib
package = importlib.metadata.distribution("kiln-cuda")
assert pathlib.Path("env/bin/kiln").read_bytes().startswith(b"\x7fELF"), "It waits for Python."
if "manylinux" in package.read_text("WHEEL"):
    (crypto,) = (file.locate() for file in package.files if file.name.startswith("libcrypto"))
    folder = ctypes.CDLL(crypto).X509_get_default_cert_dir
    folder.restype = ctypes.c_char_p
    assert folder() == b"/etc/ssl/certs", folder()
    assert "Apache License" in package.read_text("licenses/openssl/LICENSE.txt")
END
echo "$1 works on $(getconf GNU_LIBC_VERSION), with $(bare python --version)"
