"""A diff of what a real guest has changed, against `diff -r`. Neither needs KVM to be timed."""

import functools
import os
import random
import subprocess
import time
from pathlib import Path

from method import Sample, compare, output_of

FILES = 100_000
FILES_IN_A_DIRECTORY = 100
FILE_BYTES = 2048
CHANGES = """cd data; for n in 1 250 500 750; do echo more >>d$n/0; done
    rm d2/1 d400/2 d999/3; for n in 3 600 900; do echo new >d$n/new; done"""
CHANGE_COUNT = 10


def make_root(stock: Path) -> None:
    chance, tree = random.Random(1), stock / "before"
    for number in range(FILES):
        path = tree / f"data/d{number // FILES_IN_A_DIRECTORY}/{number % FILES_IN_A_DIRECTORY}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.randbytes(FILE_BYTES // 2).hex("\n", 32))
    output_of(["sh", "-ec", """mkdir "$0/bin"; cp /bin/busybox "$0/bin/sh"; ln -s sh "$0/bin/rm"
        mke2fs -qt ext4 -b 4096 -N 120000 -d "$0" "$0.ext4" 1G""", str(tree)])


def make_changes(stock: Path) -> None:
    output_of(["./vmm", "create", "box", "--rootfs", str(stock / "before.ext4")])
    try:
        output_of(["./vmm", "exec", "box", "--", "sh", "-ec", CHANGES])
        output_of(["./vmm", "snapshot", "create", "box", "changed", "--disk-only"])
    finally:
        output_of(["./vmm", "rm", "-f", "box"])
    output_of(["cp", "-r", "--sparse=always", "state/snapshots", str(stock)])


def measure(name: str, words: list[str], mark: str) -> Sample:
    """MARK is in the output once for each change."""
    began = time.monotonic()
    output = subprocess.run(words, stdout=subprocess.PIPE, text=True).stdout
    took = 1000 * (time.monotonic() - began)
    if output.count(mark) != CHANGE_COUNT:
        raise SystemExit(f"bench: {words[0]} has not found the changes:\n{output}")
    return {f"{CHANGE_COUNT} changes among {FILES:,} files, {name} (ms)": took}


def compare_diff(stock: Path, rounds: int) -> None:
    before, after = str(stock / "before"), str(stock / "after")
    output_of(["cp", "-r", before, after])
    output_of(["sh", "-ec", f'cd "$0"; {CHANGES}', after])
    os.environ["VMM_HOME"] = str(stock)
    os.sync()
    for name, ours, our_mark, theirs, their_mark in [
            ("listed", "", " /data/", "-rq", "\n"),
            ("as a patch", "--patch", "diff --git ", "-ruN", "diff -ruN ")]:
        words = f"./vmm diff --until changed {ours}".split()
        compare(functools.partial(measure, name, words, our_mark),
                functools.partial(measure, name, ["diff", theirs, before, after], their_mark),
                rounds)
