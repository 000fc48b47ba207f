"""vmm-oci with real guests: by hand, under Podman and under containerd."""

import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import termios
from pathlib import Path

import pytest
from bundles import Runtime, write_image
from harness import MIB, assert_refused, finish, host, in_the_lab, read_until, wait_until
from managers import Containerd, podman_command
from processes import child_named, children

pytestmark = in_the_lab
IMAGE = "localhost/small:1"


@pytest.fixture
def runtime(vmm):
    vmm.share_digests(vmm.kernel)
    runtime = Runtime(vmm)
    shutil.copy("/bin/busybox", "root/bin")
    for applet in set(host("/bin/busybox", "--list").split()) - {"busybox"}:
        os.symlink("busybox", f"root/bin/{applet}")
    runtime.configure("defaults.yaml", "memory: 96M")
    yield runtime
    runtime.clean_up()
    assert vmm.leftovers() == [] and vmm.ask("image", "ls") == []


def make_file(path, text, mode=0o644, owner=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.chmod(path, mode)
    os.chown(path, owner, owner)
    return path


def bind(source, destination, *options):
    return {"destination": destination, "source": source, "options": ["rbind", *options]}


def test_a_bundle_becomes_a_guest(runtime):
    empty = "pods/1/volumes/kubernetes.io~empty-dir/work"
    Path(empty).mkdir(0o777, parents=True)
    os.chmod(empty, 0o777)
    make_file("secrets/..data/token", "mine", 0o600, 1000)
    make_file("secrets/roots", "not mine", 0o600)
    os.symlink("..data/token", "secrets/token")
    make_file("root/work/hidden", "")
    make_file("root/oci-layout", "an image's own file")
    cgroup = Path("/sys/fs/cgroup/oci-tests/box")
    script = """
        echo $$ $(id -u) $(id -G) $(umask) $(ulimit -n) $(ulimit -Hc) $(hostname) $PWD $GIVEN
        grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/1/status | cut -f2 | xargs
        [ "$(hostname -i)" = 127.0.0.1 ] && echo $(nproc) $(cat /proc/sys/net/core/somaxconn)
        cat /secrets/token /secrets/roots /hooked; echo; ls -A /work
        for place in / /secrets/..data /work /memory; do touch $place/new && echo $place; done
        echo goodbye >/dev/termination-log
        trap exit TERM; echo ready; sleep 1000 & wait"""
    runtime.prepare(
        "sh",
        "-c",
        f"exec 2>/dev/null; {script}",
        **{
            "process/user": {"uid": 1000, "gid": 100, "additionalGids": [5], "umask": 0o27},
            "process/cwd": "/made/here",
            "process/env": ["PATH=/bin", "GIVEN=é"],
            "root/readonly": True,
            "process/rlimits": [
                {"type": "RLIMIT_NOFILE", "soft": 99, "hard": 100},
                {"type": "RLIMIT_CORE", "soft": 0, "hard": 2**64 - 1},
            ],
            "process/capabilities": {
                name: ["CAP_KILL"]
                for name in ("bounding", "effective", "permitted", "inheritable", "ambient")
            },
            "process/noNewPrivileges": True,
            "linux/sysctl": {"net.core.somaxconn": "77"},
            "linux/cgroupsPath": "/oci-tests/box",
            "linux/resources": {
                "memory": {"limit": 80 * MIB},
                "cpu": {"quota": 90000},
                "pids": {"limit": 50},
            },
            "hooks/startContainer": [
                {"path": "/bin/sh", "args": ["sh", "-c", "grep -o created | uniq >/memory/h"]}
            ],
            "mounts": [
                {"destination": "/proc", "type": "proc"},
                bind("secrets", "/secrets", "ro"),
                {"destination": "/memory", "type": "tmpfs", "options": ["size=1m"]},
                bind(os.path.abspath(empty), "/work"),
                bind(make_file("last", "", 0o666), "/dev/termination-log"),
            ],
        },
    )
    os.symlink("memory/h", "root/hooked")
    output = runtime.create("box")
    state = runtime.state("box")
    info = runtime.vmm.ask("inspect", state["sandbox"])
    assert state["status"] == "created"
    assert (info["config"]["memory_bytes"], info["config"]["pids"]) == (80 * MIB, 50)
    assert set(json.loads(runtime.do("ps", "-f", "json", "box"))) == {
        state["pid"], info["supervisor_pid"], info["monitor_pid"],
        child_named(info["supervisor_pid"], "vmm-session")}
    assert (cgroup / "cpu.max").read_text() == "90000 100000\n"
    runtime.do("start", "box")
    assert read_until(output, b"ready\n").decode().splitlines() == [
        "1 1000 100 5 0027 99 unlimited inside /made/here é",
        f"{32:016x} {32:016x} 1", "1 77", "minecreated", "", "/work", "/memory", "ready"]
    assert runtime.do("exec", "-e", "A=b", "-u", "0", "box", "sh", "-c",
                      "echo $A $GIVEN $(id -u) $(cat /proc/1/comm)") == "b é 0 sh\n"
    assert_refused(runtime.attempt("exec", "box", "absent"), "not found", status=127)

    runtime.do("pause", "box")
    assert runtime.state("box")["status"] == "paused"
    assert "(stopped)" in Path(f"/proc/{info['monitor_pid']}/status").read_text()
    assert_refused(runtime.attempt("exec", "box", "true"), "is paused", status=1)
    runtime.do("resume", "box")
    os.kill(state["pid"], signal.SIGTERM)
    assert output.read() == b""
    assert (Path("last").read_text(), os.listdir(empty)) == ("goodbye\n", [])
    runtime.do("delete", "box")
    assert not cgroup.exists()


def test_a_pod_has_one_guest_at_a_time_and_that_takes_its_address(runtime, vmm):
    def member(*arguments, **more):
        runtime.prepare(*arguments, hostname=None, **{
            "annotations": {"io.kubernetes.cri.sandbox-id": "pod", **more},
            "linux/namespaces/1/path": f"/proc/{pause}/ns/net"})

    runtime.prepare(
        "/pause", hostname="the-pod", annotations={"io.kubernetes.cri.container-type": "sandbox"}
    )
    runtime.create("pod")
    runtime.do("start", "pod")
    pause = runtime.state("pod")["pid"]
    # As Calico has it: a lone address, and a gateway that is not there.
    host(
        "sh",
        "-ec",
        f"""
        ip link add pod0 address 06:00:00:00:00:01 type veth peer eth0 netns {pause}
        ip link set pod0 up; ip address add 10.88.8.1/32 dev pod0; ip route add 10.88.8.2 dev pod0
        nsenter -n -t {pause} sh -ec 'ip link set eth0 mtu 1400 up
            ip address add 10.88.8.2/32 dev eth0
            ip route add 169.254.1.1 dev eth0; ip route add default via 169.254.1.1
            ip neighbour add 169.254.1.1 lladdr 06:00:00:00:00:01 dev eth0'""",
    )
    member(
        "sh",
        "-c",
        "echo $(hostname) $(cat /sys/class/net/eth0/mtu) >/index.html; "
        "httpd -p 8080; echo; sleep 1000",
    )
    output = runtime.create("first")
    runtime.do("start", "first")
    assert read_until(output, b"\n") == b"\n"
    assert host("curl", "-sS", "--noproxy", "*", "http://10.88.8.2:8080/") == "the-pod 1400\n"
    assert_refused(runtime.attempt("create", "second"), "one at a time", status=1)
    # A plugin enforces a network policy by such rules, on the node's side of the interface.
    with socket.create_server(("10.88.8.1", 8081)):
        knock = "exec", "first", "nc", "10.88.8.1", "8081", "-e", "true"
        rule = "INPUT", "-i", "pod0", "-p", "tcp", "-j", "REJECT", "--reject-with", "tcp-reset"
        runtime.do(*knock)
        host("iptables", "-I", *rule)
        result = runtime.attempt(*knock)
        host("iptables", "-D", *rule)
        assert (result.returncode, b"refused" in result.stderr) == (1, True)
    runtime.do("pause", "first")
    runtime.do("kill", "first", "KILL")
    assert output.read() == b""

    runtime.configure("defaults.yaml", "{memory: 96M, allow: ['10.88.8.1:1']}")
    runtime.configure("egress/wide.yaml", "allow: ['10.88.8.0/24:*']")
    runtime.configure("evidence/kept.yaml", f"evidence: {os.getcwd()}/store")
    member("sh", "-c", "echo >/made; nc 10.88.8.1 1; nc 10.88.8.1 2; exit 5",
           **{"vmm.egress": "wide", "vmm.evidence": "kept"})
    runtime.do("delete", "first")
    assert "vmm0" not in host("nsenter", "-n", "-t", str(pause), "ip", "link")
    assert runtime.attempt("run", "second").returncode == 5
    (evidence,) = Path("store").iterdir()
    log = (evidence / "audit.jsonl").read_bytes()
    assert vmm.verify(log, "--key", evidence / "audit.pub")["verdict"] == "finished"
    assert [(one["port"], one["verdict"] == "refused") for one in map(json.loads, log.splitlines())
            if one["event"] == "flow"] == [(1, False), (2, True)]
    assert "b/made" in (evidence / "diff.patch").read_text() and (evidence / "report.html").exists()


@pytest.mark.slow
def test_the_evidence_has_no_link_that_leads_out_and_nothing_that_git_would_run(runtime):
    runtime.configure("defaults.yaml", f"{{memory: 96M, evidence: {os.getcwd()}/store}}")
    runtime.prepare("sh", "-ec", """mkdir -p /w/.git/hooks; cd /w; echo kept >plain
        ln -s /etc/passwd escape; echo evil >.git/hooks/pre-commit; echo evil >.git/config""")
    result = runtime.attempt("run", "box")
    assert result.returncode == 0 and b"/w/escape" in result.stderr and b".git" in result.stderr
    (evidence,) = Path("store").iterdir()
    os.mkdir("applied")
    host("git", "apply", evidence.absolute() / "diff.patch", cwd="applied",
         env={**os.environ, "GIT_CEILING_DIRECTORIES": os.getcwd()})
    assert os.listdir("applied/w") == ["plain"]


@pytest.mark.slow
def test_a_container_that_has_lost_a_write_fails_with_the_cause(fill, runtime, vmm):
    runtime.prepare("sh", "-c", """sync; echo ready; read go
        dd if=/dev/zero of=/big bs=1M count=1 oflag=direct 2>&-; echo $?; read go; exit 0""")
    process = runtime.begin("run", "box", stdin=subprocess.PIPE)
    read_until(process.stdout, b"ready\n")
    fill()
    process.stdin.write(b"\n")
    assert read_until(process.stdout, b"\n") == b"1\n"
    (vmm.state / "filler").unlink()
    assert_refused(finish(process), "data was lost", "No space left on device")


def test_a_snapshot_is_chosen_by_name_and_a_killed_shim_takes_its_guest_along(runtime, vmm):
    box = vmm.create("warm", "--memory", "96M")
    box.shell("echo warmed >/dev/shm/note")
    vmm.do("snapshot", "create", "warm", "ready")
    vmm.do("rm", "warm")
    runtime.configure("snapshot/python.yaml", "from: ready")
    chosen = {"annotations": {"vmm.snapshot": "python"}}
    runtime.prepare("true", **chosen, **{"linux/resources/memory/limit": 64 * MIB})
    assert_refused(runtime.attempt("create", "box"), "96M", "64M", status=1)
    runtime.prepare("sh", "-c", "cat /dev/shm/note; sleep 1000", **chosen)
    process = runtime.begin("run", "box")
    read_until(process.stdout, b"warmed\n")
    os.kill(runtime.state("box")["pid"], signal.SIGKILL)
    assert finish(process).returncode == 137


@pytest.fixture
def place(vmm, monkeypatch):
    """A manager passes no variable on, so the runtime is a script that sets them."""
    vmm.share_digests(vmm.kernel)
    make_file("config/defaults.yaml", "memory: 96M")
    make_file("runtime", f"""#!/bin/sh\nVMM_HOME={vmm.state} exec {vmm.home}/vmm-oci \\
        --config {os.getcwd()}/config "$@" """, 0o755)
    write_image("image.tar", IMAGE)
    return Path.cwd()


def on_terminal(*words):
    master, slave = pty.openpty()
    termios.tcsetwinsize(master, (30, 90))
    process = subprocess.Popen(
        ["setsid", "--ctty", *words], stdin=slave, stdout=slave, stderr=slave
    )
    os.close(slave)
    return process, master


def use_terminal(process, master):
    """A manager begins to listen for SIGWINCH only after the shell has started."""

    def has_resized():
        process.send_signal(signal.SIGWINCH)
        return b"42\r" in read_until(master, b"\n")

    read_until(master, b"# ")
    os.write(master, b"until stty size | grep '40 100'; do echo; sleep 1; done; ")
    os.write(master, b"sh -c 'echo $((6 * 7)); exec cat'\n")
    termios.tcsetwinsize(master, (40, 100))
    wait_until(has_resized)
    os.write(master, b"\x03")
    read_until(master, b"# ")
    os.write(master, b"exit 4\n")
    assert process.wait() == 4


def test_podman_runs_execs_pauses_and_stops_containers(place, vmm):
    command = podman_command(place, place / "runtime")

    def podman(*words):
        return finish(subprocess.Popen([*command, *words], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, stderr=subprocess.PIPE), b"input\n")

    host(*command, "load", "-qi", "image.tar")
    try:
        result = podman(
            "run", "--rm", "-i", "--network=none", IMAGE, "sh", "-c", "cat; uname -r >&2; exit 3"
        )
        assert (result.returncode, result.stdout, result.stderr[-5:]) == (3, b"input\n", b"-vmm\n")
        (image,) = vmm.ask("image", "ls")
        host(*command, "run", "-d", "--name=box", "--ip=10.88.7.9", IMAGE, "sh", "-c",
             "trap 'exit 9' TERM; echo page >index.html; httpd; sleep 1000 & wait")
        assert podman("exec", "box", "absent").returncode == 127
        assert host("curl", "-s", "--noproxy", "*", "--retry-connrefused", "--retry", "9",
                    "http://10.88.7.9/") == "page\n"
        use_terminal(*on_terminal(*command, "exec", "-it", "box", "sh"))
        for step in "pause", "unpause":
            host(*command, step, "box")
        host(*command, "stop", "--time=300", "box")
        assert host(*command, "wait", "box") == "9\n"
        result = podman("run", "--rm", "--network=none", "-v", "/tmp:/data", IMAGE, "true")
        assert result.returncode != 0 and b"would be writable at /data" in result.stderr
        assert [
            one["created_at"] for one in vmm.ask("image", "ls") if one["name"] == image["name"]
        ] == [image["created_at"]]
        assert len(vmm.ask("image", "ls")) <= 2
    finally:
        host(*command, "rm", "--all", "--force", "--time=0")
    assert vmm.leftovers() == []


def test_containerd_runs_containers_and_loses_none_to_its_restart(place, vmm):
    daemon = Containerd(place, place / "runtime")
    run = ["run", "--runc-binary", place / "runtime", "--runc-root", place / "states"]
    daemon.start()
    try:
        daemon.do("image", "import", "image.tar")
        use_terminal(*on_terminal(*daemon.ctr, *run, "--rm", "-t", IMAGE, "first", "sh"))
        daemon.do(*run, "-d", "--null-io", IMAGE, "box", "sh", "-c",
                  "trap 'exit 9' TERM; echo kept >/dev/shm/note; sleep 1000 & wait")
        daemon.kill()
        daemon.start()
        read = "until [ -s /dev/shm/note ]; do sleep 0.1; done; cat /dev/shm/note"
        assert daemon.do("task", "exec", "--exec-id", "a", "box", "sh", "-c", read) == "kept\n"
        assert subprocess.run([*daemon.ctr, "task", "exec", "--exec-id", "b", "box", "false"],
                              stdin=subprocess.DEVNULL).returncode == 1
        daemon.do("task", "kill", "box")
        wait_until(lambda: "STOPPED" in daemon.do("task", "ls"))
        assert (
            b"exit code 9"
            in subprocess.run([*daemon.ctr, "task", "delete", "box"], capture_output=True).stderr
        )
        assert len(vmm.ask("image", "ls")) == 1
    finally:
        subprocess.run([*daemon.ctr, "task", "delete", "--force", "box"], capture_output=True)
        daemon.kill()
    assert vmm.leftovers() == []


@pytest.mark.slow
def test_systemd_makes_the_cgroup_if_asked(runtime, vmm):
    """systemd is PID 1 of namespaces of its own."""
    make_file("units/empty.target", "[Unit]\nDefaultDependencies=no\n")
    cgroup = Path(f"/sys/fs/cgroup/machine-{os.getpid()}")
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu +memory")
    cgroup.mkdir()
    machine = subprocess.Popen([
        "sh", "-ec", f'echo 0 >{cgroup}/cgroup.procs; exec "$@"', "-",
        "unshare", "-Cmpf", "--mount-proc", "--kill-child", "sh", "-ec", """
        for place in /run /sys/fs/cgroup; do mount -t tmpfs none $place; done
        mount -t cgroup2 none /sys/fs/cgroup
        exec env container=test SYSTEMD_UNIT_PATH=$PWD/units: /lib/systemd/systemd \\
            --unit=empty.target --log-target=null --default-standard-output=null"""])
    vmm.started.append(machine)
    wait_until(lambda: children(machine.pid))
    (init,) = children(machine.pid)
    # A cgroup that holds a process can pass no controller down.
    Path("/sys/fs/cgroup/cgroup.procs").write_text(str(machine.pid))
    wait_until(Path(f"/proc/{init}/root/run/systemd/private").exists)
    inside = ["nsenter", "-at", str(init), f"--wdns={os.getcwd()}"]
    runtime.command = [*inside, *runtime.command, "--systemd-cgroup"]
    runtime.prepare("echo", "ran", **{"linux/cgroupsPath": "pods-one.slice:cri:box",
                                      "linux/resources/memory/limit": 80 * MIB})
    output = runtime.create("box")
    scope = cgroup / "pods.slice/pods-one.slice/cri-box.scope"
    # The shim, the supervisor, the monitor and the session.
    assert len((scope / "cgroup.procs").read_text().split()) == 4
    host(*inside, "systemctl", "daemon-reload")
    assert int((scope / "memory.max").read_text()) == (80 + 64) * MIB
    runtime.do("start", "box")
    assert output.read() == b"ran\n"
    runtime.do("delete", "box")
    wait_until(lambda: not scope.exists())
