"""What a clone gets of its parent, and what it must not get."""

import os
import signal
import uuid
from pathlib import Path

import pytest
from chunks import read_chunks
from harness import BUILD, CLONED_PROGRAMS, Sandbox, finish, read_until, wait_until
from processes import child_named, stopped

BOOT_ID = "/proc/sys/kernel/random/boot_id"

# A clone has its boot id before its first instruction, so a program that runs too early sees that
# beside its parent's names.
WATCH = f"""mkfifo /dev/shm/$0.idle; while :; do
    read -t 0.03 <>/dev/shm/$0.idle
    read boot <{BOOT_ID}; read host </proc/sys/kernel/hostname; read machine </etc/machine-id
    [ "$boot $host $machine" = "$last" ] || echo $boot $host $machine >>/dev/shm/$0
    last="$boot $host $machine"
done"""


def test_no_program_of_a_clone_runs_until_it_is_a_machine_of_its_own(vmm):
    box = vmm.create("box", "--memory", "128")
    box.shell(f"""echo 1234 >/etc/machine-id; cd /sys/fs/cgroup; mkdir service paused
        mkdir -p /var/lib/dbus; cp /etc/machine-id /var/lib/dbus
        echo 1 >paused/cgroup.freeze; echo 1 >service/cgroup.procs
        sh -c '{WATCH}' service >/dev/null 2>&1 & echo $! >service/cgroup.procs
        sh -c '{WATCH}' root >/dev/null 2>&1 & echo $! >cgroup.procs
        sh -c '{WATCH}' daemon >/dev/null 2>&1 &
        cd /dev/shm; until [ -s service -a -s root -a -s daemon ]; do sleep 0.1; done""")
    box.detach(r"printf 'a\033[2J' >/proc/self/comm; read line", "-i")
    parent = box.shell(f"cat {BOOT_ID}").strip()
    result = vmm.attempt("fork", "box", "one", "two")
    assert (result.returncode, result.stderr.decode()) == (
        0, CLONED_PROGRAMS + "sh (3), a\\x1b[2J\n")

    ids = {parent}
    for name in "one", "two":
        boot, machine, dbus, paused, *seen = Sandbox(vmm, name).shell(f"""
            mkdir /p; mount -t proc proc /p; cat /p/sys/kernel/random/boot_id /etc/machine-id
            cat /var/lib/dbus/machine-id /sys/fs/cgroup/paused/cgroup.freeze; cd /dev/shm
            for file in service root daemon; do
                until grep -q "$(cat {BOOT_ID}) {name}" $file; do sleep 0.1; done
            done
            cat service root daemon""").splitlines()
        assert {line for line in seen if not line.startswith(parent)} == {
            f"{boot} {name} {machine}"}
        assert (uuid.UUID(boot).version, dbus, paused) == (4, machine, "1")
        assert "machine-id" not in vmm.do("diff", name)
        ids.add(boot)
        vmm.do("sleep", name)
    assert len(ids) == 3 and box.shell(f"cat {BOOT_ID}").strip() == parent
    vmm.do("rm", "box")
    assert Sandbox(vmm, "two").shell(f"cat {BOOT_ID}").strip() == boot


def test_the_parent_thaws_whatever_becomes_of_the_save(vmm):
    box = vmm.create("box", "--memory", "64")
    task, info = box.detach("read line; echo $line", "-i"), box.ask("inspect")
    vmm.do("fork", "box", "first")
    record = vmm.state / "sandboxes/box/record"

    def is_waiting(pid):
        return Path(f"/proc/{pid}/syscall").read_text().startswith("47 ")  # in recvmsg()

    for victim in "helper", "caller":
        # The helper is stopped once it has asked for the pause, in which the record changes.
        with stopped(info["monitor_pid"]):
            before, caller = record.read_bytes(), vmm.begin("fork", "box", "child")
            wait_until(lambda: child_named(info["supervisor_pid"], "vmm-snapshot"))
            helper = child_named(info["supervisor_pid"], "vmm-snapshot")
            wait_until(lambda: is_waiting(helper))
            os.kill(helper, signal.SIGSTOP)
        wait_until(lambda: record.read_bytes() != before)
        os.kill(helper if victim == "helper" else caller.pid, signal.SIGKILL)
        assert finish(caller).returncode != 0
        assert box.shell("cat /sys/fs/cgroup/vmm/cgroup.freeze") == "0\n"
        if victim == "helper":
            vmm.do("snapshot", "create", "box", "base")  # so that the next is again of changes
    assert vmm.do("attach", "box", task, "-i", input=b"awake\n") == "awake\n"


def test_a_hostile_agent_neither_hangs_nor_breaks_a_save(vmm):
    environment = vmm.with_rogue("rogue_agent", "vmm-agent")

    def warnings(name, snapshot):
        result = vmm.attempt("snapshot", "create", name, snapshot)
        assert result.returncode == 0, result.stderr
        return result.stderr.decode()

    vmm.create("babble", "--memory", "64", "--append", "act=babble", env=environment)
    said = warnings("babble", "b")
    assert said.startswith(CLONED_PROGRAMS + "\\x1b") and "\x1b" not in said and len(said) < 2048
    vmm.do("update", "babble", "--agent-timeout", "1s")
    assert "were not frozen: the guest did not answer in time" in warnings("babble", "c")
    assert vmm.states() == {"babble": "running"}


def exported(vmm, name):
    """The contents of all chunks, so that none of their headers splits a value."""
    vmm.do("snapshot", "create", name, name)
    vmm.do("snapshot", "export", name, "file")
    return b"".join(chunk.data for chunk in read_chunks(Path("file").read_bytes())
                    if isinstance(chunk.data, bytes))


def holds_part_of(data, value):
    return any(value[at:at + 10].encode() in data for at in range(0, len(value) - 9, 5))


@pytest.mark.parametrize("cpus, memory", [
    ("1", "128M"), pytest.param("2", "4G", marks=pytest.mark.slow)])
def test_an_export_has_no_variable_of_a_finished_command(vmm, cpus, memory):
    box = vmm.create("box", "--cpus", cpus, "--memory", memory)
    values = {name: os.urandom(20).hex() for name in (
        "unused", "argument", "piped", "large", "background", "forked", "running")}
    running = box.detach("read line; /bin/echo $T >/dev/null", "-i", "-e", f"T={values['running']}")
    forked = box.detach("read line", "-i", "-e", f"T={values['forked']}")
    box.shell("true", "-e", f"T={values['unused']}")
    box.shell("true", "-e", f"T={values['large'] * 2000}")
    vmm.do("fork", "box", "child")
    child = Sandbox(vmm, "child")
    vmm.do("attach", "child", forked, "-i", input=b"\n")
    vmm.do("attach", "child", child.detach("true", "-e", f"T={values['background']}"))
    child.shell("env | cat | cat >/dev/null", "-e", f"T={values['piped']}")
    child.shell("for i in 1 2 3 4; do /bin/true $T; done", "-e", f"T={values['argument']}")

    data = exported(vmm, "child")
    assert [name for name, value in values.items() if holds_part_of(data, value)] == ["running"]
    vmm.do("create", "clone", "--from", "child")
    vmm.do("attach", "clone", running, "-i", input=b"\n")
    log = Sandbox(vmm, "clone").log()
    assert b"${T}" in log and values["running"].encode() not in log


def test_a_value_stays_out_of_the_log_if_its_last_program_starts_just_before_a_snapshot(vmm):
    """After a burst of programs, the agent reads their records only now and then."""
    box = vmm.create("box")
    value = os.urandom(20).hex()
    box.shell("""mkfifo /tmp/go /tmp/done; {
        read line </tmp/go; exec 3>/tmp/done; for n in $(seq 16); do /bin/true; done
        exec /bin/true $T
    } <&- >&- 2>&- &""", "-e", f"T={value}")
    waiter = box.start("echo >/tmp/go; read line </tmp/done; echo done; read line", "-i")
    read_until(waiter.stdout, b"done\n")
    vmm.do("snapshot", "create", "box", "saved")
    assert ["/bin/true", "${T}"] in [event["arguments"] for event in box.events("program")]
    assert value.encode() not in box.log()


@pytest.mark.slow
def test_a_clone_of_an_exported_disk_has_its_images_variables_and_those_that_it_is_given(vmm):
    vmm.do("image", "import", vmm.root, "base")
    Path("it.yaml").write_text("base: base\nenvironment: {PUBLIC: image}")
    vmm.do("image", "build", "it.yaml", "it")
    Path("env").write_text("TOKEN=tok-91d0c2b7\n")
    vmm.do("create", "box", "--image", "it", "--env-file", "env")
    vmm.do("snapshot", "create", "box", "here", "--disk-only")
    vmm.do("snapshot", "export", "here", "file")
    assert b"tok-91d0c2b7" not in Path("file").read_bytes()
    vmm.do("snapshot", "import", "file", "there")
    assert vmm.do("--from", "there", "-e", "TOKEN=new", "--", "sh", "-c",
                  "echo $PUBLIC $TOKEN") == "image new\n"


@pytest.mark.slow
def test_systemd_is_frozen_too_and_a_clones_journal_is_of_its_own_boot(vmm):
    vmm.do("create", "box", "--rootfs", BUILD / "guest/debian.ext4", "--init")
    box = Sandbox(vmm, "box")
    box.shell("""cat >/watch; systemd-run -q -p ProtectKernelTunables=yes bash -c '. /watch' service
        until [ -s /dev/shm/service ]; do sleep 0.1; done""", "-i", input=WATCH.encode())
    assert "systemd-journal" in vmm.attempt("fork", "box", "child").stderr.decode()
    boot, machine, first, *seen = Sandbox(vmm, "child").shell(f"""
        until journalctl -b -t probe 2>&1 | grep -q hello; do systemd-cat -t probe echo hello; done
        cat {BOOT_ID} /etc/machine-id /dev/shm/service""", "--timeout", "100").splitlines()
    assert boot not in first and {line for line in seen if boot in line} == {
        f"{boot} child {machine}"}
    for sandbox in box, Sandbox(vmm, "child"):
        assert "running" in sandbox.shell("systemctl show -P FreezerState system.slice")
