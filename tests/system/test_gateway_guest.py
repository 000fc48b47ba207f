"""The gateway with real guests. What needs none is in tests/host, which is far quicker."""

import hashlib
import json
import os
import random
import shlex
from pathlib import Path

import pytest
from harness import BUILD, Sandbox, assert_refused, finish, host, in_the_lab, read_until
from processes import child_named, children
from serving import KEY

import vmm as package

VALUE = "tok-4f9c2e71b8d3a6e05"


def test_a_failed_run_says_what_was_refused_and_how_to_allow_it(vmm, world):
    result = vmm.run("--allow", "*.test", "--read-only", "--", "sh", "-c", """
        wget -qO- http://web.test/hello
        for url in web.test:8080 inner.test 203.0.113.20 host.vmm.internal:3000 example.invalid; do
            wget -qO- http://$url/ 2>/dev/null
        done""", **world.options())
    assert (result.returncode, result.stdout) == (1, b"hello\n")
    advice = [line.partition("; add ")[2] for line in result.stderr.decode().splitlines()]
    assert advice == [f"--allow {rule}" for rule in (
        "web.test:8080", "127.0.0.1:80", "203.0.113.20:80", "127.0.0.1:3000", "example.invalid")]
    assert vmm.leftovers() == []


def test_each_hint_for_a_sandbox_that_stays_works_as_it_is_printed(vmm, world):
    options = world.token(VALUE)
    box = vmm.create("box", "--allow", "web.test", "--secret", "TOKEN@inner.test:8080",
                     "--secret", "TOKEN@*.wild.test", **options)

    def follow(result):
        hints = [line.partition("run: vmm ")[2] for line in result.stderr.decode().splitlines()]
        for hint in filter(None, hints):
            vmm.do(*shlex.split(hint), **options)
        return len(hints)

    fetch = "for host in inner.test:8080 other.test; do wget -qO- http://$host/hello; done 2>&1"
    assert follow(box.run(fetch)) == 2
    rules = ["web.test", "inner.test:8080", "*.wild.test:443", "127.0.0.1:8080", "other.test"]
    assert box.ask("inspect")["config"]["allow"] == rules
    result = box.run(fetch)
    assert result.stdout == b"hello\n" * 2
    assert_refused(result, "the secret TOKEN was not sent to inner.test:8080", status=0)

    # As rules, these names would open the internet and close the network.
    result = box.run("for name in public none; do wget -q http://$name/; done 2>&1")
    assert result.stderr.decode().splitlines() == [
        f"vmm: warning: refused {name}: no rule allows it" for name in ("public", "none")]

    vmm.do("fork", "box", "child", "--allow", "api.test", **options)
    assert Sandbox(vmm, "child").ask("inspect")["config"]["allow"] == ["api.test", *rules[1:3]]
    vmm.do("stop", "box")
    assert follow(vmm.attempt("start", "box", **world.options())) == 1
    assert box.ask("inspect")["config"]["secrets"] == ["TOKEN@inner.test:8080", "TOKEN@*.wild.test"]


def test_the_server_and_python_keep_the_rule_of_a_secret_until_they_close_the_network(
        vmm, world, monkeypatch):
    server = vmm.begin("serve", "--rootfs", vmm.root, "--memory", "96M", "--allow", "*.test",
                       **world.options(E2B_API_KEY=KEY))
    read_until(server.stderr, b"\n")

    def call(method, path, **body):
        return world.run("curl", "-sfX", method, "-H", f"X-API-Key: {KEY}", "--json",
                         json.dumps(body), f"http://127.0.0.1:3000/sandboxes{path}").stdout

    def rules():
        return Sandbox(vmm, name).ask("inspect")["config"]["allow"]

    name = json.loads(call("POST", "", templateID="base", timeout=3000))["sandboxID"]
    vmm.do("update", name, "--secret", "TOKEN@api.test", **world.token(VALUE))
    call("PUT", f"/{name}/network", allowOut=["web.test:80"])
    assert rules() == ["web.test:80", "api.test:443"]
    call("PUT", f"/{name}/network", allow_internet_access=False)
    assert rules() == ["none"]

    vmm.do("update", name, "--secret", "TOKEN@api.test", **world.token(VALUE))
    monkeypatch.setenv("VMM_HOME", str(vmm.state))
    monkeypatch.setenv("VMM_LIBRARY", str(vmm.home / "libvmm.so.0"))
    sandbox = package.Sandbox.open(name)
    sandbox.set_network(["other.test"])
    assert rules() == ["other.test", "api.test:443"]
    sandbox.set_network([])
    assert rules() == ["none"]


@in_the_lab
def test_the_gateway_needs_no_root(vmm, world):
    vmm.state.mkdir()
    os.chown(vmm.state, 1234, 1234)
    options = world.options(TOKEN=VALUE)
    options["under"] = [*options["under"], "unshare", "--mount", "sh", "-ec", """
        mknod -m 666 kvm c 10 232; mount --bind kvm /dev/kvm; mount -o remount,bind,dev /dev/kvm
        exec setpriv --reuid=1234 --regid=1234 --clear-groups "$@" """, "-"]
    assert vmm.shell("wget -qO- http://web.test/hello", "--allow", "web.test", "--jail", "strict",
                     "--secret", "TOKEN@api.test", "-p", "4000", **options) == "hello\n"


def test_a_closed_sandbox_is_opened_to_install_and_closed_again(vmm, world):
    box = vmm.create("box", **world.options())
    data = random.Random(5).randbytes(4 << 20)
    (world.files / "data").write_bytes(data)
    digest = hashlib.sha256(data).hexdigest()
    assert box.run("false").stderr == b""
    assert box.events("no-network") == []
    assert_refused(box.run("wget -q http://web.test/ 2>/dev/null"),
                   "has no network; run: vmm update box --allow +HOST", status=1)
    assert box.shell("wget -q http://203.0.113.10/ 2>/dev/null || true") == ""
    assert [event["source"] for event in box.events("no-network")] == ["guest"] * 2
    vmm.do("update", "box", "--allow", "web.test:80,7", "-p", "4000:80", **world.options())
    assert len(children(box.ask("inspect")["supervisor_pid"])) == 2, "the monitor and the session"
    assert box.shell("""
        wget -qO /tmp/data http://web.test/data; sha256sum </tmp/data
        nc web.test 7 </tmp/data | sha256sum; httpd -h /tmp""").split() == [digest, "-"] * 2
    assert world.run("curl", "-s", "http://127.0.0.1:4000/data").stdout == data
    vmm.do("update", "box", "--allow", "none")
    assert_refused(box.run("wget -q http://web.test/ 2>/dev/null"), "refused web.test", status=1)
    assert box.shell("wget -q http://web.test/ 2>/dev/null || true") == ""

    os.kill(child_named(box.ask("inspect")["supervisor_pid"], "vmm-stack"), 9)
    assert_refused(box.run("until grep -q 0 /sys/class/net/eth0/carrier; do sleep 1; done; false"),
                   "network is closed", "vmm-stack has died", status=1)


def test_a_published_port_reaches_a_server_that_listens_only_on_loopback(vmm, world):
    def curl(*words):
        result = world.run("curl", "-s", *words)
        return result.returncode or result.stdout

    box = vmm.create("box", "--network", "one", **world.options())
    assert box.shell("netstat -ltn | grep -c LISTEN || true") == "0\n"
    vmm.do("update", "box", *(f"-p400{n}:8{n}" for n in range(4)), **world.options())
    box.shell("""head -c 3000000 /dev/urandom >/tmp/data; echo hello >/tmp/hello; mkdir /tmp/cgi-bin
        printf '#!/bin/sh\\necho; sha256sum' >/tmp/cgi-bin/sum; chmod +x /tmp/cgi-bin/sum
        httpd -h /tmp -p 127.0.0.1:80; httpd -h /tmp -p [::1]:81; httpd -h /tmp -p 198.18.0.2:82""")
    digest = box.shell("sha256sum </tmp/data").split()[0]
    for port in 4000, 4001, 4002:
        data = curl(f"http://127.0.0.1:{port}/data")
        assert hashlib.sha256(data).hexdigest() == digest
    assert curl("-Z", "--parallel-immediate", "http://127.0.0.1:4000/hello?[1-8]") == b"hello\n" * 8
    assert curl("http://127.0.0.1:4003/") in (52, 56)  # an end or a reset, with no answer
    # This client ends its half before the answer comes.
    upload = b"POST /cgi-bin/sum HTTP/1.0\r\nContent-Length: 3000000\r\n\r\n" + data
    assert digest in world.run("busybox", "nc", "127.0.0.1", "4001", input=upload).stdout.decode()
    # The other sandboxes of its network do not get there.
    assert vmm.shell(r"""wget -qO- http://box:82/hello
        printf '\0PGET /hello HTTP/1.0\r\n\r\n' | nc box 4 2>/dev/null || true""",
                     "--network", "one", **world.options()) == "hello\n"


def test_a_build_reaches_what_it_is_allowed_and_keeps_nothing_of_the_gateway(vmm, world):
    vmm.do("image", "import", vmm.root, "base")
    Path("made.yaml").write_text("base: base\ncommands: [wget -qO /got http://web.test/hello]\n")
    vmm.do("image", "build", "made.yaml", "made", "--allow", "web.test", "-q", **world.options())
    assert vmm.do("--image", "made", "--", "cat", "/got", "/etc/resolv.conf") == "hello\n"


@pytest.fixture
def served(world):
    """A Git repository and a package repository, as static files."""
    host("sh", "-ec", """
        git init -q source; echo text >source/file; git -C source add file
        git -C source -c user.name=a -c user.email=a@a.test commit -qm first
        git clone -q --bare source git; git -C git update-server-info
        mkdir -p apt package/DEBIAN package/opt; echo installed >package/opt/proof
        printf '%s\\n' 'Package: proof' 'Version: 1' 'Architecture: all' \\
            'Maintainer: a <a@a.test>' 'Description: proof' >package/DEBIAN/control
        dpkg-deb -b package apt; cd apt; apt-ftparchive packages . >Packages""", cwd=world.files)


def guest_memory(box):
    pid = box.ask("inspect")["monitor_pid"]
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            for at in range(start, end, 1 << 24) if end - start >= 256 << 20 else ():
                yield os.pread(memory.fileno(), min(end - at, (1 << 24) + 100), at)


@pytest.mark.slow
def test_debians_clients_use_a_secret_with_no_set_up_and_never_have_it(vmm, world, served):
    vmm.do("create", "box", "--rootfs", BUILD / "guest/debian.ext4", "--memory", "256",
           "--secret", "TOKEN@api.test", "--allow", "web.test", **world.token(VALUE))
    box = Sandbox(vmm, "box")
    curl = 'curl -sS -H "Authorization: $TOKEN" https://api.test/echo | grep Auth'
    assert box.shell(curl + """
        git -c "http.extraHeader=Authorization: $TOKEN" clone -q https://api.test/git; cat git/file
        python3 -Sc 'if True:
            import http.client, os
            client = http.client.HTTPSConnection("api.test")
            client.request("GET", "/hello", headers={"Authorization": os.environ["TOKEN"]})
            print(client.getresponse().read().decode(), end="")'
        node -e 'require("https").get("https://api.test/hello",
            {headers: {Authorization: process.env.TOKEN}}, answer => answer.pipe(process.stdout))'
        """).split() == ["Authorization:", "*" * len(VALUE), "text", "hello", "hello"]
    assert world.logins() == {VALUE}
    assert box.shell("""
        rm -f /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] https://api.test/apt ./' >/etc/apt/sources.list
        (apt-get -qq update && apt-get -qq install proof) >/dev/null 2>&1; cat /opt/proof
        curl -sS https://web.test/hello""") == "installed\nhello\n"
    found = [(VALUE.encode() in part, b"TOKEN-placeholder" in part) for part in guest_memory(box)]
    assert [any(column) for column in zip(*found)] == [False, True]
    assert_refused(box.run("true", "-e", "TOKEN", **world.token(VALUE)), "would bring the secret")

    vmm.do("update", "box", "--secret", "TOKEN@api.test", **world.token("the-next-value"))
    world.forget()
    box.shell(curl)
    assert world.logins() == {"the-next-value"}


def test_a_secret_is_taken_from_the_environment_again_at_each_start(vmm, world):
    box = vmm.create("box", "--secret", "TOKEN@api.test", **world.options(TOKEN=VALUE))
    vmm.do("stop", "box")
    assert not any(VALUE.encode() in path.read_bytes() for path in vmm.state.rglob("record"))
    assert_refused(vmm.attempt("start", "box", **world.options()), "TOKEN has no value", status=0)
    vmm.do("stop", "box")
    vmm.do("start", "box", **world.options(TOKEN=VALUE))
    assert box.shell("echo $TOKEN") == "vmm-secret-TOKEN-placeholder\n"
    assert_refused(box.run(f"echo {VALUE}"), "would bring the secret")


@pytest.mark.slow
def test_ssh_scp_and_rsync_work_with_no_network(vmm):
    vmm.do("create", "Box", "--rootfs", BUILD / "guest/debian.ext4", "-e", "GREETING=good day")
    Path("config").write_text(vmm.do("ssh-config"))
    data = random.Random(6).randbytes(1 << 20)
    Path("data").write_bytes(data)
    assert host("sh", "-ec", """
        ssh -F config Box.vmm 'id -un; echo $GREETING; ss -Htuln; exit 7' 2>&1 || echo $?
        scp -F config data Box.vmm:/tmp/; rsync -e 'ssh -F config' Box.vmm:/tmp/data copy
        """, stdin=open(os.devnull)) == "root\ngood day\n7\n"
    assert Path("copy").read_bytes() == data


def test_an_image_with_no_sshd_is_told_so(vmm):
    vmm.create("box")
    assert_refused(finish(vmm.begin("ssh-proxy", "box.vmm")), "has no sshd", status=127)
