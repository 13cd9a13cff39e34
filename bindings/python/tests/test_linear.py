"""Converted layers beside stock ones, under PyTorch's features."""

import contextlib
import copy
import io
import logging

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.nn.utils import parametrizations, prune
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import gemm_ladder.torch
from gemm_ladder import _gain, _native, _operator

pytestmark = pytest.mark.usefixtures("always_gains")


def mlp(device):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 24), nn.GELU(), nn.Linear(24, 5, bias=False)).to(device)


def gradients(model, x):
    return torch.autograd.grad(model(x).square().sum(), list(model.parameters()))


@pytest.fixture
def products(monkeypatch):
    """The precision of each that has reached the kernels."""
    seen, multiply = [], _operator._multiply

    def watched(a, b, out, precision, *options):
        seen.append(precision)
        multiply(a, b, out, precision, *options)

    monkeypatch.setattr(_operator, "_multiply", watched)
    return seen


class Tripled(torch.Tensor):
    """Stands for a quantized weight, which is right only through `functional.linear`."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is functional.linear:
            return 3 * function(args[0], args[1].as_subclass(torch.Tensor), *args[2:])
        return super().__torch_function__(function, types, args, kwargs)


class Negating(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        return -result if function is functional.linear else result


def under(context):
    def run(model, x):
        with context(x):
            return model(x)

    return run


def changed(change):
    def run(model, x):
        torch.manual_seed(1)
        change(model[0])
        return model(x)

    return run


def with_weight(make):
    return changed(
        lambda layer: setattr(layer, "weight", nn.Parameter(make(layer.weight.data), False))
    )


def loss_of(model):
    return lambda weights, x: torch.func.functional_call(model, weights, x).square().sum()


def weights_of(model):
    return {name: weight.detach() for name, weight in model.named_parameters()}


def jagged(model, x, layout=torch.jagged):
    return model(torch.nested.nested_tensor([x[0], x[1, :2]], layout=layout)).unbind()


def with_named_bias(model, x):
    model[0].bias = nn.Parameter(model[0].bias.data.refine_names("outputs"))
    y = model[0](x[0])
    return y.rename(None), y.names == (None, "outputs")


def dual(model, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(model(forward_ad.make_dual(x, x))).tangent


def flops(model, x):
    with FlopCounterMode(display=False) as counter:
        gradients(model, x)
    return counter.get_total_flops()


def penalty(model, x):
    (of_x,) = torch.autograd.grad(model(x.requires_grad_()).sum(), x, create_graph=True)
    return torch.autograd.grad(of_x.square().sum(), model[0].weight)


def saved_and_loaded(script):
    file = io.BytesIO()
    torch.jit.save(script, file)
    file.seek(0)
    assert "gemm_ladder::" not in str(script.inlined_graph)
    return torch.jit.load(file)


def exported(strict):
    def run(model, x):
        rows = {0: torch.export.Dim("rows")}
        program = torch.export.export(model, (x,), dynamic_shapes=(rows,), strict=strict)
        assert "gemm_ladder." not in program.graph_module.code
        return program.module()(x.repeat(2, 1, 1))

    return run


def onnx_nodes(model, x):
    return [
        node.op_type for node in torch.onnx.export(model.eval(), (x,), verbose=False).model.graph
    ]


def compiled(model, x):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="aot_eager")(x)


def rows_from_data(model, x):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        return compiled(lambda x: model(x[x[..., 0] > 0]), x)


def with_tf32(model, x):
    torch.set_float32_matmul_precision("high")
    try:
        return model(x)
    finally:
        torch.set_float32_matmul_precision("highest")


def checkpointed(is_reentrant):
    def run(model, x):
        checkpoint(model, x.requires_grad_(), use_reentrant=is_reentrant).sum().backward()
        return x.grad, model[0].weight.grad

    return run


def sparse_gradient(model, x):
    picked = model(x[0]).gather(0, x.new_zeros(1, 5, dtype=torch.long), sparse_grad=True)
    return torch.autograd.grad(picked.sum(), model[2].weight)[0].to_dense()


def with_gradient(make):
    def run(model, x):
        y = model[0](x[0])
        return torch.autograd.grad(y, list(model[0].parameters()), make(y.detach()))

    return run


def compiled_backward(model, x):
    torch.compiler.reset()
    loss = model(x).square().sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
        loss.backward()
    return [weight.grad for weight in model.parameters()]


def dual_gradient(model, x):
    y = model(x)
    with forward_ad.dual_level():
        (got,) = torch.autograd.grad(
            y, model[2].weight, forward_ad.make_dual(y.detach(), y.detach())
        )
        return forward_ad.unpack_dual(got).tangent


# Each with whether the kernels still take part.
FEATURES = {
    "gradients": (gradients, True),
    "no_grad": (under(lambda _: torch.no_grad()), True),
    "inference_mode": (under(lambda _: torch.inference_mode()), True),
    "a default device": (under(lambda x: x.device), True),
    "second derivatives": (penalty, True),
    "a sparse gradient": (sparse_gradient, True),
    "a dual gradient": (dual_gradient, True),
    "a negated gradient": (with_gradient(lambda y: y._neg_view()), True),
    "a gradient of no storage": (
        with_gradient(lambda y: torch._efficientzerotensor(y.shape, device=y.device)),
        True,
    ),
    "compiled autograd": (compiled_backward, True),
    "checkpoint": (checkpointed(False), True),
    "reentrant checkpoint": (checkpointed(True), True),
    "an output changed in place": (
        lambda m, x: gradients(nn.Sequential(m[0], nn.ReLU(True), m[2], nn.ReLU(True)), x),
        True,
    ),
    "a strided input": (lambda m, x: m(x.repeat(1, 1, 2)[..., ::2].transpose(0, 1)), True),
    "a negated input": (lambda m, x: m(x._neg_view()), True),
    "a negated weight": (with_weight(lambda w: w._neg_view()), True),
    "an empty input": (lambda m, x: gradients(m, x[:0]), True),
    "a column-major weight": (with_weight(lambda w: w.T.contiguous().T), True),
    "pruning": (changed(lambda layer: prune.l1_unstructured(layer, "weight", 0.5)), True),
    "weight_norm": (changed(parametrizations.weight_norm), True),
    "functional_call": (lambda m, x: loss_of(m)(weights_of(m), x), True),
    "a vectorized jacobian": (
        lambda m, x: torch.autograd.functional.jacobian(m, x[0, :2], vectorize=True),
        True,
    ),
    "compile": (compiled, True),
    "a weight that overrides linear": (
        lambda m, x: with_weight(lambda w: w.as_subclass(Tripled))(m[:1], x),
        False,
    ),
    "a function mode": (under(lambda _: Negating()), False),
    "a function mode, compiled": (
        lambda m, x: under(lambda _: Negating())(lambda x: compiled(m, x), x),
        False,
    ),
    "a vector": (lambda m, x: m(x[0, 0]), False),
    "a jagged input": (jagged, False),
    "a strided nested input": (lambda m, x: jagged(m, x, torch.strided), False),
    "a sparse input": (lambda m, x: m[0](x[0].to_sparse()), False),
    "a sparse weight": (lambda m, x: with_weight(lambda w: w.to_sparse_csr())(m[:1], x[0]), False),
    "named dimensions": (
        lambda m, x: m[0](x[0].refine_names("rows", None)).names == ("rows", None),
        False,
    ),
    "a named bias": (with_named_bias, False),
    "bfloat16": (lambda m, x: m.bfloat16()(x.bfloat16()), False),
    "float64": (lambda m, x: m.double()(x.double()), False),
    "complex": (lambda m, x: m[0].to(torch.complex64)(x * 1j), False),
    "the meta device": (lambda m, x: m.to("meta")(x.to("meta")).shape, False),
    "autocast": (under(lambda x: torch.autocast(x.device.type, torch.bfloat16)), False),
    "autocast within compiled code": (
        lambda m, x: compiled(lambda x: FEATURES["autocast"][0](m, x), x),
        False,
    ),
    "TF32": (with_tf32, False),
    "func.grad": (lambda m, x: torch.func.grad(loss_of(m))(weights_of(m), x), False),
    "per-sample gradients": (
        lambda m, x: torch.vmap(torch.func.grad(loss_of(m)), (None, 0))(weights_of(m), x),
        False,
    ),
    "func.grad, compiled": (lambda m, x: compiled(torch.func.grad(lambda x: m(x).sum()), x), False),
    "func.jvp": (lambda m, x: torch.func.jvp(m, (x,), (x,)), False),
    "func.hessian": (lambda m, x: torch.func.hessian(lambda x: m(x).sum())(x[0, :2]), False),
    "functionalize": (lambda m, x: torch.func.functionalize(m)(x), False),
    "dual tensors": (dual, False),
    "FlopCounterMode": (flops, False),
    "jit.script": (lambda m, x: saved_and_loaded(torch.jit.script(m))(x), False),
    "jit.trace": (
        lambda m, x: saved_and_loaded(torch.jit.trace(m, x, check_trace=False))(x),
        False,
    ),
    "fx.symbolic_trace": (lambda m, x: torch.fx.symbolic_trace(m)(x), False),
    "export": (exported(False), False),
    "strict export": (exported(True), False),
    "ONNX": (onnx_nodes, False),
    "rows that depend on data": (rows_from_data, None),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FEATURES)
def test_a_converted_model_does_what_the_stock_one_does(device, products, name):
    (feature, is_ours), x = FEATURES[name], torch.randn(2, 6, 8, device=device)
    want = feature(mlp(device), x.clone())
    got = feature(gemm_ladder.torch.convert(mlp(device), "split"), x.clone())
    if name == "ONNX":
        assert got == want
    else:
        torch.testing.assert_close(got, want)
    assert is_ours is None or set(products) == ({"split"} if is_ours else set())


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("is_counted_forwards", [False, True])
@pytest.mark.parametrize("form", [lambda x: x[0], lambda x: x, lambda x: x.transpose(0, 1)])
def test_a_checkpoint_may_be_computed_again_on_the_other_path(
    device, has_bias, is_counted_forwards, form
):
    stock, x = nn.Linear(8, 8, has_bias, device), form(torch.randn(2, 8, 8, device=device))
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), "split")
    modes = [FlopCounterMode(display=False), contextlib.nullcontext()]
    with modes[not is_counted_forwards]:
        y = checkpoint(ours, x.requires_grad_(), use_reentrant=False)
    with modes[is_counted_forwards]:
        y.square().sum().backward()
    got = (x.grad, ours.weight.grad)
    torch.testing.assert_close(got, torch.autograd.grad(stock(x).square().sum(), (x, stock.weight)))


@pytest.mark.parametrize("is_autocast", [False, True])
@pytest.mark.parametrize("form", [lambda x: x[0], lambda x: x, lambda x: x.transpose(0, 1)])
def test_the_bias_is_added_before_the_one_rounding(
    device, products, monkeypatch, is_autocast, form
):
    monkeypatch.setattr(_gain, "least_rows", lambda *_: 0)
    dtype = torch.float32 if is_autocast else torch.bfloat16
    layer = gemm_ladder.torch.Linear(257, 3, True, device, dtype, precision="split")
    nn.init.ones_(layer.weight)
    nn.init.constant_(layer.bias, -256)
    with torch.autocast(device, torch.bfloat16, enabled=is_autocast):
        y = layer(form(torch.ones(2, 4, 257, device=device, dtype=dtype)))
    assert (y.dtype, y.unique().tolist(), len(products)) == (torch.bfloat16, [1], 1)
    y.sum().backward()
    assert (layer.bias.grad.dtype, layer.bias.grad.tolist()) == (dtype, [y.numel() / 3] * 3)


@pytest.mark.parametrize("bad", [lambda x: x[:, :7], lambda x: x.double(), lambda x: x[0, 0]])
def test_a_bad_input_gets_the_stock_error(device, bad):
    x, errors = bad(torch.randn(3, 8, device=device)), []
    for model in (mlp(device), gemm_ladder.torch.convert(mlp(device), "split")):
        with pytest.raises(RuntimeError) as caught:
            model(x)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_a_model_on_the_host_takes_pytorchs_path(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(_operator, "_multiply", lambda *_: pytest.fail("it took the kernels"))
    stock, x = nn.Linear(1024, 1024), torch.randn(4096, 1024)
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), "split")
    assert torch.equal(ours(x), stock(x))


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_plain_step_passes_the_dispatcher_by(device, products, has_bias):
    layer = gemm_ladder.torch.Linear(8, 8, has_bias, device, precision="split")
    x = torch.randn(2, 4, 8, device=device, requires_grad=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        layer(x).sum().backward()
    assert len(products) == 3
    assert not [event.name for event in profile.events() if "gemm_ladder::" in event.name]


def test_the_cost_model_expects_split_to_pass_the_peak_and_to_gain_from_room(device):
    like = _native.View("weight", torch.to_dlpack(torch.empty(0, 0, device=device)))

    def of_peak(precision, budget):
        ours, at_peak = _native.expected_seconds(like, (8192, 3072, 768), precision, budget)
        return at_peak / ours

    assert 0.5 < of_peak("ieee", None) < 1 < of_peak("split", 0) < of_peak("split", None)


def test_convert_tells_what_share_it_reached(caplog):
    class Conv1D(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(30, 10))

    tables, head = nn.Embedding(10, 10), nn.Linear(10, 10)
    head.weight = tables.weight
    model = nn.Sequential(tables, nn.Embedding(500, 10), Conv1D(), head)
    with pytest.warns(UserWarning, match="reached 25% of .* Sequential; the rest is in Conv1D$"):
        gemm_ladder.torch.convert(model, "split")
    assert gemm_ladder.torch.converted_share(model) == 0.25
    with caplog.at_level(logging.INFO, "gemm_ladder"):
        gemm_ladder.torch.convert(mlp("cpu"), "split")
    assert caplog.messages == ["convert reached 100% of the weight matrices of this Sequential"]


def test_a_converted_model_learns_the_same(device):
    stock, x = mlp(device), torch.randn(2, 6, 8, device=device)
    ours = copy.deepcopy(stock)
    parameters = list(ours.parameters())
    assert gemm_ladder.torch.convert(ours, precision="split") is ours
    assert all(x is y for x, y in zip(parameters, ours.parameters(), strict=True))
    assert "precision=split" in repr(ours[2])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        got = gradients(ours, x)
    names = [event.name for event in profile.events()]
    assert not {"aten::mm", "aten::addmm"} & set(names)
    assert "GemmLadderMatmul" in names
    torch.testing.assert_close(got, gradients(stock, x))


def test_a_converted_model_saves_and_loads(device):
    ours, file = gemm_ladder.torch.convert(mlp(device), precision="split"), io.BytesIO()
    assert ours.state_dict().keys() == mlp(device).state_dict().keys()
    torch.save(ours, file)
    file.seek(0)
    assert torch.load(file, weights_only=False)[0].precision == "split"


def test_convert_leaves_what_it_cannot_vouch_for():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    model = nn.Sequential(Doubled(2, 2), nn.Linear(2, 2), nn.Linear(2, 2))
    model[2].forward = model[2].forward
    with pytest.warns(UserWarning, match=r"reached 33%.*stay as they are: \['0', '2'\]"):
        gemm_ladder.torch.convert(model, "split")
    assert list(map(type, model)) == [Doubled, gemm_ladder.torch.Linear, nn.Linear]
    with pytest.warns(UserWarning, match="this ReLU has no nn.Linear"):
        gemm_ladder.torch.convert(nn.ReLU(), "split")
    layer = nn.Linear(2, 2)
    with pytest.raises(ValueError, match="no precision `fast`"):
        gemm_ladder.torch.convert(layer, precision="fast")
    assert type(layer) is nn.Linear


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_model_compiles_whole(device, dynamic):
    torch.compiler.reset()
    stock = mlp(device)
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), precision="split")
    ours.compile(fullgraph=True, dynamic=dynamic)
    for rows in (6, 7):
        x = torch.randn(2, rows, 8, device=device)
        torch.testing.assert_close(gradients(ours, x), gradients(stock, x))
