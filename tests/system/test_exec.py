"""Commands in a sandbox that stays, in the foreground and in the background."""

import fcntl
import os
import pty
import random
import signal
import termios

from harness import MIB, TIMEOUT_S, assert_refused, finish, read_until, wait_until
from processes import status_of

# Leaves its session and its parent, as a daemon does.
TREE = "(setsid tail -f /dev/null &); echo ready; sleep 1000"


def test_streams_and_status_are_the_commands_own(box):
    data = random.Random(1).randbytes(MIB)
    result = box.run("tee /dev/stderr; exit 42", "-i", input=data)
    assert (result.returncode, result.stdout == data, result.stderr == data) == (42, True, True)
    assert_refused(box.vmm.attempt("exec", "box", "absent"), "not found", status=127)
    assert_refused(box.vmm.attempt("exec", "box", "-d", "absent"), "not found", status=127)
    assert_refused(box.vmm.attempt("exec", "box", "-d", "/etc"), "cannot run", status=126)


def test_64_commands_run_at_once_and_a_stalled_reader_holds_up_none(box):
    stalled = box.start("echo ready; exec cat /dev/zero")
    read_until(stalled.stdout, b"ready\n")
    others = [box.start(f"echo ready; read word; echo $word; exit {n}", "-i") for n in range(63)]
    for process in others:
        read_until(process.stdout, b"ready\n")
    assert box.ask("stats")["tasks"] == 64
    for number, process in enumerate(others):
        process.stdin.write(b"w%d\n" % number)
    results = [finish(process) for process in others]
    assert [(r.returncode, r.stdout) for r in results] == [(n, b"w%d\n" % n) for n in range(63)]
    assert int(status_of(box.ask("inspect")["supervisor_pid"])["RssAnon"][0]) < 4096
    stalled.stdout.close()
    assert stalled.wait(TIMEOUT_S) == 141


def test_a_time_limit_kills_the_whole_tree_and_keeps_the_sandbox(box):
    result = box.run(TREE, "--timeout", "5s")
    assert_refused(result, "time limit", status=124)
    assert (result.stdout, box.processes("tail sleep")) == (b"ready\n", [])
    assert box.start("yes", "--timeout", "2").wait(60) == 124


def test_a_command_dies_with_its_client_but_what_it_has_left_behind_does_not(box):
    process = box.start(TREE)
    read_until(process.stdout, b"ready\n")
    process.kill()
    wait_until(lambda: box.processes("tail sleep") == [])
    box.shell("mkfifo /go; (read go </go; seq 50000 && seq 50000 >&2 && exec sleep 1000) &")
    number = box.events("exec")[-1]["task"]
    box.shell("echo >/go")
    wait_until(lambda: box.processes("sleep"))
    box.vmm.do("kill", "box", str(number))
    wait_until(lambda: box.processes("sleep") == [])


def test_signals_are_forwarded(box):
    process = box.start("trap 'exit 7' INT; echo ready; while :; do read -t 1 x; done", "-i")
    read_until(process.stdout, b"ready\n")
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT_S) == 7


def test_output_past_its_limit_ends_the_command(box):
    result = box.run("yes", "--max-output", "100000")
    assert_refused(result, "limit of 100000 bytes", status=137)
    assert result.stdout == b"y\n" * 50000
    assert box.shell("printf 12345", "--max-output", "5") == "12345"


def task_of(box, number):
    (task,) = [task for task in box.ask("ps") if task["id"] == int(number)]
    return task


def test_a_background_command_outlives_its_clients_and_keeps_its_output_and_status(box):
    number = box.detach("echo first; read word; echo $word >&2; exit 9", "-i")
    first = box.vmm.begin("attach", "box", number)
    read_until(first.stdout, b"first\n")
    first.send_signal(signal.SIGINT)
    first.wait(TIMEOUT_S)
    assert task_of(box, number)["state"] == "running"
    for words in ["-i"], []:
        result = box.vmm.attempt("attach", "box", number, *words, input=b"second\n")
        assert (result.returncode, result.stdout, result.stderr) == (9, b"first\n", b"second\n")
    assert task_of(box, number)["status"] == 9


def test_attaching_late_gives_the_last_mebibyte_and_says_what_is_missing(box):
    expected = b"".join(b"%d\n" % number for number in range(1, 300001))
    box.shell("seq 300000 >/numbers")
    number = box.detach("cat /numbers")
    wait_until(lambda: task_of(box, number)["state"] == "exited")
    result = box.vmm.attempt("attach", "box", number)
    assert_refused(result, f"{len(expected) - MIB} bytes of output are missing", status=0)
    assert result.stdout == expected[-MIB:]

    number = box.detach("read go; cat /numbers", "-i")
    assert box.vmm.do("attach", "box", number, "-i", input=b"\n") == expected.decode()


def test_kill_ends_the_whole_tree_and_a_signal_goes_to_the_group(box):
    number = box.detach(TREE)
    reader = box.vmm.begin("attach", "box", number)
    read_until(reader.stdout, b"ready\n")
    box.vmm.do("kill", "box", number)
    assert (task_of(box, number)["status"], box.processes("tail sleep")) == (137, [])
    assert reader.wait(TIMEOUT_S) == 137

    number = box.detach("sleep 1000 # \x1b[2J")
    box.vmm.do("kill", "box", number, "--signal", "term")
    assert box.vmm.attempt("attach", "box", number).returncode == 143
    assert r"sleep 1000 # \x1b[2J" in box.vmm.do("ps", "box")
    assert_refused(box.vmm.attempt("kill", "box", "9999"), "no command 9999")


def test_a_background_command_has_a_time_limit_too(box):
    result = box.vmm.attempt("attach", "box", box.detach("sleep 1000", "--timeout", "3"))
    assert_refused(result, "time limit", status=124)


def test_a_background_terminal_can_be_left_and_taken_up_again(box):
    number = box.detach("echo ready; read word; echo got $word", "-it")
    for keys, output in (b"\x1d\x1d\x1d", b""), (b"\x15it\r", b"got it\r\n"):
        master, terminal = pty.openpty()
        process = box.vmm.begin(
            "attach", "box", number, "-i", stdin=terminal, stdout=terminal, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        read_until(master, b"ready\r\n")
        os.write(master, keys)
        read_until(master, output)
        assert process.wait(TIMEOUT_S) == 0


def test_commands_leave_nothing_in_the_supervisor_or_the_guest(box):
    def held():
        watcher.stdin.write(b"\n")
        return {*read_until(watcher.stdout, b"\n").split(), *os.listdir(f"/proc/{supervisor}/fd")}

    # A command that has just begun would see the agent still busy with starting it.
    watcher = box.start("while read go; do echo /proc/1/fd/* /sys/fs/cgroup/vmm/*; done", "-i")
    supervisor = box.ask("inspect")["supervisor_pid"]
    before = held()
    assert b"/proc/1/fd/0" in before
    for _ in range(3):
        box.ask("stats")
        box.shell("true")
        box.shell("true", "-t")
        box.vmm.do("attach", "box", box.detach("true", "-i"))
    wait_until(lambda: held() <= before)
    assert finish(watcher).returncode == 0
