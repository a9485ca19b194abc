"""bundle.py WHEEL ENVIRONMENT FOLDER: makes a manylinux wheel of one that build.sh has built.

auditwheel copies in the shared libraries of the conda ENVIRONMENT. This then takes the
environment's path out of every file, and adds the licences of all that is not Kiln's own.
"""

import importlib.metadata
import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# Used as headers or as static libraries, where auditwheel cannot see them.
COMPILED_IN = [
    "cli11",
    "flatbuffers",
    "fmt",
    "libboost-headers",
    "nlohmann_json",
    "spdlog",
    "yaml-cpp-static",
]

# Between them, these hold the system's authorities on the Red Hat, Debian and SUSE families.
OPENSSL_PATHS = {
    b"/ssl/cert.pem": b"/etc/ssl/certs/ca-bundle.crt",
    b"/ssl/certs": b"/etc/ssl/certs",
}

Package = dict[str, Any]


def run(module: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)


def drop_absolute_search_paths(program: Path) -> None:
    """conda's compiler adds its environment to the RPATH of all that it links."""
    paths = subprocess.check_output(["patchelf", "--print-rpath", program], text=True).strip()
    own = ":".join(path for path in paths.split(":") if path.startswith("$ORIGIN"))
    if own != paths:
        subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", own, program])
        if not own:
            subprocess.check_call(["patchelf", "--remove-rpath", program])


def relocate(library: Path, environment: Path) -> None:
    """OpenSSL would else trust whatever lay at the environment's path on a user's machine."""

    def replace(path: re.Match[bytes]) -> bytes:
        new = OPENSSL_PATHS.get(path[1], path[0].replace(bytes(environment), b"/nonexistent"))
        if len(new) > len(path[0]):
            sys.exit(f"Build in a folder with a longer path than {environment}.")
        return new.ljust(len(path[0]), b"\0")

    pattern = re.escape(bytes(environment)) + rb"([^\0]*)"
    library.write_bytes(re.sub(pattern, replace, library.read_bytes()))


def owner(library: Path, packages: dict[str, Package]) -> str:
    original = "lib/" + re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)
    (name,) = (name for name, package in packages.items() if original in package["files"])
    return name


def add_licences(folder: Path, libraries: list[Path], environment: Path) -> None:
    records = [json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json")]
    packages = {record["name"]: record for record in records}
    lines = []
    for name in sorted({*COMPILED_IN, *(owner(library, packages) for library in libraries)}):
        package = packages[name]
        shutil.copytree(Path(package["extracted_package_dir"], "info/licenses"), folder / name)
        lines.append(f"{name} {package['version']} ({package['build']}): {package['license']}")

    gcc = next(record for record in records if record["name"].startswith("libstdcxx-devel"))
    shutil.copytree(environment / "share/licenses/libstdc++", folder / "gcc")
    lines.append(f"libstdc++ and libgcc {gcc['version']} ({gcc['build']}): {gcc['license']}")

    nanobind = importlib.metadata.distribution("nanobind")
    robin_map = nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h").read_text()
    for name, text in [
        ("nanobind", nanobind.read_text("licenses/LICENSE")),
        ("robin_map", robin_map[: robin_map.index("#ifndef")]),
    ]:
        if not text:
            sys.exit(f"Found no licence of {name}.")
        (folder / name).mkdir()
        (folder / name / "LICENSE").write_text(text)

    (folder / "README").write_text(
        f"This wheel holds nanobind {nanobind.version} with its robin_map, and these builds by "
        "conda-forge,\nwhose recipes name their sources. The shared libraries are in "
        "kiln_cuda.libs, where you can replace them.\n\n" + "\n".join(lines) + "\n"
    )


def main(wheel: Path, environment: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        target = f"--plat=manylinux_2_28_{platform.machine()}"
        search = f"--ldpaths={environment / 'lib'}"
        run("auditwheel", "repair", target, "--only-plat", search, "--wheel-dir", scratch, wheel)
        run("wheel", "unpack", "--dest", scratch / "unpacked", *scratch.glob("*.whl"))
        (root,) = (scratch / "unpacked").iterdir()
        (metadata,) = root.glob("*.dist-info")
        libraries = list(root.glob("*.libs/*"))
        for library in libraries:
            relocate(library, environment)
        for file in filter(Path.is_file, root.rglob("*")):
            if file.read_bytes().startswith(b"\x7fELF"):
                drop_absolute_search_paths(file)
            # An assertion's message may name a header.
            if re.search(re.escape(bytes(environment)) + b"(?!/include/)", file.read_bytes()):
                sys.exit(f"{file.relative_to(root)} still names {environment}.")
        add_licences(metadata / "licenses", libraries, environment)
        output.mkdir(parents=True, exist_ok=True)
        run("wheel", "pack", "--dest-dir", output, root)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
