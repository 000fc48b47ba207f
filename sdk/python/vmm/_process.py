"""A running command, its output and its result."""

from __future__ import annotations

import codecs
import ctypes
import dataclasses
import os
import select
import signal
import threading
import weakref
from collections.abc import Iterator
from typing import Literal

from . import _jobs, _native, _structs
from ._errors import CommandError, CommandTimeoutError, StateError

CHUNK_BYTES = 65536

Stream = Literal["stdout", "stderr"]


@dataclasses.dataclass(frozen=True)
class Output:
    """A piece of a stream. `text` holds whole characters, even if `data` ends inside one."""

    stream: Stream
    data: bytes
    text: str


@dataclasses.dataclass(frozen=True)
class Result:
    """The status is the command's, 128 + N after signal N, or 126 or 127 if it could not run."""

    status: int
    stdout_bytes: bytes
    stderr_bytes: bytes
    reason: str
    """Why the status is not the command's own, or empty."""

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


def _free(task: ctypes.c_void_p, descriptors: dict[int, int]) -> None:
    _native.library().vmm_task_free(task)
    while descriptors:
        os.close(descriptors.popitem()[1])


class Process:
    """
    A command that `Sandbox.start` has started. Iterate over it for its output, and then `wait`.
    Closing it, or leaving its `with`, kills the command. Any thread may make any call.
    """

    def __init__(
        self, sandbox: ctypes.c_void_p, command: _structs.Command, input: bytes, keeps_input: bool
    ) -> None:
        self._task = ctypes.c_void_p()
        self._streams: dict[int, int] = {}
        self._free = weakref.finalize(self, _free, self._task, self._streams)
        self._free.atexit = False  # A daemon thread may still be using it.
        self._reading, self._writing, self._using = (threading.RLock() for _ in range(3))
        self._unsent, self._keeps_input = memoryview(input), keeps_input
        self._decoders = {n: codecs.getincrementaldecoder("utf-8")("replace") for n in (1, 2)}
        self._ending: tuple[int, str, bool] | None = None
        _native.call("vmm_exec", sandbox, ctypes.byref(command), ctypes.byref(self._task))
        for number in range(3):
            self._streams[number] = _native.library().vmm_task_take_stream(self._task, number)
        os.set_blocking(self._streams[0], False)
        self._send_some()

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)

    @staticmethod
    def _poll(wanted: dict[int, int]) -> set[int]:
        poller, cancel = select.poll(), _jobs.cancel_socket()
        for fd, events in {**wanted, **({cancel: select.POLLRDHUP} if cancel else {})}.items():
            poller.register(fd, events)
        ready = {fd for fd, _ in poller.poll()}
        if cancel and cancel in ready:
            raise StateError("the call was cancelled")
        return ready

    def _end_stream(self, number: int) -> None:
        if number in self._streams:
            os.close(self._streams.pop(number))

    def _send_some(self) -> None:
        with self._writing:
            try:
                while self._unsent and 0 in self._streams:
                    self._unsent = self._unsent[os.write(self._streams[0], self._unsent) :]
            except BlockingIOError:
                return
            except BrokenPipeError:
                self._keeps_input = False
            self._unsent = memoryview(b"")
            if not self._keeps_input:
                self._end_stream(0)

    def read(self) -> Output | None:
        """Waits for the next piece of output. Returns None once both streams have ended."""
        with self._reading:
            while outputs := {self._streams[n]: n for n in (1, 2) if n in self._streams}:
                wanted = dict.fromkeys(outputs, select.POLLIN)
                if self._unsent and (fd := self._streams.get(0)) is not None:
                    wanted[fd] = select.POLLOUT
                ready = self._poll(wanted)
                if ready - outputs.keys():
                    self._send_some()
                for fd in ready & outputs.keys():
                    number, data = outputs[fd], os.read(fd, CHUNK_BYTES)
                    text = self._decoders[number].decode(data, final=not data)
                    if not data:
                        self._end_stream(number)
                    if data or text:
                        return Output("stdout" if number == 1 else "stderr", data, text)
            return None

    def write(self, data: bytes | str) -> None:
        """
        Sends input to a command that has `stdin=True`. It returns once the data has been taken, so
        a command that writes as much as it reads needs another thread to read its output.
        """
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        with self._writing:
            if 0 not in self._streams or not self._keeps_input:
                raise StateError("the command's input is closed; start it with stdin=True")
            while self._unsent or rest:
                if not self._unsent:
                    self._unsent, rest = rest, rest[:0]
                self._poll({self._streams[0]: select.POLLOUT})
                self._send_some()
                if 0 not in self._streams:
                    raise StateError("the command takes no more input")

    def close_stdin(self) -> None:
        with self._writing:
            self._keeps_input = False
            self._send_some()

    def _control(self, function: str, *arguments: int) -> None:
        with self._using:
            if self._free.alive:
                getattr(_native.library(), function)(self._task, *arguments)

    def kill(self) -> None:
        """Ends all of its processes."""
        self._control("vmm_task_kill")

    def send_signal(self, number: int = signal.SIGTERM) -> None:
        self._control("vmm_task_signal", int(number))

    def _await_end(self) -> tuple[int, str, bool]:
        result = _structs.Result()
        if not self._free.alive:
            raise StateError("the command has been closed")
        self._poll({_native.library().vmm_task_fd(self._task): select.POLLIN})
        _native.call("vmm_task_wait", self._task, ctypes.byref(result))
        return result.status, result.reason.decode(errors="replace"), result.timed_out

    def wait(self, *, check: bool = False) -> Result:
        """
        The result has the output that has not been read. A timeout raises CommandTimeoutError,
        and with `check` any status but 0 raises CommandError.
        """
        outputs = {"stdout": bytearray(), "stderr": bytearray()}
        with self._reading:
            for output in self:
                outputs[output.stream] += output.data
            status, reason, has_timed_out = self._ending = self._ending or self._await_end()
        result = Result(status, bytes(outputs["stdout"]), bytes(outputs["stderr"]), reason)
        if has_timed_out:
            raise CommandTimeoutError(result)
        if check and status:
            raise CommandError(result)
        return result

    def close(self) -> None:
        if not self._ending:
            self.kill()
        with self._reading, self._writing, self._using:
            self._free()
