"""The gateway's TCP against Linux's, on a link that loses, delays and doubles segments."""

import pytest
from harness import finish, read_until, wait_until
from processes import status_of
from stand_in import PREAMBLE, TUN_F_CSUM, TUN_F_TSO4, StandIn

FAULTS = {"lost": 2, "late": 5, "doubled": 2}

# The reply is read only once the sender is stuck, so that every window on the way has closed.
ECHO = """
def check_echo(stream, size):
    data, sent = os.urandom(size), [0]
    def send():
        while sent[0] < size:
            sent[0] += stream.send(data[sent[0]:sent[0] + 100_000])
        stream.shutdown(socket.SHUT_WR)
    threading.Thread(target=send).start()
    before = -1
    while before != (before := sent[0]):
        time.sleep(0.1)
    assert drain(stream) == data
"""
SERVE = """
    server = socket.create_server(("", 5000))
    print("ready")
    while True:
        with server.accept()[0] as stream:
            while part := stream.recv(1 << 20):
                stream.sendall(part)"""


@pytest.fixture
def guest(vmm, world):
    return lambda *words, **variables: StandIn(vmm, world, *words, **variables)


def assert_has_suffered(box):
    counters = box.counters()
    assert counters["RetransSegs"] and counters["TCPOFOQueue"] and not counters["InCsumErrors"]
    box.end()
    assert box.events("dropped", "violation", "network-closed") == []


@pytest.mark.parametrize("seed, mtu, server", [
    (1, 32768, "web.test"), (2, 1500, "six.test"), (3, 9000, "web.test")])
def test_a_stream_arrives_whole_each_way_over_a_bad_link(guest, seed, mtu, server):
    box = guest("--allow", f"{server}:7")
    box.shell(f"ip link set eth0 mtu {mtu}")
    box.set_link(seed=seed, **FAULTS)
    box.python(f"{ECHO}\ncheck_echo(connect({server!r}, 7), 12 << 20)")
    assert_has_suffered(box)


def test_short_exchanges_survive_the_loss_of_any_of_their_segments(guest):
    box = guest("--allow", "203.0.113.10:7,10")
    box.set_link(seed=4, lost=10, late=10, doubled=10)
    assert box.python("""
        from concurrent.futures import ThreadPoolExecutor
        def call(port):
            stream = connect("203.0.113.10", port)
            stream.send(b"part")
            stream.shutdown(socket.SHUT_WR)
            return port, drain(stream).decode()
        print(sorted(set(ThreadPoolExecutor(60).map(call, [7, 10] * 30))))
        """) == "[(7, 'part'), (10, 'part(reset)')]\n"
    assert box.counters()["TCPSynRetrans"] and len(box.flows(60)) == 60


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_published_port_works_over_a_bad_link(guest, world, address):
    box = guest("-p", "4000:5000", "-p", "[::1]:4000:5000")
    box.set_link(seed=5, **FAULTS)
    read_until(box.start_python(SERVE).stdout, b"ready\n")
    result = world.run("python3", "-c",
                       f"{PREAMBLE}{ECHO}\ncheck_echo(connect({address!r}, 4000), 12 << 20)")
    assert (result.returncode, result.stderr) == (0, b"")
    assert_has_suffered(box)


def test_a_private_network_works_over_two_bad_links(guest):
    client, server = (guest("--network", "one", name=name) for name in ("client", "server"))
    client.set_link(seed=6, **FAULTS)
    server.set_link(seed=7, **FAULTS)
    read_until(server.start_python(SERVE).stdout, b"ready\n")
    client.python(f"{ECHO}\ncheck_echo(connect('server', 5000), 12 << 20)")
    assert_has_suffered(client)
    assert_has_suffered(server)


def test_windows_close_and_open_in_both_directions(guest):
    box = guest("--allow", "web.test:7")
    client = box.start_python("""
        stream, data = connect("web.test", 7), os.urandom(40 << 20)
        threading.Thread(
            target=lambda: (stream.sendall(data), stream.shutdown(socket.SHUT_WR))).start()
        input()
        print(drain(stream) == data)""")
    # The guest probes our window, and answers our probes of its own.
    wait_until(lambda: (seen := box.counters())["TCPWinProbe"] and seen["TCPToZeroWindowAdv"])
    assert finish(client, b"\n").stdout == b"True\n"


@pytest.mark.parametrize("offloads, scaling", [
    (TUN_F_CSUM | TUN_F_TSO4, 1), (TUN_F_CSUM, 1), (0, 1), (0, 0)])
def test_the_guest_gets_the_offloads_and_the_scaling_that_it_has_agreed_to(
        guest, offloads, scaling):
    box = guest("--allow", "web.test:7")
    box.shell(f"ip link set eth0 mtu 1500; echo {scaling} >/proc/sys/net/ipv4/tcp_window_scaling")
    box.set_link(offloads)
    largest, scales = map(int, box.python(ECHO + """
card, sizes = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x800)), []
stream = connect("web.test", 7)
check_echo(stream, 4 << 20)
while select.select([card], [], [], 0)[0]:
    sizes.append(len(card.recv(1 << 17)))
print(max(sizes), stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[6] % 16)""").split())
    assert (largest > 1514, bool(scales)) == (bool(offloads & TUN_F_TSO4), bool(scaling))
    assert not box.counters()["InCsumErrors"]


def test_a_guest_that_only_sends_learns_that_its_flow_was_cut(guest):
    box = guest("--allow", "web.test:7")
    client = box.start_python("""
        stream = connect("web.test", 7)
        try:
            while True:
                stream.sendall(bytes(1 << 20))
        except ConnectionResetError:
            print("reset")""")
    wait_until(lambda: box.counters()["TCPToZeroWindowAdv"])
    box.update("--allow", "none")
    assert finish(client).stdout == b"reset\n"


def test_flows_that_are_never_read_cost_the_stack_half_a_mebibyte_each(guest):
    box, count = guest("--allow", "203.0.113.10:7"), 24
    box.python(f"""
        streams = [connect("203.0.113.10", 7) for _ in range({count})]
        while writable := select.select([], streams, [], 1)[1]:
            for stream in writable:
                stream.send(bytes(1 << 20), socket.MSG_DONTWAIT)""")
    assert 256 * count < int(status_of(box.helper("vmm-stack"))["VmHWM"][0]) < 512 * count + 4096
