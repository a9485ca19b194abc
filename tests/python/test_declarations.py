"""What kiln.operator makes of a function, with no framework."""

from types import SimpleNamespace

import pytest

import kiln


def body(y, x, state, factor: float, steps: "int" = 2):
    pass


def gradient(grad_x, grad_y, y, factor: float):
    pass


def test_annotations_tell_numbers_from_arrays_and_shapes_follow_from_inputs():
    shape = {"y": lambda steps, x: ((steps, *x.shape), "int8")}
    declared = kiln.operator(outputs=shape, writes=["state"])(body)
    assert (declared.arrays, declared.constants) == (
        ["x", "state"],
        {"factor": float, "steps": int},
    )
    x = SimpleNamespace(shape=(5,), dtype="float16")
    assert declared.shape_of("y", {"x": x, "steps": 3}) == ((3, 5), "int8")
    assert kiln.operator(outputs={"y": "x"})(body).shape_of("y", {"x": x}) == ((5,), "float16")
    with pytest.raises(TypeError, match=r"needs an array or \(shape, dtype\) for y, not \(5,\)"):
        kiln.operator(outputs={"y": lambda x: x.shape})(body).shape_of("y", {"x": x})


def test_no_two_operators_share_a_name():
    names = {kiln.operator(outputs={"y": "x"})(body).name for _ in range(3)}
    assert len(names) == 3
    assert all(name.isidentifier() and "test_declarations_body" in name for name in names)


def test_a_name_covers_what_a_cached_graph_takes_from_the_declaration(monkeypatch):
    def scaling(factor):
        return lambda grad_x, y: factor

    def name(outputs=None, **keywords):
        monkeypatch.setattr(kiln._operator, "declared", {})  # As in a new process.
        return kiln.operator(outputs=outputs or {"y": "x"}, **keywords)(body).name

    twice, thrice = (kiln.operator(outputs={"grad_x": "y"})(scaling(each)) for each in (2, 3))
    assert not thrice.name.startswith(twice.name)
    assert name() == name()
    others = [
        name(backward=twice),
        name(backward=thrice),
        name(writes=["state"]),
        name({"y": "state"}),
        name({"y": lambda x: (x.shape[:1], "int8")}),
        name({"y": lambda x: (x.shape[:2], "int8")}),
    ]
    for shape in ((4,), (8,)):
        others.append(name({"y": eval("lambda: (SHAPE, 'int8')", {"SHAPE": shape})}))
    assert len({name(), *others}) == 9


def test_a_mistake_is_named_where_the_operator_is_declared():
    backward = kiln.operator(outputs={"grad_x": "y"})(gradient)
    assert kiln.operator(outputs={"y": "x"}, backward=backward)(body).backward is backward
    for keywords, words in [
        ({}, "must take an array with no default, and have outputs or writes"),
        ({"outputs": {"z": "x"}}, "has 'z' in outputs"),
        ({"outputs": {"y": "factor"}}, "has 'factor' in the shape of y, which can be: x, state"),
        ({"outputs": {"y": lambda n: n}}, "has 'n' in the shape of y"),
        ({"writes": ["factor"]}, "has 'factor' in writes"),
        ({"writes": "state"}, "take lists"),
        ({"writes": ["x"], "zeros": ["x"]}, "has 'x' in zeros"),
        ({"outputs": {"y": "x"}, "backward": gradient}, "takes another kiln.operator"),
        (
            {"outputs": {"y": "x"}, "writes": ["state"], "backward": backward},
            "cannot have a backward",
        ),
        ({"outputs": {"x": "y"}, "backward": backward}, "has 'grad_y' in its backward's arrays"),
    ]:
        with pytest.raises(TypeError, match=words):
            kiln.operator(**keywords)(body)
    with pytest.raises(TypeError, match="has the default 1 for n"):
        kiln.operator(writes=["x"])(lambda x, n=1: None)
    with pytest.raises(TypeError, match="must take an array with no default"):
        kiln.operator(outputs={"y": "x"})(lambda y, x=None: None)
    with pytest.raises(TypeError, match="has 'z' in writes, which can be: x"):
        kiln.operator(writes=["z"])(lambda x, z=None: None)


def test_an_output_is_absent_only_if_an_input_of_its_shape_is():
    declared = kiln.operator(outputs={"y": "bias", "z": lambda x: None})(
        lambda y, z, x, bias=None: None
    )
    x = SimpleNamespace(shape=(5,), dtype="float16")
    assert declared.shape_of("y", {"x": x, "bias": x}) == ((5,), "float16")
    assert declared.shape_of("y", {"x": x, "bias": None}) is None
    with pytest.raises(TypeError, match="for z, not None"):
        declared.shape_of("z", {"x": x, "bias": None})


def test_a_backward_must_expect_an_absent_array():
    backward = kiln.operator(outputs={"grad_x": "x"})(lambda grad_x, x, bias: None)
    with pytest.raises(TypeError, match="its backward must declare bias=None"):
        kiln.operator(outputs={"y": "x"}, backward=backward)(lambda y, x, bias=None: None)
