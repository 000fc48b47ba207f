"""The gateway, against the user-mode networks of QEMU and microsandbox."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from contenders import Guest, qemu, vmm
from machines import SECONDS, running
from method import MEMORY_MIB, Sample, clear_freed_memory, compare, milliseconds_of, output_of
from sandboxes import MICROSANDBOX, MSB

ADDRESS, PORT, NAME, ROOT = "203.0.113.10", 5201, "bench.test", "traffic.ext4"
RULE = ["--allow", f"{NAME}:{PORT}"]
FIGURES = ["TCP, guest to host (Mbit/s)", "TCP, host to guest (Mbit/s)", "New connections a second"]


def with_rule(words: list[str]) -> list[str]:
    return [words[0], *RULE, *words[1:]]


def through_gateway(arguments: str) -> list[str]:
    """By a name, which costs the gateway more than an address does."""
    lookup = f"$(nslookup -type=a {NAME} | sed -n 's/^Address: //p')"
    return with_rule(vmm(Guest(ROOT, f"traffic {lookup} {arguments}")))


def through_qemu(arguments: str) -> list[str]:
    script = ("ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up; "
              f"ip route add default via 10.0.2.2; traffic {ADDRESS} {arguments}")
    return [*qemu(Guest(ROOT, script)), "-netdev", "user,id=net,ipv6=off",
            "-device", "virtio-net-device,netdev=net"]


def through_microsandbox(arguments: str) -> list[str]:
    MICROSANDBOX.take_root(ROOT)
    return [MSB, "run", "--no-tty", "-q", "--net-rule", f"allow@{ADDRESS}", "-c", "1",
            "-m", f"{MEMORY_MIB}M", f"./{MICROSANDBOX.root}", "--",
            "/bin/traffic", ADDRESS, arguments]


def figures_of(words: list[str], names: list[str]) -> Sample:
    with running(["./traffic", "serve"], b"listening"):
        output = output_of(words)
    figures = re.findall(r"figure ([\d.]+)", output)
    if len(figures) != len(names):
        raise SystemExit(f"bench: {words[0]}'s guest did not finish:\n{output}")
    return dict(zip(names, map(float, figures)))


@contextlib.contextmanager
def served(build: Path) -> Iterator[None]:
    output_of(["cp", str(build / "tests/traffic"), "."])
    output_of(["cp", "--sparse=always", "rootfs.ext4", ROOT])
    output_of(["sh", "-c", f"debugfs -wR 'write traffic bin/traffic' {ROOT} 2>&1"])
    Path("hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n")
    # microsandbox gives a guest no address unless the host has a route out. This leads nowhere.
    output_of(["sh", "-ec", f"""ip link set lo up; ip address replace {ADDRESS}/32 dev lo
        ip route replace default dev lo; mount --bind hosts /etc/hosts"""])
    try:
        yield
    finally:
        output_of(["umount", "/etc/hosts"])


def compare_speed(build: Path, peer: str, rounds: int) -> None:
    theirs = through_qemu if peer == "QEMU" else through_microsandbox
    with served(build):
        compare(lambda: figures_of(through_gateway(str(SECONDS)), FIGURES),
                lambda: figures_of(theirs(str(SECONDS)), FIGURES), rounds)
        if peer == "QEMU":
            names = ["Of 1,000 connections at once, those that answer"]
            compare(lambda: figures_of(through_gateway(""), names),
                    lambda: figures_of(theirs(""), names), 1)


def compare_start(rounds: int) -> None:
    def measure(words: list[str]) -> Sample:
        clear_freed_memory()
        return {"`-- true`, with `--allow` and without (ms)": milliseconds_of(words)}

    words = vmm(Guest("rootfs.ext4"))
    compare(functools.partial(measure, with_rule(words)), functools.partial(measure, words), rounds)
