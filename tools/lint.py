"""Checks the format and style of the repository's files. Run it as `./dev lint`."""

import argparse
import functools
import hashlib
import os
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["BRAZE_CACHE"])
# A change to any of these can change what clang-tidy says of every file.
TIDY_SETTINGS = [ROOT / name for name in (".clang-tidy", "compile_flags.txt", "environment.yml")]


def run(*command: str | Path) -> bool:
    """Shows the command's output only if it fails."""
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def list_files(roots: Sequence[Path]) -> list[Path]:
    """The files under `roots` that Git tracks or would track, relative to the repository."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *map(str, roots)]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({Path(name) for name in names if (ROOT / name).is_file()})


def tidy_unit(path: Path) -> Path:
    """A header is checked along with the source file of the same name, or alone if it has none."""
    source = path.with_suffix(".cc")
    return source if (ROOT / source).exists() else path


@functools.cache
def xla_headers() -> Path:
    """Bazel fetches them for the JAX plugin."""
    run("bazel", "query", "@xla_headers")
    base = subprocess.check_output(["bazel", "info", "output_base"], cwd=ROOT, text=True).strip()
    return Path(base, "external/xla_headers/tensorflow/include")


def tidy(unit: Path, again: bool) -> bool:
    """Passes are remembered by content, outside the checkout, so every clone shares them."""
    header = unit.with_suffix(".h")
    inputs = [ROOT / unit, ROOT / header, *TIDY_SETTINGS]
    digest = hashlib.sha256(bytes(unit) + b"\0".join(path.read_bytes() for path in inputs if path.exists()))
    passed = CACHE / "clang-tidy" / digest.hexdigest()
    if passed.exists() and not again:
        return True
    includes = [Path(sys.prefix, "include"), sysconfig.get_path("include")]
    includes += [Path(sysconfig.get_path("purelib"), "nanobind", "include")]
    includes += [Path(sysconfig.get_path("purelib"), "numpy", "_core", "include"), ROOT / "api" / "include"]
    if unit.is_relative_to("api/jax") or "pjrt" in unit.name:
        includes.append(xla_headers())
    flags = [f"--extra-arg=-isystem{folder}" for folder in includes]
    if not run("clang-tidy", "--quiet", f"--header-filter=(^|/){header}$", *flags, unit):
        passed.unlink(missing_ok=True)
        return False
    passed.parent.mkdir(exist_ok=True)
    passed.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: the repository)")
    parser.add_argument("--all", action="store_true", help="run clang-tidy also on files that have passed it")
    parser.add_argument("--fix", action="store_true", help="rewrite files that are not formatted")
    options = parser.parse_args()
    for path in options.paths:
        if not path.exists() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"{path} is not in the repository")

    files = list_files([path.resolve() for path in options.paths])
    c_family = [path for path in files if path.suffix in (".c", ".cc", ".h")]
    bazel = [path for path in files if path.suffix in (".bazel", ".bzl", ".BUILD") or path.name == "WORKSPACE"]
    python = [path for path in files if path.suffix in (".py", ".pyi")]
    web = [path for path in files if path.suffix in (".html", ".css", ".js")]
    typed = [path for path in python if path.parts[0] != "tests"]
    fix = options.fix
    checks = [
        (["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"])], c_family),
        (["buildifier", "-mode=fix" if fix else "-mode=check"], bazel),
        (["ruff", "check", "--no-cache", *(["--fix"] if fix else [])], python),
        (["ruff", "format", "--no-cache", *([] if fix else ["--diff"])], python),
        ([str(CACHE / "web/bin/biome"), "check", "--error-on-warnings", *(["--write"] if fix else [])], web),
        (["mypy", "--explicit-package-bases", f"--cache-dir={CACHE / 'mypy'}"], typed),
    ]
    failed = [command[0] for command, paths in checks if paths and not run(*command, *paths)]

    units = sorted({tidy_unit(path) for path in c_family if path.suffix != ".c"})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = pool.map(lambda unit: tidy(unit, again=options.all), units)
    failed += [f"clang-tidy {unit}" for unit, passed in zip(units, passes) if not passed]

    print(f"lint failed: {', '.join(failed)}" if failed else "lint passed", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
