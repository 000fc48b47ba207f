"""Sandboxes that sleep, and what wakes them."""

import hashlib
import os
import random
import re
import threading
import time
from pathlib import Path

import pytest
from harness import BUILD, MIB, Sandbox, assert_refused, finish, host, read_until, sparse_file
from harness import wait_until
from processes import children

VALUE = "tok-4f9c2e71b8d3a6e05"


def test_a_sleeper_has_no_monitor_and_all_is_there_when_it_wakes(vmm):
    vmm.do("volume", "create", "data", "--size", "16M")
    sparse_file("disk", MIB)
    box = vmm.create("box", "--cpus", "2", "-v", "data:/data", "--disk", "disk")
    task, ended = box.churn(), box.detach("echo out; echo err >&2; exit 5")
    before = box.shell("echo kept >/data/file; hostname; cut -d' ' -f1 /proc/uptime").split()
    vmm.do("sleep", "box")
    vmm.do("sleep", "box")
    info = box.ask("inspect")
    assert (info["state"], info["monitor_pid"]) == ("sleeping", None)
    assert children(info["supervisor_pid"]) == []
    rollup = Path(f"/proc/{info['supervisor_pid']}/smaps_rollup").read_text()
    assert int(re.search(r"Pss_Anon: +(\d+)", rollup)[1]) < 512
    assert [each["state"] for each in box.ask("ps")] == ["running", "exited"]
    assert (box.ask("stats")["memory_bytes"], box.state()) == (0, "sleeping")
    assert_refused(vmm.run("-v", "data:/data", "--", "true"), "data is in use")

    assert_refused(vmm.attempt("update", "box", "--memory", "1G"), "next starts", status=0)
    vmm.do("cp", "box:/data/file", "file")
    assert (Path("file").read_text(), box.state()) == ("kept\n", "running")
    now = int(time.time())
    after = box.shell("hostname; cut -d' ' -f1 /proc/uptime; date +%s").split()
    assert after[0] == before[0] and float(after[1]) > float(before[1]) and int(after[2]) >= now - 1
    result = vmm.attempt("attach", "box", ended)
    assert (result.returncode, result.stdout, result.stderr) == (5, b"out\n", b"err\n")

    waiting = box.start("echo ready; read line; echo $line", "-i")
    read_until(waiting.stdout, b"ready\n")
    vmm.do("sleep", "box")
    assert finish(waiting, b"typed\n").stdout == b"typed\n"
    box.end_churn(task)

    box.shell("echo unsynced >/file")
    vmm.do("sleep", "box")
    vmm.do("stop", "box")
    assert len(vmm.layers()) == 1
    vmm.do("start", "box")
    assert box.shell("cat /file") == "unsynced\n"


def test_an_idle_sandbox_sleeps_and_its_port_wakes_it_even_after_a_reboot(vmm, world):
    def fetch():
        return world.run("curl", "-sS", "http://127.0.0.1:4000/file").stdout

    box = vmm.create("box", "-p", "4000:80", "--secret", "TOKEN@api.test",
                     **world.options(TOKEN=VALUE))
    box.shell("echo served >/tmp/file; httpd -h /tmp")
    spinning = box.detach("while :; do :; done")
    vmm.do("update", "box", "--idle", "1s")
    box.shell("sleep 3")
    time.sleep(3)
    assert box.events("sleep") == []
    vmm.do("kill", "box", spinning)
    for _ in range(2):
        wait_until(lambda: box.state() == "sleeping")
        assert fetch() == b"served\n"
    assert_refused(box.run(f"echo {VALUE}"), "would bring the secret")

    vmm.do("update", "box", "--idle", "none")
    vmm.do("sleep", "box")
    box.kill("supervisor")
    assert fetch() == b""
    vmm.do("gc", **world.options(TOKEN=VALUE))
    assert (box.state(), fetch()) == ("sleeping", b"served\n")
    vmm.do("sleep", "box")
    assert_refused(box.run(f"true {VALUE}"), "TOKEN has no value", status=0)
    vmm.do("sleep", "box")
    vmm.do("wake", "box", **world.options(TOKEN=VALUE))
    assert_refused(box.run(f"echo {VALUE}"), "would bring the secret")


def test_a_sleeper_that_cannot_wake_loses_nothing_and_its_time_runs_on(vmm):
    host("cp", "--sparse=always", vmm.root, "root")
    vmm.do("create", "box", "--rootfs", "root")
    box = Sandbox(vmm, "box")
    box.shell("echo kept >/dev/shm/file")
    vmm.do("sleep", "box")
    Path("root").rename("away")
    assert_refused(box.run("true"), "cannot wake", "base image", "No such file")
    assert_refused(vmm.attempt("stop", "box"), "cannot wake", "vmm stop --timeout 0 box")
    Path("away").rename("root")

    # Only the monitor reads a layer's header.
    (memory,) = set(vmm.state.glob("sandboxes/box/*.layer")) - {
        vmm.state / "sandboxes/box/root.layer"}
    with open(memory, "r+b", buffering=0) as file:
        file.write(b"V")
        assert_refused(box.run("true"), "cannot wake", "saved memory")
        assert_refused(vmm.attempt("wake", "box"), "cannot wake", "saved memory")
        file.seek(0)
        file.write(b"v")
    assert box.shell("cat /dev/shm/file") == "kept\n"

    vmm.do("fork", "box", "child")
    vmm.do("sleep", "box", "child")
    os.unlink("root")
    assert_refused(vmm.attempt("stop", "-t", "0", "child"), "its memory is lost", status=0)
    assert vmm.states() == {"box": "sleeping", "child": "stopped"}
    vmm.do("rm", "child")
    vmm.do("update", "box", "--ttl", "1s")
    wait_until(lambda: vmm.leftovers() == [])
    assert [event["event"] for event in box.events()[-2:]] == ["expired", "removed"]


@pytest.mark.slow
def test_ssh_wakes_a_sleeper(vmm):
    vmm.do("create", "box", "--rootfs", BUILD / "guest/debian.ext4")
    Path("config").write_text(vmm.do("ssh-config"))
    vmm.do("sleep", "box")
    assert host("ssh", "-nF", "config", "box.vmm", "echo awake") == "awake\n"


@pytest.mark.parametrize("cycles", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_no_byte_is_lost_through_cycles_of_sleep_and_wake(vmm, cycles):
    box = vmm.create("box", "--cpus", "2", "--memory", "128")
    task, echo = box.churn(16, 20_000), box.start("cat", "-i")
    sent, received, is_over = hashlib.sha256(), hashlib.sha256(), threading.Event()

    def feed():
        generator = random.Random(7)
        while not is_over.wait(0.2):
            sent.update(data := generator.randbytes(generator.randrange(1, 50_000)))
            echo.stdin.write(data)
        echo.stdin.close()

    def read():
        while data := echo.stdout.read(MIB):
            received.update(data)

    threads = [threading.Thread(target=work, daemon=True) for work in (feed, read)]
    for thread in threads:
        thread.start()
    for _ in range(cycles):
        vmm.do("sleep", "box")
        vmm.do("wake", "box")
    is_over.set()
    assert echo.wait(400) == 0
    for thread in threads:
        thread.join()
    assert received.digest() == sent.digest() != hashlib.sha256().digest()
    box.end_churn(task)
    assert len(box.events("wake")) == cycles and len(vmm.layers()) <= 9
