"""The wheel and the SDK, unpacked elsewhere, with the examples built against the SDK."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/embedding"
OUTPUTS = {"run_model": "12 24 36 48\n", "build_graph": "4.5 1\n11.5 0\n"}


def output(*command, **variables):
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def assert_self_contained(folder, libraries):
    for library in libraries:
        for name, path in re.findall(r"(\S+) => (\S+)", output("ldd", library)):
            assert Path(path).resolve().is_relative_to(folder) or re.match(r"lib(c|m|dl|rt|pthread|gcc_s)\.so", name)
        symbols = output("llvm-nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
        assert [s for s in symbols if not re.match(r"braze[._]|GetPjrtApi|PyInit_|Sleef_|[A-Z]+_[\w.]+(@|$)", s)] == []


def test_wheel(tmp_path):
    wheel, site = output(ROOT / "dev", "wheel", tmp_path).strip(), tmp_path / "site"
    output(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--target", site, wheel)
    assert_self_contained(site, site.rglob("*.so*"))
    variables = {"PYTHONPATH": str(site), "JAX_PLATFORMS": "braze"}
    assert "f32[32,10]" in output(site / "bin/braze", "run", ROOT / "examples/mlp.hlo", **variables)
    script = "import braze, jax.numpy as j; print(braze.__file__, (j.eye(99) @ j.cos(j.zeros((99, 99)))).sum())"
    assert output(sys.executable, "-c", script, **variables) == f"{site}/braze/__init__.py 9801.0\n"
    script = (
        "import torch; print(torch.compile(torch.neg, backend='braze', options={'fallback': False})(torch.ones(1)))"
    )
    assert output(sys.executable, "-c", script, **variables) == "tensor([-1.])\n"


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    archive = output(ROOT / "dev", "sdk", folder).strip()
    shutil.unpack_archive(archive, folder, filter="data")
    return Path(archive.removesuffix(".tar.gz"))


def test_sdk(sdk):
    assert_self_contained(sdk, sdk.rglob("*.so*"))
    assert "f32[32,10]" in output(sdk / "bin/braze", "run", ROOT / "examples/mlp.hlo")


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_examples_with_cmake(sdk, tmp_path):
    output("cmake", "-S", EXAMPLES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={sdk}")
    output("cmake", "--build", tmp_path)
    assert {name: output(tmp_path / name) for name in OUTPUTS} == OUTPUTS


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_example_with_pkg_config(sdk, tmp_path):
    flags = output("pkg-config", "--cflags", "--libs", "braze", PKG_CONFIG_PATH=str(sdk / "lib/pkgconfig")).split()
    output("cc", "-std=c99", "-pedantic", "-Werror", EXAMPLES / "run_model.c", *flags, "-o", tmp_path / "run_model")
    assert output(tmp_path / "run_model") == OUTPUTS["run_model"]
