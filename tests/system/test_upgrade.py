"""Sandboxes of release cfb1967 go on under today's build, with its agent and its supervisor.

A guest's memory holds Linux, which we cannot commit, so the release itself saves these guests.
"""

import os
import shutil
from pathlib import Path

import pytest
from harness import Sandbox, assert_refused, read_until
from release import Release, unpack_state

OLD_AGENT = "its programs ran before it had its own random numbers and ids"


@pytest.fixture
def release(vmm):
    product = Release(vmm)
    yield product
    product.clean_up()


def start_work(release):
    """A sandbox with a file in memory, one on its disk, and a command that waits for input."""
    old = release.create("box", "--memory", "64")
    old.shell("echo memory >/dev/shm/file; echo disk >/file")
    task = old.detach("echo before; read line; echo $line; exit 7", "-i")
    reader = release.begin("attach", "box", task)
    read_until(reader.stdout, b"before\n")
    reader.kill()
    return task


def check_files(box):
    assert box.shell("cat /dev/shm/file /file") == "memory\ndisk\n"


def check_copies(box):
    Path("in").write_bytes(data := os.urandom(100_000))
    box.vmm.do("cp", "in", f"{box.name}:/copy")
    box.vmm.do("cp", f"{box.name}:/copy", "out")
    assert Path("out").read_bytes() == data


def finish_task(box, task):
    result = box.vmm.attempt("attach", box.name, task, "-i", input=b"after\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, b"before\nafter\n", b"")


def warnings_of(vmm, *words):
    result = vmm.attempt(*words)
    assert result.returncode == 0, result.stderr
    return result.stderr.decode()


def test_its_stopped_sandbox_boots_with_its_image_its_layer_and_its_volume(vmm):
    unpack_state(vmm)
    vmm.do("start", "box")
    vmm.do("cp", "/bin/busybox", "box:/sh")
    script = "cat kept changed /added /data/file; echo $GREETING"
    assert vmm.do("exec", "box", "--", "/sh", "-ec", script).splitlines() == [
        "from the image", "from the layer", "from the layer", "from the volume", "hello"]


def test_its_sleeper_and_its_snapshot_go_on_with_its_agent(vmm, release):
    task = start_work(release)
    release.do("snapshot", "create", "box", "saved")
    release.do("snapshot", "export", "saved", "old.snapshot")
    release.do("sleep", "box")
    box = Sandbox(vmm, "box")
    box.kill("supervisor")  # as when the host restarts

    check_files(box)
    check_copies(box)
    vmm.do("sleep", "box")
    said = warnings_of(vmm, "snapshot", "create", "box", "again")
    assert "they were not frozen: its agent is from an older vmm" in said
    assert "its free memory was not erased: its agent is from an older vmm" in said
    finish_task(box, task)
    vmm.do("rm", "box")
    assert box.verdict() == "finished"

    vmm.do("snapshot", "verify", "saved")
    vmm.do("snapshot", "export", "saved", "new.snapshot")
    vmm.do("snapshot", "import", "old.snapshot", "old")
    vmm.do("snapshot", "import", "new.snapshot", "new")
    for name in "saved", "old", "new", "again":
        assert OLD_AGENT in warnings_of(vmm, "create", name, "--from", name)
        check_files(Sandbox(vmm, name))
        finish_task(Sandbox(vmm, name), task)


def test_its_sleeper_downloads_through_todays_gateway(vmm, release, world):
    (world.files / "data").write_bytes(data := os.urandom(1 << 20))
    release.create("box", "--memory", "64")
    release.do("sleep", "box")
    box = Sandbox(vmm, "box")
    box.kill("supervisor")

    vmm.do("wake", "box", **world.options())
    vmm.do("update", "box", "--allow", "web.test", **world.options())
    assert box.run("wget -qO- http://web.test/data").stdout == data


def test_its_supervisor_serves_todays_client_and_is_replaced_once_its_guest_sleeps(vmm, release):
    task = start_work(release)
    box, other = Sandbox(vmm, "box"), Sandbox(vmm, "other")
    release.create("other", "--memory", "64")
    supervisor = box.ask("inspect")["supervisor_pid"]
    release.upgrade()

    check_files(box)
    check_copies(box)
    assert box.ask("inspect")["supervisor_pid"] == supervisor
    vmm.do("sleep", "box")
    finish_task(box, task)
    assert box.ask("inspect")["supervisor_pid"] != supervisor
    check_files(box)

    other.shell("echo unsynced >/file")
    vmm.do("stop", "other")
    vmm.do("start", "other")
    assert other.shell("cat /file") == "unsynced\n"
    vmm.do("rm", "box", "other")
    assert box.verdict() == other.verdict() == "finished"


def test_todays_supervisor_reboots_and_starts_its_gateway_after_the_next_upgrade(vmm, world):
    shutil.copytree(vmm.home / "libexec", "libexec")
    os.symlink(vmm.kernel, "libexec/vmlinux")
    options = world.options()
    options["env"]["VMM_LIBEXEC"] = os.path.abspath("libexec")
    box = vmm.create("box", "--allow", "web.test", **options)
    for name in "monitor", "session", "stack", "proxy":
        os.unlink(f"libexec/vmm-{name}")
        shutil.copy("/bin/false", f"libexec/vmm-{name}")

    assert_refused(box.run("reboot -f"), "rebooted before the command")
    assert box.shell("wget -qO- http://web.test/hello") == "hello\n"
