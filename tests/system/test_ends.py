"""Finished work survives each way in which we end a guest, and a write that is lost is an error."""

import ctypes
import fcntl
import json
import os
import pty
import signal
import socket
import termios
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from harness import (MIB, TIMEOUT_S, Sandbox, assert_refused, finish, host, in_the_lab, pick,
                     read_until, sparse_file, wait_until)
from serving import serve

# Nothing here syncs, so the file is only in the guest's memory when it is ended.
WORK = "trap '' TERM INT; echo done >/d/result; echo ready; while :; do sleep 1; done"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def time_of(event):
    return datetime.fromisoformat(event["time"].removesuffix("Z"))


def make_volume(vmm, size="16M"):
    vmm.do("volume", "create", "v", "--size", size)
    return vmm.state / "volumes/v.ext4"


def assert_written_out(volume):
    assert host("debugfs", "-R", "cat result", volume) == "done\n"
    assert "needs_recovery" not in host("dumpe2fs", "-h", volume)


def insist(vmm, run):
    """Signals merge while they are pending, so three may not be enough."""
    def has_ended():
        run.terminate()
        return run.poll() is not None
    wait_until(has_ended)


def signal_supervisor(vmm, run):
    os.kill(vmm.ask("inspect", "run")["supervisor_pid"], signal.SIGTERM)


def drop_tether(vmm, run):
    library = ctypes.CDLL(str(vmm.home / "libvmm.so.0"))
    sandbox, tether = ctypes.c_void_p(), ctypes.c_int()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VMM_HOME", str(vmm.state))
        assert library.vmm_open(b"run", None, None, ctypes.byref(sandbox), None) == 0
        assert library.vmm_tether(sandbox, ctypes.byref(tether), None) == 0
    library.vmm_close(sandbox)
    os.close(tether.value)


ENDS = {
    "signals": (insist, 137),
    "caller killed": (lambda vmm, run: run.kill(), -signal.SIGKILL),
    "ttl": (lambda vmm, run: vmm.do("update", "run", "--ttl", "1ms"), 124),
    "rm": (lambda vmm, run: vmm.do("rm", "run"), 125),
    "stop": (lambda vmm, run: vmm.do("stop", "run", "--timeout", "1"), 125),
    "supervisor signalled": (signal_supervisor, 125),
    "tether closed": (drop_tether, 125),
}


def end_a_run(vmm, how, *options):
    volume = make_volume(vmm)
    act, status = ENDS[how]
    run = vmm.start_script(WORK, "--name", "run", "-v", "v:/d", *options)
    act(vmm, run)
    result = finish(run)
    wait_until(lambda: not vmm.is_state_in_use())
    assert result.returncode == status, result.stderr
    assert_written_out(volume)
    limits = [pick(event, "task", "limit") for event in Sandbox(vmm, "run").events("limit")]
    assert limits == [(0, "time")] * (status == 124)


@pytest.mark.parametrize("how", ["signals", "caller killed", *map(slow, list(ENDS)[2:])])
def test_a_run_that_is_ended_writes_out_its_volume(vmm, how):
    end_a_run(vmm, how)


@pytest.mark.parametrize("how", [how if how == "ttl" else slow(how) for how in ENDS])
def test_a_run_that_is_ended_still_makes_its_copies(vmm, how):
    end_a_run(vmm, how, "--copy-out", "/d/result:first", "--copy-out", "/d/result:second")
    assert Path("first").read_text() == Path("second").read_text() == "done\n"


def test_the_ttl_holds_while_a_run_that_has_copies_to_make_is_being_stopped(vmm):
    script = "trap 'echo asked' TERM; echo done >/result; echo ready; while :; do sleep 1; done"
    run = vmm.start_script(script, "--name", "run", "--copy-out", "/result:result")
    stop = vmm.begin("stop", "run", "--timeout", "1h")
    read_until(run.stdout, b"asked\n")
    vmm.do("update", "run", "--ttl", "1ms")
    assert (finish(run).returncode, finish(stop).returncode) == (124, 0)
    assert Path("result").read_text() == "done\n"
    assert len(Sandbox(vmm, "run").events("expired")) == 1


def test_a_run_that_times_out_loses_no_job_and_logs_one_limit(vmm):
    volume = make_volume(vmm)
    run = vmm.start_script(WORK, "--name", "run", "-v", "v:/d", "--timeout", "20")
    assert_refused(finish(run), "time limit", status=124)
    assert_written_out(volume)
    assert [event["limit"] for event in Sandbox(vmm, "run").events("limit")] == ["time"]


def test_a_sleeper_that_is_removed_has_lost_no_finished_job(vmm):
    make_volume(vmm)
    box = vmm.create("box", "--memory", "64", "-v", "v:/d")
    box.detach("""cd /d; i=0; while :; do
        i=$((i + 1)); echo done >job$i; rm -f job$((i - 1)); : >/dev/shm/begun; done""")
    box.shell("until [ -e /dev/shm/begun ]; do sleep 0.1; done")
    vmm.do("sleep", "box")
    vmm.do("rm", "box")
    assert "done\n" in vmm.do("--rootfs", vmm.root, "-v", "v:/d", "--", "sh", "-c", "cat /d/job*")


@pytest.mark.slow
@pytest.mark.parametrize("end", ["rm", "ttl"])
def test_a_sleeper_that_had_not_written_out_its_volume_is_not_removed_in_silence(vmm, end):
    make_volume(vmm)
    box = vmm.create("box", "--memory", "64", "-v", "v:/d", "--agent-timeout", "2", "--append",
                     "act=never-sync", env=vmm.with_rogue("rogue_agent", "vmm-agent"))
    result = vmm.attempt("sleep", "box")
    assert result.returncode == 0 and b"did not write out its files in time" in result.stderr
    if end == "rm":
        assert_refused(vmm.attempt("rm", "box"), "box is removed, but", "may lack its last writes")
    else:
        vmm.do("update", "box", "--ttl", "1ms")
        wait_until(lambda: not vmm.is_state_in_use())
    assert "may lack its last writes" in box.events("crashed")[0]["reason"]


@pytest.mark.slow
def test_a_run_that_is_ended_by_the_escape_key_writes_out_its_volume(vmm):
    volume = make_volume(vmm)
    master, terminal = pty.openpty()
    run = vmm.start("-it", "-v", "v:/d", "--", "sh", "-c", WORK, stdin=terminal, stdout=terminal,
                    stderr=terminal, start_new_session=True,
                    preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    read_until(master, b"ready")
    os.write(master, b"\x1d\x1d\x1d")
    assert run.wait() == 137
    assert_written_out(volume)


@pytest.mark.slow
def test_a_guest_whose_init_does_not_finish_booting_writes_out_its_volume(vmm):
    volume = make_volume(vmm)
    host("cp", "--sparse=always", vmm.root, "root")
    # The agent waits for an init of this name to say that it has booted.
    Path("systemd").write_text(f"#!/bin/sh\n{WORK}\n")
    Path("systemd").chmod(0o755)
    for command in "write systemd systemd", "rm /sbin/init", "symlink /sbin/init /systemd":
        host("debugfs", "-w", "-R", command, "root")
    result = vmm.attempt("--rootfs", "root", "--init", "--boot-timeout", "20", "-v", "v:/d", "--",
                         "true")
    assert result.returncode == 125 and b"did not finish booting" in result.stderr, result.stderr
    assert_written_out(volume)


@pytest.mark.slow
def test_a_run_that_is_killed_leaves_evidence_of_its_last_write(vmm):
    run = vmm.start_script(f"mkdir /d; {WORK}", "--evidence", "evidence")
    insist(vmm, run)
    assert finish(run).returncode == 137
    assert "+done\n" in Path("evidence/diff.patch").read_text()


@pytest.mark.slow
def test_a_run_that_prints_too_much_writes_out_its_volume(vmm):
    volume = make_volume(vmm)
    result = vmm.run("-v", "v:/d", "--max-output", "1k", "--", "sh", "-c",
                     "echo done >/d/result; yes")
    assert_refused(result, "--max-output", status=137)
    assert_written_out(volume)


@pytest.mark.slow
def test_a_copy_that_cannot_be_made_is_named(vmm):
    result = vmm.run("--copy-out", "/a:a", "--", "poweroff", "-f")
    assert result.returncode == 125 and b"before --copy-out /a:a was made" in result.stderr


@pytest.mark.slow
def test_an_agent_that_never_sends_a_copy_cannot_keep_its_run_alive(vmm):
    run = vmm.start("--name", "run", "--append", "act=stall", "--copy-out", "/a:a", "--copy-out",
                    "/b:b", "--", "true", env=vmm.with_rogue("rogue_agent", "vmm-agent"))
    wait_until(lambda: vmm.states() == {"run": "running"})
    vmm.do("update", "run", "--ttl", "1s")
    result = finish(run)
    assert result.returncode == 124 and b"time limit" in result.stderr, result.stderr
    expired, removed = Sandbox(vmm, "run").events("expired", "removed")
    assert time_of(removed) - time_of(expired) < timedelta(seconds=70)


def test_a_sandbox_whose_sink_fails_writes_out_its_root_and_its_volume(vmm):
    volume = make_volume(vmm)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("sink")
        listener.listen()
        box = vmm.create("box", "-v", "v:/d", "--audit-sink", "unix:sink")
        box.shell("echo done >/d/result; echo kept >/file")
        listener.accept()[0].close()
    assert box.run("true").returncode == 125
    wait_until(lambda: box.state() == "crashed")
    assert "off the record" in box.ask("inspect")["reason"]
    assert_written_out(volume)
    with socket.socket(socket.AF_UNIX) as listener:
        os.unlink("sink")
        listener.bind("sink")
        listener.listen()
        assert "+kept\n" in vmm.attempt("diff", "box", "--patch").stdout.decode()


FREEZE_AGENT = """mkdir -p /mnt/cgroup; mount -t cgroup2 none /mnt/cgroup; mkdir /mnt/cgroup/ice
    echo 1 >/mnt/cgroup/ice/cgroup.procs; echo 1 >/mnt/cgroup/ice/cgroup.freeze"""


def test_a_guest_that_goes_on_writing_is_cut_off_and_cannot_put_off_its_end(vmm):
    disk = sparse_file("disk", MIB)
    box = vmm.create("box", "--disk", disk, "--memory", "64", "--agent-timeout", "3",
                     "--allow", "none", "--vsock", "v")
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(TIMEOUT_S)
    listener.bind("v_52")
    listener.listen()
    box.detach(f"""read go; {FREEZE_AGENT}
        (vsock_peer dial 52 1
         vsock_peer dial 52 1 || echo refused | dd of=/dev/vdb seek=1 conv=sync,fsync) 2>&- &
        while :; do dd if=/sys/class/net/eth0/carrier of=/dev/vdb conv=sync,fsync; done 2>&-""",
               "-i")
    vmm.begin("attach", "box", "1", "-i").stdin.write(b"\n")
    wait_until(lambda: Path(disk).read_bytes().startswith(b"1"))
    with listener.accept()[0]:
        assert_refused(vmm.attempt("rm", "box"), "box is removed, but", "may lack its last writes")
    assert Path(disk).read_bytes().startswith(b"0")
    assert Path(disk).read_bytes()[512:].startswith(b"refused")
    assert vmm.states() == {}


LOST = "data was lost", "v:/d", "No space left on device"


@in_the_lab
def test_with_a_full_state_disk_a_small_write_is_kept_and_a_large_one_is_an_error(vmm, fill):
    volume = make_volume(vmm, "128M")
    box = vmm.create("box", "-v", "v:/d")
    box.shell("sync; echo done >/d/result")
    fill()
    vmm.do("stop", "box")
    assert box.state() == "stopped"
    assert_written_out(volume)

    # The second finds the blocks that the first has taken on the host.
    for command, mib in ("stop", 24), ("rm", 44):
        (vmm.state / "filler").unlink()
        vmm.do("start", "box")
        box.shell(f"sync; dd if=/dev/zero of=/d/big bs=1M count={mib} 2>/dev/null")
        fill()
        assert_refused(vmm.attempt(command, "box"), *LOST)
        assert LOST[2] in box.events("crashed")[-1]["reason"]
        wait_until(lambda: not vmm.is_state_in_use())
        # A new supervisor knows of the loss too.
        assert_refused(vmm.attempt("stop", "box"), *LOST if command == "stop" else ["no sandbox"])
    assert [event["disk"] for event in box.events("write-failed")].count("v:/d") == 2
    assert box.events("lost") == [] and box.verdict() == "finished"


@in_the_lab
def test_a_sandbox_that_has_lost_a_write_to_its_root_does_not_sleep_or_stop_in_silence(vmm, fill):
    box = vmm.create("box", "--memory", "64")
    box.shell("sync")
    fill()
    assert box.run("dd if=/dev/zero of=/big bs=1M count=1 oflag=direct").returncode == 1
    (vmm.state / "filler").unlink()
    for words in ("sleep", "box"), ("snapshot", "create", "box", "s"), ("stop", "box"):
        assert_refused(vmm.attempt(*words), "data was lost", "the root's layer", LOST[2])
    assert box.state() == "crashed"
    vmm.do("rm", "box")


LOSE_A_WRITE = "dd if=/dev/zero of=/big bs=1M count=1 oflag=direct"


@pytest.mark.slow
@in_the_lab
def test_the_server_names_a_lost_write_when_it_is_to_save_or_stop_the_sandbox(vmm, fill):
    server = serve(vmm, "--rootfs", vmm.root, "--memory", "64")
    inside = server.create()
    inside.run("sync")
    fill()
    assert inside.run(LOSE_A_WRITE)[0] == 1
    (vmm.state / "filler").unlink()
    path = f"/sandboxes/{inside.name}"
    assert LOST[2] in server.call("GET", f"/vmm{path}/diff").headers["Vmm-Warning"]
    assert LOST[2] in server.call("POST", f"{path}/fork", {}).json[0]["error"]["message"]
    for route, body in ("pause", {}), ("snapshots", {}), ("pause", {"memory": False}):
        server.call("POST", f"{path}/{route}", body).refuses(500, LOST[0], LOST[2])
    assert LOST[2] in server.call("GET", path).json["vmm"]["reason"]


@pytest.mark.slow
@in_the_lab
def test_mcp_names_a_lost_write_to_the_model(vmm, fill):
    def call(tool, **arguments):
        request = {"id": 1, "method": "tools/call", "params": dict(name=tool, arguments=arguments)}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        result = json.loads(read_until(process.stdout, b"\n"))["result"]
        return result["isError"], LOST[2] in result["content"][0]["text"]

    process = vmm.begin("mcp", "--rootfs", vmm.root, "--memory", "64")
    assert call("run_command", command="sync") == (False, False)
    fill()
    assert call("run_command", command=LOSE_A_WRITE)[0]
    (vmm.state / "filler").unlink()
    assert call("checkpoint") == (True, True)
    assert call("diff")[1]
    assert call("rollback") == call("diff") == (False, False)


def test_the_logged_disk_usage_counts_every_layer_and_the_log_is_synced_at_each_rest(vmm):
    def count_syncs():
        return sum(".jsonl>" in line for line in Path("trace").read_text().splitlines())

    trace = "strace -D -f -y -qq --seccomp-bpf -e fdatasync -e signal=none -o trace".split()
    creation = vmm.begin("create", "box", "--rootfs", vmm.root, "--memory", "64", "--ttl", "1h",
                         under=trace, stdout=None, stderr=None)
    assert creation.wait() == 0
    box = Sandbox(vmm, "box")
    box.shell("dd if=/dev/zero of=/big bs=1M count=8 2>/dev/null")
    assert vmm.do("diff", "box") == "A /big\n"
    assert box.ask("stats")["disk_bytes"] >= 8 * MIB and count_syncs() == 0
    for count, command in enumerate(["sleep", "stop", "rm"], 1):
        vmm.do(command, "box")
        assert count_syncs() == count
    assert box.events("usage")[-1]["disk_bytes"] >= 8 * MIB
