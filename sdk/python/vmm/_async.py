"""The same calls for asyncio. Each has a thread for as long as it takes, and can be cancelled."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._files import Files
from ._jobs import await_for
from ._options import WithOptions
from ._process import Output, Process, Result
from ._sandbox import Sandbox

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def _awaitable(
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        return await await_for(lambda: method(self.sync, *arguments, **options))

    return call


class AsyncFiles:
    def __init__(self, sync: Files) -> None:
        self.sync = sync

    read = _awaitable(Files.read)
    read_text = _awaitable(Files.read_text)
    write = _awaitable(Files.write)
    stat = _awaitable(Files.stat)
    exists = _awaitable(Files.exists)
    list = _awaitable(Files.list)
    mkdir = _awaitable(Files.mkdir)
    move = _awaitable(Files.move)
    remove = _awaitable(Files.remove)


class AsyncProcess:
    """A `Process` for `async with` and `async for`."""

    def __init__(self, sync: Process) -> None:
        self.sync = sync

    async def __aenter__(self) -> AsyncProcess:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[Output]:
        while output := await self.read():
            yield output

    async def read(self) -> Output | None:
        return await await_for(self.sync.read)

    async def wait(self, *, check: bool = False) -> Result:
        return await await_for(lambda: self.sync.wait(check=check))

    async def close(self) -> None:
        await await_for(self.sync.close)

    write = _awaitable(Process.write)
    close_stdin = _awaitable(Process.close_stdin)
    kill = _awaitable(Process.kill)
    send_signal = _awaitable(Process.send_signal)


def _starting(
    method: Callable[Concatenate[Sandbox, P], Process],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, AsyncProcess]]:
    @functools.wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> AsyncProcess:
        return AsyncProcess(
            await await_for(lambda: method(self.sync, *arguments, **options), Process.close)
        )

    return call


class AsyncSandbox(WithOptions):
    """It takes the options of `Sandbox`, and is made by `async with` or by `await`."""

    sync: Sandbox

    def _configure(self, options: dict[str, Any]) -> None:
        self._make: Callable[[], Sandbox] = lambda: Sandbox(**options)

    @classmethod
    def _of(cls, make: Callable[[], Sandbox]) -> AsyncSandbox:
        box = cls()
        box._make = make
        return box

    @classmethod
    def open(cls, name: str) -> AsyncSandbox:
        return cls._of(lambda: Sandbox.open(name))

    def fork(self, name: str | None = None, *, keep: bool = False) -> AsyncSandbox:
        return self._of(lambda: self.sync.fork(name, keep=keep))

    async def __aenter__(self) -> AsyncSandbox:
        if not hasattr(self, "sync"):
            self.sync = await await_for(self._make, Sandbox.close)
        return self

    async def __aexit__(self, *_: object) -> None:
        await await_for(self.sync.close)

    def __await__(self) -> Generator[Any, None, AsyncSandbox]:
        return self.__aenter__().__await__()

    @property
    def name(self) -> str:
        return self.sync.name

    @property
    def files(self) -> AsyncFiles:
        return AsyncFiles(self.sync.files)

    start = _starting(Sandbox.start)
    run = _awaitable(Sandbox.run)
    close = _awaitable(Sandbox.close)
    remove = _awaitable(Sandbox.remove)
    copy_in = _awaitable(Sandbox.copy_in)
    copy_out = _awaitable(Sandbox.copy_out)
    snapshot = _awaitable(Sandbox.snapshot)
    sleep = _awaitable(Sandbox.sleep)
    set_network = _awaitable(Sandbox.set_network)
    diff = _awaitable(Sandbox.diff)
    patch = _awaitable(Sandbox.patch)
    audit = _awaitable(Sandbox.audit)
    verify = _awaitable(Sandbox.verify)
    report = _awaitable(Sandbox.report)
