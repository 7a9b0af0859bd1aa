"""ONNX files as they are stored: external data, damage, and what is not supported."""

import contextlib
import os
import resource
import subprocess
import sys

import braze
import numpy as np
import onnx
import pytest
from onnx_support import RNG, check, compile_model, normal, parse

WEIGHTS = normal(64, 96)


def linear():
    return parse("g(float[N, 64] x) => (y) { p = MatMul(x, w) y = Relu(p) }", w=WEIGHTS)


def save_external(path, location, offset=0, dims=WEIGHTS.shape, model=None):
    model = model or linear()
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, str(location), offset)
    tensor.ClearField("raw_data")
    tensor.dims[:] = dims
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def check_linear(path):
    x = normal(20, 64)
    np.testing.assert_allclose(braze.compile(path)(x), np.maximum(x @ WEIGHTS, 0), atol=1e-4)


@pytest.mark.parametrize("offset", [0, 3, 9 << 20])
def test_external_data(tmp_path, offset):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(bytes(offset) + WEIGHTS.tobytes())
    check_linear(save_external(tmp_path / "m.onnx", "data/w.bin", offset))


def test_a_download_cache_links_both_files_elsewhere(tmp_path):
    save_external(tmp_path / "blobs/1", "w.bin")
    (tmp_path / "blobs/2").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/w.bin").symlink_to("../blobs/2")
    check_linear(tmp_path / "snapshot/m.onnx")


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "{}/w.bin", "link", "up/w.bin", ""])
def test_external_data_stays_inside_the_folder(tmp_path, location):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    path = save_external(tmp_path / "model/m.onnx", location.format(tmp_path))
    (tmp_path / "model/link").symlink_to("../w.bin")
    (tmp_path / "model/up").symlink_to("..")
    with pytest.raises(braze.Error, match=r"tensor 'w': external data .* must be inside the model's folder"):
        braze.compile(path)


def test_bad_external_data(tmp_path):
    path = save_external(tmp_path / "m.onnx", "w.bin")
    with pytest.raises(braze.Error, match="must be loaded by its path"):
        braze.compile(path.read_bytes())
    with pytest.raises(braze.Error, match=r"w\.bin: No such file"):
        braze.compile(path)
    os.mkfifo(tmp_path / "w.bin")
    with pytest.raises(braze.Error, match="not a regular file"):
        braze.compile(path)
    (tmp_path / "w.bin").unlink()
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes()[:-1])
    with pytest.raises(braze.Error, match=r"needs 24576 bytes from offset 0, but 'w.bin' has only 24575"):
        braze.compile(path)


def field(number, size):
    """The head of a field of `size` bytes."""
    groups = [size >> shift & 0x7F for shift in range(0, size.bit_length(), 7)]
    return bytes([number << 3 | 2, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def test_a_file_of_more_than_four_gigabytes(tmp_path):
    rows, last = (1 << 24) + 5, normal(64)
    size = rows * last.nbytes
    model = parse("g(int64[2] ids) => (y) { y = Gather(table, ids) }")
    tensor = onnx.TensorProto(name="table", dims=[rows, 64], data_type=1).SerializeToString() + field(9, size)
    graph = model.graph.SerializeToString() + field(5, len(tensor) + size) + tensor
    model.ClearField("graph")
    with open(tmp_path / "m.onnx", "wb") as file:
        file.write(model.SerializeToString() + field(7, len(graph) + size) + graph + np.ones(64, "f").tobytes())
        file.seek(size - 2 * last.nbytes, os.SEEK_CUR)
        file.write(last.tobytes())
    np.testing.assert_equal(braze.compile(tmp_path / "m.onnx")([rows - 1, 0]), [last, np.ones(64)])


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("new_size", [0, 16 << 20], ids=["truncated", "overwritten"])
def test_a_large_file_may_change_once_it_is_loaded(tmp_path, monkeypatch, external, new_size):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing" if external else tmp_path))
    table = normal(2048, 1100)
    model = parse("g(int64[N] ids, float[M, 2048] x) => (y, z) { y = Gather(w, ids) z = MatMul(x, w) }", w=table)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=external, location="w.bin")
    files = sorted(tmp_path.iterdir())
    program = braze.compile(tmp_path / "m.onnx")
    assert sorted(tmp_path.iterdir()) == files
    for rows in (16, 1, 100):
        ids, x = RNG.integers(2048, size=rows), normal(rows, 2048)
        y, z = program(ids, x)
        np.testing.assert_equal(y, table[ids])
        np.testing.assert_allclose(z, x @ table, atol=1e-3)
        for path in files:
            path.write_bytes(bytes(new_size))


def test_a_large_file_loads_where_no_copy_can_be_written(tmp_path):
    (tmp_path / "w.bin").write_bytes(bytes(9 << 20) + WEIGHTS.tobytes())
    path = save_external(tmp_path / "m.onnx", "w.bin", 9 << 20)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        check_linear(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_every_truncation_is_refused():
    whole = parse("g(float[2] x) => (y) { y = Add(x, w) }", w=normal(2))
    del whole.opset_import[1:]
    data = whole.SerializeToString()
    for size in range(len(data)):
        with pytest.raises(braze.Error, match=r"truncated|empty"):
            braze.compile(data[:size])


def test_damaged_files_do_not_crash():
    text = """g(float[1, 2, 5, 5] x, int64 n) => (y, z) {
        c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)
        p = MaxPool<kernel_shape = [2, 2]>(c)
        r = Reshape(p, shape)
        t = Transpose<perm = [1, 0]>(r)
        y = Loop(n, "", t) <body = b(i, k, v) => (k, u) { s = Softmax<axis = 0>(v) u = Gather<axis = 1>(s, order) }>
        z = NonZero(y)
    }"""
    model = parse(text, w=normal(2, 2, 2, 2), shape=np.int64([2, -1]), order=np.int64([1, 0]))
    data = model.SerializeToString()
    inputs = [normal(1, 2, 5, 5), np.int64(2)]
    assert braze.compile(data).run(inputs)[0].shape == (4, 2)
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << RNG.integers(8)
        # Python cannot name an input that is not UTF-8.
        with contextlib.suppress(braze.Error, UnicodeDecodeError):
            braze.compile(damaged).run(inputs)


def test_one_message_lists_all_that_is_not_supported():
    text = """g(bool c, string[1] s) => (y) {
        a = StringNormalizer(s)
        y = If(c) <then_branch = t() => (b) { b = other.Foo(a) }, else_branch = e() => (d) { d = local.f(a) }>
        unused = Never(c)
    }
    <domain: "local", opset_import: ["": 21]> f(p) => (q) { q = TfIdfVectorizer(p) }"""
    listed = r"StringNormalizer, TfIdfVectorizer, input 's' \(not a tensor of numbers\), other.Foo$"
    with pytest.raises(braze.Error, match="does not support: " + listed):
        compile_model(parse(text))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{ y = Add(x, q) }", "Add node 'y': nothing defines 'q'"),
        ("{ a = Neg(y) y = Neg(a) }", "nothing defines"),
        ("{ y = Neg(x) y = Abs(x) }", "two nodes define 'y'"),
        ("{ y = Add(x) }", "Add node 'y': lacks its input 1"),
        ("{ y = Concat(x, x) }", "needs an integer as its 'axis'"),
        ("{ y = Softmax<axis = 4>(x) }", "rank 1 has no axis 4"),
        ('{ y = local.f(x) } <domain: "local", opset_import: ["local": 1]> f(p) => (q) { q = local.f(p) }', "64 deep"),
    ],
)
def test_invalid_graphs(body, message):
    with pytest.raises(braze.Error, match=message):
        compile_model(parse("g(float[2] x) => (y) " + body))


def test_an_opset_from_the_future():
    with pytest.raises(braze.Error, match="opset 999"):
        compile_model(parse("g(float[2] x) => (y) { y = Neg(x) }", opset=999))


def test_unsorted_nodes_and_sparse_initializers():
    model = parse("g(float[2, 3] x) => (y) { y = Neg(a) a = Add(x, w) }")
    values, indices = map(onnx.numpy_helper.from_array, (normal(2), np.int64([1, 5])), ("w", "at"))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2, 3]))
    check(model, [normal(2, 3)])


def command(*arguments):
    line = [sys.executable, "-m", "braze", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def test_the_command_line(tmp_path):
    text = "g(float[N] x, float[1] shift) => (found, moved) { moved = Add(x, shift) found = NonZero(moved) }"
    path = tmp_path / "m.onnx"
    onnx.save(parse(text, shift=np.float32([1])), path)
    np.save(tmp_path / "x.npy", np.float32([-1, 2, -2]))
    np.save(tmp_path / "shift.npy", np.float32([2]))
    np.savez(tmp_path / "expected.npz", moved=np.float32([0, 3, -1]), found=np.int64([[1, 2]]))
    run = ["run", path, "--input", f"x={tmp_path}/x.npy"]
    assert "results match" in command(*run, "--expect", tmp_path / "expected.npz")
    assert "result 1 (moved): f32[3] {1, 4, 0}" in command(*run, "--input", f"shift={tmp_path}/shift.npy")
    assert "f32[5] add(" in command("opt", path, "--shape", "x=5")
    assert "median" in command("bench", path, "--shape", "x=5", "--seconds", "0.01")
