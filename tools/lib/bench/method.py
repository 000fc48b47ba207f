"""How anything is timed and compared. docs/performance.md gives the method."""

import contextlib
import fcntl
import mmap
import os
import re
import select
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from journal import journal
from results import sheet

Sample = dict[str, float]
Columns = dict[str, tuple[list[float], list[float]]]

STATE = "state"  # the state directory, within the one where a work runs
MEMORY_MIB = 256
SECONDS = 3  # of a stream of work, after one more that is not counted
HOST = "hardware" if not os.environ.get("VMM_LAB") else \
    "emulated Intel" if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else "emulated AMD"
# With two CPUs, an emulator may hang or crash anybody's guest, or itself.
IS_UNSOUND = HOST != "hardware" and os.cpu_count() != 1
HUNG_S = 90 if IS_UNSOUND else 180
SIGN_OF_LIFE_S = 20
MOST_LOST = 7  # attempts at one sample, in one lab
QUIET_S, MOST_WAITS = 0.05, 100  # for the host to fall idle before a sample

Process = subprocess.Popen[bytes]


def output_of(words: list[str]) -> str:
    return subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True,
                          text=True, errors="replace", timeout=HUNG_S).stdout


@contextlib.contextmanager
def started(words: list[str], stdin: int = subprocess.DEVNULL, stdout: int = subprocess.PIPE,
            fds: tuple[int, ...] = ()) -> Iterator[Process]:
    with subprocess.Popen(words, bufsize=0, stdin=stdin, stdout=stdout, pass_fds=fds) as process:
        try:
            yield process
        finally:
            process.kill()


def await_readable(process: Process, fd: int) -> None:
    if not select.select([fd], [], [], HUNG_S)[0]:
        raise subprocess.TimeoutExpired(process.args, HUNG_S)


def await_exit(process: Process) -> None:
    """With a timeout, Popen.wait() polls, and would be up to 50 ms late."""
    with open(os.pidfd_open(process.pid)) as exited:
        await_readable(process, exited.fileno())
    if process.wait():
        raise subprocess.CalledProcessError(process.returncode, process.args)


def await_line(process: Process, mark: bytes) -> str:
    """Gives all that it has printed, up to the mark and perhaps beyond."""
    assert process.stdout
    output = bytearray()
    while mark not in output:
        await_readable(process, process.stdout.fileno())
        if not (more := process.stdout.read(1 << 16)):
            raise subprocess.SubprocessError(
                f"{process.args!r} has ended early:\n{output.decode(errors='replace')}")
        output += more
    return output.decode(errors="replace")


def milliseconds_of(words: list[str]) -> float:
    began = time.monotonic()
    with started(words, stdout=subprocess.DEVNULL) as process:
        await_exit(process)
        return 1000 * (time.monotonic() - began)


class Times(NamedTuple):
    """CPU time is the whole host's, so that it counts daemons and the kernel's workers."""

    elapsed_s: float
    cpu_s: float

    @staticmethod
    def now() -> "Times":
        idle, io_wait = map(int, Path("/proc/stat").read_text().split(maxsplit=6)[4:6])
        now = time.monotonic()
        return Times(now, now * (os.cpu_count() or 1) - (idle + io_wait) / os.sysconf("SC_CLK_TCK"))

    def since(self) -> "Times":
        return Times(*(new - old for new, old in zip(Times.now(), self)))


def await_slow_line(process: Process, mark: bytes, extra_s: int) -> str:
    """The process may be silent for so much longer than others."""
    for _ in range(extra_s // SIGN_OF_LIFE_S):
        if select.select([process.stdout], [], [], SIGN_OF_LIFE_S)[0]:
            break
        journal.show_life()
    return await_line(process, mark)


def between_marks(words: list[str], extra_s: int = 0) -> tuple[Times, str]:
    """Times a guest from the line "began" to the line "ended", and gives its later output."""
    journal.show_life()
    settle()
    with started(words) as process:
        output = await_slow_line(process, b"began", extra_s)
        began = Times.now()
        if "ended" in output:
            raise subprocess.SubprocessError(f"{words[0]} has held its output back:\n{output}")
        output = await_slow_line(process, b"ended", extra_s)
        times = began.since()
        output += process.communicate(timeout=HUNG_S)[0].decode(errors="replace")
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return times, output


def find_figures(output: str, pattern: str, count: int) -> list[float]:
    """All the groups of all the matches."""
    figures = [float(group) for match in re.finditer(pattern, output) for group in match.groups()]
    if len(figures) != count:
        raise subprocess.SubprocessError(f"a program did not finish its work:\n{output}")
    return figures


@contextlib.contextmanager
def running(words: list[str], mark: bytes) -> Iterator[int]:
    """Gives the process's id once it has printed the mark."""
    with started(words) as process:
        await_line(process, mark)
        yield process.pid


def clear_freed_memory() -> None:
    """QEMU's emulated CPU is very slow to overwrite pages that have held code. Left alone, each run
    would pay for the guest before it, and both contenders' times would be mostly that. Each CPU
    keeps some freed pages to itself."""
    cpus = os.sched_getaffinity(0)
    for cpu in cpus:
        os.sched_setaffinity(0, {cpu})
        with mmap.mmap(-1, 2 * MEMORY_MIB << 20, flags=mmap.MAP_PRIVATE) as pages:
            pages.madvise(mmap.MADV_HUGEPAGE)
            for offset in range(0, len(pages), 2 << 20):
                pages[offset] = 1
    os.sched_setaffinity(0, cpus)


def await_kernel_cache(home: str) -> None:
    """The process that caches a kernel holds this lock, and outlives the run that started it."""
    with contextlib.suppress(FileNotFoundError), open(f"{home}/kernels/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)


def settle() -> None:
    """Keeps what one sample has left to do in the background from slowing the next."""
    await_kernel_cache(STATE)
    for _ in range(MOST_WAITS):
        began = Times.now()
        time.sleep(QUIET_S)
        if began.since().cpu_s < QUIET_S / 2:
            break
    if HOST == "emulated AMD":
        clear_freed_memory()


def take_sample(measure: Callable[[], Sample]) -> tuple[Sample, int]:
    """Also gives the number of attempts that the host has spoiled."""
    lost_earlier = 0
    while journal.earlier:
        if sample := journal.earlier.popleft():
            return sample, lost_earlier
        lost_earlier += 1
    for lost in range(1 + MOST_LOST):
        try:
            sample = measure()
        except subprocess.SubprocessError as error:
            if not IS_UNSOUND:
                raise
            print(f"bench: a sample is lost: {error}", file=sys.stderr)
            journal.add(None)
        else:
            journal.add(sample)
            return sample, lost_earlier + lost
    raise subprocess.SubprocessError("too many samples in a row are lost")


def show(measure: Callable[[], Sample], rounds: int) -> None:
    samples, losses = zip(*(take_sample(measure) for _ in range(rounds)))
    for name in samples[0]:
        sheet.add(name, [sample[name] for sample in samples], losses=[sum(losses)])


def compare(first: Callable[[], Sample], second: Callable[[], Sample], rounds: int) -> Columns:
    """The two take turns, and turns at going first."""
    results: Columns = defaultdict(lambda: ([], []))
    losses = [0, 0]
    for number in range(rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            sample, lost = take_sample((first, second)[side])
            losses[side] += lost
            for name, value in sample.items():
                results[name][side].append(value)
    for name, values in results.items():
        sheet.add(name, *values, losses=losses)
    return results
