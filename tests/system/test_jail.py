"""The jail from outside, a monitor that has been taken over, and what is left after a kill."""

import os
import re
import select
import signal
from pathlib import Path

import pytest
from harness import MIB, TIMEOUT_S, Sandbox, assert_refused, finish, read_until
from processes import descriptors_of, family, status_of, threads_of

NAMESPACES = ["user", "mnt", "pid", "net", "ipc", "uts"]


def test_the_monitor_is_in_every_layer_of_its_jail(vmm):
    with open(vmm.program) as inherited:
        process = vmm.start_script("echo ready; sleep 1000", "--cpus", "2", "--jail", "strict",
                                   pass_fds=[inherited.fileno()])
    monitor = family(process)["monitor"]
    threads = threads_of(monitor)
    assert len(threads) >= 3
    for status in threads:
        assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
        for kind in "Inh", "Prm", "Eff", "Bnd", "Amb":
            assert int(status[f"Cap{kind}"][0], 16) == 0
    status = status_of(monitor)
    assert status["NSpid"][-1] == "1" and set(status["Uid"]) == {str(os.getuid() or 65534)}
    assert Path(f"/proc/{monitor}/net/dev").read_text().count(":") == 1
    (mount,) = Path(f"/proc/{monitor}/mountinfo").read_text().splitlines()
    assert " / / ro,nosuid,nodev,noexec" in mount
    assert status["Groups"] == (status_of("self")["Groups"] if os.getuid() else [])
    assert os.listdir(f"/proc/{monitor}/root") == []
    assert Path(f"/proc/{monitor}/environ").read_bytes() == b""
    for name in NAMESPACES:
        assert os.readlink(f"/proc/{monitor}/ns/{name}") != os.readlink(f"/proc/self/ns/{name}")
    files = descriptors_of(monitor)
    named = {file for file in files if file.startswith("/") and not file.endswith("(deleted)")}
    assert named == {"/dev/null", str(vmm.root)}
    assert not [file for file in files if "seccomp" in file or file.startswith("pipe")]


def test_the_rings_of_1000_monitors_fit_the_default_limit_on_locked_memory(vmm):
    process = vmm.start("--kernel", vmm.helper("hang.elf"))
    read_until(process.stdout, b"hanging\n")
    maps = Path(f"/proc/{family(process)['monitor']}/maps").read_text()
    ranges = re.findall(r"^(\w+)-(\w+) .*\[io_uring\]$", maps, re.M)
    assert 0 < 1000 * sum(int(end, 16) - int(start, 16) for start, end in ranges) <= 8 * MIB


def test_a_missing_layer_is_a_warning_or_under_strict_an_error(vmm):
    under = [vmm.helper("deny"), "landlock_restrict_self"]
    assert_refused(vmm.run("--", "true", under=under), "warning", "Landlock", status=0)
    result = vmm.boot_bare("hang", "--jail", "strict", under=under)
    assert_refused(result, "--jail strict", "Landlock")
    assert result.stdout == b""


def test_with_no_seccomp_no_guest_runs(vmm):
    result = vmm.boot_bare("hang", under=[vmm.helper("deny"), "seccomp"])
    assert_refused(result, "cannot load the seccomp filter")
    assert result.stdout == b""


def test_without_io_uring_disks_work_and_vmm_says_so(vmm):
    Path("disk").write_bytes(b"x" * 65536)
    result = vmm.run("--disk", "disk", "--", "sh", "-ec", """
        blkdiscard /dev/vdb; echo kept | dd of=/dev/vdb conv=fsync 2>/dev/null
        seq 50000 >/big; sync; echo 3 >/proc/sys/vm/drop_caches; tail -n1 /big
        """, under=[vmm.helper("deny"), "io_uring_setup"])
    assert_refused(result, "warning", "without io_uring", status=0)
    assert (result.stdout, Path("disk").read_bytes().rstrip(b"\0")) == (b"50000\n", b"kept\n")


@pytest.mark.parametrize(
    "act, status, phrase",
    [
        ("open", 125, "forbidden system call: openat("),
        ("socket", 125, "forbidden system call: socket("),
        ("ioctl", 125, ", 0xae01, "),
        ("babble", 125, "malformed message"),
        ("restart", 125, "malformed message"),
        ("deaf", 125, "stopped listening"),
        ("hide", 125, "the monitor was killed"),
        ("linger", 125, "could not run the guest"),
        ("escape", 125, r"\x1b\x1b"),
        ("flood", 124, "time limit"),
    ],
)
def test_a_monitor_that_has_been_taken_over_is_ended(vmm, act, status, phrase):
    limit = ["--timeout", "5"] if status == 124 else []
    result = vmm.run("--name", "box", "--append", act, *limit, "--", "true",
                     env=vmm.with_rogue("rogue_monitor", "vmm-monitor"))
    assert_refused(result, phrase, status=status)
    box = Sandbox(vmm, "box")
    is_violation = act in ("open", "socket", "ioctl", "babble", "restart", "deaf")
    assert [(event["process"], phrase in event["reason"]) for event in box.events("violation")] == [
        ("monitor", True)] * is_violation
    assert len(box.events("fault")) < 100 and box.verdict() == "finished"


@pytest.mark.parametrize("victim", ["caller", "supervisor", "monitor"])
def test_a_kill_leaves_no_process_and_only_files_that_gc_removes(vmm, victim):
    process = vmm.start("--kernel", vmm.helper("hang.elf"), "--cpus", "2", "--vsock", "v")
    read_until(process.stdout, b"hanging\n")
    pidfds = {name: os.pidfd_open(pid) for name, pid in family(process).items()}
    signal.pidfd_send_signal(pidfds[victim], signal.SIGKILL)
    for name, pidfd in pidfds.items():
        assert select.select([pidfd], [], [], TIMEOUT_S)[0], f"the {name} lives"
    if victim != "caller":
        assert_refused(finish(process), f"{victim} was killed by signal 9")
    if victim == "supervisor":
        ((name, state),) = vmm.states().items()
        assert (state, os.listdir(), vmm.do("gc")) == ("dead", ["v"], f"{name}\n")
    assert (os.listdir(), vmm.leftovers()) == ([], [])


def test_a_signal_before_the_command_starts_ends_the_run(vmm):
    process = vmm.start("--kernel", vmm.helper("hang.elf"))
    read_until(process.stdout, b"hanging\n")
    process.terminate()
    assert finish(process).returncode == 143
