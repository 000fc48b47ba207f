"""Migration between two hosts, each a network namespace with a state directory of its own."""

import os
import random
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import TIMEOUT_S, TOP, Product, Sandbox, assert_refused, finish, host, pick
from harness import read_until, unshared, wait_until
from world import entering

LISTENING = "until netstat -ltn | grep -q :7; do usleep 10000; done"
SWITCH = """
    ip link set lo up; ip link add switch up type bridge
    ip tuntap add {tap} mode tap user $(id -u); ip link set {tap} master switch up"""


class Host(Product):
    def __init__(self, vmm, name, tap, under):
        super().__init__(vmm.home, vmm.state.with_name(name))
        self.holder = subprocess.Popen(
            [*under, *unshared("-n", SWITCH.format(tap=tap)), "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        read_until(self.holder.stdout, b"\n")
        self.under = entering(self.holder.pid, "--net")

    def start(self, *words, **options):
        return super().start(*words, **{"under": self.under, **options})

    def call(self, address, port):
        """A client whose first line has come back."""
        caller = subprocess.Popen([*self.under, "busybox", "nc", address, port], bufsize=0,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.started.append(caller)
        caller.stdin.write(b"before\n")
        read_until(caller.stdout, b"before\n")
        return caller

    def receiver(self):
        return [*self.under, "env", f"VMM_HOME={self.state}", self.program, "receive"]

    def address(self, *carrier):
        return "exec:" + shlex.join(map(str, [*carrier, *self.receiver()]))

    def faulty(self, fault):
        return self.address(sys.executable, "-BS", TOP / "tests/link.py", fault)


@pytest.fixture
def hosts(vmm):
    """Their switches are joined, and the first has the address 192.0.2.1."""
    near = Host(vmm, "near", "tap0", [])
    far = Host(vmm, "far", "tap1", [] if os.geteuid() == 0 else near.under)
    host(*near.under, "sh", "-ec", f"""
        ip link add cable up master switch type veth peer cable netns {far.holder.pid}
        ip address add 192.0.2.1/24 dev switch""")
    host(*far.under, "ip", "link", "set", "cable", "master", "switch", "up")
    yield near, far
    for each in near, far:
        each.clean_up()
        finish(each.holder)


def test_processes_commands_the_log_and_tcp_go_along(hosts):
    near, far = hosts
    box = near.create("box", "--cpus", "2", "--memory", "128", "--ttl", "1h", "--tap", "tap0",
                      "--ip", "192.0.2.2/24")
    assert_refused(near.attempt("fork", "box", "child"), "has a --tap")
    task = box.churn()
    box.shell("echo frozen >/file")
    near.do("snapshot", "create", "box", "before", "--disk-only")
    box.detach("nc -l -p 7 -e cat")
    box.shell(LISTENING)
    caller = near.call("192.0.2.2", "7")
    waiting = box.start("echo ready; read line; echo $line", "-i")
    read_until(waiting.stdout, b"ready\n")
    before = box.ask("inspect")

    # A stand-in for ssh, which would run these words on the other host.
    Path("ssh").write_text('#!/bin/sh\n[ "$*" = "-T -- me@far vmm receive" ] && exec '
                           + shlex.join(map(str, far.receiver())))
    Path("ssh").chmod(0o755)
    path = {"PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
    assert_refused(near.attempt("migrate", "box", "me@far", env=path), "there is no interface tap0")
    near.do("migrate", "box", "me@far", "--tap", "tap1", env=path)
    assert (near.states(), far.states()) == ({}, {"box": "running"})
    caller.stdin.write(b"after\n")
    read_until(caller.stdout, b"after\n")

    moved = Sandbox(far, "box")
    advice = finish(waiting).stderr.decode().splitlines()[0].partition("with: vmm ")[2]
    assert waiting.returncode == 125 and far.do(*advice.split(), "-i", input=b"on\n") == "on\n"
    assert moved.shell("echo 3 >/proc/sys/vm/drop_caches; cat /file; hostname").split() == [
        "frozen", "sandbox"]
    moved.end_churn(task)
    after = moved.ask("inspect")
    assert [after[key] for key in ("id", "expires_at")] == [before["id"], before["expires_at"]]
    story = moved.events()
    arrival = [event["event"] for event in story].index("arrived")
    assert story[:arrival] == box.events()[:arrival] and story[0]["event"] == "create"
    assert (box.verdict(), moved.verdict()) == ("finished", "unfinished")
    far.do("rm", "box")
    assert moved.verdict() == "finished" and moved.events("jail")[-1]["seq"] > arrival
    assert pick(near.verify(moved.log()), "verdict", "first_bad") == ("altered", arrival + 1)


def test_a_failure_at_any_point_leaves_it_running_in_one_place_at_most(hosts):
    near, far = hosts
    box = near.create("box", "--memory", "64")
    task = box.churn(2)
    result = near.attempt("migrate", "box", "exec:echo no such host >&2")
    assert result.returncode == 125 and b"no such host\nvmm: cannot migrate" in result.stderr
    for fault in "early", "paused":
        assert near.attempt("migrate", "box", far.faulty(fault)).returncode == 125
        assert (near.states(), far.states()) == ({"box": "running"}, {})

    assert b"may be running there" in near.attempt("migrate", "box", far.faulty("commit")).stderr
    assert_refused(box.run("true"), "may be running at", "vmm wake --force box")
    assert (near.states(), far.states()) == ({"box": "sleeping"}, {})
    near.do("wake", "box", "--force")

    assert b"may be running there" in near.attempt("migrate", "box", far.faulty("answer")).stderr
    assert_refused(near.attempt("start", "box"), "may be running at")
    wait_until(lambda: far.states() == {"box": "running"})
    assert near.states() == {"box": "sleeping"}
    assert_refused(far.attempt("migrate", "box", near.address()), "box exists already")
    near.do("rm", "box")
    Sandbox(far, "box").end_churn(task)
    assert list(far.state.glob("*/.*")) == list(near.state.glob("*/.*")) == []


@pytest.mark.slow
def test_a_guest_that_writes_faster_than_the_link_carries_is_slowed(hosts):
    near, far = hosts
    box = near.create("box", "--memory", "64")
    task = box.churn(8, 0)
    near.do("migrate", "box", far.faulty("slow"))
    assert box.events("migrated")[0]["held_percent"] > 50
    Sandbox(far, "box").end_churn(task)


def test_ports_go_along_but_flows_are_reset_and_secrets_stay_behind(hosts):
    near, far = hosts
    box = near.create("box", "--memory", "64", "-p", "4000:7", "--secret", "TOKEN@api.test",
                      env={"PATH": os.environ["PATH"], "TOKEN": "tok-4f9c2e71b8d3a6e05"})
    server = box.detach("nc -l -p 7 -e cat || nc -l -p 7 -e echo again")
    box.shell(LISTENING)
    caller = near.call("127.0.0.1", "4000")
    assert_refused(near.attempt("migrate", "box", far.address()), "TOKEN has no value", status=0)
    caller.wait(TIMEOUT_S)
    Sandbox(far, "box").shell(LISTENING)
    assert host(*far.under, "busybox", "nc", "127.0.0.1", "4000", input="") == "again\n"
    assert b"reset by peer" in far.attempt("attach", "box", server).stderr


@pytest.mark.slow
def test_no_byte_is_lost_through_twenty_migrations(hosts):
    here, there = hosts
    box = here.create("box", "--cpus", "2", "--memory", "128")
    task, echo, sent = box.churn(16, 20_000), box.detach("cat", "-i"), b""
    generator = random.Random(8)
    for _ in range(20):
        attached = here.begin("attach", "box", echo, "-i")
        attached.stdin.write(data := generator.randbytes(40_000))
        sent, received = sent + data, b""
        while len(received) < len(sent) and (part := attached.stdout.read(len(sent))):
            received += part
        assert received == sent
        here.do("migrate", "box", there.address())
        here, there = there, here
    box.end_churn(task)
    assert len(box.events("arrived")) == 20
