"""Runs Python code inside a library call, where no exception can pass."""

import contextlib
import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from ._errors import KPConvWarning

Progress = Callable[[int, int], object]


class Callbacks:
    """Keeps the exception of a callback or a signal handler, and asks the library to stop."""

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

    def _answers(self) -> Iterator[bool]:
        """Python runs a pending signal handler as it enters a function, before any `try` of that function.
        A generator resumes inside its `try`, so it can catch Ctrl-C."""
        while True:
            try:
                while True:
                    try:
                        yield self.error is not None
                    except GeneratorExit:
                        return
                    except BaseException as error:
                        self.error = error
            except BaseException as error:
                # A second pending handler runs as the inner loop turns.
                self.error = error

    def should_stop(self) -> Callable[[None], object]:
        """Enough handlers at once end any generator. A new one then follows, since an index or a reader
        cannot change its session."""
        answers = itertools.chain.from_iterable(map(Callbacks._answers, itertools.repeat(self)))
        next(answers)
        return functools.partial(next, answers)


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


def warn(message: str) -> None:
    """Blames the first line outside this package."""
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(message, KPConvWarning, stacklevel=level)
