"""Nothing is left behind, whatever is killed and whenever."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from harness import assert_refused, finish, host, read_until, unshared, wait_until


def test_of_several_creations_of_one_name_exactly_one_wins(vmm):
    processes = [vmm.begin("create", "box", "--rootfs", vmm.root, "-l", f"n={n}") for n in range(4)]
    results = [finish(process) for process in processes]
    (winner,) = [number for number, result in enumerate(results) if result.returncode == 0]
    for result in results[:winner] + results[winner + 1:]:
        assert_refused(result, "box exists already")
    assert [sandbox["labels"] for sandbox in vmm.ask("ls")] == [{"n": str(winner)}]
    vmm.do("rm", "box")
    assert vmm.leftovers() == []


def test_the_ttl_removes_a_sandbox_with_no_help_and_ends_its_commands(vmm):
    box = vmm.create("box", "--ttl", "1h", "--vsock", "v")
    process = box.start("echo ready; sleep 1000")
    read_until(process.stdout, b"ready\n")
    assert (vmm.do("gc"), vmm.states()) == ("", {"box": "running"})
    vmm.do("update", "box", "--ttl", "1s")
    assert_refused(finish(process), "time to live", status=124)
    wait_until(lambda: vmm.leftovers() == [])
    assert os.listdir() == [] and box.events()[-1]["event"] == "removed"


def test_a_stopped_sandbox_expires_too(vmm):
    box = vmm.create("box", "--ttl", "1h")
    box.detach("true")
    for command in "stop", "start":
        vmm.do(command, "box")
    assert box.ask("ps") == []
    vmm.do("stop", "box")
    vmm.do("update", "box", "--ttl", "2s")
    wait_until(lambda: vmm.leftovers() == [])


@pytest.mark.parametrize("victim, state", [("supervisor", "dead"), ("monitor", "crashed")])
def test_after_a_kill_ls_tells_the_truth_and_gc_keeps_the_disk(vmm, victim, state):
    box = vmm.create("box", "--vsock", "v", "--ttl", "1h")
    process = box.start("echo kept >/file; sync; echo ready; sleep 1000")
    read_until(process.stdout, b"ready\n")
    box.kill(victim)
    assert_refused(finish(process), victim)
    assert vmm.states() == {"box": state} and box.ask("inspect")["monitor_pid"] is None
    assert (vmm.do("gc"), vmm.states(), os.listdir()) == ("", {"box": state}, [])
    assert_refused(box.run("true"), state, "vmm start box")
    vmm.do("start", "box")
    assert box.shell("cat /file") == "kept\n"
    vmm.do("rm", "box")
    assert (vmm.leftovers(), os.listdir()) == ([], [])


def test_a_creation_whose_caller_is_killed_is_undone(vmm):
    process = vmm.begin("create", "box", "--rootfs", vmm.root, "--kernel", vmm.helper("hang.elf"))
    wait_until(lambda: vmm.states() == {"box": "starting"})
    process.kill()
    wait_until(lambda: vmm.leftovers() == [])


def test_a_state_directory_that_fills_up_is_named_and_can_be_cleared(vmm):
    os.mkdir(vmm.state)
    result = vmm.attempt(under=unshared("-m", f"""
        mount -t tmpfs -o size=8m none {vmm.state}; set +e
        "$1" create box --rootfs {vmm.root}
        "$1" exec box -- sh -c 'dd if=/dev/zero of=/big bs=1M count=9 conv=fsync 2>/dev/null'
        echo $?; "$1" create other --rootfs {vmm.root}; echo $?
        "$1" rm box; echo $?; ls -A {vmm.state}/sandboxes; exit"""))
    assert result.stdout.split() == [b"1", b"125", b"0"], result.stderr
    assert b"is full, so the guest's writes fail" in result.stderr
    assert b"No space left on device" in result.stderr


@pytest.mark.parametrize(
    "act, phrase",
    [("lie", "broke the protocol"), ("flood", "did not answer"), ("hush", "did not answer")],
)
def test_an_agent_that_lies_floods_or_goes_silent_is_ended_and_harms_none(vmm, box, act, phrase):
    rogue = vmm.create("rogue", "--append", f"act={act}", "--agent-timeout", "4",
                       env=vmm.with_rogue("rogue_agent", "vmm-agent"))
    process = rogue.start("true")
    assert box.shell("echo fine") == "fine\n"
    assert_refused(finish(process), phrase)
    assert vmm.states() == {"rogue": "crashed"}


def test_an_agent_that_will_not_obey_cannot_outlast_a_limit_or_escape_a_copy(vmm):
    environment = vmm.with_rogue("rogue_agent", "vmm-agent")
    assert_refused(vmm.run("--append", "act=climb", "--copy-in", "libexec:/a", "--timeout", "12",
                           "--", "true", env=environment), "time limit", status=124)
    rogue = vmm.create("rogue", "--append", "act=climb", "--disk-rate=1k", "--agent-timeout=4",
                       env=environment)
    os.makedirs("a/b/c")
    assert_refused(vmm.attempt("cp", "rogue:/x", "a/b/c"), "the copy was refused")
    assert [str(path) for path in Path("a").rglob("*")] == ["a/b", "a/b/c"]
    assert_refused(rogue.run("true", "--timeout", "1"), "time limit", status=124)
    assert_refused(vmm.attempt("stop", "rogue", "-t", "0"), "did not shut down in time", status=0)


def kill_something(vmm, generator, client):
    """One of the client and the helpers, at any moment of its work."""
    time.sleep(generator.random() ** 2)
    pids = [int(item.split()[0]) for item in vmm.leftovers() if item[0].isdigit()]
    victim = generator.choice([None, *pids])
    try:
        client.kill() if victim is None else os.kill(victim, signal.SIGKILL)
    except ProcessLookupError:
        pass


def host_usage():
    return [host("sh", "-c", probe) for probe in
            ["find /sys/fs/cgroup -name 'vmm-*'", "cat /proc/self/mounts", "grep -c /proc/self/fd/ "
             "/proc/net/unix || true"]]


@pytest.mark.slow
def test_500_cycles_leak_nothing_though_some_are_killed(vmm):
    generator, before, kills = random.Random(1), host_usage(), 0
    quota = ["--cpu-quota", "1.5"] if os.environ.get("VMM_LAB") else []
    for cycle in range(500):
        extras = [*quota, "--vsock", "v"] if cycle % 5 == 0 else []
        steps = [["create", "box", "--rootfs", vmm.root, "-m", "64", *extras],
                 ["exec", "box", "echo", str(cycle)], ["rm", "box"]]
        doomed = generator.randrange(12)
        for number, step in enumerate(steps):
            process = vmm.begin(*step)
            if number == doomed:
                kill_something(vmm, generator, process)
                finish(process)
                kills += 1
                vmm.do("rm", "--force", "box")
                break
            result = finish(process)
            assert (result.returncode, result.stderr) == (0, b""), (cycle, step)
            assert result.stdout == (b"%d\n" % cycle if step[0] == "exec" else b"")
        vmm.started.clear()
        if doomed < len(steps):
            wait_until(lambda: vmm.do("gc") is not None and vmm.leftovers() == [])
        assert (vmm.leftovers(), os.listdir()) == ([], []), cycle
    assert kills > 100 and host_usage() == before


@pytest.mark.slow
def test_30_sandboxes_at_once_all_answer(vmm):
    names = [f"box{number}" for number in range(30)]
    for steps in [[["create", name, "--rootfs", vmm.root, "-m", "96", "-e", f"NAME={name}",
                    "--boot-timeout", "400"] for name in names],
                  [["exec", name, "sh", "-c", "echo $NAME"] for name in names]]:
        results = [finish(process) for process in [vmm.begin(*step) for step in steps]]
        assert {(result.returncode, result.stderr) for result in results} == {(0, b"")}
    assert [result.stdout.decode().strip() for result in results] == names
    vmm.do("rm", *names)
    assert vmm.leftovers() == []
