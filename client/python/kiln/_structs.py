"""Structs that are given by their fields. The compiler says where each field lies."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kiln._facts import Artifact, Error

Compile = Callable[[Sequence[str] | None, int], Artifact]
"""The request that a kernel came from, for a device, and with other kernels unless that is None."""


class _Member(NamedTuple):
    label: str
    """With 0 for every subscript."""
    by_fields: bool
    """It is given as dicts, so its type does not matter."""


class _Place(NamedTuple):
    offset: int
    extents: list[int]
    element_size: int
    element_type: str


class Field(NamedTuple):
    """As src/arguments.cpp reads it."""

    offset: int
    size: int
    type: str
    label: str
    value: object


def _is_row(value: Any) -> bool:  # noqa: ANN401
    """A host array is converted by its values, as a list is. Bytes are taken as they are."""
    if isinstance(value, (list, tuple)):
        return True
    try:
        view = memoryview(value)
    except (TypeError, ValueError, BufferError):
        return False
    is_raw = isinstance(value, (bytes, bytearray)) or view.format.startswith(("<c", "<P", "&"))
    return view.ndim > 0 and not is_raw


def _elements(value: Any, at: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], object]]:  # noqa: ANN401
    if not _is_row(value):
        yield at, value
        return
    for index, item in enumerate(value):
        yield from _elements(item, (*at, index))


def _subscripted(label: str, at: Sequence[int]) -> str:
    return label + "".join(f"[{index}]" for index in at)


def _dicts_in(value: object) -> list[tuple[tuple[int, ...], Any]]:
    elements = _elements(value) if isinstance(value, (dict, list, tuple)) else ()
    return [each for each in elements if isinstance(each[1], dict)]


def _member(label: str, value: object) -> _Member:
    return _Member(re.sub(r"\[\d+\]", "[0]", label), bool(_dicts_in(value)))


def _members(struct: dict[object, object], prefix: str = "") -> Iterator[_Member]:
    for name, value in struct.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise TypeError(f"A struct is given by the names of its fields, and {name!r} is none.")
        yield _member(prefix + name, value)
        for at, element in _dicts_in(value):
            yield from _members(element, _subscripted(prefix + name, at) + ".")


def _measuring_kernel(struct: str, member: _Member) -> str:
    """The daemon declares these templates. __INTADDR__ is the offsetof of both compilers."""
    element = f"__kiln_element<decltype({struct}.{member.label})>"
    kind = "void" if member.by_fields else f"{element}::__type"
    offset = f"__INTADDR__(&((decltype({struct})*)0)->{member.label})"
    return f"__kiln_field<{kind}, {offset}, {element}::__extents>"


class Layouts:
    """Those of the structs that the kernels of one request take."""

    def __init__(self, compile_again: Compile) -> None:
        self._compile = compile_again
        self._places: dict[tuple[str, int], dict[_Member, _Place]] = {}

    def __call__(
        self, kernel: str, key: str, device: int, index: int, struct: dict[object, object]
    ) -> list[Field]:
        """The values in `struct`, for parameter `index` of the loaded code that has `key`."""
        places = self._places.setdefault((kernel, index), {})
        if unknown := sorted(set(_members(struct)) - set(places)):
            try:
                measured = self._measure(kernel, device, index, unknown)
            finally:
                self._require_unchanged(kernel, key, device, index)
            places.update(measured)
        return list(_fields(places, struct, "", 0))

    def _require_unchanged(self, kernel: str, key: str, device: int, index: int) -> None:
        try:
            if self._compile(None, device).key == key:
                return
        except Error as error:
            if error.code not in ("compile_failed", "not_found"):
                raise
        raise ValueError(
            f"Cannot launch {kernel}: its source has changed since it was loaded, so the "
            f"layout of argument {index + 1} is not known. Ask for the kernel again."
        ) from None

    def _measure(
        self, kernel: str, device: int, index: int, members: list[_Member]
    ) -> dict[_Member, _Place]:
        struct = f"__kiln_parameter<{index}>({kernel})"
        names = {_measuring_kernel(struct, member): member for member in members}
        try:
            artifact = self._compile([kernel, *names], device)
        except Error as error:
            if error.code != "compile_failed":
                raise
            causes = dict.fromkeys(
                re.findall(r"error: (?!Error in parsing|expected an expression)(.*)", error.log)
            )
            raise TypeError(
                f"Cannot launch {kernel}: argument {index + 1} cannot be given by the fields "
                f"{', '.join(each.label for each in members)}: {'; '.join(causes) or error}"
            ) from None
        places = {}
        for info in artifact.kernels:
            if info.name in names:
                element, place = info.parameter_types
                offset, *extents, element_size = map(int, re.findall(r"\d+", place))
                kind = element.removeprefix("__kiln_type<").removesuffix(">*").strip()
                places[names[info.name]] = _Place(offset, extents, element_size, kind)
        return places


def _fields(
    places: dict[_Member, _Place], struct: dict[object, object], prefix: str, shift: int
) -> Iterator[Field]:
    """`shift` is how far this struct lies behind where it would with 0 for every subscript."""
    for name, value in struct.items():
        label = f"{prefix}{name}"
        offset, extents, each, kind = places[_member(label, value)]
        count, whole = math.prod(extents), _subscripted(f"{kind} " if extents else kind, extents)
        is_listed = isinstance(value, (list, tuple)) or (bool(extents) and _is_row(value))
        if extents and not is_listed and not isinstance(value, dict):
            yield Field(offset + shift, count * each, whole, label, value)
            continue
        if is_listed and not extents:
            raise TypeError(f"The field {label} is no array, so it takes no list.")
        elements = list(_elements(value)) if is_listed else [((), value)]
        nested = list(itertools.product(*map(range, extents)))
        if [at for at, _ in elements] not in (nested, [(index,) for index in range(count)]):
            raise TypeError(
                f"The field {label} is an array of {' by '.join(map(str, extents))}, and was given "
                f"{len(elements)} values{' in another shape' if len(elements) == count else ''}."
            )
        for index, (at, element) in enumerate(elements):
            further, own = shift + index * each, _subscripted(label, at)
            if isinstance(element, dict):
                yield from _fields(places, element, f"{own}.", further)
            else:
                yield Field(offset + further, each, kind, own, element)
