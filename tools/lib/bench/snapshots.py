"""Restoring, waking, forking and migrating: against a cold start, and against other monitors."""

import contextlib
import itertools
import json
import os
import re
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from contenders import GUEST_ADDRESS, HOST_ADDRESS, RULE, Machine, Restore, fill_caches
from machines import check, time_start
from method import (HUNG_S, MEMORY_MIB, Sample, await_line, compare, milliseconds_of, output_of,
                    settle)
from peers import qemu
from results import sheet

PING_S = 0.02


def vmm(*words: str) -> str:
    return output_of(["./vmm", *words])


@contextlib.contextmanager
def sandbox(name: str, *options: str, mib: int = MEMORY_MIB) -> Iterator[None]:
    """It has run one command, and has a snapshot of the same name."""
    vmm("create", name, "--rootfs", "rootfs.ext4", "--memory", str(mib), *options)
    try:
        vmm("exec", name, "true")
        vmm("snapshot", "create", name, name)
        yield
    finally:
        vmm("rm", "-f", name)
        vmm("snapshot", "rm", "-f", name)


def last_pause_ms(name: str, event: str) -> float:
    events = map(json.loads, vmm("logs", name, "--json").splitlines())
    return float([each for each in events if each["event"] == event][-1]["pause_us"]) / 1000


def timed(*words: str) -> float:
    settle()
    return milliseconds_of(["./vmm", *words])


def time_wake(name: str) -> float:
    vmm("sleep", name)
    return timed("wake", name)


# Each gets the name of a sandbox and of its snapshot.
WARM_STARTS: dict[str, Callable[[str], float]] = {
    "`run --from S -- true`": lambda name: timed("run", "--from", name, "--", "true"),
    "`wake`": time_wake,
}


def measure_warm(name: str, remark: str = "") -> Sample:
    return {f"{title}{remark} (ms)": start(name) for title, start in WARM_STARTS.items()}


def compare_warm_starts(remark: str, other: Callable[[], float], rounds: int) -> None:
    rows = [f"{title}{remark} (ms)" for title in WARM_STARTS]
    with sandbox("box"):
        compare(lambda: measure_warm("box", remark), lambda: dict.fromkeys(rows, other()), rounds)


def compare_cold(rounds: int) -> None:
    cold = ["run", "--rootfs", "rootfs.ext4", "--memory", str(MEMORY_MIB), "--", "true"]
    compare_warm_starts("", lambda: timed(*cold), rounds)
    name, options = "`run --from S -- true`, network on, two vCPUs (ms)", ["--cpus", "2", *RULE]
    fill_caches(*options, *cold[1:-2])
    with sandbox("box", *options):
        compare(lambda: {name: timed("run", "--from", "box", *RULE, "--", "true")},
                lambda: {name: timed(cold[0], *options, *cold[1:])}, rounds)


def compare_sizes(rounds: int) -> None:
    with sandbox("large", mib=4096), sandbox("small"):
        compare(lambda: measure_warm("large"), lambda: measure_warm("small"), rounds)


def compare_boot(peer: Machine, rounds: int) -> None:
    check(peer)
    compare_warm_starts(", against a boot", lambda: time_start(peer), rounds)


def time_restore(restore: Restore) -> float:
    """A peer is timed only up to the command's answer, but vmm until it has exited."""
    settle()
    began = time.monotonic()
    with restore():
        return 1000 * (time.monotonic() - began)


def compare_restore(save: Callable[[], Restore], rounds: int) -> None:
    restore = save()
    compare_warm_starts(", against a restore", lambda: time_restore(restore), rounds)


def memory_mib(name: str, pattern: str) -> float:
    supervisor = json.loads(vmm("inspect", name))["supervisor_pid"]
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (supervisor, *children)]
    return sum(map(int, re.findall(rf"^{pattern}: +(\d+)", "".join(texts), re.M))) / 1024


def show_memory(rounds: int) -> None:
    """There are two clones, since a page that only one process maps counts as private."""
    idle, asleep = [], []
    with sandbox("box"):
        for _ in range(rounds):
            for name in "one", "two":
                vmm("create", name, "--from", "box")
            time.sleep(10)
            idle.append(memory_mib("two", r"Private_\w+"))
            vmm("rm", "one")
            vmm("sleep", "two")
            asleep.append(memory_mib("two", "Pss"))
            vmm("rm", "two")
    sheet.add("An idle clone, unshared (MiB)", idle)
    sheet.add("A sandbox that sleeps, PSS (MiB)", asleep)


def compare_fork(rounds: int) -> None:
    def pause_ms(name: str, mib: int) -> float:
        vmm("exec", name, "sh", "-c",
            f"yes | dd of=/dev/shm/file bs=1M count={mib} iflag=fullblock conv=notrunc 2>/dev/null")
        vmm("fork", name, "child")
        vmm("rm", "child")
        return last_pause_ms(name, "snapshot")

    sizes = "A later fork's pause with 1 MiB changed, of 4 GiB and of 256 MiB (ms)"
    changes = "The same with 32 MiB and 1 MiB changed, of 256 MiB"
    with sandbox("large", mib=4096), sandbox("small"):
        compare(lambda: {sizes: pause_ms("large", 1)}, lambda: {sizes: pause_ms("small", 1)},
                rounds)
        compare(lambda: {changes: pause_ms("small", 32)}, lambda: {changes: pause_ms("small", 1)},
                rounds)


def watch_silence(migrate: Callable[[], float]) -> Sample:
    """Pings the guest, and finds the longest time between two answers."""
    answers: list[float] = []
    is_over = threading.Event()

    def ping() -> None:
        with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as link:
            while not is_over.is_set():
                link.sendto(struct.pack("!BBHI", 8, 0, 0xf7ff, 0), (GUEST_ADDRESS.split("/")[0], 0))
                due = time.monotonic() + PING_S
                while select.select([link], [], [], max(due - time.monotonic(), 0))[0]:
                    if link.recv(100)[20] == 0:
                        answers.append(time.monotonic())

    def await_answer() -> None:
        began = time.monotonic()
        while not answers or answers[-1] < began + 1:
            if time.monotonic() > began + HUNG_S:
                raise SystemExit("bench: the guest does not answer")
            time.sleep(0.2)

    thread = threading.Thread(target=ping, daemon=True)
    thread.start()
    await_answer()
    del answers[:-1]
    reported = migrate()
    await_answer()
    is_over.set()
    thread.join()
    return {"Migration: the longest time with no answer to a ping (ms)":
            1000 * max(after - before for before, after in itertools.pairwise(answers)),
            "The pause that the sender reports (ms)": reported}


def measure_migration() -> Sample:
    def migrate() -> float:
        vmm("migrate", "box", "exec:VMM_HOME=far exec ./vmm receive", "--tap", "far")
        return last_pause_ms("box", "migrated")

    settle()
    vmm("create", "box", "--rootfs", "rootfs.ext4", "--memory", str(MEMORY_MIB), "--tap", "near",
        "--ip", GUEST_ADDRESS)
    try:
        return watch_silence(migrate)
    finally:
        for home in "state", "far":
            output_of(["env", f"VMM_HOME={home}", "./vmm", "rm", "-f", "box"])
        output_of(["ip", "neighbour", "flush", "dev", "switch"])


def measure_qemu_migration() -> Sample:
    settle()
    Path("link").unlink(missing_ok=True)
    try:
        with (qemu.controlled("-incoming", "unix:link", tap="far"),
              qemu.controlled(tap="near") as near):
            await_line(near.process, b"ready")
            return watch_silence(lambda: near.migrate("unix:link"))
    finally:
        output_of(["ip", "neighbour", "flush", "dev", "switch"])


def compare_migration(rounds: int) -> None:
    output_of(["sh", "-ec", f"""
        ip link add switch address 06:00:00:00:00:01 up type bridge
        ip address add {HOST_ADDRESS}/24 dev switch
        for tap in near far; do
            ip tuntap add $tap mode tap user {os.getuid()}; ip link set $tap master switch up
        done"""])
    compare(measure_migration, measure_qemu_migration, rounds)
    output_of(["ip", "link", "delete", "switch"])
