"""The machine alone, against QEMU microvm."""

import contextlib
import os
import random
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from contenders import HOST_ADDRESS, TAP, Guest, qemu, vmm
from method import MEMORY_MIB, Sample, clear_freed_memory, compare, milliseconds_of, output_of

Contender = Callable[[Guest], list[str]]

SECONDS = 4
DATA_MIB = 256
READS = {
    "sequential read, 1 MiB, depth 4 (MiB/s)": ("read", 1024, 4),
    "random read, 4 KiB, depth 1 (IOPS)": ("randread", 4, 1),
    "random read, 4 KiB, depth 32 (IOPS)": ("randread", 4, 32),
}
STREAMS = {"TAP, guest to host (Mbit/s)": "", "TAP, host to guest (Mbit/s)": "-R"}


@contextlib.contextmanager
def running(words: list[str], mark: bytes) -> Iterator[int]:
    """Gives the process's id once it has printed the mark."""
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            if not any(mark in line for line in process.stdout or ()):
                raise SystemExit(f"bench: {words[0]} ended early")
            yield process.pid
        finally:
            process.kill()


def measure_start(contender: Contender) -> Sample:
    clear_freed_memory()
    elapsed = milliseconds_of(contender(Guest("rootfs.ext4")))
    clear_freed_memory()
    log = output_of(contender(Guest("rootfs.ext4", "dmesg | grep -E 'Run /|Marking stable'")))
    kernel = float(re.findall(r"\[ *([\d.]+)\] Run ", log)[0])
    # The log's clock loses time while interrupts are off, and says how much when it settles.
    kernel -= sum(int(ns) for ns in re.findall(r"Marking stable.*, (-?\d+)\)", log)) / 1e9
    return {"start to exit (ms)": elapsed,
            "the guest's kernel alone, up to init (ms)": 1000 * kernel}


def pss_kib(pid: int) -> int:
    """Of a process and all its descendants, without the mapping of the guest's RAM."""
    mappings = re.findall(r"^Size: +(\d+) kB$.*?^Pss: +(\d+) kB$",
                          Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (sum(int(pss) for size, pss in mappings if int(size) != MEMORY_MIB * 1024)
            + sum(pss_kib(int(child)) for child in children))


def measure_memory(contender: Contender) -> Sample:
    with running(contender(Guest("rootfs.ext4", "sleep 1; echo idle; sleep 999")), b"idle") as pid:
        return {"idle PSS beside guest RAM (MiB)": pss_kib(pid) / 1024}


def measure_io(contender: Contender) -> Sample:
    script = [f"fio --name=r --filename=/dev/vdb --readonly --direct=1 --ioengine=libaio "
              f"--rw={order} --bs={kib}k --iodepth={depth} --time_based --runtime={SECONDS} "
              f"--ramp_time=1 --minimal" for order, kib, depth in READS.values()]
    script += [f"iperf3 -c {HOST_ADDRESS} -t {SECONDS} -O 1 -f m {flag}"
               for flag in STREAMS.values()]
    with running(["iperf3", "--server", "--forceflush"], b"listening"):
        output = output_of(contender(Guest("debian.ext4", "; ".join(script), with_io=True)))
    # Version 3 of fio's terse format has the error, then KiB read, KiB/s and IOPS.
    reads = re.findall(r"^3;fio-[^;]*;r;0;0;\d+;(\d+);(\d+);", output, re.M)
    streams = re.findall(r"([\d.]+) Mbits/sec +receiver", output)
    if (len(reads), len(streams)) != (len(READS), len(STREAMS)):
        raise SystemExit(f"bench: {contender.__name__}'s guest did not finish:\n{output}")
    sample = {name: int(kib) / 1024 if "MiB/s" in name else float(iops)
              for name, (kib, iops) in zip(READS, reads)}
    return sample | {name: float(rate) for name, rate in zip(STREAMS, streams)}


def prepare(build: Path, with_io: bool) -> None:
    if with_io:
        Path("debian.ext4").symlink_to(build / "guest/debian.ext4")  # read only to start programs
        Path("data").write_bytes(random.randbytes(1 << 20) * DATA_MIB)
        output_of(["ip", "tuntap", "add", TAP, "mode", "tap", "user", str(os.getuid())])
        output_of(["ip", "address", "add", f"{HOST_ADDRESS}/24", "dev", TAP])
        output_of(["ip", "link", "set", TAP, "up"])
    # QEMU exits 0 whether or not its guest got as far as init, so see that it does.
    for contender in vmm, qemu:
        if "booted" not in output_of(contender(Guest("rootfs.ext4", "echo booted"))).split():
            raise SystemExit(f"bench: {contender.__name__} did not boot the guest")


def run(measure: Callable[[Contender], Sample], build: Path, rounds: int) -> None:
    prepare(build, measure is measure_io)
    compare(lambda: measure(vmm), lambda: measure(qemu), rounds)
