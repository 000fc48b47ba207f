"""Diffs of real guests, and what `run --evidence` leaves. The rest is in tests/host."""

import hashlib
import json
import os
import random
from datetime import datetime
from pathlib import Path

from harness import Sandbox, assert_refused, host, wait_until

# Independent of the diff: the guest's own account of its tree.
ACCOUNT = r"""cd /work; find . -exec stat -c '%n %F %a %u %N' {} +
    find . -type f -exec sha256sum {} + | awk '{ print $2, $1 }'"""


def account(box):
    found = {}
    for line in box.shell(ACCOUNT).splitlines():
        path, _, facts = line.partition(" ")
        found.setdefault("/work" + path[1:], []).append(facts)
    return found


def random_steps(chance, count):
    """Many fail, which changes nothing."""
    steps = ["mkdir {a}", "mkdir {a}", "echo {n} >{a}", "echo {n} >>{a}", "seq {n}000 >{a}",
             "rm -r {a}", "mv {a} {b}", "ln {a} {b}", "ln -s {n} {a}", "chmod {n}755 {a}",
             "chown {n} {a}", "touch -c {a}"]

    def path():
        return "/".join([chance.choice("xyz"), *chance.choices(["a", "a.b", "b"],
                                                               k=chance.choice([1, 1, 2]))])

    return "exec 2>/dev/null; cd /work; set +e; " + "; ".join(
        chance.choice(steps).format(a=path(), b=path(), n=chance.randrange(1, 8))
        for _ in range(count)) + "; true"


def test_the_diff_is_what_the_guest_sees_in_every_state(vmm):
    chance = random.Random(5)
    box = vmm.create("box", "--disk-size", "512M")
    assert vmm.do("diff", "box") == ""
    box.shell("mkdir -p /work/x /work/y /work/z; " + random_steps(chance, 80))
    before = account(box)
    vmm.do("snapshot", "create", "box", "first", "--disk-only")
    box.shell(random_steps(chance, 80))
    after = account(box)
    expected = "".join(
        f"{'A' if path not in before else 'M' if path in after else 'D'} {path}\n"
        for path in sorted({*before, *after}) if before.get(path) != after.get(path))

    assert {line[0] for line in expected.splitlines()} == set("AMD")
    assert vmm.do("diff", "box", "--since", "first") == expected
    whole = "".join(f"A {path}\n" for path in sorted(after))
    assert vmm.do("diff", "box") == whole
    vmm.do("fork", "box", "child")
    Sandbox(vmm, "child").shell("echo >/mine")
    assert vmm.do("diff", "child") == "A /mine\n"
    vmm.do("sleep", "box")
    assert (vmm.do("diff", "box"), box.state()) == (whole, "sleeping")
    vmm.do("stop", "child")
    assert vmm.do("diff", "child") == "A /mine\n"
    vmm.do("rm", "--force", "box", "child")
    assert vmm.leftovers() == []


def test_nothing_on_the_disk_hides_and_a_crash_is_said_to_be_one(vmm):
    block = host("debugfs", "-R", "bmap /bin/hog 1", vmm.root).strip()
    box = vmm.create("box")
    box.shell(f"""cp -p /bin/churn /dev/shm; printf X | dd of=/bin/churn conv=notrunc status=none
        touch -r /dev/shm/churn /bin/churn
        dd if=/dev/urandom of=/dev/vda bs=4096 seek={block} count=1 status=none
        dd if=/dev/urandom of=/dev/vda bs=4096 seek=60000 count=3 status=none""")
    found = vmm.ask("diff", "box")
    assert [change["path"] for change in found["changes"] if not change.get("ours")] == [
        "/bin/churn", "/bin/hog"]
    assert (found["blocks"]["unowned"], found["clean"]) == (3, True)

    box.shell("echo kept >/synced; sync /synced")
    box.kill("monitor")
    result = vmm.attempt("diff", "box")
    assert (result.returncode, result.stdout) == (0, b"M /bin/churn\nM /bin/hog\nA /synced\n")
    assert b"the disk was unclean" in result.stderr
    vmm.attempt("report", "box", "-o", "page.html")
    assert "/synced" in Path("page.html").read_text()


def test_a_run_leaves_its_evidence_and_nothing_else(vmm):
    os.symlink(vmm.root, "relative.ext4")
    Path("disk").write_bytes(bytes(4096))
    result = vmm.run("--evidence", "out/run", "--disk", "disk:ro", "--",
                     "sh", "-c", "echo hello | tee /note; exit 3", root="relative.ext4")
    assert (result.returncode, result.stdout, result.stderr) == (3, b"hello\n", b"")
    assert vmm.leftovers() == [] and not vmm.layers()
    assert sorted(os.listdir("out/run")) == [
        "audit.jsonl", "audit.pub", "diff.json", "diff.patch", "report.html"]
    assert vmm.do("audit", "verify", "out/run/audit.jsonl", "--key", "out/run/audit.pub",
                  env={"VMM_HOME": "elsewhere"}).startswith("finished")
    records = map(json.loads, Path("out/run/audit.jsonl").read_text().splitlines())
    began, ended = (record for record in records if record["event"] in ("exec", "exit"))
    between = datetime.fromisoformat(ended["time"]) - datetime.fromisoformat(began["time"])
    assert abs(ended["duration_ms"] - 1000 * between.total_seconds()) < 1000
    found = json.loads(Path("out/run/diff.json").read_text())
    (change,) = (change for change in found["changes"] if not change.get("ours"))
    assert found["clean"] and change["after"]["sha256"] == hashlib.sha256(b"hello\n").hexdigest()
    host("git", "apply", "out/run/diff.patch")
    assert Path("note").read_text() == "hello\n"
    assert_refused(vmm.run("--evidence", "out/run", "--", "true"), "is not empty")


def test_evidence_says_once_what_it_leaves_out(vmm):
    Path("disk").write_bytes(bytes(4096))
    vmm.do("volume", "create", "v", "--size", "16M")
    result = vmm.run("--evidence", "out", "--disk", "disk", "-v", "v:/d", "--",
                     "ln", "-s", "/etc/passwd", "/report.xml")
    assert result.returncode == 0 and "b/report.xml" not in Path("out/diff.patch").read_text()
    for words in b"a --disk is not in", b"the volume at /d is not in", b"the link /report.xml":
        assert result.stderr.count(words) == 1


def test_a_run_that_is_cut_off_leaves_what_it_had_written(vmm):
    process = vmm.start_script("echo >/note; echo ready; sleep 1000", "--evidence", "out")
    process.terminate()
    assert process.wait() == 143
    assert "b/note" in Path("out/diff.patch").read_text()
    result = vmm.run("--evidence", "crash", "--", "sh", "-c",
                     "echo >/note; sync; echo c >/proc/sysrq-trigger || reboot -nf")
    assert result.returncode == 125
    assert "b/note" in Path("crash/diff.patch").read_text()
    assert Path("crash/report.html").exists() and vmm.leftovers() == []


def test_a_run_whose_caller_is_killed_leaves_all_its_evidence(vmm):
    process = vmm.start_script("echo >/note; sync; echo ready; sleep 1000", "--evidence", "out")
    process.kill()
    wait_until(lambda: vmm.leftovers() == [])
    assert "b/note" in Path("out/diff.patch").read_text()
    assert "/note" in Path("out/report.html").read_text()
    assert vmm.do("audit", "verify", "out/audit.jsonl").startswith("finished")


def test_a_run_that_cannot_start_leaves_its_directory_for_the_next(vmm):
    Path("kernel").write_bytes(bytes(1 << 16))
    result = vmm.run("--evidence", "out", "--kernel", "kernel", "--", "true")
    assert result.returncode == 125 and os.listdir("out") == [] and vmm.leftovers() == []
