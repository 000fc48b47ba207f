"""Sandboxes that stay: their states, their disks and their logs."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import TIMEOUT_S, Sandbox, assert_refused, finish, host, in_the_lab, read_until
from harness import wait_until
from processes import stopped


def test_a_disk_is_kept_through_a_stop_a_reboot_a_power_off_and_a_panic(vmm):
    box = vmm.create("box")
    box.detach("trap 'echo term >>/story; exit' TERM; echo ready >/story; sleep 1000 & wait")
    box.shell("until [ -s /story ]; do usleep 10000; done")
    vmm.do("stop", "box")
    assert vmm.states() == {"box": "stopped"}
    wait_until(lambda: vmm.leftovers() == [str(vmm.state / "sandboxes/box")])
    assert_refused(box.run("true"), "is stopped", "vmm start box")
    vmm.do("stop", "box")

    vmm.do("start", "box")
    vmm.do("start", "box")
    assert_refused(box.run("echo reboot >>/story; reboot -f"), "rebooted before the command")
    box.run("echo off >>/story; poweroff")
    wait_until(lambda: vmm.states() == {"box": "stopped"})

    vmm.do("start", "box")
    result = box.run("echo panic >>/story; sync; echo c >/proc/sysrq-trigger")
    assert result.returncode == 125 and b"panicked: sysrq" in result.stderr
    assert vmm.states() == {"box": "crashed"}
    assert_refused(box.run("true"), "has crashed", "panicked")

    vmm.do("start", "box")
    assert box.shell("cat /story").split() == ["ready", "term", "reboot", "off", "panic"]
    ids = [event["task"] for event in box.events("exec")]
    assert ids == sorted(set(ids))


@in_the_lab
def test_a_disk_is_kept_through_a_crash_of_the_host(vmm):
    """A copy of the host's block device has only what a crash at that moment would leave."""
    host("sh", "-ec", f"""mke2fs -qt ext4 disk 64M; mkdir {vmm.state}
        mount -o loop,commit=3600 disk {vmm.state}""")
    try:
        box = vmm.create("box", "--label", "kept=yes")
        box.shell("seq 100000 >/file; sync")
        host("cp", "--sparse=always", "disk", "crashed")
        vmm.do("rm", "box")
        host("sh", "-ec", f"umount {vmm.state}; mount -o loop crashed {vmm.state}")

        assert (vmm.do("gc"), vmm.states()) == ("", {"box": "dead"})
        vmm.do("start", "box")
        assert box.shell("tail -n1 /file") == "100000\n"
        assert box.ask("inspect")["labels"] == {"kept": "yes"}
    finally:
        vmm.clean_up()
        host("umount", "--lazy", vmm.state)


def test_a_sandbox_holds_nothing_of_its_creators(vmm):
    os.mkdir("gone")
    os.symlink(vmm.root, "root")
    vmm.do("create", "box", "--rootfs", "../root", "-e", "A=1", "-e", "B=2", "-w", "/tmp",
           "-u", "nobody", cwd="gone", env={"VMM_HOME": os.path.relpath(vmm.state, "gone")})
    os.rmdir("gone")
    box = Sandbox(vmm, "box")
    assert os.readlink(f"/proc/{box.ask('inspect')['supervisor_pid']}/cwd") == "/"
    box.run("reboot -f", "-u", "root")
    assert box.shell("echo $A $B $PWD $(id -un)", "-e", "B=3") == "1 3 /tmp nobody\n"


def test_labels_filter_and_can_be_changed(vmm):
    vmm.create("one", "-l", "team=a", "-l", "note=\x1b[2J")
    task = vmm.start_script("echo ready; read go", "-i", "--name", "two", "-l", "team=ab")

    def names(*labels):
        return vmm.do("ls", "-q", *(f"--label={label}" for label in labels)).split()

    assert (names(), names("team"), names("team=a")) == (["one", "two"], ["one", "two"], ["one"])
    assert (names("tea"), names("team=ab", "note")) == ([], [])
    assert r"note=\x1b[2J" in vmm.do("ls")
    vmm.do("update", "one", "-l", "team=b")
    assert vmm.ask("ls", "-l", "team=b")[0]["labels"] == {"team": "b", "note": "\x1b[2J"}

    assert Sandbox(vmm, "two").shell("echo beside") == "beside\n"
    vmm.do("rm", "two")
    assert_refused(finish(task), "the sandbox was removed")


def test_the_log_tells_the_story_and_outlives_the_sandbox(vmm):
    box = vmm.create("box", "--log-size", "64k")
    follower = vmm.begin("logs", "box", "-f")
    box.run("printf '<0>\\033[2Jhello\\n' >/dev/kmsg; exit 3", "-e", "TOKEN=secret")
    read_until(follower.stdout, b"status=3")
    box.shell("seq 2000 >/dev/console; stty -F /dev/console echo")
    vmm.do("rm", "box")
    assert finish(follower).returncode == 0

    events = box.events()
    chatter = "console", "program", "usage"
    assert [event["event"] for event in events if event["event"] not in chatter] == [
        "create", "inputs", "jail", "ready", "exec", "exit", "exec", "log-full", "exit", "remove",
        "stopped", "removed"]
    assert "hello" in box.events("console")[0]["text"]
    assert {event["source"] for event in box.events("console", "exit")} == {"guest"}
    assert box.events("exec")[0]["variables"] == ["TOKEN"]
    (log,) = vmm.state.glob("logs/*")
    assert list(map(json.loads, log.read_text().splitlines())) == events
    assert log.stat().st_size < 32_000 and "secret" not in log.read_text()
    assert "\x1b" not in vmm.do("logs", "box")


def test_a_changed_image_is_refused_and_the_disk_is_not_lost(vmm):
    host("cp", "--sparse=always", vmm.root, "root")
    vmm.do("create", "box", "--rootfs", "root")
    box = Sandbox(vmm, "box")
    box.shell("echo kept >/file")
    os.kill(box.ask("inspect")["supervisor_pid"], signal.SIGTERM)
    wait_until(lambda: vmm.states() == {"box": "stopped"})
    os.rename("root", "original")
    Path("root").write_text("other bytes")
    assert_refused(vmm.attempt("start", "box"), "root has changed")
    assert vmm.states() == {"box": "stopped"}
    os.rename("original", "root")
    os.utime("root")
    vmm.do("start", "box")
    assert box.shell("cat /file") == "kept\n"


def test_a_sandbox_that_cannot_boot_is_not_made(vmm):
    result = vmm.attempt("create", "box", "--rootfs", vmm.root, "--kernel",
                         vmm.helper("triple_fault.elf"))
    assert result.returncode == 125 and b"triple fault" in result.stderr
    assert vmm.states() == {}


def test_a_state_directory_with_a_very_long_path_works(vmm):
    vmm.state = vmm.state.joinpath(*["d" * 200] * 15)
    assert vmm.create("box").shell("echo far") == "far\n"


@pytest.mark.slow
def test_a_supervisor_that_is_stuck_costs_bounded_time_and_harms_no_other(vmm):
    stuck, other = vmm.create("stuck"), vmm.create("other")
    with stopped(stuck.ask("inspect")["supervisor_pid"]):
        waiting = stuck.start("touch /late")
        assert other.shell("echo fine") == "fine\n" and len(vmm.states()) == 2
        assert waiting.wait(TIMEOUT_S) == 125 and b"does not answer" in waiting.stderr.read()
    stuck.shell("test ! -e /late")
