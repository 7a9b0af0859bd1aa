"""An object that lives in a process of its own."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any


def peak_megabytes() -> float:
    """Unlike getrusage's, this figure does not start from the parent's."""
    status = Path("/proc/self/status").read_text().split()
    return int(status[status.index("VmHWM:") + 1]) / 1024


def _let_threads_fall_asleep() -> None:
    """Idle threads spin, OpenMP's for 0.2 s, and would slow whoever is timed next."""
    for _ in range(50):
        start = time.process_time()
        time.sleep(0.01)
        if time.process_time() - start < 0.001:
            return


def _serve(pipe: Connection, create: Callable[[], object]) -> None:
    server = create()
    with contextlib.suppress(EOFError):
        while True:
            method, args = pipe.recv()
            try:
                answer = getattr(server, method)(*args)
            except Exception as error:
                answer = RuntimeError(str(error))
            _let_threads_fall_asleep()
            pipe.send(answer)


class Worker:
    """Calls the methods of what `create` makes. Its process starts on the first call, and again after a crash."""

    def __init__(self, name: str, create: Callable[[], object]) -> None:
        self.name, self.create = name, create
        self.pipe: Connection | None = None

    def ask(self, method: str, *args: Any) -> Any:
        if self.pipe is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs, self.create), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self.pipe.send((method, args))
            answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.pipe = None
            raise RuntimeError(f"the process of {self.name} died") from None
        if isinstance(answer, Exception):
            raise RuntimeError(f"{self.name}: {answer}")
        return answer

    def close(self) -> None:
        if self.pipe is not None:
            self.pipe.close()
            self.pipe = None
            self.process.join()
