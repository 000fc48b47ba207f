"""
What an operation takes in exits, interrupts and system calls, which emulation does not distort as
it does time. Each count is that of a run with the operations, less that of one without.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from contenders import Guest, Machine, Network, vmm, with_debian
from fio import JOBS, Job, fio_in_guest, make_data
from method import HUNG_S, Sample, compare, output_of, show
from network import iperf_server, named_server, tap, with_iperf
from snapshots import sandbox

EVENTS = {"kvm:kvm_exit": "exits", "kvm:kvm_userspace_exit": "exits to the monitor",
          "kvm:kvm_inj_virq": "interrupts", "raw_syscalls:sys_enter": "system calls"}
WAYS: dict[Network, str] = {"tap": "over a TAP", "user": "through the gateway"}
REQUESTS, MIB, COMMANDS = 3000, 64, 20


def count(words: list[str]) -> list[int]:
    """Of the command and all that it starts."""
    subprocess.run(["perf", "stat", "-x,", "-o", "counts", "-e", ",".join(EVENTS), "--", *words],
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True, timeout=HUNG_S)
    with open("counts") as counts:
        return list(map(int, re.findall(r"^(\d+),", counts.read(), re.M)))


def measure(title: str, words_for: Callable[[int], list[str]], times: int) -> Sample:
    """WORDS_FOR gives the command that does the operation so many times."""
    more, fewer = count(words_for(times + 1)), count(words_for(1))
    return {f"{title}: {name}": (many - few) / times
            for name, many, few in zip(EVENTS.values(), more, fewer, strict=True)}


def measure_whole(title: str, words: list[str]) -> Sample:
    return {f"{title}: {name}": value for name, value in zip(EVENTS.values(), count(words))}


def reads(machine: Machine, job: Job, times: int) -> list[str]:
    fio = fio_in_guest("--filename=/dev/vdc", f"--minimal --io_size={times * job.kib}k", [job])
    return machine(with_debian([fio], "data"))


def stream(machine: Machine, network: Network, mib: int) -> list[str]:
    return machine(with_iperf(network, [f"-R -n {mib}M"]))


def measure_run(machine: Machine) -> Sample:
    return measure_whole("A cold run", machine(Guest("rootfs.ext4")))


def measure_reads(job: Job, machine: Machine) -> Sample:
    return measure(f"A read of 4 KiB, depth {job.depth}", partial(reads, machine, job),
                   REQUESTS * (1 + job.depth // 8))


def measure_stream(network: Network, machine: Machine) -> Sample:
    with iperf_server():
        return measure(f"A MiB to the guest {WAYS[network]}", partial(stream, machine, network),
                       MIB)


def open_tracing() -> bool:
    if os.geteuid():
        print("bench: the counts are left out, as only root can read tracepoints", file=sys.stderr)
        return False
    output_of(["sh", "-c", "mountpoint -q $0 || mount -t tracefs none $0", "/sys/kernel/tracing"])
    return True


def compare_counts(peer: Machine, rounds: int) -> None:
    if not open_tracing():
        return
    make_data("data")
    measures: list[Callable[[Machine], Sample]] = [
        measure_run, *(partial(measure_reads, job) for job in JOBS[:2]),
        *(partial(measure_stream, network) for network in WAYS)]
    with tap(), named_server():
        for each in measures:
            compare(partial(each, vmm), partial(each, peer), rounds)


def show_counts(rounds: int) -> None:
    def commands(times: int) -> list[str]:
        return ["sh", "-ec", "./vmm create other --rootfs rootfs.ext4; "
                + "./vmm exec other true; " * times + "./vmm rm other"]

    def output(mib: int) -> list[str]:
        return vmm(Guest("rootfs.ext4", f"dd if=/dev/zero bs=1M count={mib} 2>&-"))

    def copy(mib: int) -> list[str]:
        output_of(["truncate", "-s", f"{mib}M", f"{mib}.bin"])
        return ["./vmm", "run", "--rootfs=rootfs.ext4", f"--copy-in={mib}.bin:/", "--", "true"]

    if not open_tracing():
        return
    with sandbox("box"):
        show(lambda: measure_whole("A warm run", ["./vmm", "run", "--from", "box", "--", "true"])
             | measure("An `exec`", commands, COMMANDS)
             | measure("A MiB of standard output", output, MIB)
             | measure("A MiB copied in", copy, MIB), rounds)
