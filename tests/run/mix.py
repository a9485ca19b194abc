"""Seeded compiles that differ in their outputs, options, headers, names and failures."""

import os
import random

from rig import case, write

HEADERS = {
    "plain.h": "#define PLAIN {n}\n",
    "once.h": "#pragma once\n__device__ int once() {{ return {n}; }}\n",
    "sub/climbs.h": '#include "../once.h"\n#include "near.h"\n',
    "sub/near.h": "#undef NEAR\n#define NEAR ({n} + 1)\n",
    "near.h": "#define FAR {n}\n#ifndef NEAR\n#define NEAR FAR\n#endif\n",
    "asserts.h": "__device__ void check(int x) {{ assert(x != {n}); }}\n",
    "length.h": "constexpr int length = sizeof(__FILE__);\n",
    "builtin.h": "__device__ const char* path = __builtin_FILE();\n",
    "warns.h": "__device__ void warns() {{ int unused{n}; }}\n",
    "crlf.h": '#define CRLF \\\r\n {n}\r\n__device__ const char* text = R"(a\r\nb)";\r\n',
    "marked.h": "\ufeff#define MARKED {n}\n",
    "by_macro.h": "#define BY_MACRO {n}\n",
    "broken.h": "this is wrong {n}\n",
}

PIECES = [
    ("#include <plain.h>", "PLAIN"),
    ('#include "plain.h"', "PLAIN"),
    ("#include <once.h>\n#include <sub/climbs.h>", "once() + NEAR"),
    ('#include "asserts.h"', "(check(*out), 1)"),
    ("#include <length.h>", "length"),
    ("#include <builtin.h>", "*path"),
    ("#include <warns.h>", "2"),
    ("#include <crlf.h>", "CRLF + text[1]"),
    ("#define NAMED <by_macro.h>\n#include NAMED", "BY_MACRO"),
    ("#define Q(x) #x\n#define IN(a, b) Q(a.b)\n#include IN(by_macro, h)", "BY_MACRO"),
    ('#if __has_include("plain.h")\n#define HAS 1\n#else\n#define HAS 0\n#endif', "HAS"),
    ('#include "memory.h"', "MEMORY"),
    ('#include "sub/memory.h"', "NEAR"),
    ("namespace { __device__ int hidden; }", "hidden++"),
    ("", "sizeof(__FILE__) + sizeof(__BASE_FILE__)"),
    ("", "sinf(*out) / *out"),
]
FAILURES = [
    ("#include <marked.h>", "MARKED"),
    ("#include <broken.h>", "1"),
    ("#include <absent.h>", "1"),
    ("", "misspelt"),
    ('__device__ void bad() { asm("bogus;"); }', "(bad(), 1)"),
]
OUTPUT_OPTIONS = [[], [], [], [], ["-lineinfo"], ["-G"], ["-dlto"], ["-rdc=true"]]
OTHER_OPTIONS = [
    ["--use_fast_math"],
    ["-std=c++20"],
    ["-D", "EXTRA=1"],
    ["-w"],
    ["--maxrregcount=32"],
    ["-Xptxas", "-O1"],
    ["--pre-include=plain.h"],
    ["-default-device"],
    ["--fmad=maybe"],
    ["--no-such-option"],
]


def mix(top, count):
    chance = random.Random(int(os.environ.get("KILN_TEST_SEED", "1")))
    places = [top / name for name in ["a", "b", "a/inner", "with space", "work"]]
    for number, place in enumerate(places):
        for name, text in HEADERS.items():
            # Equal texts in two places share a key, which only a wrong hit would show.
            write(place / name, text.format(n=number // 2))
    (top / "empty").mkdir()
    (top / "link").symlink_to("work")
    write(top / "work/k.cu", "// Not the source.\n")

    cases = []
    for _ in range(count // 2):
        pieces = chance.sample(PIECES, chance.randint(1, 3))
        if chance.random() < 0.15:
            pieces.append(chance.choice(FAILURES))
        source = "".join(f"{lines}\n" for lines, _ in pieces)
        value = " + ".join(value for _, value in pieces)
        source += f"template <class T> __global__ void k(T* out) {{ *out = {value}; }}\n"
        source += "__global__ void named() {}\n"
        options = chance.choice(OUTPUT_OPTIONS) + chance.choice(
            OTHER_OPTIONS[:-2] * 2 + OTHER_OPTIONS + [[]] * 10
        )
        headers = {"memory.h": "#define MEMORY 5\n", "sub/memory.h": '#include "near.h"\n'}
        expressions = chance.choice([["k<int>"], ["k<float>", "named"]] * 8 + [["absent"]])
        target = chance.choice(["sm_80", "compute_80", "sm_90"])
        for _ in range(2):  # The same compile from two places.
            folders = chance.sample([*places[:4], "../b", top / "absent"], chance.randint(1, 2))
            spell = chance.choice([lambda f: [f"-I{f}"], lambda f: ["--include-path", f"{f}/"]])
            name = chance.choice(
                ["k.cu", "", "sub/k.cu", top / "work/k.cu", top / "empty/other.cu"]
            )
            folder = top / chance.choice(["empty", "empty", "work", "link"])
            includes = [word for each in folders for word in spell(each)]
            cases.append(case(source, name, options + includes, headers, expressions, folder))
            cases[-1]["options"][0] = f"-arch={target}"
    return cases


def shared_starts(top, count):
    """Runs of compiles that start alike under changing names, as generated sources do."""
    chance = random.Random(int(os.environ.get("KILN_TEST_SEED", "1")))
    for name, text in HEADERS.items():
        write(top / name, text.format(n=1))
    bulk = "".join(f"struct S{n} {{ __device__ int f() {{ return {n}; }} }};\n" for n in range(600))
    write(top / "bulk.h", bulk)
    starts = [
        "#include <bulk.h>\n",
        "typedef float Real;\r\n#include <bulk.h>\r\n#include <warns.h>\r\n",
        "__device__ int external;\nnamespace { struct A {}; __device__ A a; }\n#include <bulk.h>\n",
        "__device__ void early() {\n  int unused;\n}\n#include <bulk.h>\n",
        "constexpr int length_here = sizeof(__FILE__);\n#include <bulk.h>\n",
        "namespace left_open {\n#include <bulk.h>\n}\nusing namespace left_open;\n",
        bulk,
    ]
    ends = ["\n"] * 12 + ["", "\n/*", "\n#if 1\n", "\nvoid f() {", "\\"]

    cases = []
    for run in range(count // 5):
        options = [f"-I{top}", *chance.choice(OUTPUT_OPTIONS), *chance.choice(OTHER_OPTIONS[:-2])]
        same_name = chance.choice(["k.cu", "", None, None])
        for _ in range(5):
            lines, value = chance.choice(PIECES[:11] + PIECES[13:] * 3 + FAILURES[1:3])
            source = (
                f"{starts[run % len(starts)]}{lines}\n__global__ void named() {{}}\n"
                f"template <class T> __global__ void k(T* out) {{ *out = S7().f() + {value}; }}"
                f"{chance.choice(ends)}"
            )
            name = f"{chance.getrandbits(24):06x}.cu" if same_name is None else same_name
            expressions = chance.choice([[], ["k<int>"], ["named", "k<char>", "named"], ["no"]])
            cases.append(case(source, name, options, None, expressions, top / "sub"))
    return cases
