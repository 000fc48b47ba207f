"""Many sandboxes at once: what each costs while idle, and how long a crowd of clones takes."""

import contextlib
import itertools
import json
import re
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from contenders import Restore
from machines import pss_kib
from method import HUNG_S, MEMORY_MIB, Sample, compare, settle
from results import sheet
from snapshots import sandbox, vmm

CROWD, CLONES = 30, 32
IDLE_S = 10
SETTLING_S = 45  # until a guest's kernel has written back what its boot has changed
THREADS = {"vmm": "vmm's own threads", "vcpu": "the vCPU, by the guest's timers",
           "": "the kernel's workers for the ring and the VM"}


def count_wakeups(pids: list[int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for thread in (each for pid in pids for each in Path(f"/proc/{pid}/task").iterdir()):
        status = (thread / "status").read_text()
        kind = next(kind for mark, kind in THREADS.items() if status.startswith(f"Name:\t{mark}"))
        counts[kind] += sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status)))
    return counts


def show_idleness(rounds: int) -> None:
    """Each sandbox has booted for itself, and has run a command."""
    with contextlib.ExitStack() as ending:
        names = [f"box{number}" for number in range(CROWD)]
        for name in names:
            vmm("create", name, "--rootfs", "rootfs.ext4", "--memory", str(MEMORY_MIB))
            ending.callback(vmm, "rm", "-f", name)
            vmm("exec", name, "true")
        pids = [[info["supervisor_pid"], info["monitor_pid"]]
                for info in (json.loads(vmm("inspect", name)) for name in names)]
        time.sleep(SETTLING_S)
        sheet.add(f"PSS beside guest RAM, with {CROWD} sandboxes up (MiB)",
                  [pss_kib(supervisor) / 1024 for supervisor, _ in pids])
        counts = [list(map(count_wakeups, pids))]
        for _ in range(rounds):
            time.sleep(IDLE_S)
            counts.append(list(map(count_wakeups, pids)))
    wakeups = {kind: [float(new[kind] - old[kind]) for before, after in itertools.pairwise(counts)
                      for old, new in zip(before, after)] for kind in THREADS.values()}
    for kind, values in wakeups.items():
        sheet.add(f"Wake-ups in {IDLE_S} s of {kind}", values)
    sheet.add("The share of those spells in which vmm's own threads woke at all",
              [statistics.mean(map(bool, wakeups[THREADS["vmm"]]))])


@contextlib.contextmanager
def clone(names: Iterator[str]) -> Iterator[int]:
    name = next(names)
    vmm("create", name, "--from", "box")
    try:
        vmm("exec", name, "true")
        yield json.loads(vmm("inspect", name))["supervisor_pid"]
    finally:
        vmm("rm", "-f", name)


def compare_crowd(save: Callable[[], Restore], rounds: int) -> None:
    """Each clone has run a command. The sandbox that was saved is stopped, or it would take a share
    of the programs' pages."""
    title = f"An idle clone among {CROWD}, PSS with its guest (MiB)"

    def measure(restore: Restore) -> Sample:
        with contextlib.ExitStack() as ending:
            pids = [ending.enter_context(restore()) for _ in range(CROWD)]
            time.sleep(IDLE_S)
            kib = statistics.mean(pss_kib(pid, with_guest=True) for pid in pids)
        return {title: kib / 1024}

    ours, theirs = partial(clone, map("clone{}".format, itertools.count())), save()
    with sandbox("box"):
        vmm("stop", "box")
        columns = compare(partial(measure, ours), partial(measure, theirs), rounds)
    sheet.add(title, columns[title][0])  # for its own target


def time_clones(name: str, snapshot: str, count: int) -> Sample:
    """It waits on a pipe for each. To wait for a process with a timeout is to poll every 50 ms."""
    words = ["./vmm", "run", "--from", snapshot, "--", "true"]
    settle()
    with contextlib.ExitStack() as ending:
        began = time.monotonic()
        clones = [subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
                  for _ in range(count)]
        for clone in clones:
            ending.callback(clone.kill)
        for clone in clones:
            clone.communicate(timeout=HUNG_S)
        took_ms = 1000 * (time.monotonic() - began)
    if status := max((clone.returncode for clone in clones), key=abs):
        raise subprocess.CalledProcessError(status, words)
    return {name: took_ms}


def compare_clones(rounds: int) -> None:
    """A guest reports all its free memory to the balloon two seconds after its boot. If it was
    saved before that, each clone that lives so long does this for itself."""
    with sandbox("box"):
        time.sleep(IDLE_S)
        vmm("snapshot", "create", "box", "later")
        for snapshot, remark in ("box", ""), ("later", f", of a guest {IDLE_S} s old"):
            measure = partial(time_clones, f"{CLONES} clones at once{remark} (ms)", snapshot)
            compare(partial(measure, CLONES), partial(measure, 1), rounds)
