"""What `vmm diff` finds on a sound disk, and how it writes that."""

import hashlib
import json
import os
import pty
import random
import shutil
import signal
import stat
import struct
from collections import namedtuple
from pathlib import Path

import pytest
from disks import BLOCK, Stored, block_of, changed_copy, debugfs, make_disk, overwrite, write
from harness import MIB, assert_refused, finish, host, read_until

Node = namedtuple("Node", "type mode uid data xattr", defaults=[0, b"", b""])
TYPES = {"file": stat.S_IFREG, "directory": stat.S_IFDIR, "symlink": stat.S_IFLNK}
HOSTILE = [b"new\nD line", b"\x1b[2Jclear", b"\xff\xfe", rb"\xff\xfe", b'"q" \t\x7f', b"-rf",
           "\u202eé".encode(), b"<script>", b"x" * 255, b" ", b"a b/c"]
HOSTS = (b"# From vmm, as the image has none.\n127.0.0.1 localhost sandbox\n"
         b"::1 localhost ip6-localhost ip6-loopback\n")


class Tree:
    """A model of a file system, and the commands that keep a disk like it."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.nodes, self.commands = {}, []

    def data(self):
        pick = self.chance
        if pick.random() < 0.3:
            return bytes(pick.choice([1, 70_000])) + pick.randbytes(pick.choice([1, 70, 5000]))
        lines = pick.choices([b"a\n", b"b\r\n", b"--- c\n", b"\xe9\n", b"\n"], k=pick.randrange(40))
        return b"".join(lines) + pick.choice([b"", b"end"])

    def put(self, path, node):
        self.nodes[path] = node
        self.commands += [{"file": write(path, node.data), "directory": f"mkdir {path}",
                           "symlink": f"symlink {path} {node.data.decode('latin1')}"}[node.type]]
        self.commands += [f"ea_set {path} user.a {node.xattr.decode()}"] * bool(node.xattr)
        self.alter(path)

    def alter(self, path, **values):
        node = self.nodes[path] = self.nodes[path]._replace(**values)
        self.commands += [f"sif {path} mode 0{TYPES[node.type] | node.mode:o}",
                          f"sif {path} uid {node.uid}"]

    def add(self, path=None):
        folders = ["", *(path for path, node in self.nodes.items() if node.type == "directory")]
        path = path or self.chance.choice(folders) + "/" + "".join(
            ["a", *self.chance.choices("ab.-0", k=self.chance.randrange(3))])
        if path not in self.nodes:
            self.put(path, self.chance.choice([
                Node("directory", 0o755), Node("file", 0o644, data=self.data()),
                Node("file", 0o755, data=self.data()),
                Node("symlink", 0o777, data=b"t" * self.chance.choice([1, 59, 60, 250]))]))

    def remove(self, path):
        for each in sorted(self.nodes, reverse=True):
            if (each + "/").startswith(path + "/"):
                is_directory = self.nodes.pop(each).type == "directory"
                self.commands += [f"{'rmdir' if is_directory else 'rm'} {each}"]

    def change(self):
        path = self.chance.choice(sorted(self.nodes))
        node, kind = self.nodes[path], self.chance.randrange(10)
        if kind < 2:
            self.add()
        elif kind < 4:
            self.remove(path)
            self.add(path if kind == 3 else None)
        elif kind < 7 and node.type == "file":
            at = self.chance.randrange(len(node.data) + 1)
            self.remove(path)
            added = self.chance.choice([b"", b"x\n"])
            self.put(path, node._replace(data=node.data[:at] + added + node.data[at + kind % 3:]))
        elif kind == 7 and node.type == "file":
            self.alter(path, mode=self.chance.choice([0o644, 0o755, 0o4711]))
        elif kind == 8:
            self.alter(path, uid=self.chance.choice([0, 100_000]))
        elif node.type != "symlink":
            self.nodes[path] = node._replace(xattr=self.chance.choice([b"v", b"w" * 200]))
            self.commands += [f"ea_set {path} user.a {self.nodes[path].xattr.decode()}"]

    def take(self, steps, step):
        self.commands = []
        for _ in range(steps):
            step()
        return dict(self.nodes)


def described(node):
    if not node:
        return None
    return {"type": node.type, "mode": f"{node.mode:04o}", "uid": node.uid, "gid": 0,
            **{"file": {"size": len(node.data), "sha256": hashlib.sha256(node.data).hexdigest()},
               "symlink": {"target": node.data.decode("latin1")}, "directory": {}}[node.type],
            **({"xattrs": {"user.a": node.xattr.decode()}} if node.xattr else {})}


def as_git_sees(nodes):
    return {path: (node.type, node.data, bool(node.mode & 0o100))
            for path, node in nodes.items() if node.type != "directory"}


def read_tree(top):
    nodes = {}
    for path in Path(top).rglob("*"):
        mode = path.lstat().st_mode
        (kind,) = (name for name, bits in TYPES.items() if bits == stat.S_IFMT(mode))
        data = (os.fsencode(os.readlink(path)) if kind == "symlink"
                else path.read_bytes() if kind == "file" else b"")
        nodes[f"/{path.relative_to(top)}"] = Node(kind, stat.S_IMODE(mode), data=data)
    return nodes


def apply_patch(stored, nodes, *words):
    """Returns the tree that git makes of these nodes."""
    os.mkdir("patched")
    for path, node in as_git_sees(nodes).items():
        place = Path("patched" + path)
        place.parent.mkdir(parents=True, exist_ok=True)
        if node[0] == "symlink":
            place.symlink_to(node[1].decode())
        else:
            place.write_bytes(node[1])
            place.chmod(0o755 if node[2] else 0o644)
    result = stored.attempt("--patch", *words)
    assert result.returncode == 0
    Path("patch").write_bytes(result.stdout)
    host("git", "apply", "--whitespace=nowarn", "../patch", cwd="patched")
    return read_tree("patched")


@pytest.mark.parametrize("seed, options", enumerate([
    "", "", "", "", "-b 1024", "-O inline_data", "-O ^extent,^64bit,^metadata_csum -b 2048",
    "-O ea_inode,meta_bg,^resize_inode", "-I 1024", "-O bigalloc -C 16384"]))
def test_random_changes_are_those_between_two_models_in_every_format(vmm, seed, options):
    tree = Tree(seed)
    before = tree.take(120, tree.add)
    debugfs(make_disk("base", *options.split()), *tree.commands)
    after = tree.take(60, tree.change)
    stored = Stored(vmm, "base", changed_copy("base", *tree.commands))
    paths = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))

    assert len(paths) > 20
    assert stored.lines() == [
        f"{'A' if path not in before else 'M' if path in after else 'D'} {path}" for path in paths]
    found = stored.json("--export", "out", "--verbatim")
    assert [(change["path"], change["before"], change["after"]) for change in found["changes"]] == [
        (path, described(before.get(path)), described(after.get(path))) for path in paths]
    assert (found["complete"], found["clean"], found["warnings"]) == (True, True, [])
    assert as_git_sees(apply_patch(stored, before, "--verbatim")) == as_git_sees(after)
    exported = read_tree("out")
    assert as_git_sees(exported) == as_git_sees({p: after[p] for p in paths if p in after})
    assert {path for path in paths if path in after} <= exported.keys()
    assert not any(node.mode & stat.S_ISUID for node in exported.values())


@pytest.fixture
def base(vmm):
    debugfs(make_disk("base"), "mkdir /etc", "mkdir /src", write("/etc/passwd", b"root\nbin\n"),
            write("/src/big", b"0123456789abcde\n" * 65536), write("/src/a.py", b"print(1)\n"),
            "symlink /link target")
    return Path("base")


def test_content_decides_and_not_what_was_written(vmm, base):
    disk = changed_copy(base, "sif /src/a.py mtime 20300101", "rm /etc/passwd",
                        write("/other", b"1"), write("/etc/passwd", b"root\nbin\n"), "rm /other")
    assert Stored(vmm, base, disk, also=range(4096)).lines() == []

    disk = changed_copy(base)
    overwrite(disk, block_of(disk, "/src/big", 200) * BLOCK + 16, b"X")
    assert Stored(vmm, base, disk).lines("--stat") == [
        "M /src/big\tfile, size 1048576 -> 1048576, lines +1 -1",
        "paths: 0 added, 1 modified, 0 deleted; lines: +1 -1",
        "blocks of 4 KiB: 1 changed, 0 of them in no file"]


def test_a_raw_write_is_found_in_a_directory_an_attribute_and_a_file_with_two_names(vmm):
    base = make_disk("base", "-O", "^metadata_csum")
    debugfs(base, "mkdir /d", write("/d/name", b"one"), "ln /d/name /twin",
            "sif /twin links_count 2", write("/d/old", b""), write("/noted", b""),
            "ea_set /noted user.a " + "v" * 500)
    data = base.read_bytes().replace(b"one\0", b"two\0").replace(b"old\0", b"new\0")
    Path("changed").write_bytes(data)
    assert Stored(vmm, base, "changed").lines() == ["M /d/name", "A /d/new", "D /d/old", "M /twin"]

    overwrite("changed", data.index(b"v" * 500), b"w")
    overwrite("changed", data.index(b"v" * 500) // BLOCK * BLOCK + 32 + 12, bytes(4))  # its hash
    assert "M /noted" in Stored(vmm, base, "changed").lines()


def test_blocks_in_no_file_are_counted(vmm, base):
    disk = changed_copy(base, write("/gone", b"x" * 3 * BLOCK), write("/short", b"y"),
                        "fallocate /short 1 1", "rm /gone")
    overwrite(disk, 4000 * BLOCK, b"hidden" * 1000)
    overwrite(disk, int(debugfs(disk, "bmap /short 1").split()[-2]) * BLOCK, b"past the end")
    stored = Stored(vmm, base, disk)
    assert stored.json()["blocks"]["unowned"] == 3 + 2 + 1
    assert stored.json("/src")["blocks"]["unowned"] is None


def test_all_that_is_known_of_a_file_is_shown(vmm, base):
    Path("caps").write_bytes(struct.pack("<5I", 0x02000001, 1 << 13 | 1 << 12, 1 << 12, 1, 0))
    Path("binary").write_bytes(b"\0\xff")
    stored = Stored(vmm, base, changed_copy(
        base, "sif /etc/passwd mode 0104700", "sif /etc/passwd gid 70000",
        "ea_set -f caps /src/a.py security.capability", "ea_set -f binary /src trusted.b",
        "rm /link", "symlink /link elsewhere", "mknod sda b 8 300", "mknod pipe p",
        "rm /src/big", "mkdir /src/big", "sif / mode 040700"))
    assert stored.lines("--stat")[:-1] == [
        "M /\tdirectory, mode 0755 -> 0700",
        "M /etc/passwd\tfile, mode 0644 -> 4700, owner 0:0 -> 0:70000",
        "M /link\tsymlink, target target -> elsewhere",
        "A /pipe\tfifo, mode 0000, owner 0:0",
        "A /sda\tblock-device, device 8:300, mode 0000, owner 0:0",
        "M /src\tdirectory, xattrs none -> trusted.b",
        "M /src/a.py\tfile, capabilities none -> cap_net_admin=eip cap_net_raw,cap_mac_override=ep",
        "M /src/big\tfile -> directory, mode 0644 -> 0755, owner 0:0, lines +0 -65536",
        "paths: 2 added, 6 modified, 0 deleted; lines: +0 -65536"]
    changes = {change["path"]: change for change in stored.json("--patch")["changes"]}
    assert changes["/src"]["after"]["xattrs"] == {"trusted.b": "0x00ff"}
    assert changes["/src/a.py"]["differs"] == ["capabilities"]
    assert changes["/sda"]["after"]["device"] == "8:300"
    assert changes["/src/big"]["patch_cut"] and len(changes["/src/big"]["patch"]) <= 65536
    assert "# M /etc/passwd\tfile, mode 0644 -> 4700" in stored.diff("--patch", "--verbatim")
    result = stored.attempt("--export", "out")
    assert result.returncode == 0 and b"are not exported: /sda" in result.stderr


def test_filters_choose_paths_with_all_below_them(vmm, base):
    stored = Stored(vmm, base, changed_copy(
        base, "rm /src/a.py", "mkdir /src/[id]", write("/src/[id]/b.py", b""), "mkdir /src2",
        "rm /etc/passwd"))
    source = ["A /src/[id]", "A /src/[id]/b.py", "D /src/a.py"]
    assert stored.lines("/src") == stored.lines("//src/./") == source
    assert stored.lines("/") == stored.lines() == ["D /etc/passwd", *source, "A /src2"]
    assert stored.lines("*.py") == source[1:]
    assert stored.lines("/src/[id]", "/e?c") == ["D /etc/passwd", *source[:2]]
    assert stored.lines("--exclude", "src", "--exclude", "*wd") == ["A /src2"]


def test_two_snapshots_are_compared_even_of_different_images(vmm, base):
    first = changed_copy(base, write("/one", b"1"), "rm /link", path="first")
    Stored(vmm, base, first, "first")
    second = Stored(vmm, base, changed_copy(first, write("/two", b"2"), "rm /one"), "second")
    assert second.lines("--since", "first") == ["D /one", "A /two"]
    assert second.lines("--since", "second") == []
    other = changed_copy(base, path="other")
    overwrite(other, block_of(other, "/etc/passwd") * BLOCK, b"R")
    assert Stored(vmm, other, other).lines("--since", "first") == [
        "M /etc/passwd", "A /link", "D /one"]


def test_only_what_the_agent_would_write_is_left_out(vmm, base):
    identity, line = "5" * 32, b"127.0.0.1 box # From vmm\n"

    def diff(hosts, machine_id, mode, *words):
        disk = changed_copy(base, "mkdir /proc", f"sif /proc mode {mode}", "mkdir /mnt",
                            "mkdir /mnt/v", write("/etc/hosts", hosts),
                            write("/etc/machine-id", f"{machine_id}\n".encode()),
                            "sif /etc/machine-id mode 0100444")
        return Stored(vmm, base, disk, saved=["volumes=data:/mnt/v:ro"],
                      recorded=[f"machine_id={identity}"]).diff(*words)

    assert diff(HOSTS + line, identity, "040755") == ""
    assert [change["ours"] for change in json.loads(
        diff(HOSTS, identity, "040755", "--json"))["changes"]] == [True] * 5
    assert diff(HOSTS + line.replace(b"box", b"bank"), "6" * 32, "040777").splitlines() == [
        "A /etc/hosts", "A /etc/machine-id", "A /proc"]


def test_names_that_the_agent_adds_to_a_roots_own_hosts_are_left_out(vmm, base):
    own = b"127.0.0.1 localhost\n"
    debugfs(base, write("/etc/hosts", own), write("/etc/hostname", b"web\n"))

    def diff(*names, edit=b"", mtab="/proc/mounts"):
        lines = b"".join(b"127.0.0.1 %s # From vmm\n" % name for name in names)
        disk = changed_copy(base, "rm /etc/hosts", write("/etc/hosts", own + lines + edit),
                            f"symlink /etc/mtab {mtab}")
        return Stored(vmm, base, disk, recorded=["machine_id=" + "5" * 32]).lines()

    assert diff(b"sandbox") == diff(b"sandbox", b"box") == diff(b"sandbox", b"box", b"web") == []
    assert diff(b"sandbox", b"bank") == diff(b"sandbox", edit=b"10.0.0.1 db\n") == ["M /etc/hosts"]
    assert diff(b"sandbox", mtab="/etc/shadow") == ["A /etc/mtab"]


@pytest.fixture
def hostile(vmm):
    os.makedirs("tree/a b")
    for name in HOSTILE:
        with open(b"tree/" + name, "wb") as file:
            file.write(b"\x1b]0;title\x07" + name + b"\n")
    os.symlink(b"\x1b[2J\xff", "tree/link")
    return Stored(vmm, make_disk("base"), make_disk("changed", "-d", "tree"))


def test_hostile_names_stay_text(vmm, hostile):
    for words in (), ("--stat",), ("--json", "--patch"):
        text = hostile.diff(*words)
        assert text.replace("\n", "").replace("\t", "").isprintable()
    lines = hostile.lines()
    assert len(set(lines)) == len(HOSTILE) + 2 and r"A /new\x0aD line" in lines
    assert {r"A /\xff\xfe", r"A /\\xff\\xfe"} <= set(lines)
    assert {bytes.fromhex(change.get("path_hex", "")) or change["path"].encode()
            for change in hostile.json()["changes"]} == {
        b"/" + name for name in [*HOSTILE, b"a b", b"link"]}
    assert as_git_sees(apply_patch(hostile, {}, "--verbatim")) == as_git_sees(read_tree("tree"))
    hostile.diff("--export", "out", "--verbatim")
    assert read_tree("out") == read_tree("tree")


def test_a_patch_is_escaped_on_a_terminal(vmm, hostile):
    ours, theirs = pty.openpty()
    process = vmm.begin("diff", "--until", "s", "--patch", "/-rf", stdout=theirs)
    read_until(ours, b"@@\r\n")
    assert read_until(ours, b"\n") == b"+\\x1b]0;title\\x07-rf\r\n"
    assert finish(process).returncode == 0


def test_a_reader_that_has_had_enough_ends_it_in_silence(vmm, hostile):
    reader, writer = os.pipe()
    os.close(reader)
    result = finish(vmm.begin("diff", "--until", "s", stdout=writer))
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_a_patch_leaves_out_what_git_would_refuse(vmm, base):
    stored = Stored(vmm, base, changed_copy(
        base, "mkdir /.git", write("/.git/config", b"x\n"), write("/.GIT.", b"x\n"),
        "symlink /.gitmodules x", write("/.gitignore", b"x\n")))
    assert b"git refuses" in stored.attempt("--patch", "--verbatim").stderr
    assert list(apply_patch(stored, {}, "--verbatim")) == ["/.gitignore"]


def test_a_file_of_holes_costs_nothing_and_hides_nothing(vmm, base):
    stored = Stored(vmm, base, changed_copy(
        base, write("/a", b"x"), f"sif /a size {8 << 40}", write("/z", b"last\n")))
    assert stored.lines() == ["A /a", "A /z"]
    result = stored.attempt("--json", "--patch")
    huge, last = json.loads(result.stdout)["changes"]
    assert result.returncode == 0 and huge["after"]["sha256"] is None and huge["binary"]
    assert last["patch"] == "@@ -0,0 +1,1 @@\n+last\n" and last["after"]["sha256"]
    for words in ["--patch"], ["--export", "out"]:
        result = stored.attempt(*words)
        assert result.returncode == 125 and b"--max-size, and leaves out /a\n" in result.stderr
        assert b"/z" in result.stdout
    assert os.listdir("out") == ["z"]


def test_unchanged_data_is_not_read(vmm, base):
    stored = Stored(vmm, base, changed_copy(base, "sif /src/big atime 20300101", "rm /src/a.py"))
    trace = ["strace", "-f", "-e", "trace=pread64", "-s0", "-o", "trace"]
    assert stored.attempt("--json", "--patch", under=trace).returncode == 0
    read = [line.rpartition("= ")[2] for line in Path("trace").read_text().splitlines()]
    assert 0 < sum(int(size) for size in read if size.isdigit()) < MIB / 2


def test_an_export_merges_and_follows_no_link(vmm, base):
    stored = Stored(vmm, base, changed_copy(base, write("/src/new", b"new")))
    os.makedirs("out/src")
    Path("out/src/mine").write_text("mine")
    stored.diff("--export", "out")
    assert sorted(os.listdir("out/src")) == ["mine", "new"]
    shutil.move("out/src", "elsewhere")
    os.remove("elsewhere/new")
    os.symlink("../elsewhere", "out/src")
    assert_refused(stored.attempt("--export", "out"), "incomplete", "a symbolic link")
    assert (os.listdir("elsewhere"), os.listdir("out")) == (["mine"], ["src"])
    assert_refused(stored.attempt("--export", "base"), "not a directory")


def test_mistakes_are_refused_with_their_cause(vmm, base):
    stored = Stored(vmm, base, changed_copy(base, "rm /link"))
    assert_refused(vmm.attempt("diff"), "name a sandbox")
    assert_refused(vmm.attempt("diff", "nobody"), "nobody")
    assert_refused(stored.attempt("--since", "never"), "never")
    assert_refused(stored.attempt("--stat", "--patch"), "not both")
    with open("/dev/full", "w") as full:
        assert_refused(stored.attempt(stdout=full), "cannot write the diff", "No space")
    os.utime(base, (0, 0))
    assert stored.lines() == ["D /link"]
    debugfs(base, "rm /link")
    assert_refused(stored.attempt(), "has changed")
    assert vmm.leftovers() == []
