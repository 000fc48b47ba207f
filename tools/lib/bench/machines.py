"""The machine alone, against other monitors: its start and its memory."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from contenders import FULL_BOOT, Guest, Machine, vmm, vmm_options
from method import (MEMORY_MIB, STATE, Sample, await_kernel_cache, compare, milliseconds_of,
                    output_of, running, settle, show)

# vmm's ways to start with no snapshot, and their options. Each is compared with the peer's boot.
STARTS: dict[str, tuple[str, ...]] = {"`-- true`, start to exit (ms)": (),
                                      "`--boot full -- true`, start to exit (ms)": FULL_BOOT}
KERNEL = "The guest's kernel alone, up to init (ms)"


def check(machine: Machine) -> None:
    """A monitor may exit 0 whether or not its guest got as far as init, so see that it does."""
    for each in vmm, machine:
        words = each(Guest("rootfs.ext4", "echo booted"))
        if "booted" not in output_of(words).split():
            raise SystemExit(f"bench: {words[0]} did not boot the guest")


def time_start(machine: Machine, *options: str) -> float:
    program, *words = machine(Guest("rootfs.ext4"))
    settle()
    return milliseconds_of([program, *options, *words])


def measure_kernel(machine: Machine, *options: str) -> Sample:
    program, *words = machine(Guest("rootfs.ext4", "dmesg | grep -E 'Run /|Marking stable'"))
    settle()
    log = output_of([program, *options, *words])
    seconds = float(re.findall(r"\[ *([\d.]+)\] Run ", log)[0])
    # The log's clock loses time while interrupts are off, and says how much when it settles.
    seconds -= sum(int(ns) for ns in re.findall(r"Marking stable.*, (-?\d+)\)", log)) / 1e9
    return {KERNEL: 1000 * seconds}


def compare_start(peer: Machine, rounds: int) -> None:
    check(peer)
    compare(lambda: {name: time_start(vmm, *options) for name, options in STARTS.items()},
            lambda: dict.fromkeys(STARTS, time_start(peer)), rounds)
    compare(lambda: measure_kernel(vmm, *FULL_BOOT), lambda: measure_kernel(peer), min(rounds, 3))


def compare_first_run(rounds: int) -> None:
    """A first run has no cached kernel, so it is compared with a later one that boots."""
    def measure(home: str, *options: str) -> Sample:
        settle()
        took_ms = milliseconds_of(["env", f"VMM_HOME={home}", "./vmm", *options, *words])
        await_kernel_cache(home)
        return {"The first run in a new state directory (ms)": took_ms}

    def measure_first() -> Sample:
        with tempfile.TemporaryDirectory(dir=".", ignore_cleanup_errors=True) as parent:
            return measure(f"{parent}/state")

    words = vmm(Guest("rootfs.ext4"))[1:]
    compare(measure_first, lambda: measure(STATE, *FULL_BOOT), rounds)


def steps_of(words: list[str], needed: str = "jail sealed") -> dict[str, float]:
    said = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
    steps = {name: float(ms) for name, ms in re.findall(r"vmm: (.*?) +(-?[\d.]+) ms", said)}
    if needed not in steps:
        raise SystemExit(f"bench: vmm did not start its guest:\n{said}")
    return steps


def launch_ms(steps: dict[str, float]) -> float:
    """The vCPUs are released as soon as the jail is sealed."""
    return sum(list(steps.values())[:list(steps).index("jail sealed") + 1])


def show_launch(rounds: int) -> None:
    def measure() -> Sample:
        settle()
        steps = steps_of(["./vmm", "--timings", *vmm(Guest("rootfs.ext4"))[1:]])
        return {"`main` to the first guest instruction (ms)": launch_ms(steps),
                "As a share of the run": launch_ms(steps) / steps["total"],
                **{f"A cold run: {name} (ms)": ms for name, ms in steps.items()}}

    show(measure, rounds)


def show_own_launch(build: Path, rounds: int) -> None:
    """For a /dev/kvm that vmm refuses, since it cannot boot Linux. Its ioctls work."""
    shutil.copytree("libexec", "lenient", copy_function=os.link)
    os.unlink("lenient/vmm-supervisor")
    shutil.copy(build / "tests/supervisor_with_any_kvm", "lenient/vmm-supervisor")
    words = ["env", f"VMM_LIBEXEC={os.path.abspath('lenient')}", "./vmm", "--timings",
             "--timeout", "300ms", *vmm_options(Guest("rootfs.ext4")), "--", "true"]
    steps_of(words)
    show(lambda: {"`main` to the first guest instruction (ms)": launch_ms(steps_of(words))}, rounds)


def pss_kib(pid: int, with_guest: bool = False) -> int:
    """Of a process and all its descendants. The guest's RAM is known by the size of its mapping."""
    mappings = re.findall(r"^Size: +(\d+) kB$.*?^Pss: +(\d+) kB$",
                          Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (sum(int(pss) for size, pss in mappings if with_guest or int(size) != MEMORY_MIB * 1024)
            + sum(pss_kib(int(child), with_guest) for child in children))


def compare_memory(peer: Machine, rounds: int) -> None:
    def measure(machine: Machine) -> Sample:
        guest = Guest("rootfs.ext4", "sleep 1; echo idle; sleep 999")
        with running(machine(guest), b"idle") as pid:
            return {"Idle PSS of one run, beside guest RAM (MiB)": pss_kib(pid) / 1024}

    compare(lambda: measure(vmm), lambda: measure(peer), rounds)
