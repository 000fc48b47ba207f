"""The state directory, names and listings. With no guest, these need no KVM."""

import os
import shutil
import stat
import time
from pathlib import Path

import pytest
from harness import MIB, assert_refused, finish, host, plant, unshared, wait_until

HOUR_MS = 3_600_000


def now_ms():
    return int(time.time() * 1000)


COMMANDS = ["create {} --rootfs r", "exec {} true", "ps {}", "attach {} 1", "kill {} 1",
            "inspect {}", "stats {}", "logs {}", "stop {}", "start {}", "update {} --ttl 1",
            "rm {}", "volume create {} --size 16M", "volume rm {}", "run --rootfs r --name {}"]


@pytest.mark.parametrize("name", ["a/b", "..", "../logs", "a\x1b[2J\n", "", "x" * 64])
def test_a_bad_name_is_refused_by_every_command(vmm, name):
    for command in COMMANDS:
        result = vmm.attempt(*(word.format(name) for word in command.split()))
        assert_refused(result, "name")
        assert b"\x1b" not in result.stderr


def test_an_unknown_name_is_called_so(vmm):
    for command in [*COMMANDS[1:-3], "cp {}:/a b", "cp . {}:/a"]:
        assert_refused(vmm.attempt(*command.format("ghost").split()), "no sandbox ghost")
    assert_refused(vmm.attempt("volume", "rm", "ghost"), "no volume ghost")
    assert vmm.do("rm", "-f", "ghost") + vmm.do("volume", "rm", "-f", "ghost") == ""


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("exec", "usage is: vmm exec NAME"),
        ("ps", "ps needs the name of a sandbox"),
        ("kill box", "kill needs the id of a command"),
        ("exec box", "no command"),
        ("create --rootfs r", "needs a name"),
        ("create box --rootfs r -- true", "no use for 'true'"),
        ("create box --initrd r", "needs a disk"),
        ("create box --follow", "vmm create has no option --follow"),
        ("update box", "nothing to change"),
        ("attach box first", "not a command's id"),
        ("kill box 1 -s LOUD", "not a signal"),
        ("cp a b", "one side"),
        ("cp a:/a b:/b", "one side"),
        ("cp box: b", "is empty"),
        ("volume", "needs one of these after it: create, ls, rm"),
        ("volume make", "no command volume make"),
        ("volume create data", "needs a --size"),
        ("exce box", "did you mean exec?"),
    ],
)
def test_a_command_that_is_misused_says_how(vmm, words, phrase):
    assert_refused(vmm.attempt(*words.split()), phrase)


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("--disk-size 1M", "less than the root's image"),
        ("--disk-size 3T", "the limit is 2048G"),
        ("--disk-size 1G --read-only", "cannot grow"),
        ("--disk-rate 10", "the least is 1024"),
        ("--cpu-quota 50", "0.5 or 50%"),
        ("--ttl 0", "for no limit, give none"),
        ("--label =x", "not KEY=VALUE"),
        ("--volume ghost:/data", "no volume ghost"),
        ("--volume /home:/data", "no host directory can be shared"),
        ("--copy-in absent:/a", "cannot read absent"),
        ("--copy-in .", "HOST:GUEST"),
        ("--copy-out /a:absent/a", "cannot copy to absent/a"),
        ("--config absent", "cannot read absent"),
    ],
)
def test_a_bad_limit_or_path_is_refused_before_anything_boots(vmm, words, phrase):
    assert_refused(vmm.run(*words.split(), "--", "true"), phrase)
    assert vmm.leftovers() == [] and list(vmm.state.glob("logs/*")) == []


@pytest.mark.parametrize("option", ["--idle=1s --vsock=socket", "--disk=missing"],
                         ids=["before the claim", "after it"])
def test_a_refused_creation_returns_only_when_its_supervisor_has_gone(vmm, option):
    # Whoever sends a message is held up afterwards, and the supervisor sends the last.
    slowly = "strace -D -f -o trace -e inject=sendmsg:delay_exit=300ms".split()
    process = vmm.begin("create", "box", "--rootfs", vmm.root, *option.split(), under=slowly)
    assert process.wait() == 125 and vmm.leftovers() == []


def test_a_cpu_quota_on_a_host_with_no_cgroup_for_it_is_an_error(vmm):
    result = vmm.run("--cpu-quota", "0.5", "--", "true", env={"VMM_CGROUP": "."})
    assert_refused(result, "--cpu-quota cannot be enforced")


@pytest.mark.parametrize(
    "options, then, phrase",
    [
        ("ro", "true", "Read-only file system"),
        ("rw", "mkdir state/sandboxes -m 700; mount -o remount,ro state", "Read-only file system"),
        ("size=4k", "echo full >state/file", "No space left"),
        ("nr_inodes=3", "true", "No space left"),
    ],
)
def test_a_state_directory_that_cannot_be_written_is_named(vmm, options, then, phrase):
    os.mkdir("state")
    under = unshared("-m", f"mount -t tmpfs -o {options} none state; {then}")
    for words in ["create", "box", "--rootfs", vmm.root], ["volume", "create", "v", "--size=16M"]:
        result = vmm.attempt(*words, under=under, env={"VMM_HOME": "state"})
        assert_refused(result, "VMM_HOME", *([phrase] if words[0] == "create" else []))


def test_a_log_that_cannot_be_written_stops_the_run_before_it_boots(vmm):
    os.mkdir(vmm.state)
    (vmm.state / "logs").touch()
    assert_refused(vmm.run("--", "true"), "logs: Not a directory")
    assert vmm.leftovers() == []


def test_a_state_that_could_not_be_saved_is_saved_when_there_is_room(vmm):
    obstacle = plant(vmm, "box", expires_at_ms=now_ms() + HOUR_MS) / "record.new"
    obstacle.mkdir()
    vmm.do("gc")
    obstacle.rmdir()
    wait_until(lambda: vmm.states() == {"box": "dead"})


def test_a_state_directory_past_the_longest_path_is_refused_with_the_cause(vmm):
    assert_refused(vmm.attempt("ls", env={"VMM_HOME": "a/" * 3000}), "File name too long")


def test_state_is_private_and_is_not_reached_through_a_link(vmm):
    vmm.do("ls", env={"VMM_HOME": "", "XDG_STATE_HOME": os.path.abspath("xdg")}, umask=0)
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("xdg").rglob("*")} == {0o700}
    os.mkdir(vmm.state)
    os.symlink(os.getcwd(), vmm.state / "sandboxes")
    assert_refused(vmm.attempt("gc"), "cannot use the state directory")


def test_after_a_reboot_ls_tells_the_truth_and_gc_finishes_the_job(vmm):
    plant(vmm, "kept", supervisor_pid=os.getpid())
    plant(vmm, "later", state=3, expires_at_ms=now_ms() + HOUR_MS)
    plant(vmm, "unfinished", lasting=0)
    plant(vmm, "damaged").joinpath("record").write_text("nonsense")
    plant(vmm, ".half-removed")
    assert vmm.states() == {"damaged": "dead", "kept": "dead", "later": "stopped",
                            "unfinished": "dead"}
    assert vmm.ask("inspect", "kept")["supervisor_pid"] is None
    assert_refused(vmm.attempt("start", "damaged"), "record cannot be read", "vmm rm damaged")

    plant(vmm, "expired", expires_at_ms=now_ms() - 1)
    assert vmm.do("gc").split() == ["expired", "unfinished"]
    assert vmm.ask("inspect", "later")["supervisor_pid"]
    vmm.do("rm", "kept", "later", "damaged")
    assert vmm.leftovers() == []


@pytest.mark.parametrize("command", ["ls", "inspect box", "exec box true"])
def test_any_command_applies_a_ttl_that_has_passed(vmm, command):
    plant(vmm, "box", expires_at_ms=now_ms() - 1)
    assert b"box" not in vmm.attempt(*command.split()).stdout
    assert vmm.leftovers() == []
    assert [line.split()[2] for line in vmm.do("logs", "box").splitlines()] == [
        "lost", "expired", "removed"]


def test_many_who_come_to_a_sandbox_with_no_supervisor_all_get_through(vmm):
    plant(vmm, "box", state=3)
    processes = [vmm.begin("update", "box", "-l", f"n{number}=") for number in range(24)]
    assert {(result.returncode, result.stderr) for result in map(finish, processes)} == {(0, b"")}
    assert len(vmm.ask("inspect", "box")["labels"]) == 24


def test_a_volume_is_a_sparse_ext4_and_its_name_is_taken_once(vmm):
    processes = [vmm.begin("volume", "create", "data", "--size", "10G") for _ in range(3)]
    assert sorted(finish(process).returncode for process in processes) == [0, 125, 125]
    (volume,) = vmm.ask("volume", "ls")
    assert volume["size_bytes"] == 10 << 30 and volume["used_bytes"] < 16 * MIB
    host("e2fsck", "-fn", vmm.state / "volumes/data.ext4")
    plant(vmm, "box", state=3, **{"config.volumes": "data:/data"})
    assert_refused(vmm.attempt("volume", "rm", "data"), "the sandbox box")
    vmm.do("rm", "--volumes", "box")
    assert vmm.ask("volume", "ls") == [] and vmm.leftovers() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can enter another user's private home")
def test_root_can_run_a_build_that_lies_in_a_private_home(vmm):
    os.makedirs("home/root/bin")
    shutil.copytree(vmm.home / "libexec", "home/libexec")
    host("chown", "-R", "54321:54321", "home")
    words = "image", "import", "home/root", "tiny"
    environment = {**os.environ, "VMM_LIBEXEC": os.path.abspath("home/libexec")}
    host("chmod", "-R", "go=", "home")
    assert_refused(vmm.attempt(*words, env=environment), "vmm-convert", "chmod -R o+rX")
    host("chmod", "-R", "o+rX", "home/libexec")
    vmm.do(*words, env=environment)
