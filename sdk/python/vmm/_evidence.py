"""Reads a sandbox's diff, its audit log and its report."""

import ctypes
import dataclasses
import json
import os
from collections.abc import Callable, Iterable
from typing import Any, Literal

from . import _native, _structs
from ._errors import InvalidError

PATCH, JSON = 2, 3
MAX_DIFF_BYTES = 1 << 30


@dataclasses.dataclass(frozen=True)
class Change:
    """`details` is the change as `vmm diff --json` has it."""

    kind: Literal["added", "modified", "deleted"]
    path: str
    details: dict[str, Any] = dataclasses.field(repr=False, compare=False, default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A log is unfinished for as long as its sandbox exists."""

    state: Literal["finished", "unfinished", "altered"]
    records: int
    head: str
    reason: str


def capture(write: Callable[[int], None]) -> bytes:
    with open(os.memfd_create("vmm"), "rb") as file:
        write(file.fileno())
        file.seek(0)
        return file.read()


def diff(
    handle: ctypes.c_void_p,
    format: int,
    since: str | None,
    paths: Iterable[str] | None,
    exclude: Iterable[str] | None,
    verbatim: bool = False,
) -> bytes:
    options = _structs.Diff(
        since=_native.text(since),
        paths=_native.texts(paths),
        exclude=_native.texts(exclude),
        format=format,
        limit_bytes=MAX_DIFF_BYTES,
        verbatim=verbatim,
    )
    return capture(lambda fd: _native.call("vmm_diff", handle, ctypes.byref(options), fd))


def changes(text: bytes) -> list[Change]:
    """Parses a JSON diff. As `vmm diff` does, it leaves out what the agent has written."""
    document = json.loads(text)
    if not document["filesystem"]:
        raise InvalidError("the root is not read as ext4, so a diff knows none of its paths")
    found = document["changes"]
    return [Change(one["change"], one["path"], one) for one in found if not one.get("ours")]


def log(name: str) -> list[bytes]:
    lines: list[bytes] = []

    def keep(_context: int, line: bytes) -> bool:
        lines.append(line)
        return True

    _native.call("vmm_logs", _native.text(name), 0, _structs.EventFunction(keep), None)
    return lines


def verify(lines: list[bytes]) -> Verdict:
    audit = _structs.Audit()
    with open(os.memfd_create("vmm"), "w+b") as file:
        file.writelines(line + b"\n" for line in lines)
        file.seek(0)
        _native.call("vmm_audit_verify", file.fileno(), None, None, ctypes.byref(audit))
    states: tuple[Any, ...] = ("finished", "unfinished", "altered")
    return Verdict(states[audit.verdict], audit.records, audit.head.decode(), audit.reason.decode())
