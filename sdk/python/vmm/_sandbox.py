from __future__ import annotations

import contextlib
import ctypes
import json
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _evidence, _jobs, _native, _structs
from ._errors import NotFoundError
from ._evidence import Change, Verdict
from ._files import Files
from ._native import call, milliseconds, pairs, size, text, texts
from ._options import COMMAND, CONFIG, WithOptions
from ._process import Process, Result
from ._types import Size, Text

Command = str | Sequence[Text]


class _Default(str):
    """A default that can be told from the same value given by a caller."""


_MAX_OUTPUT = _Default("256M")


def _new_name() -> str:
    return f"py-{os.urandom(5).hex()}"


def _release(handle: ctypes.c_void_p, tether: ctypes.c_int) -> None:
    _native.library().vmm_close(handle)
    if tether.value >= 0:
        os.close(tether.value)


def remove_snapshot(name: str) -> None:
    """Removes a snapshot. Sandboxes that were made from it lose nothing."""
    call("vmm_snapshot_remove", text(name))


class Sandbox(WithOptions):
    """
    A running guest. It is removed at the end of its `with`, and also if this object is dropped or
    the process ends in any way, unless it is to be kept. Threads may share it.

    Give one of `image`, `rootfs`, `snapshot` and `pool`. The other options are as for `vmm create`.
    Sizes are bytes or texts such as "2G", and times are seconds. A limit also accepts "none".
    `cloud_init` is the text itself, and `ceiling` and `host_environment` are as in vmm.h.
    """

    name: str
    _has_max_output = False

    def _configure(self, options: dict[str, Any]) -> None:
        name = _new_name() if options["name"] is None else os.fsdecode(options["name"])
        self._begin(name, is_owned=not options["keep"])
        self._has_max_output = options["max_output"] is not None
        options = {**options, "name": name}
        config = _structs.Config(warn=_native.warn, **_native.convert(CONFIG, options))
        defaults = _structs.Command(**_native.convert(COMMAND, options))

        def create() -> Sandbox:
            call("vmm_create", *map(ctypes.byref, (config, defaults, self._handle)))
            return self._tether_if_owned()

        _jobs.wait_for(create, Sandbox.remove)

    def _begin(self, name: str, is_owned: bool) -> None:
        self.name, self._is_owned = name, is_owned
        self._handle, self._tether = ctypes.c_void_p(), ctypes.c_int(-1)
        # The handle is freed only with this object, as another thread may be in a call at close().
        weakref.finalize(self, _release, self._handle, self._tether).atexit = False

    def _tether_if_owned(self) -> Sandbox:
        if self._is_owned:
            call("vmm_tether", self._handle, ctypes.byref(self._tether))
        return self

    @classmethod
    def _open(cls, name: str, is_owned: bool) -> Sandbox:
        box = cls.__new__(cls)
        box._begin(name, is_owned)
        call("vmm_open", text(name), _native.warn, None, ctypes.byref(box._handle))
        return box._tether_if_owned()

    @classmethod
    def open(cls, name: str) -> Sandbox:
        """Opens a sandbox that exists. Closing this object does not remove it."""
        return cls._open(name, is_owned=False)

    def __repr__(self) -> str:
        return f"<vmm.Sandbox {self.name}>"

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes it, unless it is to be kept."""
        if self._is_owned:
            self.remove()

    def remove(self) -> None:
        """Removes all of it but its log. It is no error if it has gone already."""
        with contextlib.suppress(NotFoundError):
            call("vmm_remove", self._handle, 0)

    def start(
        self,
        command: Command,
        *,
        input: bytes | str = b"",
        stdin: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: Text | None = None,
        user: str | None = None,
        timeout: float | None = None,
        max_output: Size | None = None,
    ) -> Process:
        """Starts a command. A string is run by `sh -c`. `stdin` allows `Process.write`."""
        options = _structs.Command(
            arguments=texts(["/bin/sh", "-c", command] if isinstance(command, str) else command),
            environment=pairs(env),
            directory=text(cwd),
            user=text(user),
            timeout_ms=milliseconds("timeout", timeout),
            output_bytes=size("max_output", max_output),
        )
        data = input.encode() if isinstance(input, str) else input
        return Process(self._handle, options, data, stdin)

    def run(
        self,
        command: Command,
        *,
        input: bytes | str = b"",
        env: Mapping[str, str] | None = None,
        cwd: Text | None = None,
        user: str | None = None,
        timeout: float | None = None,
        max_output: Size | None = _MAX_OUTPUT,
        check: bool = False,
    ) -> Result:
        """Does `start`, and then `Process.wait`. Past `max_output` the command is killed."""
        if max_output is _MAX_OUTPUT and self._has_max_output:
            max_output = None  # The sandbox's own limit holds.
        with self.start(
            command,
            input=input,
            env=env,
            cwd=cwd,
            user=user,
            timeout=timeout,
            max_output=max_output,
        ) as process:
            return process.wait(check=check)

    @property
    def files(self) -> Files:
        return Files(self._handle, self)

    def _copy(self, function: str, source: Text, destination: Text, **more: object) -> None:
        copy = _structs.Copy(source=text(source), destination=text(destination), **more)
        _jobs.wait_for(lambda: call(function, self._handle, ctypes.byref(copy)))

    def copy_in(
        self,
        source: Text,
        destination: Text,
        *,
        user: str | None = None,
        exclude: Iterable[str] | None = None,
    ) -> None:
        """Copies a file or a tree into the guest, as `vmm cp` does."""
        options = {"user": text(user), "exclude": texts(exclude), "make_parents": True}
        self._copy("vmm_copy_in", source, destination, **options)

    def copy_out(
        self,
        source: Text,
        destination: Text,
        *,
        limit: Size | None = None,
        exclude: Iterable[str] | None = None,
        verbatim: bool = False,
    ) -> None:
        """Only `verbatim` brings out Git's control files, and links that lead out of the copy."""
        options = {"limit_bytes": size("limit", limit), "exclude": texts(exclude)}
        self._copy("vmm_copy_out", source, destination, verbatim=verbatim, **options)

    def fork(self, name: str | None = None, *, keep: bool = False) -> Sandbox:
        """Makes a clone, with this sandbox's processes, files, limits and rules."""
        child = _new_name() if name is None else name

        def work() -> Sandbox:
            call("vmm_fork", self._handle, texts(child), None, None)
            box = Sandbox._open(child, is_owned=not keep)
            box._has_max_output = self._has_max_output
            return box

        return _jobs.wait_for(work, Sandbox.remove)

    def snapshot(self, name: str, *, disk_only: bool = False) -> None:
        """Saves it for `Sandbox(snapshot=name)`. The snapshot is kept until `remove_snapshot`."""
        _jobs.wait_for(lambda: call("vmm_snapshot_create", self._handle, text(name), disk_only))

    def sleep(self) -> None:
        """Frees its memory. The next call that needs the guest wakes it."""
        _jobs.wait_for(lambda: call("vmm_sleep", self._handle))

    def set_network(self, allow: Iterable[str], deny: Iterable[str] = ()) -> None:
        """
        Replaces both lists, and ends the connections that they no longer allow.
        The hosts of secrets stay open, unless `allow` is empty.
        """
        denied = [deny] if isinstance(deny, str) else deny
        changes = _structs.Config(allow=texts(allow), deny=texts(["none", *denied]))
        _jobs.wait_for(lambda: call("vmm_update", self._handle, ctypes.byref(changes)))

    def diff(
        self,
        *,
        since: str | None = None,
        paths: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
    ) -> list[Change]:
        """Lists the changes since the start or a snapshot. The host reads them from the disk.

        One of `paths` that exists on neither side, or is on a volume, raises NoFileError.
        """
        return _evidence.changes(
            _jobs.wait_for(
                lambda: _evidence.diff(self._handle, _evidence.JSON, since, paths, exclude)
            )
        )

    def patch(
        self,
        *,
        since: str | None = None,
        paths: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        verbatim: bool = False,
    ) -> bytes:
        """Gives them for `git apply`. Only `verbatim` keeps Git's files and outward links."""
        return _jobs.wait_for(
            lambda: _evidence.diff(self._handle, _evidence.PATCH, since, paths, exclude, verbatim)
        )

    def audit(self) -> list[dict[str, Any]]:
        """Reads its log's records. This and the next two work after its removal too."""
        return [json.loads(line) for line in _jobs.wait_for(lambda: _evidence.log(self.name))]

    def verify(self) -> Verdict:
        """Checks the log's chain and signatures."""
        return _jobs.wait_for(lambda: _evidence.verify(_evidence.log(self.name)))

    def report(self) -> str:
        """Returns the log and the diff as one HTML page."""

        def write(fd: int) -> None:
            call("vmm_report", text(self.name), fd, _native.warn, None)

        return _jobs.wait_for(lambda: _evidence.capture(write)).decode()
