"""A TAP and the gateway, against those of the peers."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from contenders import (HOST_ADDRESS, LOOKUP, RULE, SERVER_ADDRESS, SERVER_NAME, TAP, VMM, Guest,
                        Machine, Network, Runtime, fill_caches, vmm, vmm_options, with_debian)
from method import (SECONDS, Sample, compare, find_figures, milliseconds_of, output_of, running,
                    settle)

ROOT = "traffic.ext4"
STREAMS = {"guest to host (Mbit/s)": "", "host to guest (Mbit/s)": "-R"}
TRAFFIC = [*(f"TCP, {name}" for name in STREAMS), "New connections a second"]


@contextlib.contextmanager
def tap() -> Iterator[None]:
    output_of(["sh", "-ec", f"""ip tuntap add {TAP} mode tap user {os.getuid()}
        ip address add {HOST_ADDRESS}/24 dev {TAP}; ip link set {TAP} up"""])
    try:
        yield
    finally:
        output_of(["ip", "link", "delete", TAP])


@contextlib.contextmanager
def named_server() -> Iterator[None]:
    Path("hosts").write_text(f"127.0.0.1 localhost\n{SERVER_ADDRESS} {SERVER_NAME}\n")
    # microsandbox gives a guest no address unless the host has a route out. This leads nowhere.
    output_of(["sh", "-ec", f"""ip link set lo up; ip address replace {SERVER_ADDRESS}/32 dev lo
        ip route replace default dev lo; mount --bind hosts /etc/hosts"""])
    try:
        yield
    finally:
        output_of(["umount", "/etc/hosts"])


def iperf_server() -> contextlib.AbstractContextManager[int]:
    return running(["iperf3", "--server", "--forceflush", "--interval", "0"], b"listening")


def with_iperf(network: Network, options: list[str]) -> Guest:
    server = HOST_ADDRESS if network == "tap" else "$SERVER"
    return with_debian([f"iperf3 -c {server} -i 0 {each}" for each in options], network=network)


def compare_iperf(peer: Machine, title: str, network: Network, rounds: int) -> None:
    def measure(machine: Machine) -> Sample:
        with iperf_server():
            output = output_of(machine(guest))
        rates = find_figures(output, r"([\d.]+) Mbits/sec +receiver", len(STREAMS))
        return {f"{title}, {name}": rate for name, rate in zip(STREAMS, rates)}

    guest = with_iperf(network, [f"-t {SECONDS} -O 1 -f m {flag}" for flag in STREAMS.values()])
    compare(lambda: measure(vmm), lambda: measure(peer), rounds)


def compare_tap(peer: Machine, rounds: int) -> None:
    with tap():
        compare_iperf(peer, "TAP", "tap", rounds)


def compare_gateway(peer: Machine, rounds: int) -> None:
    with named_server():
        compare_iperf(peer, "Gateway", "user", rounds)


def measure_traffic(words: list[str], names: list[str]) -> Sample:
    with running(["./traffic", "serve"], b"listening"):
        return dict(zip(names, find_figures(output_of(words), r"figure ([\d.]+)", len(names))))


def make_traffic_root(build: Path) -> None:
    output_of(["cp", str(build / "tests/traffic"), "."])
    output_of(["cp", "--sparse=always", "rootfs.ext4", ROOT])
    output_of(["sh", "-c", f"debugfs -wR 'write traffic bin/traffic' {ROOT} 2>&1"])


def compare_connections(build: Path, peer: Machine, rounds: int) -> None:
    def measure(machine: Machine, seconds: str, names: list[str]) -> Sample:
        guest = Guest(ROOT, f"traffic $SERVER {seconds}", network="user")
        return {names[-1]: measure_traffic(machine(guest), names)[names[-1]]}

    make_traffic_root(build)
    with named_server():
        for seconds, names, count in (str(SECONDS), TRAFFIC, rounds), (
                "", ["Of 1,000 connections at once, those that answer"], 1):
            compare(functools.partial(measure, vmm, seconds, names),
                    functools.partial(measure, peer, seconds, names), count)


def compare_traffic(build: Path, peer: Runtime, rounds: int) -> None:
    def measure(runtime: Runtime, server: str) -> Sample:
        runtime.take_root(ROOT)
        script = f"traffic {server} {SECONDS}"
        return measure_traffic([*runtime.run_with_network, "/bin/sh", "-c", script], TRAFFIC)

    make_traffic_root(build)
    with named_server():
        compare(lambda: measure(VMM, LOOKUP), lambda: measure(peer, SERVER_ADDRESS), rounds)


def compare_start(rounds: int) -> None:
    def measure(*options: str) -> Sample:
        options += tuple(vmm_options(Guest("rootfs.ext4")))
        fill_caches(*options)
        settle()
        return {"`-- true`, with `--allow` and without (ms)":
                milliseconds_of(["./vmm", *options, "--", "true"])}

    compare(lambda: measure(*RULE), measure, rounds)
