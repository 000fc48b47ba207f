"""What a secret's value reaches, and what it does not."""

import base64
import hashlib
import os
import random
import re
import signal
import struct
from pathlib import Path

import pytest
from harness import assert_refused, finish, read_until, wait_until
from processes import descriptors_of, memory_of, status_of
from stand_in import StandIn

VALUE = "tok-4f9c2e71/b8+d3a6_e05"
PLACEHOLDER = "vmm-secret-TOKEN-placeholder"
BEARER = f"Authorization: Bearer {PLACEHOLDER}"
STARS = "*" * len(VALUE)


@pytest.fixture
def box(vmm, world):
    return StandIn(vmm, world, "--secret", "TOKEN@api.test", "--secret", "TOKEN2@web.test",
                   "--allow", "other.test", "--allow", "api.test:80,8443", "--allow", "*.wild.test",
                   TOKEN=VALUE, TOKEN2="the-second-value", SSL_CERT_FILE=world.authority)


def logins(world):
    return [note["headers"].get("Authorization") for note in world.heard("web")]


def test_the_value_goes_into_headers_on_verified_tls_to_its_host_and_nowhere_else(box, world):
    assert box.shell("echo $TOKEN") == PLACEHOLDER + "\n"
    assert box.curl("-H", BEARER, "-H", f"X-Key: {PLACEHOLDER},vmm-secret-TOKEN2-placeholder",
                    f"https://api.test/hello/{PLACEHOLDER}") == "hello\n"
    (heard,) = world.heard("web")
    assert heard["headers"]["Authorization"] == f"Bearer {VALUE}"
    assert heard["headers"]["X-Key"] == f"{VALUE},vmm-secret-TOKEN2-placeholder"
    assert heard["path"] == f"/hello/{PLACEHOLDER}" and box.flows(1)[0]["secrets"] == ["TOKEN"]
    world.forget()
    for url in "http://api.test", "https://web.test", "https://other.test":
        assert box.curl("-H", BEARER, f"{url}/hello") == "hello\n"
    assert "Host was other.test" in box.curl("-H", BEARER, "-H", "Host: other.test",
                                             "https://api.test")
    assert box.curl("-k", "-H", BEARER, "https://api.test:8443/hello") == 35
    assert "could not be verified" in box.flows(6)[-1]["reason"]
    assert logins(world) == [f"Bearer {PLACEHOLDER}"] * 3


def test_a_server_with_a_good_certificate_for_another_name_gets_nothing(vmm, world):
    box = StandIn(vmm, world, "--secret", "TOKEN@*.test", TOKEN=VALUE,
                  SSL_CERT_FILE=world.authority)
    assert box.curl("-k", "-H", BEARER, "https://impostor.test/hello") == 35
    assert "hostname mismatch" in box.flows(1)[0]["reason"] and world.heard("web") == []


def test_tls_with_no_server_name_to_a_secrets_host_is_still_opened_and_checked(vmm, world):
    box = StandIn(vmm, world, "--secret", "TOKEN@api.test", "--allow", "api.test:4443,8443",
                  TOKEN=VALUE, SSL_CERT_FILE=world.authority)

    def fetch(port, host):
        return box.curl("-k", "--connect-to", "::api.test:", "-H", BEARER, "-H", f"Host: {host}",
                        f"https://192.0.2.9:{port}/echo")

    assert f"Bearer {STARS}" in fetch(4443, "api.test")
    assert "Host was other.test" in fetch(4443, "other.test")
    assert fetch(443, "api.test") == fetch(8443, "api.test") == 35
    assert logins(world) == [f"Bearer {VALUE}"]


def test_our_certificates_pass_the_strict_checks_that_newer_clients_make(box):
    assert box.python("""
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        stream = context.wrap_socket(connect("api.test", 443), server_hostname="api.test")
        print(stream.getpeercert()["issuer"][0][0][1])""") == "vmm sandbox authority\n"


def test_basic_credentials_get_it_and_a_redirect_does_not(box, world):
    for login in f"me:{PLACEHOLDER}", f"{PLACEHOLDER}:", f"you:{PLACEHOLDER}", "no:secret":
        assert box.curl("-u", login, "--location-trusted", "https://api.test/away") == "hello\n"
        assert [base64.b64decode(text.split()[1]).decode() for text in logins(world)] == [
            login.replace(PLACEHOLDER, VALUE), login]
        world.forget()


def test_basic_credentials_that_are_not_base64_pass_as_they_are(box, world):
    login = "Basic " + base64.b64encode(f"a:{PLACEHOLDER}".encode()).decode() + "-" * 400
    assert box.curl("-H", f"Authorization: {login}", "https://api.test/hello") == "hello\n"
    assert logins(world) == [login]


def test_other_tls_is_not_opened(box):
    assert box.python("""
        for name in "api.test", "other.test":
            print(secure(name).getpeercert()["issuer"][0][0][1])""") == (
        "vmm sandbox authority\nauthority\n")


def test_a_value_that_comes_back_is_masked(box):
    echoed = box.curl("-i", "--compressed", "-H", BEARER, "https://api.test/echo")
    assert echoed.count(f"Bearer {STARS}") == 2 and "Accept-Encoding: identity" in echoed
    for pause_at in 8, 20:
        assert box.curl("-H", BEARER, f"https://api.test/trickle/{pause_at}") == f"Bearer {STARS}"
    assert box.curl("http://api.test/last") == f"Bearer {STARS}"
    assert box.python(f"""
        stream = secure("api.test")
        stream.send(b"GET /fragments HTTP/1.1\\r\\n{BEARER}\\r\\nUpgrade: websocket\\r\\n\\r\\n")
        reader = stream.makefile("rb")
        while reader.readline().strip():
            pass
        flags, size = reader.read(2)
        print(hex(flags), reader.read(size).decode())""") == f"0x81 Bearer {STARS}\n"
    for user in "a", "ab", "abc":
        real = base64.b64encode(f"{user}:{VALUE}".encode()).decode()
        covered = box.curl("-u", f"{user}:{PLACEHOLDER}", "https://api.test/trickle")
        assert len(covered) == len(f"Basic {real}")
        assert covered.count("*") >= len(VALUE) * 4 // 3
    assert "compressed its response" in box.curl("-H", BEARER, "https://api.test/packed")
    assert "cannot be checked" in box.curl("-X", "TRACE", "-H", BEARER, "https://api.test/")


def test_streams_uploads_and_kept_connections_work(box, world):
    reader = box.start('exec curl -sN -H "$1" https://api.test/stream', BEARER)
    read_until(reader.stdout, b"data: first\n\n")
    assert box.curl("https://api.test/go") == "" and finish(reader).stdout == b"second"
    world.forget()
    assert box.curl("-H", BEARER, "https://api.test/hello/[1-3]") == "hello\n" * 3
    assert logins(world) == [f"Bearer {VALUE}"] * 3
    assert len({note["port"] for note in world.heard("web")}) == 1
    data = random.Random(2).randbytes(5 << 20)
    (world.files / "data").write_bytes(data)
    digest = hashlib.sha256(data).hexdigest()
    assert box.shell("""curl -s https://api.test/data -o data; sha256sum <data
        curl -s -X POST -T - https://api.test/ <data""").split() == [digest, "-", digest]
    assert box.python("""
        stream = secure("api.test")
        stream.send(b"GET /socket HTTP/1.1\\r\\nHost: api.test\\r\\nUpgrade: websocket\\r\\n\\r\\n")
        stream.recv(1000)
        stream.send(b"\\x81\\5ping\\n")
        print(stream.recv(1000)[2:])""") == "b'ping\\n'\n"


def test_a_flow_that_goes_without_its_secret_is_logged_with_the_reason(vmm, world):
    box = StandIn(vmm, world, "--secret", "TOKEN@api.test:443", "--secret", "TOKEN@*.wild.test",
                  "--secret", "TOKEN2@web.test", "--allow", "api.test:80,4443", "--allow",
                  "other.test", "--allow", "localhost:3128", "--allow", "203.0.113.10",
                  TOKEN=VALUE, TOKEN2="the-second-value", SSL_CERT_FILE=world.authority)
    proxy, login = ["-x", "host.vmm.internal:3128"], ["-u", f"me:{PLACEHOLDER}"]
    cases = [
        (None, "-H", BEARER, "https://api.test/hello"),
        (None, *login, "https://a.wild.test/hello"),
        (None, "https://other.test/hello"),
        (None, *proxy, "https://behind.test/hello"),
        (None, "http://other.test/hello"),
        ("a proxy of its own", *proxy, "-H", BEARER, "https://api.test/hello"),
        ("plain text", *proxy, "-H", BEARER, "http://other.test/hello"),
        ("plain text", *login, "http://other.test/hello"),
        ("plain HTTP", "http://api.test/hello"),
        ("on another port", "-H", BEARER, "https://api.test:4443/hello"),
        ("by its address", "--resolve", "api.test:443:203.0.113.10", "https://api.test/hello"),
        ("in a URL", f"https://api.test/hello/?key={PLACEHOLDER}"),
        ("in a body", "-H", BEARER, "-d", f"{'x' * 70000}&key={PLACEHOLDER}", "https://api.test/"),
        ("for another host", *login, "https://web.test/hello"),
    ]
    for _, *words in cases:
        assert isinstance(box.curl(*words), str)
    box.python(f"""
        stream = secure("api.test")
        stream.send(b"GET /fragments HTTP/1.1\\r\\n{BEARER}\\r\\nUpgrade: websocket\\r\\n\\r\\n")
        stream.recv(1000)
        for byte in b"{PLACEHOLDER}":
            stream.send(bytes([0, 0x81, 7, 0, 0, 0, byte ^ 7]))
        stream.shutdown(socket.SHUT_WR)
        drain(stream)""")
    reasons = [case[0] for case in cases] + ["in a body"]
    flows, events = box.flows(len(reasons)), box.events("secret-withheld")
    for flow, reason in zip(flows, reasons, strict=True):
        assert [(event["secret"], reason in event["reason"]) for event in events
                if event["flow"] == flow["flow"] and reason] == [("TOKEN", True)] * bool(reason)
    assert len(events) == len(list(filter(None, reasons)))


def test_following_the_hint_for_an_internal_address_keeps_the_rule_of_the_secret(vmm, world):
    box = StandIn(vmm, world, "--secret", "TOKEN@api.test:4443", TOKEN=VALUE,
                  SSL_CERT_FILE=world.authority)
    box.update("--allow", "127.0.0.1:4443")
    assert box.curl("-H", BEARER, "https://api.test:4443/hello") == "hello\n"
    assert logins(world) == [f"Bearer {VALUE}"]
    box.update("--allow", "none")
    assert box.curl("https://api.test:4443/hello") == 6


def test_an_error_page_of_the_upstream_proxy_does_not_give_its_login_away(vmm, world):
    box = StandIn(vmm, world, "--allow", "web.test", http_proxy="http://me:pw@127.0.0.1:3128")
    pages = box.curl("-i", *(f"http://web.test/{path}" for path in ("error", "chunks", "hello")))
    assert "Basic" not in pages and b"Basic".hex() not in pages
    assert re.findall(r"HTTP/1.1 (\d+)", pages) == ["503", "407", "200"]
    assert pages.count("left out this error page") == 2 and "Retry-After: 7" in pages
    assert pages.endswith("by proxy\n") and len(box.flows(1)) == 1


def test_it_works_through_the_upstream_proxy(vmm, world):
    box = StandIn(vmm, world, "--secret", "TOKEN@behind.test", TOKEN=VALUE,
                  NODE_EXTRA_CA_CERTS=world.authority, https_proxy="http://127.0.0.1:3128")
    assert box.curl("-H", BEARER, "https://behind.test/hello") == "hello\n"
    assert logins(world) == [f"Bearer {VALUE}"] and len(world.heard("proxy")) == 1


def test_the_value_is_in_no_file_and_in_no_process_that_has_no_need_of_it(box, vmm):
    assert box.curl("-H", BEARER, "https://api.test/echo").count(STARS) == 1
    secret = VALUE.encode()
    assert secret not in box.initramfs and b"PRIVATE KEY" not in box.initramfs
    assert secret in memory_of(box.helper("vmm-proxy"))
    for program in "vmm-stack", "vmm-resolve", "vmm-monitor", "vmm-session":
        assert secret not in memory_of(box.helper(program))
    for part in "cmdline", "environ":
        assert secret not in Path(f"/proc/{box.supervisor}/{part}").read_bytes()
    assert box.ask("inspect")["config"]["secrets"] == ["TOKEN@api.test", "TOKEN2@web.test"]
    files = [path.read_bytes() for path in vmm.state.rglob("*") if path.is_file()]
    assert len(files) > 2 and not any(secret in data for data in files)


def kind_of(fd):
    is_eventfd = os.readlink(fd) == "anon_inode:[eventfd]"
    return b"eventfd" if is_eventfd else os.getxattr(fd, "system.sockprotoname")[:3]


def test_the_gateway_is_jailed_and_the_stack_has_only_unix_sockets_and_reset_flags(box):
    client = box.start_python("stream = secure('other.test'); print('ready'); input()")
    read_until(client.stdout, b"ready\n")
    for program in "vmm-stack", "vmm-proxy":
        pid = box.helper(program)
        status = status_of(pid)
        assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
        assert int(status["CapEff"][0], 16) == int(status["CapBnd"][0], 16) == 0
        assert os.listdir(f"/proc/{pid}/root") == []
        for kind in "net", "pid", "user", "mnt":
            assert os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(
                f"/proc/{box.supervisor}/ns/{kind}")
        kinds = set(filter(None, descriptors_of(pid, lambda fd: int(fd.name) > 2 and kind_of(fd))))
        assert kinds == {b"UNI", b"eventfd"} | (set() if program == "vmm-stack" else {b"TCP"})


@pytest.mark.parametrize("program", ["vmm-stack", "vmm-proxy"])
def test_if_the_gateway_dies_the_network_closes_with_an_event(box, program):
    assert box.curl("https://api.test/hello") == "hello\n"
    os.kill(box.helper(program), signal.SIGKILL)
    wait_until(lambda: box.events("network-closed") and not box.helper("vmm-proxy"))
    assert box.events("network-closed")[0]["reason"] == f"{program} has died"
    assert box.helper("vmm-stack") is None and box.ask("inspect")["state"] == "running"
    assert box.curl("-m", "1", "https://api.test/hello") in (6, 28)
    box.update("--allow", "none")


def test_a_stack_that_dies_does_not_take_the_record_of_its_flows_with_it(box):
    client = box.start_python(f"""
        stream = secure("api.test")
        stream.send(b"GET /hello HTTP/1.1\\r\\n{BEARER}\\r\\n\\r\\n")
        print("ready" if stream.recv(1) else "")
        input()""")
    read_until(client.stdout, b"ready\n")
    os.kill(box.helper("vmm-stack"), signal.SIGKILL)
    (flow,) = box.flows(1)
    assert flow["secrets"] == ["TOKEN"] and flow["sent_bytes"] > 500


# As in gateway_protocol.h: a stack_event, a stack_command, and the rogue's own two members.
FRAME = struct.Struct("272s 8xIH262x ?1000s")


def lookup(name):
    return struct.pack("I4xIH", 1, 0, 0) + name.encode()


def connection(address, port):
    return struct.pack("I4xIIHB", 2, 0, address, port, 6)


def send_event(box, event, request="", answers=True):
    """Has the rogue stack send an event. Returns the reply's address and code, whether a socket
    came with it, and what came through that."""
    frame = bytes(12) + b"\x88\xb5" + FRAME.pack(event, 0, 0, False, request.encode())
    answer = box.python(f"""
        card = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        card.bind(("eth0", 0x88b5))
        card.send({frame!r})
        print(card.recv(2000)[14:].hex() if {answers} else "")""")
    *reply, text = FRAME.unpack(bytes.fromhex(answer).ljust(FRAME.size, b"\0"))[1:]
    return *reply, text.rstrip(b"\0").decode()


def test_a_stack_that_has_been_taken_over_gets_only_what_the_policy_grants(box, world):
    box.replace("vmm-stack", "rogue_stack")
    request = f"GET /echo HTTP/1.0\r\nHost: api.test\r\n{BEARER}\r\n\r\n"
    for name in "six.test", "a\n.wild.test":
        assert send_event(box, lookup(name))[:2] == (0, 3)
    other, api = (send_event(box, lookup(name))[0] for name in ("other.test", "api.test"))
    for address, port in (0xCB00710A, 80), (0x7F000001, 80), (other, 8080), (api + 1, 80):
        assert not send_event(box, connection(address, port))[2]
    assert "403 Forbidden" in send_event(box, connection(other, 80), request)[3]
    assert PLACEHOLDER in send_event(box, connection(api, 80), request)[3]
    assert logins(world) == [f"Bearer {PLACEHOLDER}"]
    send_event(box, b"\x09", answers=False)
    wait_until(lambda: box.events("network-closed"))
    assert "malformed message" in box.events("network-closed")[0]["reason"]


def test_a_stack_that_tries_to_make_a_socket_is_ended(box):
    box.replace("vmm-stack", "rogue_stack")
    send_event(box, lookup(""), request="socket", answers=False)
    wait_until(lambda: box.events("network-closed"))
    assert "forbidden system call: socket" in box.events("network-closed")[0]["reason"]
    (violation,) = box.events("violation")
    assert violation["process"] == "stack" and "call: socket(" in violation["reason"]


@pytest.mark.parametrize("words, variables, phrases", [
    ("--allow https://web.test/", {}, ["--allow", "is a URL"]),
    ("--deny web.test:0", {}, ["--deny 'web.test:0'", "bad port"]),
    ("--allow web.test/udp", {}, ["needs a port"]),
    ("--allow web.test --tap tap0", {}, ["--tap bypasses"]),
    ("--network a/b", {}, ["network"]),
    ("--network host", {}, ["--network host: a guest cannot share", "--allow localhost:PORT"]),
    ("--network bridge", {}, ["--network bridge", "--allow public"]),
    ("--network default", {}, ["--network default", "--allow public"]),
    ("--network container:db", {}, ["--network container:db", "the same --network NAME"]),
    ("-p 80:http", {}, ["-p '80:http'"]),
    ("-p 53:53/udp", {}, ["only TCP"]),
    ("--secret TOKEN", {}, ["VARIABLE@HOST"]),
    (f"--secret TOKEN={VALUE}@api.test", {}, ["takes no value"]),
    ("--secret TOKEN@203.0.113.10", {}, ["must be a name"]),
    ("--secret UNSET@api.test", {}, ["UNSET has no value"]),
    ("--secret TOKEN@api.test", {"TOKEN": VALUE + "\n"}, ["line break"]),
    ("--secret TOKEN@api.test -e TOKEN", {}, ["would bring the secret TOKEN into the guest"]),
    (f"--secret TOKEN@api.test -- echo a{VALUE}", {}, ["would bring"]),
    ("--allow web.test", {"https_proxy": f"socks5://me:{VALUE}@127.0.0.1"}, ["https_proxy is not"]),
])
def test_a_mistake_is_refused_before_boot_and_shows_no_value(vmm, words, variables, phrases):
    result = vmm.run(*words.split(), "true", env={"TOKEN": VALUE, **variables})
    assert_refused(result, *phrases)
    assert VALUE.encode() not in result.stderr
    assert vmm.leftovers() == list(vmm.state.glob("logs/*")) == []
