"""An exception for each of libvmm's kinds of error, and two for commands."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._process import Result


class Error(Exception):
    """The base of all our exceptions. Its message is one line, and safe to print."""


class InvalidError(Error, ValueError):
    """An option is wrong, or a file that one names."""


class HostError(Error):
    """This host lacks something, or has run out of it."""


class GuestError(Error):
    """The guest crashed, ended early or broke the protocol."""


class InternalError(Error):
    """One of vmm's own processes died, or does not answer."""


class NotFoundError(Error):
    """No sandbox, image or snapshot has that name."""


class ExistsError(Error):
    """The name is taken."""


class StateError(Error):
    """The sandbox does not run, or is at a limit."""


class TimeLimitError(Error, TimeoutError):
    """Something has passed its time limit."""


class NoFileError(Error, FileNotFoundError):
    """The guest has no such file."""


class DeniedError(Error, PermissionError):
    """The user may not do that to the guest's file."""


class NoRoomError(Error):
    """The guest's disk is full."""


class CommandError(Error):
    """A command has ended with a status other than 0."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        why = self.result.reason or self.result.stderr.strip()[-200:]
        return f"the command has ended with status {self.result.status}" + (
            f": {why!r}" if why else ""
        )


class CommandTimeoutError(CommandError, TimeLimitError):
    """A command was killed at its timeout. The result has its output so far."""


BY_CODE: dict[int, type[Error]] = {
    1: InvalidError,
    2: HostError,
    3: GuestError,
    4: InternalError,
    5: NotFoundError,
    6: ExistsError,
    7: StateError,
    8: TimeLimitError,
    11: NoFileError,
    12: DeniedError,
    13: NoRoomError,
}
