"""Operators in JAX, on a GPU."""

import os

import numpy as np
import pytest

import kiln
import operators

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = pytest.importorskip("jax")
if jax.default_backend() != "gpu":
    pytest.skip("There is no GPU", allow_module_level=True)
jnp = jax.numpy
op = pytest.importorskip("kiln.jax").op


@pytest.fixture(scope="module")
def manual():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(operators.EXAMPLES)
        yield operators.manual([0, 2])


def normal(*shape):
    return jnp.asarray(np.random.default_rng(0).normal(size=shape).astype("f"))


def test_the_manuals_example_gives_the_gradient(manual):
    assert (manual["gradient"] == jnp.where(manual["x"] > 0, 1, jnp.float32(0.1))).all()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_kernel_runs_in_order_under_jit_vmap_and_scan(manual, dtype):
    leaky, x = manual["leaky_fn"], normal(4, 1 << 18).astype(dtype)

    def chain(activation):
        def run(x):
            return jax.lax.scan(lambda y, _: (activation(-y, 0.5) * 2, None), x, length=5)[0]

        return run

    expected = jax.jit(chain(jax.nn.leaky_relu))(x)
    assert (jax.jit(chain(leaky))(x) == expected).all()
    assert (
        jax.jit(jax.vmap(chain(leaky), in_axes=1, out_axes=1))(x[:, :9]) == expected[:, :9]
    ).all()
    assert (leaky(x.T, slope=0.5) == jax.nn.leaky_relu(x.T, 0.5)).all()
    assert leaky(x[:0]).shape == (0, 1 << 18)


def test_a_write_gives_a_new_array_and_zeros_start_as_zeros():
    x = normal(6, 32).round()
    state = jnp.ones_like(x)
    assert (op(operators.add)(state, x, 3) == 1 + 3 * x).all()
    assert (state == 1).all()
    for _ in range(2):
        sums, positive = jax.jit(op(operators.totals))(x)
        assert (sums == x.sum(1)).all()
        assert positive == (x > 0).sum()


def test_a_tuned_kernel_and_a_built_in_one_run_under_jit():
    x = normal(50, 100)
    assert (jax.jit(op(operators.square))(x) == x * x).all()
    assert len(operators.tuner().find(8192).trials) == 4
    np.testing.assert_allclose(jax.jit(op(operators.softmax))(x), jax.nn.softmax(x), rtol=1e-5)


def test_an_undeclared_write_and_a_missing_gradient_are_errors():
    undeclared = kiln.operator(writes=["x"])(operators.add.body)
    with pytest.raises(jax.errors.JaxRuntimeError, match="is read-only"):
        op(undeclared)(normal(4), normal(4)).block_until_ready()

    backward = kiln.operator(outputs={"grad_x": "grad_y"})(lambda grad_x, grad_y: None)
    product = op(kiln.operator(outputs={"y": "x"}, backward=backward)(lambda y, x, w: None))
    with pytest.raises(TypeError, match="has no gradient for w"):
        jax.grad(lambda w: product(normal(4), w).sum())(normal(4))
