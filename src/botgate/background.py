"""Work off the request path, in a way that survives `fork`.

Threads die in a fork and held locks stay held, so whatever owns either registers here
and starts afresh in the child.
"""

import asyncio
import gc
import os
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from botgate.notices import logger

if TYPE_CHECKING:
    from anyio import CapacityLimiter
    from anyio.lowlevel import RunVar

T = TypeVar("T")

TICK_SECONDS = 0.5
_MAX_THREADS = 16
_SETTLE_SECONDS = 0.1


class ForkAware(Protocol):
    def start_afresh(self) -> None: ...


_fork_aware: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def afresh_now_and_after_fork(owner: ForkAware) -> None:
    owner.start_afresh()
    _fork_aware.add(owner)


def _after_fork() -> None:
    for owner in list(_fork_aware):
        owner.start_afresh()


os.register_at_fork(after_in_child=_after_fork)


def collect_garbage_rarely() -> None:
    """For a process that is botgate's own: it makes many short-lived objects and few cycles."""
    gc.freeze()
    gc.set_threshold(50_000)


def guarded(job: Callable[[], object]) -> None:
    try:
        job()
    except Exception:
        logger.exception("botgate: a background job failed")


def spawn(job: Callable[[], object]) -> None:
    threading.Thread(target=guarded, args=(job,), name="botgate", daemon=True).start()


_tasks: set[asyncio.Future[None]] = set()  # asyncio holds its tasks weakly


def spawn_task(job: Callable[[], Awaitable[None]]) -> None:
    """Run a job on this thread's event loop, asyncio's or trio's, beyond the current request."""
    if on_asyncio():
        task = asyncio.ensure_future(job())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
    else:
        import trio

        trio.lowlevel.spawn_system_task(job)


@cache
def _thread_limiters() -> "RunVar[CapacityLimiter]":
    from anyio.lowlevel import RunVar

    return RunVar("botgate threads")


async def in_thread(function: Callable[[Any], T], argument: object) -> T:
    """Not in anyio's default pool, which the app's own sync routes may have filled."""
    from anyio import CapacityLimiter, to_thread

    limiter = _thread_limiters().get(None)
    if limiter is None:
        _thread_limiters().set(limiter := CapacityLimiter(_MAX_THREADS))
    return await to_thread.run_sync(function, argument, limiter=limiter)


def on_asyncio() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends. It lets sync and async callers share one body."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("a blocking caller's coroutine tried to suspend")


class Ticker:
    """Runs jobs twice a second, from `start` until the ticker is dropped."""

    def __init__(self, *jobs: Callable[[], object]) -> None:
        self._jobs = jobs
        afresh_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self.running = False
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            if self.running:
                return
            # A worker may have been forked long ago: catch up before its first verdict.
            self._tick()
            self.running = True
            tick = weakref.WeakMethod(self._tick)
            spawn(lambda: _tick_while_alive(tick))

    def _tick(self) -> None:
        for job in self._jobs:
            guarded(job)


def _tick_while_alive(tick: Callable[[], Callable[[], None] | None]) -> None:
    while True:
        time.sleep(TICK_SECONDS)
        if (job := tick()) is None:
            return
        job()
        del job  # or the sleeping thread would keep the gate alive


class WatchedFile:
    """Tells when a file has changed, also by a rename or a swapped symbolic link."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: tuple[int, int, int] | None = None

    def read(self, limit: int) -> bytes:
        with self.path.open("rb") as file:
            self._seen = _signature(os.fstat(file.fileno()))
            return file.read(limit)

    def changed(self, *, settled: bool = True) -> bool:
        """With `settled`, not while it may be half written. Raises OSError if it is gone."""
        status = self.path.stat()
        if settled and abs(time.time() - status.st_mtime) < _SETTLE_SECONDS:
            return False
        return _signature(status) != self._seen


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_ctime_ns
