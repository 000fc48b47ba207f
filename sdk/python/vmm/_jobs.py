"""
A call of libvmm cannot be interrupted, so a long one is made by a thread of its own. Whoever waits
for that may stop waiting, on Ctrl-C or a cancellation; what the call then makes is thrown away.
"""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")

_current = threading.local()


def cancel_socket() -> int:
    """Returns a socket that hangs up once nobody waits for this thread's job, or 0 for no job."""
    return getattr(_current, "cancel_socket", 0)


class _Job(Generic[T]):
    def __init__(self, work: Callable[[], T], discard: Callable[[T], object] | None) -> None:
        self.future: Future[T] = Future()
        self.future.set_running_or_notify_cancel()
        self._work, self._discard = work, discard
        self._ours, self._theirs = socket.socketpair()

    def start(self) -> None:
        threading.Thread(target=self._run, name="vmm", daemon=True).start()

    def _run(self) -> None:
        _current.cancel_socket = self._theirs.fileno()
        try:
            with self._theirs:
                result = self._work()
        except BaseException as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(result)

    def _throw_away(self, future: "Future[T]") -> None:
        if self._discard and not future.exception():
            self._discard(future.result())

    def leave(self, has_result: bool) -> None:
        self._ours.close()
        if not has_result:
            self.future.add_done_callback(self._throw_away)


def wait_for(work: Callable[[], T], discard: Callable[[T], object] | None = None) -> T:
    if threading.current_thread() is not threading.main_thread():
        return work()
    job, has_result = _Job(work, discard), False
    try:
        job.start()
        result, has_result = job.future.result(), True
        return result
    finally:
        job.leave(has_result)


async def await_for(work: Callable[[], T], discard: Callable[[T], object] | None = None) -> T:
    import asyncio  # It takes long to import, and a caller of this has done that already.

    job, has_result = _Job(work, discard), False
    try:
        job.start()
        result, has_result = await asyncio.wrap_future(job.future), True
        return result
    finally:
        job.leave(has_result)
