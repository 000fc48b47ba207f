"""Bad input leaves the store as it was, and so do kills and races."""

import contextlib
import gzip
import json
import lzma
import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from containers import Layout, disk_of, entry, layout_of, list_disk, stored, tar
from harness import MIB, TIMEOUT_S, assert_refused, finish, host, unshared, wait_until, with_room
from processes import children

NOISE = tar(entry("noise", data=random.Random(2).randbytes(MIB)), "last")


@pytest.fixture
def refused(vmm):
    """Checks that an import over an image that exists fails, and changes nothing."""
    Path("good").write_bytes(tar("good"))
    vmm.do("image", "import", "good", "it")
    before = stored(vmm)

    def check(source, *phrases, options=()):
        if isinstance(source, bytes):
            Path("source").write_bytes(source)
        name = "source" if isinstance(source, bytes) else source
        assert_refused(vmm.attempt("image", "import", name, "it", *options), *phrases)
        assert stored(vmm) == before and vmm.leftovers() == []

    return check


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]


@pytest.mark.parametrize("layers, phrase", [
    ([[entry("l", "link", to="../etc/passwd")]], "hard link to ../etc/passwd, which is not in"),
    ([[entry("l", "link", to="/etc/passwd")]], "not in the image"),
    ([["d/f", entry("l", "link", to="d")]], "which is a directory"),
    ([["f", entry("s", "symlink", to="f")], ["s/g"]], "a file that is no directory"),
    ([[entry("s", "symlink", to="s")], ["s/f"]], "loop of symbolic links"),
    ([["f", "f/g"]], "a file that is no directory"),
    ([["f", "f/g/h"]], "a file that is no directory"),
    ([["n" * 256]], "255 bytes"),
    ([["d/" * 2048 + "f"]], "over 4095 bytes"),
    ([[entry("s", "symlink", to="d/" * 2000), "s/" + "e/" * 99 + "f"]], "over 4095 bytes"),
    ([[entry("f", xattrs={"user.a": b"a" * 3000, "user.b": b"b" * 3000})]], "the limit is 4K"),
    ([["f", "f/\x1b[2J"]], "at f/\\x1b[2J"),
])
def test_a_layer_that_no_tree_could_give_is_refused(refused, layers, phrase):
    layout_of("layout", *(tar(*layer) for layer in layers))
    refused("layout", f"layer {len(layers)} of {len(layers)}", phrase)


def test_a_blob_that_is_not_what_its_descriptor_says_is_refused(refused):
    layout = layout_of("layout", NOISE)
    for descriptor, what in (layout.layers[0], "layer"), (layout.config, "configuration"), (
            layout.tags["latest"], "manifest"):
        file = layout.file(descriptor["digest"])
        data = file.read_bytes()
        for changed, phrase in ((flipped(data, len(data) // 2), "its digest is wrong"),
                                (data[:-9], "truncated"), (data + b" ", "more than the")):
            file.write_bytes(changed)
            refused("layout", what, phrase)
        file.unlink()
        refused("layout", what, "missing")
        file.symlink_to(Path("good").resolve())
        refused("layout", "leads out of it")
        file.unlink()
        file.write_bytes(data)


def test_a_layer_that_is_unsound_under_a_right_digest_is_refused(refused):
    layout_of("cut", NOISE, pack=lambda data: gzip.compress(data)[:MIB // 2])
    refused("cut", "layer 1 of 1", "at noise: it is truncated")
    layout_of("other", NOISE, pack=lambda data: gzip.compress(tar("other")))
    refused("other", "once it is unpacked, its digest is wrong")


@pytest.mark.parametrize("layer, phrase", [
    (tar("cut")[:514], "truncated"), (tar(".wh.cut")[:514], "truncated"),
    (NOISE[:512 + MIB - 1], "truncated"), (tar("a", entry("cut"))[:1024 + 400], "truncated"),
    (tar("a", "n" * 200)[:2048], "damaged"),
    (flipped(tar("a", entry("l", "link", to="a")), 1024 + 105), "damaged"),
    (tar("a")[:1536] + tar("lost"), "goes on after a block of zeros"),
], ids=["data", "whiteout", "last byte", "header", "long name", "checksum", "zeros"])
def test_a_layer_that_was_damaged_before_it_got_its_digest_is_refused(refused, layer, phrase):
    layout_of("layout", layer)
    refused("layout", phrase)


def test_a_tarball_that_no_tree_could_give_is_refused(refused):
    refused(tar(entry(".", "symlink", to="/")), "the root must be a directory")
    refused(tar(entry("f", uid=1 << 32)), "its owner is 4294967296:0")


def test_what_docker_save_has_written_is_checked_too(refused):
    layout_of("layout", NOISE, Cmd=["original"])
    host("skopeo", "--insecure-policy", "copy", "oci:layout", "docker-archive:saved")
    saved = Path("saved").read_bytes()
    refused(flipped(saved, MIB // 2), "layer 1 of 1", "its digest is wrong")
    refused(saved.replace(b"original", b"replaced"), "configuration", "its digest is wrong")
    refused(saved.replace(b'"Layers"', b'"Layers '), "manifest.json is missing or damaged")


def test_a_tarball_that_is_cut_or_changed_is_refused(refused):
    for pack in bytes, gzip.compress, lzma.compress:
        refused(pack(NOISE)[:MIB // 2], "truncated")
    refused(NOISE[:512 + MIB], "truncated")
    refused(gzip.compress(NOISE)[:-4], "truncated")
    refused(flipped(gzip.compress(NOISE), MIB // 2), "damaged")
    refused(b"", "empty")
    refused(b"FROM debian\n" * 100, "not a tar archive")
    refused("absent", "cannot read absent: No such file")


def test_an_image_for_another_machine_is_refused(refused):
    layout_of("arm", tar(), architecture="arm64")
    refused("arm", "it is for linux/arm64", "only linux/amd64")
    layout = Layout("index")
    layout.tag(layout.index("arm64", "riscv64"))
    refused("index", "it is for linux/arm64, linux/riscv64")


def test_a_manifest_cannot_name_a_file_of_the_hosts(refused):
    layout = layout_of("kernel", tar(), Labels={"vmm.kernel": "/boot/vmlinuz"})
    refused("kernel", "full or stripped")
    layout.tag({"digest": "sha256:../../../good", "size": 1})
    refused("kernel", "is not a sha256 or sha512 digest")


def test_input_past_a_limit_is_refused_before_it_is_read(refused):
    limit = ["--max-size", "8M"]
    refused(gzip.compress(tar(entry("bomb", data=bytes(9 * MIB)))), "limit is 8M", options=limit)
    refused(gzip.compress(tar("a") + bytes(9 * MIB)), "limit is 8M", options=limit)
    refused(tar(*(entry(f"{n}/" + "d/" * 500 + "f") for n in range(9))), "8M", options=limit)
    refused(entry("vast", size=33 << 30)[0].tobuf() + bytes(9999), "limit is 32768M")
    layout_of("tall", *[tar()] * 257)
    refused("tall", "too many layers; the limit is 256")
    Path("tall/index.json").write_text(" " * 5 * MIB)
    refused("tall", "too large; the limit is 4M")


@pytest.mark.parametrize("seed", range(4))
def test_damaged_input_never_crashes_the_converter(vmm, seed):
    chance = random.Random(seed)
    host("sh", "-ec", """mkdir -p t/d; seq 9999 >t/d/f; ln -s $(seq -s/ 40) t/l; ln t/d/f t/g
        mke2fs -qF -t ext4 -O ^metadata_csum,^has_journal -b 1024 -N 16 -d t disk 128K""")
    disk = Path("disk").read_bytes()
    places = [at for at in range(1024, 48 * 1024) if any(disk[at - 2:at + 2])]
    for _ in range(15):
        changed = bytearray(disk)
        for at in chance.sample(places, 40):
            changed[at] = chance.randrange(256)
        result = vmm.attempt("image", "import", "-", "it", stdin=file_of(changed), input=None)
        if result.returncode:
            assert_refused(result, "cannot import")
            assert b"converter" not in result.stderr
        else:
            list_disk(disk_of(vmm, "it"))


def file_of(data):
    Path("input").write_bytes(data)
    return open("input", "rb")


@pytest.mark.parametrize("name", ["", "../x", "a b", "a//b", "-x:", "a:b:c", "x" * 241, "a+b"])
def test_a_bad_name_is_refused(vmm, name):
    assert_refused(vmm.attempt("image", "import", "--", ".", name), "image's name")


def begin_import(vmm, name):
    """Returns it and its processes, halfway through."""
    process = vmm.begin("image", "import", "-", name)
    with open(process.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(NOISE[:MIB // 2])
    (helper,) = children(process.pid)
    return process, {"caller": process.pid, "helper": helper, "converter": children(helper)[0]}


def test_the_converter_is_jailed_and_holds_only_its_own_files(vmm):
    process, pids = begin_import(vmm, "it")
    status = Path(f"/proc/{pids['converter']}/status").read_text()
    for line in "Seccomp:\t2", "NoNewPrivs:\t1", "CapEff:\t" + "0" * 16, "CapBnd:\t" + "0" * 16:
        assert line in status
    if os.geteuid() == 0:
        assert os.listdir(f"/proc/{pids['converter']}/root") == [] and "Uid:\t65534" in status
        assert len(os.listdir(f"/proc/{pids['converter']}/fd")) == 8
    assert finish(process, NOISE[MIB // 2:]).returncode == 0


@pytest.mark.parametrize("victim", ["caller", "helper", "converter"])
def test_a_killed_import_leaves_no_process_and_nothing_that_gc_does_not_remove(vmm, victim):
    process, pids = begin_import(vmm, "it")
    os.kill(pids[victim], signal.SIGKILL)
    assert process.wait() in (-signal.SIGKILL, 125)
    wait_until(lambda: all(left.startswith("/") for left in vmm.leftovers()))
    assert vmm.ask("image", "ls") == [] and (victim == "helper") == bool(stored(vmm))
    assert vmm.do("gc") == "" and stored(vmm) == {}


def test_gc_and_rm_leave_an_import_that_is_under_way(vmm):
    Path("noise").write_bytes(NOISE)
    vmm.do("image", "import", "noise", "twin")
    process, _ = begin_import(vmm, "it")
    vmm.do("gc")
    vmm.do("image", "rm", "twin")
    assert finish(process, NOISE[MIB // 2:]).returncode == 0
    assert sorted(list_disk(disk_of(vmm, "it"))) == ["/last", "/noise"]


def test_imports_removals_and_kills_at_once_leave_a_sound_store(vmm):
    chance = random.Random(3)
    for source in "xyz":
        Path(source).write_bytes(tar(source))
    for _ in range(8):
        words = [chance.choice([["import", chance.choice("xyz")], ["rm", "-f"]]) for _ in range(8)]
        processes = [vmm.begin("image", *word, chance.choice("abc")) for word in words]
        processes[chance.randrange(8)].kill()
        assert {finish(process).returncode for process in processes} <= {0, -signal.SIGKILL}
        wait_until(lambda: not vmm.leftovers())
        for image in vmm.ask("image", "ls"):
            assert list(list_disk(disk_of(vmm, image["name"]))) == [image["source"][-2:]]
    vmm.do("image", "rm", "-f", *"abc")
    vmm.do("gc")
    assert stored(vmm) == {}


def test_a_full_disk_is_named_and_leaves_nothing(vmm):
    Path("noise").write_bytes(NOISE)
    under = unshared("-m", f"""mkdir {vmm.state}; mount -t tmpfs -o size=512k - {vmm.state}
        "$@" || status=$?; ls -A {vmm.state}/images; exit $status""")
    result = vmm.attempt("image", "import", "noise", "it", under=under)
    assert_refused(result, "state directory", "No space left")
    assert result.stdout == b""


def test_an_import_leaves_room_for_guests(vmm):
    archive = tar(entry("large", data=b"x" * 12 * MIB), "last")
    Path("large").write_bytes(archive)
    vmm.do("image", "import", "large", "it", under=with_room(vmm.state, 24))
    # It is given too little to fill the disk, and never the end.
    importing = vmm.begin("image", "import", "-", "it", under=with_room(vmm.state, 12))
    with contextlib.suppress(BrokenPipeError):
        importing.stdin.write(archive[:10 * MIB])
    importing.wait(TIMEOUT_S)
    assert_refused(finish(importing), "free space left for guests")


FORMAT_1 = [
    "format=1", "name=app:1", "digest=sha256:" + "1" * 64, "disk=" + "2" * 64,
    "created_at_ms=1700000000000", "source=/s", "manifest=sha256:3", "definition=base: b\n",
    "base=b", "base_digest=sha256:4", "settings.entrypoint=/e", "settings.arguments=a",
    "settings.arguments=", "settings.environment=A=1", "settings.directory=/w", "settings.user=u",
    "settings.kernel=full", "settings.init=1", "", ""]


def test_format_1_is_read_and_a_later_one_is_left_whole(vmm):
    images = vmm.state / "images"
    images.mkdir(parents=True)
    (images / "app:1.image").write_text("\0".join(FORMAT_1))
    disk = shutil.copy("/bin/busybox", images / ("2" * 64 + ".ext4"))
    image = vmm.ask("image", "inspect", "app:1")
    assert image.items() >= dict(
        digest="sha256:" + "1" * 64, created_at="2023-11-14T22:13:20.000Z", source="/s",
        manifest_digest="sha256:3", definition="base: b\n", base="b", base_digest="sha256:4",
        entrypoint=["/e"], arguments=["a", ""], environment=["A=1"], directory="/w", user="u",
        kernel="full", init=True, problem=None).items()

    (images / "app:1.image").write_text("\0".join(["format=2", *FORMAT_1[1:]]))
    listing = vmm.attempt("image", "ls", "--json")
    assert "format 2" in json.loads(listing.stdout)[0]["problem"] and b"app:1" in listing.stderr
    assert_refused(vmm.attempt("--image", "app:1"), "app:1 cannot be read", "format 2")
    assert vmm.do("gc") == "" and disk.exists()
    assert vmm.do("image", "rm", "app:1") == "" and stored(vmm) == {}
    assert_refused(vmm.attempt("image", "rm", "app:1"), "there is no image app:1")
