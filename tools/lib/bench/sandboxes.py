"""Sandboxes that stay, against microsandbox; and how vmm's costs grow with the work."""

import contextlib
import math
import os
import random
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from method import MEMORY_MIB, Sample, clear_freed_memory, compare, milliseconds_of, output_of

BIG_MIB = 256
SMALL_FILES = 10_000
EMPTY_PROGRAM = ["./true"]


@dataclass
class Runtime:
    """The words of each command, up to those that are the same for both."""

    root: str
    run: list[str]
    create: list[str]
    exec: list[str]
    cp: list[str]
    remove: list[str]

    def take_root(self, image: str = "rootfs.ext4") -> None:
        """A copy, since microsandbox writes to it."""
        output_of(["cp", "--sparse=always", image, self.root])

    @contextlib.contextmanager
    def running(self, image: str = "rootfs.ext4") -> Iterator[None]:
        self.take_root(image)
        output_of(self.create)
        try:
            yield
        finally:
            output_of(self.remove)


OURS = ["--rootfs", "ours.raw", "--memory", f"{MEMORY_MIB}M"]
VMM = Runtime("ours.raw", ["./vmm", "run", *OURS, "--"], ["./vmm", "create", "box", *OURS],
              ["./vmm", "exec", "box", "--"], ["./vmm", "cp"], ["./vmm", "rm", "box"])
MSB = "./package/bin/msb"
THEIRS = ["-q", "--no-net", "-c", "1", "-m", f"{MEMORY_MIB}M", "./theirs.raw"]
MICROSANDBOX = Runtime(
    "theirs.raw", [MSB, "run", "--no-tty", *THEIRS, "--"], [MSB, "create", "-n", "box", *THEIRS],
    [MSB, "exec", "-q", "--no-tty", "box", "--"], [MSB, "cp", "-q"], [MSB, "rm", "-qf", "box"])


def with_floor(name: str, words: list[str]) -> Sample:
    floor = milliseconds_of(EMPTY_PROGRAM)
    whole = milliseconds_of(words)
    return {f"{name} (ms)": whole, "an empty program just before (ms)": floor,
            f"{name}, net of that (ms)": whole - floor}


def compare_exec(rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        return with_floor("`exec … -- true`", [*runtime.exec, "/bin/true"])

    with VMM.running(), MICROSANDBOX.running():
        for runtime in VMM, MICROSANDBOX:
            measure(runtime)
        compare(lambda: measure(VMM), lambda: measure(MICROSANDBOX), rounds)


def compare_run(rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        clear_freed_memory()
        return with_floor("`run … -- true`", [*runtime.run, "/bin/true"])

    for runtime in VMM, MICROSANDBOX:
        runtime.take_root()
    compare(lambda: measure(VMM), lambda: measure(MICROSANDBOX), rounds)


def time_copy(runtime: Runtime, source: str, destination: str) -> float:
    with runtime.running("seeded.ext4"):
        try:
            return milliseconds_of([*runtime.cp, source, destination])
        except subprocess.TimeoutExpired:
            return math.inf


def measure_copy(runtime: Runtime, name: str, title: str) -> Sample:
    """Each copy gets a fresh sandbox. What comes out is in its root from the start."""
    back = os.path.abspath("back")
    inward = time_copy(runtime, f"tree/{name}", "box:/there")
    outward = time_copy(runtime, f"box:/{name}", back)
    if outward != math.inf:
        output_of(["diff", "-r", f"tree/{name}", back])
    output_of(["rm", "-rf", back])
    return {f"`cp` of {title}, in (ms)": inward, f"`cp` of {title}, out (ms)": outward}


def compare_copy(rounds: int) -> None:
    generator = random.Random(1)
    os.mkdir("tree")
    subprocess.run(["debugfs", "-R", "rdump / tree", "rootfs.ext4"], check=True,
                   capture_output=True)
    Path("tree/big").write_bytes(generator.randbytes(1 << 20) * BIG_MIB)
    for number in range(SMALL_FILES):
        path = Path(f"tree/small/{number // 100}/{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(generator.randbytes(1024))
    output_of(["mke2fs", "-qt", "ext4", "-d", "tree", "seeded.ext4", "2G"])
    for name, title in ("big", f"{BIG_MIB} MiB"), ("small", f"{SMALL_FILES:,} files of 1 KiB"):
        compare(lambda: measure_copy(VMM, name, title),
                lambda: measure_copy(MICROSANDBOX, name, title), rounds)


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def measure_stream(mib: int) -> Sample:
    """The command then waits for its input to end, so that its client can be looked at."""
    words = ["./vmm", "exec", "-i", "box", "sh", "-c", f"dd if=/dev/zero bs=1M count={mib}; cat"]
    with VMM.running(), subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                         stderr=subprocess.DEVNULL) as client:
        if sum(len(client.stdout.read(1 << 20)) for _ in range(mib) if client.stdout) != mib << 20:
            raise SystemExit("bench: the stream was cut short")
        pids = dict(re.findall(r'"(\w+)_pid": (\d+)', output_of(["./vmm", "inspect", "box"])))
        return {f"peak RSS of the {name}, with stdout of 1 GiB and of 100 MiB (MiB)":
                peak_mib(int(pid)) for name, pid in {"client": client.pid, **pids}.items()}


def compare_stream(rounds: int) -> None:
    compare(lambda: measure_stream(1024), lambda: measure_stream(100), rounds)


def compare_ls(rounds: int) -> None:
    """The records are copies of a stopped sandbox's."""
    def measure(count: int) -> Sample:
        with contextlib.chdir(f"{count}-records"):
            floor = milliseconds_of(["../true"])
            whole = milliseconds_of(["../vmm", "ls"])
        return {"`ls` of 1,000 and of 100 (ms)": whole,
                "net of an empty program (ms)": whole - floor}

    with VMM.running():
        output_of(["./vmm", "stop", "box"])
        for count in 1000, 100:
            for number in range(count):
                shutil.copytree("state/sandboxes/box", f"{count}-records/state/sandboxes/{number}",
                                ignore=shutil.ignore_patterns("socket", "root.layer"))
    compare(lambda: measure(1000), lambda: measure(100), rounds)
