"""cp, --copy-in and --copy-out."""

import contextlib
import glob
import hashlib
import os
import random
import re
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest
from harness import MIB, Sandbox, assert_refused, finish, host, wait_until

NAMES = [b"plain", b"with space", b"new\nline", b"-dash", b"co:lon", b"\xff\xfe", b"..."]
NAMES += ["ünï\u202e".encode(), b"x" * 255, b"back\\slash", b"\x1b[2J"]

# Past fs.pipe-user-pages-soft, Linux makes each new pipe small and lets none grow.
HOARD_PIPES = """
import contextlib, fcntl, os, subprocess, sys
while fcntl.fcntl(end := os.pipe()[0], fcntl.F_GETPIPE_SZ) >= 1 << 16:
    with contextlib.suppress(PermissionError):
        fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 1 << 20)
sys.exit(subprocess.call(sys.argv[1:]))
"""


def make_tree(top):
    generator = random.Random(1)
    os.makedirs(f"{top}/deep/er/empty")
    for number, name in enumerate(NAMES):
        path = Path(top, "deep", os.fsdecode(name))
        path.write_bytes(generator.randbytes(number**3 * 700))
        path.chmod(0o400 | number * 23 % 0o400)
    os.symlink("/nowhere/at all", f"{top}/dangling")
    os.symlink("deep", f"{top}/short")
    os.chmod(f"{top}/deep/er", 0o550)
    for number, path in enumerate([Path(top), *Path(top).rglob("*")]):
        os.utime(path, ns=(0, 10**18 + number * 1_000_000_007), follow_symlinks=False)


def describe(top):
    found = {}
    for path in [Path(top), *Path(top).rglob("*")]:
        status = path.lstat()
        contents = (os.readlink(path) if path.is_symlink()
                    else path.read_bytes() if path.is_file() else None)
        found[path.relative_to(top)] = status.st_mode, status.st_mtime_ns, status.st_uid, contents
    return found


def test_a_tree_comes_back_with_its_modes_times_links_and_names(box):
    make_tree("tree")
    box.vmm.do("cp", "tree", "box:/a/b/there")
    assert box.shell("stat -c '%a %Y' /a/b/there/deep/er").startswith("550 1000000")
    box.vmm.do("cp", "--verbatim", "box:/a/b/there", "back", umask=0)
    assert describe("back") == describe("tree")
    assert sorted(os.listdir()) == ["back", "tree"]


def test_small_files_that_are_not_cached_come_out_with_few_reads_and_their_times_of_access(box):
    def count_reads():
        return int(box.shell("cat /sys/block/vda/stat").split()[0])

    box.shell("""mkdir /many; cd /many; for n in $(seq 100); do echo $n >$n; done
        touch -d @1000 *; sync; echo 1 >/proc/sys/vm/drop_caches""")
    before = count_reads()
    box.vmm.do("cp", "box:/many", ".")
    assert {os.stat(f"many/{n}").st_atime for n in range(1, 101)} == {1000}
    assert all(Path(f"many/{n}").read_text() == f"{n}\n" for n in range(1, 101))
    assert count_reads() - before < 20


def test_paths_mean_what_they_do_to_docker(box):
    os.mkdir("dir")
    Path("dir/file").write_text("one")
    for source, destination in [("dir", "/p/new"), ("dir", "/p/new"), ("dir/.", "/p/contents"),
                                ("dir/file", "/p/renamed"), ("dir/file", "/p/into/")]:
        box.vmm.do("cp", source, f"box:{destination}")
    assert sorted(box.shell("cd /p; find * -type f").split()) == [
        "contents/file", "into/file", "new/dir/file", "new/file", "renamed"]
    Path("dir/file").write_text("two")
    box.vmm.do("cp", "dir/file", "box:/p/renamed")
    box.vmm.do("cp", "box:/p/renamed", "./a:b")
    box.vmm.do("cp", "box:/p/new/.", "dir")
    box.vmm.do("cp", "box:/proc/version", ".")
    assert Path("a:b").read_text() == "two" and Path("dir/dir/file").read_text() == "one"
    assert "reason" not in box.events("exit")[-4]
    os.makedirs("stage/tmp")
    Path("stage/tmp/mine").touch()
    box.vmm.do("cp", "-u", "nobody", "stage/.", "box:/")
    assert box.shell("stat -c '%a %U' /tmp /tmp/mine") == "1777 root\n644 nobody\n"
    assert Path("version").read_text().startswith("Linux")


def test_a_copy_that_cannot_be_made_says_which_end_is_wrong(box):
    Path("file").write_text("mine")
    for words, phrase in [
        ("absent box:/", "cannot read absent"),
        ("box:/absent file", "in the guest, cannot read /absent"),
        ("box:/etc absent/dir", "cannot copy to absent/dir"),
        ("box:/etc file", "would replace file"),
        ("box:/dev/zero file", "a device"),
        ("file box:/proc/file", "in the guest, cannot write"),
        ("-u nobody file box:/etc/", "Permission denied"),
    ]:
        assert_refused(box.vmm.attempt("cp", *words.split()), phrase)
    assert os.listdir() == ["file"] and Path("file").read_text() == "mine"


def test_what_comes_out_is_no_device_is_not_set_id_and_stays_inside(box):
    os.mkdir("outside")
    box.shell(f"""mkdir /evil; cd /evil; mknod disk b 8 0; mkfifo fifo
        cp /bin/busybox suid; chmod 6755 suid; chmod g+s .; ln -s {os.getcwd()}/outside trap""")
    assert_refused(box.vmm.attempt("cp", "--verbatim", "box:/evil", "out"), "2 left out", status=0)
    assert sorted(os.listdir("out")) == ["suid", "trap"]
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in ("out", "out/suid")] == [0o755] * 2

    box.shell("cd /evil; rm disk fifo trap; mkdir trap; touch trap/escaped")
    assert_refused(box.vmm.attempt("cp", "box:/evil/.", "out"), "a symbolic link")
    result = box.vmm.attempt("cp", "box:/evil/trap", "out/trap")
    assert_refused(result, "a symbolic link")
    assert b"slash" not in result.stderr
    assert os.listdir("outside") == []


def test_a_link_that_is_asked_for_by_name_is_followed_in_the_guest(box):
    Path("secret").write_text("host's")
    Path("report.xml").write_text("mine")
    box.shell(f"""mkdir -p /named/real; cd /named; ln -s {os.getcwd()}/secret report.xml
        echo guest >real/file; ln -s real way; ln -s ../named/way/file last; ln -s loop loop""")
    assert_refused(box.vmm.attempt("cp", "box:/named/report.xml", "."), "in the guest, cannot read")
    assert_refused(box.vmm.attempt("cp", "box:/named/loop", "."), "have no end")
    for name in "way", "last":
        box.vmm.do("cp", f"box:/named/{name}", ".")
    assert not any(path.is_symlink() for path in Path().iterdir())
    assert [Path(name).read_text() for name in ("report.xml", "last", "way/file")] == [
        "mine", "guest\n", "guest\n"]


def test_only_the_links_that_resolve_inside_and_none_of_gits_control_files_come_out(box):
    box.shell("""mkdir -p /links/a /links/.git/hooks; cd /links; touch file .git/config
        ln -s .. a/up; ln -s a/up/file inside; ln -s a/up/.. around; ln -s /etc/passwd absolute
        ln -s absolute by-way-of; ln -s absent dangling""")
    result = box.vmm.attempt("cp", "box:/links", ".")
    assert result.returncode == 0
    assert sorted(re.findall(r"/links/(\S+) is left out", result.stderr.decode())) == [
        ".git/config", "absolute", "around", "by-way-of", "dangling"]
    assert sorted(os.listdir("links")) == [".git", "a", "file", "inside"]


def test_a_copy_out_obeys_the_umask_and_widens_no_mode(box):
    box.shell("mkdir -m 777 /modes; cd /modes; touch old new; chmod 666 old new")
    os.mkdir("out")
    Path("out/old").touch(0o600)
    for source in "box:/modes/.", "box:/modes":
        box.vmm.do("cp", source, "out", umask=0o027)
    assert [stat.S_IMODE(os.stat(f"out/{name}").st_mode) for name in ("old", "new", "modes")] == [
        0o600, 0o640, 0o750]


def test_what_is_excluded_stays_behind_both_ways(box):
    for name in "a.o", "keep", "build/x", "src/build/x", "src/cache/x", "src/b.o", "cache/x":
        Path("proj", name).parent.mkdir(parents=True, exist_ok=True)
        Path("proj", name).touch()
    words = "--exclude", "cache", "--exclude", "*.o", "--exclude"
    box.vmm.do("cp", "proj", "box:/less", *words, "./build")
    box.vmm.do("cp", "proj", "box:/whole")
    box.vmm.do("cp", "box:/whole", "less", *words, "/whole/build")
    assert sorted(box.shell("cd /less; find * -type f").split()) == ["keep", "src/build/x"]
    assert sorted(path for path in glob.glob("**", root_dir="less", recursive=True)
                  if Path("less", path).is_file()) == ["keep", "src/build/x"]


def test_holes_and_hard_links_are_kept_both_ways_and_are_not_hashed_for_ever(box):
    box.shell("""mkdir /thin; cd /thin; echo data >a; truncate -s 500G a; ln a b
        truncate -s 1M small; echo end >>small""")
    box.vmm.do("cp", "--copy-limit=2M", "box:/thin", ".")
    status = os.stat("thin/b")
    assert (status.st_size, status.st_nlink) == (500 << 30, 2) and status.st_blocks < 100
    box.vmm.do("cp", "thin", "box:/again")
    assert box.shell("cd /again; stat -c '%s %h' b; head -c4 a") == f"{500 << 30} 2\ndata"
    assert int(box.shell("du -sk /again").split()[0]) < 100
    for event in box.events("copied")[-2:]:
        hashes = {Path(file["path"]).name: file["sha256"] for file in event["contents"]}
        assert hashes["small"] == hashlib.sha256(bytes(MIB) + b"end\n").hexdigest()
        assert hashes["a"] == hashes["b"] and hashes["a"].startswith("sparse:")


def test_where_there_are_no_hard_links_each_name_gets_the_contents(box):
    box.shell("mkdir /twins; echo data >/twins/a; ln /twins/a /twins/b")
    box.vmm.do("cp", "box:/twins", ".", under=[
        "strace", "-fo", "trace", "-e", "trace=linkat", "-e", "inject=linkat:error=EPERM"])
    assert [(path.read_text(), path.stat().st_nlink) for path in Path("twins").iterdir()] == [
        ("data\n", 1)] * 2


def test_all_that_can_be_delivered_is_and_the_rest_is_named(box):
    box.shell("""mkdir /mixed; cd /mixed; head -c 2000000 /dev/zero >large
        for name in a conflict closed z; do echo $name >$name; done; chmod 600 closed""")
    os.makedirs("out/conflict")
    result = box.vmm.attempt("cp", "-u", "nobody", "--copy-limit=1M", "box:/mixed/.", "out")
    assert result.returncode == 125
    for phrase in "cannot read /mixed/./closed", "at /mixed/./large", "would replace conflict":
        assert phrase in result.stderr.decode()
    assert sorted(os.listdir("out")) == ["a", "conflict", "z"]
    assert box.events("copied")[-1]["files"] == 2

    box.shell("cd /mixed; rm a z")
    assert_refused(box.vmm.attempt("cp", "out/.", "box:/mixed"), "incomplete", "conflict")
    assert box.shell("cat /mixed/a /mixed/z") == "a\nz\n"


def helpers_of(vmm, *names):
    for path, _ in vmm.live_helpers():
        with contextlib.suppress(OSError):
            if (path / "comm").read_text().strip() in names:
                yield int(path.name)


@pytest.fixture(scope="module")
def long_file(shared_sandbox):
    """Its blocks are allocated, so it is sent in full."""
    shared_sandbox.shell("fallocate -l 600M /long")


@pytest.mark.parametrize("victims", [[], ["vmm-copy"], ["vmm-clean", "vmm-copy"]])
def test_a_copy_out_that_is_killed_leaves_nothing(box, long_file, victims):
    process = box.vmm.begin("cp", "box:/long", ".")
    wait_until(lambda: list(Path().glob(".*/*/top")))
    for pid in [pid for name in victims for pid in helpers_of(box.vmm, name)]:
        os.kill(pid, signal.SIGKILL)
    process.kill()
    if "vmm-clean" in victims:
        wait_until(lambda: not list(helpers_of(box.vmm, "vmm-unpack")))
        assert len(os.listdir()) == 1
        box.vmm.do("cp", "box:/etc/group", ".")
        os.remove("group")
    wait_until(lambda: os.listdir() == [] and box.ask("stats")["tasks"] == 0)


def test_a_guest_that_cuts_a_copy_short_cannot_keep_its_helper_after_the_caller(vmm):
    vmm.create("rogue", "--append", "act=cut", env=vmm.with_rogue("rogue_agent", "vmm-agent"))
    os.mkdir("out")
    process = vmm.begin("cp", "rogue:/tree", "out")
    wait_until(lambda: list(Path("out").glob(".*/*/top")))
    wait_until(lambda: not list(helpers_of(vmm, "vmm-unpack")))
    process.kill()
    wait_until(lambda: os.listdir("out") == [] and not list(helpers_of(vmm, "vmm-copy")))


def test_a_copy_whose_time_is_up_leaves_no_cut_file_on_either_side(box, long_file):
    assert_refused(box.vmm.attempt("cp", "--timeout=300ms", "box:/long", "."), "time", status=124)
    assert os.listdir() == []
    box.shell("mkdir /cut; echo old >/cut/old")
    with open("long", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, 600 * MIB)
    for name in "new", "old":
        result = box.vmm.attempt("cp", "--timeout=300ms", "long", f"box:/cut/{name}")
        assert_refused(result, "time", status=124)
    assert box.shell("ls -A /cut; cat /cut/old") == "old\nold\n"


@pytest.mark.parametrize("act, call", [("setuid", "fchmod"), ("fifo", "mknodat"),
                                       ("socket", "socket"), ("link", "linkat"), ("seek", "lseek"),
                                       ("climb", None)])
def test_an_unpacker_that_has_been_taken_over_can_do_no_more(box, vmm, act, call):
    os.mkdir("out")
    os.chmod("out", 0o777)
    result = box.vmm.attempt("cp", f"box:/{act}", "out",
                             env=vmm.with_rogue("rogue_unpacker", "vmm-unpack"))
    if call:
        assert_refused(result, f"forbidden system call: {call}(")
        violation = box.events("violation")[-1]
        assert violation["process"] == "unpacker" and f"{call}(" in violation["reason"]
    assert os.listdir("out") == ([] if call else ["climb"])


@pytest.mark.parametrize("act, most", [("grow", MIB), ("grow-by-parent", 2 * MIB + 8192)])
def test_an_unpacker_that_has_been_taken_over_cannot_fill_a_file_without_end(box, vmm, act, most):
    box.vmm.attempt("cp", "--copy-limit=1M", f"box:/{act}", "out",
                    env=vmm.with_rogue("rogue_unpacker", "vmm-unpack"))
    assert MIB <= os.stat("out").st_size <= most


def test_one_small_file_comes_out_with_no_listing_or_probe_of_its_destination(box):
    box.vmm.do("cp", "box:/etc/group", ".", under=["strace", "-fyo", "trace"])
    trace = Path("trace").read_text()
    assert "vmm-check" in trace and '"probe"' not in trace and " linkat(" not in trace
    assert not re.search(rf"getdents64\(\d+<{re.escape(os.getcwd())}>", trace)


def test_a_run_copies_in_and_out_with_no_shell_and_no_tar(vmm):
    os.mkdir("bare")
    host("mke2fs", "-qt", "ext4", "-d", "bare", "root", "32M")
    shutil.copy("/bin/busybox", "cp")
    Path("in:put").write_bytes(random.Random(2).randbytes(2 * MIB))
    result = vmm.run("--copy-in", "cp:/work/", "--copy-in", "in:put:/work/a", "-w", "/work",
                     "--copy-out", "b:out:put", "--", "./cp", "a", "b", root="root")
    assert (result.returncode, result.stderr) == (0, b"")
    assert Path("out:put").read_bytes() == Path("in:put").read_bytes()


def test_one_copy_out_cannot_lead_the_next_astray(vmm):
    os.mkdir("out")
    os.mkdir("outside")
    result = vmm.run("--copy-out", "/mnt/.:out", "--copy-out", "/etc/group:out/logs/",
                     "--verbatim", "--", "ln", "-s", os.path.abspath("outside"), "/mnt/logs")
    assert_refused(result, "out/logs/, which no longer leads where it did")
    assert os.listdir("outside") == []


def test_a_user_can_copy_a_read_only_tree_out_twice(vmm, as_user):
    assert_refused(vmm.run("--copy-out", "/etc:/", "--", "true", under=as_user),
                   "cannot copy to /")
    vmm.shell("mkdir -p /mod/a/b; echo x >/mod/a/b/c; chmod -R a-w /mod",
              *["--copy-out", "/mod:."] * 2, under=as_user)
    assert Path("mod/a/b/c").read_text() == "x\n" and os.listdir() == ["mod"]
    assert stat.S_IMODE(os.stat("mod/a").st_mode) == 0o555


def test_a_user_with_no_pages_left_for_pipes_can_still_copy_and_stream(vmm, as_user):
    data = random.Random(1).randbytes(2 * MIB)
    Path("in").write_bytes(data)
    result = vmm.run("-i", "--copy-in", "in:/data", "--copy-out", "/data:out", "--", "sh", "-c",
                     "cmp /data - && cat /data", input=data,
                     under=[*as_user, sys.executable, "-c", HOARD_PIPES])
    assert (result.returncode, result.stderr) == (0, b"")
    assert result.stdout == data == Path("out").read_bytes()


def test_a_missing_result_is_an_error_but_does_not_hide_the_commands_own(vmm):
    words = "--copy-out /absent:a --copy-out /etc/group:b -- sh -c".split()
    assert_refused(vmm.run(*words, "true"), "cannot read /absent")
    os.remove("b")
    assert_refused(vmm.run(*words, "exit 3"), "warning", "cannot read /absent", status=3)
    assert os.listdir() == ["b"]


def test_what_a_command_made_before_it_was_ended_is_still_copied_out(vmm):
    process = vmm.start_script("echo half >/result; echo ready; sleep 1000", "--name", "run",
                               "--copy-out", "/result:.", "--timeout", "20")
    assert Sandbox(vmm, "run").ask("ps")[0]["id"] == 0
    assert_refused(finish(process), "time limit", status=124)
    assert Path("result").read_text() == "half\n"
