"""Snapshots and forks of real guests. What needs no guest is in tests/host."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

import pytest
from chunks import read_chunks, write_chunks
from harness import BUILD, MIB, TOP, Sandbox, assert_refused, finish, host, in_the_lab, read_until
from harness import sparse_file, wait_until
from processes import child_named, descriptors_of, status_of, stopped

IDENTITY = """hostname; cat /etc/machine-id; head -c16 /dev/urandom | md5sum | cut -c-32
    date +%s; cut -d' ' -f1 /proc/uptime"""
VALUE = "tok-4f9c2e71b8d3a6e05"


def snapshots(vmm):
    return {snapshot["name"]: snapshot for snapshot in vmm.ask("snapshot", "ls")}


def writable_layers(pid):
    """The inodes of those that a process could write to, by a descriptor or a mapping."""
    def inode_if_so(fd):
        flags = re.search(r"flags:\s+(\d+)", Path(f"/proc/{pid}/fdinfo/{fd.name}").read_text())
        return ".layer" in os.readlink(fd) and int(flags[1], 8) & os.O_ACCMODE and fd.stat().st_ino

    found = set(filter(None, descriptors_of(pid, inode_if_so)))
    for fields in map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines()):
        if fields[-1].endswith(".layer") and fields[1].endswith("s"):
            found.add(int(fields[4]))
    return found


@pytest.mark.parametrize("memory", ["128M", pytest.param("4G", marks=pytest.mark.slow)])
def test_a_clone_goes_on_from_the_instant_and_is_a_machine_of_its_own(vmm, memory):
    box = vmm.create("box", "--cpus", "2", "--memory", memory, "-e", "A=1", "-e", "B=2",
                     "--pids", "9")
    task = box.churn()
    box.shell("echo disk >/file; echo memory >/dev/shm/file")
    before = float(box.shell("cut -d' ' -f1 /proc/uptime"))
    vmm.do("snapshot", "create", "box", "warm")
    assert snapshots(vmm)["warm"]["used_bytes"] < (64 if memory == "128M" else 128) * MIB
    box.shell("echo later >/file; echo later >/dev/shm/file")
    assert not writable_layers(box.ask("inspect")["monitor_pid"]) & {
        path.stat().st_ino for path in vmm.state.glob("snapshots/warm/*")}
    box.end_churn(task)
    vmm.do("rm", "box")

    vmm.do("create", "one", "--from", "warm", "--jail", "strict")
    one, began = Sandbox(vmm, "one"), int(time.time())
    first = one.shell(IDENTITY).split()
    second = vmm.do("run", "--from", "warm", "--name", "two", "-e", "B=3", "--", "sh", "-ec", f"""
        {IDENTITY}; echo $A$B $(cat /file /dev/shm/file) $(taskset 2 nproc --all)
        for i in $(seq 12); do sleep 1000 & done""").split()
    assert (first[0], second[0], second[5:]) == ("one", "two", ["13", "disk", "memory", "2"])
    assert all(re.fullmatch("[0-9a-f]{32}", each) for each in first[1:3] + second[1:3])
    assert len({*first[1:3], *second[1:3]}) == 4
    assert began - 1 <= int(first[3]) <= int(second[3]) <= time.time() + 1
    assert min(float(first[4]), float(second[4])) > before

    monitor = one.ask("inspect")["monitor_pid"]
    assert (status_of(monitor)["Seccomp"], status_of(monitor)["CapEff"]) == (["2"], ["0" * 16])
    assert len(writable_layers(monitor)) == 1
    vmm.do("snapshot", "verify", "warm")
    vmm.do("snapshot", "rm", "warm")
    one.end_churn(task)
    vmm.do("stop", "one")
    vmm.do("start", "one")
    assert one.shell("hostname; cat /etc/machine-id /file").split() == [*first[:2], "disk"]
    vmm.do("rm", "one")
    assert (vmm.layers(), vmm.leftovers()) == (set(), [])


@in_the_lab
def test_a_busy_guest_regains_huge_pages_and_its_next_snapshot_still_holds_only_changes(vmm):
    def count_huge_pages():
        return int(host("unshare", "-m", "sh", "-ec", f"""mount -t debugfs - /sys/kernel/debug
            cat /sys/kernel/debug/kvm/{monitor}-*/pages_2m"""))

    box = vmm.create("box", "--memory", "128")
    monitor, task = box.ask("inspect")["monitor_pid"], box.churn(2, 200_000)
    box.shell("cd /dev/shm; head -c 2000000 /dev/urandom >gone; echo first >file")
    for name in "first", "second":
        vmm.do("snapshot", "create", "box", name)
        assert count_huge_pages() == 0
        if name == "first":
            spinner = box.detach("while :; do :; done")
            wait_until(count_huge_pages)
            vmm.do("kill", "box", spinner)
            box.shell("cd /dev/shm; dd if=/dev/zero of=gone conv=notrunc count=4000 2>&-")
            box.shell("echo second >/dev/shm/file")
    sizes = {name: snapshot["used_bytes"] for name, snapshot in snapshots(vmm).items()}
    assert sizes["second"] - sizes["first"] < sizes["first"] / 3
    vmm.do("rm", "box")
    vmm.do("create", "clone", "--from", "second")
    clone = Sandbox(vmm, "clone")
    assert clone.shell("cd /dev/shm; tr -d '\\0' <gone; cat file") == "second\n"
    clone.end_churn(task)


@pytest.mark.slow
def test_later_snapshots_hold_only_changes_and_long_chains_are_merged(vmm):
    box = vmm.create("box", "--memory", "128")
    task = box.churn(2, 200_000)
    for number in range(11):
        box.shell(f"echo {number} >>/story; sync")
        vmm.do("snapshot", "create", "box", f"s{number}")
    sizes = {name: snapshot["used_bytes"] for name, snapshot in snapshots(vmm).items()}
    assert sizes["s1"] - sizes["s0"] < sizes["s0"] / 4
    assert max(len(list(path.iterdir())) for path in vmm.state.glob("snapshots/*")) <= 17
    box.end_churn(task)
    vmm.do("rm", "box")
    vmm.do("snapshot", "rm", *(f"s{number}" for number in range(10) if number != 3))

    vmm.do("snapshot", "export", "s10", "file")
    vmm.do("snapshot", "import", "file", "copy")
    assert vmm.do("--from", "s3", "--", "cat", "/story").split() == list("0123")
    for name in "s10", "copy":
        vmm.do("create", name, "--from", name)
        clone = Sandbox(vmm, name)
        story = clone.shell("echo 3 >/proc/sys/vm/drop_caches; cat /story")
        assert story.split() == list(map(str, range(11)))
        clone.end_churn(task)


def test_a_fork_of_a_fork_outlives_its_parents(vmm):
    parent = vmm.create("parent", "-l", "team=a", "--pids", "50", "--read-only")
    busy = parent.start("echo ready; read line; echo $line; exit 3", "-i")
    read_until(busy.stdout, b"ready\n")
    parent.shell("echo parent >/tmp/story")
    vmm.do("fork", "parent", "left", "right", "-l", "role=child", "-e", "A=1")
    assert (finish(busy, b"first\n").stdout, busy.returncode) == (b"first\n", 3)
    left, right = Sandbox(vmm, "left"), Sandbox(vmm, "right")
    left.shell("echo left >>/tmp/story")
    vmm.do("fork", "left", "last")
    vmm.do("rm", "parent", "left")

    last = Sandbox(vmm, "last")
    assert last.shell("cat /tmp/story; hostname; echo $A").split() == [
        "parent", "left", "last", "1"]
    assert right.shell("cat /tmp/story") == "parent\n"
    info = last.ask("inspect")
    assert (info["labels"], info["config"]["pids"]) == ({"team": "a", "role": "child"}, 50)
    (task,) = last.ask("ps")
    result = vmm.attempt("attach", "last", str(task["id"]), "-i", input=b"second\n")
    assert (result.stdout, result.returncode) == (b"second\n", 3)
    assert_refused(vmm.attempt("fork", "last", "new", "right"), "right exists already")
    vmm.do("rm", "right", "last")
    assert (vmm.layers(), vmm.leftovers()) == (set(), [])


def test_a_snapshot_of_the_disk_alone_boots_and_keeps_its_image(vmm):
    vmm.do("image", "import", vmm.root, "base")
    vmm.do("create", "box", "--image", "base")
    box = Sandbox(vmm, "box")
    box.shell("echo unsynced >/file; echo memory >/dev/shm/file")
    vmm.do("snapshot", "create", "box", "running", "--disk-only")
    box.shell("echo later >>/file")
    vmm.do("stop", "box")
    assert_refused(vmm.attempt("snapshot", "create", "box", "whole"), "is stopped")
    for name in "stopped", "again":
        vmm.do("snapshot", "create", "box", name, "--disk-only")
    vmm.do("rm", "box")
    vmm.do("image", "rm", "base")
    assert vmm.do("--from", "running", "--name", "clone", "--", "sh", "-c",
                  "cat /file; ls /dev/shm; hostname; hostname -i").split() == [
        "unsynced", "clone", "127.0.0.1"]
    assert vmm.do("--from", "again", "--cpus", "2", "--", "sh", "-c",
                  "cat /file; nproc").split() == ["unsynced", "later", "2"]
    vmm.do("snapshot", "rm", "running", "stopped", "again")
    vmm.do("gc")
    assert list(vmm.state.glob("images/*")) == []


@pytest.mark.slow
def test_a_clone_has_its_own_policy_and_what_its_guest_remembers_still_works(vmm, world):
    vmm.do("create", "box", "--rootfs", BUILD / "guest/debian.ext4", "--memory", "256", "--secret",
           "TOKEN@api.test", "--allow", "web.test:7,80", **world.token(VALUE))
    box = Sandbox(vmm, "box")
    address = box.shell("""cp $SSL_CERT_FILE /tmp/trusted; getent hosts web.test >/dev/null
        getent hosts api.test""").split()[0]
    waiting = box.detach("bash -c 'exec 3<>/dev/tcp/web.test/7; touch /tmp/open; cat <&3'")
    box.shell("until [ -e /tmp/open ]; do sleep 0.1; done")
    vmm.do("snapshot", "create", "box", "warm")
    vmm.do("fork", "box", "child", **world.options())
    assert not any(VALUE.encode() in path.read_bytes() for path in vmm.state.glob("*/*/checkpoint"))
    curl = (f"curl -sS --cacert /tmp/trusted --resolve api.test:443:{address} "
            '-H "Authorization: $TOKEN" https://api.test/hello')

    assert Sandbox(vmm, "child").shell(curl) == "hello\n" and world.logins() == {VALUE}
    assert b"reset by peer" in vmm.attempt("attach", "child", waiting).stderr
    assert [task["state"] for task in box.ask("ps")] == ["running"]
    assert vmm.do("--from", "warm", "--secret", "TOKEN@api.test", "--", "sh", "-c", curl,
                  **world.token("another-value")) == "hello\n"
    assert world.logins() == {"another-value"}
    closed = vmm.attempt("--from", "warm", "--", "sh", "-c", curl, **world.token(VALUE))
    assert closed.returncode == 7 and b"--allow api.test" in closed.stderr and not world.logins()


def test_what_cannot_go_along_is_refused_and_a_changed_base_is_too(vmm):
    sparse_file("data", MIB)
    writer = vmm.create("writer", "--disk", "data")
    for words in ("snapshot", "create", "writer", "s"), ("fork", "writer", "child"), (
            "migrate", "writer", "exec:cat"):
        assert_refused(vmm.attempt(*words), "writable --disk or volume")
    assert writer.shell("echo fine") == "fine\n"
    vmm.do("rm", "writer")

    host("cp", "--sparse=always", vmm.root, "root")
    vmm.do("create", "box", "--rootfs", "root", "--disk", "data:ro")
    vmm.do("snapshot", "create", "box", "s")
    assert_refused(vmm.attempt("snapshot", "create", "box", "s"), "s exists already")
    assert_refused(vmm.attempt("--from", "s", "--memory", "1G", "--", "true"), "--memory cannot")
    assert vmm.do("--from", "s", "--", "cat", "/sys/block/vdb/size") == "2048\n"
    assert vmm.states() == {"box": "running"}


def list_fields(machine):
    """Their names and sizes. The size of CPUID is the host's."""
    while machine:
        name, _, rest = machine.partition(b"\0")
        size = int.from_bytes(rest[:4], "little")
        machine = rest[4 + size:]
        yield name, name == b"cpuid" or size


def test_the_machines_state_is_still_format_1_and_a_cpu_that_lacks_a_feature_is_refused(vmm):
    vmm.create("box", "--cpus", "2", "--memory", "64")
    vmm.do("snapshot", "create", "box", "here")
    checkpoint = vmm.state / "snapshots/here/checkpoint"
    original = read_chunks(checkpoint.read_bytes())
    fixture = read_chunks((TOP / "tests/fixtures/format-1.snapshot").read_bytes())
    assert list(list_fields(original[1].data)) == list(list_fields(fixture[-2].data))

    def refused(edit, *phrases):
        machine = bytearray(original[1].data)
        edit(machine)
        checkpoint.write_bytes(write_chunks(
            [original[0], original[1]._replace(data=bytes(machine)), original[2]]))
        assert_refused(vmm.attempt("--from", "here", "--", "true"), *phrases)

    def claim_both_vendors(machine):
        for leaf in range(machine.index(b"cpuid\0") + 10, machine.index(b"cpu0."), 40):
            if machine[leaf:leaf + 8] == (7).to_bytes(8, "little"):
                machine[leaf + 26] |= 1 << 7  # AVX512-FP16, which only Intel has
            if machine[leaf:leaf + 8] == (0x80000001).to_bytes(8, "little"):
                machine[leaf + 20] |= 1 << 6  # SSE4A, which only AMD has

    def change_vendor(machine):
        at = machine.index(b"cpuid\0") + 10 + 16
        machine[at:at + 4] = b"Some"

    lacking = {"avx512_fp16", "sse4a"} - set(Path("/proc/cpuinfo").read_text().split())
    refused(claim_both_vendors, "CPU lacks features", *lacking)
    refused(change_vendor, "began on a CPU from Some")
    refused(lambda machine: machine.extend(b"new\0"), "more than this vmm knows")
    refused(lambda machine: machine.pop(), "the machine's state has no slot6.")


@in_the_lab
def test_a_full_disk_or_a_crash_while_saving_leaves_all_as_it_was(vmm):
    @contextlib.contextmanager
    def held_at_its_draft(*words):
        layers = set(vmm.state.glob("sandboxes/box/*.layer"))
        with stopped(info["monitor_pid"]):
            saving = vmm.begin(*words)
            wait_until(lambda: set(vmm.state.glob("sandboxes/box/*.layer")) - layers)
            (draft,) = set(vmm.state.glob("sandboxes/box/*.layer")) - layers
            yield saving, draft

    vmm.state.mkdir()
    host("mount", "-t", "tmpfs", "-o", "size=200M", "none", vmm.state)
    try:
        box = vmm.create("box", "--memory", "128")
        task, info = box.churn(), box.ask("inspect")
        vmm.do("snapshot", "create", "box", "first")
        box.shell("dd if=/dev/urandom of=/dev/shm/file bs=1M count=16 2>/dev/null")
        room = shutil.disk_usage(vmm.state).free
        host("fallocate", "-l", str(room - 15 * MIB), vmm.state / "filler")
        for words in ("snapshot", "create", "box", "second"), ("sleep", "box"):
            with held_at_its_draft(*words) as (saving, draft):
                kept = draft.open()
            # So the guest has no more room than in the instant before the draft is removed.
            with kept:
                assert_refused(finish(saving), "No space left")
                box.shell("dd if=/dev/zero of=$(mktemp -p /) bs=1M count=1 conv=fsync 2>/dev/null")
        (vmm.state / "filler").unlink()

        with held_at_its_draft("snapshot", "create", "box", "second") as (saving, _):
            os.kill(child_named(info["supervisor_pid"], "vmm-snapshot"), 9)
        assert_refused(finish(saving), "vmm-snapshot was killed")
        assert (list(snapshots(vmm)), box.state()) == (["first"], "running")

        digest = box.shell("md5sum /dev/shm/file")
        vmm.do("snapshot", "create", "box", "second")
        vmm.do("snapshot", "verify", "first", "second")
        box.end_churn(task)
        vmm.do("create", "clone", "--from", "second")
        assert Sandbox(vmm, "clone").shell("md5sum /dev/shm/file") == digest
        Sandbox(vmm, "clone").end_churn(task)
    finally:
        vmm.clean_up()
        host("umount", "--lazy", vmm.state)


@pytest.mark.slow
def test_systemd_goes_on_in_a_clone(vmm):
    vmm.do("create", "box", "--rootfs", BUILD / "guest/debian.ext4", "--init")
    script = "cat /etc/machine-id; systemctl is-active systemd-journald"
    before = Sandbox(vmm, "box").shell(script).split()
    vmm.do("fork", "box", "child")
    after = Sandbox(vmm, "child").shell(script).split()
    assert after[0] != before[0] and after[1] == "active"
    vmm.do("stop", "child")
