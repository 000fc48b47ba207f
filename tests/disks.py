"""Disks that have changed, made with no guest: debugfs stands in for its kernel."""

import hashlib
import json
import re
import struct
import subprocess
from pathlib import Path

from chunks import DISK, END, MANIFEST, Chunk, write_chunks
from harness import host

BLOCK = 4096


def make_disk(path, *options, size="16M"):
    host("mke2fs", "-qFt", "ext4", "-b", "4096", "-E", "root_owner=0:0", *options, path, size)
    return Path(path)


def debugfs(disk, *commands):
    """It always exits with 0, so whatever it says beyond its version is a failure."""
    def store(found):
        source = Path(f"data-{found.start()}")
        source.write_bytes(bytes.fromhex(found[1]))
        return source.name

    script = re.sub(r"hex:(\w*)", store, "\n".join(commands))
    result = subprocess.run(["debugfs", "-wf", "-", disk], input=script, text=True,
                            capture_output=True, check=True)
    assert result.stderr.splitlines()[1:] == [], result.stderr
    return result.stdout


def write(path, data):
    """The commands that make a file."""
    folder, _, name = path.rpartition("/")
    return f"cd {folder}/\nwrite hex:{data.hex()} {name}\ncd /\nsif {path} mode 0100644"


def block_of(disk, path, index=0):
    return int(debugfs(disk, f"bmap {path} {index}").split()[-1])


def place_of_inode(disk, path):
    block, offset = re.search(r"block (\d+), offset (\w+)", debugfs(disk, f"imap {path}")).groups()
    return int(block) * BLOCK + int(offset, 16)


def overwrite(disk, offset, data):
    with open(disk, "r+b") as file:
        file.seek(offset)
        file.write(data)


def changed_copy(base, *commands, path="changed"):
    host("cp", "--sparse=always", base, path)
    debugfs(path, *commands)
    return Path(path)


def digest(data):
    state = hashlib.blake2b(digest_size=32)
    for at in range(0, len(data), BLOCK):
        if data[at:at + BLOCK] != bytes(BLOCK):
            state.update(struct.pack("<Q", at) + data[at:at + BLOCK])
    state.update(struct.pack("<Q", len(data)))
    return state.hexdigest()


class Stored:
    """A snapshot whose layer has the blocks in which CHANGED differs from BASE, and ALSO."""

    def __init__(self, vmm, base, changed, name="s", also=(), saved=(), recorded=()):
        self.vmm, self.name = vmm, name
        old, new = Path(base).read_bytes(), Path(changed).read_bytes()
        fields = ["layout=1", "disk_only=1", "cpus=1", f"memory_bytes={64 << 20}",
                  f"disk_bytes={len(new)}", f"digests={digest(old)}", *saved, "",
                  "format=1", "id=" + "0" * 20, "lasting=1", "config.name=box",
                  "config.rootfs=/root", *recorded, "", ""]
        old = old.ljust(len(new), b"\0")
        blocks = [Chunk(DISK, at, new[at:at + BLOCK]) for at in range(0, len(new), BLOCK)
                  if old[at:at + BLOCK] != new[at:at + BLOCK] or at // BLOCK in also]
        vmm.attempt("snapshot", "rm", name)
        vmm.do("snapshot", "import", "-", name, "--rootfs", base, input=write_chunks(
            [Chunk(MANIFEST, 0, "\0".join(fields).encode()), *blocks, Chunk(END, 0, b"")]))

    def attempt(self, *words, **options):
        return self.vmm.attempt("diff", "--until", self.name, *words, **options)

    def diff(self, *words):
        return self.vmm.do("diff", "--until", self.name, *words)

    def lines(self, *words):
        return self.diff(*words).splitlines()

    def json(self, *words):
        return json.loads(self.diff("--json", *words))
