"""What is a hit, and what must not be."""

import os
from time import time_ns

import pytest

from rig import NEWEST_NVRTC, NVRTC, NVRTC_12, eventually, storing, write

HIT, MISS = (1, 0, 0), (0, 1, 0)


@pytest.mark.parametrize("library", [NVRTC, NEWEST_NVRTC, NVRTC_12])
def test_another_place_hits_unless_the_result_can_depend_on_it(rig, library):
    uses = {
        "3": True,
        "sizeof(__FILE__)": False,
        "sizeof(PASTE(__FI, LE__))": False,
        "sizeof(QUOTED(__FILE__))": False,
        "length(__builtin_FILE())": False,
        "where()": False,
        "Member().size": False,
        "sizeof(__BASE_FILE__)": False,
        "([] { int unused; }(), 1)": False,
    }
    header = """#pragma once
#define PASTE(a, b) a##b
#define QUOTE(x) #x
#define QUOTED(x) QUOTE(x)
__device__ constexpr int length(const char* text) { return *text ? 1 + length(text + 1) : 0; }
"""
    extras = {
        "where()": "__device__ int where(int n = length(__builtin_FILE())) { return n; }\n",
        "Member().size": "struct Member { int size = length(__builtin_FILE()); };\n",
    }
    for number, (value, is_portable) in enumerate(uses.items()):
        cases = []
        for place in [rig.folder / f"{number}", rig.folder / f"longer-{number}"]:
            text = f"{header}{extras.get(value, '')}__device__ int f() {{ return {value}; }}\n"
            write(place / "install/include/f.h", text)
            options = [f"-I{place}/install/include", f"-I{place}/absent"]
            name = place / f"{place.name}.cu"
            cases.append(storing("f()", '#include "f.h"', name=name, options=options, folder=place))
        counts = rig.same(rig.caller(cases + cases, library)).counts
        assert counts == ((3, 1, 0) if is_portable else (2, 2, 0)), value


def test_a_temporary_folder_that_is_gone_gets_a_fixed_name_and_the_log_its_own(rig):
    def in_folder(folder, value, name="kern.cu"):
        return storing(value, name=f"{folder}/{name}")

    first, second = (f"{rig.folder}-{suffix}" for suffix in ["a", "bb"])
    served = rig.served(rig.caller([in_folder(f, "sizeof(__FILE__)") for f in [first, second]]))
    (fixed,) = rig.raw(rig.caller([in_folder("/kiln-temporary", "sizeof(__FILE__)")]))
    assert (served.answers, served.counts) == ([fixed, fixed], (1, 1, 0))

    assert rig.counts(in_folder(first, "misspelt"), in_folder(second, "misspelt")) == (1, 1, 0)
    assert rig.counts(in_folder(first, "sizeof(__FILE__) * 0", "other.cu")) == MISS
    assert rig.counts(in_folder("/not/temporary", "sizeof(__FILE__)")) == MISS


def test_every_change_to_what_a_header_look_up_finds_is_seen(rig):
    first, second, work = (rig.folder / name for name in ["first", "second", "work"])
    work.mkdir()
    before = '#include "a.h"\n#define NAME "b.h"\n#include NAME\n'
    before += '#if __has_include("c.h")\n#include "c.h"\n#else\n#define C 0\n#endif'
    each = storing("A + B + C", before, options=[f"-I{first}", f"-I{second}"], folder=work)
    write(second / "a.h", "#define A 1")
    for path, text in [
        (second / "b.h", "#define B 10"),
        (second / "a.h", "#define A 2"),
        (second / "b.h", "#define B 20"),
        (first / "a.h", "#define A 3"),
        (first / "b.h", "#define B 30"),
        (second / "c.h", "#define C 100"),
        (work / "b.h", "#define B 40"),
        (work / "c.h", "#define C 200"),
    ]:
        write(path, text)
        assert rig.counts(each, each) == (1, 1, 0), path


def test_an_edit_within_one_process_is_seen_though_it_keeps_the_size_and_the_time(rig):
    header = write(rig.folder / "a.h", "")
    served = rig.same(
        rig.script(f"""
header = {str(header)!r} + str(os.getpid())
for value in (1, 2, 1):
    with open(header, "w") as file: file.write(f"#define A {{value}}")
    os.utime(header, (1, 1))
    kernel = "__global__ void k(int* out) {{ *out = A; }}"
    program = nvrtc.create(f'#include "{{header}}"\\n{{kernel}}')
    say(nvrtc.compile(program), nvrtc.output(program, "PTX").decode())
""")
    )
    assert served.counts == (1, 2, 0)


def test_line_information_has_a_headers_own_time(rig):
    header = write(rig.folder / "include/f.h", "__device__ int f(int x) { return x * x; }")
    each = storing("f(*out)", "#include <f.h>", options=[f"-I{header.parent}", "-lineinfo"])
    for time in [1_000_000, 2_000_000]:
        os.utime(header, (time, time))
        assert rig.counts(each, each) == (1, 1, 0)


def test_an_include_that_reaches_a_folder_by_another_way_does_not_follow_that_folder(rig):
    for place in ["one", "two"]:
        write(rig.folder / f"project/{place}/a.h", "#define A 1")

    def with_folder(place, include):
        before = f"#include <a.h>\n#undef A\n#define NAME {include}\n#include NAME"
        options = [f"-I{rig.folder}/project/{place}"]
        return storing("A", before, name=rig.folder / "project/k.cu", options=options)

    relative = '"one/a.h"'
    assert rig.counts(with_folder("one", relative)) == MISS
    write(rig.folder / "project/one/a.h", "#define A 2")
    assert rig.counts(with_folder("two", relative)) == MISS


def test_a_header_that_a_macro_names_anywhere_is_sent_only_to_the_users_own_daemon(rig):
    write(rig.folder / "far/a.h", "#define A 1")
    write(rig.folder / "far/b.h", "#define B 2")
    before = "#define QUOTE(x) #x\n#define IN(x) QUOTE(x)\n#include IN(AT/a.h)\n#include IN(AT/b.h)"
    each = storing("A + B", before, options=["-D", f"AT={rig.folder}/far"])
    assert rig.counts(each, each) == (1, 1, 0)
    assert rig.counter("compiles") == 1  # The client has guessed both.

    each = storing(
        "A", f"#define QUOTE(x) #x\n#define IN(a, b) QUOTE(a/b)\n#include IN({rig.folder}/far, a.h)"
    )
    assert rig.counts(each, each) == (1, 1, 0)
    assert "cannot follow" in rig.same(rig.caller([each]), KILN_DAEMON_USER="65534").reasons


def test_a_program_whose_name_an_include_has_does_not_get_anothers_result(rig):
    write(rig.folder / "in/b.cu", "#define B 1")
    write(
        rig.folder / "in/asks.h",
        "#if __has_include(<c.cu>)\n#define B 2\n#else\n#define B 3\n#endif",
    )
    write(
        rig.folder / "in/pastes.h",
        "#define IN(a) <a.cu>\n#if __has_include(IN(d))\n#define B 4\n#endif",
    )
    for header, name in [("b.cu", "b.cu"), ("asks.h", "c.cu"), ("pastes.h", "d.cu")]:
        before = f"#include <{header}>\n#ifndef B\n#define B 0\n#endif"
        cases = [
            storing("B", before, name=each, options=[f"-I{rig.folder}/in"])
            for each in ["a.cu", name]
        ]
        first, second = rig.same(rig.caller(cases)).answers
        assert first["PTX"] != second["PTX"]


def test_a_header_that_misreports_its_size_is_read_whole(rig):
    assert rig.counts(storing('\n#include "/proc/sys/kernel/pid_max"\n')) == MISS


def test_the_log_has_the_programs_own_hash(rig):
    cases = [
        storing("misspelt", name=f"{rig.folder}-{digit}/{digit * 40}.cubin.cu") for digit in "12"
    ]
    assert rig.counts(*cases) == (1, 1, 0)


def test_eight_ranks_compile_each_kernel_once(rig):
    command = rig.caller([storing(value) for value in range(10)])
    ranks = [rig.begin(command) for _ in range(8)]
    served = [rig.finish(rank) for rank in ranks]
    expected = rig.raw(command)
    assert all(each.answers == expected for each in served)
    assert sum(each.stats["compiled"] for each in served) == rig.counter("compiles") == 10
    assert sum(each.stats["hits"] for each in served) == 70


def test_a_new_daemon_hits_on_disk_and_lists_the_entry(rig):
    assert rig.counts(storing(1, name="scale.cu")) == MISS
    rig.start()
    assert rig.counts(storing(1, name="scale.cu")) == HIT
    assert "scale.cu" in rig.kiln("cache", "ls").stdout
    assert rig.kiln("cache", "verify").returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
def test_a_guest_gets_only_a_build_that_the_daemon_has(bare):
    bare.folder.chmod(0o755)
    bare.start("--allow-user=65534", "--no-toolkit-search")

    def as_guest(value):
        # It loads its libraries first, since the guest may be unable to read them.
        start = "nvrtc.compile(nvrtc.create(''), ['--unknown'])\n"
        start += f"os.setresuid(65534, 65534, 0)\nsay(nvrtc.ptx({value}))"
        return bare.same(bare.script(start), KILN_RUN_TALLY="")

    as_guest(1)
    assert "does not have the program's build" in bare.log
    assert bare.counts(storing(0)) == MISS
    as_guest(1)
    assert bare.log.count("Compiled k.cu") == 2


def test_a_new_process_sees_a_change_in_headers_that_the_daemon_remembers(rig):
    folder = rig.folder / "include"
    for number in range(10):
        write(folder / f"{number}.h", f"enum {{ N{number} = {number} }};\n")
    last = write(folder / "all.h", "".join(f"#include <{number}.h>\n" for number in range(10)))
    eventually(lambda: time_ns() > last.stat().st_ctime_ns + 200_000_000)
    first, second = (
        storing(value, "#include <all.h>", options=[f"-I{folder}"]) for value in ("N1", "N2")
    )
    assert rig.counts(first) == MISS

    assert rig.counts(first, second) == (1, 1, 0)
    write(folder / "1.h", "enum { N1 = 7 };\n")
    assert rig.counts(first) == MISS
