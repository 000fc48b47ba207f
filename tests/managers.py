"""Podman and containerd, each with all that it keeps in one directory, and a network for them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, TOP, host, wait_until


def write_network(directory, kind, subnet, **more):
    (directory / "cni").mkdir(exist_ok=True)
    addresses = {"type": "host-local", "ranges": [[{"subnet": subnet}]],
                 "routes": [{"dst": "0.0.0.0/0"}], "dataDir": str(directory / "addresses")}
    (directory / "cni/pods.conflist").write_text(
        json.dumps(
            {
                "cniVersion": "0.4.0",
                "name": "pods",
                "plugins": [{"type": kind, "ipam": addresses, **more}],
            }
        )
    )


def podman_command(directory, runtime):
    write_network(directory, "bridge", "10.88.7.0/24", bridge="pods0", isGateway=True, mtu=1400)
    (directory / "containers.conf").write_text(f"""
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        lock_type = "file"
        tmp_dir = "{directory}/tmp"
        [network]
        network_backend = "cni"
        network_config_dir = "{directory}/cni"
        default_network = "pods"
        """)
    return ["env", f"CONTAINERS_CONF={directory}/containers.conf", "podman", "--root",
            f"{directory}/store", "--runroot", f"{directory}/run", "--runtime", str(runtime)]


class Containerd:
    """It has the shipped stanza, with cgroupfs in place of systemd."""

    def __init__(self, directory, runtime, more=""):
        self.directory, self.socket = directory, directory / "containerd.sock"
        (directory / "bin").mkdir()
        for program in "containerd", "containerd-shim-runc-v2", "ctr":
            shutil.copy(BUILD / program, directory / "bin")
        stanza = (TOP / "deploy/containerd.toml").read_text()
        Path(directory, "containerd.toml").write_text(
            stanza.replace("/usr/bin/vmm-oci", str(runtime)).replace(
                "Cgroup = true", "Cgroup = false"
            )
            + more
        )
        self.ctr = [directory / "bin/ctr", "--address", self.socket]

    def start(self):
        directory = self.directory
        self.socket.unlink(missing_ok=True)
        self.process = subprocess.Popen(
            [directory / "bin/containerd", "--config", directory / "containerd.toml", "--address",
             self.socket, "--root", directory / "root", "--state", directory / "state"],
            env={**os.environ, "PATH": f"{directory}/bin:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL, stdout=open(directory / "containerd.log", "a"),
            stderr=subprocess.STDOUT)
        wait_until(lambda: self.socket.exists() or self.process.poll() is not None)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def do(self, *words):
        return host(*self.ctr, *words, stdin=subprocess.DEVNULL)
