"""The declaration from which kiln.torch and kiln.jax make an operator."""

import contextlib
import hashlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Output = str | Callable[..., object]
"""An input's name, or a function of some inputs that gives an array, `(shape, dtype)` or None."""

GRADIENT = "grad_"
_CONSTANTS = {key: kind for kind in (int, float, bool) for key in (kind, kind.__name__)}

declared: dict[str, "Operator"] = {}


def _plain(value: object) -> object:
    """What is the same in every process of a number, a string, a dtype or a tuple of those."""
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    is_plain = isinstance(value, (int, float, str)) or "dtype" in type(value).__name__.lower()
    return value if is_plain else None


def _enclosed_by(function: object) -> object:
    """What tells apart the functions that one factory makes."""
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            values.append(cell.cell_contents)
    return _plain(tuple(values))


def _facts_of(function: Any) -> object:  # noqa: ANN401
    code = getattr(function, "__code__", None)
    if code is None:
        return None
    named = tuple((name, function.__globals__.get(name)) for name in code.co_names)
    return code.co_code, _plain((code.co_consts, named)), _enclosed_by(function)


class Operator:
    """A function that launches kernels, and what it reads, writes and gives."""

    def __init__(
        self,
        body: Callable[..., object],
        outputs: Mapping[str, Output],
        writes: Sequence[str],
        zeros: Sequence[str],
        backward: "Operator | None",
    ) -> None:
        self.body, self.backward = body, backward
        self.writes, self.zeros = tuple(writes), tuple(zeros)
        parameters = inspect.signature(body).parameters
        inputs = [each for name, each in parameters.items() if name not in outputs]
        self.constants = {
            each.name: _CONSTANTS[each.annotation]
            for each in inputs
            if each.annotation in _CONSTANTS
        }
        self.arrays = [each.name for each in inputs if each.name not in self.constants]
        self.defaults = {
            each.name: each.default for each in inputs if each.default is not each.empty
        }
        self.required_arrays = [name for name in self.arrays if name not in self.defaults]
        self.inputs = [each.name for each in inputs]
        self.likes = {name: like for name, like in outputs.items() if isinstance(like, str)}
        self.outputs = {name: self._shaper(name, output) for name, output in outputs.items()}

        for name, default in self.defaults.items():
            if (default is None) != (name in self.arrays):
                raise self._error(
                    f"has the default {default!r} for {name}. An array's default must be None. A "
                    f"number's must be a number, and it must be annotated as int, float or bool."
                )
        self._require_among("outputs", outputs, list(parameters))
        # PyTorch fails on a call that leaves out a tensor which the operator may write.
        self._require_among("writes", self.writes, self.required_arrays)
        self._require_among("zeros", self.zeros, list(outputs))
        if any(each.kind is not each.POSITIONAL_OR_KEYWORD for each in inputs):
            raise self._error("must have plain parameters, with no / or * among them.")
        if not self.required_arrays or not (outputs or writes):
            raise self._error("must take an array with no default, and have outputs or writes.")
        if backward is not None:
            self._check_backward(backward)

        self.name = first = self._name()
        number = 1
        while declared.setdefault(self.name, self) is not self:
            number += 1
            self.name = f"{first}_{number}"

    def shape_of(self, output: str, inputs: Mapping[str, Any]) -> tuple[Any, Any] | None:
        """With its dtype, which may be a name such as "float32". None if the output is absent."""
        shaper, names = self.outputs[output]
        found = shaper(*[inputs[name] for name in names])
        if found is None and any(inputs[name] is None for name in names):
            return None
        if hasattr(found, "shape"):
            return found.shape, found.dtype
        if not (
            isinstance(found, (tuple, list)) and len(found) == 2 and hasattr(found[0], "__len__")
        ):
            raise self._error(f"needs an array or (shape, dtype) for {output}, not {found!r}.")
        return found[0], found[1]

    def lacks_gradient(self, name: str) -> TypeError:
        """For an input whose gradient is wanted, and which `backward` does not give."""
        return self._error(f"has no gradient for {name}. Its backward needs an output grad_{name}.")

    def _name(self) -> str:
        """A framework finds an operator by its name, and keeps compiled graphs on disk by it.

        So the name covers all that such a graph takes from the declaration.
        """
        shapes = [(_facts_of(shaper), names) for shaper, names in self.outputs.values()]
        facts = (
            (self.inputs, list(self.outputs), self.constants, self.defaults),
            (self.writes, self.zeros, shapes, self.backward and self.backward.name),
            _enclosed_by(self.body),
        )
        words = re.findall("[A-Za-z0-9]+", f"{self.body.__module__} {self.body.__qualname__}")
        return "_".join(["op", *words, hashlib.sha256(repr(facts).encode()).hexdigest()[:12]])

    def _shaper(self, name: str, output: Output) -> tuple[Callable[..., Any], list[str]]:
        if isinstance(output, str):
            self._require_among(f"the shape of {name}", [output], self.arrays)
            return lambda like: like, [output]
        names = list(inspect.signature(output).parameters)
        self._require_among(f"the shape of {name}", names, self.inputs)
        return output, names

    def _check_backward(self, backward: "Operator") -> None:
        if not isinstance(backward, Operator):
            raise self._error("takes another kiln.operator as its backward.")
        if self.writes or backward.writes:
            raise self._error("cannot have a backward, since one of the two writes to an input.")
        arrays = [*self.arrays, *self.outputs, *(GRADIENT + name for name in self.outputs)]
        needed = [name for name in backward.constants if name not in backward.defaults]
        self._require_among("its backward's arrays", backward.arrays, arrays)
        for name in backward.required_arrays:
            if name in self.defaults:
                raise self._error(f"can lack {name}, so its backward must declare {name}=None.")
        self._require_among("its backward's numbers", needed, list(self.constants))
        self._require_among(
            "its backward's outputs", backward.outputs, [GRADIENT + name for name in self.arrays]
        )

    def _require_among(
        self, what: str, names: Sequence[str] | Mapping[str, object], known: list[str]
    ) -> None:
        for name in names:
            if name not in known:
                raise self._error(f"has {name!r} in {what}, which can be: {', '.join(known)}.")

    def _error(self, words: str) -> TypeError:
        return TypeError(f"The operator {self.body.__name__} {words}")


def operator(
    *,
    outputs: Mapping[str, Output] | None = None,
    writes: Sequence[str] = (),
    zeros: Sequence[str] = (),
    backward: Operator | None = None,
) -> Callable[[Callable[..., object]], Operator]:
    """Declares a function that launches kernels, for kiln.torch.op and kiln.jax.op.

    Its parameters are arrays, unless they are annotated as int, float or bool. An array with the
    default None is optional. The framework makes the arrays in `outputs`, and fills those of them
    in `zeros`. `writes` names the inputs that change.
    """
    if isinstance(writes, str) or isinstance(zeros, str):
        raise TypeError('writes and zeros take lists, as in writes=["x"].')
    return lambda body: Operator(body, outputs or {}, writes, zeros, backward)
