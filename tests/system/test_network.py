"""virtio-net on a TAP, in a network namespace of the test's own."""

import hashlib
import random
import re
from pathlib import Path

import pytest
from harness import assert_refused, unshared

TAP = "ip tuntap add tap0 mode tap user $(id -u); ip link set tap0 up"
ROUTER = f"{TAP}; ip address add 192.0.2.1/24 dev tap0; ip address add 198.51.100.1/32 dev tap0"
OPTIONS = "--tap tap0 --ip 192.0.2.2/24 --gateway 192.0.2.1".split()


@pytest.mark.parametrize("engine", ["io_uring", "fallback"])
def test_tcp_crosses_the_gateway_both_ways_in_large_frames(vmm, engine):
    data = random.Random(5).randbytes(4 << 20)
    Path("data").write_bytes(data)
    under = unshared("-n", f"""{ROUTER}; busybox httpd -f -h . -p 8080 >/dev/null 2>&1 & server=$!
        busybox nc -l -p 8081 -e dd of=copy 2>/dev/null & sink=$!
        until [ $(ss -Htl | wc -l) = 2 ]; do sleep 0.1; done
        "$@" || kill $sink; kill $server; wait $sink; exit""")
    under += [vmm.helper("deny"), "io_uring_setup"] if engine == "fallback" else []
    result = vmm.run(*OPTIONS, "--", "sh", "-ec", """
        wget -qO /tmp/data http://198.51.100.1:8080/data; sha256sum </tmp/data
        nc 198.51.100.1 8081 </tmp/data
        cd /sys/class/net/eth0; cat device/features; cd statistics
        echo $(($(cat rx_bytes) / $(cat rx_packets))) $(($(cat tx_bytes) / $(cat tx_packets)))
        """, under=under)
    digest, _, features, received, sent = result.stdout.decode().split()
    assert digest == hashlib.sha256(data).hexdigest() and Path("copy").read_bytes() == data
    # Checksums and TSO each way, and mergeable buffers.
    assert {features[bit] for bit in (0, 1, 7, 8, 11, 12, 15)} == {"1"}
    assert min(int(received), int(sent)) > 1514
    assert (b"without io_uring" in result.stderr) == (engine == "fallback")


def test_a_tap_serves_one_run_at_a_time_and_is_free_straight_after(vmm):
    under = unshared("-n", f"""{ROUTER}; mkfifo in out
        "$@" <in >out & exec 3>in; read ready <out; "$@" || echo status $?
        exec 3>&-; wait $!""")
    result = vmm.run(*OPTIONS, "-i", "--", "sh", "-c",
                     "ping -c1 -W60 192.0.2.1 >/dev/null && echo ready; cat", under=under)
    assert (result.returncode, result.stdout) == (0, b"status 125\nready\n")
    assert re.fullmatch(b"vmm: the TAP tap0 is in use.*\n", result.stderr)


def test_an_interface_that_is_no_tap_is_refused(vmm):
    assert_refused(vmm.run("--tap", "lo", under=unshared("-n", "true")), "lo is not a TAP")
