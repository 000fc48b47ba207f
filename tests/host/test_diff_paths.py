"""What a PATH and an --exclude of `vmm diff` mean, and that no mistake reads as no changes."""

import json
from pathlib import Path

import pytest
from disks import Stored, changed_copy, debugfs, make_disk, write
from harness import assert_refused

WORK = ["A /work/.git", "A /work/.git/config", "A /work/new", "A /work/sub/.git"]


@pytest.fixture
def disks(vmm):
    debugfs(make_disk("base"), "mkdir /usr", "mkdir /usr/bin", "mkdir /usr/lib", "mkdir /work",
            "mkdir /work/sub", "mkdir /run", "mkdir /var", "mkdir /data", "symlink /bin usr/bin",
            "symlink /var/run /run", "symlink /loop loop", "symlink /current usr/lib",
            write("/usr/bin/same", b"1"), write("/gone", b"1"))
    return "base", changed_copy(
        "base", write("/usr/bin/tool", b"2"), write("/usr/lib/library", b"2"), "rm /gone",
        "mkdir /work/.git", write("/work/.git/config", b"2"), write("/work/sub/.git", b"2"),
        write("/work/new", b"2"), "rm /current", "symlink /current usr/bin")


def test_a_path_that_exists_on_neither_side_is_an_error(vmm, disks):
    stored = Stored(vmm, *disks)
    for path in "/wrok", "/work/nwe", "/wrok/*", "*.orig", "/bin/absent", "/loop/x", "/gone/x":
        assert_refused(stored.attempt(path), f"{path} exists on neither side")
    for unchanged in "/usr/bin/same", "/bin/same", "*ame", "/run", "/var/run/":
        assert stored.lines(unchanged) == []
    assert stored.lines("/gone") == ["D /gone"]
    assert_refused(stored.attempt("/work/sub", "--exclude", "sub"), "or is excluded")
    assert_refused(stored.attempt("--exclude", ""), "is empty")
    assert_refused(stored.attempt("--exclude", "../work"), "must start with a slash")


def test_the_other_paths_are_still_delivered(vmm, disks):
    result = Stored(vmm, *disks).attempt("/a", "/work/new", "/b", "--json", "--export", "out")
    found = json.loads(result.stdout)
    assert result.returncode == 125 and b"/a exists" in result.stderr
    assert [change["path"] for change in found["changes"]] == ["/work/new"]
    assert not found["complete"] and "/b exists on neither side" in found["warnings"][0]
    assert Path("out/work/new").exists()


def test_a_relative_pattern_matches_at_any_depth(vmm, disks):
    stored = Stored(vmm, *disks)
    assert stored.lines("/work", "--exclude", ".git") == ["A /work/new"]
    assert stored.lines("/work", "--exclude", "sub/.git/") == WORK[:3]
    assert stored.lines("/work", "--exclude", "/.git") == WORK
    assert stored.lines("*/new") == ["A /work/new"]


def test_a_path_is_resolved_as_the_guest_would(vmm, disks):
    stored = Stored(vmm, *disks)
    for path in "/bin", "/bin/", "//bin//tool", "/bin/t*", "/work/../bin":
        assert stored.lines(path) == ["A /usr/bin/tool"]
    assert stored.lines("/bin/../lib") == ["A /usr/lib/library"]
    assert stored.lines("/current") == ["M /current", "A /usr/bin/tool", "A /usr/lib/library"]


def test_no_link_can_point_an_exclusion_at_other_files(vmm, disks):
    result = Stored(vmm, *disks).attempt("/usr", "--exclude", "/bin")
    assert b"/usr/bin/tool" in result.stdout
    assert b"/bin does not exclude /usr/bin" in result.stderr


def test_what_is_not_on_the_roots_disk_is_not_said_to_be_unchanged(vmm, disks):
    stored = Stored(vmm, *disks, saved=["volumes=v:/data", "volumes=w:/var/run/w:ro"],
                    recorded=["config.init=1"])
    for path in "/data", "/data/file", "/run/w/file":
        assert_refused(stored.attempt(path), f"{path} is on the volume at")
    for path in "/dev/shm/file", "/var/run/file":
        assert_refused(stored.attempt(path), f"{path} is in the guest's memory")
    result = stored.attempt("--json")
    assert result.returncode == 0 and b"the volume at /data" in result.stderr
    assert json.loads(result.stdout)["warnings"] == ["the volume at /data is not in the diff"]
    assert stored.json("/work")["warnings"] == stored.json("--exclude", "/data")["warnings"] == []


def test_a_diff_warns_of_a_disk_that_can_be_written(vmm, disks):
    assert Stored(vmm, *disks, saved=["disks=/a:ro"]).json()["warnings"] == []
    result = Stored(vmm, *disks, saved=["disks=/a:ro", "disks=/b"]).attempt()
    assert result.returncode == 0 and b"a --disk is not in the diff" in result.stderr


def test_a_root_that_is_not_ext4_has_no_paths(vmm):
    Path("base").write_bytes(bytes(1 << 20))
    result = Stored(vmm, "base", "base").attempt("/work")
    assert result.returncode == 125 and b"knows none of its paths" in result.stderr
