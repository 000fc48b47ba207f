"""Running CMD: its streams, its surroundings, its signals and its end."""

import fcntl
import os
import pty
import random
import re
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import TIMEOUT_S, assert_refused, finish, host, read_until
from processes import family, status_of


def test_streams_are_separate_and_binary_safe(vmm):
    data = random.Random(1).randbytes(3 << 20)
    result = vmm.run("-i", "--", "sh", "-c", "tee /dev/stderr; printf end; exit 42", input=data)
    assert (result.returncode, result.stdout == data + b"end", result.stderr == data) == (42, 1, 1)


def test_arguments_environment_and_directory_arrive_and_nothing_else_does(vmm):
    script = 'printf "[%s]" "$@"; pwd; cat; env | sort; ls /proc/$$/fd'
    result = vmm.run(
        "-e", "A=1", "-eA=two words", "--env=PASSED", "-e", "UNSET", "-w", "/usr/bin",
        "--", "sh", "-c", script + "; :", "-", "", "a b", "--cpus", "é\n",
        env={"PASSED": "on", "SECRET": "no"}, input=b"not asked for",
    )
    assert result.stdout.decode().split("\n") == [
        "[][a b][--cpus][é", "]/usr/bin", "A=two words", "HOME=/root", "HOSTNAME=sandbox",
        "PASSED=on", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "PWD=/usr/bin", "SHLVL=1", "0", "1", "2", "",
    ]


@pytest.mark.parametrize(
    "user, identity",
    [("nobody", "65534 65534 /"), ("1234:56", "1234 56 /"), ("0:nogroup", "0 65534 /root")],
)
def test_a_user_is_a_name_or_a_number(vmm, user, identity):
    assert vmm.shell("echo $(id -u) $(id -G) $HOME >/dev/stdout", "-u", user) == identity + "\n"


@pytest.mark.parametrize(
    "words, status, phrase",
    [
        ("-- absent", 127, "absent: command not found"),
        ("-- /etc/passwd", 126, "Permission denied"),
        ("-w /absent -- true", 125, "directory /absent"),
        ("-u ghost -- true", 125, "no user ghost"),
    ],
)
def test_a_command_that_cannot_start_says_why(vmm, words, status, phrase):
    assert_refused(vmm.run(*words.split()), phrase, status=status)


def test_death_by_a_signal_is_128_plus_its_number(vmm):
    result = vmm.run("--", "sh", "-c", "kill -SEGV $$")
    assert (result.returncode, result.stderr) == (139, b"")


def test_signals_are_forwarded(vmm):
    process = vmm.start_script(
        "trap 'echo usr1' USR1; trap 'exit 7' TERM; echo ready; while :; do read -t 1 x; done", "-i"
    )
    process.send_signal(signal.SIGUSR1)
    read_until(process.stdout, b"usr1\n")
    process.terminate()
    assert process.wait(TIMEOUT_S) == 7


def test_a_command_that_ignores_interrupts_ends_when_they_keep_coming(vmm):
    process = vmm.start_script("trap '' TERM; echo ready; sleep 1000")
    while process.poll() is None:
        process.terminate()
        time.sleep(0.1)
    assert process.returncode == 137


def test_orphans_are_reaped_and_background_children_do_not_hold_the_run(vmm):
    assert vmm.shell("""
        orphan=$(sh -c 'true & echo $!')
        while [ -e /proc/$orphan ]; do usleep 10000; done
        sleep 1000 & yes >&2 2>/dev/null >/dev/null &
        cat /proc/self/cgroup""") == "0::/vmm/task-0\n"


def test_a_background_child_that_floods_does_not_hold_the_run(vmm):
    result = vmm.run("--", "sh", "-c", "yes >&2 & echo done; usleep 200000; exit 5")
    assert (result.returncode, result.stdout) == (5, b"done\n")


def test_a_stalled_reader_holds_the_command_back_and_costs_no_memory(vmm):
    process = vmm.start_script("""
        echo ready; dd if=/dev/zero bs=64k count=256 2>/dev/null &
        until [ "$before" = "$(grep ctxt /proc/$!/status)" ]; do
            before=$(grep ctxt /proc/$!/status); sleep 2
        done
        echo stalled >&2; wait""")
    read_until(process.stderr, b"stalled\n")
    for name in "caller", "supervisor":
        assert int(status_of(family(process)[name])["RssAnon"][0]) < 2048
    assert finish(process).stdout == bytes(16 << 20)


def test_a_reader_that_leaves_gives_the_command_sigpipe(vmm):
    process = vmm.start_script("echo ready; exec yes")
    process.stdout.close()
    assert (process.wait(TIMEOUT_S), process.stderr.read()) == (141, b"")


def test_output_that_cannot_be_written_is_an_error(vmm):
    with open("/dev/full", "w") as full:
        assert_refused(vmm.run("--", "echo", "lost", stdout=full), "No space left")


def test_a_dropped_connection_resumes_with_no_byte_lost_or_repeated(vmm):
    """Each unbinding of the driver resets the device and every connection, in mid-stream."""
    data = random.Random(2).randbytes(6 << 20)
    result = vmm.run("--cpus", "2", "-i", "--", "sh", "-ec", """
        cd /sys/bus/virtio/drivers/vmw_vsock_virtio_transport; device=$(echo virtio*)
        for i in 1 2 3 4 5; do
            dd bs=64k count=16 iflag=fullblock 2>/dev/null
            echo $device >unbind; echo $device >bind; echo dropped >&2
        done
        cat""", input=data)
    assert (result.returncode, result.stderr) == (0, b"dropped\n" * 5)
    assert result.stdout == data


def set_size(terminal, rows, columns):
    termios.tcsetwinsize(terminal, (rows, columns))


def start_on_terminal(vmm, terminal, *words):
    return vmm.start(
        *words, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )


def test_a_terminal_follows_resizes_passes_keys_and_is_put_back(vmm):
    master, terminal = pty.openpty()
    set_size(terminal, 30, 100)
    before = termios.tcgetattr(terminal)
    process = start_on_terminal(vmm, terminal, "-it", "--", "sh", "-c", """
        trap 'stty size' WINCH; trap 'exit 9' INT; tty; stty size
        while :; do read -t 1 line && echo "got $line"; done""")
    assert read_until(master, b"30 100\r\n") == b"/dev/pts/0\r\n30 100\r\n"
    set_size(terminal, 50, 132)
    read_until(master, b"50 132\r\n")
    os.write(master, b"typed\r")
    read_until(master, b"got typed\r\n")
    os.write(master, b"\x03")
    assert process.wait(TIMEOUT_S) == 9
    assert termios.tcgetattr(terminal) == before


def test_output_can_only_draw_on_a_terminal_and_is_untouched_in_a_pipe(vmm):
    text = "\x1b[1mbold\x1b]52;c;eA==\a\x1b[6n."
    master, terminal = pty.openpty()
    result = vmm.run("--", "sh", "-c", 'printf %s "$0"; printf %s "$0" >&2', text, stderr=terminal)
    assert (result.stdout, read_until(master, b".")) == (text.encode(), b"\x1b[1mbold.")


def test_the_escape_key_ends_a_console(vmm):
    master, terminal = pty.openpty()
    process = start_on_terminal(vmm, terminal)
    read_until(master, b"# ")
    os.write(master, b"\x1d\x1d\x1d")
    assert process.wait(TIMEOUT_S) == 137


def test_piped_input_to_a_terminal_comes_to_an_end(vmm):
    result = vmm.run("-it", "--", "sh", "-c", "wc -c; exit 4", input=b"abc")
    assert (result.returncode, result.stdout) == (4, b"abc3\r\n")


def test_the_time_limit_holds_when_the_guest_hangs(vmm):
    start = time.monotonic()
    result = vmm.boot_bare("hang", "--timeout", "3s", "--", "true")
    assert_refused(result, "time limit", status=124)
    assert 3 <= time.monotonic() - start < 30


def test_the_time_limit_holds_when_nobody_reads(vmm):
    process = vmm.start("--timeout", "15", "--", "yes", stderr=subprocess.STDOUT)
    assert process.wait(60) == 124


def test_a_guest_that_never_answers_fails_with_its_console(vmm):
    result = vmm.boot_bare("hang", "--boot-timeout", "8s", "--", "true")
    assert result.returncode == 125
    assert re.fullmatch(b"vmm: .*did not boot in time.*\nvmm: console: hanging\n", result.stderr)


def test_timings_add_up(vmm):
    lines = vmm.run("--timings", "--", "true").stderr.decode().splitlines()
    steps = dict(re.fullmatch(r"vmm: (\D+?) +([\d.]+) ms", line).groups() for line in lines)
    total = float(steps.pop("total"))
    assert {"monitor jailed", "VM created", "guest booted"} <= steps.keys()
    assert sum(map(float, steps.values())) == pytest.approx(total, abs=0.1)


def test_a_program_can_embed_libvmm(vmm):
    environment = {"VMM_LIBEXEC": Path(vmm.home, "libexec"), "VMM_HOME": vmm.state}
    assert host(vmm.helper("embed"), vmm.root, env=environment).splitlines() == [
        "error 1: there is nothing to boot; name a root with image NAME or rootfs FILE",
        "status 1: one",
        "status 137: ",
        "no children",
    ]


def test_a_platform_can_share_a_sandbox_among_threads_and_poll_its_tasks(vmm):
    assert host(vmm.helper("platform"), vmm.root, env={"VMM_HOME": vmm.state}).splitlines() == [
        "taken: 1", "threads agree", "ready: 0 1", "statuses: 5 6", "older: 1 1", "newer: 1",
        "stale: 1", "left: 0 descriptors, no children",
    ]


@pytest.mark.slow
def test_many_runs_at_once_keep_their_own_output_and_status(vmm):
    """The end of a run is a race between the last output, the exit and the shutdown."""
    for first in range(0, 60, 4):
        processes = {
            number: vmm.start("--cpus", str(1 + number % 2), "-i",
                              *(["--vsock", f"v{number}"] if number % 3 else []),
                              "--", "sh", "-c", f"cat; exit {number}")
            for number in range(first, first + 4)
        }
        for number, process in processes.items():
            data = random.Random(number).randbytes(number * 5000)
            result = finish(process, data)
            assert result.stderr == b"", result.stderr.decode()
            assert (result.returncode, result.stdout == data) == (number, True)
