"""
A sandbox whose guest is a network namespace, by the helper tap_monitor. The supervisor and the
gateway are the real ones, and so are the guest's TCP and its clients, but nothing boots.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from harness import Sandbox, finish, read_until, wait_until
from processes import child_named, children
from world import entering

TUN_F_CSUM, TUN_F_TSO4 = 1, 2
SETUP = """
    echo 1 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6
    ip link set lo up; ip link set eth0 mtu 32768 up
    ip address add 198.18.0.2/30 dev eth0; ip route add default via 198.18.0.1
    echo nameserver 198.18.0.1 >resolv.conf; mount --bind resolv.conf /etc/resolv.conf"""


class StandIn(Sandbox):
    def __init__(self, vmm, world, *words, name="box", **variables):
        super().__init__(vmm, name)
        self.world = world
        if not Path("libexec").exists():
            vmm.with_rogue("tap_monitor", "vmm-monitor")
            self.replace("vmm-supervisor", "supervisor_without_kvm")
        # A stand-in can save no kernel for the cache.
        self.process = vmm.start("--name", name, "--boot", "full", *words, **world.options(
            VMM_LIBEXEC=os.path.abspath("libexec"), **variables))
        read_until(self.process.stdout, b"ready\n")
        (self.supervisor,) = children(self.process.pid)
        monitor = self.helper("vmm-monitor")
        self.under = entering(monitor, "--net", "--mount")
        self.initramfs = Path(f"/proc/{monitor}/fd/100").read_bytes()
        # As the agent would, but always with the world's authority.
        extra = re.search(rb"\0t(-----BEGIN[^\0]*)", self.initramfs)
        self.bundle = Path(f"{name}.pem").absolute()
        self.bundle.write_bytes(extra[1] if extra else world.authority.read_bytes())
        self.shell(SETUP)

    def start(self, script, *words):
        """The script's "$@" is WORDS."""
        placeholders = re.findall(rb"e(\w+)=(vmm-secret-[^\0]+)", self.initramfs)
        process = subprocess.Popen(
            [*self.under, "sh", "-ec", script, "-", *words],
            env={"PATH": os.environ["PATH"], "SSL_CERT_FILE": self.bundle,
                 "CURL_CA_BUNDLE": self.bundle, **dict(placeholders)},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        self.vmm.started.append(process)
        return process

    def shell(self, script, *words, input=b""):
        result = self.run(script, *words, input=input)
        assert (result.returncode, result.stderr.decode()) == (0, "")
        return result.stdout.decode()

    def start_python(self, code):
        return self.start('exec "$@"', sys.executable, "-uc", PREAMBLE + textwrap.dedent(code))

    def python(self, code):
        result = finish(self.start_python(code))
        assert (result.returncode, result.stderr.decode()) == (0, "")
        return result.stdout.decode()

    def set_link(self, offloads=TUN_F_CSUM | TUN_F_TSO4, seed=0, lost=0, late=0, doubled=0):
        """The last three are percentages of TCP's segments, in each direction."""
        settings = bytes([offloads, seed, lost, late, doubled])
        self.python(f"""
            card = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            card.bind(("eth0", 0))
            card.send(bytes(12) + b"\\x88\\xb6" + {settings})""")

    def counters(self):
        """Those of the guest's TCP, by Linux's names."""
        lines = [line.split() for line in self.shell("cat /proc/net/snmp /proc/net/netstat")
                 .splitlines() if line.startswith("Tcp")]
        return {name: int(value) for names, values in zip(lines[::2], lines[1::2])
                for name, value in zip(names[1:], values[1:])}

    def curl(self, *words):
        """What it gets, or else its exit status."""
        result = self.run('exec curl -s "$@"', *words)
        return result.returncode or result.stdout.decode()

    def update(self, *words):
        self.vmm.do("update", self.name, *words, **self.world.options())

    def helper(self, program):
        return child_named(self.supervisor, program)

    def flows(self, count):
        """Their events, once there are that many."""
        wait_until(lambda: len(self.events("flow")) >= count)
        return sorted(self.events("flow"), key=lambda event: event["flow"])

    def end(self):
        self.vmm.do("rm", self.name)
        return finish(self.process)

    def replace(self, program, helper):
        """Before the gateway has started."""
        shutil.copy(self.vmm.helper(helper), f"libexec/{program}")


PREAMBLE = """
import os, select, socket, ssl, struct, sys, threading, time

def connect(host, port):
    return socket.create_connection((host, port))

def secure(host, port=443):
    return ssl.create_default_context().wrap_socket(connect(host, port), server_hostname=host)

def drain(stream):
    parts = []
    try:
        while part := stream.recv(1 << 20):
            parts.append(part)
    except ConnectionResetError:
        parts.append(b"(reset)")
    return b"".join(parts)

def reset(stream):
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stream.close()

def exchange(stream, *parts):
    '''Sends each part in a segment of its own.'''
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    for part in parts:
        stream.sendall(part)
        time.sleep(0.02)
    return drain(stream)
"""
