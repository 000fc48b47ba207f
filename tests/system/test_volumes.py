"""Named disks that outlive a sandbox."""

from harness import assert_refused, host


def test_a_volume_has_one_writer_or_many_readers_and_outlives_them(vmm):
    vmm.do("volume", "create", "data", "--size", "1G")
    writer = vmm.create("writer", "-v", "data:/srv/data")
    writer.shell("echo kept >/srv/data/file")
    for use in "data:/data", "data:/data:ro":
        assert_refused(vmm.run("-v", use, "--", "true"), "one writer or many readers")
    assert_refused(vmm.attempt("volume", "rm", "data"), "in use by the sandbox writer")
    vmm.do("rm", "writer")
    host("e2fsck", "-fn", vmm.state / "volumes/data.ext4")

    reader = vmm.create("reader", "-v", "data:/data:ro")
    assert vmm.shell("""cat /data/file; blockdev --setrw /dev/vdb
        echo x | dd of=/dev/vdb conv=fsync 2>/dev/null || echo refused
        """, "-v", "data:/data:ro") == "kept\nrefused\n"
    assert_refused(vmm.run("-v", "data:/data", "--", "true"), "in use")
    assert reader.run("touch /data/new").returncode == 1
    assert vmm.ask("volume", "ls")[0]["sandboxes"] == ["reader"]


def test_a_volume_whose_writer_was_killed_can_still_be_read(vmm):
    vmm.do("volume", "create", "data", "--size", "32M")
    writer = vmm.create("writer", "-v", "data:/data")
    writer.shell("echo kept >/data/file; sync")
    writer.kill("supervisor")
    before = (vmm.state / "volumes/data.ext4").read_bytes()
    assert vmm.shell("cat /data/file", "-v", "data:/data:ro") == "kept\n"
    assert (vmm.state / "volumes/data.ext4").read_bytes() == before


def test_rm_removes_volumes_only_when_asked_and_only_its_own(vmm):
    for name in "inner", "outer", "shared":
        vmm.do("volume", "create", name, "--size", "16M")
    box = vmm.create("box", "-v", "inner:/a/b", "-v", "outer:/a", "-v", "shared:/s:ro")
    assert box.shell("cut -d' ' -f2 /proc/mounts | grep ^/a") == "/a\n/a/b\n"
    vmm.create("other", "-v", "shared:/s:ro")
    assert_refused(vmm.attempt("rm", "--volumes", "box"), "shared stays", status=0)
    vmm.do("rm", "other")
    assert vmm.do("volume", "ls", "-q") == "shared\n"
