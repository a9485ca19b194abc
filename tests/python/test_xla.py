"""What JAX and XLA make of an operator. XLA's CPU backend calls Kiln's handler, with no GPU."""

import ctypes
import os

import numpy as np
import pytest

import kiln
from kiln import _xla

os.environ["JAX_PLATFORMS"] = "cpu"
jax = pytest.importorskip("jax")
jnp = jax.numpy
op = pytest.importorskip("kiln.jax").op

STREAM = 0x5EED


@pytest.fixture(scope="module", autouse=True)
def handler(driver):
    """That backend has no stream, so the handler gets XLA's functions with one replaced."""
    real = kiln.jax._register()

    @dict(_xla._Api._fields_)["get_stream"]
    def get_stream(asked):
        asked.contents.stream = STREAM

    @type(real)
    def with_a_stream(pointer):
        frame = _xla._Frame.from_buffer_copy(pointer.contents)
        api = _xla._Api.from_buffer_copy(frame.api.contents)
        api.get_stream, frame.api = get_stream, ctypes.pointer(api)
        return real(ctypes.pointer(frame))

    jax.ffi.register_ffi_target(kiln.jax._TARGET, jax.ffi.pycapsule(with_a_stream), platform="cpu")
    yield


def memory(array):
    view = array._view
    assert view.stream == STREAM
    raw = (ctypes.c_char * array.nbytes).from_address(view.address) if array.nbytes else b""
    values = np.frombuffer(raw, array.dtype).reshape(array.shape)
    values.flags.writeable = array.nbytes > 0 and not view.is_read_only
    return values


@kiln.operator(outputs={"grad_x": "x", "grad_bias": "bias"}, zeros=["grad_bias"])
def affine_backward(grad_x, grad_bias, grad_y, x, bias=None, factor: float = 1):
    memory(grad_x)[...] = 2 * factor * memory(x) * memory(grad_y)
    assert (grad_bias is None) == (bias is None)
    if bias is not None:
        memory(grad_bias)[...] += memory(grad_y).sum(0)


@op
@kiln.operator(outputs={"y": "x"}, backward=affine_backward)
def affine(y, x, bias=None, factor: float = 1):
    memory(y)[...] = factor * memory(x) ** 2 + (0 if bias is None else memory(bias))


def twin(x, bias=None, factor=1):
    return factor * x**2 + (0 if bias is None else bias)


@op
@kiln.operator(outputs={"total": lambda: ((), "int32")}, zeros=["total"], writes=["z", "calls"])
def tally(total, z, a, calls):
    memory(total)[...] += memory(a).sum()
    memory(z)[...] -= memory(a)
    memory(calls)[...] += 1


X, BIAS = jnp.arange(24.0).reshape(4, 2, 3), jnp.array([1.0, 2.0, 4.0])


@pytest.mark.parametrize("bias", [None, BIAS])
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x, bias: f(x[0].T.T, bias, 3.0),
        lambda f: jax.jit(lambda x, bias: f(f(x[0]), bias=bias)),
        lambda f: jax.jit(jax.vmap(f, in_axes=(1, None))),
        lambda f: jax.jit(jax.grad(lambda x, bias: (f(x[1], bias, 3.0) * x[2]).sum(), (0, 1))),
        lambda f: jax.vmap(jax.grad(lambda x, bias: f(x, bias).sum(), (0, 1)), in_axes=(0, None)),
        lambda f: lambda x, bias: jax.lax.scan(lambda c, row: (c, f(row + c, bias)), 1.0, x)[1],
    ],
)
def test_an_operator_gives_what_its_twin_does(transform, bias):
    got, expected = (transform(f)(X, bias) for f in (affine, twin))
    assert jax.tree.map(np.ndarray.tolist, jax.device_get(got)) == jax.tree.map(
        np.ndarray.tolist, jax.device_get(expected)
    )


@pytest.mark.parametrize("mode", [lambda function: function, jax.jit])
def test_a_write_gives_a_new_array_and_zeros_start_as_zeros(mode):
    z, a = jnp.array([10, 20]), jnp.array([1, 2])
    for _ in range(2):
        total, changed, calls = mode(tally)(z, a, jnp.array([5]))
        assert (total, changed.tolist(), calls.tolist()) == (3, [9, 18], [6])
    assert z.tolist() == [10, 20]


def test_an_absent_output_is_empty():
    grad_x, grad_bias = op(affine_backward)(X[0], X[1])
    assert (grad_x == 2 * X[0] * X[1]).all()
    assert grad_bias.shape == (0,)


def test_mistakes_are_named():
    @op
    @kiln.operator(outputs={"y": "x"})
    def overwrite(y, x):
        memory(x)[...] = 0

    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)in overwrite.*read-only"):
        overwrite(BIAS).block_until_ready()
    with pytest.raises(TypeError, match="affine takes no None for x"):
        affine(None)

    backward = kiln.operator(outputs={"grad_x": "grad_y"})(lambda grad_x, grad_y: None)
    product = op(kiln.operator(outputs={"y": "x"}, backward=backward)(lambda y, x, w: None))
    with pytest.raises(TypeError, match="has no gradient for w"):
        jax.grad(lambda w: product(BIAS, w).sum())(BIAS)
