"""Runs the commands and the code that the README and the docs show. docs/testing.md has the rules."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import braze
import pytest
from launcher import LOOPBACK
from onnx_support import normal, parse

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:^<!-- (not run|from): ([^\n]+) -->\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LANGUAGES = ("sh", "console", "python", "cpp", "c")
# `./dev test` is the one command that is let off, since these tests run beside it.
DEV = """case $1 in
  braze | python) exec "$@" ;;
  test) ;;
  *) echo "cannot run ./dev $1 here" >&2 && exit 1 ;;
esac"""


class Block(NamedTuple):
    place: str
    mark: str
    argument: str
    language: str
    code: str


def blocks_of(page):
    text = page.read_text()
    return [
        Block(f"{page.name}:{len(text[: found.start(4)].splitlines())}", *found.groups(""))
        for found in BLOCK.finditer(text)
        if found[3] in LANGUAGES
    ]


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bin").mkdir()
    write_script(tmp_path / "bin/braze", f'exec {sys.executable} -m braze "$@"')
    write_script(tmp_path / "bin/python", f'exec {sys.executable} "$@"')
    write_script(tmp_path / "dev", DEV)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples/mlp.hlo", tmp_path / "model.hlo")
    model = parse("g(float[batch, 16] x) => (float[batch, 16] y) { p = MatMul(x, w) y = Relu(p) }", w=normal(16, 16))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path


def native_command(block, folder):
    """A fragment becomes the body of a function, which may return a braze::Status in C++."""
    includes, body = [], []
    for line in block.code.splitlines():
        (includes if line.startswith("#include") else body).append(line)
    code = "\n".join(body)
    if "main(" in code:
        code = block.code
    elif block.language == "c":
        code = "\n".join(["#include <braze/c_api.h>", *includes, "int main(void) {", code, "}"])
    else:
        main = "int main() { auto status = Run(); return !status.ok() && std::puts(status.message().c_str()); }"
        includes += ["#include <braze/braze.h>", "#include <cstdio>"]
        code = "\n".join([*includes, "braze::Status Run() {", code, "return {}; }", main])
    name = re.sub(r"\W", "_", block.place)
    (folder / f"{name}.{block.language}").write_text(code)
    library = next(Path(braze.__file__).parent.glob("libbraze.so"))
    compiler = "x86_64-conda-linux-gnu-clang" + ("++ -std=c++17" if block.language == "cpp" else "")
    flags = f"-I{ROOT}/api/include {library} -Wl,-rpath,{library.parent} -Wl,--allow-shlib-undefined"
    return f"{compiler} {name}.{block.language} {flags} -o {name}\n./{name}"


def as_python(block, folder):
    if block.language == "python":
        return f"exec(compile({block.code!r}, {block.place!r}, 'exec'), page)"
    if block.language == "console":
        command = "\n".join(line[2:] for line in block.code.splitlines() if line.startswith("$ "))
    else:
        command = block.code if block.language == "sh" else native_command(block, folder)
    return f"assert subprocess.call(['bash', '-euxo', 'pipefail', '-c', {command!r}], env=plain) == 0, {block.place!r}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_run(page, folder):
    steps = [as_python(block, folder) for block in blocks_of(page) if not block.mark]
    opening = "import os, subprocess\nplain = dict(os.environ)\nos.environ['JAX_PLATFORMS'] = 'braze'\npage = {}"
    environment = os.environ | LOOPBACK | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    script = "\n".join([opening, *steps])
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, f"{done.stdout[-1000:]}\n{done.stderr[-3000:]}"


def test_excerpts_are_in_their_files():
    excerpts = [block for page in PAGES for block in blocks_of(page) if block.mark == "from"]
    assert excerpts
    for block in excerpts:
        source = "".join((ROOT / block.argument).read_text().split())
        for paragraph in block.code.split("\n\n"):
            assert "".join(paragraph.split()) in source, block.place


def test_commands_that_are_not_run_exist():
    usage = subprocess.check_output([ROOT / "dev", "help"], text=True)
    for page in PAGES:
        for command in re.findall(r"\./dev (\w+)", page.read_text()):
            assert f"\n  {command} " in usage, f"{page.name}: ./dev {command}"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\(([^):#]+)[)#]", re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}) |" not in PAGES[0].read_text()] == []


def test_bench_draws_the_chart(tmp_path):
    rows = {"fast": {"speedup": 16.0}, "a<b": {"speedup": 4.0}, "broken": {"failure": "wrong result"}}
    (tmp_path / "run.json").write_text(json.dumps({"versions": ["JAX"], "passed": True, "tables": {"loops": rows}}))
    arguments = ["--from", tmp_path / "run.json", "--chart", tmp_path / "chart.svg"]
    subprocess.run([sys.executable, "-B", "-m", "benchmarks", *arguments], cwd=ROOT, check=True)
    chart = ElementTree.parse(tmp_path / "chart.svg")
    assert {"Loops: 8.0x", "fast", "16.0x", "a<b"} <= {text.text for text in chart.findall("{*}text")}
    _, long, short = (float(bar.get("width")) for bar in chart.findall("{*}rect"))
    assert long == 2 * short
