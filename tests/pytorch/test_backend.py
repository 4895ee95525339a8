"""What torch.compile promises besides each op's values."""

import copy
import math
from unittest import TestCase

import pytest
import torch
from comparing import assert_agrees, compiled, models, reports
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.nn import functional

import test_examples
from programs import ROOT, python
from tilefold import _native

pytestmark = pytest.mark.unsampled


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def assert_compiles(function, *args, **options):
    assert assert_agrees(function, *args, **options) == []


def test_the_page_runs_and_needs_no_import(tmp_path):
    page = ROOT / "docs" / "torch.md"
    assert "import tilefold" not in page.read_text()
    test_examples.test_a_pages_code_runs(page, tmp_path)


def test_importing_tilefold_does_not_import_torch():
    assert python("-c", "import sys, tilefold; print('torch' in sys.modules)").stdout == "False\n"


# Sizes


def pooled(x, w):
    y = functional.gelu(x @ w)[:, 1:] / math.sqrt(x.shape[1])
    return torch.cat([y, x[:, :1] @ w], 1).softmax(1).flatten(0, 1), y.argmax(-1), x.shape[0] * 2


@pytest.mark.parametrize(("dynamic", "count"), [(True, 1), (None, 2), (False, 3)])
def test_how_often_it_compiles(dynamic, count):
    run, w = compiled(pooled, dynamic=dynamic, fullgraph=True), torch.randn(5, 6)
    with models() as made:
        for batch, length in [(2, 3), (7, 9), (4, 40)]:
            assert_compiles(pooled, torch.randn(batch, length, 5), w, through=run)
    assert len(made) == count


def test_sizes_0_and_1():
    def function(x):
        return x.sum(0), (x + 1).mean(1)

    run = compiled(function, dynamic=True)
    for rows in (3, 1, 0):
        assert_compiles(function, torch.randn(rows, 4), through=run)


def test_numbers_that_differ_from_call_to_call():
    def function(x, n, start, factor):
        return x[start:] * n * factor, torch.arange(n, n + x.shape[0]), torch.ones(start * 2)

    run = compiled(function, dynamic=True, fullgraph=True)
    with models() as made:
        for numbers in [(5, 2, 0.5), (-7, 3, 1.25), (2**40, 4, -3.0)]:
            assert_compiles(function, torch.randn(9), *numbers, through=run)
    assert len(made) == 1


def test_a_symbolic_number_that_does_not_fit_the_type():
    byte = torch.tensor([0, 200]).byte()
    clamp, fill = (compiled(f, dynamic=True) for f in (torch.clamp_max, torch.full_like))
    assert_compiles(torch.clamp_max, byte, 5, through=clamp)
    [report] = assert_agrees(torch.clamp_max, byte, 300, through=clamp)
    assert "does not fit uint8" in report
    assert_compiles(torch.full_like, byte, 5, through=fill)
    with reports(), pytest.raises(RuntimeError, match="without overflow"):
        fill(byte, 300)


def test_a_size_that_depends_on_data():
    def function(x):
        return (x[x * 2 > 1].exp() + 1).sum()

    run = compiled(function, fullgraph=True)
    with reports() as said:
        for x in ([1.0, 0, 3], [0.0, 0, 0], [0.0, 2, 0]):
            torch.testing.assert_close(run(torch.tensor(x)), function(torch.tensor(x)))
    [report] = said
    assert "2 pieces" in report and "depends on the data" in report


# Rules of PyTorch's


def test_promotion():
    def function(byte, half, whole, scalar):
        return byte + 1, byte * 0.5, byte.sum(), half * scalar, whole / 2, whole + half, half == 0.1

    half = torch.tensor([0.1, 3]).half()
    scalar = torch.tensor(2.5, dtype=torch.float64)
    assert_compiles(function, torch.tensor([255, 7]).byte(), half, torch.tensor([3, 4]), scalar)


def test_reductions_over_all_axes():
    def function(x):
        return x.argmin(), x.argmax(keepdim=True), x.sum(None, True), x.amax([]), x.any(None)

    x = torch.tensor([[3, 1, 8], [1, 8, 2.0]])
    assert_compiles(function, x.t())
    assert_compiles(function, x.where(x != 1, math.nan))


def test_the_last_nan_wins_a_pooling_window():
    x = torch.tensor([[[math.nan, 1, 2, 2], [math.nan, 0, 2, -math.inf]]])
    assert_compiles(lambda x: functional.max_pool2d(x, 2, return_indices=True), x)


def test_a_query_that_sees_no_key_gives_zeros():
    q, mask = torch.randn(1, 2, 3, 8), torch.tensor([[1, 0, 1], [0, 0, 0], [1, 1, 1]]).bool()
    assert_compiles(functional.scaled_dot_product_attention, q, q + 1, q * 2, mask)


def test_writes_to_arguments_and_their_views():
    def function(x, same, cache, rows):
        x[0].add_(1)
        cache.index_copy_(0, rows, same[:2] * 2)
        return x, same.t(), cache[1:], same + 1

    x = torch.randn(3, 4)
    assert_compiles(function, x, x + 1, torch.zeros(5, 4), torch.tensor([4, 1]))
    assert_agrees(function, x, x[:], torch.zeros(5, 4), torch.tensor([4, 1]))


def doubling(x, y):
    x.mul_(2)
    return y + 1


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(("first", "later"), [(0, 1), (1, 0), (1, 2)])
def test_arguments_that_overlap_otherwise_than_at_first(mode, first, later):
    memory, run = torch.randn(9), compiled(doubling)
    calls = [(memory[:4], memory[4:8]), (memory[:4], memory[1:5]), (memory[:4], memory[2:6])]
    with mode():
        assert_agrees(doubling, *calls[first], through=run)
        [report] = assert_agrees(doubling, *calls[later], through=run)
    assert "share memory" in report


def test_a_write_through_data_reaches_an_argument_that_overlaps():
    def function(x, y):
        return doubling(x.data, y)

    x, run = torch.randn(3), compiled(function)
    assert_compiles(function, x, x + 1, through=run)
    assert_agrees(function, x, x[:], through=run)


def test_arguments_that_share_a_storage_but_no_element_stay_compiled():
    memory, run = torch.randn(4, 4), compiled(doubling)
    for rows in [(0, 1), (3, 2)]:
        assert_compiles(doubling, *[memory[row] for row in rows], through=run)


def test_arguments_over_one_numpy_array():
    array = torch.ones(3).numpy()
    with reports():
        result = compiled(doubling)(torch.from_numpy(array), torch.from_numpy(array))
    assert result.tolist() == [3, 3, 3]


def test_results_share_memory_only_where_pytorchs_do():
    def function(x):
        y = x + 1
        return y, y.t(), y[1:, ::2], y[0].expand(2, 4), x + 1, x.clone(), x.contiguous(), x.clone()

    assert_compiles(function, torch.randn(3, 4))


def test_strides():
    def function(image, weight, x):
        return (
            functional.conv2d(image, weight).relu(),
            x.t() * 2,
            x[:, ::2].exp(),
            x.t().contiguous(),
        )

    image = torch.randn(2, 3, 6, 5).contiguous(memory_format=torch.channels_last)
    assert_compiles(function, image, torch.randn(4, 3, 3, 3), torch.randn(5, 8)[1:, 2:])


def test_as_strided_sees_pytorchs_layout():
    assert_agrees(lambda x: (x.t() + 1).as_strided([2, 2], [1, 3], 1) * 2, torch.randn(3, 4))


def test_a_result_can_be_resized_and_an_argument_still_can():
    x = torch.ones(3)
    y = compiled(lambda x: x + 1)(x)
    assert y.resize_(100)[:3].tolist() == [2, 2, 2]
    assert x.resize_(100)[:3].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda x, i: x[i], 3),
        (lambda x, i: functional.embedding(i, x), -1),
        (lambda x, i: x.gather(0, i[None]), -1),
        (lambda x, i: x.index_select(0, i), 3),
        (lambda x, i: x.index_add(0, i, x[:2]), -1),
        (lambda x, i: x.index_copy(0, i, x[:2]), -1),
        (lambda x, i: x.scatter(0, i[None], 1.0), -1),
        (lambda x, i: x.long() // i, 0),
        (lambda x, i: functional.cross_entropy(x.t(), i), 7),
    ],
)
def test_a_mistake_in_the_data_raises_what_pytorch_raises(function, bad):
    x, run = torch.randn(3, 2), compiled(function)
    with pytest.raises((IndexError, RuntimeError)) as theirs:
        function(x, torch.tensor([1, bad]))
    with pytest.raises(theirs.type) as ours:
        run(x, torch.tensor([1, bad]))
    assert str(ours.value) == str(theirs.value)
    assert_compiles(function, x, torch.tensor([1, 2]), through=run)


# Weights


def step(module):
    for parameter in module.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD(module.parameters(), lr=0.5).step()


def test_changed_weights_are_seen():
    module = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.Linear(3, 40)).eval()
    shared, last = module[0].weight.detach().numpy(), module[2]
    other = {name: value + 1 for name, value in module.state_dict().items()}
    x, run = torch.randn(5, 2, 5), compiled(module)
    changes = [
        lambda: last.weight.mul_(2),
        lambda: last.weight.data.mul_(3),
        lambda: shared.fill(0.25),
        lambda: module[1].running_var.data.add_(1),
        lambda: setattr(last.weight, "data", torch.randn(40, 3)),
        lambda: setattr(last, "bias", nn.Parameter(torch.randn(40))),
        lambda: module.load_state_dict(other),
        lambda: step(module),
    ]
    with models() as made:
        before = run(x)
        for change in changes:
            change()
            after = run(x)
            torch.testing.assert_close(after, module(x), rtol=1e-4, atol=1e-4)
            assert not torch.allclose(after, before)
            before = after
    assert len(made) == 1


def test_running_statistics_are_updated():
    module, x = nn.BatchNorm1d(3), torch.randn(8, 3)
    ours = copy.deepcopy(module)
    with reports() as said:
        torch.testing.assert_close(compiled(ours)(x), module(x))
    torch.testing.assert_close(ours.state_dict(), module.state_dict())
    assert said == []


# What runs in PyTorch


def test_gradients_run_in_pytorch():
    module, x = nn.Linear(3, 2), torch.randn(4, 3)
    run = compiled(module)
    with torch.enable_grad(), reports() as said, models() as made:
        run(x).sum().backward()
    torch.testing.assert_close(module.weight.grad, x.sum(0).expand(2, 3))
    assert "needs gradients" in said[0] and not made
    with torch.inference_mode(), models() as made:
        torch.testing.assert_close(run(x), module(x))
    assert len(made) == 1


def test_gradients_through_a_write_run_in_pytorch():
    def function(total, w):
        total.add_(w * 3)

    total, w = torch.zeros(2), torch.ones(2, requires_grad=True)
    with torch.enable_grad(), reports() as said:
        compiled(function)(total, w)
        total.sum().backward()
    assert w.grad.tolist() == [3, 3] and "needs gradients" in said[0]


def test_forward_gradients_run_in_pytorch():
    x, run = torch.ones(2), compiled(lambda x: x * 3)
    run(x)
    with forward_ad.dual_level(), reports() as said:
        tangent = forward_ad.unpack_dual(run(forward_ad.make_dual(x, x))).tangent
    assert tangent.tolist() == [3, 3] and "needs gradients" in said[0]


def test_a_gradient_that_the_graph_itself_takes():
    assert_compiles(torch.func.grad(lambda x: (x * x).add_(1).sum()), torch.randn(3))


def test_a_change_of_storage_runs_in_pytorch():
    def replacing(x):
        x.data = x * 2
        return x + 1

    def freeing(x):
        y = x + 1
        x.untyped_storage().resize_(0)
        return y

    [report] = assert_agrees(replacing, torch.randn(3))
    with reports() as said:
        assert compiled(freeing)(torch.ones(2)).tolist() == [2, 2]
    assert "storage" in report and "storage" in said[0]


def test_frozen_weights_need_no_grad_mode():
    with torch.enable_grad():
        assert_compiles(nn.Linear(3, 2).requires_grad_(False), torch.randn(4, 3))


def test_missing_ops_leave_as_few_pieces_as_can_be():
    def function(x):
        a = (x.lgamma() + x * 2).lgamma() + 1
        b = x.exp().t().digamma().t() * 2
        return a * b

    with models() as made:
        [report] = assert_agrees(function, torch.rand(3, 4) + 3)
    assert len(made) == 2
    assert "aten.lgamma.default (2) at test_backend.py:" in report
    assert "aten.digamma.default (1)" in report and "2 pieces" in report


def test_types_and_arguments_that_are_missing():
    def function(x, byte):
        return torch.fft.fft(x + 1).abs() * 2, byte + 300

    [report] = assert_agrees(function, torch.randn(8), torch.tensor([1, 250]).byte())
    assert "complex64" in report and "300 does not fit uint8" in report


def test_writing_a_value_for_each_place_of_a_mask():
    def function(x, mask, values):
        return x.index_put([mask], values)

    mask = torch.tensor([True, False, True])
    [report] = assert_agrees(function, torch.randn(3), mask, torch.randn(2))
    assert report.endswith(": how much it writes depends on the data")


def test_random_numbers_are_pytorchs_and_in_its_order():
    def function(x):
        return torch.bernoulli(x.sigmoid()) + torch.rand(5) + functional.dropout(x)

    x, results = torch.randn(5), []
    for run in (function, compiled(function)):
        torch.manual_seed(1)
        with reports():
            results.append(run(x))
    torch.testing.assert_close(*results)


def test_a_branch_on_data_runs_in_pytorch():
    def function(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, [x * 2]) + 1

    [report] = assert_agrees(function, torch.randn(4))
    assert "cond" in report


def test_cuda_tensors_go_to_their_device(monkeypatch):
    """As far as that can be seen without one."""
    from torch.fx.experimental.proxy_tensor import make_fx

    from tilefold._torch.backend import _compile_aten
    from tilefold._torch.settings import Settings

    devices, make_options = [], _native.Options
    monkeypatch.setattr(
        _native,
        "Options",
        lambda *given: devices.append(given[-1]) or make_options(*given[:-1], "cpu"),
    )
    with FakeTensorMode():
        x = torch.empty(3, 4, device="cuda:1")
        module = make_fx(lambda x: (x * 2).sum(1))(x)
    with reports() as said:
        _compile_aten(module, [x], Settings())
    assert devices == ["cuda:1"] and said == []


# Options


def test_options():
    run = compiled(torch.relu, options={"threads": 1, "isa": "avx2", "precompile": True})
    assert_compiles(torch.relu, torch.randn(9), through=run)


def test_the_kernels_are_logged():
    with TestCase().assertLogs("tilefold") as logs:
        compiled(torch.relu)(torch.randn(9))
    assert "relu" in logs.output[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"options": {"thread": 2}}, "an option must be one of"),
        ({"options": {"threads": 0}}, "threads must be"),
        ({"mode": "fast"}, "mode must be"),
    ],
)
def test_a_wrong_option_is_an_error(options, message):
    with pytest.raises(RuntimeError, match=message):
        compiled(lambda x: x + 1, **options)(torch.ones(2))
