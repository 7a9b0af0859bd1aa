"""braze.InferenceSession, against ONNX Runtime's: the same code runs on both."""

import importlib
import inspect
import queue
from concurrent.futures import ThreadPoolExecutor

import braze
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_support import normal, parse

X, ROWS = normal(2, 5, 3), np.int64([-1])
FEED = {"x": X, "rows": ROWS}


def model():
    text = """net(float[N, ?, 3] x, int64[1] rows, float[1] w) => (float[N, ?, 1] y, float[N, ?, 3] z, int64[3, K] at) {
        picked = Gather<axis = 2>(x, rows)
        y = Mul(picked, w)
        z = Relu(x)
        at = NonZero(z)
    }"""
    result = parse(text, w=np.float32([2]))
    result.producer_name, result.domain, result.doc_string, result.graph.doc_string = "maker", "org", "über", "graph"
    onnx.helper.set_model_props(result, {"labels": "cat,dog"})
    return result.SerializeToString()


def simple(text="g(float[N] x) => (float[N] y, float[N] z) { y = Neg(x) z = Abs(x) }"):
    return parse(text).SerializeToString()


def on_both(use):
    """Makes a test of a function that takes a runtime and gives what must be equal."""

    def test():
        np.testing.assert_equal(use(braze), use(onnxruntime))

    return test


def described(args):
    return [(arg.name, arg.type, arg.shape) for arg in args]


@on_both
def test_description(runtime):
    session = runtime.InferenceSession(model(), providers=["CPUExecutionProvider"])
    meta = session.get_modelmeta()
    fields = [name for name in dir(onnxruntime.ModelMetadata) if not name.startswith("_")]
    return [
        described(session.get_inputs() + session.get_outputs() + session.get_overridable_initializers()),
        {name: getattr(meta, name) for name in fields},
        session.get_providers(),
        session.get_provider_options(),
        runtime.get_device(),
    ]


@on_both
def test_outputs_that_the_file_does_not_describe(runtime):
    text = "g(double[2, 3] x, bool b) => (y, z) { y = ArgMax(x) z = Not(b) }"
    session = runtime.InferenceSession(simple(text))
    return described(session.get_inputs() + session.get_outputs())


@on_both
def test_a_fixed_dimension(runtime):
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("N", 7)
    return described(runtime.InferenceSession(simple(), options).get_inputs())


@on_both
def test_runs(runtime):
    session = runtime.InferenceSession(model())
    return [
        *(session.run(names, FEED) for names in (None, [], ["z"], ("at", "y", "y"))),
        session.run(output_names=None, input_feed={"rows": [0], "x": X.tolist()}, run_options=runtime.RunOptions()),
        session.run(None, {"x": X[::-1, ::2], "rows": ROWS}),
        session.run(None, {"x": X[:0], "rows": ROWS}),
        session.run(None, {"x": runtime.OrtValue.ortvalue_from_numpy(X), "rows": ROWS}),
        session.run(None, FEED | {"w": np.float32([5])}),
        session.run(None, FEED),
    ]


@on_both
def test_results_belong_to_the_caller(runtime):
    text = """g(float[N] x) => (a, b, c, d) {
        a = Identity(x) b = Identity(a) c = Constant<value = float[2] {1, 2}>() d = NonZero(x)
    }"""
    session, x, seen = runtime.InferenceSession(simple(text)), np.float32([1, 0, 3]), []
    for _ in range(2):
        for result in session.run(None, {"x": x}):
            seen.append(result.copy())
            result[...] = 7
    return [seen, x]


@on_both
def test_other_ways_to_run(runtime):
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 2
    session, done = runtime.InferenceSession(model(), options), queue.Queue()
    session.run_async(["y"], FEED, lambda results, data, error: done.put((results[0].copy(), data, error)), "mine")
    values = {name: runtime.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda n: session.run(None, {"x": X[:, :n], "rows": ROWS}), [1, 2, 3] * 4))
    return [done.get(timeout=60), [value.numpy() for value in session.run_with_ort_values(None, values)], together]


@on_both
def test_values(runtime):
    array = X.copy()
    value = runtime.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(2 * X)
    facts = [array, value.data_ptr() == array.ctypes.data, np.from_dlpack(value), value.device_name()]
    for element_type in (np.float16, np.bool_, np.uint8, 7, 11, 16, 17):
        value = runtime.OrtValue.ortvalue_from_shape_and_type([2, 3], element_type)
        facts.append([value.data_type(), value.element_type(), value.shape(), value.tensor_size_in_bytes()])
    return facts


@on_both
def test_bindings(runtime):
    session, x, y = runtime.InferenceSession(model()), X.copy(), np.zeros((2, 5, 1), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("rows", ROWS)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    first = [y.copy(), binding.copy_outputs_to_cpu()]
    x += 1
    session.run_with_iobinding(binding)
    return [first, y, [value.numpy().copy() for value in binding.get_outputs()]]


@on_both
def test_state_that_is_bound_as_input_and_output(runtime):
    session = runtime.InferenceSession(simple("g(float[3] x) => (float[3] y) { y = Add(x, x) }"))
    state, binding = runtime.OrtValue.ortvalue_from_numpy(np.float32([1, 2, 3])), session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    return state.numpy().copy()


def run(names=None, **changes):
    feed = {name: value for name, value in (FEED | changes).items() if value is not None}
    return lambda runtime: runtime.InferenceSession(model()).run(names, feed)


def terminated(runtime):
    options = runtime.RunOptions()
    options.terminate = True
    runtime.InferenceSession(model()).run(None, FEED, options)


def bound(inputs, outputs):
    def use(runtime):
        session = runtime.InferenceSession(simple())
        binding = session.io_binding()
        for name in inputs:
            binding.bind_cpu_input(name, np.float32([1, 2]))
        for name, size in outputs.items():
            binding.bind_ortvalue_output(name, runtime.OrtValue.ortvalue_from_shape_and_type([size], np.float32))
        session.run_with_iobinding(binding)

    return use


MISTAKES = {
    "missing_input": run(rows=None),
    "unknown_input": run(other=X),
    "unknown_output": run(["other"]),
    "name_for_names": run("y"),
    "wrong_type": run(x=X.astype(np.float64)),
    "wrong_rank": run(x=X[0]),
    "wrong_extent": run(x=X[..., :2]),
    "index_out_of_range": run(rows=np.int64([3])),
    "shapes_that_do_not_fit": lambda runtime: runtime.InferenceSession(
        simple("g(float[N] a, float[M] b) => (y) { y = Add(a, b) }")
    ).run(None, {"a": normal(2), "b": normal(3)}),
    "terminated": terminated,
    "no_file": lambda runtime: runtime.InferenceSession("no/such.onnx"),
    "no_model": lambda runtime: runtime.InferenceSession(b"\0abc"),
    "empty": lambda runtime: runtime.InferenceSession(b""),
    "truncated": lambda runtime: runtime.InferenceSession(model()[:50]),
    "no_path": lambda runtime: runtime.InferenceSession(3),
    "unknown_op": lambda runtime: runtime.InferenceSession(simple("g(float x) => (float y) { y = local.F(x) }")),
    "unknown_option": lambda runtime: setattr(runtime.SessionOptions(), "intra_op_threads", 1),
    "unknown_entry": lambda runtime: runtime.SessionOptions().get_session_config_entry("a"),
    "unbound_input": bound([], {"y": 2}),
    "unbound_outputs": bound(["x"], {}),
    "bound_unknown_input": bound(["other"], {"y": 2}),
    "bound_wrong_shape": bound(["x"], {"y": 3}),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_same_handler_catches_a_mistake(name):
    with pytest.raises(Exception) as theirs:
        MISTAKES[name](onnxruntime)
    module = importlib.import_module(theirs.type.__module__.replace("onnxruntime.", "braze.", 1))
    with pytest.raises(getattr(module, theirs.type.__name__)):
        MISTAKES[name](braze)


@pytest.mark.parametrize("name", ["InferenceSession", "IOBinding", "OrtValue"])
def test_methods_have_the_same_parameters(name):
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    ours, theirs = getattr(braze, name), getattr(onnxruntime, name)
    methods = [method for method in vars(ours) if not method.startswith("_")]
    for method in methods + ([] if name == "OrtValue" else ["__init__"]):
        assert parameters(getattr(ours, method)) == parameters(getattr(theirs, method)), method


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_fields_and_defaults(name):
    ours, theirs = getattr(braze, name)(), getattr(onnxruntime, name)()
    for field, value in inspect.getmembers(theirs, lambda member: isinstance(member, int | str)):
        assert field.startswith("_") or getattr(ours, field) == value


def test_paths_providers_and_the_optimized_model(tmp_path):
    options = braze.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        braze.InferenceSession(simple(), options, [("CUDAExecutionProvider", {}), "CPUExecutionProvider"])
    for path in (tmp_path / "saved.onnx", options.optimized_model_filepath):
        assert braze.InferenceSession(path, options).run(["y"], {"x": np.float32([2])}) == [-2]


def test_profiling(tmp_path):
    options = braze.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "run")
    session = braze.InferenceSession(simple(), options)
    session.run(None, {"x": normal(8)})
    assert session.end_profiling() == str(*tmp_path.glob("run_*.json"))
    assert '"dur"' in next(tmp_path.iterdir()).read_text()


def test_a_saved_model_is_the_same_session(tmp_path):
    braze.compile(model()).save(tmp_path / "m.braze")

    def use(session):
        return described(session.get_inputs() + session.get_outputs()), session.run(None, FEED)

    np.testing.assert_equal(use(braze.InferenceSession(tmp_path / "m.braze")), use(braze.InferenceSession(model())))


def test_bf16_is_asked_for_by_an_entry():
    data = parse("g(float[64, 64] x) => (y) { y = MatMul(x, w) }", w=normal(64, 64)).SerializeToString()
    options, x = braze.SessionOptions(), normal(64, 64)
    options.add_session_config_entry("braze.precision", "bf16")
    (result,) = braze.InferenceSession(data, options).run(None, {"x": x})
    np.testing.assert_equal(result, braze.compile(data, precision="bf16")(x))
