"""Restoring, waking, forking and migrating: against a cold start, and against QEMU."""

import contextlib
import itertools
import json
import os
import re
import select
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from contenders import GUEST_ADDRESS, HOST_ADDRESS, RULE, Guest, load_peers
from method import HUNG_S, MEMORY_MIB, Sample, clear_freed_memory, compare, milliseconds_of
from method import output_of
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
    clear_freed_memory()
    return milliseconds_of(["./vmm", *words])


def measure_warm(name: str) -> Sample:
    vmm("sleep", name)
    return {"`run --from S -- true` (ms)": timed("run", "--from", name, "--", "true"),
            "`wake` (ms)": timed("wake", name)}


def in_both_rows(milliseconds: float) -> Sample:
    return {"`run --from S -- true` (ms)": milliseconds, "`wake` (ms)": milliseconds}


def compare_cold(rounds: int) -> None:
    cold = ["run", "--rootfs", "rootfs.ext4", "--memory", str(MEMORY_MIB), "--", "true"]
    with sandbox("box"):
        compare(lambda: measure_warm("box"), lambda: in_both_rows(timed(*cold)), rounds)
    name, options = "`run --from S -- true`, network on, two vCPUs (ms)", ["--cpus", "2", *RULE]
    with sandbox("box", *options):
        compare(lambda: {name: timed("run", "--from", "box", *RULE, "--", "true")},
                lambda: {name: timed(cold[0], *options, *cold[1:])}, rounds)


def compare_sizes(rounds: int) -> None:
    with sandbox("large", mib=4096), sandbox("small"):
        compare(lambda: measure_warm("large"), lambda: measure_warm("small"), rounds)


class Qemu:
    """Its guest sets up any card, and then runs `true` when it gets a line."""

    def __init__(self, *words: str, tap: str | None = None, fd: int | None = None) -> None:
        script = "/bin/true; echo ready; read line; /bin/true; echo over; sleep 999"
        if tap:
            script = f"ip address add {GUEST_ADDRESS} dev eth0; ip link set eth0 up; {script}"
            words += ("-device", "virtio-net-device,netdev=net",
                      "-netdev", f"tap,id=net,ifname={tap},script=no,downscript=no,vhost=off")
        qemu = load_peers()["qemu"].machine
        assert qemu
        ours, theirs = socket.socketpair()
        self.control = ours.makefile("rw")
        with ours, theirs:
            self.process = subprocess.Popen(
                [*qemu(Guest("rootfs.ext4", script)), *words,
                 "-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                pass_fds=[theirs.fileno(), *([] if fd is None else [fd])])

    def await_line(self, mark: bytes = b"ready") -> "Qemu":
        if not any(mark in line for line in self.process.stdout or ()):
            raise SystemExit("bench: QEMU's guest ended early")
        return self

    def ask(self, command: str, **arguments: Any) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.control,
              flush=True)
        return next(answer for answer in map(json.loads, self.control)
                    if "return" in answer or "error" in answer)["return"]

    def migrate(self, uri: str) -> float:
        """Returns the downtime that QEMU reports, and ends it."""
        self.ask("qmp_capabilities")
        self.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.ask("migrate", uri=uri)
        while (answer := self.ask("query-migrate"))["status"] not in ("completed", "failed"):
            time.sleep(0.2)
        self.end()
        return float(answer["downtime"])

    def end(self) -> None:
        self.process.kill()
        self.process.wait()


def measure_qemu_restore() -> Sample:
    """A line that comes before the console is restored is lost, so it is sent until it is taken."""
    clear_freed_memory()
    began = time.monotonic()
    with open("qemu.state", "rb") as state:
        restored = Qemu("-incoming", f"fd:{state.fileno()}", fd=state.fileno())
    assert restored.process.stdin and restored.process.stdout
    while not select.select([restored.process.stdout], [], [], PING_S)[0]:
        restored.process.stdin.write(b"\n")
    restored.await_line(b"over")
    elapsed = 1000 * (time.monotonic() - began)
    restored.end()
    return in_both_rows(elapsed)


def compare_qemu(rounds: int) -> None:
    Qemu().await_line().migrate("exec:cat >qemu.state")
    with sandbox("box"):
        compare(lambda: measure_warm("box"), measure_qemu_restore, rounds)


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

    clear_freed_memory()
    vmm("create", "box", "--rootfs", "rootfs.ext4", "--memory", str(MEMORY_MIB), "--tap", "near",
        "--ip", GUEST_ADDRESS)
    try:
        return watch_silence(migrate)
    finally:
        for home in "state", "far":
            output_of(["env", f"VMM_HOME={home}", "./vmm", "rm", "-f", "box"])
        output_of(["ip", "neighbour", "flush", "dev", "switch"])


def measure_qemu_migration() -> Sample:
    clear_freed_memory()
    Path("link").unlink(missing_ok=True)
    far, near = Qemu("-incoming", "unix:link", tap="far"), Qemu(tap="near").await_line()
    try:
        return watch_silence(lambda: near.migrate("unix:link"))
    finally:
        for each in near, far:
            each.end()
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
