"""Jailed helpers that have newer_library.c preloaded."""

import os
import shutil
from pathlib import Path

# Each call's number on x86-64, and its first three arguments.
HARMLESS = {
    "getuid": "102,0,0,0", "geteuid": "107,0,0,0", "prctl": "157,3,0,0", "openat": "257,-100,0,0",
    "madvise": "28,0,0,4", "ioctl": "16,2,0x5401,0", "socket": "41,1,2,0",
    "clone": "56,0x10900,0,0", "unknown": "999,0,0,0"}
FORBIDDEN = {
    "execve": "59,0,0,0", "socket": "41,2,1,0", "clone": "56,17,0,0", "ptrace": "101,0,0,0",
    "mprotect": "10,0,0,7", "mmap": "9,0,0,7", "unshare": "272,0,0,0", "kill": "62,1,0,0"}


def with_newer_library(vmm, program, calls=(), tls_calls=()):
    """An environment in which PROGRAM makes these calls once it is sealed, and those for TLS."""
    if not Path("libexec").exists():
        shutil.copytree(vmm.home / "libexec", "libexec")
        os.symlink(vmm.kernel, "libexec/vmlinux")
    shutil.copy(vmm.helper("wrapper"), f"libexec/{program}")
    words = ["/usr/bin/env", f"CALLS={' '.join(calls)}", f"TLS_CALLS={' '.join(tls_calls)}",
             f"LD_PRELOAD={vmm.helper('newer_library.so')}", vmm.home / "libexec" / program]
    Path("libexec", f"{program}.words").write_text("".join(f"{word}\0" for word in words))
    return {"VMM_LIBEXEC": os.path.abspath("libexec")}
