"""`braze compile`, and the other commands on what it writes."""

import json
import os
import resource
import signal
from pathlib import Path

import numpy as np
from support import MLP, CommandTest, main, write_model

RNG = np.random.default_rng(0)
VERSION_1 = Path("tests/api/cli/version_1").resolve()
ANY_ROWS = """func.func @main(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %y = stablehlo.add %x, %x : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}"""


class SavedTest(CommandTest):
    def linear(self):
        """Saves `x @ w` with `w`, its first parameter, frozen."""
        self.w, self.x = (RNG.standard_normal(shape, np.float32) for shape in [(256, 256), (16, 256)])
        write_model("""w = f32[256,256] parameter(0)
            x = f32[16,256] parameter(1)
            ROOT y = f32[16,256] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}""")
        np.savez("w.npz", w=self.w)
        np.savez("x.npz", self.x)
        np.savez("all.npz", self.w, self.x)
        return ["compile", "model.hlo", "--inputs", "w.npz", "--freeze", "w", "-o", "m.braze"]

    def notices(self, *args, **options):
        return self.braze("run", *args, **options).stderr

    def test_every_command_takes_it(self):
        self.assertIn("freezing random weights", self.braze("compile", MLP, "--freeze", "1-4", "-o", "m.braze").stderr)
        self.assert_same(self.results("m.braze")[0], self.results(MLP, "--freeze", "1-4")[0])
        self.assertTrue(json.loads(self.braze("bench", "m.braze", "--seconds", 0, "--json").stdout)["saved_code"])
        self.assertEqual(self.braze("opt", "m.braze").stdout, self.braze("opt", MLP, "--freeze", "1-4").stdout)
        for command in [["explain"], ["profile", "--seconds", 0], ["check"]]:
            self.assertTrue(json.loads(self.braze(*command, "m.braze", "--json").stdout))

    def test_frozen_weights_need_not_be_given_again(self):
        self.braze(*self.linear())
        os.remove("model.hlo")
        for inputs in [["x.npz"], ["all.npz"], ["all.npz", "--freeze", "w"]]:
            self.assertEqual(self.notices("m.braze", "--inputs", *inputs), "")
            np.testing.assert_allclose(self.results("m.braze", "--inputs", *inputs)[0], self.x @ self.w, atol=1e-4)
        np.savez("other.npz", -self.w, self.x)
        self.refuses(["run", "m.braze", "--inputs", "other.npz"], "(w) is frozen in m.braze", "--freeze 0")
        negated = self.results("m.braze", "--inputs", "other.npz", "--freeze", "w")[0]
        np.testing.assert_allclose(negated, -self.x @ self.w, atol=1e-4)

    def test_compiles_again_for_another_processor_or_thread_count(self):
        older = {"env": os.environ | {"ONEDNN_MAX_CPU_ISA": "SSE41"}}
        self.braze(*self.linear(), "--threads", 3)
        for threads, options, reason in [(1, {}, "3 threads, not 1"), (3, older, "another processor")]:
            args = ["m.braze", "--inputs", "x.npz", "--threads", threads]
            self.assertIn(reason, self.notices(*args, **options))
            np.testing.assert_allclose(self.results(*args, **options)[0], self.x @ self.w, atol=1e-4)
        self.braze("compile", "m.braze", "-o", "m.braze", **older)
        self.assertEqual(self.notices("m.braze", "--inputs", "x.npz", **older), "")

    def test_keeps_its_precision_unless_told_otherwise(self):
        self.braze(*self.linear(), "--precision", "bf16")
        for saved, original in [([], "bf16"), (["--threads", 3], "bf16"), (["--precision", "exact"], "exact")]:
            expected = self.results("model.hlo", "--inputs", "all.npz", "--precision", original)[0]
            np.testing.assert_allclose(self.results("m.braze", "--inputs", "x.npz", *saved)[0], expected, atol=1e-4)

    def test_open_shapes(self):
        Path("model.mlir").write_text(ANY_ROWS)
        self.refuses(["compile", "model.mlir", "-o", "m.braze"], "--shape")
        self.braze("compile", "model.mlir", "--shape", "0=2x3", "-o", "m.braze")
        self.assertIn("no code for these shapes", self.notices("m.braze", "--shape", "0=5x3"))
        self.assertEqual(self.results("m.braze", "--shape", "0=5x3")[0].shape, (5, 3))
        self.braze("compile", "m.braze", "--shape", "0=5x3", "-o", "m.braze")
        self.assertEqual(self.results("m.braze")[0].shape, (2, 3))
        for shape in ["0=2x3", "0=5x3"]:
            self.assertNotIn("compiling again", self.notices("m.braze", "--shape", shape))

    def test_a_failed_write_leaves_the_old_file(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        command = self.linear()
        Path("m.braze").write_text("old")
        before = set(os.listdir())
        self.assertIn("cannot write m.braze", self.braze(*command, status=1, preexec_fn=limit_files).stderr)
        self.assertEqual((Path("m.braze").read_text(), set(os.listdir())), ("old", before))
        self.refuses(["compile", MLP, "-o", "missing/m.braze"], "cannot write missing/m.braze")
        self.refuses(["compile", "model.hlo", "-o", "./model.hlo"], "is the model itself")

    def test_keeps_links_and_permissions(self):
        Path("target").touch(0o600)
        os.symlink("target", "m.braze")
        self.braze(*self.linear())
        self.assertEqual((os.readlink("m.braze"), os.stat("target").st_mode & 0o777), ("target", 0o600))
        self.assertEqual(self.results("target")[0].shape, (16, 256))

    def test_opens_files_of_version_1(self):
        """These files are never written again. Their folder's README.md says what is in them."""
        x = RNG.standard_normal((3, 4), np.float32)
        np.savez("x.npz", x)
        w = np.arange(64, dtype=np.float32).reshape(4, 16) / 8
        [dense] = self.results(VERSION_1 / "onnx.braze", "--inputs", "x.npz")
        np.testing.assert_allclose(dense, np.maximum(x @ w + np.arange(16), 0), atol=1e-4)
        [looped] = self.results(VERSION_1 / "built.braze", "--inputs", "x.npz")
        np.testing.assert_allclose(looped, (8 * x @ w).sum(1), atol=1e-2)
        inputs, expected = (VERSION_1 / f"printed.{part}.npz" for part in ["inputs", "expected"])
        self.braze("run", VERSION_1 / "printed.braze", "--inputs", inputs, "--expect", expected)


if __name__ == "__main__":
    main()
