"""vmm-oci where it needs no guest: bad bundles, and the container that only holds a pod."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest
from bundles import Runtime, change, make_spec
from harness import assert_refused, unshared, wait_until

POD = {"annotations": {"io.kubernetes.cri.container-type": "sandbox"}}


@pytest.fixture
def runtime(vmm):
    runtime = Runtime(vmm, unshared("-n", "true"))
    yield runtime
    runtime.clean_up()
    assert vmm.leftovers() == []


def bind(source, *options):
    return [{"destination": "/data", "type": "bind", "source": source, "options": list(options)}]


def hook(script, **more):
    return [
        {"path": "/bin/sh", "args": ["sh", "-c", script], "env": [f"HERE={os.getcwd()}"], **more}
    ]


@pytest.mark.parametrize(
    "path, value, phrase",
    [
        ("ociVersion", "2.0", "ociVersion is 2.0"),
        ("root", None, "root.path must"),
        ("root/path", "gone", "root.path, gone"),
        ("root/readonly", 1, "root.readonly must"),
        ("hostname", "h" * 65, "hostname is longer"),
        ("process", None, "process.args must"),
        ("process/args", [1], "process.args must"),
        ("process/cwd", "here", "process.cwd must"),
        ("process/env", ["A=1", "B"], "process.env[1]"),
        ("process/user/uid", -1, "process.user.uid"),
        ("process/user/additionalGids", ["a"], "process.user.additionalGids"),
        ("process/rlimits", [{"type": "RLIMIT_X"}], "process.rlimits[0].type"),
        (
            "process/rlimits",
            [{"type": "RLIMIT_CPU", "soft": 2**64 - 1, "hard": 1}],
            "[0].soft is above",
        ),
        ("process/capabilities/ambient", ["CAP_X"], "process.capabilities.ambient has CAP_X"),
        ("process/terminal", True, "process.terminal and --console-socket"),
        ("linux/resources/memory/limit", "1G", "linux.resources.memory.limit"),
        ("linux/devices", [{"path": "/dev/null"}, {"path": "/dev/sda"}], "linux.devices[1]"),
        ("linux/namespaces", [{"type": "mount"}], "linux.namespaces has no pid"),
        ("linux/namespaces/0/path", "/proc/1/ns/pid", "namespaces[0] would share the pid"),
        ("linux/namespaces/1/path", "/proc/self/ns/net", "namespaces[1] is the host's network"),
        ("linux/namespaces/1/path", "gone", "network namespace gone"),
        ("linux/namespaces/4/type", "user", "linux.namespaces[4].type is user"),
        ("mounts", bind("/tmp"), "mounts[0].source, /tmp, would be writable"),
        ("mounts", bind("/tmp", "ro", "rw"), "would be writable"),
        ("mounts", bind("/dev/null", "ro"), "a device"),
        ("mounts", bind("gone", "ro"), "source, gone"),
        ("mounts", [{"destination": "/a", "type": "nfs"}], "mounts[0].type"),
        ("mounts", [{"destination": "a"}], "mounts[0].destination"),
        ("mounts", [1], "mounts[0] must"),
        ("hooks/poststop", [{"path": "sh"}], "hooks.poststop[0].path"),
        ("annotations/a", 1, "annotations must"),
        ("annotations/vmm.egres", "a", "no annotation"),
        ("annotations/vmm.egress", "public", "operator has no"),
        ("annotations/vmm.egress", "*.example.com", "must be a name"),
        ("annotations/vmm.evidence", "/tmp", "must be a name"),
        ("annotations/vmm.snapshot", "../defaults", "must be a name"),
    ],
    ids=lambda value: str(value)[:28],
)
def test_a_bad_bundle_fails_at_create_and_names_the_field(runtime, path, value, phrase):
    runtime.prepare("true", **{path: value})
    assert_refused(runtime.attempt("create", "box"), phrase, status=1)
    assert runtime.do("list", "-q") == ""


@pytest.mark.parametrize("text, phrase", [("{\n\n,", "config.json:3"), ("[]", "not a JSON object")])
def test_an_error_is_logged_as_runc_logs_it(runtime, text, phrase):
    Path("config.json").write_text(text)
    for form in "json", "text":
        result = runtime.attempt("--log", form, f"--log-format={form}", "create", "box")
        assert_refused(result, phrase, status=1)
    logged = json.loads(Path("json").read_text())
    assert (logged["level"], f"vmm: {logged['msg']}\n") == ("error", result.stderr.decode())
    assert Path("text").read_text().endswith(f'" level=error msg={json.dumps(logged["msg"])}\n')


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("state", "usage"),
        ("state ../a", "cannot be a container's id"),
        ("state a", "does not exist"),
        ("delete a", "does not exist"),
        ("update a", "no command update"),
        ("start --all a", "no option"),
        ("create --preserve-fds 1 a", "descriptor"),
        ("create -b gone a", "bundle gone"),
        ("-debug --systemd-cgroup=false create a -bundle=gone", "bundle gone"),
        ("create a --bundle", "needs a value"),
        ("delete --force=false a", "does not exist"),
        ("exec a ls --all", "does not exist"),
    ],
)
def test_a_bad_command_line_is_refused(runtime, words, phrase):
    assert_refused(runtime.attempt(*words.split()), phrase, status=1)


def test_a_pods_holder_goes_through_the_states_with_its_hooks_and_no_vm(runtime, vmm):
    kinds = "prestart", "createRuntime", "createContainer", "poststart", "poststop"
    hooks = {kind: hook("(cat; echo; readlink /proc/self/ns/net) >>$HERE/heard") for kind in kinds}
    spec = change(make_spec("/pause"), {**POD, "hooks": hooks})
    Path("config.json").write_text(json.dumps(spec, indent=1), encoding="utf-8-sig", newline="\r\n")
    runtime.create("pod", "--pid-file", "pid")
    pid = int(Path("pid").read_text())
    own = os.readlink(f"/proc/{pid}/ns/net")
    assert {"id": "pod", "status": "created", "pid": pid, "bundle": os.getcwd(), **POD}.items() < (
        runtime.state("pod").items())
    assert_refused(runtime.attempt("create", "pod"), "already exists", status=1)
    assert_refused(runtime.attempt("pause", "pod"), "is created", status=1)
    runtime.do("start", "pod")
    for words, phrase in ("start", "is running"), ("delete", "--force"), ("resume", "is running"):
        assert_refused(runtime.attempt(words, "pod"), phrase, status=1)
    assert_refused(runtime.attempt("exec", "pod", "true"), "no guest", status=1)
    assert (json.loads(runtime.do("ps", "--format", "json", "pod")), vmm.states()) == ([pid], {})
    runtime.do("kill", "pod", "usr1")
    runtime.do("kill", "pod")
    wait_until(lambda: runtime.state("pod")["status"] == "stopped")
    assert_refused(runtime.attempt("kill", "pod", "9"), "container not running", status=1)
    runtime.do("delete", "pod")
    heard = Path("heard").read_text().splitlines()
    assert [json.loads(line)["status"] for line in heard[::2]] == ["creating"] * 3 + [
        "running",
        "stopped",
    ]
    assert [line == own for line in heard[1:8:2]] == [False, False, True, False]


@pytest.mark.parametrize("script, more, phrase", [
    ("echo why; exit 3", {}, "status 3: why"), ("sleep 1000", {"timeout": 1}, "timeout of 1 s")])
def test_a_hook_that_fails_undoes_the_creation(runtime, script, more, phrase):
    runtime.prepare("/pause", **POD, hooks={"createRuntime": hook(script, **more),
                                            "poststop": hook("touch $HERE/stopped")})
    assert_refused(runtime.attempt("create", "pod"), "hooks.createRuntime[0]", phrase, status=1)
    assert Path("stopped").exists() and runtime.do("list", "-q") == ""


@pytest.mark.parametrize("state", ["absent", "creating", "created", "running", "paused", "frozen",
                                   "killed", "damaged", "empty"])
def test_a_forced_delete_works_from_any_state(runtime, state):
    runtime.prepare(
        "/pause",
        **POD,
        hooks={
            "createContainer": hook(
                "while kill -0 $PPID; do touch $HERE/hooked; sleep 0.1; done"
                if state == "creating"
                else ":"
            )
        },
    )
    if state == "creating":
        creation = runtime.begin("create", "pod")
        wait_until(Path("hooked").exists)
    elif state == "empty":
        Path("states/pod").mkdir(parents=True)
    elif state != "absent":
        runtime.create("pod")
    pid = runtime.state("pod")["pid"] if state not in ("absent", "empty") else None
    for step in {"running": ["start"], "paused": ["start", "pause"]}.get(state, ()):
        runtime.do(step, "pod")
    if state in ("frozen", "killed"):
        os.kill(pid, signal.SIGSTOP if state == "frozen" else signal.SIGKILL)
    if state == "damaged":
        Path("states/pod/state.json").write_text("{")
    runtime.do("delete", "--force", "pod")
    assert not Path("states/pod").exists()
    wait_until(lambda: not pid or not Path(f"/proc/{pid}/fd/0").exists())
    assert state != "creating" or creation.wait() == 1


def test_the_console_socket_gets_a_terminal(runtime):
    runtime.prepare("/pause", **POD, **{"process/terminal": True,
                                        "process/consoleSize": {"height": 30, "width": 90}})
    with socket.create_server("console", family=socket.AF_UNIX) as listener:
        runtime.create("pod", "--console-socket", "console")
        _, (master,), _, _ = socket.recv_fds(listener.accept()[0], 100, 1)
    assert tuple(os.get_terminal_size(master)) == (90, 30)
