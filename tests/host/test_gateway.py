"""Where a guest may go, and what is written down about it."""

import hashlib
import random
import resource

import pytest
from harness import assert_refused, finish, pick, read_until, wait_until
from processes import status_of
from stand_in import StandIn

UNKNOWN_HOST, NO_CONNECTION, BAD_HANDSHAKE = 6, 7, 35  # curl's exit statuses


@pytest.fixture
def guest(vmm, world):
    return lambda *words, **variables: StandIn(vmm, world, *words, **variables)


def test_a_name_that_is_allowed_is_reached_and_each_step_is_logged(guest, world):
    box = guest("--allow", "Web.Test.")
    assert box.helper("vmm-stack") is None and box.helper("vmm-proxy") is None
    assert box.curl("http://web.test/hello") == box.curl("https://WEB.test./hello") == "hello\n"
    first, second = box.flows(2)
    assert pick(first, "name", "address", "port", "protocol", "direction", "verdict", "rule") == (
        "web.test", "203.0.113.10", 80, "tcp", "out", "allowed", "Web.Test.")
    assert 0 < first["sent_bytes"] < first["received_bytes"] < second["received_bytes"]
    assert first["duration_ms"] >= 0 and first["source"] == "host"
    kinds = [event["event"] for event in box.events("lookup", "connect", "flow")]
    assert list(dict.fromkeys(kinds)) == ["lookup", "connect", "flow"]
    assert {note["name"] for note in world.heard("dns")} == {"web.test"}
    box.end()
    assert box.vmm.leftovers() == []


def test_a_name_that_is_not_allowed_reaches_no_resolver(guest, world):
    box = guest("--allow", "*.wild.test", "--allow", "web.test", "--deny", "bad.wild.test")
    for name in "other.test", "wild.test", "notwild.test", "web.test.other.test", "bad.wild.test":
        assert box.curl(f"http://{name}/hello") == UNKNOWN_HOST
    assert world.heard("dns") == [] and box.helper("vmm-resolve") is None
    assert pick(box.events("lookup")[-1], "name", "verdict", "rule") == (
        "bad.wild.test", "refused", "bad.wild.test")
    assert box.curl("https://good.wild.test/hello") == "hello\n"


def test_only_the_ports_of_a_rule_are_open_and_a_name_opens_no_address(guest, world):
    box = guest("--allow", "web.test", "--allow", "api.test:8000-8099", "--allow", "missing.test",
                "--allow", "203.0.113.16/28:8080", "--deny", "api.test:8081")
    for url in ("web.test:8080", "api.test", "api.test:8081", "203.0.113.10", "203.0.113.20",
                "198.19.7.7", "44.128.7.7", "host.vmm.internal"):
        assert box.curl(f"http://{url}/hello") == NO_CONNECTION
    assert [flow["verdict"] for flow in box.flows(8)] == ["refused"] * 8
    assert box.events("connect") == world.heard("web") == []
    assert box.curl("http://missing.test") == UNKNOWN_HOST
    assert box.curl("http://api.test:8082") == NO_CONNECTION
    assert pick(box.flows(9)[-1], "verdict", "reason") == ("allowed", "Connection refused")
    assert box.curl("http://api.test:8080/hello") == "hello\n"
    assert box.curl("http://203.0.113.20:8080/hello") == "hello\n"


@pytest.mark.parametrize("rules", [["public"], ["*.test"], ["*.test", "0.0.0.0/0", "::/0"]])
def test_no_wide_rule_opens_an_internal_address(guest, world, rules):
    box = guest(*[f"--allow={rule}" for rule in rules])
    for name in "inner.test", "wrapped.test", "host.vmm.internal":
        assert box.curl(f"http://{name}/hello") == NO_CONNECTION
    assert box.flows(3)[0]["reason"] == "the address 127.0.0.1 is loopback"
    for name in "mixed.test", "six.test", "halting.test":
        assert box.curl(f"http://{name}/hello") == "hello\n"
    assert [note["address"] for note in world.heard("web")] == [
        "203.0.113.10", "2001:db8::10", "203.0.113.10"]


def test_public_leaves_out_this_host_and_what_is_denied(guest, world):
    box = guest("--allow", "public", "--deny", "203.0.113.20", "--deny", "api.test")
    assert box.curl("http://203.0.113.10/hello") == box.curl("https://web.test/hello") == "hello\n"
    for name in "own.test", "198.51.100.1", "other.test", "203.0.113.20":
        assert box.curl(f"http://{name}/hello") == NO_CONNECTION
    assert box.curl("--resolve", "api.test:443:203.0.113.10", "https://api.test") == BAD_HANDSHAKE
    assert "denied by api.test" in box.curl("-H", "Host: api.test", "http://203.0.113.10")
    assert len(world.heard("web")) == 2


def test_a_rule_that_names_an_internal_address_opens_it(guest):
    box = guest("--allow", "127.0.0.1:8080", "--allow", "inner.test:80,8080")
    assert box.curl("http://host.vmm.internal:8080/hello") == "hello\n"
    assert box.curl("http://inner.test:8080/hello") == "hello\n"
    assert box.curl("http://inner.test/hello") == NO_CONNECTION


def test_a_name_rule_binds_the_server_name_of_tls(guest, world):
    box = guest("--allow", "web.test:443,8443")
    for host in "api.test", "api.test:8443", "192.0.2.9":
        assert box.curl("-k", "--connect-to", "::web.test:", f"https://{host}") == BAD_HANDSHAKE
    assert [flow["reason"] for flow in box.flows(3)] == [
        "its TLS server name was api.test"] * 2 + ["it gave no TLS server name"]
    # One byte of the hello in each record, and the records in three segments.
    assert box.python("""
        for name in "web.test", "api.test":
            out, context = ssl.MemoryBIO(), ssl.create_default_context()
            try:
                context.wrap_bio(ssl.MemoryBIO(), out, False, name).do_handshake()
            except ssl.SSLWantReadError:
                hello = b"".join(b"\\x16\\3\\1\\0\\1" + bytes([byte]) for byte in out.read()[5:])
            stream = connect("web.test", 443)
            for part in hello[:1], hello[1:700], hello[700:]:
                stream.send(part)
                time.sleep(0.02)
            print(stream.recv(1).hex())
        print(exchange(connect("web.test", 443), b"\\x16\\3\\1\\0\\4\\2\\0\\0\\0"))
        """) == "16\n15\nb'(reset)'\n"
    assert box.flows(6)[-1]["reason"] == "its TLS was malformed" and world.heard("web") == []


def test_tls_with_no_server_name_passes_on_a_port_where_any_protocol_does(guest):
    box = guest("--allow", "web.test:8443")
    assert box.curl("-k", "--connect-to", "::web.test:", "https://192.0.2.9:8443/hello") == (
        "hello\n")


GOOD = "GET /hello HTTP/1.1\r\nHost: web.test\r\n"
EVIL = "GET /evil HTTP/1.1\r\nHost: api.test\r\n\r\n"


@pytest.mark.parametrize("port", [80, 8080])
def test_a_name_rule_binds_the_host_of_every_request(guest, world, port):
    box = guest("--allow", f"web.test:{port}")
    tricks = [
        [EVIL], [GOOD + "\r\n" + EVIL], [GOOD + "\r\n", EVIL], ["\r\n" + EVIL], ["GE", EVIL[2:]],
        [EVIL.replace("\r", "")], [EVIL.replace("GET", "get")], [EVIL.replace(" HTTP", "\tHTTP")],
        [GOOD + "Host: api.test\r\n\r\n"], [GOOD + "Host : api.test\r\n\r\n"],
        [GOOD.replace("web.test", "web.test:80@api.test") + "\r\n"],
        [GOOD.replace("/hello", "http://api.test/evil") + "\r\n"],
        ["CONNECT api.test:80 HTTP/1.1\r\nHost: web.test\r\n\r\n"],
        ["GET /evil\r\nHost: api.test\r\n\r\n"],
        ["PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"],
        [GOOD + "Upgrade: websocket\r\nConnection: upgrade\r\n\r\n", EVIL],
        [GOOD + "Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + EVIL],
        [GOOD + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n" + EVIL],
        [GOOD + "Content-Length: 0\r\nContent-Length: 40\r\n\r\n" + EVIL],
    ]
    answers = box.python(f"""
        for parts in {tricks}:
            print(exchange(connect("web.test", {port}), *map(str.encode, parts)))
        """).splitlines()
    assert ["403 Forbidden" in answer for answer in answers] == [True] * len(tricks)
    assert {note["path"] for note in world.heard("web")} == {"/hello"}
    assert {note["headers"]["Host"] for note in world.heard("web")} == {"web.test"}


def test_ordinary_http_passes_however_it_is_sent(guest, world):
    box = guest("--allow", "web.test:80,8080")
    data = random.Random(1).randbytes(3 << 20)
    (world.files / "data").write_bytes(data)
    digest = hashlib.sha256(data).hexdigest()
    assert box.shell("""
        curl -s http://web.test/data -o data; sha256sum <data
        curl -sI http://web.test/data | head -1
        curl -s --data-binary @data http://web.test/; echo
        curl -s -X POST -T - http://web.test/ <data""").split() == [
        digest, "-", "HTTP/1.1", "200", "OK", digest, digest]
    assert box.python(f"""
        last = {GOOD!r}.encode() + b"Connection: close\\r\\n\\r\\n"
        for parts in ([b"GET /hello HTTP/1.0\\n\\n"], [b"GET /he", last[7:20], last[20:]],
                      [{GOOD!r}.encode() + b"\\r\\n" +
                       b"HEAD /data HTTP/1.1\\r\\nHost: web.test\\r\\nX:\\r\\n\\r\\n" + last]):
            print(exchange(connect("web.test", 8080), *parts).count(b"hello\\n"))
        stream = connect("web.test", 80)
        stream.send(b"GET /socket HTTP/1.1\\r\\nHost: web.test\\r\\nUpgrade: websocket\\r\\n"
                    b"\\r\\nping\\n")
        stream.shutdown(socket.SHUT_WR)
        print(drain(stream)[-5:])
        """) == "1\n1\n2\nb'ping\\n'\n"


def test_other_protocols_pass_on_other_ports_whoever_speaks_first(guest):
    box = guest("--allow", "web.test:7,9,17,443")
    assert box.python("""
        for first in b"a word", b"\\0\\1", b"SSH-2.0\\r\\n", b"\\x16 or so", b"get /key\\r\\n":
            stream = connect("web.test", 7)
            stream.send(first + b"!")
            assert stream.recv(100) == first + b"!"
        print(connect("web.test", 17).recv(100))
        print(exchange(connect("web.test", 9), b"?"))
        print(exchange(connect("web.test", 443), b"SSH-2.0\\r\\n"))
        data, stream = os.urandom(20 << 20), connect("web.test", 7)
        threading.Thread(
            target=lambda: (stream.sendall(data), stream.shutdown(socket.SHUT_WR))).start()
        time.sleep(0.5)
        print(drain(stream) == data)
        """) == "b'greetings\\n'\nb'(reset)'\nb'(reset)'\nTrue\n"
    assert pick(box.flows(9)[-1], "sent_bytes", "received_bytes") == (20 << 20, 20 << 20)


def test_what_a_guest_has_sent_arrives_whole_or_is_followed_by_a_reset(guest, world):
    box = guest("--allow", "web.test:21")
    held = box.start_python("""
        whole, broken, open = (connect("web.test", 21) for _ in range(3))
        for stream in whole, broken, open:
            stream.send(b"\\0")
        reset(broken)
        whole.sendall(bytes(7 << 20))
        whole.shutdown(socket.SHUT_WR)
        while whole.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == b"\\4":  # FIN-WAIT-1
            time.sleep(0.01)
        print("ready")
        input()""")
    read_until(held.stdout, b"ready\n")
    box.end()
    wait_until(lambda: len(world.heard("sink")) == 3)
    assert sorted(note["size"] for note in world.heard("sink")) == [-1, -1, 1 + (7 << 20)]


HALF_CLOSE = """
        for host, port in {}:
            stream = connect(host, port)
            stream.send(b"part")
            stream.shutdown(socket.SHUT_WR)
            print(drain(stream).decode())"""


def test_a_servers_reset_after_the_guests_half_close_is_a_reset(guest):
    box = guest("--allow", "203.0.113.10:7,10")
    assert box.python(HALF_CLOSE.format([("203.0.113.10", 7), ("203.0.113.10", 10)])) == (
        "part\npart(reset)\n")


def test_a_guests_reset_after_the_servers_half_close_is_a_reset(guest, world):
    guest("--allow", "203.0.113.10:20").python("""
        for end in reset, socket.socket.close:
            stream = connect("203.0.113.10", 20)
            assert drain(stream) == b""
            stream.send(b"part")
            end(stream)""")
    wait_until(lambda: len(world.heard("sink")) == 2)
    assert sorted(note["size"] for note in world.heard("sink")) == [-1, 4]


def test_a_peers_reset_after_a_half_close_is_a_reset(guest):
    client, server = (guest("--network", "one", name=name) for name in ("client", "server"))
    read_until(server.start_python("""
        listener = socket.create_server(("", 5000))
        print("ready")
        for end in socket.socket.close, reset:
            stream = listener.accept()[0]
            stream.send(drain(stream))
            end(stream)""").stdout, b"ready\n")
    assert client.python(HALF_CLOSE.format([("server", 5000)] * 2)) == "part\npart(reset)\n"


def test_a_slow_reader_gets_all_that_a_server_sent_before_it_closed(guest, world):
    box = guest("--allow", "203.0.113.10")
    (world.files / "data").write_bytes(bytes(500_000) + b"end")
    client = box.start_python("""
        stream = socket.socket()
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        stream.connect(("203.0.113.10", 80))
        stream.send(b"GET /data HTTP/1.0\\r\\n\\r\\n")
        input()
        print(exchange(stream, b"late")[-7:])""")
    wait_until(lambda: world.run("ss", "-Ht", "state", "close-wait", "dport = 80").stdout)
    assert finish(client, b"\n").stdout == b"b'\\x00\\x00\\x00\\x00end'\n"


def test_udp_passes_only_by_a_rule_of_its_own(guest, world):
    box = guest("--allow", "web.test:7", "--allow", "public:*", "--allow", "api.test:7/udp")
    assert box.python("""
        for name in "web.test", "203.0.113.10", "api.test":
            channel = socket.socket(type=socket.SOCK_DGRAM)
            channel.connect((name, 7))
            try:
                for size in 1, 30000:
                    channel.send(b"x" * size)
                    print(len(channel.recv(65536)))
            except ConnectionRefusedError:
                print("refused")
        """).split() == ["refused", "refused", "1", "30000"]
    box.end()
    assert pick(box.flows(3)[-1], "protocol", "sent_bytes", "received_bytes") == (
        "udp", 30001, 30001)
    assert len(world.heard("udp")) == 2


def test_an_update_ends_the_flows_that_it_no_longer_allows(guest):
    box = guest("--allow", "web.test:7", "--allow", "api.test:7")
    client = box.start_python("""
        streams = [connect(name, 7) for name in ("web.test", "api.test")]
        print("ready")
        print(drain(streams[0]))
        streams[1].send(b"on")
        print(streams[1].recv(2))""")
    read_until(client.stdout, b"ready\n")
    box.update("--allow", "api.test:7", "--allow", "other.test")
    assert finish(client).stdout == b"b'(reset)'\nb'on'\n"
    assert box.flows(1)[0]["reason"] == "an update has ended it"
    assert box.curl("http://other.test/hello") == "hello\n"
    assert_refused(box.vmm.attempt("update", "box", "--allow", "a b"), "'a b'")
    box.update("--deny", "other.test")
    assert box.curl("http://other.test/hello") == UNKNOWN_HOST
    box.update("--deny", "none")
    assert box.curl("http://other.test/hello") == "hello\n"
    box.update("--allow", "none")
    assert box.curl("http://other.test/hello") == UNKNOWN_HOST


def test_a_flow_whose_name_was_never_checked_does_not_outlive_a_rule_that_binds_it(guest):
    box = guest("--allow", "public:7")
    client = box.start_python(
        "stream = connect('web.test', 7); print('ready'); print(drain(stream))")
    read_until(client.stdout, b"ready\n")
    box.update("--allow", "web.test:7")
    assert finish(client).stdout == b"b'(reset)'\n"


def test_the_upstream_proxy_is_used_and_the_rules_still_hold(guest, world):
    box = guest("--allow", "*.test", http_proxy="127.0.0.1:3128", NO_PROXY="api.test, .wild.test",
                HTTPS_PROXY="http://me:p%40ss@inner.test:3128/")
    assert box.curl("https://behind.test/hello") == "hello\n"
    assert box.curl("http://web.test/hello") == "by proxy\n"
    assert box.curl("https://api.test/hello") == box.curl("http://a.wild.test/hello") == "hello\n"
    assert box.curl("http://inner.test") == box.curl("http://mixed.test") == NO_CONNECTION
    assert box.curl("--connect-to", "::web.test:", "https://api.test") == BAD_HANDSHAKE
    # The proxy holds back its refusal, which could otherwise reset the flow before it is open.
    assert box.python("""
        stream = connect("other.test", 443)
        exchange(connect("a.wild.test", 80), b"GET /go HTTP/1.0\\r\\n\\r\\n")
        print(drain(stream).decode())""") == "(reset)\n"
    assert [pick(note, "request", "login") for note in world.heard("proxy")] == [
        ("CONNECT behind.test:443", "me:p@ss"), ("GET http://web.test/hello", ""),
        ("CONNECT web.test:443", "me:p@ss"), ("CONNECT other.test:443", "me:p@ss")]
    assert pick(box.flows(9)[-2], "proxy", "reason") == (
        True, "the upstream proxy answered 403 Forbidden")


SERVE = """
    server = socket.create_server(("", 5000))
    print("ready")
    while True:
        stream, (address, _) = server.accept()
        stream.sendall(address.encode() + b" " + drain(stream))
        stream.close()"""
CALL = """if True:
    import socket, sys
    stream = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    stream.send(b"called"); stream.shutdown(socket.SHUT_WR)
    print(stream.makefile().read())"""


def test_a_published_port_is_on_loopback_unless_told_otherwise(guest, vmm, world):
    def call(address, port):
        return world.run("python3", "-c", CALL, address, str(port)).stdout.decode().strip()

    box = guest("-p", "4000:5000", "-p", "[::1]:4001:5000", "-p", "0.0.0.0:4002:5000", "-p", "4003")
    read_until(box.start_python(SERVE).stdout, b"ready\n")
    assert {call("127.0.0.1", 4000), call("::1", 4001), call("198.51.100.1", 4002)} == {
        "198.18.0.1 called"}
    assert call("198.51.100.1", 4000) == call("127.0.0.1", 4003) == ""
    assert pick(box.flows(4)[1], "direction", "address", "port", "rule", "received_bytes") == (
        "in", "::1", 5000, "-p 4001:5000", 6)
    assert_refused(vmm.run("-p", "4000:1", **world.options()), "--publish 4000:1",
                   "in use")
    assert_refused(vmm.attempt("update", "box", "-p", "8080", **world.options()), "in use")
    box.update("-p", "4000:5000", "-p", "4004:5000")
    assert [bool(call("127.0.0.1", port)) for port in (4000, 4002, 4004)] == [True, False, True]
    box.update("-p", "0.0.0.0:4000:5000")
    assert call("198.51.100.1", 4000)
    box.update("-p", "4000:5000")
    assert call("127.0.0.1", 4000) and not call("198.51.100.1", 4000)
    assert box.curl("http://web.test") == UNKNOWN_HOST


def test_the_first_caller_is_not_kept_waiting_for_a_timer(guest, world):
    def first_flow_ms(number):
        box = guest("-p", f"{4100 + number}:5000", name=f"box{number}")
        read_until(box.start_python(SERVE).stdout, b"ready\n")
        assert world.run("python3", "-c", CALL, "127.0.0.1", str(4100 + number)).returncode == 0
        return box.flows(1)[0]["duration_ms"]

    # A SYN is repeated after 200 ms. A busy machine is not slow five times over.
    assert any(first_flow_ms(number) < 200 for number in range(5))


def test_sandboxes_of_one_network_reach_each_other_and_no_others(guest):
    web, store = guest("--network", "one", name="web"), guest("--network", "one", name="Store")
    strangers = guest("--network", "two", name="far"), guest("--allow", "public", name="lone")
    for box in store, *strangers:
        read_until(box.start_python(SERVE).stdout, b"ready\n")
    address, word = web.shell('python3 -c "$@"', CALL, "store", "5000").split()
    assert word == "called" and store.python("print(socket.gethostbyname('web'))") == address + "\n"
    assert pick(store.flows(1)[0], "direction", "name", "rule", "sent_bytes") == (
        "in", "web", "--network", web.flows(1)[0]["received_bytes"])
    assert web.curl("http://store:5001") == NO_CONNECTION
    assert web.curl("http://far:5000") == web.curl("http://lone:5000") == UNKNOWN_HOST
    assert {box.curl("http://store:5000") for box in strangers} == {UNKNOWN_HOST}
    echo = store.start_python("""
        channel = socket.socket(type=socket.SOCK_DGRAM)
        channel.bind(("", 5000))
        print("ready")
        channel.sendto(*channel.recvfrom(100))""")
    read_until(echo.stdout, b"ready\n")
    assert web.python("""
        channel = socket.socket(type=socket.SOCK_DGRAM)
        channel.sendto(b"datagram", ("store", 5000))
        print(channel.recv(100))""") == "b'datagram'\n"
    known = web.python("print(socket.gethostbyname('store'))").strip()
    store.update("--network", "two")
    assert web.curl(f"http://{known}:5000") == NO_CONNECTION


def test_a_thousand_connections_work_at_once_and_the_limit_refuses_more(guest):
    box = guest("--allow", "web.test:7")
    opened = box.python("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
        address, streams = socket.gethostbyname("web.test"), []
        try:
            while True:
                streams.append(connect(address, 7))
        except ConnectionRefusedError:
            print(len(streams))
        for number, stream in enumerate(streams):
            stream.send(b"%d\\n" % number)
        assert all(int(stream.recv(100)) == number for number, stream in enumerate(streams))""")
    assert opened == "1200\n" and len(box.flows(1200)) == 1200
    wait_until(lambda: box.events("dropped"))
    assert pick(box.events("dropped")[0], "what", "count") == ("over the limit", 1)


def test_flows_that_the_server_closes_give_their_places_back(guest):
    box = guest("--allow", "web.test")
    assert box.python("""
        address = socket.gethostbyname("web.test")
        for _ in range(2500):
            with connect(address, 80) as stream:
                stream.send(b"GET /hello HTTP/1.0\\r\\n\\r\\n")
                assert drain(stream).endswith(b"hello\\n")""") == ""
    box.end()
    floods = [event for event in box.events("flood") if event["of"] == "flow"]
    assert len(box.events("flow")) + sum(event["count"] for event in floods) == 2500


FLOOD = """
    channel = socket.socket(type=socket.SOCK_DGRAM)
    channel.connect(("198.18.0.1", 53))
    for number in range(5000):
        channel.send(struct.pack(">6H", 0, 0, 1, 0, 0, 0)
                     + b"\\4%04d\\4test\\0\\0\\1\\0\\1" % number)
        channel.recv(512)"""


def test_a_flood_is_counted_and_hides_nothing_that_is_allowed(guest):
    box = guest("--allow", "web.test")
    box.python(FLOOD)
    assert box.curl("http://web.test/hello") == "hello\n"
    box.end()
    refused = [event for event in box.events("lookup") if event["verdict"] == "refused"]
    assert len(refused) < 3000 and len(box.events("flood")) < 500
    assert len(refused) + sum(event["count"] for event in box.events("flood")) == 5000
    assert box.flows(1)[0]["name"] == "web.test"


def test_a_log_that_is_full_still_ends_with_the_totals(guest):
    box = guest("--allow", "web.test", "--log-size", "10K")
    box.python(FLOOD)
    assert box.curl("http://web.test/hello") == "hello\n"
    box.end()
    (flows,) = [event for event in box.events("flood") if event["of"] == "flow"]
    assert pick(flows, "name", "count") == ("web.test", 1) and flows["received_bytes"] > 0
    assert len(box.events()) < 120


def test_what_cannot_be_logged_is_not_connected_and_ends_the_sandbox(guest, world):
    box = guest("--allow", "203.0.113.10")
    assert box.curl("http://203.0.113.10/hello") == "hello\n"
    box.flows(1)
    client = box.start_python("""
        print("ready")
        input()
        connect("203.0.113.10", 80).send(b"GET /unlogged HTTP/1.0\\r\\n\\r\\n")""")
    read_until(client.stdout, b"ready\n")
    resource.prlimit(box.supervisor, resource.RLIMIT_FSIZE, (1, -1))
    client.stdin.write(b"\n")
    result = finish(box.process)
    assert result.returncode == 125 and b"cannot write the log of box" in result.stderr
    assert [note["path"] for note in world.heard("web")] == ["/hello"]
    assert box.verdict() == "unfinished" and box.vmm.leftovers() == []


def test_malformed_frames_and_queries_are_dropped_and_counted(guest):
    box = guest("--allow", "web.test:7")
    assert box.python("""
        import random
        chance = random.Random(3)
        stream, card = connect("web.test", 7), socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        card.bind(("eth0", 0))
        channel = socket.socket(type=socket.SOCK_DGRAM)
        for number in range(100):
            card.send(bytes(12) + b"\\x08\\x00\\x45" + chance.randbytes(chance.randrange(60)))
            card.send(bytes(12) + b"\\x86\\xdd" + chance.randbytes(60))
            channel.sendto(b"\\xff" * (number + 1), ("198.18.0.1", 53))
            stream.send(b"!", socket.MSG_OOB)
            assert stream.recv(1) == b"!"
        """) == ""
    box.end()
    counts = {}
    for event in box.events("dropped"):
        counts[event["what"]] = counts.get(event["what"], 0) + event["count"]
    assert counts == {"malformed frame": 100, "malformed DNS": 100, "unsupported": 100}


def resident_kib(pid):
    return int(status_of(pid)["VmHWM"][0])


def test_segments_out_of_order_or_a_guest_that_does_not_read_cost_little_memory(guest):
    box = guest("--allow", "web.test:7")
    box.python("""
        def checksum(data):
            return -int.from_bytes(data, "big") % 0xffff

        watch = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        stream = connect("web.test", 7)
        answer = watch.recv(100)
        theirs, ours, acknowledged, sequence = struct.unpack(">HHII", answer[20:32])
        pseudo = answer[16:20] + answer[12:16] + struct.pack(">HH", 6, 22)
        for gap in range(2, 60000, 3):
            head = struct.pack(">HHIIHH", ours, theirs, (sequence + gap) % 2**32,
                               (acknowledged + 1) % 2**32, 0x5010, 65535)
            watch.sendto(head + struct.pack(">HH", checksum(pseudo + head + b"xx"), 0) + b"xx",
                         (stream.getpeername()[0], 0))
            time.sleep(0.001 * (gap % 100 == 0))
        deaf = connect("web.test", 7)
        deaf.settimeout(1)
        try:
            for _ in range(1000):
                deaf.sendall(bytes(1 << 20))
            sys.exit("nothing pushed back")
        except TimeoutError:
            pass""")
    assert resident_kib(box.helper("vmm-stack")) < 16384 > resident_kib(box.helper("vmm-proxy"))
