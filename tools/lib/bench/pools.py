"""A run from a pool: against another monitor's restore, and against an `exec`."""

import contextlib
import json
import subprocess
import time
from collections.abc import Callable, Iterator

from contenders import Restore
from machines import steps_of
from method import HUNG_S, QUIET_S, compare
from snapshots import sandbox, time_restore, timed, vmm

CLAIM = "run", "--pool", "pool"


def await_full_pool() -> None:
    """An empty pool would give an ordinary start."""
    deadline = time.monotonic() + HUNG_S
    while (info := json.loads(vmm("pool", "ls", "--json"))[0])["ready"] < info["size"]:
        if time.monotonic() > deadline:
            raise subprocess.SubprocessError(f"the pool does not fill: {info}")
        time.sleep(4 * QUIET_S)


@contextlib.contextmanager
def pool() -> Iterator[None]:
    """Its sandboxes are clones of `box`, which also runs."""
    with sandbox("box"):
        vmm("pool", "create", "pool", "--from", "box", "--size", "1")
        try:
            if "claimed from the pool" not in steps_of(
                    ["./vmm", *CLAIM, "--timings", "--", "true"], "total"):
                raise SystemExit("bench: vmm has not used its pool")
            yield
        finally:
            vmm("pool", "rm", "pool")


def compare_claims(remark: str, other: Callable[[], float], rounds: int) -> None:
    """Neither side begins while the sandbox that was last claimed is being replaced."""
    def measure(time_start: Callable[[], float]) -> dict[str, float]:
        await_full_pool()
        return {f"`run --pool P -- true`, {remark} (ms)": time_start()}

    with pool():
        compare(lambda: measure(lambda: timed(*CLAIM, "--", "true")), lambda: measure(other),
                rounds)


def compare_restore(save: Callable[[], Restore], rounds: int) -> None:
    restore = save()
    compare_claims("against a restore", lambda: time_restore(restore), rounds)


def compare_exec(rounds: int) -> None:
    compare_claims("against an `exec`", lambda: timed("exec", "box", "--", "true"), rounds)
