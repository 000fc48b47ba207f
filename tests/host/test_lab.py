"""tools/lab is as good as running the command here, wherever it runs it."""

import fcntl
import os
import pty
import random
import subprocess
import tempfile
import termios
from pathlib import Path

from harness import BUILD, TIMEOUT_S, TOP, read_until

LAB = TOP / "tools/lab"


def test_streams_files_and_the_status_come_back():
    data = random.Random(6).randbytes(1 << 20)
    script = "grep -qwE 'vmx|svm' /proc/cpuinfo && test -w /dev/kvm && tee copy; echo e >&2; exit 7"
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        result = subprocess.run([LAB, "sh", "-c", script], input=data, capture_output=True,
                                cwd=directory, timeout=TIMEOUT_S)
        assert (result.returncode, result.stderr.splitlines()[-1]) == (7, b"e")
        assert result.stdout == Path(directory, "copy").read_bytes() == data


def test_a_terminal_passes_its_size_and_its_keys():
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 101))
    with subprocess.Popen(
        [LAB, "sh", "-c", "trap 'exit 9' INT; stty size; read line"], cwd=TOP,
        stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as process:
        try:
            read_until(master, b"31 101\r\n")
            os.write(master, b"\x03")
            assert process.wait(TIMEOUT_S) == 9
        finally:
            process.kill()


def test_a_signal_reaches_the_command_and_does_not_end_the_lab():
    script = "trap 'exit 8' TERM; echo ready; while :; do sleep 1 & wait; done"
    with subprocess.Popen([LAB, "sh", "-c", script], cwd=TOP, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as process:
        try:
            read_until(process.stdout, b"ready\n")
            process.terminate()
            assert process.wait(TIMEOUT_S) == 8
        finally:
            process.kill()


def test_a_wrong_choice_of_host_is_refused_by_name():
    for name, value in [("VMM_LAB_HOST", "via"), ("VMM_LAB_KERNEL", "2.6"), ("VMM_LAB_CPUS", "0")]:
        result = subprocess.run([LAB, "true"], capture_output=True, text=True,
                                env={**os.environ, "VMM_LAB_HOST": "amd", name: value})
        assert result.returncode == 125 and name in result.stderr and value in result.stderr
