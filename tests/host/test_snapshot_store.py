"""
Snapshots at rest, which need no KVM. The fixture was exported from a real sandbox. Its memory and
its disk were then replaced with the few blocks below, and its base with BASE.
"""

import os
import random
import stat
from pathlib import Path

import pytest
from chunks import DISK, DISK_ZEROS, TASKS, MEMORY, Chunk, read_chunks, write_chunks, xxh64
from harness import MIB, TOP, assert_refused, finish, unshared, wait_until, with_room

FIXTURE = (TOP / "tests/fixtures/format-1.snapshot").read_bytes()
BASE = b"base" * 4096
BLOCKS = [Chunk(DISK, 4096, b"disk" * 1024), Chunk(DISK_ZEROS, 8192, 4096),
          Chunk(MEMORY, 0, b"low!" * 1024), Chunk(MEMORY, 64 * MIB - 4096, b"high" * 1024)]


def take(vmm, stream, name="s", **options):
    if not os.path.exists("base"):
        Path("base").write_bytes(BASE)
    return vmm.attempt("snapshot", "import", "-", name, "--rootfs", "base", input=stream, **options)


def edited(old, new):
    manifest, *rest = read_chunks(FIXTURE)
    assert old in manifest.data
    return write_chunks([manifest._replace(data=manifest.data.replace(old, new)), *rest])


@pytest.fixture
def stored(vmm):
    assert take(vmm, FIXTURE).returncode == 0
    return vmm.state / "snapshots/s"


def memory_layer(directory):
    return max(directory.glob("*.layer"), key=lambda path: path.stat().st_size)


def test_format_1_is_imported_listed_verified_and_exported_whole(vmm, stored):
    (info,) = vmm.ask("snapshot", "ls")
    assert (info["sandbox"], info["cpus"], info["memory_bytes"], info["rootfs"]) == (
        "box", 2, 64 * MIB, os.path.abspath("base"))
    assert info["used_bytes"] == info["unshared_bytes"] < MIB
    assert vmm.do("snapshot", "verify", "s") == ""
    layer = memory_layer(stored)
    data = layer.read_bytes()
    checksum = sum(xxh64(block, 4096, at) for at in range(0, len(data), 4096)
                   if (block := data[at:at + 4096]) != bytes(4096)) % 2**64
    manifest = read_chunks((stored / "checkpoint").read_bytes())[0].data
    assert f"\0memory={layer.name}:{len(data)}:{checksum}\0".encode() in manifest

    vmm.do("snapshot", "export", "s", "file")
    again, original = read_chunks(Path("file").read_bytes()), read_chunks(FIXTURE)
    assert again[1:] == original[1:] and again[1:-3] == BLOCKS
    assert vmm.attempt("snapshot", "export", "s", "-").stdout == Path("file").read_bytes()
    assert Path("file").stat().st_mode & 0o077 == 0
    vmm.do("snapshot", "rm", "s")
    assert list(stored.parent.iterdir()) == []


def test_a_stream_that_is_cut_or_changed_anywhere_is_refused(vmm):
    generator = random.Random(9)
    for at in 0, 5, 16, *generator.sample(range(len(FIXTURE)), 10), len(FIXTURE) - 1:
        assert_refused(take(vmm, FIXTURE[:at]), "is truncated")
    for at in 17, *generator.sample(range(40, len(FIXTURE)), 20), len(FIXTURE) - 1:
        damaged = FIXTURE[:at] + bytes([FIXTURE[at] ^ 1]) + FIXTURE[at + 1:]
        assert_refused(take(vmm, damaged), "the file is")
    assert list(vmm.state.glob("snapshots/*")) == []


def with_chunk(chunk):
    manifest, *rest = read_chunks(FIXTURE)
    return write_chunks([manifest, chunk, *rest])


@pytest.mark.parametrize("make, phrase", [
    (lambda: b"\x1b[2J is text", r"starts with '\x1b[2J is "),
    (lambda: FIXTURE[:8] + b"\2" + FIXTURE[9:], "has format 2, and this vmm reads format 1"),
    (lambda: edited(b"layout=1", b"layout=2"), "has layout 2"),
    (lambda: edited(b"layout=1\0", b"layout=1\0novelty=1\0"), "has novelty, which this release"),
    (lambda: edited(b"\0memory_bytes=67108864", b"\0memory_bytes=4398046511104"), "past the limit"),
    (lambda: edited(b"\0memory_bytes=67108864", b"\0memory_bytes=67108865"), "is malformed"),
    (lambda: with_chunk(Chunk(MEMORY, 64 * MIB, bytes(4096))), "where none can be"),
    (lambda: with_chunk(Chunk(DISK, 2**64 - 4096, bytes(8192))), "where none can be"),
    (lambda: with_chunk(Chunk(DISK, 1, bytes(4096))), "where none can be"),
    (lambda: with_chunk(Chunk(8, 0, b"log")), "out of place"),
])
def test_a_stream_that_this_vmm_cannot_use_is_refused_with_the_cause(vmm, make, phrase):
    assert_refused(take(vmm, make()), "cannot import the snapshot s", phrase)
    assert list(vmm.state.glob("snapshots/*")) == []


@pytest.mark.parametrize("field", ["disks={}:ro", "disks={}", "initrd={}", "kernel={}"])
def test_a_snapshot_cannot_have_a_file_by_naming_it(vmm, field):
    Path("private").write_text("not for a guest")
    for path, phrase in (os.path.abspath("private"), "has changed"), ("private", "cannot open"), (
            "/proc/self/cwd/private", "cannot open"):
        stream = edited(b"config.cpus=", f"config.{field.format(path)}\0config.cpus=".encode())
        assert_refused(take(vmm, stream), phrase, path)


def test_a_snapshot_cannot_have_something_opened_that_is_no_disk(vmm):
    """To open a socket fails, so that would be another error."""
    os.mknod("socket", stat.S_IFSOCK | 0o600)
    stream = edited(b"config.cpus=", f"config.disks={Path.cwd()}/socket\0config.cpus=".encode())
    assert_refused(take(vmm, stream), "is not a regular file")


def test_a_base_that_is_missing_or_has_changed_is_refused(vmm, stored):
    assert_refused(vmm.attempt("snapshot", "import", "-", "t", input=FIXTURE),
                   "base image /fixture/root", "No such file")
    Path("base").write_bytes(BASE[:-1] + b"!")
    assert_refused(take(vmm, FIXTURE, "t"), "base image", "has changed")
    for words in ("snapshot", "verify", "s"), ("--from", "s", "--", "true"):
        assert_refused(vmm.attempt(*words), "base image", "has changed")
    os.unlink("base")
    for words in ("snapshot", "verify", "s"), ("--from", "s", "--", "true"):
        assert_refused(vmm.attempt(*words), "base image", "No such file")
    assert vmm.leftovers() == []


@pytest.mark.parametrize("before_end", [1, 32 * MIB], ids=["a page", "a hole"])
def test_a_wrong_byte_of_memory_is_found_and_not_exported(vmm, stored, before_end):
    with open(memory_layer(stored), "r+b") as file:
        file.seek(-before_end, os.SEEK_END)
        file.write(b"?")
    Path("file").write_text("old")
    for words in ("verify", "s"), ("export", "s", "file"):
        assert_refused(vmm.attempt("snapshot", *words), "of its memory is damaged")
    assert sorted(os.listdir()) == ["base", "file"] and Path("file").read_text() == "old"


def test_a_restore_checks_the_sizes_and_the_state(vmm, stored):
    layer, checkpoint = memory_layer(stored), stored / "checkpoint"
    os.truncate(layer, layer.stat().st_size - 4096)
    assert_refused(vmm.attempt("create", "box", "--from", "s"), "saved memory", "is truncated")
    whole = checkpoint.read_bytes()
    for damaged, phrase in (whole[:-1], "is truncated"), (whole[:-9] + b"?" * 9, "is damaged"), (
            whole[:8] + b"\2" + whole[9:], "has format 2"):
        checkpoint.write_bytes(damaged)
        assert_refused(vmm.attempt("create", "box", "--from", "s"), "the snapshot s", phrase)
    assert "format 2" in vmm.ask("snapshot", "ls")[0]["problem"] and vmm.leftovers() == []
    vmm.do("snapshot", "rm", "s")


@pytest.mark.parametrize("words, phrase", [
    ("--from none -- true", "there is no snapshot none"),
    ("--from ../s -- true", "cannot be a snapshot's name"),
    ("--from s", "needs a command"),
    ("--from s --entrypoint sh -- true", "cannot go with"),
    ("--from s --cpus 1 -- true", "--cpus cannot be changed"),
    ("--from s --disk base -- true", "--disk cannot be changed"),
    ("--from s --tap tap0 -- true", "--tap cannot be changed"),
    ("create box --from s --idle 1s --vsock socket", "--idle cannot go with"),
    ("snapshot rm none", "there is no snapshot none"),
    ("snapshot verify none", "there is no snapshot none"),
    ("snapshot import base s", "s exists already"),
    ("snapshot import missing t", "cannot open missing"),
    ("snapshot export s no/file", "cannot write no/file"),
    ("snapshot create none t", "there is no sandbox none"),
    ("fork none child", "there is no sandbox none"),
    ("wake --force none", "there is no sandbox none"),
])
def test_a_mistake_is_named(vmm, stored, words, phrase):
    assert_refused(vmm.attempt(*words.split()), phrase)
    assert vmm.leftovers() == []


def test_a_receiver_that_gets_rubbish_says_so_to_both_ends(vmm):
    result = vmm.attempt("receive", input=b"Welcome to the host\n")
    assert_refused(result, "starts with 'Welcome '")
    assert b"Welcome" in read_chunks(result.stdout)[0].data and vmm.leftovers() == []


def test_gc_spares_an_import_that_is_under_way_and_removes_one_that_was_killed(vmm):
    Path("base").write_bytes(BASE)
    importing = [vmm.begin("snapshot", "import", "-", name, "--rootfs", "base") for name in "ab"]
    for each in importing:
        each.stdin.write(FIXTURE[:-1])
    wait_until(lambda: len(list(vmm.state.glob("snapshots/.*/*.layer"))) == 4)
    importing[0].kill()
    wait_until(lambda: vmm.do("gc") == "" and len(list(vmm.state.glob("snapshots/.*"))) == 1)
    assert finish(importing[1], FIXTURE[-1:]).returncode == 0
    assert vmm.do("snapshot", "ls", "-q") == "b\n"


def test_an_import_to_a_full_disk_says_so(vmm):
    vmm.state.mkdir()
    under = unshared("-m", f"mount -t tmpfs -o size=16k none {vmm.state}")
    assert_refused(take(vmm, FIXTURE, under=under), "No space left")


@pytest.mark.parametrize("kind", [MEMORY, TASKS])
def test_an_import_leaves_room_for_guests(vmm, kind):
    chunks = [chunk for chunk in read_chunks(FIXTURE) if chunk.kind not in (MEMORY, TASKS)]
    pages = [Chunk(MEMORY, at * MIB, b"m" * MIB) for at in range(3) if kind == MEMORY]
    saved_tasks = Chunk(TASKS, 0, b"l" * 3 * MIB if kind == TASKS else b"")
    stream = write_chunks([chunks[0], *pages, *chunks[1:], saved_tasks])
    assert_refused(take(vmm, stream, under=with_room(vmm.state, 6)), "free space left for guests")
    assert take(vmm, stream, under=with_room(vmm.state, 8)).returncode == 0
