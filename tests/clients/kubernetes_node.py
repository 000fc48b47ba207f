"""
kubernetes_node.py STATION API_PORT KUBELET_PORT: containerd, a kubelet and kube-proxy, in the lab
and in a network namespace of their own. The standard streams are a tunnel, and the node ends with
that.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import tunnel
from bundles import write_image
from harness import BUILD, host
from managers import Containerd, write_network

IMAGE, ADDRESS, SERVICES, TOKEN = "localhost/small:1", "10.88.9.1", "10.96.0.0/24", "for-the-tests"


def write_kubeconfig(path, port):
    Path(path).write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "clusters": [{"name": "it", "cluster": {"server": f"https://127.0.0.1:{port}",
                                                "insecure-skip-tls-verify": True}}],
        "users": [{"name": "it", "user": {"token": TOKEN}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}]}))


def start(program, *words):
    shutil.copy(BUILD / "kubernetes/bin" / program, "bin")
    return subprocess.Popen([f"bin/{program}", "--kubeconfig=kubeconfig", *words,
                             "--hostname-override=localhost"], stdin=subprocess.DEVNULL,
                            stdout=open(f"{program}.log", "w"), stderr=subprocess.STDOUT)


def start_containerd(place):
    Path("runtime").write_text(
        f'#!/bin/sh\nVMM_HOME={place}/state exec {place.parent}/vmm-oci --config {place} "$@"'
    )
    os.chmod("runtime", 0o755)
    write_network(place, "ptp", "10.88.10.0/24")
    daemon = Containerd(place, place / "runtime", f"""
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{IMAGE}"
        disable_apparmor = true
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{place}/cni" }}
        """)
    daemon.start()
    daemon.do("-n", "k8s.io", "image", "import", write_image("image.tar", IMAGE, Cmd=["/pause"]))
    return daemon


def main(place, api_port, kubelet_port):
    place.mkdir()
    os.chdir(place)
    Path("pid").write_text(str(os.getpid()))
    host("sh", "-ec", f"""ip link set lo up; ip address add {ADDRESS} dev lo
        ip route add {SERVICES} dev lo src {ADDRESS}
        mount --make-rshared /; modprobe nf_conntrack""")
    end = tunnel.End(sys.stdin.buffer, sys.stdout.buffer)
    tunnel.spawn(end.accept, socket.create_server(("127.0.0.1", api_port)), 1)
    daemon = start_containerd(place)
    write_kubeconfig("kubeconfig", api_port)
    Path("kubelet.json").write_text(
        json.dumps(
            {
                "apiVersion": "kubelet.config.k8s.io/v1beta1",
                "kind": "KubeletConfiguration",
                "containerRuntimeEndpoint": f"unix://{daemon.socket}",
                "cgroupDriver": "cgroupfs",
                "address": "127.0.0.1",
                "port": kubelet_port,
                "resolvConf": "",
                "clusterDNS": ["10.96.0.10"],
                "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
                "authorization": {"mode": "AlwaysAllow"},
                "localStorageCapacityIsolation": False,
                "makeIPTablesUtilChains": False,
                "podLogsDir": f"{place}/logs",
                "evictionHard": {"memory.available": "1Mi"},
            }
        )
    )
    programs = [start("kubelet", "--config=kubelet.json", f"--root-dir={place}/kubelet",
                      "--cert-dir=keys", f"--node-ip={ADDRESS}", "--node-labels=vmm=true"),
                start("kube-proxy", "--conntrack-max-per-core=0", f"--bind-address={ADDRESS}")]
    end.receive(kubelet_port)
    for program in *programs, daemon.process:
        program.kill()
        program.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1], "node"), *map(int, sys.argv[2:]))
