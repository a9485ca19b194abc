"""What PyTorch's dispatcher and autograd make of an operator. Any PyTorch will do, with no GPU."""

import math

import numpy as np
import pytest

import kiln

torch = pytest.importorskip("torch")
op = pytest.importorskip("kiln.torch").op


def memory(tensor):
    """PyTorch does not see a write through it, as it does not see a kernel's."""
    return tensor.detach().numpy()


@op
@kiln.operator(writes=["total"])
def add(total, x, times: int = 1):
    memory(total)[...] += times * memory(x)


@kiln.operator(outputs={"grad_x": "x"})
def square_backward(grad_x, grad_y, x):
    assert grad_y.data_ptr() % 16 == 0
    memory(grad_x)[...] = 2 * memory(x) * memory(grad_y)


@op
@kiln.operator(outputs={"y": lambda x: (x.shape, np.float32)}, backward=square_backward)
def square(y, x):
    memory(y)[...] = memory(x) ** 2


@kiln.operator(outputs={"grad_x": "grad_y", "grad_bias": "bias"}, zeros=["grad_bias"])
def shift_backward(grad_x, grad_bias, grad_y, bias=None):
    memory(grad_x)[...] = memory(grad_y)
    assert (grad_bias is None) == (bias is None)
    if bias is not None:
        memory(grad_bias)[...] += memory(grad_y).sum(0)


@op
@kiln.operator(outputs={"y": "x"}, backward=shift_backward)
def shift(y, x, bias=None, by: float = 1):
    memory(y)[...] = memory(x) + by + (0 if bias is None else memory(bias))


def compiled(function):
    torch._dynamo.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def test_operators_pass_opcheck():
    for made, args in [
        (add, (torch.ones(2, 3).T, torch.ones(3, 2), 2)),
        (square, (torch.ones(3, requires_grad=True),)),
        (shift, (torch.ones(2, 3, requires_grad=True),)),
        (shift, (torch.ones(2, 3), torch.ones(3, requires_grad=True))),
        (shift, (torch.ones(2, 3, requires_grad=True), None, 2.0)),
    ]:
        assert set(torch.library.opcheck(made, args).values()) == {"SUCCESS"}


@pytest.mark.parametrize("mode", [lambda function: function, compiled])
def test_a_write_that_would_lose_a_gradient_is_refused(mode):
    def accumulated(x):
        total = torch.zeros(2)
        add(total, x)
        return total + x

    x = torch.ones(2, requires_grad=True)
    with pytest.raises(Exception, match="it has no gradient, and x needs one"):
        mode(accumulated)(x)
    assert mode(accumulated)(x.detach()).tolist() == [2, 2]
    with torch.no_grad():
        assert mode(accumulated)(x).tolist() == [2, 2]


@pytest.mark.parametrize("mode", [lambda function: function, compiled])
def test_an_optional_array_can_be_given_or_left_out(mode):
    def model(x, bias):
        return 2 * (shift(shift(x), bias) + shift(x, None, 2.0))

    x = torch.full((2, 3), 2.0, requires_grad=True)
    bias = torch.arange(3.0, requires_grad=True)
    assert mode(model)(x, None).tolist() == [[16] * 3] * 2
    y = mode(model)(x, bias)
    y.sum().backward()
    assert y.tolist() == [[16, 18, 20]] * 2
    assert (x.grad.tolist(), bias.grad.tolist()) == ([[4] * 3] * 2, [4] * 3)


def test_an_optimiser_can_write_a_view_of_a_parameter_and_autograd_learns_of_it():
    weights = torch.nn.Parameter(torch.ones(4))
    loss = (weights * weights).sum()
    with torch.no_grad():
        add(weights[:2], torch.ones(2), times=2)
    assert weights.tolist() == [3, 3, 1, 1]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_forward_mode_derivative_is_refused_and_not_zero():
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(square, (torch.ones(1),), (torch.ones(1),))


def test_a_gradient_that_is_cut_from_a_larger_one_is_aligned():
    x = torch.full((4,), 3.0, requires_grad=True)
    (torch.cat([torch.ones(1), square(x)]) * 2).sum().backward()
    assert x.grad.tolist() == [12] * 4


def test_a_strided_tensor_that_is_given_twice_gets_both_writes():
    @op
    @kiln.operator(writes=["a", "b"])
    def both(a, b):
        memory(a)[...] += 1
        memory(b)[...] += 10

    z = torch.zeros(2, 2)
    both(z.T, z.T)
    both(z[:, 0], z[:, 1])
    assert z.tolist() == [[12, 21], [12, 21]]


def test_mistakes_are_named():
    def clamp(y, x, most: float = math.inf):
        pass

    with pytest.raises(TypeError, match="only a finite default, and most"):
        op(kiln.operator(outputs={"y": "x"})(clamp))
    with pytest.raises(TypeError, match="add takes no None for x"):
        add(torch.ones(1), None)
