"""Devices, and the contexts that calls run on."""

import contextlib
import functools
import math
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from ctypes import c_void_p, pointer
from typing import Any, NamedTuple

from . import _structs as c
from . import _values
from ._callbacks import Callbacks, Progress, warn
from ._library import Handle, check, decode, lib, result

_POLL_SECONDS = 0.05


class DeviceInfo(NamedTuple):
    id: str
    name: str
    gpu: bool
    usable: bool
    problem: str
    advice: str


class SelfTestResult(NamedTuple):
    name: str
    passed: bool
    detail: str


def _device_info(device: c.Device) -> DeviceInfo:
    texts = {name: decode(getattr(device, name)) for name in ("id", "name", "problem", "advice")}
    return DeviceInfo(gpu=bool(device.gpu), usable=bool(device.usable), **texts)


def devices() -> list[DeviceInfo]:
    """Every device of every back end, and an unusable entry for each back end that has none."""
    found = result(c.Devices)
    check(lib.kpconv_list_devices(found))
    return [_device_info(device) for device in found.contents.read()]


def _destroy_unless_exiting(context: c_void_p, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
    """Destroying a context waits for its stream, and by the exit a borrowed one may be gone. The default
    argument outlives this module's variables."""
    if not exiting():
        lib.kpconv_context_destroy(context)


class Session:
    """One C context with its callbacks, for one call at a time."""

    def __init__(
        self,
        device: str,
        threads: int,
        precision: str,
        cuda_stream: int | None,
        openmp_parallel: int | None = None,
        defer_table_checks: bool = False,
    ) -> None:
        self.callbacks = callbacks = Callbacks()
        self._options = c.ContextOptions(
            device=_values.text(device, "device"),
            threads=_values.whole(threads, "threads"),
            precision=_values.choice(precision, "precision", c.PRECISION),
            cuda_stream=None if cuda_stream is None else pointer(c_void_p(cuda_stream)),
            on_warning=c.OnWarning(callbacks.guard(lambda message: warn(decode(message)))),
            on_progress=c.OnProgress(callbacks.guard(callbacks.report)),
            should_stop=c.ShouldStop(callbacks.should_stop()),
            openmp_parallel=None if openmp_parallel is None else c.OpenmpParallel(openmp_parallel),
            defer_table_checks=defer_table_checks,
        )
        self.handle = Handle(lib.kpconv_context_destroy if cuda_stream is None else _destroy_unless_exiting)
        self._polls = True
        self._checked(lib.kpconv_context_create, (self._options, self.handle), None)

    def run(self, function: Any, *arguments: Any, progress: Progress | None = None) -> None:
        # Only the main thread gets signals, and others would wait for the interpreter's lock in vain.
        polls = threading.get_ident() == threading.main_thread().ident
        if polls != self._polls:
            check(lib.kpconv_context_set_poll_interval(self.handle, _POLL_SECONDS if polls else math.inf))
            self._polls = polls
        self._checked(function, arguments, progress)

    def _checked(self, function: Any, arguments: tuple[Any, ...], progress: Progress | None) -> None:
        outer, self.callbacks.progress = self.callbacks.progress, progress
        try:
            status = function(*arguments)
        finally:
            # Before any other call, at which a signal handler could raise and leave the error for the next.
            error, self.callbacks.error = self.callbacks.error, None
            self.callbacks.progress = outer
        if error is not None:
            raise error
        check(status)


class Runner:
    """Lends out a session for each call."""

    def take(self) -> Session:
        raise NotImplementedError

    def give_back(self, session: Session) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        session = self.take()
        try:
            yield session
        finally:
            self.give_back(session)

    def call(self, function: Any, *arguments: Any, progress: Progress | None = None) -> None:
        """Calls a C function with a context before these arguments, and raises what went wrong."""
        # A `with` would cost a microsecond or two.
        session = self.take()
        try:
            session.run(function, session.handle, *arguments, progress=progress)
        finally:
            self.give_back(session)


class Pool(Runner):
    """Opens as many sessions as there are calls at once."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self._open_session = open_session
        self._idle: list[Session] = []
        _runners.add(self)

    def take(self) -> Session:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return self._open_session()

    def give_back(self, session: Session) -> None:
        self._idle.append(session)

    def close_idle(self) -> None:
        # Another thread may take the last one at any time.
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().handle.close()

    def after_fork(self) -> None:
        _inherited.extend(self._idle)
        self._idle.clear()


class Turns(Runner):
    """One session, at which threads take turns."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self._open_session = open_session
        self._session: Session | None = open_session()
        self._lock = threading.RLock()
        _runners.add(self)

    def take(self) -> Session:
        self._lock.acquire()
        try:
            self._session = self._session or self._open_session()
        except BaseException:
            self._lock.release()
            raise
        return self._session

    def give_back(self, session: Session) -> None:
        self._lock.release()

    def call_on(self, function: Any, *arguments: Any) -> None:
        """For a C function whose first argument was made from this context."""
        with self.session() as session:
            session.run(function, *arguments)

    def after_fork(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            # The thread that was in a call does not exist here, and will never finish it.
            _inherited.append(self._session)
            self._session, self._lock = None, threading.RLock()


_runners: weakref.WeakSet[Pool | Turns] = weakref.WeakSet()
_inherited: list[Session | None] = []
_pools: list[Pool] = []


def _after_fork() -> None:
    for runner in _runners:
        runner.after_fork()


os.register_at_fork(after_in_child=_after_fork)


@functools.cache
def pool(
    device: str,
    threads: int = 0,
    precision: str = "standard",
    cuda_stream: int | None = None,
    openmp_parallel: int | None = None,
    defer_table_checks: bool = False,
) -> Pool:
    """The shared sessions for these options. `cuda_stream` is a `cudaStream_t`, with 0 for the null
    stream. `openmp_parallel` is that function's address."""
    shared = Pool(
        lambda: Session(device, threads, precision, cuda_stream, openmp_parallel, defer_table_checks)
    )
    _pools.append(shared)
    return shared


def empty_cache() -> None:
    """Frees the scratch memory that calls have kept, on every device, and lets go of their streams.

    Calls that are running keep theirs, and so does a `Context`.
    """
    for shared in _pools:
        shared.close_idle()


class Context:
    """A device with its threads and scratch memory, to pass as `device`. Threads that share one take turns.

    `device` is "auto", "cpu", "cuda[:N]" or "opencl[:N]". A list such as "cuda:0,cuda:1", or "all", shares
    the tiles of `Model.segment`. `threads` of 0 is one for each core. `precision` is "standard", "fast"
    or "half".
    """

    def __init__(self, device: str = "auto", threads: int = 0, precision: str = "standard") -> None:
        self._settings = (device, threads, precision)
        self._runner = Turns(lambda: Session(device, threads, precision, None))

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, self._settings

    def __repr__(self) -> str:
        return f"<kpconv.Context on {self.device.id}, {self.threads} threads>"

    def _info(self) -> Any:
        info = result(c.ContextInfo)
        self._runner.call(lib.kpconv_context_describe, info)
        return info.contents

    @property
    def device(self) -> DeviceInfo:
        return _device_info(self._info().device)

    @property
    def device_reason(self) -> str:
        """Why this device was chosen, as a phrase for people."""
        return decode(self._info().reason)

    @property
    def labelling_devices(self) -> list[DeviceInfo]:
        """The devices that `Model.segment` runs on."""
        info = self._info()
        return [_device_info(device) for device in info.labelling_devices.read()]

    @property
    def threads(self) -> int:
        return int(self._info().threads)


def runner_of(device: str | Context) -> Runner:
    if isinstance(device, str):
        return pool(device)
    return sole_runner_of(device)


def sole_runner_of(device: str | Context) -> Turns:
    """For an index or a reader, which stays with one context."""
    return (device if isinstance(device, Context) else Context(device))._runner


def selftest(device: str | Context = "auto") -> list[SelfTestResult]:
    """Runs every operator on a device, against known values and against the CPU."""
    checks = result(c.Checks)
    runner_of(device).call(lib.kpconv_selftest, checks)
    return [
        SelfTestResult(decode(it.name), bool(it.passed), decode(it.detail)) for it in checks.contents.read()
    ]
