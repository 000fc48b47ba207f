"""vmm-oci under Podman: a container's whole life, and what it costs beside its guest's memory."""

import contextlib
import json
import os
import re
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from density import IDLE_S, SETTLING_S
from machines import pss_kib
from method import MEMORY_MIB, Sample, settle, milliseconds_of, output_of, show
from results import sheet

IMAGE = "localhost/small"
# Podman passes no variable on, so each runtime is a script. gVisor's default needs no KVM.
RUNTIMES = {"runc": "runc", "runsc": "runsc --network=none --ignore-cgroups",
            "vmm-oci": "env VMM_HOME={0}/state {0}/vmm-oci --config {0}/config"}
OURS = ["./vmm", "run", "--rootfs", "rootfs.ext4", "--memory", f"{MEMORY_MIB}M", "--", "true"]


def podman(runtime: str, *words: str) -> list[str]:
    place = os.path.abspath("podman")
    return ["podman", "--root", f"{place}/store", "--runroot", f"{place}/run", "--tmpdir",
            f"{place}/tmp", "--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime",
            f"{place}/{runtime}.sh", *words]


def run(runtime: str, *words: str) -> list[str]:
    return podman(runtime, "run", "--network=none", f"--memory={MEMORY_MIB}m",
                  "--ulimit=nofile=1024", "--ulimit=nproc=1024", *words)


@contextlib.contextmanager
def store() -> Iterator[None]:
    Path("podman/root/bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", "podman/root/bin")
    for applet in "true", "sleep", "dd":
        os.symlink("busybox", f"podman/root/bin/{applet}")
    for name, command in RUNTIMES.items():
        script = Path(f"podman/{name}.sh")
        script.write_text(f'#!/bin/sh\nexec {command.format(os.getcwd())} "$@"\n')
        script.chmod(0o755)
    output_of(["tar", "-cf", "podman/root.tar", "-C", "podman/root", "."])
    output_of(podman("runc", "import", "-q", "podman/root.tar", IMAGE))
    try:
        yield
    finally:
        output_of(podman("vmm-oci", "rm", "--all", "--force", "--time=0"))
        output_of(["sh", "-c", "umount -q podman/store/overlay; rm -r podman"])


def show_run(rounds: int) -> None:
    """They take turns, and turns at going first. The first round fills the caches."""
    commands = {f"`podman run --rm IMAGE true` with {name} (ms)": run(name, "--rm", IMAGE, "true")
                for name in RUNTIMES} | {"`vmm run … -- true` in the same rounds (ms)": OURS}
    times: dict[str, list[float]] = {name: [] for name in commands}
    with store():
        for number in range(1 + rounds):
            for name in list(commands)[::-1 if number % 2 else 1]:
                settle()
                times[name].append(milliseconds_of(commands[name]))
    for name, values in times.items():
        sheet.add(name, values[1:])
    runc, _, ours, cold = (statistics.median(values[1:]) for values in times.values())
    sheet.add("What vmm-oci adds to runc's time, in cold starts", [(ours - runc) / cold])


def count(path: Path, name: str) -> int:
    return int(re.findall(rf"^{name} (\d+)", path.read_text(), re.M)[0])


def show_overhead(rounds: int) -> None:
    """The guest has used most of its memory, since the host's page tables grow with that."""
    def measure() -> Sample:
        output_of(run("vmm-oci", "-d", "--replace", "--name=box", IMAGE, "sleep", "9999"))
        output_of(podman("vmm-oci", "exec", "box", "dd", "if=/dev/zero", "of=/dev/null", "count=1",
                         f"bs={MEMORY_MIB * 3 // 4}M", "status=none"))
        state = json.loads(output_of(podman("vmm-oci", "inspect", "box")))[0]["State"]
        cgroup = Path("/sys/fs/cgroup" + state["CgroupPath"])
        pids = (cgroup / "cgroup.procs").read_text().split()
        tops = [int(pid) for pid in pids
                if Path(f"/proc/{pid}/stat").read_text().split()[3] not in pids]
        time.sleep(SETTLING_S)
        before = count(cgroup / "cpu.stat", "usage_usec")
        time.sleep(IDLE_S)
        used = count(cgroup / "cpu.stat", "usage_usec") - before
        sample = {"A container's PSS beside guest RAM (MiB)": sum(map(pss_kib, tops)) / 1024,
                  "The host kernel's memory for it (MiB)":
                      count(cgroup / "memory.stat", "kernel") / 2**20,
                  "Its CPU time while idle (thousandths of a CPU)": used / IDLE_S / 1000}
        output_of(podman("vmm-oci", "rm", "--force", "--time=0", "box"))
        return sample

    with store():
        show(measure, rounds)
