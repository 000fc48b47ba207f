"""Each system call and each allocation of a start fails in turn."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
from harness import MIB, sparse_file

PARTS = {"vmm": "cli", "vmm-supervisor": "supervisor", "vmm-monitor": "monitor"}


def find_flaw(vmm, result):
    said = result.stderr.decode().splitlines()
    errors = [line for line in said if not line.startswith("vmm: warning: ")]
    left = vmm.leftovers() + [str(path) for path in Path().glob("socket*")]
    if left:
        vmm.attempt("gc")
        return f"it has left {left}"
    if result.returncode == 0:
        return (errors or result.stdout != b"hello\n") and "it has not worked"
    if result.returncode != 125 or len(errors) != 1 or not errors[0].startswith("vmm: "):
        return f"it has exited with {result.returncode}"
    return "Success" in errors[0] and "it names no cause"


@pytest.mark.parametrize("stride", [97, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["call", "allocation"])
@pytest.mark.parametrize("program", PARTS)
def test_a_start_that_fails_says_why_and_leaves_nothing(vmm, program, kind, stride):
    environment = vmm.with_rogue("fallible_supervisor", "vmm-supervisor")
    shutil.copy(vmm.helper("fallible_monitor"), "libexec/vmm-monitor")
    vmm.program = shutil.copy(vmm.helper("fallible_cli"), "./vmm")
    sparse_file("disk", MIB)
    flaws = []
    for number in itertools.count(1, stride):
        result = vmm.boot_bare("hello", "--cpus", "2", "--disk", "disk", "--vsock", "socket",
                               "--allow", "a.test", "--timeout", "60", env=environment,
                               under=[vmm.helper("inject"), program, kind, str(number)])
        if not os.path.exists("injected"):
            break
        if flaw := find_flaw(vmm, result):
            flaws.append(f"{number} {Path('injected').read_text()}: {flaw}: {result.stderr}")
            print(flaws[-1])
        os.unlink("injected")
    assert number > 1 and (result.returncode, result.stderr) == (0, b"")
    assert not flaws, "\n".join(flaws)
