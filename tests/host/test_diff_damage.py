"""`vmm diff` of disks that are unclean, damaged or not ext4, and with a comparer gone wrong."""

import json
import random
import struct
from pathlib import Path

import pytest
from disks import BLOCK, Stored, block_of, changed_copy, debugfs, make_disk, overwrite
from disks import place_of_inode, write
from harness import MIB, host

JOURNAL_MAGIC = b"\xc0\x3b\x39\x98"
CHANGES = ["rm /a/file", write("/z/new", b"new\n")]


def make_base(*options):
    debugfs(make_disk("base", *options), *(
        line for name in "amz" for line in (f"mkdir /{name}", write(f"/{name}/file", b"old\n"))))
    return Path("base")


def assert_partial(stored, phrase, *words):
    """Returns its lines."""
    result = stored.attempt(*words)
    assert result.returncode == 125 and phrase in result.stderr.decode(), result.stderr
    assert result.stderr.endswith(b"vmm: the diff is partial\n")
    found = json.loads(stored.attempt("--json", *words).stdout)
    assert not found["complete"] and phrase in "\n".join(found["warnings"])
    return result.stdout.decode().splitlines()


def journal_writes(base, disk):
    """The command that puts all the blocks in which two disks differ in a journal."""
    old, new = base.read_bytes(), disk.read_bytes()
    blocks = [at for at in range(0, len(new), BLOCK)[1:]
              if old[at:at + BLOCK] != new[at:at + BLOCK]]
    Path(f"{disk}.blocks").write_bytes(b"".join(new[at:at + BLOCK] for at in blocks))
    return f"jw -b {','.join(str(at // BLOCK) for at in blocks)} {disk}.blocks"


@pytest.mark.parametrize("features, opening", [
    ("metadata_csum", "jo -c -v 3"), ("metadata_csum", "jo -c -v 2"), ("^metadata_csum", "jo"),
    ("^metadata_csum,^64bit,^extent", "jo")])
def test_the_journal_is_replayed_as_e2fsck_replays_it(vmm, features, opening):
    base = make_base("-O", features)
    first = changed_copy(base, *CHANGES, write("/magic", JOURNAL_MAGIC + b"!"), path="first")
    Path("block").write_bytes(b"bad\n".ljust(BLOCK, b"\0"))
    revoked, uncommitted = block_of(base, "/m/file"), block_of(base, "/z/file")
    disk = changed_copy(base, opening, f"jw -b {revoked} block", journal_writes(base, first),
                        f"jw -r {revoked} /dev/null", f"jw -c -b {uncommitted} block", "jc")
    stored = Stored(vmm, base, disk, saved=["unflushed=1"])
    result = stored.attempt()
    assert (result.returncode, result.stdout) == (0, b"D /a/file\nA /magic\nA /z/new\n")
    assert b"the disk was unclean" in result.stderr
    found = json.loads(stored.attempt("--json").stdout)
    assert vmm.do("snapshot", "verify", "s") == ""

    host("e2fsck", "-yE", "journal_only", disk)
    assert (found["clean"], found["changes"]) == (False, Stored(vmm, base, disk).json()["changes"])


def test_a_transaction_with_a_wrong_checksum_is_not_believed(vmm):
    base = make_base()
    Path("block").write_bytes(b"bad\n".ljust(BLOCK, b"\0"))
    commands = "jo -c -v 3", f"jw -b {block_of(base, '/m/file')} block", "jc"
    assert Stored(vmm, base, changed_copy(base, *commands)).lines() == ["M /m/file"]
    for index in 1, 2, 3:
        disk = changed_copy(base, *commands)
        overwrite(disk, block_of(base, "<8>", index) * BLOCK + 3000, b"!")
        stored = Stored(vmm, base, disk)
        # A commit that is torn was never made.
        assert (stored.lines() if index == 3 else assert_partial(stored, "its journal")) == []


def force_name(disk, name):
    debugfs(disk, "ln /z/new /m/" + "~" * len(name))
    disk.write_bytes(disk.read_bytes().replace(b"~" * len(name), name))


@pytest.mark.parametrize("place, damage", [
    ("/m", lambda disk: overwrite(disk, block_of(disk, "/m") * BLOCK + 4, b"\1\0")),
    ("/m/loop", lambda disk: debugfs(disk, "ln / /m/loop")),
    ("/m/file", lambda disk: debugfs(disk, "sif /m/file block[5] 99999999")),
    ("/m/file", lambda disk: debugfs(disk, "sif /m/file mode 0")),
    ("/m/file", lambda disk: debugfs(disk, "sif /m/file links_count 0")),
    ("/m/file", lambda disk: debugfs(disk, "sif /m/file file_acl 1")),
    ("/m", lambda disk: debugfs(disk, "sif /m size 0")),
    ("/m", lambda disk: force_name(disk, b"file")),
    ("/m", lambda disk: force_name(disk, b"../up")),
])
def test_damage_is_named_and_the_rest_is_compared(vmm, place, damage):
    base = make_base("-O", "^metadata_csum")
    damage(changed_copy(base, *CHANGES))
    lines = assert_partial(Stored(vmm, base, "changed"), f") at {place}")
    assert [line for line in lines if not line[2:].startswith("/m")] == ["D /a/file", "A /z/new"]
    assert "D /m/file" not in lines and "up" not in "".join(lines)


def test_a_wrong_checksum_is_damage_and_a_wrecked_superblock_leaves_the_blocks(vmm):
    base = make_base()
    overwrite(changed_copy(base, *CHANGES), place_of_inode(base, "/m/file") + 2, b"!")
    assert assert_partial(Stored(vmm, base, "changed"), "checksum") == [
        "D /a/file", "M /m/file", "A /z/new"]
    overwrite(changed_copy(base), 0, bytes(2 * BLOCK))
    (line,) = assert_partial(Stored(vmm, base, "changed"), "its superblock")
    assert line.startswith("blocks of 4 KiB: 2 changed;")


def test_no_random_damage_crashes_or_hangs_it(vmm):
    base = make_base("-O", "^metadata_csum", "-N", "32")
    sound = changed_copy(base, *CHANGES, "ea_set /m user.a " + "v" * 300, "symlink /l " + "t" * 99,
                         write("/holes", (b"x" + bytes(3 * BLOCK)) * 9), "jo", "jw -b 9 base", "jc")
    data, chance, statuses = sound.read_bytes(), random.Random(7), set()
    words = [at for block in range(0, len(data), BLOCK) if any(data[block:block + BLOCK])
             for at in range(block, block + BLOCK, 4) if data[at:at + 4].strip(b"\0\xff")]
    for _ in range(25):
        changed = bytearray(data)
        for at in chance.sample(words, chance.choice([1, 2, 6])):
            changed[at:at + 4] = struct.pack("<I", chance.getrandbits(chance.choice([4, 12, 32])))
        Path("changed").write_bytes(changed)
        result = Stored(vmm, base, "changed").attempt("--json", "--patch")
        found = json.loads(result.stdout)
        assert result.returncode == (0 if found["complete"] else 125)
        assert b"the comparer" not in result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 125}


def test_a_path_past_the_limit_is_a_gap(vmm):
    base = make_base()
    stored = Stored(vmm, base, changed_copy(base, *CHANGES, *["mkdir d\ncd d"] * 2100))
    lines = assert_partial(stored, "a path has over 4095 bytes")
    assert (len(lines), lines[-1]) == (2 + 2047, "A /z/new")
    assert "directories deep" in stored.attempt("--export", "out").stderr.decode()
    assert Path("out/z/new").exists()
    assert len(assert_partial(stored, "see --max-size", "--max-size", "64K")) < 300


def test_a_root_that_is_not_ext4_gets_a_count_of_blocks(vmm):
    Path("base").write_bytes(random.Random(1).randbytes(MIB))
    Path("changed").write_bytes(Path("base").read_bytes() + bytes(MIB))
    for offset in 5, MIB - 1, MIB + BLOCK:
        overwrite("changed", offset, b"new")
    stored = Stored(vmm, "base", "changed", also=[7, 8])
    line = "blocks of 4 KiB: 4 changed; the root is not read as ext4, so no path is known"
    assert stored.lines() == stored.lines("--stat") == [line]
    assert stored.lines("--patch") == [f"# {line}"]
    found = stored.json()
    assert (found["filesystem"], found["changes"], found["blocks"]["changed"]) == (None, [], 4)


@pytest.mark.parametrize("deed, phrase", [
    ("/crash", "the comparer has died"), ("/loop", "time limit"), ("/flood", "too long"),
    ("/escape", "forbidden system call: execve("), ("/refusals", "the diff is partial")])
def test_a_comparer_that_is_taken_over_gets_nowhere(vmm, deed, phrase):
    stored = Stored(vmm, make_base(), "base")
    rogue = vmm.with_rogue("rogue_comparer", "vmm-compare")
    words = [deed, *["--timeout", "2s"] * (deed == "/loop")]
    result = stored.attempt(*words, env=rogue)
    assert (result.returncode, result.stdout) == (125, b'"\\x1b[2J"')
    assert phrase in result.stderr.decode() and b"\x1b" not in result.stderr
    assert json.loads(stored.attempt("--json", *words, env=rogue).stdout)["changes"] == ["\x1b[2J"]
