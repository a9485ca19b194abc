"""Makes a PyTorch operator of a kiln.operator."""

import functools
import math
from typing import Any

import torch
from torch.autograd import forward_ad

from kiln._function import name_of
from kiln._operator import GRADIENT, Operator

__all__ = ["op"]

_SCHEMA_TYPES = {int: "SymInt", float: "float", bool: "bool"}


@functools.cache
def op(declared: Operator) -> Any:  # noqa: ANN401
    """The custom operator, which takes the declaration's inputs and returns its outputs."""
    if not isinstance(declared, Operator):
        raise TypeError("kiln.torch.op takes a function that has the decorator kiln.operator.")

    gradients = [
        name
        for name in declared.arrays
        if name.startswith(GRADIENT) and name not in declared.writes
    ]

    def run(*args: object) -> object:
        given = _named(declared, args)
        returned = _add_outputs(declared, given)
        values = given.copy()
        for name in declared.arrays:
            if given[name] is not None and not given[name].is_contiguous():
                values[name] = _copy_of(name, given, values)
        for name in gradients:  # Autograd cuts them out of larger ones, as for torch.cat.
            if values[name] is not None and values[name].data_ptr() % 16 != 0:
                values[name] = values[name].clone()
        declared.body(**values)
        for name in declared.writes:
            if values[name] is not given[name]:
                given[name].copy_(values[name])
        return returned

    made = torch.library.custom_op(
        f"kiln::{declared.name}", run, mutates_args=declared.writes, schema=_schema(declared)
    )
    made.register_fake(lambda *args: _add_outputs(declared, _named(declared, args)))
    if declared.backward is not None:
        _register_backward(made, declared, declared.backward)
    if declared.writes:
        _guard_writes(made, declared)
    return made


def _copy_of(name: str, given: dict[str, Any], values: dict[str, Any]) -> object:
    """A contiguous one. A tensor that is given twice has one copy, so that no write is lost."""
    for other, tensor in given.items():
        is_copied = values[other] is not tensor
        if is_copied and tensor.dtype == given[name].dtype and tensor.is_set_to(given[name]):
            return values[other]
    return given[name].contiguous()


def _guard_writes(made: Any, declared: Operator) -> None:  # noqa: ANN401
    """PyTorch would give gradients as if nothing had been written. Only here is the mode known."""

    def check(*args: object) -> object:
        for name, value in zip(declared.inputs, args, strict=False):
            if getattr(value, "requires_grad", False) and torch.is_grad_enabled():
                raise ValueError(
                    f"{declared.body.__name__} writes to an input, so it has no gradient, and "
                    f"{name} needs one. Pass {name}.detach(), call it under torch.no_grad(), or "
                    f"use an operator with an output."
                )
        with torch._C._AutoDispatchBelowAutograd():
            return made(*args)

    torch.library.impl(f"kiln::{declared.name}", ("AutogradCUDA", "AutogradCPU"), check)


def _schema(declared: Operator) -> str:
    def parameter(place: int, name: str) -> str:
        if name not in declared.constants:
            if name in declared.defaults:
                return f"Tensor? {name}=None"
            return f"Tensor(a{place}!) {name}" if name in declared.writes else f"Tensor {name}"
        kind = declared.constants[name]
        if not math.isfinite(declared.defaults.get(name, 0)):
            raise TypeError(f"PyTorch takes only a finite default, and {name} has another.")
        default = f"={kind(declared.defaults[name])}" if name in declared.defaults else ""
        return f"{_SCHEMA_TYPES[kind]} {name}{default}"

    parameters = ", ".join(parameter(*each) for each in enumerate(declared.inputs))
    return f"({parameters}) -> ({', '.join('Tensor' for _ in declared.outputs)})"


def _named(declared: Operator, args: tuple[object, ...]) -> dict[str, Any]:
    # The dispatcher leaves out the last arguments if they have their defaults.
    values = declared.defaults.copy()
    for place, value in enumerate(args):
        if value is None and declared.inputs[place] in declared.required_arrays:
            raise TypeError(f"{declared.body.__name__} takes no None for {declared.inputs[place]}.")
        values[declared.inputs[place]] = value
    return values


def _add_outputs(declared: Operator, values: dict[str, Any]) -> object:
    """Gives what the operator returns."""
    if forward_ad._current_level >= 0:  # PyTorch would take the derivative to be zero.
        raise NotImplementedError(f"{declared.body.__name__} has no forward-mode derivative.")
    outputs = []
    for name in declared.outputs:
        output = values[name] = _new_output(declared, name, values)
        if output is None:  # A custom operator cannot return None.
            output = values[declared.required_arrays[0]].new_empty(0)
        outputs.append(output.zero_() if name in declared.zeros else output)
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def _new_output(declared: Operator, name: str, values: dict[str, Any]) -> Any:  # noqa: ANN401
    if (like := values.get(declared.likes.get(name, ""))) is not None:  # This is the faster call.
        return torch.empty_like(like, memory_format=torch.contiguous_format)
    if (found := declared.shape_of(name, values)) is None:
        return None
    shape, dtype = found
    dtype = dtype if isinstance(dtype, torch.dtype) else getattr(torch, name_of(dtype))
    return values[declared.required_arrays[0]].new_empty(shape, dtype=dtype)


def _by_name(declared: Operator, returned: Any) -> dict[str, Any]:  # noqa: ANN401
    outputs = returned if len(declared.outputs) > 1 else [returned]
    return dict(zip(declared.outputs, outputs, strict=True))


def _register_backward(made: Any, declared: Operator, backward: Operator) -> None:  # noqa: ANN401
    run_backward = op(backward)
    saved = [name for name in backward.arrays if name in [*declared.arrays, *declared.outputs]]

    def keep(ctx: Any, inputs: tuple[object, ...], output: object) -> None:  # noqa: ANN401
        values = _named(declared, inputs) | _by_name(declared, output)
        ctx.save_for_backward(*(values[name] for name in saved))
        ctx.constants = {name: values[name] for name in declared.constants}

    def differentiate(ctx: Any, *gradients: object) -> tuple[object, ...]:  # noqa: ANN401
        values = (
            backward.defaults | ctx.constants | dict(zip(saved, ctx.saved_tensors, strict=True))
        )
        values |= zip((GRADIENT + name for name in declared.outputs), gradients, strict=True)
        found = _by_name(backward, run_backward(*(values[name] for name in backward.inputs)))
        wanted = list(zip(declared.inputs, ctx.needs_input_grad, strict=False))
        for name, is_wanted in wanted:
            if is_wanted and GRADIENT + name not in found:
                raise declared.lacks_gradient(name)
        return tuple(found[GRADIENT + name] if is_wanted else None for name, is_wanted in wanted)

    made.register_autograd(differentiate, setup_context=keep)
