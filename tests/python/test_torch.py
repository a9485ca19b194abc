"""Operators and tensors in PyTorch, on a GPU."""

import copy

import pytest

import kiln
import operators

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("There is no GPU", allow_module_level=True)
op = pytest.importorskip("kiln.torch").op
leaky_relu = torch.nn.functional.leaky_relu


@pytest.fixture(scope="module")
def manual():
    return operators.manual([0, 1])


@pytest.fixture
def leaky(manual, monkeypatch):
    monkeypatch.chdir(operators.EXAMPLES)
    return manual["leaky_op"]


def randn(*shape, **options):
    return torch.randn(*shape, device="cuda", **options)


def test_the_manuals_example_gives_the_gradient(manual):
    x = manual["x"]
    assert torch.equal(x.grad, torch.where(x > 0, 1.0, 0.1))


def test_operators_pass_opcheck(leaky):
    for made, args in [
        (leaky, (randn(5, 7, requires_grad=True), 0.2)),
        (leaky, (randn(5, 7, dtype=torch.bfloat16).T,)),
        (op(operators.add), (randn(9), randn(9), 3)),
        (op(operators.totals), (randn(3, 32).round(),)),
    ]:
        assert set(torch.library.opcheck(made, args).values()) == {"SUCCESS"}


def test_a_compiled_model_trains_with_the_losses_of_its_twin(leaky):
    torch.manual_seed(0)
    layers = torch.nn.ModuleList([torch.nn.Linear(16, 64), torch.nn.Linear(64, 1)]).cuda()
    x = randn(256, 16)
    wanted = x.sum(1, keepdim=True).sin()

    def train(activation):
        first, second = own = copy.deepcopy(layers)
        optimiser = torch.optim.SGD(own.parameters(), lr=0.05)
        loss_of = torch.compile(
            lambda: (second(activation(first(x), 0.125)) - wanted).square().mean(), fullgraph=True
        )
        losses = []
        for _ in range(40):
            optimiser.zero_grad()
            loss = loss_of()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return losses

    ours, twins = train(leaky), train(leaky_relu)
    assert ours == pytest.approx(twins, rel=1e-6)
    assert ours[-1] < ours[0]


def test_one_graph_serves_every_size_and_keeps_a_write(leaky):
    add, graphs = op(operators.add), []

    def step(state, x):
        add(state[1:], leaky(x), 2)
        return state * 2

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend=backend)
    for n in (5, 300, 1000):
        state, x = torch.zeros(n + 1, device="cuda"), randn(n)
        assert torch.equal(compiled(state, x)[1:], 4 * leaky_relu(x))
        assert torch.equal(state[1:], 2 * leaky_relu(x))
    assert len(graphs) == 1


def test_a_cuda_graph_replays_a_plain_and_a_tuned_operator(leaky):
    square, x = op(operators.square), randn(5000)
    assert torch.equal(square(leaky(x)), leaky_relu(x) ** 2)
    assert len(operators.tuner().find(8192).trials) == 4
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = square(leaky(x))
    x.normal_()
    graph.replay()
    assert torch.equal(y, leaky_relu(x) ** 2)
    assert torch.equal(
        torch.compile(lambda x: square(x), fullgraph=True, backend="aot_eager")(x), x * x
    )


def test_autograd_is_told_of_writes_and_of_missing_gradients():
    add, w = op(operators.add), randn(8, requires_grad=True)
    factor = randn(8)
    loss = (w * factor).sum()
    add(factor, randn(8))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ValueError, match="state needs one"):
        add(w * 2, factor)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        op(operators.softmax)(w).sum().backward()


def test_any_layout_and_an_empty_tensor_work(leaky):
    x = randn(6, 32).round()
    state = torch.zeros(32, 6, device="cuda")
    op(operators.add)(state.T, x)
    assert torch.equal(state.T, x)
    assert torch.equal(leaky(x.T.half()), leaky_relu(x.T.half()))
    assert leaky(x[:0]).shape == (0, 32)
    sums, positive = op(operators.totals)(x)
    assert torch.equal(sums, x.sum(1))
    assert positive == (x > 0).sum()


def test_strided_and_pinned_tensors_can_be_passed_on_purpose():
    scale = kiln.function(operators.EXAMPLES / "scale.cu", "scale<{0}>")
    image = randn(2, 4, 8, 8).bfloat16().to(memory_format=torch.channels_last)
    doubled = image * 2
    scale.launch(2, 256, (kiln.strided(image), 2, 512))
    assert torch.equal(image, doubled)

    host = torch.arange(256.0).pin_memory()
    scale.launch(1, 256, (kiln.pinned(host), 2, 256))
    scale.launch(1, 256, (kiln.pinned(host.numpy()), 2, 256))
    torch.cuda.synchronize()
    assert torch.equal(host, 4 * torch.arange(256.0))
    with pytest.raises(ValueError, match="not pinned"):
        kiln.pinned(torch.ones(4))


@pytest.mark.skipif(torch.cuda.get_device_capability() < (9, 0), reason="It needs TMA")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
def test_tma_copies_a_slice_with_ragged_edges(dtype):
    tma_copy = kiln.function(operators.EXAMPLES / "tma_copy.cu", "tma_copy<{0}, 16, 32>")
    source = (randn(100, 256) * 50).to(dtype)[:, 16:216]
    whole = torch.zeros(101, 208, dtype=dtype, device="cuda")
    maps = [kiln.tensor_map(each, (16, 32)) for each in (source, whole[:100, :200])]
    tma_copy.launch((7, 7), 1, maps)
    assert torch.equal(whole[:100, :200], source)
    assert not whole[100:].any()


def test_ops_match_pytorch():
    ops, x = kiln.Ops(), (randn(37, 130) * 8).round()
    one, out = x.new_empty(()), torch.empty_like(x)
    for ours, theirs in [(ops.sum, torch.sum), (ops.min, torch.min), (ops.max, torch.max)]:
        ours(x, one)
        assert one == theirs(x)
    ops.inclusive_sum(x, out)
    assert torch.equal(out.flatten(), x.flatten().cumsum(0))
    ops.exclusive_sum(x, out)
    assert torch.equal(out.flatten(), x.flatten().cumsum(0) - x.flatten())

    count = torch.zeros(1, dtype=torch.int64, device="cuda")
    for test, passing in [(x < 0, x < 0), ((">=", 3), x >= 3), (("!=", 0), x != 0)]:
        ops.select(x, test, out, count)
        assert torch.equal(out.flatten()[:count], x[passing])
    counts = count.new_empty(64)
    ops.histogram(x.abs().int(), counts)
    assert torch.equal(counts, x.abs().int().flatten().bincount(minlength=64))

    ops.normalize(x, 1e-12, out)
    torch.testing.assert_close(out, x / x.norm())
    x, weights = x.bfloat16(), randn(130).bfloat16()
    out = torch.empty_like(x)
    ops.softmax(x, out)
    torch.testing.assert_close(out, x.softmax(-1))
    ops.rms_norm(x, weights, 1e-6, out)
    torch.testing.assert_close(out, torch.nn.functional.rms_norm(x, (130,), weights, 1e-6))
