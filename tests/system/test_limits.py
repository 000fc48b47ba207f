"""What a guest may use, and what it gives back."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import MIB, assert_refused, host, in_the_lab, unshared, wait_until

CGROUPS = Path("/sys/fs/cgroup")


def root_mib(box):
    blocks, size = box.shell("stat -f -c '%b %S' /").split()
    return int(blocks) * int(size) // MIB


def test_the_root_grows_and_the_machine_changes_at_the_next_start(vmm):
    box = vmm.create("box", "--disk-size", "2G", "-m", "128")
    assert 1900 < root_mib(box) <= 2048
    assert box.ask("stats")["disk_bytes"] < 16 * MIB
    box.shell("fallocate -l 1G /big; echo kept >/file")
    assert b"No space left" in box.run("fallocate -l 2G /big").stderr

    assert_refused(vmm.attempt("update", "box", "--disk-size", "1G"), "can only grow")
    result = vmm.attempt("update", "box", "--disk-size", "100G", "--cpus", "2", "-m", "300")
    assert_refused(result, "next starts", status=0)
    vmm.do("stop", "box")
    vmm.do("start", "box")
    assert 95_000 < root_mib(box) <= 102_400
    cpus, kept, _, memory_kib, _ = box.shell("nproc; cat /file; head -n1 /proc/meminfo").split()
    assert (cpus, kept) == ("2", "kept") and 250_000 < int(memory_kib) < 310_000


def test_a_root_that_cannot_grow_is_an_error_at_first_but_never_locks_its_owner_out(vmm):
    host("sh", "-ec", """mkdir -p tree/bin; cp /bin/busybox tree/bin/; truncate -s 16M disk
        echo 1M,12M | sfdisk disk; mke2fs -qFt ext4 -E offset=1048576 -d tree disk 12M""")
    assert_refused(vmm.run("--disk-size", "1G", "--", "true", root="disk"), "in a partition")
    vmm.do("create", "box", "--rootfs", "disk")
    for words in ["stop"], ["update", "--disk-size", "1G"]:
        vmm.do(*words, "box")
    assert_refused(vmm.attempt("start", "box"), "keeps its size", "in a partition", status=0)
    assert "the root keeps its size" in vmm.do("logs", "box")


def test_memory_and_disk_space_go_back_to_the_host(vmm):
    box = vmm.create("box")
    box.shell("""dd if=/dev/zero of=/big bs=1M count=40 conv=fsync 2>&1
        dd if=/dev/zero of=/dev/shm/big bs=1M count=80 2>&1""")
    full = box.ask("stats")
    assert full["disk_bytes"] > 40 * MIB and full["disk_written_bytes"] > 40 * MIB
    box.shell("rm /big /dev/shm/big; sync")
    wait_until(lambda: box.ask("stats")["disk_bytes"] < 4 * MIB)
    wait_until(lambda: box.ask("stats")["memory_bytes"] < full["memory_bytes"] - 60 * MIB)


def test_a_read_only_root_cannot_be_made_writable(vmm):
    assert vmm.shell("""
        touch /tmp/a /run/a; touch /a 2>/dev/null || echo refused
        blockdev --setrw /dev/vda; mount -o remount,rw / 2>/dev/null || echo refused
        echo x | dd of=/dev/vda conv=fsync 2>/dev/null || echo refused
        """, "--read-only") == "refused\n" * 3


def test_a_read_only_root_gets_the_mount_points_that_it_lacks(vmm):
    host("sh", "-ec", """mkdir -p tree/bin; cp /bin/busybox tree/bin/; ln -s busybox tree/bin/sh
        mksquashfs tree root""")
    assert_refused(vmm.attempt("create", "box", "--rootfs", "root"), "add --read-only")
    vmm.do("volume", "create", "data", "--size", "16M")
    vmm.do("create", "box", "--rootfs", "root", "--read-only", "-v", "data:/new/data")
    assert vmm.do("exec", "box", "sh", "-ec", """
        touch /tmp/a /run/a /new/data/a; mount -o remount,rw / 2>/dev/null || true
        touch /new/a 2>/dev/null || echo refused""") == "refused\n"


def seconds_for(box, script):
    began = time.monotonic()
    box.shell(script)
    return time.monotonic() - began


def test_the_disks_rate_holds_and_can_be_lifted(vmm):
    box = vmm.create("box", "--disk-rate", "4M")
    assert seconds_for(box, "dd if=/dev/vda of=/dev/null bs=1M count=16 iflag=direct 2>&1") > 3.5
    vmm.do("update", "box", "--disk-rate", "1k")
    stuck = box.start("dd if=/dev/zero of=/big bs=1M count=8 oflag=direct")
    with pytest.raises(subprocess.TimeoutExpired):
        stuck.wait(4)
    vmm.do("update", "box", "--disk-rate", "none")
    assert stuck.wait(120) == 0


def test_the_networks_rate_holds_each_way(vmm):
    Path("data").write_bytes(bytes(MIB))
    under = unshared("-n", """
        ip tuntap add tap0 mode tap user $(id -u); ip link set tap0 up
        ip address add 192.0.2.1/24 dev tap0; busybox httpd -f -h . -p 8080 & server=$!
        busybox nc -l -p 8081 -e dd of=copy 2>/dev/null & sink=$!
        until [ $(ss -Htl | wc -l) = 2 ]; do sleep 0.1; done
        "$@" || kill $sink; kill $server; wait $sink; exit""")
    times = vmm.shell("""
        now() { cut -d' ' -f1 /proc/uptime; }
        now; wget -qO /tmp/data http://192.0.2.1:8080/data; now; nc 192.0.2.1 8081 </tmp/data; now
        """, *"--tap tap0 --ip 192.0.2.2/24 --net-rate 256k".split(), under=under)
    began, received, sent = map(float, times.split())
    assert min(received - began, sent - received) > 3.5 and Path("copy").stat().st_size == MIB


def cpu_share(box):
    before = box.ask("stats")
    time.sleep(4)
    after = box.ask("stats")
    return (after["cpu_ms"] - before["cpu_ms"]) / (after["uptime_ms"] - before["uptime_ms"])


@in_the_lab
def test_the_cpu_quota_holds_can_be_changed_and_is_removed(vmm):
    box = vmm.create("box")
    box.detach("while :; do :; done")
    vmm.do("update", "box", "--cpu-quota", "10%")
    assert cpu_share(box) < 0.15
    vmm.do("update", "box", "--cpu-quota", "none")
    assert cpu_share(box) > 0.5

    vmm.do("update", "box", "--cpu-quota", "0.9")
    box.kill("supervisor")
    (cgroup,) = CGROUPS.glob("vmm-*")
    assert (cgroup / "cpu.max").read_text() == "90000 100000\n"
    vmm.do("gc")
    assert not cgroup.exists()
    vmm.do("start", "box")
    assert str(box.ask("inspect")["monitor_pid"]) in (cgroup / "cgroup.procs").read_text().split()
    vmm.do("rm", "box")
    assert not cgroup.exists()


@in_the_lab
def test_a_user_needs_a_delegated_cgroup_for_a_cpu_quota(vmm):
    delegated = CGROUPS / "delegated"
    os.mkdir(vmm.state)
    as_user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    within = ["sh", "-ec", f'echo $$ >{delegated}/cgroup.procs; exec "$@"', "-", *as_user]
    host("sh", "-ec", f"""echo +cpu >{CGROUPS}/cgroup.subtree_control; mkdir {delegated}
        chown -R 54321 {delegated} {vmm.state}""")
    try:
        result = vmm.run("--cpu-quota", "0.9", "--", "true", under=as_user)
        assert_refused(result, "--cpu-quota cannot be enforced", "Delegate=yes")
        process = vmm.start_script("echo ready; read go", "-i", "--cpu-quota", "0.9", under=within)
        (cgroup,) = delegated.glob("vmm-*")
        assert len((cgroup / "cgroup.threads").read_text().split()) >= 2
        process.communicate(b"\n")
        assert (process.returncode, cgroup.exists()) == (0, False)
    finally:
        vmm.clean_up()
        delegated.rmdir()


@pytest.mark.parametrize("limit", [["--pids", "40"],
                                   pytest.param(["-m", "256"], marks=pytest.mark.slow)])
def test_the_agent_answers_during_a_fork_bomb_and_the_caller_is_told(vmm, limit):
    box = vmm.create("box", *limit)
    number = box.detach("exec hog processes")
    wait_until(lambda: box.events("strain"))
    assert box.run("echo alive").stdout == b"alive\n"
    vmm.do("kill", "box", number)
    result = vmm.attempt("attach", "box", number)
    assert result.returncode == 137 and b"warning: the guest" in result.stderr
    wait_until(lambda: box.run("pidof hog").returncode == 1)


def test_the_limit_on_processes_can_be_changed(vmm):
    box = vmm.create("box", "--pids", "5")
    script = "for i in 1 2 3 4 5 6; do sleep 1000 & done; killall sleep"
    result = box.run(script)
    assert result.returncode == 2 and b"limit on processes" in result.stderr
    vmm.do("update", "box", "--pids", "none")
    box.shell(script)


def test_the_agent_outlives_a_command_that_takes_all_memory_and_the_caller_is_told(vmm):
    box = vmm.create("box", "-m", "64")
    assert_refused(box.run("exec hog memory"), "ran out of memory", status=137)
    assert box.shell("echo alive") == "alive\n" and box.ask("stats")["oom_kills"] == 1
