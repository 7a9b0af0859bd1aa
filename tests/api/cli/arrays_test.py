"""Whatever NumPy writes is read right, and NumPy reads what Braze writes."""

import io
import os
import resource
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
from support import CommandTest, main, write_identity

TYPES = {"pred": "?", "f16": "f2", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}
TYPES |= {f"{ours}{8 * size}": f"{theirs}{size}" for ours, theirs in ["si", "uu"] for size in (1, 2, 4, 8)}


def sample(dtype, shape):
    rng = np.random.default_rng(0)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    return np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def npy_bytes(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


class ReadTest(CommandTest):
    def check_every_type(self, shape, save=np.savez, convert=lambda array: array):
        arrays = [sample(dtype, shape) for dtype in TYPES.values()]
        save("in.npz", *map(convert, arrays))
        model = write_identity(*(f"{name}[{','.join(map(str, shape))}]" for name in TYPES))
        for result, array in zip(self.results(model, "--inputs", "in.npz"), arrays, strict=True):
            self.assert_same(result, array)

    def test_stored(self):
        self.check_every_type((3, 5))

    def test_compressed(self):
        self.check_every_type((300, 70), np.savez_compressed)

    def test_rank_0(self):
        self.check_every_type(())

    def test_empty(self):
        self.check_every_type((2, 0, 3))

    def test_fortran_order(self):
        for shape in [(37, 70), (3, 4, 5), (2, 3, 5, 7, 33)]:
            self.check_every_type(shape, convert=np.asfortranarray)

    def test_big_endian_in_fortran_order(self):
        self.check_every_type((4, 3), convert=lambda a: np.asfortranarray(a.byteswap().view(a.dtype.newbyteorder())))

    def test_every_format_version(self):
        array = sample("i4", (5,))
        for major in (1, 2, 3):
            Path("x.npy").write_bytes(npy_bytes(array, version=(major, 0)))
            self.assert_same(self.results(write_identity("s32[5]"), "--input", "p0=x.npy")[0], array)

    def test_void_takes_the_parameters_type(self):
        bf16 = np.array([0x3FC0, 0xC000], "u2").view("V2")
        f8, s4 = np.array([0x38, 0xC0], "u1").view("V1"), np.array([0x7, 0xF], "u1").view("V1")
        np.savez("in.npz", bf16, f8, s4)
        model = write_identity("bf16[2]", "f8e4m3fn[2]", "s4[2]")
        output = self.braze("run", model, "--inputs", "in.npz", "--expect", "in.npz").stdout
        for summary in ["bf16[2] {1.5, -2}", "f8e4m3fn[2] {1, -2}", "s4[2] {7, -1}"]:
            self.assertIn(summary, output)
        for result, array in zip(self.results(model, "--inputs", "in.npz"), [bf16, f8, s4], strict=True):
            self.assert_same(result, array)

    def test_f8e5m2_as_ml_dtypes_saves_it(self):
        Path("x.npy").write_bytes(npy_bytes(np.array([0xBC], "u1")).replace(b"|u1", b"<f1"))
        self.assertIn("{-1}", self.braze("run", write_identity("f8e5m2[1]"), "--input", "0=x.npy").stdout)

    def test_void_of_another_type(self):
        np.save("x.npy", np.array([0xC0], "u1").view("V1"))
        for name in ("u8", "s4", "bf16"):
            self.refuses(["run", write_identity(f"{name}[1]"), "--input", "p0=x.npy"], "(p0)", name)

    def test_any_byte_but_zero_is_true(self):
        np.save("x.npy", np.array([0, 1, 2], "u1").view("?"))
        self.assert_same(self.results(write_identity("pred[3]"), "--input", "0=x.npy")[0], np.array([0, 1, 1], "?"))

    def test_npy_through_a_pipe(self):
        np.save("x.npy", array := sample("i4", (50_000,)))
        with subprocess.Popen(["cat", "x.npy"], stdout=subprocess.PIPE) as cat:
            results = self.results(write_identity("s32[50000]"), "--input", "0=/dev/stdin", stdin=cat.stdout)
        self.assert_same(results[0], array)

    def test_unsupported_arrays(self):
        for array, cause in [
            (np.array(["a"]), "unsupported dtype '<U1'"),
            (np.array([None]), "unsupported dtype '|O'"),
            (np.zeros(1, "f4,i4"), "structured"),
        ]:
            np.savez("in.npz", p0=array)
            self.refuses(["run", write_identity("f32[1]"), "--inputs", "in.npz"], "in.npz: p0", cause)

    def test_damaged_npy(self):
        good = npy_bytes(np.zeros(100, "f4"))
        for content, cause in [
            (b"", "truncated"),
            (good[:40], "truncated"),
            (good[:-7], "7 bytes are missing"),
            (b"1.0, 2.0, 3.0\n", "not an array in NumPy's format"),
            (good.replace(b"(100,)", b"(-10,)"), "negative"),
            (good.replace(b"'shape'", b"'other'"), "damaged"),
        ]:
            Path("x.npy").write_bytes(content)
            self.refuses(["run", write_identity("f32[100]"), "--input", "p0=x.npy"], "x.npy", cause)

    def test_damaged_npz(self):
        np.savez("in.npz", np.full(100, 0x55, "u1"))
        good = Path("in.npz").read_bytes()
        for content, cause in [(good[:-30], "cannot be read as an .npz"), (good.replace(b"UUU", b"UVU", 1), "CRC")]:
            Path("in.npz").write_bytes(content)
            self.refuses(["run", write_identity("u8[100]"), "--inputs", "in.npz"], "in.npz", cause)


class WriteTest(CommandTest):
    def test_npy(self):
        np.save("x.npy", array := sample("f8", (2, 3)))
        self.braze("run", write_identity("f64[2,3]"), "--inputs", "x.npy", "-o", "y.npy")
        self.assert_same(np.load("y.npy"), array)

    def test_names_as_people_write_them(self):
        np.save("größe.npy", array := sample("f4", (3,)))
        model = Path(write_identity("f32[3]")).rename("模型.HLO")
        self.braze("run", model, "--inputs", Path("größe.npy").rename("größe.NPY"), "-o", "É.NPY")
        self.assert_same(np.load("É.NPY"), array)

    def test_npy_holds_one_result(self):
        self.refuses(["run", write_identity("f32[]", "f32[]"), "-o", "y.npy"], "y.npy", ".npz")

    def test_no_results(self):
        self.assertEqual(self.results(write_identity()), [])

    def test_replaces_an_archive_whole(self):
        np.savez("out.npz", old=np.zeros(3))
        self.braze("run", write_identity("f32[2]"), "-o", "out.npz")
        with zipfile.ZipFile("out.npz") as file:
            self.assertEqual(file.namelist(), ["arr_0.npy"])

    def test_writes_through_a_link(self):
        Path("target.npz").touch()
        os.symlink("target.npz", "out.npz")
        self.results(write_identity("f32[2]"))
        self.assertTrue(os.path.islink("out.npz"))

    def test_unwritable_places(self):
        os.mkfifo("pipe")
        self.refuses(["run", write_identity("f32[2]"), "-o", "pipe"], "not a regular file")
        self.refuses(["run", write_identity("f32[2]"), "-o", "nowhere/out.npz"], "nowhere/out.npz", "No such file")

    def test_failed_write_keeps_the_old_file(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

        model = write_identity("f32[100000]")
        for name in ("out.npz", "out.npy"):
            Path(name).write_text("old")
            done = self.braze("run", model, "-o", name, status=1, preexec_fn=limit_file_size)
            self.assertIn("too large", done.stderr)
            self.assertEqual(Path(name).read_text(), "old")
        self.assertEqual(sorted(os.listdir()), ["model.hlo", "out.npy", "out.npz"])


if __name__ == "__main__":
    main()
