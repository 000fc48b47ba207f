"""Many sandboxes at once: what each costs while idle, and how long a crowd of clones takes."""

import contextlib
import itertools
import json
import re
import subprocess
import time
from pathlib import Path

from machines import pss_kib
from method import HUNG_S, MEMORY_MIB, Sample, clear_freed_memory, compare
from results import sheet
from snapshots import sandbox, vmm

CROWD, CLONES = 30, 32
IDLE_S = 10


def count_wakeups(pids: list[int]) -> tuple[int, int]:
    """Of vmm's own threads, and of the vCPU's, which only the guest's timers wake."""
    own = guest = 0
    for pid in pids:
        for thread in Path(f"/proc/{pid}/task").iterdir():
            status = (thread / "status").read_text()
            count = sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status)))
            is_vcpu = status.startswith("Name:\tvcpu")
            own, guest = own + count * (not is_vcpu), guest + count * is_vcpu
    return own, guest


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
        time.sleep(IDLE_S)
        sheet.add(f"PSS beside guest RAM, with {CROWD} sandboxes up (MiB)",
                  [pss_kib(supervisor) / 1024 for supervisor, _ in pids])
        counts = [list(map(count_wakeups, pids))]
        for _ in range(rounds):
            time.sleep(IDLE_S)
            counts.append(list(map(count_wakeups, pids)))
    for index, whose in enumerate(["vmm's own threads", "the vCPU, by the guest's timers"]):
        sheet.add(f"Wake-ups in {IDLE_S} s of {whose}",
                  [new[index] - old[index] for before, after in itertools.pairwise(counts)
                   for old, new in zip(before, after)])


def compare_clones(rounds: int) -> None:
    def measure(count: int) -> Sample:
        clear_freed_memory()
        began = time.monotonic()
        clones = [subprocess.Popen(["./vmm", "run", "--from", "box", "--", "true"],
                                   stdin=subprocess.DEVNULL) for _ in range(count)]
        if any([clone.wait(HUNG_S) for clone in clones]):
            raise SystemExit("bench: a clone has failed")
        return {f"{CLONES} clones at once (ms)": 1000 * (time.monotonic() - began)}

    with sandbox("box"):
        compare(lambda: measure(CLONES), lambda: measure(1), rounds)
