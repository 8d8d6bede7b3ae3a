"""Runs Python code inside a library call, where no exception can pass."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from typing import Any

from ._errors import KPConvWarning
from ._library import decode

Progress = Callable[[int, int], object]


class Callbacks:
    """Keeps the first exception of a callback or a signal handler, and asks the library to stop."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.progress: Progress | None = None

    def guard(self, function: Callable[..., object]) -> Callable[..., None]:
        def guarded(_user: None, *arguments: Any) -> None:
            try:
                if self.error is None:
                    function(*arguments)
            except BaseException as error:
                self.error = error

        return guarded

    def report(self, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(done, total)

    def should_stop(self) -> Callable[[None], bool]:
        """Python runs a pending signal handler as it enters a function, before any `try` of that function.
        A generator resumes inside its `try`, so it can catch Ctrl-C."""

        def answers() -> Generator[bool, None, None]:
            while True:
                try:
                    yield self.error is not None
                except GeneratorExit:
                    return
                except BaseException as error:
                    self.error = error

        generator = answers()
        next(generator)
        return generator.send


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Of this thread only, which `warnings.catch_warnings` cannot do."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: bytes) -> None:
    """Blames the first line outside this package."""
    if (messages := _collected.get()) is not None:
        messages.append(decode(message))
        return
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(decode(message), KPConvWarning, stacklevel=level)
