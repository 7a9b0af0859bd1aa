"""The commands, their flags and their messages."""

import json
import os
from pathlib import Path

import numpy as np
from support import MLP, CommandTest, main, write_identity, write_model

POLYMORPHIC = """\
// Doubles any number of rows.
func.func @main(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %y = stablehlo.add %x, %x : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
"""


def mlp_inputs():
    rng = np.random.default_rng(0)
    shapes = {"x": (32, 784), "w1": (784, 256), "b1": (256,), "w2": (256, 10), "b2": (10,)}
    return {name: 0.1 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def mlp(x, w1, b1, w2, b2):
    weights = np.exp(np.maximum(x.astype("f8") @ w1 + b1, 0) @ w2 + b2)
    return weights / weights.sum(1, keepdims=True)


class InputsTest(CommandTest):
    def check_mlp(self, *args):
        np.testing.assert_allclose(self.results(MLP, *args)[0], mlp(**mlp_inputs()), rtol=1e-4)

    def test_by_name_in_any_order(self):
        np.savez("in.npz", **dict(reversed(mlp_inputs().items())))
        self.check_mlp("--inputs", "in.npz")

    def test_by_position(self):
        np.savez("in.npz", *mlp_inputs().values())
        self.check_mlp("--inputs", "in.npz", "--threads", 3)

    def test_single_input_overrides_the_archive(self):
        np.savez("in.npz", **mlp_inputs() | {"x": np.zeros((32, 784), "f4")})
        np.save("x.npy", mlp_inputs()["x"])
        self.check_mlp("--input", "x=x.npy", "--inputs", "in.npz")

    def test_frozen(self):
        np.savez("in.npz", **mlp_inputs())
        for selection in ["1-4", "w?,b*", "w2, 1", "*"]:
            self.check_mlp("--inputs", "in.npz", "--freeze", selection)

    def test_names_without_xlas_numbering(self):
        model = write_model("a.1 = s32[] parameter(0)\nb.7 = s32[] parameter(1)\nROOT c = s32[] subtract(a.1, b.7)")
        np.savez("in.npz", **{"b": np.int32(2), "a.1": np.int32(7)})
        self.assertEqual(self.results(model, "--inputs", "in.npz", "--freeze", "b"), [5])

    def test_ambiguous_name(self):
        model = write_model("a.1 = s32[] parameter(0)\na.2 = s32[] parameter(1)\nROOT c = s32[] add(a.1, a.2)")
        self.refuses(["run", model, "--freeze", "a"], "(a.1)", "(a.2)")

    def test_unused_array_is_reported(self):
        np.savez("in.npz", p0=np.float32(1), step=np.int64(3), note="text", config={"depth": 2})
        self.assertIn("'step'", self.braze("run", write_identity("f32[]"), "--inputs", "in.npz").stderr)

    def test_unknown_custom_call_names_its_source_line(self):
        Path("model.mlir").write_text(
            "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
            '  %y = stablehlo.custom_call @mystery(%x) : (tensor<f32>) -> tensor<f32> loc("model.py":12:3)\n'
            "  return %y : tensor<f32>\n}"
        )
        self.refuses(["run", "model.mlir"], "model.mlir:2:", '"mystery"', "model.py:12")

    def test_wrong_inputs(self):
        inputs = mlp_inputs()
        for arrays, phrases in [
            (inputs | {"b1": np.zeros(255, "f4")}, ["parameter 2 (b1)", "f32[256]", "f32[255]"]),
            (inputs | {"b1": np.zeros(256)}, ["parameter 2 (b1)", "f32[256]", "f64[256]"]),
            ({"x": inputs["x"]}, ["parameter 1 (w1)", "f32[784,256]", "nothing"]),
            (inputs | {"arr_5": inputs["x"]}, ["no parameter 5"]),
            (inputs | {"arr_0": inputs["x"]}, ["parameter 0 (x) is given twice"]),
        ]:
            np.savez("in.npz", **arrays)
            self.refuses(["run", MLP, "--inputs", "in.npz", "-o", "out.npz"], *phrases)

    def test_wrong_flags(self):
        for args, phrase in [
            (["--freeze", "w3"], "x, w1, b1, w2, b2"),
            (["--freeze", "z*"], "no parameter matches 'z*'"),
            (["--freeze", "1-5"], "no parameter 5"),
            (["--freeze", "3-1"], "empty"),
            (["--input", "x.npy"], "'='"),
            (["--inputs", "missing.npz"], "missing.npz: No such file"),
            (["--threads", "0"], "--threads"),
            (["--precision", "f4"], "--precision"),
            (["--expect", "x.npz", "--tolerance", "nan"], "--tolerance"),
            (["--disable", "nonsense"], "nonsense"),
        ]:
            self.refuses(["run", MLP, *args], phrase)

    def test_random_inputs_are_announced_and_seeded(self):
        self.assertIn("random", self.braze("run", MLP).stderr)
        first = self.results(MLP)[0]
        np.testing.assert_allclose(first.sum(1), 1, rtol=1e-5)
        self.assert_same(self.results(MLP)[0], first)
        np.testing.assert_allclose(self.results(MLP, "--freeze", "w*")[0], first, rtol=1e-5)
        self.assertFalse(np.array_equal(self.results(MLP, "--seed", 1)[0], first))

    def test_random_inputs_suit_their_types(self):
        model = write_identity("pred[999]", "s64[999]", "s2[999]", "f32[400,99]", "c128[999]", "f16[999]")
        pred, s64, s2, matrix, c128, f16 = self.results(model)
        self.assertEqual(set(pred.view("u1")), {0, 1})
        self.assertEqual(set(s64), set(range(8)))
        self.assertEqual(set(s2.view("u1")), {0, 1})
        self.assertAlmostEqual(matrix.var() * 400, 1, delta=0.05)
        for values in (c128.real, c128.imag, f16):
            self.assertTrue(-1 <= values.min() < -0.9 and 0.9 < values.max() <= 1)

    def test_tokens_need_no_input(self):
        np.save("x.npy", np.float32(2))
        token, x = self.results(write_identity("token[]", "f32[]"), "--input", "p1=x.npy")
        self.assertEqual((token.size, x), (0, 2))

    def test_polymorphic_model(self):
        Path("model").write_text(POLYMORPHIC)
        np.save("x.npy", x := np.arange(12, dtype="f4").reshape(4, 3))
        self.assert_same(self.results("model", "--input", "0=x.npy")[0], 2 * x)
        self.assertEqual(self.results("model", "--shape", "0=7x3")[0].shape, (7, 3))
        self.refuses(["run", "model"], "f32[?,3]", "--shape")
        self.refuses(["run", "model", "--shape", "0=7x4"], "f32[?,3]", "f32[7,4]")
        self.refuses(["run", "model", "--shape", "0=-1x3"], "negative")


class ModelFileTest(CommandTest):
    def test_error_shows_the_place_and_the_line(self):
        model = write_model("  a = f32[2] parameter(0)\n  ROOT b = f32[2] add(a, missing)")
        self.refuses(["run", model, "-o", "out.npz"], "model.hlo:5:", "ROOT b = f32[2] add(a, missing)")

    def test_not_a_model(self):
        Path("empty.hlo").touch()
        np.savez("in.npz", np.zeros(3))
        for path, cause in [("empty.hlo", "empty"), ("in.npz", "not a model"), (".", "directory"), ("no", "No such")]:
            self.refuses(["run", path], f"{path}: ", cause)

    def test_as_windows_saves_it(self):
        for text, args in [(MLP.read_text(), []), (POLYMORPHIC, ["--shape", "0=2x3"])]:
            Path("plain").write_text(text)
            Path("windows").write_text(text, encoding="utf-8-sig", newline="\r\n")
            self.assert_same(self.results("windows", *args)[0], self.results("plain", *args)[0])

    def test_from_standard_input(self):
        self.assertIn("f32[32,10]", self.braze("run", "/dev/stdin", input=MLP.read_text()).stdout)


class ResultsTest(CommandTest):
    def command(self, shape, actual, expected, *args):
        np.savez("in.npz", actual)
        np.savez("want.npz", expected)
        return ["run", write_identity(shape), "--inputs", "in.npz", "--expect", "want.npz", *args]

    def test_summary(self):
        np.save("x.npy", np.array([1, 2, np.nan, -4, 5, 6, 7, 8, 7], "f4"))
        self.assertEqual(
            self.braze("run", write_identity("f32[9]"), "--inputs", "x.npy").stdout,
            "result 0: f32[9] {1, 2, nan, -4, ...} min -4, max 8, mean 4, 1 NaN\n",
        )

    def test_tolerance_is_relative_to_the_largest_magnitude(self):
        expected = np.array([[-1000, 0], [0, np.inf]])
        self.braze(*self.command("f64[2,2]", expected + 0.09, expected))
        off = expected + np.array([[0, 0], [0.11, 0]])
        self.refuses(self.command("f64[2,2]", off, expected), "result 0: at [1,0] expected 0 but got 0.11")
        self.braze(*self.command("f64[2,2]", off, expected, "--tolerance", "2e-4"))

    def test_special_values_must_match(self):
        specials = np.array([np.nan, np.inf, -np.inf, 1])
        self.braze(*self.command("f64[4]", specials, specials, "--tolerance", 0))
        for actual, expected in [(np.nan, 1.0), (1.0, np.nan), (np.inf, -np.inf), (1e308, np.inf)]:
            self.refuses(self.command("f64[]", actual, expected, "--tolerance", 1e9), "result 0")

    def test_integers_must_be_equal(self):
        self.refuses(self.command("s64[]", 2**60 + 1, 2**60, "--tolerance", 1), str(2**60 + 1))

    def test_imaginary_parts_count(self):
        self.refuses(self.command("c128[]", 1 + 1j, 1 + 2j), "expected 1+2i but got 1+1i")

    def test_wrong_shape_or_count(self):
        self.refuses(self.command("f64[2]", np.zeros(2), np.zeros(3)), "expected f64[3] but got f64[2]")
        self.refuses(["run", write_identity("f64[3]", "f64[3]"), "--expect", "want.npz"], "1 arrays", "2 results")

    def test_expected_arrays_go_by_their_numbers(self):
        np.savez("in.npz", **{f"arr_{i}": np.int32(i) for i in reversed(range(12))})
        self.braze("run", write_identity(*["s32[]"] * 12), "--inputs", "in.npz", "--expect", "in.npz")


class OptTest(CommandTest):
    def test_passes_are_chosen(self):
        model = write_model("a = f32[9] parameter(0)\nb = f32[9] negate(a)\nROOT c = f32[9] negate(b)")
        self.assertIn("negate(", self.braze("opt", model, "--passes", "none").stdout)
        self.assertNotIn("negate(", self.braze("opt", model, "--passes", "simplify").stdout)
        self.assertIn("negate(", self.braze("opt", model, "--passes", "simplify", "--disable", "simplify").stdout)
        self.refuses(["opt", model, "--passes", "simplify,nonsense"], "nonsense")

    def test_products_go_to_onednn(self):
        self.assertIn("onednn", self.braze("opt", MLP).stdout)

    def test_output_is_a_model(self):
        Path("again.hlo").write_text(self.braze("opt", MLP, "--passes", "simplify").stdout)
        np.testing.assert_allclose(self.results("again.hlo")[0], self.results(MLP)[0], rtol=1e-5)

    def test_frozen_parameters_are_constants(self):
        text = self.braze("opt", write_identity("f32[2]", "f32[3]"), "--passes", "none", "--freeze", "p0").stdout
        self.assertIn("f32[2] constant(", text)
        self.assertIn("f32[3] parameter(0)", text)

    def test_dump(self):
        self.braze("opt", MLP, "--dump", "stages")
        self.assertTrue(any("simplify" in name for name in os.listdir("stages")))


class BenchTest(CommandTest):
    def test_json(self):
        done = self.braze("bench", MLP, "--json", "--seconds", 0, "--threads", 1, "--freeze", "1-4")
        report = json.loads(done.stdout)
        spread = [report[f"{name}_ms"] for name in ("min", "p10", "median", "p90", "max")]
        self.assertEqual(spread, sorted(spread))
        self.assertEqual((report["calls"], report["threads"]), (5, 1))
        self.assertGreater(min(report["compile_ms"], report["first_call_ms"], spread[0]), 0)
        self.assertGreater(report["primitive_cache"]["misses"], 0)
        self.assertIn("arena_bytes", report)

    def test_table_of_a_model_that_donates(self):
        header = ", input_output_alias={ {}: (0, {}, may-alias) }"
        model = write_model("a = f32[99] parameter(0)\nROOT b = f32[99] add(a, a)", header=header)
        output = self.braze("bench", model, "--seconds", 0).stdout
        labels = ["read", "compile", "first", "median", "spread", "threads", "arena", "primitives"]
        self.assertEqual([line.split()[0] for line in output.splitlines()], labels)


class HelpTest(CommandTest):
    def test_help_shows_examples(self):
        self.assertIn("braze run examples/mlp.hlo", self.braze("--help").stdout)
        for command in ("run", "opt", "bench"):
            self.assertIn(f"\n  braze {command} ", self.braze(command, "--help").stdout)

    def test_version(self):
        pattern = r"^braze [\d.]+\noneDNN [\d.]+\nLLVM [\d.]+\ninstruction set \S+\n$"
        self.assertRegex(self.braze("--version").stdout, pattern)

    def test_misuse(self):
        self.refuses([], "run", "opt", "bench")
        self.refuses(["run"], "MODEL")
        self.refuses(["jog"], "jog")


if __name__ == "__main__":
    main()
