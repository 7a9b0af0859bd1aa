"""torch.compile(backend="braze"), against eager PyTorch."""

import copy
import gc
import re
import weakref
from pathlib import Path

import braze
import pytest
import torch
from braze import _torch, _torch_ops, _torch_program
from torch import nn
from torch.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error:braze")


@pytest.fixture(autouse=True)
def parts(monkeypatch):
    """The parts that Braze has run, once for each call. Tests start without gradients."""
    torch.compiler.reset()
    torch.manual_seed(0)
    seen, run = [], _torch_program.Part.run

    def counted(self, *arguments):
        seen.append(self)
        return run(self, *arguments)

    monkeypatch.setattr(_torch_program.Part, "run", counted)
    with torch.no_grad():
        yield seen


def compiled(function, dynamic=None, **options):
    return torch.compile(function, backend="braze", dynamic=dynamic, options=options)


def check(function, *calls, dynamic=None, tolerance=1e-5, **options):
    ours = compiled(function, dynamic, **options)
    for arguments in calls:
        expected = function(*arguments)
        torch.testing.assert_close(ours(*arguments), expected, rtol=tolerance, atol=tolerance, check_stride=True)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(50, 64), nn.LayerNorm(64)
        self.qkv, self.out = nn.Linear(64, 192), nn.Linear(64, 64)

    def forward(self, ids):
        x = self.embed(ids)
        x = x + torch.arange(ids.shape[1], dtype=x.dtype)[:, None] / ids.shape[1]
        q, k, v = (part.unflatten(-1, (4, 16)).transpose(1, 2) for part in self.qkv(self.norm(x)).chunk(3, -1))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(x.shape)
        return x + F.gelu(self.out(mixed))


def convolutional():
    layers = [nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Conv2d(16, 16, 3, groups=16), nn.Hardswish(), nn.Upsample(scale_factor=2))
    model(torch.randn(4, 3, 8, 8))
    return model.eval()


def test_it_is_listed():
    assert "braze" in torch.compiler.list_backends()


@pytest.mark.parametrize("freeze", [False, True])
def test_changing_shapes_are_exported_once(parts, freeze):
    check(
        Block(),
        *[[torch.randint(50, (batch, n))] for batch, n in ((2, 7), (3, 20), (2, 33))],
        dynamic=True,
        freeze=freeze,
    )
    assert len(parts) == 3 and len(set(parts)) == 1


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolutions(parts, layout):
    check(convolutional().to(memory_format=layout), [torch.randn(2, 3, 16, 16).to(memory_format=layout)])
    assert len(parts) == 1


def test_weights_are_read_on_each_call():
    model, x = nn.Linear(256, 256), torch.randn(64, 256)
    ours = compiled(model)
    for _ in range(4):
        torch.testing.assert_close(ours(x), model(x), rtol=1e-4, atol=1e-4)
        model.weight.data.mul_(2)
        model.bias.data = torch.randn(256)


def test_frozen_weights_are_read_again_only_after_a_change_that_pytorch_records():
    model, x = nn.Linear(256, 256), torch.randn(64, 256)
    ours = compiled(model, freeze=True)
    before = ours(x)
    model.weight.data.mul_(2)
    assert torch.equal(ours(x), before)
    model.load_state_dict(nn.Linear(256, 256).state_dict())
    torch.testing.assert_close(ours(x), model(x))


def test_frozen_modules_that_share_a_graph_keep_their_own_weights_until_they_die(parts):
    layers, x = [nn.Linear(8, 8) for _ in range(3)], torch.randn(2, 8)
    check(lambda layer: layer(x), *[[layer] for layer in layers * 2], freeze=True)
    (part,) = set(parts)
    assert len(part._programs) == 3
    dead = weakref.ref(layers.pop().weight)
    gc.collect()
    assert dead() is None and len(part._programs) == 2


def test_a_call_that_needs_gradients_is_left_to_pytorch(parts):
    model, x = nn.Linear(8, 4), torch.randn(2, 8)
    ours = compiled(model)
    assert not ours(x).requires_grad
    with torch.enable_grad():
        with pytest.warns(UserWarning, match="needs gradients"):
            ours(x).sum().backward()
        torch.testing.assert_close(model.weight.grad, x.sum(0).expand(4, 8))
    with torch.inference_mode():
        torch.testing.assert_close(ours(x), model(x))
    assert len(parts) == 2


def test_gradients_that_the_function_itself_turns_on():
    def function(x):
        with torch.enable_grad():
            return x.sin()

    with pytest.warns(UserWarning, match="needs gradients"):
        assert compiled(function)(torch.ones(2, requires_grad=True)).requires_grad


def test_graph_breaks(parts):
    def function(x, scale):
        y = x.tanh() * scale
        y = y.exp() if y.sum() > 0 else y - 1
        return y[y > 0.5].cumsum(0), x.shape[0]

    check(function, [torch.rand(5), 2], [-torch.rand(9), 3], [torch.rand(9), -4], [torch.rand(3), 0.5])
    assert len(parts) >= 8


@pytest.mark.parametrize("freeze", [False, True])
def test_inputs_and_buffers_are_changed_in_place(freeze):
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.rows, self.count = nn.Buffer(torch.zeros(4, 3)), nn.Buffer(torch.zeros(1, dtype=torch.long))

        def forward(self, x):
            x[1:].mul_(2)
            self.rows.index_copy_(0, self.count, x[None])
            self.count += 1
            return self.rows.sum(0)

    eager, x = Cache(), torch.randn(3)
    model, y = copy.deepcopy(eager), x.clone()
    ours = compiled(model, freeze=freeze)
    for _ in range(3):
        torch.testing.assert_close((ours(y), y, model.state_dict()), (eager(x), x, eager.state_dict()))


def test_results_alias_what_they_alias_in_pytorch():
    def function(x):
        y = x.t() * 2
        return x[1:, 1], y, y[::2], y.as_strided((2, 2), (1, 2), 1), x.clone(), x.clone()

    x = torch.randn(3, 4)
    ours, theirs = compiled(function)(x), function(x)
    for change in (x.neg_, lambda: (ours[1].zero_(), theirs[1].zero_()), lambda: (ours[4].abs_(), theirs[4].abs_())):
        change()
        torch.testing.assert_close(ours, theirs, check_stride=True)


def test_tensors_of_any_strides():
    x = torch.randn(6, 8, 10)
    views = [x.permute(2, 0, 1), x[1:, ::2, 3:], x[:, :1].expand(6, 5, 10), x[:0], x[2:3].transpose(0, 1)]
    check(lambda t: (t.flatten(1) + 1, t.sin().sum(1)), *[[view] for view in views], dynamic=False)


def test_dense_tensors_are_not_copied(monkeypatch):
    model, x = nn.Linear(8, 8), torch.randn(8, 5).t()
    ours, addresses = compiled(model), []
    ours(x)
    address_of = torch.Tensor.data_ptr
    monkeypatch.setattr(torch.Tensor, "data_ptr", lambda t: addresses.append(address_of(t)) or address_of(t))
    ours(x)
    assert sorted(addresses) == sorted(map(address_of, (x, model.weight, model.bias)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_floats(parts, dtype):
    check(Block().to(dtype), [torch.randint(50, (2, 9))], tolerance=max(4 * torch.finfo(dtype).eps, 1e-12))
    assert len(parts) == 1


def test_autocast():
    with torch.autocast("cpu"):
        check(nn.Sequential(nn.Linear(32, 32), nn.ReLU()), [torch.randn(4, 32)], tolerance=2**-6)


def test_attention_over_a_row_that_is_all_masked():
    q, mask = torch.randn(1, 2, 4, 8), torch.ones(4, 4, dtype=torch.bool).tril(-1)
    check(lambda q, mask: F.scaled_dot_product_attention(q, q, q, mask), [q, mask])


@torch.library.custom_op("test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


def test_pytorch_runs_custom_ops_complex_numbers_and_random_ones(parts):
    def function(x):
        return torch.fft.fft(twice(x.sin())).abs().log1p() + torch.rand_like(x) * F.dropout(x)

    ours, x = compiled(function), torch.randn(16)
    for seed in (1, 2):
        torch.manual_seed(seed)
        expected = function(x)
        torch.manual_seed(seed)
        torch.testing.assert_close(ours(x), expected)
    assert len(set(parts)) >= 2


def test_an_index_out_of_range_raises_what_pytorch_does():
    with pytest.raises(IndexError):
        compiled(nn.Embedding(5, 3))(torch.tensor([1, 5]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: F.embedding(i.int(), x),
        lambda x, i: x.gather(0, i[:, None].expand(-1, x.shape[1])),
        lambda x, i: x.index_select(0, i),
        lambda x, i: x.scatter(0, i[:, None], 1.0),
        lambda x, i: x.scatter_add(0, i[:, None], x[:2, :1]),
        lambda x, i: x.index_add(0, i, x[:2], alpha=2),
        lambda x, i: x.index_copy(0, i, x[:2]),
    ],
)
def test_a_negative_index_raises_where_it_does_in_pytorch(function, parts):
    ours, x, valid = compiled(function, dynamic=True), torch.randn(5, 3), torch.tensor([4, 0])
    torch.testing.assert_close(ours(x, valid), function(x, valid))
    assert parts
    with pytest.raises((IndexError, RuntimeError), match="out of"):
        ours(x, torch.tensor([1, -1]))


def test_arithmetic_on_sizes_is_pythons():
    def function(x):
        n = x.shape[0]
        return x + -(-n // 4), x + n // -3, x + int(n * 0.58), x[: int(n * 0.58)] + 1, x.double() / n**0.5

    check(function, *[(torch.randn(n),) for n in (7, 8, 50, 100)], dynamic=True, tolerance=1e-12)


def test_nan_of_either_sign_is_the_greatest_and_has_no_sign():
    def function(x):
        return x.topk(2)[0], x.topk(2, largest=False)[0], x.sort()[0], x.sign()

    x = torch.tensor([1, -torch.nan, -2, torch.inf, torch.nan, 0])
    torch.testing.assert_close(compiled(function)(x), function(x), equal_nan=True)


def test_assignments_to_slices_broadcast(parts):
    def function(x, row):
        y = x.clone()
        y[:, 1:3] = row
        y[0] = 2
        return y

    check(function, [torch.randn(3, 4), torch.tensor([5])])
    assert len(parts) == 1


def test_what_the_exporter_would_get_wrong_is_left_to_pytorch():
    def function(x):
        return F.avg_pool2d(x, 2, divisor_override=3), (x * 1e-9).log1p() * 1e9, x.copysign(-x), x.amax()

    check(function, [torch.randn(1, 2, 4, 4)])


def test_a_part_that_fails_to_export_is_left_to_pytorch_or_an_error(monkeypatch):
    def refuse(*_):
        raise ValueError("no way")

    monkeypatch.setattr(_torch, "export", refuse)
    with pytest.warns(UserWarning, match="PyTorch runs a part of the model, because: no way"):
        check(lambda x: x.sin(), [torch.ones(2)])
    with pytest.raises(Exception, match="no way"):
        compiled(lambda x: x.cos(), fallback=False)(torch.ones(2))


def test_a_file_from_the_exporter(tmp_path):
    model, ids = Block().eval(), torch.randint(50, (3, 11))
    torch.onnx.export(model, (ids[:2, :7],), tmp_path / "m.onnx", dynamic_shapes=[{0: "batch", 1: "length"}])
    torch.testing.assert_close(torch.from_numpy(braze.compile(tmp_path / "m.onnx")(ids)), model(ids))


def test_the_docs_list_the_ops():
    page = (Path(__file__).parents[2] / "docs/pytorch.md").read_text()
    listed = set(re.findall(r"`(\w+)`", page[page.index("Braze takes these") : page.index("The exporter translates")]))
    assert listed == {op.overloadpacket.__name__ for op in (*_torch_ops.TAKEN, *_torch_ops.DECOMPOSED)}


def test_unknown_options():
    with pytest.raises(Exception, match="frozen"):
        compiled(torch.sin, frozen=True)(torch.ones(1))
