"""The wheel: the Python package, the JAX plugin and the `braze` command."""

import subprocess
import sys
from pathlib import Path

from tools.package.bundle import bundle, copy
from tools.package.project import BAZEL_BIN, ROOT, VERSION

# Python 3.11 prefers this file to the one for the stable ABI, and later versions ignore it.
OLD_EXTENSION = "_core.cpython-311-x86_64-linux-gnu.so"
# Files that Bazel no longer builds may linger in its output, so the sources say what goes in.
PACKAGE = ROOT / "api/python"
BINARIES = ["api/libbraze.so", "api/python/_core.abi3.so", f"api/python/{OLD_EXTENSION}"]

METADATA = f"""\
Metadata-Version: 2.4
Name: braze
Version: {VERSION}
Summary: A graph compiler for CPUs: a drop-in JAX backend, and a runtime for HLO, StableHLO, ONNX and PyTorch
License-Expression: Apache-2.0
License-File: LICENSE
Requires-Python: >=3.11
Requires-Dist: numpy>=1.26
Requires-Dist: ml_dtypes>=0.5
Provides-Extra: jax
Requires-Dist: jax>=0.10.2; extra == "jax"
Provides-Extra: torch
Requires-Dist: torch>=2.13; extra == "torch"
Requires-Dist: onnx>=1.18; extra == "torch"
Requires-Dist: onnxscript>=0.7; extra == "torch"
"""


def build(stage: Path, folder: Path) -> Path:
    for source in [*PACKAGE.glob("braze/*.*"), *PACKAGE.glob("jax_plugins/*.py")]:
        copy(source, stage / source.relative_to(PACKAGE))
    binaries = [copy(BAZEL_BIN / name, stage / "braze" / Path(name).name) for name in BINARIES]
    info = stage / f"braze-{VERSION}.dist-info"
    glibc = bundle(binaries, stage / "braze", info / "licenses/third_party")
    tag = f"cp311-abi3-manylinux_{glibc.replace('.', '_')}_x86_64"

    copy(ROOT / "LICENSE", info / "licenses/LICENSE")
    (info / "METADATA").write_text(METADATA)
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: braze\nRoot-Is-Purelib: false\nTag: {tag}\n")
    copy(PACKAGE / "dist-info/entry_points.txt", info / "entry_points.txt")
    subprocess.run([sys.executable, "-m", "wheel", "pack", stage, "--dest-dir", folder], check=True, stdout=sys.stderr)
    return folder / f"braze-{VERSION}-{tag}.whl"
