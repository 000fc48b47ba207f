"""Looks at processes from outside. They go on meanwhile, so what was listed may have gone."""

import contextlib
import os
import signal
from pathlib import Path

from harness import wait_until


def survivors(paths, look):
    """What LOOK makes of each of these entries of /proc that is still there."""
    found = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found.append(look(path))
    return found


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def threads_of(pid):
    """The status of each."""
    return survivors(os.listdir(f"/proc/{pid}/task"), status_of)


def descriptors_of(pid, look=os.readlink):
    return survivors(Path(f"/proc/{pid}/fd").iterdir(), look)


def children(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(path.parent.name))
    return found


def child_named(pid, program):
    """Its id, or None."""
    names = survivors(children(pid), lambda child: (status_of(child)["Name"][0], child))
    return dict(names).get(program)


def family(process):
    """The ids of the caller, its supervisor, its monitor and its session."""
    (supervisor,) = children(process.pid)
    monitor, session = (child_named(supervisor, name) for name in ("vmm-monitor", "vmm-session"))
    assert set(children(supervisor)) == {monitor, session}
    return {"caller": process.pid, "supervisor": supervisor, "monitor": monitor,
            "session": session}


def memory_of(pid):
    """All that it can write to."""
    parts = []
    with stopped(pid), open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                parts.append(os.pread(memory.fileno(), end - start, start))
    return b"".join(parts)


@contextlib.contextmanager
def stopped(pid):
    """The process does nothing meanwhile, so a test need not race with it."""
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: status_of(pid)["State"][0] == "T")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
