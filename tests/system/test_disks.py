"""Roots and other disks."""

import hashlib
import os
import random
from pathlib import Path

import pytest
from harness import MIB, assert_refused, finish, host, sparse_file, unshared
from processes import family, threads_of


def make_tree():
    host("sh", "-ec", "mkdir -p tree/bin; cp /bin/busybox tree/bin/; ln -s busybox tree/bin/sh")


def test_each_run_writes_to_a_root_of_its_own(vmm):
    before = vmm.root.stat()
    first = vmm.start_script("echo mine >/note; sync; echo ready; read go; cat /note", "-i")
    assert vmm.shell("""
        test ! -e /note; seq 100000 >/big; sync; echo 3 >/proc/sys/vm/drop_caches; tail -n1 /big
        """) == "100000\n"
    assert finish(first, b"\n").stdout == b"mine\n"
    assert vmm.root.stat().st_mtime_ns == before.st_mtime_ns


def test_disks_come_in_order_and_are_written_in_place_unless_read_only(vmm):
    data = random.Random(3).randbytes(2 * MIB)
    Path("in:put").write_bytes(data)
    sparse_file("output", 2 * MIB)
    assert vmm.shell("""
        cat /sys/block/vdb/ro /sys/block/vdc/ro; cat /dev/vdb >/dev/vdc
        blockdev --setrw /dev/vdb; echo x | dd of=/dev/vdb conv=fsync 2>/dev/null || echo refused
        """, "--disk", "in:put:ro", "--disk", "output") == "1\n0\nrefused\n"
    assert Path("in:put").read_bytes() == data and Path("output").read_bytes() == data


def test_a_file_system_on_a_disk_is_left_clean_with_no_sync_by_the_command(vmm):
    host("mke2fs", "-qt", "ext4", "data", "8M")
    vmm.shell("mount /dev/vdb /mnt; echo kept >/mnt/file; sleep 99 >/mnt/open &", "--disk", "data")
    assert "needs_recovery" not in host("dumpe2fs", "-h", "data")
    host("e2fsck", "-fn", "data")
    assert host("debugfs", "-R", "cat file", "data") == "kept\n"


def test_discard_and_write_zeroes_reach_the_file(vmm):
    Path("disk").write_bytes(b"x" * 4 * MIB)
    limits = vmm.shell(f"""
        cat /sys/block/vdb/queue/write_zeroes_max_bytes
        blkdiscard -o {MIB} -l {2 * MIB} /dev/vdb""", "--disk", "disk")
    assert int(limits) > 0
    assert Path("disk").read_bytes() == b"x" * MIB + bytes(2 * MIB) + b"x" * MIB
    assert Path("disk").stat().st_blocks * 512 < 3 * MIB


def test_a_written_disk_is_locked_for_exactly_the_run(vmm):
    sparse_file("disk", MIB)
    writer = vmm.start_script("echo ready; read go", "-i", "--disk", "disk")
    assert_refused(vmm.run("--disk", "disk", "--", "true"), "disk is locked")
    assert finish(writer, b"\n").returncode == 0
    host("flock", "--nonblock", "disk", "true")


@pytest.mark.parametrize(
    "maker",
    ["mksquashfs tree root -nopad", "mkfs.erofs -zlz4 root tree", "mke2fs -d tree root 8M"],
)
def test_other_file_systems_boot_and_can_be_written(vmm, maker):
    make_tree()
    host(*maker.split())
    assert vmm.shell("echo written >/bin/new; cat /bin/new", root="root") == "written\n"


@pytest.mark.parametrize("label", ["gpt", "dos"])
def test_the_root_is_found_among_partitions(vmm, label):
    make_tree()
    sparse_file("disk", 20 * MIB)
    host("sfdisk", "disk", input=f"label: {label}\n1M,1M\n2M,4M\n6M,12M\n")
    host("mke2fs", "-qFt", "ext4", "-E", f"offset={2 * MIB}", "disk", "4M")
    host("mke2fs", "-qFt", "ext4", "-E", f"offset={6 * MIB}", "-d", "tree", "disk", "12M")
    assert vmm.shell("grep ' / ' /proc/mounts", root="disk").startswith("/dev/vda3 / ext4 rw")


def test_a_root_that_cannot_be_mounted_gets_one_line(vmm):
    Path("noise").write_bytes(hashlib.shake_128().digest(MIB))
    assert_refused(vmm.run("--", "true", root="noise"), "could not boot", "holds no ext4")
    host("cp", "--sparse=always", vmm.root, "cut")
    os.truncate("cut", 32 * MIB)
    assert_refused(vmm.run("--", "true", root="cut"), "cannot mount the root", "bad geometry")


def test_a_full_host_disk_is_an_io_error_in_the_guest_and_fails_the_run(vmm):
    os.mkdir("small")
    under = unshared("-m", "mount -t tmpfs -o size=4m none small; truncate -s 16M small/disk")
    result = vmm.run("--disk", "small/disk", "--", "sh", "-c", """
        for file in /big /dev/vdb; do dd if=/dev/zero of=$file bs=1M count=8 oflag=direct; done
        echo alive""", under=under, env={**os.environ, "VMM_HOME": "small"})
    assert (result.returncode, result.stdout) == (125, b"alive\n")
    assert result.stderr.count(b"Input/output error") == 2, result.stderr
    assert b"small/disk (/dev/vdb): No space left on device" in result.stderr


def test_a_disk_in_memory_is_served_with_no_worker(vmm):
    os.mkdir("memory")
    under = unshared("-m", "mount -t tmpfs none memory; truncate -s 2M memory/disk")
    # Before Linux 6.6, tmpfs refuses the flag that a write needs.
    can_write = [int(part) for part in os.uname().release.split(".")[:2]] >= [6, 6]
    target = "of=/dev/vdb oflag=direct" if can_write else "of=/dev/null"
    run = vmm.start_script(f"dd if=/dev/vdb iflag=direct {target} bs=4k && echo ready; read go",
                           "-i", "--disk", "memory/disk", under=under)
    threads = threads_of(family(run)["monitor"])
    assert sum(int(thread["voluntary_ctxt_switches"][0]) for thread in threads
               if thread["Name"][0].startswith("iou-wrk")) < 256
    assert b"512+0 records out" in finish(run, b"\n").stderr
