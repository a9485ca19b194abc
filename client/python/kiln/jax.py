"""Makes a JAX function of a kiln.operator. XLA calls the declaration through its FFI."""

import functools
import inspect
import json
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from kiln import _arrays, _operator, _xla
from kiln._operator import GRADIENT, Operator

__all__ = ["op"]

Named = dict[str, Any]

_TARGET = "kiln_operator"


def op(declared: Operator) -> Callable[..., Any]:
    """A function of the declaration's inputs. It gives the outputs, then the written arrays."""
    if not isinstance(declared, Operator):
        raise TypeError("kiln.jax.op takes a function that has the decorator kiln.operator.")
    _register()
    parameters = inspect.signature(declared.body).parameters
    signature = inspect.Signature([parameters[name] for name in declared.inputs])

    def function(*args: object, **keywords: object) -> object:
        values = declared.defaults | signature.bind(*args, **keywords).arguments
        statics: dict[str, object] = {
            name: (operator.index if kind is int else kind)(values[name])
            for name, kind in declared.constants.items()
        }
        arrays = {}
        for name in declared.arrays:
            if values[name] is not None:
                arrays[name] = jnp.asarray(values[name])
            elif name in declared.required_arrays:
                raise TypeError(f"{declared.body.__name__} takes no None for {name}.")
            else:
                statics[name] = None
        call = functools.partial(_call, declared, statics)
        if declared.backward is not None:
            call = _with_backward(call, declared, declared.backward, statics)
        found = call(arrays)
        results = tuple(found[name] for name in (*declared.outputs, *declared.writes))
        return results[0] if len(results) == 1 else results

    function.__name__, function.__doc__ = declared.body.__name__, declared.body.__doc__
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _call(declared: Operator, statics: Named, arrays: Named) -> Named:
    """`statics` has the numbers, and None for each absent array."""
    values, results, absent = statics | arrays, {}, {}
    for name in declared.outputs:
        if found := declared.shape_of(name, values):
            results[name] = jax.ShapeDtypeStruct(found[0], jax.dtypes.canonicalize_dtype(found[1]))
        else:
            absent[name] = jnp.empty(0, arrays[declared.required_arrays[0]].dtype)
    operands = {name: arrays[name] for name in declared.arrays if name in arrays}
    for name in declared.zeros:
        if name in results:
            operands[name] = jnp.zeros(results[name].shape, results[name].dtype)
    for name in declared.writes:
        results[name] = jax.ShapeDtypeStruct(arrays[name].shape, arrays[name].dtype)
    if not results:
        return absent
    aliases = {[*operands].index(name): at for at, name in enumerate(results) if name in operands}
    call = jax.ffi.ffi_call(
        _TARGET, list(results.values()), vmap_method="sequential", input_output_aliases=aliases
    )
    # The text holds the whole call, so that a cache of compiled programs cannot mix two up.
    text = json.dumps([declared.name, statics | dict.fromkeys(absent), [*operands, *results]])
    return absent | dict(zip(results, call(*operands.values(), call=text), strict=True))


def _with_backward(
    call: Callable[[Named], Named], declared: Operator, backward: Operator, statics: Named
) -> Any:  # noqa: ANN401
    def forward(primals: Named) -> tuple[Named, Named]:
        for name, each in primals.items():
            is_real = jnp.issubdtype(each.value.dtype, jnp.inexact)
            if each.perturbed and is_real and GRADIENT + name not in backward.outputs:
                raise declared.lacks_gradient(name)
        arrays = {name: each.value for name, each in primals.items()}
        results = differentiable(arrays)
        return results, {name: each for name, each in (arrays | results).items() if name in needed}

    def differentiate(saved: Named, gradients: Named) -> tuple[Named]:
        values = saved | {name: each for name, each in statics.items() if name in needed}
        for name, gradient in gradients.items():
            if GRADIENT + name in needed:
                is_zero = isinstance(gradient, jax.custom_derivatives.SymbolicZero)
                values[GRADIENT + name] = (
                    jnp.zeros(gradient.shape, gradient.dtype) if is_zero else gradient
                )
        results = op(backward)(**values)
        results = results if len(backward.outputs) > 1 else [results]
        found = dict(zip(backward.outputs, results, strict=True))
        given = [name for name in declared.arrays if name not in statics]
        return ({name: found.get(GRADIENT + name) for name in given},)

    needed = backward.inputs
    differentiable = jax.custom_vjp(lambda arrays: call(arrays))
    differentiable.defvjp(forward, differentiate, symbolic_zeros=True)
    return differentiable


def _run(text: str, operands: list[_xla.Buffer], results: list[_xla.Buffer], stream: int) -> None:
    from kiln._driver import current_device, device_of

    name, values, names = json.loads(text)
    declared = _operator.declared.get(name)
    if declared is None:
        raise LookupError(f"This process has not declared the operator {name}.")
    buffers = dict(zip(names, operands + results, strict=True))
    written = names[len(operands) :]
    held = [each.address for each in buffers.values() if math.prod(each.shape) > 0]
    device = device_of(held[0], current_device()) if held else current_device()
    for name, (address, shape, dtype) in buffers.items():
        size = math.prod(shape)
        view = _arrays.View(address, device, dtype, True, size == 0, stream, name not in written)
        kind = jnp.dtype(dtype)
        values[name] = _arrays.Borrowed(view, shape, kind, size * kind.itemsize)
    _arrays.imposed.stream = stream
    try:
        declared.body(**values)
    finally:
        _arrays.imposed.stream = None


@functools.cache
def _register() -> object:
    """The cache keeps the handler alive."""
    handler = _xla.handler_for(_run)
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler), platform="CUDA")
    return handler
