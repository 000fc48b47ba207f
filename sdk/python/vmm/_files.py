"""Files in a guest. These need no program there."""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import dataclasses
import enum
import os
import stat
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from . import _jobs, _native, _structs
from ._errors import ExistsError, InvalidError, NoFileError
from ._types import Size, Text

if TYPE_CHECKING:
    from ._sandbox import Sandbox

CHUNK_BYTES = 262144
MAX_LISTED = 1_000_000


class _Action(enum.IntEnum):
    READ, WRITE, STAT, LIST, MAKE_DIRECTORY, MOVE, REMOVE = range(7)


@dataclasses.dataclass(frozen=True)
class FileInfo:
    """A file as the guest describes it. A symbolic link is not followed, and has a `link`."""

    path: str
    size: int
    mode: int
    owner: str
    group: str
    modified_at: float
    link: str | None

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)


def _entries(file: ctypes.c_void_p) -> Iterator[FileInfo]:
    while True:
        found = ctypes.POINTER(_structs.FileInfo)()
        _native.call("vmm_file_next", file, ctypes.byref(found))
        if not found:
            return
        info = found.contents
        yield FileInfo(
            os.fsdecode(info.path),
            info.size_bytes,
            info.mode,
            os.fsdecode(info.owner),
            os.fsdecode(info.group),
            info.modified_at_ms / 1000,
            os.fsdecode(info.link) or None,
        )


class Files:
    """`Sandbox.files`. A relative path is from the commands' directory, and `user` is theirs."""

    def __init__(self, handle: ctypes.c_void_p, owner: Sandbox) -> None:
        self._handle, self._owner = handle, owner  # The owner keeps the handle alive.

    @contextlib.contextmanager
    def _open(
        self, action: _Action, path: Text, user: str | None, **more: object
    ) -> Iterator[ctypes.c_void_p]:
        file = ctypes.c_void_p()
        options = _structs.FileOptions(
            action=action,
            path=_native.text(path),
            user=_native.text(user),
            cancel_socket=_jobs.cancel_socket(),
            **more,
        )
        try:
            _native.call("vmm_file_open", self._handle, ctypes.byref(options), ctypes.byref(file))
            yield file
        finally:
            _native.library().vmm_file_close(file)

    def _ask(
        self, action: _Action, path: Text, user: str | None, **more: object
    ) -> builtins.list[FileInfo]:
        def work() -> builtins.list[FileInfo]:
            found = []
            with self._open(action, path, user, **more) as file:
                for info in _entries(file):
                    found.append(info)
                    if len(found) > MAX_LISTED:
                        raise InvalidError(f"a list has at most {MAX_LISTED} files")
            return found

        return _jobs.wait_for(work)

    def read(self, path: Text, *, user: str | None = None, limit: Size = "1G") -> bytes:
        """A file past the limit is an error. `Sandbox.copy_out` takes any size."""
        most, size = _native.size("limit", limit), ctypes.c_size_t()

        def work() -> bytes:
            data, buffer = bytearray(), ctypes.create_string_buffer(CHUNK_BYTES)
            with self._open(_Action.READ, path, user) as file:
                while len(data) <= most:
                    capacity = ctypes.c_size_t(CHUNK_BYTES)
                    _native.call("vmm_file_read", file, buffer, capacity, ctypes.byref(size))
                    if not size.value:
                        return bytes(data)
                    data += memoryview(buffer)[: size.value]
            raise InvalidError(f"{path!r} is larger than the limit of {most} bytes")

        return _jobs.wait_for(work)

    def read_text(self, path: Text, *, user: str | None = None, limit: Size = "1G") -> str:
        return self.read(path, user=user, limit=limit).decode(errors="replace")

    def write(
        self, path: Text, data: bytes | str | Iterable[bytes], *, user: str | None = None
    ) -> FileInfo:
        """Makes the parent directories too. If it fails or is interrupted, nothing changes."""
        whole = data.encode() if isinstance(data, str) else data
        pieces = [whole] if isinstance(whole, bytes | bytearray | memoryview) else whole

        def work() -> FileInfo:
            with self._open(_Action.WRITE, path, user) as file:
                for piece in map(bytes, map(memoryview, pieces)):
                    _native.call("vmm_file_write", file, piece, ctypes.c_size_t(len(piece)))
                entries = _entries(file)
                info = next(entries)
                next(entries, None)
                return info

        return _jobs.wait_for(work)

    def stat(self, path: Text, *, user: str | None = None) -> FileInfo:
        return self._ask(_Action.STAT, path, user)[0]

    def exists(self, path: Text, *, user: str | None = None) -> bool:
        try:
            return bool(self.stat(path, user=user))
        except NoFileError:
            return False

    def list(
        self, path: Text = ".", *, depth: int = 1, user: str | None = None
    ) -> builtins.list[FileInfo]:
        return self._ask(_Action.LIST, path, user, depth=_native.count("depth", depth))[1:]

    def mkdir(self, path: Text, *, user: str | None = None) -> None:
        """Makes a directory and its parents, as `mkdir -p` does."""
        with contextlib.suppress(ExistsError):
            self._ask(_Action.MAKE_DIRECTORY, path, user)

    def move(self, path: Text, destination: Text, *, user: str | None = None) -> FileInfo:
        return self._ask(_Action.MOVE, path, user, destination=_native.text(destination))[0]

    def remove(self, path: Text, *, user: str | None = None) -> None:
        """Removes a file or a tree, as `rm -rf` does."""
        self._ask(_Action.REMOVE, path, user)
