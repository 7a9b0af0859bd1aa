"""What ONNX's node tests leave out, against ONNX Runtime: its own ops, quantized graphs and rarer options."""

import re

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import RNG, check, compile_model, normal, parse, single

MS = "com.microsoft."
F, I32, U8, S8 = np.float32, np.int32, np.uint8, np.int8


def codes(dtype, *shape):
    # Without VNNI, ONNX Runtime saturates the sum of two products of full bytes.
    return RNG.integers(*((0, 128) if dtype == U8 else (-64, 64)), shape).astype(dtype)


def case(op, inputs, outputs=1, **options):
    return pytest.param(op, inputs, outputs, options, id=op.removeprefix(MS))


def attention_cases():
    x, weights, bias = normal(2, 5, 16), normal(16, 48) / 4, normal(48)
    mask = I32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])
    for each in (None, I32([3, 5]), I32([4, 5, 0, 2]), mask):
        yield case(MS + "Attention", [x, weights, bias, each], num_heads=2)
    past = normal(2, 2, 2, 3, 8)
    yield case(MS + "Attention", [x, weights, bias, None, past], 2, num_heads=2, unidirectional=1)
    inputs = [x, weights, bias, mask, None, normal(1, 2, 5, 5)]
    yield case(MS + "Attention", inputs, num_heads=2, qkv_hidden_sizes=[12, 12, 24], scale=0.2)
    inputs = [codes(U8, 2, 5, 16), codes(S8, 16, 48), bias, F(0.02), F(0.01), mask, U8(60), S8(0)]
    yield case(MS + "QAttention", inputs, num_heads=2)
    yield case(MS + "MultiHeadAttention", [x, normal(2, 5, 16), normal(2, 5, 16), bias, mask], num_heads=2)
    inputs = [x, normal(2, 5, 16), normal(2, 5, 16), None, None, None, *past]
    yield case(MS + "MultiHeadAttention", inputs, 3, num_heads=2, unidirectional=1)
    angles = [np.cos(normal(16, 8)), np.sin(normal(16, 8))]
    yield case(MS + "RotaryEmbedding", [normal(2, 5, 32), np.int64([3]), *angles])
    yield case(MS + "RotaryEmbedding", [normal(2, 2, 5, 16), RNG.integers(0, 16, (2, 5)), *angles], interleaved=1)
    heads = {"num_heads": 4, "kv_num_heads": 2}
    for new, old, extra in ((5, 0, {}), (1, 6, {"local_window_size": 3}), (3, 4, {"softcap": 2.0})):
        cache = [normal(1, 2, old, 16), normal(1, 2, old, 16), I32([old + new - 1]), I32(old + new)]
        inputs = [normal(1, new, 64), normal(1, new, 32), normal(1, new, 32), *cache, *angles]
        yield case(MS + "GroupQueryAttention", inputs, 3, do_rotary=1, **heads, **extra)
    inputs = [normal(2, 1, 128), None, None, normal(2, 2, 6, 16), normal(2, 2, 6, 16), I32([6, 3]), I32(7)]
    yield case(MS + "GroupQueryAttention", inputs, 3, **heads)


def fused_cases():
    x, row = normal(2, 5, 16), normal(16)
    yield case(MS + "BiasGelu", [x, row])
    yield case(MS + "FastGelu", [x, row])
    yield case(MS + "QuickGelu", [x])
    yield case(MS + "SkipLayerNormalization", [x, normal(2, 5, 16), row, normal(16), normal(16)])
    yield case(MS + "SkipSimplifiedLayerNormalization", [x, normal(2, 5, 16), row], epsilon=1e-3)
    yield case("SimplifiedLayerNormalization", [x, row])
    ids = [RNG.integers(0, n, (2, 5)).astype(I32) for n in (9, 2)]
    tables = [normal(9, 16), normal(7, 16), normal(2, 16)]
    yield case(MS + "EmbedLayerNormalization", [*ids, *tables, row, normal(16), I32([[1, 1, 0, 0, 0]] * 2)], 2)
    yield case(MS + "FusedMatMul", [x, normal(3, 2, 16)], alpha=0.5, transB=1, transBatchB=1)
    yield case(MS + "FusedGemm", [x[0], normal(16, 3), normal(3)], activation="LeakyRelu", activation_alpha=0.3)
    inputs = [normal(1, 4, 6, 6), normal(8, 4, 3, 3), normal(8), normal(1, 8, 4, 4)]
    yield case(MS + "FusedConv", inputs, activation="Clip", activation_params=[0.0, 6.0])


def quantized_cases():
    a, scales = codes(U8, 2, 40, 256), RNG.uniform(0.01, 0.02, 96).astype(F)
    for dtype in (U8, S8):
        b, zeros = codes(dtype, 256, 96), codes(dtype, 96)
        yield case("MatMulInteger", [a, b, U8(77), zeros], constant=[1, 3])
        yield case(MS + "MatMulIntegerToFloat", [a, b, F(0.1), scales, U8(3), zeros, normal(96)], constant=[1])
        yield case(MS + "DynamicQuantizeMatMul", [normal(3, 256), b, scales, zeros], constant=[1, 2, 3])
    inputs = [codes(U8, 2, 8, 9, 9), codes(U8, 6, 4, 3, 3), U8(31), U8(17)]
    yield case("ConvInteger", inputs, group=2, pads=[1, 2, 0, 1], strides=[2, 1])
    yield case(
        MS + "QGemm", [a[0], F(0.1), U8(3), codes(S8, 96, 256), scales, np.zeros(96, S8), I32(range(96))], transB=1
    )
    x, into = [codes(U8, 2, 3, 4, 4), F(0.0531), U8(50)], [F(0.0313), U8(100)]
    yield case(MS + "QLinearAdd", [*x, codes(U8, 4), F(0.0171), U8(9), *into])
    yield case(MS + "QLinearMul", [*x, codes(U8, 4), F(0.0171), U8(9), *into])
    yield case(MS + "QLinearSigmoid", x + into)
    yield case(MS + "QLinearLeakyRelu", x + into, alpha=0.2)
    yield case(MS + "QLinearGlobalAveragePool", x + into, channels_last=1)
    yield case(MS + "QLinearAveragePool", x + into, kernel_shape=[2, 3])
    yield case(MS + "QLinearConcat", into + x + x, axis=1)
    inputs = [normal(20, 256), codes(U8, 200, 8, 16), normal(200, 8), RNG.uniform(0, 15, (200, 8)).astype(F)]
    yield case(MS + "MatMulNBits", inputs, constant=[1, 2, 3], K=256, N=200, bits=4, block_size=32)
    for bits, depth in ((4, 64), (4, 40), (8, 64)):
        blocks = -(-depth // 16)
        packed = RNG.integers(0, 256, (24, blocks, 2 * bits)).astype(U8)
        for zeros in (None, codes(U8, 24, -(-blocks * bits // 8))):
            inputs = [normal(3, depth), packed, normal(24, blocks), zeros]
            yield case(MS + "MatMulNBits", inputs, constant=[1, 2, 3], K=depth, N=24, bits=bits, block_size=16)


def recurrent_cases():
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        inputs = [normal(6, 3, 5), normal(2, 7 * gates, 5), normal(2, 7 * gates, 7) / 2, normal(2, 14 * gates)]
        inputs += [I32([6, 2, 4]), normal(2, 3, 7)]
        options = {"hidden_size": 7, "direction": "bidirectional", "constant": [1, 2, 3]}
        if op == "LSTM":
            yield case(op, [*inputs, normal(2, 3, 7), normal(2, 21)], 3, clip=2.0, **options)
            yield case(op, inputs, 3, activations=["HardSigmoid", "Softsign", "Tanh"] * 2, **options,
                       activation_alpha=[0.3, 0.1], activation_beta=[0.4, 0.6])  # fmt: skip
        else:
            yield case(op, inputs, 2, **options)
        if op == "GRU":
            yield case(op, inputs, 2, linear_before_reset=1, **options)


def other_cases():
    x = normal(2, 4, 7, 9)
    yield case(
        "AveragePool", [x], kernel_shape=[3, 3], strides=[3, 2], pads=[0, 1, 0, 0], ceil_mode=1, count_include_pad=1
    )
    yield case("ConvTranspose", [x, normal(4, 3, 3, 2), normal(6)], group=2, strides=[2, 3], pads=[1, 0, 0, 1])
    yield case("Softmax", [x], opset=11)
    yield case("Pad", [x, np.int64([0, 0, 2, -1, 0, 0, -3, 4])], mode="reflect")
    yield case("Resize", [x, F([1, 1, 2, 1.7])], opset=10, mode="linear")
    yield case("Resize", [x, None, F([1, 1, 2, 3])], mode="nearest")
    yield case("Slice", [x, *np.int64([[-1, 2], [-(2**63), 2**63 - 1], [3, 2], [-2, 3]])])
    yield case("Einsum", [x, normal(4, 9, 3), normal(1, 3)], equation="...hqd,hde,...e->...q")
    yield case("MatMul", [normal(3, 1, 5, 6), normal(4, 6, 2)])
    yield case("ScatterElements", [x[0, 0], np.int64([[1, -2], [0, 3]]), normal(2, 2)], axis=1)
    boxes = F([[0, 0, 8, 6], [2.5, 1, 3, 7], [-3, -2, 12, 4]])
    for mode in ("avg", "max"):
        inputs = [normal(2, 19, 7, 9), boxes, np.int64([1, 0, 1])]
        yield case("RoiAlign", inputs, output_height=2, output_width=3, mode=mode)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "options"),
    [*attention_cases(), *fused_cases(), *quantized_cases(), *recurrent_cases(), *other_cases()],
)
def test_op(op, inputs, outputs, options):
    check(*single(op, inputs, outputs, **options))


@pytest.mark.parametrize(
    ("product", "x_shape", "w_shape"),
    [("Conv<pads = [1, 1, 1, 1]>", (1, 32, 14, 14), (48, 32, 3, 3)), ("Gemm<transB = 1>", (40, 512), (48, 512))],
)
def test_dequantized_operands_are_multiplied_as_bytes(product, x_shape, w_shape, tmp_path):
    text = f"""g(uint8{list(x_shape)} x) => (y) {{
        a = DequantizeLinear(x, x_scale, x_zero)
        b = DequantizeLinear<axis = 0>(w, w_scale)
        y = {product}(a, b, bias)
    }}"""
    constants = {"x_scale": F(0.1), "x_zero": U8(70), "w": codes(S8, *w_shape), "w_scale": normal(48)}
    check(parse(text, bias=normal(48), **constants), [codes(U8, *x_shape)], dump_directory=tmp_path)
    (text,) = (path.read_text() for path in tmp_path.glob("*-fold-constants.hlo"))
    assert re.search(r"= f32\[[\d,]+\] (dot|convolution)\(", text)
    assert f"f32{list(w_shape)}".replace(" ", "") not in text


@pytest.mark.parametrize("dtype", [U8, S8])
def test_long_integer_convolutions_are_exact_or_rounded_once(dtype):
    x = np.iinfo(dtype).max - RNG.integers(2, size=(1, 256, 6, 6)).astype(dtype)
    weights = RNG.integers(120, 128, (32, 256, 3, 3)).astype(S8)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(I32), (3, 3), (2, 3))
    exact = np.einsum("nchwij,ocij->nohw", windows, weights)
    text = f"""g({np.dtype(dtype)}[1, 256, 6, 6] x) => (y, z) {{
        y = ConvInteger(x, w) a = DequantizeLinear(x, one) b = DequantizeLinear(w, one) z = Conv(a, b)
    }}"""
    integers, floats = compile_model(parse(text, w=weights, one=F(1)))(x)
    np.testing.assert_array_equal(integers, exact)
    np.testing.assert_allclose(floats, exact, rtol=2**-22)


def test_a_quantized_residual_block():
    text = """g(uint8[1, 16, 12, 12] x) => (y) {
        wide = DequantizeLinear(x, s1, z1)
        pooled = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(wide)
        q1 = QuantizeLinear(pooled, s1, z1)
        a = DequantizeLinear(q1, s1, z1)
        b = DequantizeLinear<axis = 0>(w, w_scale)
        c = Conv<pads = [1, 1, 1, 1]>(a, b, bias)
        q2 = QuantizeLinear(c, s2, z2)
        d = DequantizeLinear(q2, s2, z2)
        sum = Add(d, a)
        r = Relu(sum)
        y = QuantizeLinear(r, s3, z3)
    }"""
    constants = {"s1": F(0.031), "z1": U8(230), "s2": F(0.053), "z2": U8(127), "s3": F(0.027), "z3": U8(0)}
    model = parse(text, w=codes(S8, 16, 16, 3, 3), w_scale=normal(16) / 500, bias=normal(16) + 2, **constants)
    x = codes(U8, 1, 16, 12, 12)
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    assert len(np.unique(expected)) > 20
    # A tie that the first rounding breaks the other way is two steps of the second.
    steps = np.abs(compile_model(model)(x) - expected.astype(I32))
    assert steps.max() <= 2 and np.count_nonzero(steps) <= 2


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 1, 5), (2, 3, 1), (1, 3, 1)])
def test_elements_at_expanded_indices(shape):
    text = """g(float[4, 3, 5] x, int64[A, B, C] few, float[2, 3, 5] rows) => (y, z) {
        at = Expand(few, dims) y = GatherElements(x, at) z = ScatterElements<reduction = "add">(x, at, rows)
    }"""
    check(parse(text, dims=np.int64([2, 3, 5])), [normal(4, 3, 5), RNG.integers(-4, 4, shape), normal(2, 3, 5)])


@pytest.mark.parametrize("largest", [0, 1])
def test_zeros_of_both_signs_tie_in_top_k(largest):
    model, inputs = single("TopK", [F([-0.0, 0, 1, -0.0, -1, 0]), np.int64([4])], 2, constant=[1], largest=largest)
    check(model, inputs)


def test_ceil_mode_adds_no_window_to_an_axis_that_is_a_stride_too_short():
    model, inputs = single("AveragePool", [normal(1, 1, 1, 1)], kernel_shape=[2, 2], strides=[2, 1], ceil_mode=1)
    assert compile_model(model)(*inputs).shape == (1, 1, 1, 0)


def test_the_logarithm_of_a_sum_of_exponentials():
    text = "g(float[5, 3] x) => (y) { e = Exp(x) s = ReduceSum(e, axes) y = Log(s) }"
    x = F([[0, -18, -20], [-40, -41, -42], [0, 0, 3], [-np.inf] * 3, [0, np.nan, 1]])
    with np.errstate(all="ignore"):
        expected = np.log(np.exp(x.astype(np.float64)).sum(1, keepdims=True))
    np.testing.assert_allclose(compile_model(parse(text, axes=np.int64([1])))(x), expected, rtol=1e-6)


def test_random_ops_follow_their_distributions():
    def draw(op, inputs, **attributes):
        model, inputs = single(op, inputs, **attributes)
        return compile_model(model)(*inputs)

    samples = draw("RandomNormal", [], shape=[20000], mean=3.0, scale=2.0)
    np.testing.assert_allclose([samples.mean(), samples.std()], [3, 2], atol=0.1)
    np.testing.assert_allclose(draw("Bernoulli", [np.full(20000, 0.2, F)]).mean(), 0.2, atol=0.02)
    classes = draw("Multinomial", [np.log(F([[0.1, 0.6, 0.3]]))], sample_size=20000)
    np.testing.assert_allclose(np.bincount(classes[0]) / 20000, [0.1, 0.6, 0.3], atol=0.02)
