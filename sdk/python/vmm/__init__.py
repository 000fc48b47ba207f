"""Runs commands that you do not trust in jailed KVM microVMs.

with vmm.Sandbox(image="python:3.12") as box:
    print(box.run(["python", "-c", "print(6 * 7)"]).stdout)
"""

from ._async import AsyncFiles, AsyncProcess, AsyncSandbox
from ._errors import (
    CommandError,
    CommandTimeoutError,
    DeniedError,
    Error,
    ExistsError,
    GuestError,
    HostError,
    InternalError,
    InvalidError,
    NoFileError,
    NoRoomError,
    NotFoundError,
    StateError,
    TimeLimitError,
)
from ._evidence import Change, Verdict
from ._files import FileInfo, Files
from ._process import Output, Process, Result
from ._sandbox import Sandbox, remove_snapshot

__all__ = [
    "AsyncFiles",
    "AsyncProcess",
    "AsyncSandbox",
    "Change",
    "CommandError",
    "CommandTimeoutError",
    "DeniedError",
    "Error",
    "ExistsError",
    "FileInfo",
    "Files",
    "GuestError",
    "HostError",
    "InternalError",
    "InvalidError",
    "NoFileError",
    "NoRoomError",
    "NotFoundError",
    "Output",
    "Process",
    "Result",
    "Sandbox",
    "StateError",
    "TimeLimitError",
    "Verdict",
    "remove_snapshot",
]
