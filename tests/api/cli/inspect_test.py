"""`braze explain`, `profile` and `check`, disabling passes, and progress."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
from support import BRAZE, MLP, CommandTest, main, write_model

DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
PRODUCT = f"""
  x = f32[128,128] parameter(0)
  w = f32[128,128] parameter(1)
  z = f32[128,128] parameter(2)
  product = f32[128,128] dot(x, w), {DOT}"""
SUM = "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = f32[] add(a, b) }\n"

LOOP = f"""HloModule m
more {{
  i = s32[] parameter(0)  x = f32[128,128] parameter(1)  n = s32[] parameter(2)
  ROOT below = pred[] compare(i, n), direction=LT
}}
square {{ x = f32[128,128] parameter(0)  ROOT squared = f32[128,128] dot(x, x), {DOT} }}
wave {{ x = f32[128,128] parameter(0)  ROOT waved = f32[128,128] sine(x) }}
step {{
  i = s32[] parameter(0)  x = f32[128,128] parameter(1)  n = s32[] parameter(2)
  one = s32[] constant(1)
  odd = s32[] and(i, one)
  y = f32[128,128] conditional(odd, x), branches={{square, wave}}
  next = s32[] add(i, one)
  ROOT state = (s32[], f32[128,128]) tuple(next, y)
}}
ENTRY main {{
  x = f32[128,128] parameter(0)
  zero = s32[] constant(0)
  n = s32[] constant(21)
  ROOT loop = (s32[], f32[128,128]) while(zero, x, n), condition=more, body=step
}}"""


class InspectTest(CommandTest):
    def report(self, *args):
        (program,) = json.loads(self.braze(*args, "--json").stdout)["programs"]
        return program

    def names(self, program, step):
        return [program["ops"][op]["name"] for op in step["ops"]]


class ExplainTest(InspectTest):
    def test_a_step_has_its_ops_library_work_and_weights(self):
        program = self.report("explain", MLP, "--freeze", "1-4")
        step = program["steps"][0]
        self.assertEqual(self.names(program, step), ["product1", "sum1", "hidden"])
        self.assertRegex(program["ops"][step["ops"][1]]["place"], r"mlp.hlo:\d+:\d+$")
        self.assertRegex(step["onednn"]["implementation"], "avx|amx")
        self.assertEqual((step["onednn"]["post_ops"], step["onednn"]["epilogue"]), (["bias"], ["maximum"]))
        self.assertEqual(step["flops"], 32 * 256 * (2 * 784 + 2))
        self.assertEqual(step["bytes"], 4 * (32 * 784 + 784 * 256 + 256 + 32 * 256))
        self.assertGreaterEqual(program["packed_bytes"], 4 * 784 * 256)
        self.assertGreaterEqual(program["arena_bytes"], 4 * 32 * 256)
        self.assertEqual(self.report("explain", MLP)["packed_bytes"], 0)

    def test_the_text_says_the_same(self):
        text = self.braze("explain", MLP, "--freeze", "1-4").stdout
        for phrase in ("step 0: matmul + add, maximum -> f32[32,256]", "post-ops  bias", "12.9 MFLOP", "packed once"):
            self.assertIn(phrase, text)
        self.assertRegex(text, r"mlp.hlo:\d+:\d+  add sum1")
        self.assertIn("dot does not run on oneDNN: it is so small", text)

    def test_every_op_with_work_is_in_a_step(self):
        program = self.report("explain", MLP)
        self.assertEqual(
            [op["name"] for op in program["ops"] if op["op"] != "broadcast" and not op["steps"]],
            ["x", "w1", "b1", "w2", "b2"],
        )

    def test_an_update_counts_its_own_size(self):
        model = write_model(
            """a = f32[1000,1000] parameter(0)  row = f32[1,1000] parameter(1)  i = s32[] parameter(2)
            ROOT b = f32[1000,1000] dynamic-update-slice(a, row, i, i)""",
            header=", input_output_alias={ {}: (0, {}, may-alias) }",
        )
        self.assertLess(self.report("explain", model)["bytes"], 9000)

    def test_reasons_for_not_fusing(self):
        pair = "(f32[128,128], f32[128,128])"
        cases = {
            "is fused into the later one": f"""other = f32[128,128] dot(z, z), {DOT}
                ROOT y = f32[128,128] add(product, other)""",
            "ready only after the product is first needed": """
                other = f32[128,128] reverse(product), dimensions={0}
                ROOT y = f32[128,128] add(product, other)""",
            "the slice comes between them": """half = f32[128,64] slice(product), slice={[0:128], [0:128:2]}
                again = f32[128,64] slice(z), slice={[0:128], [0:64]}
                part = f32[128,64] add(half, again)
                turned = f32[128,128] sine(product)
                ROOT y = (f32[128,64], f32[128,128]) tuple(part, turned)""",
            "costs less to compute in its readers": f"""y = f32[128,128] add(product, z)
                turned = f32[128,128] reverse(y), dimensions={{0}}
                sines = f32[128,128] sine(turned)
                ROOT both = {pair} tuple(product, sines)""",
        }
        for reason, body in cases.items():
            with self.subTest(reason):
                model = write_model(f"{PRODUCT}\n{body}")
                program = self.report("explain", model)
                (unfused,) = program["unfused_adds"]
                self.assertIn(reason, unfused["reason"])
                self.assertEqual(program["ops"][unfused["product"]]["name"], "product")
                self.assertIn(reason, self.braze("explain", model).stdout)

    def test_a_disabled_pass_and_a_type_are_reasons_too(self):
        body = f"{PRODUCT}\n ROOT y = f32[128,128] add(product, z)"
        program = self.report("explain", write_model(body))
        self.assertEqual((program["fused_adds"], program["unfused_adds"]), (1, []))
        (unfused,) = self.report("explain", "model.hlo", "--disable", "onednn-epilogues")["unfused_adds"]
        self.assertEqual(unfused["reason"], "onednn-epilogues is disabled")
        (unfused,) = self.report("explain", write_model(body.replace("f32", "f64")))["unfused_adds"]
        self.assertIn("no fast code for its types", unfused["reason"])

    def test_a_dump_has_the_explanation(self):
        self.braze("run", MLP, env={**os.environ, "BRAZE_DUMP": "dump"})
        self.assertEqual(Path("dump/0000_mlp.hlo/explain.txt").read_text(), self.braze("explain", MLP).stdout)

    def test_a_saved_model_is_explained_as_its_source_is(self):
        self.braze("compile", MLP, "--freeze", "1-4", "-o", "mlp.braze")
        saved, source = self.report("explain", "mlp.braze"), self.report("explain", MLP, "--freeze", "1-4")
        self.assertEqual(saved["steps"], source["steps"])
        self.assertGreater(self.report("profile", "mlp.braze", "--seconds", 0)["total_ms"], 0)
        self.braze("check", "mlp.braze")


class ProfileTest(InspectTest):
    def test_loops_and_branches_count_their_steps(self):
        Path("loop.hlo").write_text(LOOP)
        program = self.report("profile", "loop.hlo", "--seconds", 0, "--trace", "trace.json")
        steps = {step["kind"]: step for step in program["steps"]}
        self.assertEqual([steps[kind]["calls"] for kind in ("loop", "branch", "matmul")], [1, 21, 11])
        self.assertGreater(steps["loop"]["total_ms"], steps["branch"]["total_ms"])
        self.assertGreater(steps["branch"]["total_ms"], steps["matmul"]["total_ms"])
        self.assertAlmostEqual(steps["branch"]["flops"] * 21, 11 * 2 * 128**3 + 10 * 128**2, places=3)
        self.assertGreater(steps["matmul"]["share_of_limit"], 0)

        events = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
        loops = [event for event in events if event["cat"] == "loop"]
        products = [event for event in events if event["cat"] == "matmul"]
        self.assertEqual((len(loops), len(products)), (3, 33))
        self.assertLess(loops[0]["ts"], products[0]["ts"])
        self.assertLess(products[10]["ts"] + products[10]["dur"], loops[0]["ts"] + loops[0]["dur"])

    def test_the_table_is_sorted_and_cut(self):
        Path("loop.hlo").write_text(LOOP)
        table = self.braze("profile", "loop.hlo", "--seconds", 0, "--top", 2).stdout.split("\n\n")[1].splitlines()
        self.assertRegex(table[1], r"\(\d+\.\d%\) .* \d+% (fma|mem) .* loop of 21 trips")
        self.assertIn("branch", table[2])
        self.assertRegex(table[3], r"\d+ more steps")

    def test_donated_inputs_are_the_same_for_each_call(self):
        body = "a = f32[8] parameter(0)\n ROOT b = f32[8] exponential(a)"
        model = write_model(body, header=", input_output_alias={ {}: (0, {}, may-alias) }")
        self.assertEqual(self.report("profile", model, "--seconds", 0)["calls"], 1)
        self.braze("check", model)

    def test_files_that_cannot_be_written(self):
        self.refuses(["profile", MLP, "--seconds", 0, "--html", "none/page.html"], "none/page.html")
        message = self.braze("run", MLP, status=1, env={**os.environ, "BRAZE_PROFILE": "none/out"}).stderr
        self.assertRegex(message, "BRAZE_PROFILE: .*none/out")


class CheckTest(InspectTest):
    def test_both_references(self):
        for reference in ("evaluator", "compiled"):
            verdict = self.report("check", MLP, "--reference", reference)
            self.assertEqual((verdict["reference"], verdict["first_pass"]), (reference, None))
            self.assertLess(verdict["results"][0]["largest_allowed"], 1e-3)

    def test_names_the_pass_that_lowers_precision(self):
        model = write_model(f"{PRODUCT}\n ROOT y = f32[128,128] add(product, z)")
        self.braze("check", model, "--precision", "bf16")
        if "bf16" not in self.braze("explain", model, "--precision", "bf16").stdout:
            self.skipTest("this processor has no bf16 instructions")
        done = self.braze("check", model, "--precision", "bf16", "--tolerance", 1e-4, status=1)
        self.assertRegex(done.stdout, r"DIFFERS.*\n  at \[\d+,\d+\] expected")
        self.assertIn("the first pass that changes the result is onednn-dots", done.stderr)

    def test_says_when_agreement_means_nothing(self):
        model = write_model("a = f32[8] parameter(0)  b = f32[8] subtract(a, a)  ROOT c = f32[8] divide(b, b)")
        self.assertIn("no element is finite", self.braze("check", model).stdout)


class RunTest(CommandTest):
    def test_json(self):
        self.braze("run", MLP, "-o", "out.npz")
        report = json.loads(self.braze("run", MLP, "--json", "--expect", "out.npz").stdout)
        self.assertEqual(
            (report["results"][0]["dims"], report["matches"], report["largest_error"]), ([32, 10], True, 0)
        )
        done = self.braze("run", MLP, "--json", "--expect", "out.npz", "--seed", 1, status=1)
        self.assertFalse(json.loads(done.stdout)["matches"])


class DisableTest(InspectTest):
    def passes(self):
        return re.search("the passes are (.*)", self.braze("run", MLP, "--disable", "?", status=1).stderr)[1].split(
            ", "
        )

    def test_each_pass_and_all_together(self):
        Path("model.hlo").write_text(
            f"""HloModule m\n{SUM}
            less {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = pred[] compare(a, b), direction=LT }}
            ENTRY main {{
              x = f32[1,8,8,16] parameter(0)  k = f32[3,3,16,16] parameter(1)
              y = f32[1,8,8,16] convolution(x, k), window={{size=3x3 pad=1_1x1_1}}, dim_labels=b01f_01io->b01f
              kept = f32[1,8,8,16] opt-barrier(y)
              m = f32[32,32] reshape(kept)
              p = f32[32,32] dot(m, m), {DOT}
              s = f32[32,32] sort(p), dimensions={{1}}, to_apply=less
              zero = f32[] constant(0)
              ROOT r = f32[32] reduce(s, zero), dimensions={{0}}, to_apply=sum
            }}"""
        )
        (expected,) = self.results("model.hlo")
        passes = self.passes()
        for names in [*passes, ",".join(name for name in passes if name != "dots-to-loops")]:
            with self.subTest(names):
                np.testing.assert_allclose(self.results("model.hlo", "--disable", names)[0], expected, atol=1e-4)

    def test_the_environment_adds_to_the_flag(self):
        environment = {**os.environ, "BRAZE_DISABLE": "onednn-dots, simplify"}
        text = self.braze("opt", MLP, "--disable", "fuse-loops", env=environment).stdout
        self.assertNotIn("onednn", text)
        self.assertGreater(text.count(" fusion("), self.braze("opt", MLP, env=environment).stdout.count(" fusion("))

    def test_a_pass_that_the_program_needs(self):
        model = write_model("a = f32[8] parameter(0)\nb = f32[8] negate(a)\nROOT c = f32[8] erf-inv(b)")
        phrase = "the pass expand-special-functions cannot be disabled for this program: f32[8] erf-inv"
        self.refuses(["run", model, "--disable", "expand-special-functions"], "model.hlo:6:", phrase)


class ProgressTest(CommandTest):
    def on_terminal(self, *args, **environment):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        subprocess.run([BRAZE, *args], stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True)
        os.write(theirs, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(ours, 1 << 16)
        return shown.decode()

    def test_shows_on_a_terminal_alone(self):
        args = ("bench", MLP, "--seconds", "1.2", "--threads", "1")
        self.assertRegex(self.on_terminal(*args), r"\r\x1b\[Kbraze \d+\.\d s: timing.*\r\x1b\[Kend$")
        self.assertNotIn("\x1b", self.on_terminal(*args, BRAZE_PROGRESS="0"))
        self.assertEqual(self.braze(*args).stderr, "no inputs given: using random ones with seed 0\n")


if __name__ == "__main__":
    main()
