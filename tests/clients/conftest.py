"""The clients run here, where they are quick, and the product runs where KVM works."""

import contextlib
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import tunnel
from harness import BUILD, TIMEOUT_S, TOP, host, read_until
from serving import KEY, Client

LAB = TOP / "tools/lab"
HERE = Path(__file__).parent

SETUP = """
    mkdir -p $1/guest; cd $2
    cp -r vmm vmm-oci libexec $1; cp guest/vmlinux $1/guest; cp --sparse=always guest/rootfs.ext4 $1
    VMM_HOME=$1/state $1/vmm image import $1/rootfs.ext4 small:1"""


class Station:
    """A copy of the build there, with the image small:1."""

    def __init__(self):
        self.home = f"/var/tmp/vmm-clients-{secrets.token_hex(4)}"
        self.command = [LAB, "env", f"VMM_HOME={self.home}/state", "VMM_REGISTRY=127.0.0.1:1",
                        f"E2B_API_KEY={KEY}", f"{self.home}/vmm"]
        host(LAB, "sh", "-ec", SETUP, "-", self.home, BUILD, stdin=subprocess.DEVNULL)

    def do(self, *words):
        return host(*self.command, *words, stdin=subprocess.DEVNULL)

    def names(self, *listing):
        return self.do(*listing, "ls", "-q").split()

    def empty(self):
        for listing in (), ("snapshot",):
            if names := self.names(*listing):
                self.do(*listing, "rm", "--force", *names)


@pytest.fixture(scope="session")
def station():
    was_up = subprocess.run([LAB, "--is-up"]).returncode == 0
    host(LAB, "--up", stdin=subprocess.DEVNULL)
    station = Station()
    yield station
    station.empty()
    host(LAB, "rm", "-r", station.home, stdin=subprocess.DEVNULL)
    if not was_up:
        host(LAB, "--down", stdin=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def server(station):
    """Its sandboxes may reach one port of the host, where a second server has /health."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    servers = []

    def serve(*words, at=0):
        servers.append(subprocess.Popen([*station.command, "serve", "--listen", str(at), *words],
                                        stdin=subprocess.DEVNULL, stderr=subprocess.PIPE))
        return int(read_until(servers[-1].stderr, b"\n").rpartition(b":")[2])

    def stop_last():
        process = servers.pop()
        process.terminate()
        assert (process.communicate(timeout=TIMEOUT_S)[1], process.returncode) == (b"", 0)

    @contextlib.contextmanager
    def down():
        stop_last()
        yield
        serve(*options, at=inner)

    outside = serve()
    options = ["--image", "small:1", "--memory", "128M", "--disk-size", "512M", "--domain",
               f"localhost:{port}", "--allow", f"localhost:{outside}", "--max-upload", "8M",
               "--max-sandboxes", "6", "--client-timeout", "2m"]
    inner = serve(*options)
    far = subprocess.Popen([LAB, "/usr/bin/python3", "-B", HERE / "tunnel.py", str(inner)],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    near = tunnel.End(far.stdout, far.stdin)
    tunnel.spawn(near.receive)
    tunnel.spawn(near.accept, listener)
    client = Client(port)
    client.outside_port, client.down = outside, down
    yield client
    listener.close()
    far.stdin.close()
    while servers:
        stop_last()
    assert far.wait(TIMEOUT_S) == 0
    station.empty()


@pytest.fixture
def node(tmp_path):
    """Runs a file of node:test, none of whose tests may fail or be skipped."""
    def run(name, **variables):
        for file in "package.json", name:
            shutil.copy(HERE / file, tmp_path)
        (tmp_path / "node_modules").symlink_to(BUILD / "node_modules")
        given = {key: value if isinstance(value, str) else json.dumps(value, default=str)
                 for key, value in variables.items()}
        result = subprocess.run(["node", "--test-reporter=spec", name], cwd=tmp_path, text=True,
                                env={**os.environ, **given}, timeout=4 * TIMEOUT_S,
                                stdin=subprocess.DEVNULL, capture_output=True)
        print(result.stdout, result.stderr)
        passed = re.search(r"pass (\d+)", result.stdout)
        assert result.returncode == 0
        assert int(passed[1]) == (HERE / name).read_text().count("\ntest(")

    return run
