"""Streams of changing shapes: their results, and how much they compile."""

from concurrent.futures import ThreadPoolExecutor

import braze
import numpy as np
import pytest
from onnx_support import RNG, check, compile_model, normal, parse

ENCODER = """
    g(int64[b,n] ids, float[b,n] mask) => (y, pooled) {
        shape = Shape(ids)
        length = Gather(shape, one)
        positions = Range(zero, length, one)
        words = Gather(table, ids)
        places = Gather(table, positions)
        x = Add(words, places)
        keys = Transpose<perm=[0,2,1]>(x)
        scores = MatMul(x, keys)
        bias = Unsqueeze(mask, ones)
        biased = Add(scores, bias)
        weights = Softmax(biased)
        mixed = MatMul(weights, x)
        wide = MatMul(mixed, up)
        active = Tanh(wide)
        narrow = MatMul(active, down)
        y = Add(narrow, x)
        pooled = ReduceMean<keepdims=0>(y, ones)
    }"""

STEP = """
    present = Concat<axis=1>(past, x)
    keys = Transpose<perm=[0,2,1]>(present)
    scores = MatMul(x, keys)
    start = Shape<start=1, end=2>(past)
    end = Shape<start=1, end=2>(present)
    rows = Slice(causal, start, end, zeros)
    seen = Slice(rows, zeros, end, ones)
    biased = Add(scores, seen)
    weights = Softmax(biased)
    y = MatMul(weights, present)"""

NUMBERS = {"zero": 0, "one": 1, "zeros": [0], "ones": [1]}


def encoder():
    return parse(ENCODER, table=normal(70, 256) / 16, up=normal(256, 576) / 16, down=normal(576, 256) / 16, **NUMBERS)


def sentences(batch, length):
    return [RNG.integers(0, 70, (batch, length)), normal(batch, length)]


def decoder(text):
    return parse(text, causal=np.triu(np.full((100, 100), -1e9, np.float32), 1), **NUMBERS)


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Counts the compilations from here on, each of which dumps into a folder of its own."""
    monkeypatch.setenv("BRAZE_DUMP", str(tmp_path))
    return lambda: len(list(tmp_path.rglob("tasks.txt")))


def test_lengths_share_a_few_executables(compilations):
    check(encoder(), *(sentences(1, length) for length in RNG.permutation(np.arange(1, 71))))
    assert 2 <= compilations() <= 7


def test_batches_change_too():
    check(encoder(), *(sentences(*shape) for shape in [(2, 9), (2, 13), (3, 9), (5, 21), (1, 30), (4, 1), (2, 9)]))


def test_padding_can_be_turned_off(compilations):
    check(encoder(), *(sentences(1, length) for length in range(3, 7)), pad_shapes=False)
    assert compilations() == 4


def test_generation_compiles_once_for_many_tokens(compilations):
    model = decoder("g(float[2,n,8] x, float[2,p,8] past) => (y, present) {" + STEP + "}")
    prompt = [normal(2, 5, 8), normal(2, 0, 8)]
    check(model, prompt, *([normal(2, 1, 8), normal(2, past, 8)] for past in range(5, 100)))
    assert compilations() <= 4
    check(model, prompt, [normal(2, 3, 8), normal(2, 7, 8)], [normal(2, 9, 8), normal(2, 90, 8)])


def test_decoder_with_a_branch_for_the_first_call(compilations):
    model = decoder(
        """g(bool[1] cached, float[2,n,8] x, float[2,p,8] past) => (out, cache) {
            out, cache = If(cached) <
                else_branch = first() => (a, b) { a = Tanh(x)  b = Neg(x) },
                then_branch = later() => (y, present) {"""
        + STEP
        + "}>}"
    )
    steps = ([[True], normal(2, 1, 8), normal(2, past, 8)] for past in range(5, 60))
    check(model, [[False], normal(2, 5, 8), normal(2, 1, 8)], *steps)
    assert compilations() <= 4


def test_grouped_query_attention_grows_its_cache(compilations):
    model = parse(
        """g(float[1,n,64] q, float[1,n,32] k, float[1,2,p,16] past, int32[1] last, int64[1,t] mask) => (y, a, b) {
            size = Size(mask)
            total = Cast<to=6>(size)
            y, a, b = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(q, k, k, past, past, last, total)
        }"""
    )

    def step(new, past):
        lengths = [np.int32([past + new - 1]), np.ones((1, past + new), np.int64)]
        return [normal(1, new, 64), normal(1, new, 32), normal(1, 2, past, 16), *lengths]

    check(model, step(5, 0), *(step(1, past) for past in range(5, 100)))
    assert compilations() <= 4


def test_recurrence_over_the_length(compilations):
    model = parse(
        'g(float[n,2,4] x) => (y, h) { y, h = LSTM<hidden_size=3, direction="bidirectional">(x, w, r) }',
        w=normal(2, 12, 4),
        r=normal(2, 12, 3),
    )
    check(model, *([normal(length, 2, 4)] for length in range(3, 16)))
    assert compilations() == 2


def test_images_of_any_size():
    model = parse(
        """g(float[1,16,h,w] x) => (y, mean) {
            a = Conv<pads=[1,1,1,1]>(x, k)
            b = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(a)
            c = AveragePool<kernel_shape=[2,2], pads=[0,0,1,1]>(b)
            d = Resize<mode="linear">(c, , scales)
            y = Flatten<axis=2>(d)
            mean = GlobalAveragePool(d)
        }""",
        k=normal(16, 16, 3, 3),
        scales=np.float32([1, 1, 2, 2]),
    )
    check(model, *([normal(1, 16, h, w)] for h, w in [(8, 8), (9, 12), (13, 8), (21, 30), (22, 29)]), tolerance=1e-4)


def test_equal_inputs_give_equal_bits_whatever_came_between():
    program = compile_model(encoder())
    inputs = [sentences(1, length) for length in (11, 19, 37, 23)]
    first = [program.run(each) for each in inputs]
    for _ in range(30):
        program.run([RNG.integers(0, 70, (1, 32)), np.full((1, 32), np.nan, np.float32)])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(program.run, [sentences(1, length) for length in range(2, 64)]))
        np.testing.assert_equal(list(pool.map(program.run, inputs)), first)


def test_errors_speak_of_the_true_extents():
    program = compile_model(parse("g(float[n] x, int64[k] i) => (y) { j = Neg(i)  y = Gather(x, j) }"))
    program(normal(4), np.array([1, 2]))
    x = normal(6)
    np.testing.assert_equal(program(x, np.array([6, -5, 1])), x[[-6, 5, -1]])
    with pytest.raises(braze.Error, match=r"index 7 is outside the range \[-7, 6\]"):
        program(normal(7), np.array([0, -7, 0]))

    program = compile_model(encoder())
    for length in (5, 68, 69, 70):
        program.run(sentences(1, length))
    with pytest.raises(braze.Error, match="index 70 is outside"):
        program.run(sentences(1, 71))
