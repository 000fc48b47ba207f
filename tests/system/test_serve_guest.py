"""The server with real guests, and with clients that no SDK would be. tests/clients has the SDK."""

import gzip
import http.client
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import fresh_product
from harness import (MIB, TIMEOUT_S, TOP, Sandbox, finish, host, in_the_lab, read_until,
                     wait_until)
from processes import children, status_of, stopped
from serving import KEY, Client, Inside, serve, start

SMALL = ["--memory", "96M"]


@pytest.fixture(scope="module")
def product(installation):
    with fresh_product(installation) as product:
        yield product


@pytest.fixture(scope="module")
def server(product):
    return serve(product, "--rootfs", product.root, *SMALL, "--max-upload", "1M")


@pytest.fixture(scope="module")
def inside(server):
    return server.create()


def wait_for_rest(product, server, inside):
    """No thread of a connection, and no task but a background one."""
    wait_until(lambda: status_of(server.process.pid)["Threads"] == ["2"])
    wait_until(lambda: all(task["background"] for task in Sandbox(product, inside.name).ask("ps")))


def test_a_token_opens_its_own_sandbox_and_nothing_else(server, inside):
    token = inside.grant["envdAccessToken"]
    assert inside.run("echo hello") == (0, "hello\n")
    Inside(server, {**inside.grant, "sandboxID": "other"}).call("GET", "/health").refuses(401)
    for path in "/sandboxes", f"/sandboxes/{inside.name}", f"/vmm/sandboxes/{inside.name}/audit":
        server.call("GET", path, key=token, X_Access_Token=token).refuses(401)
    link = server.call("POST", f"/vmm/sandboxes/{inside.name}/report-link").json["url"]
    for wrong in (
        link.replace("report", "audit"),
        link.replace("=1", "=2"),
        link.replace("/i", "/j"),
    ):
        server.call("GET", wrong, key=None).refuses(401)
    assert "sandbox" in server.call("GET", link, key=None).headers["Content-Security-Policy"]


def test_the_diff_the_log_and_the_metrics_are_served(product, server, inside):
    path = f"/vmm/sandboxes/{inside.name}"
    inside.call("POST", "/files?path=/etc/added", b"new\n")
    assert server.call("GET", f"{path}/diff?format=list&path=/etc").body == b"A /etc/added\n"
    assert server.call("GET", f"{path}/diff?path=/etc").json["changes"][0]["path"] == "/etc/added"
    server.call("GET", f"{path}/diff?path=/wrok").refuses(404, "neither side")
    inside.call("POST", "/files?path=/x/HEAD", b"ref: refs/heads/main\n")
    answer = server.call("GET", f"{path}/diff?format=patch&path=/x")
    assert b"+ref" not in answer.body and "/x/HEAD" in answer.headers["Vmm-Warning"]
    assert b"+ref" in server.call("GET", f"{path}/diff?format=patch&path=/x&verbatim=1").body
    server.call("GET", f"{path}/diff?since=../x").refuses(400, "snapshot")
    log, key = server.call("GET", f"{path}/audit").body, server.call("GET", "/vmm/audit-key").json
    assert product.verify(log, "--key", key["key"])["verdict"] == "unfinished"
    assert json.loads(server.call("GET", f"{path}/audit?after=2").body.splitlines()[0])["seq"] == 3
    assert (
        f'_cpu_seconds_total{{sandbox="{inside.name}"}} '
        in server.call("GET", "/metrics").body.decode()
    )


def test_an_upload_that_is_too_large_broken_or_abandoned_changes_nothing(product, server, inside):
    form = {"Content_Type": "multipart/form-data; boundary=B"}
    part = b'--B\r\nContent-Disposition: form-data; name="file"; filename="x"\r\n\r\nhalf'
    inside.run("mkdir /up; echo old >/up/old")
    for path in "/files?path=/up/old", "/files?path=/up/new/file":
        server.finish(inside.begin(f"POST {path}", Content_Length=1 << 40)).refuses(413, "1048576")
        inside.call("POST", path, iter([bytes(1 << 19)] * 3)).refuses(413)
        inside.call("POST", path, gzip.compress(bytes(9 << 20)), Content_Encoding="gzip").refuses(
            413
        )
        inside.call("POST", path, gzip.compress(b"x" * 99)[:-2], Content_Encoding="gzip").refuses(
            400
        )
        inside.call("POST", path, part, **form).refuses(400, "cut short")
        with inside.begin(f"POST {path}", Content_Length=9, Expect="100-continue") as client:
            read_until(client, b"100 Continue\r\n\r\n")
            client.sendall(b"half")
    wait_for_rest(product, server, inside)
    assert inside.run("cd /up; find; cat old") == (0, ".\n./old\nold\n")


def test_an_upload_replaces_a_file_in_one_step_and_a_watcher_sees_only_a_write(inside):
    inside.run("""mkdir /swap; cd /swap; echo old >file; chown 7:8 file; chmod 640 file
        ln -s file link; ln -s /swap/made dangling; echo old >one; ln one two
        echo old >point; mount --bind point point; echo old >shared; chmod 777 . shared
        (exec 3<file; until [ -e /run/replaced ]; do sleep 0.1; done; cat <&3 >/run/held) >&- 2>&- &
        until ls -l /proc/$!/fd/3; do :; done""")
    with inside.begin_stream("filesystem.Filesystem/WatchDir", {"path": "/swap"}) as watch:
        assert inside.call("POST", "/files?path=/swap/link", b"new\n").status == 200
        assert inside.call("POST", "/files?path=/swap/dangling", b"new\n").status == 200
        inside.run("mkdir /swap/end")
        events = re.findall(rb'"name":"(.*?)","type":"(\w+)', read_until(watch, b'"end"'))
    assert events == [(b"file", b"EVENT_TYPE_WRITE"), (b"made", b"EVENT_TYPE_CREATE"),
                      (b"made", b"EVENT_TYPE_WRITE")]
    for name in "one", "point", "shared&username=nobody":
        assert inside.call("POST", f"/files?path=/swap/{name}", b"new\n").status == 200
    # A program that had the file open still reads all of the old one, so that was never written.
    assert inside.run("""cd /swap; : >/run/replaced; until [ -s /run/held ]; do sleep 0.1; done
        stat -c '%a %u %g' file made shared; cat /run/held file made two point shared
        ls -A""")[1].split() == [
        *"640 7 8 644 0 0 777 0 0 old new new new new new".split(),
        *"dangling end file link made one point shared two".split()]


def test_the_disk_metric_counts_what_was_written_before_a_diff(server, inside):
    inside.run("dd if=/dev/zero of=/big bs=1M count=8")
    assert server.call("GET", f"/vmm/sandboxes/{inside.name}/diff?path=/big").status == 200
    assert server.call("GET", f"/sandboxes/{inside.name}/metrics").json[-1]["diskUsed"] >= 8 * MIB
    gauge = re.search(rb"\nvmm_sandbox_disk_bytes\S+ (\d+)", server.call("GET", "/metrics").body)
    assert int(gauge[1]) >= 8 * MIB


def test_a_client_that_vanishes_leaves_only_its_command(product, server, inside):
    inside.run("truncate -s 1G /run/large")
    with inside.begin("GET /files?path=/run/large") as download:
        read_until(download, b"200 OK")
        inside.begin_stream("filesystem.Filesystem/WatchDir", {"path": "/etc"}).close()
        inside.begin_stream("process.Process/Start", start("sleep 1000")).close()
    wait_for_rest(product, server, inside)
    (process,) = inside.ask("process.Process/List", {}).json["processes"]
    assert inside.ask("process.Process/SendSignal", {"process": process, "signal": 9}).json == {}

    body = json.dumps({"templateID": "base"})
    logs = set(product.state.glob("logs/*"))
    with stopped(server.process.pid):
        server.begin(f"POST /sandboxes HTTP/1.1\r\nX-API-Key: {KEY}\r\n"
                     f"Content-Length: {len(body)}\r\n\r\n{body}").close()
    wait_until(lambda: set(product.state.glob("logs/*")) - logs)
    wait_for_rest(product, server, inside)
    assert list(product.states()) == [inside.name]


def test_a_port_gets_no_token_and_cannot_add_a_response(server, inside):
    def answer_with(text, then="sleep 1000"):
        script = f"""while read -r line && [ ${{#line}} -gt 1 ]; do echo $line; done >/run/heard
                     printf '{text}'; {then}"""
        inside.call("POST", "/files?path=/run/answer", script.encode())

    inside.run("nc -ll -p 80 -e sh /run/answer & until netstat -ltn | grep -q :80; do :; done")
    port = {"E2b_Sandbox_Port": "80"}
    answer_with(
        r"HTTP/1.1 100 Go\n\nHTTP/1.1 201 X\nA: b\nTransfer-Encoding: chunked\n\n"
        r"2\r\nhi\r\n0\r\n\r\n"
    )
    answer = inside.call("GET", "/a%zz?b", X_API_Key=KEY, Authorization="Bearer its-own", **port)
    assert (answer.status, answer.headers["A"], answer.body) == (201, "b", b"hi")
    heard = inside.call("GET", "/files?path=/run/heard").body.decode()
    assert heard.startswith("GET /a%zz?b HTTP/1.1") and "its-own" in heard
    assert KEY not in heard and inside.grant["envdAccessToken"] not in heard

    answer_with(r"HTTP/1.1 200 X\r\nContent-Length: 2\r\n\r\nhiHTTP/1.1 200 Forged\r\n\r\n")
    with inside.begin("GET /", **port) as client:
        client.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert b"\r\n\r\nhiHTTP/1.1 204" in client.makefile("rb").read()
    for text in "SSH-2.0\\n", r"HTTP/1.1 200 X\nA: b\rC: d\n\n", r"HTTP/1.1 101 X\n\n":
        answer_with(text)
        inside.call("GET", "/", **port).refuses(502)

    answer_with(r"HTTP/1.1 101 X\r\nUpgrade: websocket\r\n\r\nfirst", then="cat")
    with inside.begin("GET /", Connection="Upgrade", Upgrade="websocket", **port) as client:
        assert b"Connection: Upgrade" in read_until(client, b"\r\n\r\nfirst")
        client.sendall(b"\0and back")
        assert read_until(client, b"back") == b"\0and back"


def test_one_jailed_parser_serves_a_connection_and_passes_large_bodies_whole(server, inside):
    def fetch(method, path, body=None):
        connection.request(method, path, body, {**inside.headers, "E2b-Sandbox-Port": "81"})
        response = connection.getresponse()
        return response.status, response.headers["Content-Length"], response.read()

    def parsers():
        tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
        return [pid for task in tasks for pid in task.read_text().split()
                if Path(f"/proc/{pid}/comm").read_text() == "vmm-port\n"]

    data = os.urandom(MIB - 1)
    inside.call("POST", "/files?path=/www/large", data)
    inside.call("POST", "/files?path=/www/cgi-bin/echo", b"#!/bin/sh\necho A: b; echo; cat")
    inside.run("chmod +x /www/cgi-bin/echo; httpd -p 81 -h /www")
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT_S)
    assert fetch("GET", "/large") == (200, str(len(data)), data)
    wait_until(lambda: len(parsers()) == 1)
    (parser,) = parsers()
    assert status_of(parser)["Seccomp"] == ["2"]
    assert fetch("HEAD", "/large") == (200, str(len(data)), b"")
    assert fetch("POST", "/cgi-bin/echo", data[:20_000]) == (200, None, data[:20_000])
    assert parsers() == [parser]
    os.kill(int(parser), signal.SIGKILL)
    assert fetch("GET", "/large")[0] == 500
    assert fetch("GET", "/large")[2] == data
    connection.close()
    wait_until(lambda: not Path(f"/proc/{parser}").exists())


def test_a_connect_never_shortens_a_timeout_and_adds_none(product, server, inside):
    def left_s_after(route, body=None):
        assert server.call("POST", f"{path}/{route}", body).status < 300
        timeout = server.call("GET", path).json["vmm"]["timeout"]
        return timeout and timeout["leftMs"] // 1000

    path = f"/sandboxes/{inside.name}"
    product.do("update", inside.name, "--ttl", "none")
    assert left_s_after("connect", {"timeout": 300}) is None
    assert left_s_after("pause") is left_s_after("connect", {"timeout": 300}) is None
    product.do("update", inside.name, "--ttl", "10h")
    saved = left_s_after("pause")
    assert 35000 < left_s_after("connect", {"timeout": 300}) <= saved <= 36000
    assert left_s_after("connect", {"timeout": 50000}) > 49000


def test_only_the_snapshots_that_the_server_made_are_listed_and_removed(product, server, inside):
    order = {"name": "its", "memory": False}
    assert server.call("POST", f"/sandboxes/{inside.name}/snapshots", order).status == 201
    product.do("snapshot", "create", inside.name, "mine", "--disk-only")
    assert [one["snapshotID"] for one in server.call("GET", "/snapshots").json] == ["its"]
    server.call("DELETE", "/templates/mine").refuses(403, "vmm snapshot rm")
    assert server.call("DELETE", "/templates/its").status == 204
    assert product.do("snapshot", "ls", "-q") == "mine\n"


def test_a_restart_loses_no_sandbox_token_or_command(product, server, inside):
    again = Inside(
        server,
        server.call(
            "POST", "/sandboxes", {"templateID": "base", "autoPause": True}, Idempotency_Key="once"
        ).json,
    )
    assert server.call("POST", "/sandboxes", {"autoPause": True, "templateID": "base"},
                       Idempotency_Key="once").json == again.grant
    server.call("POST", "/sandboxes", {"templateID": "base"},
                Idempotency_Key="once").refuses(422, "different request")
    with inside.begin_stream("process.Process/Start", {**start("cat"), "stdin": True}):
        server.call("POST", f"/sandboxes/{again.name}/timeout", {"timeout": 3})
        server.process.kill()
        finish(server.process)
    after = serve(product)
    inside = Inside(after, inside.grant)
    (process,) = inside.ask("process.Process/List", {}).json["processes"]
    inside.ask("process.Process/SendInput", {"process": process, "input": {"stdin": "aGk="}})
    inside.ask("process.Process/CloseStdin", {"process": process})
    messages = inside.stream("process.Process/Connect", {"process": process}).messages
    assert messages[1] == {"event": {"data": {"stdout": "aGk="}}}
    wait_until(lambda: product.states()[again.name] == "sleeping")

    product.do("rm", inside.name)
    product.do("fork", again.name, inside.name)
    inside.call("GET", "/health").refuses(502, "killed")


# systemd as PID 1 of namespaces of its own, with no other unit than ours.
MACHINE = """
    for place in /run /var/lib /sys/fs/cgroup; do mount -t tmpfs none $place; done
    mkdir upper scratch; mount -t overlay none -o lowerdir=/etc,upperdir=upper,workdir=scratch /etc
    mount -t cgroup2 none /sys/fs/cgroup; mkdir -p /etc/vmm; cp serve.yaml /etc/vmm
    systemd-sysusers "$0"; groupadd -f kvm
    mknod -m 660 kvm c 10 232; chgrp kvm kvm; mount --bind kvm /dev/kvm
    mount -o remount,bind,dev /dev/kvm
    exec env container=test SYSTEMD_UNIT_PATH=$PWD/units /lib/systemd/systemd \\
        --unit=vmm-serve.service --log-target=null --default-standard-output=null"""


@pytest.mark.slow
@in_the_lab
def test_a_restart_of_the_shipped_unit_loses_no_sandbox(vmm):
    def systemctl(*words):
        return host("nsenter", "-at", str(init), "systemctl", *words, "vmm-serve")

    def is_up():
        return subprocess.run(["curl", "-s", f"{server.url}/health"]).returncode == 0

    Path("units").mkdir()
    for name in "sysinit", "basic":
        Path(f"units/{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    unit = (TOP / "deploy/package/vmm-serve.service.in").read_text()
    Path("units/vmm-serve.service").write_text(unit.replace("@bindir@", str(vmm.home)))
    Path("serve.yaml").write_text(f"rootfs: {vmm.root}\nmemory: 96M\njail: strict\n")
    cgroup, server = Path(f"/sys/fs/cgroup/unit-{os.getpid()}"), Client(3000)
    cgroup.mkdir()
    machine = subprocess.Popen(["sh", "-ec", f'echo 0 >{cgroup}/cgroup.procs; exec "$@"', "-",
                                "unshare", "-Cmpf", "--mount-proc", "--kill-child", "sh", "-ec",
                                MACHINE, TOP / "deploy/package/vmm.sysusers"])
    vmm.started.append(machine)
    wait_until(lambda: machine.poll() is not None or is_up())
    (init,) = children(machine.pid)
    key = Path(f"/proc/{init}/root/var/lib/vmm/serve.key").read_text().strip()
    inside = Inside(server, server.call("POST", "/sandboxes", {"templateID": "base"}, key).json)
    assert inside.run("echo in memory >/dev/shm/note") == (0, "")
    before = systemctl("show", "-p", "MainPID")
    systemctl("restart")
    wait_until(is_up)
    assert systemctl("show", "-p", "MainPID") != before
    assert inside.run("cat /dev/shm/note") == (0, "in memory\n")


def test_the_ceiling_holds_whatever_a_sandbox_asks_for_and_can_be_lowered(vmm, world):
    def begin(*rules):
        process = vmm.begin("serve", "--rootfs", vmm.root, *SMALL, *rules,
                            **world.options(E2B_API_KEY=KEY))
        read_until(process.stderr, b"\n")
        return process

    def reached():
        return box.shell("""for to in web.test api.test web.test:8080 inner.test 203.0.113.20; do
            wget -qO /dev/null http://$to/hello 2>/dev/null && echo $to; done; true""").split()

    process = begin("--allow", "*.test", "--allow", "203.0.113.20:443", "--deny", "api.test")
    order = {"templateID": "base", "timeout": 3000, "network": {
        "allowOut": ["*.test", "128.0.0.0/1:*", "public"], "denyOut": ["none"]}}
    made = world.run("curl", "-sH", f"X-API-Key: {KEY}", "--json", json.dumps(order),
                     "http://127.0.0.1:3000/sandboxes")
    box = Sandbox(vmm, json.loads(made.stdout)["sandboxID"])
    assert reached() == ["web.test"]
    process.terminate()
    finish(process)
    begin()
    assert reached() == []


def test_a_killed_mcp_server_leaves_no_sandbox_and_no_checkpoint(vmm):
    process = vmm.begin("mcp", "--rootfs", vmm.root, *SMALL, start_new_session=True)
    process.stdin.write(b'{"id": 1, "method": "tools/call", "params": {"name": "checkpoint"}}\n')
    assert b"Saved" in read_until(process.stdout, b"\n")
    assert len(vmm.ask("snapshot", "ls")) == 2
    os.killpg(process.pid, 9)
    wait_until(lambda: not list(vmm.state.glob("s*/*")))
