"""Pools of sandboxes that have started before anybody asks."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import Sandbox, assert_refused, finish, host, pick, wait_until
from processes import status_of
from serving import serve

import vmm as package

VALUE = "tok-8d1c5e7fa2b94c630"


def make_pool(vmm, size, *words, source=None, **options):
    source = source or ["--rootfs", vmm.root, "--memory", "64"]
    vmm.do("pool", "create", "p", *source, "--size", str(size), *words, **options)
    assert is_full(vmm)


def is_full(vmm):
    [pool] = vmm.ask("pool", "ls")
    return pool["ready"] == pool["size"]


def start(vmm, script, *words, **options):
    return vmm.begin("run", "--pool", "p", "--timings", *words, "--", "sh", "-ec", script,
                     **options)


def outcome(process):
    """Whether it has had a spare, and its output."""
    result = finish(process)
    assert result.returncode == 0 and b"warning" not in result.stderr, result.stderr
    return b"claimed from the pool" in result.stderr, result.stdout.decode()


def run(vmm, script, *words, **options):
    wait_until(lambda: is_full(vmm))
    return outcome(start(vmm, script, *words, **options))


def spares(vmm):
    return sorted(path.parent.name for path in vmm.state.glob("sandboxes/p-*/socket"))


def supervisor_of(vmm, name):
    return Sandbox(vmm, name).ask("inspect")["supervisor_pid"]


def remove_pool(vmm):
    vmm.do("pool", "rm", "p")
    assert vmm.ask("pool", "ls") == [] and list(vmm.state.glob("sandboxes/*")) == []
    wait_until(lambda: vmm.leftovers() == [])


def test_a_claim_gives_its_name_limits_files_and_log_and_another_is_made(vmm):
    make_pool(vmm, 1, "-e", "A=pool", "-e", "B=pool", "-l", "from=pool", "--pids", "50")
    [first] = spares(vmm)
    assert vmm.states() == {} and list(vmm.state.glob("logs/*")) == []
    assert_refused(vmm.attempt("exec", first, "--", "true"), "waits in the pool p")
    assert_refused(vmm.attempt("run", "--pool", "p", "-m", "1G", "--", "true"),
                   "--memory cannot go with --pool")
    assert_refused(vmm.attempt("create", "a b", "--pool", "p"), "a b")
    assert spares(vmm) == [first]

    Path("in").write_text("brought\n")
    assert run(vmm, "cat /in >/out; echo $A $B; cat /sys/fs/cgroup/vmm/pids.max",
               "--name", "job", "-e", "B=claim", "--pids", "40", "-l", "by=claim",
               "--copy-in", "in:/in", "--copy-out", "/out:out", "--audit-sink", "file:sink") == (
        True, "pool claim\n40\n")
    assert Path("out").read_text() == "brought\n"
    job = Sandbox(vmm, "job")
    assert Path("sink").read_bytes() == job.log()
    create, *start_events = job.events()[:4]
    assert pick(create["options"], "name", "pool", "labels") == (
        "job", "p", ["from=pool", "by=claim"])
    assert [event["event"] for event in start_events] == ["inputs", "jail", "ready"]
    assert [event["arguments"][0] for event in job.events("exec")] == ["sh"]
    assert job.verdict() == "finished" and "processes" in job.events("removed")[0]["verified"]

    wait_until(lambda: is_full(vmm))
    [second] = spares(vmm)
    pid = supervisor_of(vmm, second)
    vmm.do("create", "box", "--pool", "p")
    box = Sandbox(vmm, "box")
    assert supervisor_of(vmm, "box") == pid
    assert status_of(pid)["Seccomp_filters"] == [
        str(int(status_of(os.getpid())["Seccomp_filters"][0]) + 1)]
    assert box.shell("test ! -e /in; echo $B >/kept; cat /kept") == "pool\n"
    wait_until(lambda: is_full(vmm))
    assert_refused(vmm.attempt("create", "box", "--pool", "p"), "box", "already")
    vmm.do("pool", "rm", "p")
    vmm.do("stop", "box")
    vmm.do("start", "box")
    assert box.shell("cat /kept") == "pool\n"
    vmm.do("rm", "box")
    wait_until(lambda: vmm.leftovers() == [])


def test_two_claims_never_get_one_clone_and_an_empty_pool_starts_another(vmm):
    vmm.create("parent", "--memory", "64").shell("echo saved >/file")
    vmm.do("snapshot", "create", "parent", "saved")
    vmm.do("rm", "parent")
    make_pool(vmm, 2, source=["--from", "saved"])
    # Without these, no spare is replaced.
    parents = [int(status_of(supervisor_of(vmm, name))["PPid"][0]) for name in spares(vmm)]
    for pid in parents:
        os.kill(pid, signal.SIGSTOP)
    script = "cat /file; hostname; cat /proc/sys/kernel/random/boot_id; xxd -p -l 16 /dev/urandom"
    results = [outcome(process) for process in
               [start(vmm, script, "--name", f"run-{number}") for number in range(3)]]
    assert sorted(is_claimed for is_claimed, _ in results) == [False, True, True]
    files, names, *random = zip(*(output.split() for _, output in results))
    assert set(files) == {"saved"} and names == ("run-0", "run-1", "run-2")
    assert [len(set(values)) for values in random] == [3, 3]
    assert Sandbox(vmm, "run-0").events()[0]["parent"] == Sandbox(vmm, "parent").events()[0]["id"]
    for pid in parents:
        os.kill(pid, signal.SIGCONT)
    remove_pool(vmm)


def test_a_claim_gives_its_rules_and_secrets_but_only_in_the_pools_namespaces(vmm, world):
    make_pool(vmm, 1, "--deny", "other.test", **world.options())
    script = """wget -qO- http://web.test/hello
        wget -qO- --header "Authorization: $TOKEN" http://inner.test:8080/hello
        if wget -qO- http://other.test/hello 2>&-; then exit 1; fi"""
    words = ("--allow", "*.test", "--allow", "127.0.0.1:8080", "--name", "job",
             "--secret", "TOKEN@api.test")
    wait_until(lambda: is_full(vmm))
    result = finish(start(vmm, script, *words, **world.token(VALUE)))
    assert (result.returncode, result.stdout) == (0, b"hello\n" * 2), result.stderr
    assert b"claimed from the pool" in result.stderr
    assert b"the secret TOKEN was not sent to inner.test:8080" in result.stderr
    assert VALUE.encode() not in Sandbox(vmm, "job").log()
    wait_until(lambda: is_full(vmm))
    before = spares(vmm)
    assert run(vmm, "true") == (False, "") and spares(vmm) == before
    remove_pool(vmm)


@pytest.mark.parametrize("victim", ["monitor", "supervisor"])
def test_a_spare_that_is_killed_is_replaced_at_the_next_claim_and_leaves_nothing(vmm, victim):
    make_pool(vmm, 1)
    [name] = spares(vmm)
    Sandbox(vmm, name).kill(victim)
    wait_until(lambda: not vmm.is_state_in_use())
    assert not is_full(vmm)
    assert outcome(start(vmm, "echo fine")) == (False, "fine\n")
    wait_until(lambda: is_full(vmm))
    assert name not in spares(vmm)
    caller = start(vmm, "sleep 1000", "--name", "abandoned")
    wait_until(lambda: vmm.states() == {"abandoned": "running"})
    caller.kill()
    wait_until(lambda: vmm.states() == {})
    remove_pool(vmm)


def test_a_spare_whose_root_has_been_replaced_is_not_used(vmm):
    os.link(vmm.root, "root")
    make_pool(vmm, 1, source=["--rootfs", "root", "--memory", "64"])
    assert vmm.ask("pool", "ls")[0]["rootfs"] == os.path.abspath("root")
    Path("image/bin").mkdir(parents=True)
    for name in "sh", "ls":
        shutil.copy("/bin/busybox", f"image/bin/{name}")
    os.unlink("root")
    host("mke2fs", "-t", "ext4", "-d", "image", "root", "16M")
    assert run(vmm, "ls /bin") == (False, "ls\nsh\n")
    assert run(vmm, "ls /bin") == (True, "ls\nsh\n")
    remove_pool(vmm)


def test_the_server_and_python_take_from_a_pool(vmm, monkeypatch):
    make_pool(vmm, 2)
    pids = {supervisor_of(vmm, name) for name in spares(vmm)}
    inside = serve(vmm, "--pool", "p").create()
    assert inside.run("echo served") == (0, "served\n")
    assert supervisor_of(vmm, inside.name) in pids
    wait_until(lambda: is_full(vmm))
    pids = {supervisor_of(vmm, name) for name in spares(vmm)}
    monkeypatch.setenv("VMM_HOME", str(vmm.state))
    monkeypatch.setenv("VMM_LIBRARY", str(vmm.home / "libvmm.so.0"))
    with package.Sandbox(pool="p", env={"WHO": "python"}) as box:
        assert box.run("echo $WHO").stdout == "python\n"
        assert supervisor_of(vmm, box.name) in pids
