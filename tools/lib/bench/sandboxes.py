"""Sandboxes that stay, against other runtimes; and how vmm's costs grow with the work."""

import contextlib
import math
import os
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

from contenders import VMM, Runtime
from method import HUNG_S, Sample, settle, compare, milliseconds_of, output_of

BIG_MIB = 64
SMALL_FILES = 10_000
EMPTY_PROGRAM = ["./true"]


def with_floor(name: str, words: list[str]) -> Sample:
    floor = milliseconds_of(EMPTY_PROGRAM)
    whole = milliseconds_of(words)
    return {f"{name} (ms)": whole, f"An empty program, just before {name} (ms)": floor,
            f"{name}, net of an empty program (ms)": whole - floor}


def compare_exec(peer: Runtime, rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        return with_floor("`exec … -- true`", [*runtime.exec, "/bin/true"])

    with VMM.running(), peer.running():
        for runtime in VMM, peer:
            measure(runtime)
        compare(lambda: measure(VMM), lambda: measure(peer), rounds)


def compare_run(peer: Runtime, rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        settle()
        return with_floor("`run … -- true`", [*runtime.run, "/bin/true"])

    for runtime in VMM, peer:
        runtime.take_root()
    compare(lambda: measure(VMM), lambda: measure(peer), rounds)


def time_copy(runtime: Runtime, source: str, destination: str) -> float:
    with runtime.running("seeded.ext4"):
        try:
            return milliseconds_of([*runtime.cp, source, destination])
        except subprocess.TimeoutExpired:
            return math.inf


def time_copies(runtime: Runtime, name: str) -> dict[str, float]:
    """Each copy gets a fresh sandbox. What comes out is in its root from the start."""
    back = os.path.abspath("back")
    inward = time_copy(runtime, f"tree/{name}", "box:/there")
    outward = time_copy(runtime, f"box:/{name}", back)
    if outward != math.inf:
        output_of(["diff", "-r", f"tree/{name}", back])
    output_of(["rm", "-rf", back])
    return {"in": inward, "out": outward}


def seed_root(files: dict[str, bytes]) -> None:
    shutil.rmtree("tree", ignore_errors=True)
    os.mkdir("tree")
    subprocess.run(["debugfs", "-R", "rdump / tree", "rootfs.ext4"], check=True,
                   capture_output=True)
    for name, data in files.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_bytes(data)
    output_of(["mke2fs", "-qFt", "ext4", "-d", "tree", "seeded.ext4", "2G"])


def compare_copy(peer: Runtime, rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        return {f"`cp` of {BIG_MIB} MiB, {way} (MiB/s)": 1000 * BIG_MIB / ms
                for way, ms in time_copies(runtime, "big").items()}

    seed_root({"big": random.Random(1).randbytes(1 << 20) * BIG_MIB})
    for runtime in VMM, peer:
        measure(runtime)
    compare(lambda: measure(VMM), lambda: measure(peer), rounds)


def compare_small_copies(peer: Runtime, rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        return {f"`cp` of {SMALL_FILES:,} files of 1 KiB, {way} (ms)": ms
                for way, ms in time_copies(runtime, "small").items()}

    generator = random.Random(1)
    seed_root({f"small/{number // 100}/{number}": generator.randbytes(1024)
               for number in range(SMALL_FILES)})
    compare(lambda: measure(VMM), lambda: measure(peer), rounds)


def compare_output(peer: Runtime, rounds: int) -> None:
    def measure(runtime: Runtime) -> Sample:
        words = [*runtime.exec, "/bin/dd", "if=/dev/zero", "bs=1M", f"count={BIG_MIB}"]
        began = time.monotonic()
        with subprocess.Popen(["timeout", str(HUNG_S), *words], stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
            counted = subprocess.run(["wc", "-c"], stdin=client.stdout, stdout=subprocess.PIPE)
        if int(counted.stdout) != BIG_MIB << 20:
            raise subprocess.CalledProcessError(client.returncode, words)
        return {"Standard output (MiB/s)": BIG_MIB / (time.monotonic() - began)}

    with VMM.running(), peer.running():
        compare(lambda: measure(VMM), lambda: measure(peer), rounds)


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
                "`ls`, net of an empty program (ms)": whole - floor}

    with VMM.running():
        output_of(["./vmm", "stop", "box"])
        for count in 1000, 100:
            for number in range(count):
                shutil.copytree("state/sandboxes/box", f"{count}-records/state/sandboxes/{number}",
                                ignore=shutil.ignore_patterns("socket", "root.layer"))
    compare(lambda: measure(1000), lambda: measure(100), rounds)
