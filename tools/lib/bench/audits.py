"""What the audit log costs: on the host, in the guest, and to verify."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import FULL_BOOT
from method import MEMORY_MIB, Sample, compare, milliseconds_of, output_of
from results import sheet
from sandboxes import EMPTY_PROGRAM, peak_mib

RECORD_COUNTS = [10_000, 100_000, 1_000_000]
NO_PROGRAMS = ["--append", "audit=0"]
PARTS: dict[str, list[str]] = {"all of the log": [], "the log without programs": NO_PROGRAMS}
IN_THE_GUEST = {
    "200 programs, one after another": "for n in $(seq 200); do /bin/true; done",
    "200,000 reads and writes of a byte": "dd if=/dev/zero of=/dev/null bs=1 count=100000 2>&-",
    "10,000 files opened": "for n in $(seq 10000); do : </etc/passwd; done",
}


@contextlib.contextmanager
def running(name: str, *words: str, libexec: str = "libexec") -> Iterator[dict[str, int]]:
    """Gives the ids of its processes. It boots, as any sandbox with `--append` must."""
    output_of(["env", f"VMM_LIBEXEC={os.path.abspath(libexec)}", "./vmm", "create", name,
               "--rootfs", "rootfs.ext4", "--memory", f"{MEMORY_MIB}M", *FULL_BOOT, *words])
    try:
        output_of(["./vmm", "exec", name, "/bin/true"])
        info = json.loads(output_of(["./vmm", "inspect", name]))
        yield {"supervisor": info["supervisor_pid"], "monitor and its guest": info["monitor_pid"]}
    finally:
        output_of(["./vmm", "rm", name])


def cpu_ms(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


def measure_exec(title: str, name: str, pids: dict[str, int]) -> Sample:
    before = {role: cpu_ms(pid) for role, pid in pids.items()}
    floor = milliseconds_of(EMPTY_PROGRAM)
    whole = milliseconds_of(["./vmm", "exec", name, "--", "/bin/true"])
    return {f"`exec … -- true`, {title} (ms)": whole,
            f"Net of an empty program, {title} (ms)": whole - floor,
            **{f"CPU time of the {role}, {title} (ms)": cpu_ms(pid) - before[role]
               for role, pid in pids.items()}}


def compare_exec(build: Path, rounds: int) -> None:
    """The other sandbox's supervisor writes nothing, and its guest's kernel has no audit system."""
    shutil.copytree("libexec", "unlogged", copy_function=os.link)
    os.unlink("unlogged/vmm-supervisor")
    shutil.copy(build / "tests/supervisor_without_log", "unlogged/vmm-supervisor")
    with running("bare", *NO_PROGRAMS, libexec="unlogged") as bare:
        for title, words in PARTS.items():
            with running("box", *words) as box:
                compare(lambda: measure_exec(title, "box", box),
                        lambda: measure_exec(title, "bare", bare), rounds)


def has_recorded_programs(name: str) -> bool:
    events = map(json.loads, output_of(["./vmm", "logs", name, "--json"]).splitlines())
    return any(each["event"] == "program" for each in events)


def compare_guest(rounds: int) -> None:
    def measure(name: str) -> Sample:
        return {f"{title} (ms)": milliseconds_of(["./vmm", "exec", name, "sh", "-c", script])
                for title, script in IN_THE_GUEST.items()}

    with running("box"), running("bare", *NO_PROGRAMS):
        for name in "box", "bare":
            output_of(["./vmm", "exec", name, "sh", "-c", "/bin/true; sleep 1"])
        if not has_recorded_programs("box") or has_recorded_programs("bare"):
            raise SystemExit("bench: the two sandboxes do not differ in their record of programs")
        compare(lambda: measure("box"), lambda: measure("bare"), rounds)


def child_of(parent: int) -> int:
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent}\n" in path.read_text():
                return int(path.parent.name)
    raise SystemExit("bench: vmm has no helper")


def measure_verify(log: Path, key: str) -> tuple[float, float]:
    """The log comes by a pipe that stays open, so that the helper can be looked at."""
    began = time.monotonic()
    with subprocess.Popen(["./vmm", "audit", "verify", "-", "--key", key], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as client:
        subprocess.run(["cat", log], stdout=client.stdin, check=True)
        peak = peak_mib(client.pid) + peak_mib(child_of(client.pid))
    if client.returncode:
        raise SystemExit("bench: the log does not verify")
    return time.monotonic() - began, peak


def show_verify(build: Path, rounds: int) -> None:
    key = output_of(["./vmm", "audit", "key"]).strip()
    for count in RECORD_COUNTS:
        subprocess.run([build / "tests/long_log", str(count)], check=True)
        (log,) = Path(os.environ["VMM_HOME"]).glob("logs/long.*")
        seconds, peaks = zip(*(measure_verify(log, key) for _ in range(rounds)))
        title = f"`audit verify` of {count:,} records, {log.stat().st_size >> 20:,} MiB"
        sheet.add(f"{title}: for each (µs)", [1e6 * each / count for each in seconds])
        sheet.add(f"{title}: peak RSS (MiB)", list(peaks))
        log.unlink()
