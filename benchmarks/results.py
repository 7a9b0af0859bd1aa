"""What a run has measured, for scripts and the chart, and what it is busy with, for people."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

# By table and row.
Tables = dict[str, dict[str, dict[str, Any]]]
TABLES: Tables = {}


def record(table: str, row: str, **figures: Any) -> None:
    TABLES.setdefault(table, {})[row] = figures


@contextlib.contextmanager
def progress(text: str) -> Iterator[None]:
    """Shows `text` and a clock while the block runs, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def draw() -> None:
        while not done.wait(1):
            print(f"\r\033[K{text}: {time.monotonic() - start:.0f} s\r", end="", file=sys.stderr, flush=True)
        print("\r\033[K", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
