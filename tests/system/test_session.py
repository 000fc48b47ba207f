"""The jailed process that reads the guest, and what happens when it fails."""

import os
import signal
import time

import pytest
from harness import assert_refused, finish, read_until
from processes import child_named, descriptors_of, status_of


def session_of(box):
    return child_named(box.ask("inspect")["supervisor_pid"], "vmm-session")


def test_a_session_holds_no_file_and_its_death_ends_the_sandbox_with_nothing_lost(vmm):
    box = vmm.create("box")
    reader = vmm.begin("attach", "box", box.detach("echo ready; sleep 1000"))
    waiting = box.start("echo unsynced >/file; echo ready; sleep 1000")
    for client in reader, waiting:
        read_until(client.stdout, b"ready\n")
    session = session_of(box)
    assert status_of(session)["Seccomp"] == ["2"]
    assert {name.partition(":")[0] for name in descriptors_of(session)} == {
        "/dev/null", "socket", "pipe", "anon_inode"}

    os.kill(session, signal.SIGKILL)
    for client in reader, waiting:
        assert_refused(finish(client), "the sandbox was ended because the session has died")
    vmm.attempt("stop", "box")
    assert box.state() == "crashed"
    assert "the session has died" in box.events("crashed")[0]["reason"]
    vmm.do("start", "box")
    assert box.shell("cat /file") == "unsynced\n"


@pytest.mark.slow
def test_a_session_that_stalls_does_not_keep_a_command_past_its_time_limit(vmm):
    box = vmm.create("box", "--agent-timeout", "none")
    command = box.start("echo ready; sleep 1000", "--timeout", "3")
    read_until(command.stdout, b"ready\n")
    os.kill(session_of(box), signal.SIGSTOP)
    began = time.monotonic()
    assert finish(command).returncode == 124
    assert time.monotonic() - began < 30
    vmm.attempt("stop", "box")
    assert "the session did not answer in time" in box.events("crashed")[0]["reason"]
