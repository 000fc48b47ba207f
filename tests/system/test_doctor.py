"""`vmm doctor` does real work in each jail, finds the faults there, and leaves nothing."""

import json
import os
import signal

import pytest
from harness import finish, unshared, wait_until
from libraries import FORBIDDEN, HARMLESS, with_newer_library
from processes import child_named

WORK = ["jail", "tls", "import", "guest", "copy", "diff", "gateway"]


def examine(vmm, **options):
    """Returns the failures."""
    result = vmm.attempt("doctor", "--json", **options)
    found = {item["subject"]: item for item in json.loads(result.stdout)}
    failures = {name: item["detail"] for name, item in found.items()
                if item["verdict"] == "failure"}
    assert (result.returncode, result.stderr) == (125 if failures else 0, b"")
    assert failures or {found[name]["verdict"] for name in WORK} == {"ok"}
    assert vmm.leftovers() == [] and [*vmm.state.rglob("*")] == [vmm.state / "sandboxes"]
    return failures


def test_a_sound_host_passes_even_if_its_libraries_make_new_harmless_calls(vmm):
    for program in "vmm-convert", "vmm-compare", "vmm-stack", "vmm-proxy":
        environment = with_newer_library(vmm, program, HARMLESS.values())
    assert examine(vmm, env=environment) == {}


def test_each_helper_that_its_filter_ends_is_found_and_the_call_is_named(vmm):
    for program in "vmm-compare", "vmm-stack", "vmm-unpack":
        environment = with_newer_library(vmm, program, [FORBIDDEN["execve"]])
    failures = examine(vmm, env=environment)
    assert failures.keys() == {"diff", "gateway", "copy"}
    assert all("forbidden system call: execve(" in detail for detail in failures.values()), failures


@pytest.mark.slow
def test_a_monitor_that_fails_only_with_a_real_guest_is_found(vmm):
    under = [vmm.helper("deny"), "eventfd2"]
    assert examine(vmm, under=under).keys() == {"guest"}


def test_it_works_on_the_state_directorys_own_file_system(vmm):
    vmm.state.mkdir()
    under = unshared("-m", f"mount -t tmpfs -o size=512k,mode=700 - {vmm.state}")
    result = vmm.attempt("doctor", under=under)
    assert result.returncode == 125 and b"No space left" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["caller", "vmm-doctor"])
def test_a_kill_leaves_nothing_or_only_what_gc_removes(vmm, victim):
    process = vmm.begin("doctor")
    wait_until(lambda: [*vmm.state.glob("sandboxes/.doctor-*/sandboxes/doctor")])
    pid = process.pid if victim == "caller" else child_named(process.pid, victim)
    os.kill(pid, signal.SIGKILL)
    finish(process)
    wait_until(lambda: not [*vmm.live_helpers()])
    if victim != "caller":
        vmm.do("gc")
    assert vmm.leftovers() == []
