"""Kernels and arrays for the tests that run on the fake driver."""

from types import SimpleNamespace

import kiln

ON_GPU_0, ON_GPU_1 = 1 << 48, 2 << 48


def kernel_of(parameters, top="", **options):
    return kiln.kernel(kiln.Source.text(f"{top} __global__ void k({parameters}) {{}}"), **options)


class Array(SimpleNamespace):
    """Unlike its base, it can have a weak reference."""


def array(typestr="<f4", address=ON_GPU_0, shape=(4,), **more):
    interface = {"typestr": typestr, "data": (address, False), "shape": shape, "version": 3}
    return Array(__cuda_array_interface__=interface | more)
