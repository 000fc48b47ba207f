"""The structs of vmm.h. libvmm treats a shorter one as an older release's."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

from ._options import COMMAND, CONFIG
from ._types import Member

UNLIMITED = 2**64 - 1

WarnFunction = CFUNCTYPE(None, c_void_p, c_char_p)
EventFunction = CFUNCTYPE(c_bool, c_void_p, c_char_p)

_TYPES: dict[str, Any] = {
    "text": c_char_p,
    "texts": POINTER(c_char_p),
    "pairs": POINTER(c_char_p),
    "number": c_uint64,
    "int": c_int,
    "bool": c_bool,
    "size": c_size_t,
    "pointer": c_void_p,
    "warn": WarnFunction,
}


def _members(declaration: str) -> list[tuple[str, Any]]:
    """Each line is a type, and the members that have it."""
    lines = [line.split() for line in declaration.strip().splitlines()]
    return [("size", c_size_t)] + [(name, _TYPES[kind]) for kind, *names in lines for name in names]


class Sized(Structure):
    def __init__(self, **members: object) -> None:
        super().__init__(size=sizeof(self), **members)


class Error(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 2044)]


def _options(members: list[Member]) -> list[tuple[str, Any]]:
    """Every kind of option that has no type of its own is a number."""
    return [("size", c_size_t)] + [(one.name, _TYPES.get(one.kind, c_uint64)) for one in members]


class Config(Sized):
    _fields_ = _options(CONFIG)


class Command(Sized):
    _fields_ = _options(COMMAND)


class Result(Sized):
    _fields_ = _members("""
        int status
        bool timed_out
        text reason console
        pointer timings
        size timing_count
        number oom_kills refused_forks
    """)


class Copy(Sized):
    _fields_ = _members("""
        text source destination user
        number limit_bytes timeout_ms make_parents
        texts exclude
        number verbatim
    """)


class FileOptions(Sized):
    _fields_ = _members("""
        number action
        text path destination user
        number offset depth timeout_ms cancel_socket
    """)


class FileInfo(Sized):
    _fields_ = _members("""
        text path owner group link
        number mode target_mode uid gid size_bytes modified_at_ms change
    """)


class Diff(Sized):
    _fields_ = _members("""
        text since until
        texts paths exclude
        number format
        text export_directory
        number limit_bytes timeout_ms jail
        warn warn
        pointer warn_context
        number verbatim
    """)


class Audit(Sized):
    _fields_ = _members("""
        int verdict
        number records first_bad
    """) + [("head", c_char * 72), ("reason", c_char * 512)]
