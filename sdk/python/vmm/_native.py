"""Finds libvmm and calls it."""

import ctypes
import functools
import logging
import math
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _structs
from ._errors import BY_CODE, Error, HostError, InvalidError
from ._options import COMMAND, CONFIG
from ._types import Member, Size, Text

SONAME = "libvmm.so.0"

# What libvmm's messages are to call things, by the vmm program's spelling. A command that has no
# method here keeps that spelling, since the program is installed with the library.
_NAMES = {
    **{f"--{one.flag}": one.keyword for one in CONFIG + COMMAND if one.flag and one.keyword},
    "--copy-limit": "limit",
    "--disk-only": "disk_only",
    "--exclude": "exclude",
    "--jail strict": "strict_jail",
    "--verbatim": "verbatim",
    "after --": "as the first argument",
    "vmm logs": "Sandbox.audit",
    "vmm rm": "Sandbox.remove",
    "vmm snapshot rm": "remove_snapshot",
}


def _places() -> list[str]:
    if chosen := os.environ.get("VMM_LIBRARY"):
        return [chosen]
    program = shutil.which("vmm")
    beside = (".", "../lib", "../lib/x86_64-linux-gnu", "../lib64") if program else ()
    found = [Path(program or "").resolve().parent / folder / SONAME for folder in beside]
    return [*(str(path) for path in found if path.exists()), SONAME]


@functools.cache
def _names() -> Any:
    """libvmm does not copy the list, so the cache keeps it alive."""
    return pairs(_NAMES)


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(_places()[0])
    except OSError as error:
        raise HostError(
            f"cannot load libvmm ({error}); install vmm, or set VMM_LIBRARY to its {SONAME}"
        ) from None
    if not hasattr(loaded, "vmm_set_names"):
        raise HostError("the libvmm that is installed is older than this package")
    loaded.vmm_set_names(_names())
    return loaded


def call(function: str, *arguments: object) -> None:
    """Calls a function whose last parameter is a struct vmm_error, and raises if it fails."""
    error = _structs.Error()
    if getattr(library(), function)(*arguments, ctypes.byref(error)) < 0:
        raise BY_CODE.get(error.code, Error)(error.message.decode(errors="replace"))


def _log_warning(_context: int, message: bytes) -> None:
    logging.getLogger("vmm").warning("%s", message.decode(errors="replace"))


warn = _structs.WarnFunction(_log_warning)


def text(value: Text | None) -> bytes | None:
    encoded = None if value is None else os.fsencode(value)
    if encoded and b"\0" in encoded:
        raise InvalidError(f"{value!r:.80} has a NUL in it")
    return encoded


def texts(values: Iterable[Text] | None) -> Any:
    """One string stands for a list of itself, and not of its letters."""
    if values is None:
        return None
    items = [text(value) for value in ([values] if isinstance(values, str) else values)]
    if None in items:  # libvmm would take it for the end of the list.
        raise InvalidError(f"item {items.index(None)} of a list is None, and must be a string")
    return (ctypes.c_char_p * (len(items) + 1))(*items)


def pairs(mapping: Mapping[str, str] | None) -> Any:
    for key, value in (mapping or {}).items():
        if not key or "=" in key:
            raise InvalidError(f"the key {key!r:.80} is empty, or has a =")
        if value is None:
            raise InvalidError(f"the value of {key!r:.80} is None; give a string, or leave it out")
    return texts(f"{key}={value}" for key, value in mapping.items()) if mapping else None


def count(name: str, value: float | None) -> int:
    """Refuses 0, which libvmm would take as a request for the default."""
    if value is not None and (isinstance(value, str) or not 0 < value < 2**63):
        raise InvalidError(f"{name} must be a number above 0, and {value!r} is not")
    return math.ceil(value or 0)


def milliseconds(name: str, seconds: float | None) -> int:
    return count(name, seconds) and count(name, (seconds or 0) * 1000)


def size(name: str, value: Size | None) -> int:
    if not isinstance(value, str):
        return count(name, value)
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?b?|b)", value, re.IGNORECASE)
    if not found:
        raise InvalidError(f"{name} is a number of bytes or a size such as '512M', not {value!r}")
    return count(name, float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()))


def _convert(member: Member, value: Any) -> Any:
    if member.is_limit and value == "none":
        return _structs.UNLIMITED
    if member.kind == "cpus":
        return count(member.keyword, value) and count(member.keyword, round(value * 100))
    if number := {"count": count, "bytes": size, "seconds": milliseconds}.get(member.kind):
        return number(member.keyword, value)
    others: dict[str, Any] = {"text": text, "texts": texts, "pairs": pairs, "flag": bool}
    return others[member.kind](value)


def convert(members: list[Member], options: Mapping[str, Any]) -> dict[str, Any]:
    """Turns the arguments of `Sandbox()` into the values of one struct's members."""
    return {one.name: _convert(one, options[one.keyword]) for one in members if one.keyword}
