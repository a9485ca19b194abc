"""A program gets what its own NVRTC would give it."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mix import mix, shared_starts
from rig import (
    IS_SANITIZED,
    NEWEST_NVRTC,
    NVRTC,
    NVRTC_12,
    OLDEST_NVRTC,
    case,
    eventually,
    storing,
    write,
)

COUNT = 1000 if "KILN_TEST_LONG" in os.environ else 20 if IS_SANITIZED else 80


@pytest.mark.parametrize(
    "libraries",
    [["linked"], ["libnvrtc.so.13"], ["bindings"], [NVRTC_12, NEWEST_NVRTC]],
    ids=["linked", "by name", "cuda.bindings", "12 and 13 by path"],
)
def test_a_seeded_mix_gives_the_same_bytes_cold_and_warm(rig, libraries):
    command = rig.caller(mix(rig.folder / "files", COUNT), *libraries)
    cold = rig.same(command)
    statuses = [answer["status"] for answer in cold.answers]
    assert statuses.count(0) > len(statuses) / 2
    assert 6 in statuses
    assert list(cold.stats["reasons"]) in (
        [],
        ["Kiln leaves the option --no-such-option to NVRTC."],
    )

    warm = rig.served(command)
    assert warm.answers == cold.answers
    assert warm.counts == (cold.counts[0] + cold.counts[1], 0, cold.counts[2])


@pytest.mark.parametrize("library", [NVRTC, NEWEST_NVRTC, NVRTC_12])
def test_sources_that_start_alike_give_the_same_bytes_from_snapshots(rig, library):
    cases = shared_starts(rig.folder / "files", COUNT // 2)
    served = rig.same(rig.caller(cases, library))
    assert served.counts[2] == 0
    assert rig.counter("warm_compiles") > len(cases) / 5


def test_a_message_that_has_the_shared_name_keeps_it(rig):
    before = "#define GLUE(a, b) a##b\n"
    names = ["aa", "bb", "cc"]
    rig.same(rig.caller([storing(f"GLUE(Z, q) + {ord(n[0])}", before, name=n) for n in names]))


def test_a_source_that_uses_its_name_leaves_the_next_ones_warm(rig):
    structs = (f"struct S{n} {{ __device__ int f() {{ return {n}; }} }};\n" for n in range(4000))
    write(rig.folder / "include/bulk.h", "".join(structs))
    before, options = "#include <bulk.h>\n", [f"-I{rig.folder}/include"]

    def warm_among(first, *values):
        names = [f"k{first + n}.cu" for n in range(len(values))]
        cases = [
            storing(value, before, name=n, options=options)
            for value, n in zip(values, names, strict=True)
        ]
        earlier = rig.counter("warm_compiles")
        rig.same(rig.caller(cases))
        return rig.counter("warm_compiles") - earlier

    assert warm_among(1, "1", "2", "3") == 1
    assert warm_among(4, "__FILE__[1]", "4", "__FILE__[2]", "5") == 2


def test_the_mix_gives_the_same_bytes_while_daemons_are_killed(rig):
    cases = mix(rig.folder / "files", COUNT)
    reasons = ""

    def kill_during(command, compiles):
        with ThreadPoolExecutor() as threads:
            running = threads.submit(rig.served, command)
            eventually(lambda: rig.log.count("Queued") >= compiles or running.done())
            rig.start()
            return running.result()

    for part in range(4):
        command = rig.caller(cases[part::4])
        served = kill_during(command, rig.log.count("Queued") + 1 + part)
        assert served.answers == rig.raw(command)
        reasons += served.reasons
    assert "No daemon answers" in reasons or "The daemon went away" in reasons


def test_cuda_core_gets_the_same_code_and_symbols(rig):
    script = """
import hashlib, json
from cuda.core import Program, ProgramOptions
for target, more in [("cubin", {}), ("ltoir", {"link_time_optimization": True})]:
    text = "template <class T> __global__ void fill(T* y) { y[threadIdx.x] = T(3); }"
    code = Program(text, "c++", ProgramOptions(std="c++17", arch="sm_90", **more)).compile(
        target, name_expressions=["fill<int>"]
    )
    print(json.dumps([hashlib.sha256(code.code).hexdigest(), repr(code.symbol_mapping)]))
"""
    assert rig.same([sys.executable, "-c", script]).counts == (0, 2, 0)


@pytest.mark.parametrize("library", [NVRTC, NEWEST_NVRTC])
def test_cub_gives_the_same_bytes_in_one_compile_though_macros_name_its_headers(rig, library):
    include = Path(library).resolve().parents[1] / "include"
    before = "#include <cuda_fp16.h>\n#include <cub/block/block_reduce.cuh>\n"
    options = [f"-I{include}", f"-I{include}/cccl"]
    each = storing("cub::BlockReduce<int, 64>().Sum(*out)", before, options=options)
    served = rig.same(rig.caller([each, each], library))
    assert (served.answers[0]["status"], served.counts, rig.counter("compiles")) == (
        0,
        (1, 1, 0),
        1,
    )


@pytest.mark.parametrize("library", [NVRTC, NEWEST_NVRTC])
@pytest.mark.parametrize("output", ["-dlto", "-G", "-lineinfo"])
def test_cccls_shorter_folds_show_in_no_output(rig, library, output):
    include = Path(library).resolve().parents[1] / "include"
    before = """#include <cuda/std/__type_traits/type_list.h>
using namespace cuda::std;
struct Pair { template <class A, class B> using __call = __type_list<A, typename B::value_type>; };
template <class T> __noinline__ __device__ int size() { return __PRETTY_FUNCTION__[threadIdx.x]; }
template <class... T> using Twice = __type_list<T..., T...>;
using A = true_type;
"""
    options = [f"-I{include}", f"-I{include}/cccl", output]
    cases = [
        storing(f"size<__type_fold_left<Twice<A, A, A, A, A, A, {last}>, A, Pair>>()", before)
        for last in ["A", "int"]
    ]
    for each in cases:
        each["options"] += options
    assert [answer["status"] for answer in rig.same(rig.caller(cases, library)).answers] == [0, 6]


@pytest.mark.parametrize("library", [NVRTC, NEWEST_NVRTC])
def test_cccls_shorter_folds_show_in_no_debug_type_and_no_count_of_instantiations(rig, library):
    include = Path(library).resolve().parents[1] / "include"
    before = """#include <cuda/std/__type_traits/type_list.h>
using Five = cuda::std::__type_list<char, short, int, long, float>;
template <class F, class L = Five> using Fold = cuda::std::__type_fold_left<L, void, F>;
template <class, class> struct Pair {};
struct Pairing { template <class A, class B> using __call = Pair<A, B>; };
template <int N, class T> struct Inner : Inner<N - 1, T> {};
template <class T> struct Inner<0, T> { static_assert(sizeof(T) != 8, ""); using type = T; };
struct Failing { template <class, class B> using __call = typename Inner<14, B>::type; };
template <int N, class L> struct Outer : Outer<N - 1, L> {};
template <class L> struct Outer<0, L> { using type = Fold<Failing, L>; };
"""
    options = [f"-I{include}", f"-I{include}/cccl"]
    cases = [
        storing("0; Fold<Pairing> pairs; *out = sizeof pairs", before, options=[*options, "-G"]),
        storing("sizeof(Outer<14, Five>::type)", before, options=options),
    ]
    assert [answer["status"] for answer in rig.same(rig.caller(cases, library)).answers] == [0, 6]


def test_a_header_that_only_asks_for_another_through_a_macro_takes_one_compile(rig):
    include = Path(NVRTC).resolve().parents[1] / "include"
    each = storing(1, "#include <cuda/std/cstdint>", options=[f"-I{include}", f"-I{include}/cccl"])
    assert (rig.counts(each), rig.counter("compiles")) == ((0, 1, 0), 1)


def test_an_nvrtc_that_has_no_build_id_is_served(rig):
    # That release orders its code differently from one compile to the next, but not its LTO-IR.
    each = storing(1, options=["-dlto"])
    assert rig.same(rig.caller([each, each, case("wrong")], OLDEST_NVRTC)).counts == (1, 2, 0)


@pytest.mark.parametrize("library", [NVRTC, NEWEST_NVRTC, NVRTC_12])
@pytest.mark.parametrize("more", [[], ["-lineinfo"]])
def test_pch_is_served_warm_and_gives_what_a_plain_compile_does(rig, library, more):
    bulk = "".join(
        f"struct S{n} {{ __device__ int f() {{ return {n}; }} }};\n" for n in range(4000)
    )
    header = rig.folder / "include/bulk.h"
    (rig.folder / "work").mkdir()

    def check(value):
        def cases(*pch):
            options = [f"-I{header.parent}", *more, *pch]
            return [
                storing(
                    f"S{n}().f() + edited() + hidden++",
                    "#include <bulk.h>\n",
                    name="k.cu" if more else f"k{n}.cu",
                    options=options,
                    folder=rig.folder / "work",
                )
                for n in range(4)
            ]

        edited = f"inline __device__ int edited() {{ assert(threadIdx.x); return {value}; }}\n"
        write(header, f"{bulk}{edited}namespace {{ __device__ int hidden; }}\n")
        served = rig.served(rig.caller(cases("--pch", "--pch-verbose=true"), library))
        assert served.answers == rig.raw(rig.caller(cases(), library))
        assert served.counts == (0, 4, 0)

    check(1)
    assert rig.counter("warm_compiles") > 0
    check(2)
    assert list((rig.folder / "work").iterdir()) == []


def test_calls_that_kiln_has_no_answer_to_find_the_program_compiled(rig):
    served = rig.same(
        rig.script("""
for step in range(5):
    program = nvrtc.create("__global__ void k(int* out) { *out = N; }")
    nvrtc.library.nvrtcAddNameExpression(program, b"k")
    say(nvrtc.symbol(program, "k"), len(nvrtc.output(program, "PTX")))
    say(nvrtc.compile(program, ["-arch=sm_80", "-DN=1"]), nvrtc.symbol(program, "k"))
    if step == 0: say(nvrtc.symbol(program, "other"))
    if step == 1: say(nvrtc.library.nvrtcAddNameExpression(program, b"late"))
    if step == 2: say(nvrtc.compile(program, ["-arch=sm_80", "-DN=2"]))
    if step == 3: say(nvrtc.library.nvrtcGetPTXSize(program, None))
    if step == 4: say(nvrtc.library.nvrtcGetPCHCreateStatus(program))
    say(nvrtc.output(program, "PTX").decode(), nvrtc.symbol(program, "k"))
    say(nvrtc.library.nvrtcDestroyProgram(ctypes.byref(program)))
say(nvrtc.library.nvrtcDestroyProgram(None), nvrtc.library.nvrtcCompileProgram(None, 0, None))
say(nvrtc.library.nvrtcCompileProgram(nvrtc.create(""), 1, None))
""")
    )
    assert served.counts[:2] == (4, 1)
