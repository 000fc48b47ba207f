"""The bytes of a root or a read-only disk decide whether it is the same, not its time or place."""

import os
from pathlib import Path

import pytest
from harness import MIB, Sandbox, assert_refused, host, sparse_file, wait_until


def flip_a_byte(path):
    """Its size and modification time stay as they were. To do it again undoes it."""
    before = os.stat(path)
    with open(path, "r+b", 0) as file:
        byte = file.read(1)[0]
        file.seek(0)
        file.write(bytes([byte ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def create(vmm, *options):
    vmm.do("create", "box", "--rootfs", "root", "--memory", "64", *options)
    box = Sandbox(vmm, "box")
    box.shell("echo kept >/file")
    return box


def test_the_same_bytes_go_on_working_when_touched_or_moved_and_others_are_refused(vmm):
    host("cp", "--sparse=always", vmm.root, "root")
    box = create(vmm, "--disk", sparse_file("data", MIB) + ":ro")
    vmm.do("snapshot", "create", "box", "s")
    os.utime("root")
    vmm.do("sleep", "box")
    for name in "root", "data":
        flip_a_byte(name)
        assert_refused(vmm.attempt("wake", "box"), name, "does not hold the bytes")
        assert_refused(vmm.attempt("--from", "s", "--", "true"), name, "does not hold the bytes")
        flip_a_byte(name)
        os.utime(name)

    host("cp", "--sparse=always", "root", "moved")
    os.unlink("root")
    assert_refused(vmm.attempt("wake", "box"), "vmm update box --rootfs")
    assert vmm.do("--from", "s", "--rootfs", "moved", "--", "cat", "/file") == "kept\n"
    assert_refused(vmm.attempt("update", "box", "--rootfs", "data"), "does not hold the bytes")
    vmm.do("update", "box", "--rootfs", "moved")
    assert box.shell("cat /file") == "kept\n"
    vmm.do("snapshot", "verify", "s")
    assert vmm.do("diff", "box", "--since", "s") == ""

    flip_a_byte("moved")
    assert_refused(vmm.attempt("sleep", "box"), "moved has changed")
    vmm.do("stop", "box")
    assert_refused(vmm.attempt("start", "box"), "moved has changed")


@pytest.mark.slow
def test_a_large_root_gets_its_digest_even_if_the_sandbox_stops_first(vmm):
    host("cp", "--sparse=always", vmm.root, "root")
    with open("root", "ab") as root:
        root.write(b"x" * 80 * MIB)
    box = create(vmm)
    vmm.do("stop", "box")
    wait_until(lambda: not vmm.is_state_in_use())
    os.utime("root")
    vmm.do("start", "box")
    assert box.shell("cat /file") == "kept\n"


@pytest.mark.slow
def test_a_sandbox_with_no_digest_goes_by_the_time_until_it_has_started_once(vmm):
    host("cp", "--sparse=always", vmm.root, "root")
    box = create(vmm)
    vmm.do("stop", "box")
    wait_until(lambda: not vmm.is_state_in_use())
    record = Path(vmm.state, "sandboxes/box/record")
    record.write_bytes(b"\0".join(field for field in record.read_bytes().split(b"\0")
                                  if not field.startswith(b"rootfs_digest=")))
    os.utime("root")
    result = vmm.attempt("start", "box")
    assert_refused(result, "touch -d")
    host("touch", "-d", result.stderr.split()[-2], "root")
    for command in "start", "stop", "start":
        vmm.do(command, "box")
        wait_until(lambda: b"rootfs_digest=" in record.read_bytes())
        os.utime("root")
    assert box.shell("cat /file") == "kept\n"


@pytest.mark.slow
def test_an_image_works_after_the_state_directory_has_lost_its_times(vmm):
    os.makedirs("tree")
    host("debugfs", "-R", "rdump / tree", vmm.root)
    vmm.do("image", "import", "tree", "small")
    vmm.do("create", "box", "--image", "small", "--memory", "64")
    box = Sandbox(vmm, "box")
    box.shell("echo kept >/file")
    vmm.do("sleep", "box")
    host("find", vmm.state / "images", "-type", "f", "-exec", "touch", "{}", "+")
    assert box.shell("cat /file") == "kept\n"
