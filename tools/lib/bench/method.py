"""How anything is timed and compared. docs/performance.md gives the method."""

import math
import mmap
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable

Sample = dict[str, float]

MEMORY_MIB = 256
HUNG_S = 180


def output_of(words: list[str]) -> str:
    return subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True,
                          text=True, errors="replace", timeout=HUNG_S).stdout


def milliseconds_of(words: list[str]) -> float:
    began = time.monotonic()
    output_of(words)
    return 1000 * (time.monotonic() - began)


def clear_freed_memory() -> None:
    """An emulated CPU is very slow to overwrite pages that have held code. Left alone, each run
    would pay for the guest before it, and both contenders' times would be mostly that."""
    with mmap.mmap(-1, 2 * MEMORY_MIB << 20, flags=mmap.MAP_PRIVATE) as pages:
        pages.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, len(pages), 2 << 20):
            pages[offset] = 1


def summary(values: list[float]) -> str:
    if min(values) == math.inf:
        return f"stopped at {1000 * HUNG_S:,}"
    digits = 2 if max(values) < 100 else 0
    median, least, most = (f"{value:,.{digits}f}"
                           for value in (statistics.median(values), min(values), max(values)))
    return f"{median} ({least}–{most})"


def print_heading(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}", flush=True)


def print_row(name: str, first: list[float], second: list[float]) -> None:
    ours, theirs = statistics.median(first), statistics.median(second)
    ratio = f"under {ours / 1000 / HUNG_S:.2f}" if theirs == math.inf else f"{ours / theirs:.2f}"
    print(f"| {name} | {summary(first)} | {summary(second)} | {ratio} |", flush=True)


def compare(first: Callable[[], Sample], second: Callable[[], Sample], rounds: int) -> None:
    """The two take turns, and turns at going first."""
    results: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for number in range(rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            try:
                sample = (first, second)[side]()
            except subprocess.TimeoutExpired as error:
                print(f"bench: {error.cmd[0]} hung, and lacks a sample", file=sys.stderr)
                continue
            for name, value in sample.items():
                results[name][side].append(value)
    for name, values in results.items():
        print_row(name, *values)
