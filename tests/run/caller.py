"""A program that calls NVRTC. Usage: caller.py CASES LIBRARY...

It makes each compile that the file CASES lists with each library, and prints a line for each. A
library is a path, a name for the loader to find, or `bindings` for cuda.bindings.
"""

import ctypes
import hashlib
import json
import os
import sys
from pathlib import Path

OUTPUTS = ["PTX", "CUBIN", "LTOIR", "OptiXIR"]


def words(texts):
    return (ctypes.c_char_p * len(texts))(*[text.encode() for text in texts])


def digest(data):
    return f"{len(data)} {hashlib.sha256(data).hexdigest()[:16]}"


class Nvrtc:
    def __init__(self, path):
        self.library = ctypes.CDLL(path)

    def create(self, source, name="k.cu", headers=(), header_names=()):
        program = ctypes.c_void_p()
        status = self.library.nvrtcCreateProgram(
            ctypes.byref(program),
            source.encode(),
            name.encode(),
            len(headers),
            words(headers),
            words(header_names),
        )
        assert status == 0
        return program

    def compile(self, program, options=("-arch=sm_80",)):
        return self.library.nvrtcCompileProgram(program, len(options), words(options))

    def output(self, program, name):
        size = ctypes.c_size_t()
        assert getattr(self.library, f"nvrtcGet{name}Size")(program, ctypes.byref(size)) == 0
        data = ctypes.create_string_buffer(size.value + 1)
        assert getattr(self.library, f"nvrtcGet{name}")(program, data) == 0
        return data.raw[: size.value]

    def symbol(self, program, expression):
        symbol = ctypes.c_char_p(b"")
        status = self.library.nvrtcGetLoweredName(
            program, expression.encode(), ctypes.byref(symbol)
        )
        return [status, repr(symbol.value)]

    def ptx(self, value):
        program = self.create(f"__global__ void k(int* out) {{ *out = {value}; }}")
        assert self.compile(program, ["-arch=compute_80"]) == 0
        return self.output(program, "PTX").decode()

    def answer(self, case):
        program = self.create(case["source"], case["name"], case["headers"], case["header_names"])
        for expression in case["expressions"]:
            self.library.nvrtcAddNameExpression(program, expression.encode())
        answer = {
            "status": self.compile(program, case["options"]),
            "log": self.output(program, "ProgramLog").decode("latin-1"),
            "symbols": [self.symbol(program, each) for each in case["expressions"]],
            **{name: digest(self.output(program, name)) for name in OUTPUTS},
        }
        self.library.nvrtcDestroyProgram(ctypes.byref(program))
        return answer


def answer_by_bindings(case):
    from cuda.bindings import nvrtc

    def encoded(key):
        return [text.encode() for text in case[key]]

    _, program = nvrtc.nvrtcCreateProgram(
        case["source"].encode(),
        case["name"].encode(),
        len(case["headers"]),
        encoded("headers"),
        encoded("header_names"),
    )
    for expression in encoded("expressions"):
        nvrtc.nvrtcAddNameExpression(program, expression)
    (status,) = nvrtc.nvrtcCompileProgram(program, len(case["options"]), encoded("options"))
    answer = {"status": int(status)}
    for name in ["ProgramLog", *OUTPUTS]:
        data = bytearray(getattr(nvrtc, f"nvrtcGet{name}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{name}")(program, data)
        answer[name] = digest(data)
    answer["symbols"] = [
        repr(nvrtc.nvrtcGetLoweredName(program, e)) for e in encoded("expressions")
    ]
    nvrtc.nvrtcDestroyProgram(program)
    return answer


if __name__ == "__main__":
    ways = [answer_by_bindings if way == "bindings" else Nvrtc(way).answer for way in sys.argv[2:]]
    for each in json.loads(Path(sys.argv[1]).read_text()):
        os.chdir(each["folder"])
        os.environ["PWD"] = each["folder"]
        for answer_of in ways:
            print(json.dumps(answer_of(each)), flush=True)
