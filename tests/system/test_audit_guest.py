"""What the log says of real guests."""

import fcntl
import hashlib
import os
import random
from pathlib import Path

import pytest
from harness import Sandbox, assert_refused, finish, pick, read_until, unshared, wait_until
from processes import children, family, status_of, survivors, threads_of
from signing import check_chain

KIB = 1024


def of_last_task(box, *kinds):
    events = box.events()
    task = [event["task"] for event in events if event["event"] in ("exec", "copy")][-1]
    return [event for event in events if event["event"] in kinds and event.get("task") == task]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_the_log_opens_with_the_options_the_inputs_and_the_jail(box):
    create, inputs, jail = box.events()[:3]
    assert pick(create, "event", "format", "lasting") == ("create", 2, True)
    assert pick(create["options"], "name", "disk_bytes") == ("box", 1 << 30)
    assert inputs["kernel"]["digest"] == "sha256:" + sha256(box.vmm.kernel.read_bytes())
    assert inputs["root"]["digest"].startswith("blocks:")
    assert {"seccomp", "Landlock"} < set(jail["layers"]) and jail["missing"] == []


def test_a_command_is_logged_with_its_output_and_each_program_that_it_starts(box):
    script = "/bin/echo 'a b' '' é; /bin/sh -c '/bin/cat >&2; exit 3'; exit $?"
    assert box.run(script, "-i", "-u", "nobody", "-w", "/tmp", input=b"typed").returncode == 3
    start, *middle, end = of_last_task(box, "exec", "program", "output", "exit")
    assert pick(start, "source", "arguments", "user", "directory") == (
        "host", ["sh", "-c", script], "nobody", "/tmp")
    assert pick(end, "event", "status", "stdin_bytes", "stdout_bytes", "stderr_bytes") == (
        "exit", 3, 5, 8, 5)
    assert {event["source"] for event in middle} == {"guest"}
    assert {event["stream"]: event["text"] for event in middle if "text" in event} == {
        "stdout": "a b  é\n", "stderr": "typed"}
    shell, echo, inner, *_ = programs = [event for event in middle if "pid" in event]
    assert [pick(event, "arguments", "uid") for event in programs] == [
        (words, 65534) for words in (["sh", "-c", script], ["/bin/echo", "a b", "", "é"],
                                     ["/bin/sh", "-c", "/bin/cat >&2; exit 3"], ["/bin/cat"])]
    assert echo["parent"] == inner["parent"] == shell["pid"] and echo["path"] == "/bin/busybox"


def test_no_program_of_a_burst_is_missed_and_long_arguments_are_cut(box):
    before = len(box.events("program"))
    box.shell("for n in $(seq 30); do /bin/true $n & done; wait; /bin/true x $(printf %020000d 0)")
    *burst, long = [event for event in box.events("program")[before:]
                    if event["arguments"][0] == "/bin/true"]
    assert sorted(int(event["arguments"][1]) for event in burst) == list(range(1, 31))
    assert pick(long, "arguments", "cut") == (["/bin/true", "x"], True)


def test_a_script_is_logged_once_as_its_interpreter_and_a_failed_exec_is_not(box):
    box.shell("cd /tmp; echo '#!/bin/true x' >script; echo '#!/missing' >bad; chmod +x script bad")
    box.shell("cd /tmp; ./bad 2>&- || ./script y; cat /proc/vmm-exec-log 2>&- || exit 0")
    assert [event["arguments"] for event in of_last_task(box, "program")][1:2] == [
        ["/bin/true", "x", "./script", "y"]]
    assert len(of_last_task(box, "program")) == 3


def test_the_values_of_variables_and_of_input_stay_out(box):
    box.shell('cp /bin/true /tmp/$KEY; /tmp/$KEY 2>&- || /bin/true "key=$KEY" $(cat) >&-',
              "-e", "KEY=hunter2", "-i", input=b"hunter2")
    assert b"hunter2" not in box.log() and of_last_task(box, "exec")[0]["variables"] == ["KEY"]
    assert box.events("program")[-1]["arguments"] == ["/bin/true", "key=${KEY}", "${KEY}"]


def test_a_transcript_has_the_start_at_once_and_the_end_when_it_is_over(box):
    process = box.start("echo ready; read go; seq 50000", "-i")
    wait_until(lambda: of_last_task(box, "output"))
    printed = finish(process, b"\n").stdout.decode()
    *start, end = of_last_task(box, "output")
    kept = "".join(event["text"] for event in start)
    assert 15 * KIB < len(kept) <= 16 * KIB and printed.startswith(kept)
    assert end["text"] == printed[len(kept) + end["skipped"]:] == printed[-16 * KIB:]


def test_a_copy_has_the_hashes_that_the_host_computed(box):
    chance = random.Random(1)
    files = {f"tree/{number}": chance.randbytes(number) for number in range(260)}
    os.mkdir("tree")
    for name, data in files.items():
        Path(name).write_bytes(data)
    digest = sha256("".join(sorted(f"{sha256(data)}\n" for data in files.values())).encode())
    for words in ("tree", "box:/tree"), ("box:/tree", "back"):
        box.vmm.do("cp", *words)
        copy, copied = of_last_task(box, "copy", "copied", "output")
        assert pick(copied, "source", "files", "bytes", "digest") == (
            "host", 260, sum(range(260)), digest)
        listed = {(file["path"].lstrip("/"), file["size"], file["sha256"])
                  for file in copied["contents"]}
        assert len(listed) == 256 and listed < {
            (name, len(data), sha256(data)) for name, data in files.items()}


def test_each_limit_that_is_met_is_named(box):
    box.run("sleep 1000", "--timeout", "500ms")
    box.run("yes", "--max-output", "1k")
    assert_refused(box.vmm.attempt("cp", "box:/bin/busybox", ".", "--copy-limit=64k"), "its limit")
    assert [event["limit"] for event in box.events("limit")] == ["time", "output", "copy"]
    assert "--copy-limit" in of_last_task(box, "copy-failed")[0]["reason"]


def test_the_time_limit_of_a_run_that_never_boots_is_named_too(vmm):
    assert vmm.boot_bare("hang", "--name", "late", "--timeout", "1").returncode == 124
    late = Sandbox(vmm, "late")
    assert late.events("limit")[0]["limit"] == "time" and late.verdict() == "finished"


def test_a_machine_is_built_while_its_log_is_begun_but_does_not_run(vmm):
    def is_built():
        monitors = [pid for supervisor in children(run.pid) for pid in children(supervisor)]
        return any(len(threads) > 1 and all(thread["State"][0] == "S" for thread in threads)
                   for threads in survivors(monitors, threads_of))

    vmm.do("audit", "key")
    (vmm.state / "keys/audit.ed25519").unlink()
    keys = os.open(vmm.state / "keys", os.O_RDONLY)
    fcntl.flock(keys, fcntl.LOCK_EX)
    run = vmm.start("--kernel", vmm.helper("hang.elf"))
    wait_until(is_built)
    monitor, caller = status_of(family(run)["monitor"]), status_of(run.pid)
    assert monitor["Seccomp_filters"] == caller["Seccomp_filters"], "the seal releases the vCPUs"
    os.close(keys)
    read_until(run.stdout, b"hanging")


def test_a_clone_is_linked_to_its_parents_chain_and_goes_on_telling_of_programs(vmm):
    parent = vmm.create("parent", "--memory", "64", "-e", "KEY=hunter2", "--audit-sink=file:sink")
    vmm.do("fork", "parent", "child")
    vmm.do("snapshot", "create", "parent", "saved")
    vmm.do("run", "--name", "clone", "--from", "saved", "--", "sh", "-c", "/bin/true $KEY; exit")
    child, clone = Sandbox(vmm, "child"), Sandbox(vmm, "clone")
    assert [pick(each.events()[0], "parent", "parent_head") for each in (child, clone)] == [
        (parent.events()[0]["id"], event["hash"]) for event in parent.events("save")]
    assert [pick(event, "for", "name") for event in parent.events("save")] == [
        ("fork", "child"), ("snapshot", "saved")]
    assert clone.events("program")[-1]["arguments"] == ["/bin/true", "${KEY}"]
    assert clone.events()[0]["variables"] == ["KEY"] and b"hunter2" not in clone.log()

    child.kill("supervisor")
    assert child.verdict() == "unfinished"
    vmm.do("rm", "parent", "child")
    assert child.events("lost") and child.verdict() == parent.verdict() == "finished"
    check_chain(child.log().splitlines(), vmm.do("audit", "key"))
    assert sorted(Path("sink").read_bytes().splitlines()) == sorted(
        (parent.log() + child.log()).splitlines())


def test_a_guest_that_floods_the_log_hides_nothing_that_the_host_sees(vmm):
    box = vmm.create("box", "--log-size", "64k", "--memory", "64")
    box.shell("seq 500 >/dev/console; for n in $(seq 8); do /bin/true $(printf %07000d 0); done")
    box.run("echo unheard; exit 3")
    vmm.do("rm", "box")
    assert [event["of"] for event in box.events("log-full")] == ["console", "guest"]
    assert [event.get("status") for event in of_last_task(box, "exec", "output", "exit")] == [
        None, 3]
    assert box.events()[-4]["event"] in ("remove", "usage") and box.events("usage")[-1]["cpu_ms"]
    assert len(box.log()) < 64 * KIB and box.verdict() == "finished"


def test_a_disk_that_stays_full_ends_the_sandbox_while_the_log_can_still_say_so(vmm):
    os.mkdir(vmm.state)
    result = vmm.attempt(under=unshared("-m", f"""
        mount -t tmpfs -o size=8m none {vmm.state}; set +e
        "$1" create box --rootfs {vmm.root} --memory 64
        cat /dev/zero >{vmm.state}/filler 2>&-
        "$1" exec box -- echo goes on
        "$1" exec box -- sh -c 'while :; do /bin/true $(printf %07000d 0); done'; echo $?
        "$1" audit show box --event crashed; "$1" rm box
        "$1" audit show box --json | "$1" audit verify -; exit"""))
    goes_on, status, crashed, verdict, *_ = result.stdout.decode().splitlines()
    assert (goes_on, status) == ("goes on", "125") and verdict.startswith("finished")
    assert "cannot write the log of box" in crashed and "No space left" in crashed


@pytest.mark.slow
def test_audit_0_turns_the_record_of_programs_off(vmm):
    box = vmm.create("box", "--append", "audit=0")
    assert box.shell("/bin/echo fine") == "fine\n"
    assert [event["event"] for event in of_last_task(box, "program", "output")] == ["output"]


@pytest.mark.slow
def test_a_transcript_and_the_programs_go_on_across_a_sleep(vmm):
    box = vmm.create("box", "--memory", "64")
    process = box.start("echo ready; read go; /bin/echo awake; exit", "-i")
    read_until(process.stdout, b"ready\n")
    vmm.do("sleep", "box")
    assert finish(process, b"\n").returncode == 0
    assert [event["text"] for event in box.events("output")] == ["ready\n", "awake\n"]
    assert box.events("program")[-1]["arguments"] == ["/bin/echo", "awake"]
