"""The machine alone, against other monitors: its start, its memory, and a guest that computes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from contenders import Guest, Machine, vmm, with_debian
from method import (MEMORY_MIB, Sample, clear_freed_memory, compare, milliseconds_of, output_of,
                    running, show)

SOURCES = Path(__file__).parents[3]
BUILT = ["virtqueue", "virtio_mmio", "virtio_net", "serial"]


def check(machine: Machine) -> None:
    """A monitor may exit 0 whether or not its guest got as far as init, so see that it does."""
    for each in vmm, machine:
        words = each(Guest("rootfs.ext4", "echo booted"))
        if "booted" not in output_of(words).split():
            raise SystemExit(f"bench: {words[0]} did not boot the guest")


def measure_start(machine: Machine) -> Sample:
    clear_freed_memory()
    elapsed = milliseconds_of(machine(Guest("rootfs.ext4")))
    clear_freed_memory()
    log = output_of(machine(Guest("rootfs.ext4", "dmesg | grep -E 'Run /|Marking stable'")))
    kernel = float(re.findall(r"\[ *([\d.]+)\] Run ", log)[0])
    # The log's clock loses time while interrupts are off, and says how much when it settles.
    kernel -= sum(int(ns) for ns in re.findall(r"Marking stable.*, (-?\d+)\)", log)) / 1e9
    return {"`-- true`, start to exit (ms)": elapsed,
            "The guest's kernel alone, up to init (ms)": 1000 * kernel}


def compare_start(peer: Machine, rounds: int) -> None:
    check(peer)
    compare(lambda: measure_start(vmm), lambda: measure_start(peer), rounds)


def steps_of(words: list[str]) -> dict[str, float]:
    said = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
    steps = {name: float(ms) for name, ms in re.findall(r"vmm: (.*?) +(-?[\d.]+) ms", said)}
    if "jail sealed" not in steps:
        raise SystemExit(f"bench: vmm did not start its guest:\n{said}")
    return steps


def launch_ms(steps: dict[str, float]) -> float:
    """The vCPUs are released as soon as the jail is sealed."""
    return sum(list(steps.values())[:list(steps).index("jail sealed") + 1])


def show_launch(rounds: int) -> None:
    def measure() -> Sample:
        clear_freed_memory()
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
             "--timeout", "300ms", *vmm(Guest("rootfs.ext4"))[1:]]
    steps_of(words)
    show(lambda: {"`main` to the first guest instruction (ms)": launch_ms(steps_of(words))}, rounds)


def pss_kib(pid: int) -> int:
    """Of a process and all its descendants, without the mapping of the guest's RAM."""
    mappings = re.findall(r"^Size: +(\d+) kB$.*?^Pss: +(\d+) kB$",
                          Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (sum(int(pss) for size, pss in mappings if int(size) != MEMORY_MIB * 1024)
            + sum(pss_kib(int(child)) for child in children))


def compare_memory(peer: Machine, rounds: int) -> None:
    def measure(machine: Machine) -> Sample:
        guest = Guest("rootfs.ext4", "sleep 1; echo idle; sleep 999")
        with running(machine(guest), b"idle") as pid:
            return {"Idle PSS of one run, beside guest RAM (MiB)": pss_kib(pid) / 1024}

    compare(lambda: measure(vmm), lambda: measure(peer), rounds)


def compare_gcc(peer: Machine, rounds: int) -> None:
    """The first file is built once before, to read the compiler in."""
    for folder in "devices", "vmm/base", "vmm/monitor/io":
        shutil.copytree(SOURCES / folder, "sources", dirs_exist_ok=True)
    output_of(["mke2fs", "-qFt", "ext4", "-d", "sources", "sources.ext4", "16M"])
    build, clock = "env -C /tmp gcc -O2 -D_GNU_SOURCE -I/mnt -c", "date +figure=%s%N"
    guest = with_debian(["mount -o ro /dev/vdc /mnt", f"{build} /mnt/state.c", clock,
                         f"{build} {' '.join(f'/mnt/{name}.c' for name in BUILT)}", clock,
                         "ls -1 /tmp"], "sources.ext4")

    def measure(machine: Machine) -> Sample:
        clear_freed_memory()
        output = output_of(machine(guest))
        if not {f"{name}.o" for name in BUILT} <= set(output.split()):
            raise SystemExit(f"bench: the build has failed:\n{output}")
        began_ns, ended_ns = map(int, re.findall(r"figure=(\d+)", output))
        return {"gcc -O2 (files a minute)": len(BUILT) * 60e9 / (ended_ns - began_ns)}

    compare(lambda: measure(vmm), lambda: measure(peer), rounds)
