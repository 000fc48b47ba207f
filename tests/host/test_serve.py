"""The server, where it needs no guest."""

import json
import re
import signal
import socket
import ssl
import stat
import time
from pathlib import Path

import pytest
from harness import TOP, assert_refused, finish, host, plant, read_until, wait_until
from processes import status_of
from serving import KEY, Client, Inside, envelope, own_name, plant_own, serve

ROUTES = (TOP / "vmm/frontends/serve/routes.c").read_text()
ABOUT = re.findall(r'\{ "(\w+)", +"(/\S*)", +\w+, +NEED_(\w+)', ROUTES.partition("inside_one")[0])


@pytest.fixture
def server(vmm):
    client = serve(vmm, "--allow", "*.test", "--allow", "10.1.0.0/16:22", "--max-sandboxes", "40")
    yield client
    client.process.terminate()
    result = finish(client.process)
    assert (result.returncode, result.stderr) == (0, b"")


def test_there_is_no_server_without_a_good_key(vmm):
    assert_refused(vmm.attempt("serve", env={}), "needs a key", "--key-file")
    for key in "short", "", "two words of enough length":
        assert_refused(vmm.attempt("serve", env={"E2B_API_KEY": key}), "E2B_API_KEY", "at least 16")
    assert_refused(vmm.attempt("serve", "--key-file", "no/key"), "no/key", "No such file")


@pytest.mark.parametrize("words, phrase", [
    ("--listen example.test:80", "[ADDRESS:]PORT"), ("--listen 70000", "[ADDRESS:]PORT"),
    ("--allow *", "too wide"), ("--tls-cert c", "both"), ("--from gone", "no snapshot gone"),
    ("--tls-cert c --tls-key k", "No such file"), ("--rootfs gone", "cannot read gone"),
    ("--domain a/b", "NAME[:PORT]"), ("--image a --rootfs b", "only one"), ("--tap t", "--tap")])
def test_a_bad_option_is_refused_at_the_start(vmm, words, phrase):
    assert_refused(vmm.attempt("serve", "--listen", "0", *words.split(), env={"E2B_API_KEY": KEY}),
                   phrase)


@pytest.mark.parametrize("encoding", [None, "utf-8-sig"])
def test_a_key_file_is_made_or_read_however_it_was_saved(vmm, encoding):
    if encoding:
        Path("key").write_bytes(f" {KEY}x\r\n".encode(encoding))
    process = vmm.begin("serve", "--listen", "0", "--key-file", "key", env={"E2B_API_KEY": KEY})
    said = read_until(process.stderr, b"127.0.0.1:")
    client = Client(int(read_until(process.stderr, b"\n")))
    key = Path("key").read_text(encoding).strip()
    assert [client.call("GET", "/sandboxes", key=one).status for one in (key, KEY)] == [200, 401]
    assert encoding or (b"new key" in said and stat.S_IMODE(Path("key").stat().st_mode) == 0o600)


def test_every_route_but_the_health_check_needs_the_key(server):
    assert len(ABOUT) > 20
    for method, path, need in ABOUT + [("GET", "/volumes", "KEY"), ("GET", "/other", "KEY")]:
        for key in None, KEY[:-1], KEY + "0", KEY.upper():
            answer = server.call(method, path.replace("*", "box"), key=key)
            assert answer.status == (204 if need == "NOTHING" else 401), path
    assert [path for _, path, need in ABOUT if need == "NOTHING"] == ["/health"]
    assert server.call("GET", "/metrics", key=None, Authorization=f"Bearer {KEY}").status == 200


def test_a_name_that_is_unknown_or_is_a_path_is_not_found(server, vmm):
    Path("evidence").mkdir()
    Path("evidence/audit.jsonl").touch()
    for method, path, _ in ABOUT:
        for name in ("box", "..", "evidence%2F", "%2Fetc", "x" * 300, "%1b%ff") * ("*" in path):
            answer = server.call(method, path.replace("*", name))
            assert answer.status in ((404, 501) if "%2F" in name else (404,)), (path, answer.body)
            assert answer.body.isascii() and b"\x1b" not in answer.body
    for template in str(vmm.root), "../../rootfs.ext4", "127.0.0.1:1/image", "base":
        server.call("POST", "/sandboxes", {"templateID": template}).refuses(404, "no template")
    assert not list(vmm.state.glob("sandboxes/*"))


def test_what_is_not_served_says_so(server):
    for method, path in [("GET", "/volumes"), ("POST", "/v3/templates"), ("GET", "/teams"),
                         ("GET", "/sandboxes/metrics"), ("GET", "/sandboxes/box/logs")]:
        server.call(method, path).refuses(501, path, "docs/serve.md")
    server.call("PUT", "/sandboxes").refuses(405, "PUT")
    server.call("GET", "/other").refuses(404, "no route")


@pytest.mark.parametrize(
    "body, status, phrase",
    [
        (b"{", 400, "malformed"),
        (b"[]", 400, "not an object"),
        (b"\xff", 400, "malformed"),
        (b"[" * 100_000, 400, "malformed"),
        (b'{"templateID": "a\\u0000"}', 400, "NUL"),
        (b"", 400, "templateID"),
        ({"templateID": 1}, 400, "templateID"),
        ({"timeout": -1}, 400, "timeout"),
        ({"timeout": 0}, 400, "at once"),
        ({"timeout": ""}, 400, "timeout"),
        ({"timeout": "1"}, 400, "timeout"),
        ({"timeout": 86401}, 400, "86400"),
        ({"metadata": {"a": 1}}, 400, "metadata"),
        ({"metadata": {"vmm.serve.ports": "open"}}, 400, "server's"),
        ({"envVars": {"a=b": ""}}, 400, "envVars"),
        ({"envVars": {"TOKEN": None}}, 400, "envVars"),
        ({"autoPause": 1}, 400, "autoPause"),
        ({"volumeMounts": [{"name": "v", "path": "/"}]}, 501, "volumeMounts"),
        ({"network": {"rules": {"a.test": []}}}, 501, "rules"),
        ({"network": []}, 400, "network"),
        ({"network": {"allowOut": ["a b"]}}, 400, "a b"),
        ({"network": {"denyOut": [1]}}, 400, "denyOut"),
        ({"network": {"allowOut": ["a.test"] * 999}}, 413, "4000"),
        *[
            ({"network": {"allowOut": ["a.test", host]}}, 403, host)
            for host in ("example.com", "*.com", "test", "10.2.0.1", "localhost", "169.254.169.254")
        ],
        (b" " * (2 << 20) + b"{}", 413, "2 MiB"),
        (iter([b" " * (1 << 20)] * 3), 413, "2 MiB"),
    ],
    ids=lambda value: str(value)[:40].partition(" at 0x")[0],
)
def test_a_bad_order_names_its_fault(server, body, status, phrase):
    body = {"templateID": "t", **body} if isinstance(body, dict) else body
    server.call("POST", "/v2/sandboxes", body).refuses(status, phrase)


@pytest.mark.parametrize("request_, status", [
    ("NONSENSE\r\n\r\n", 400), ("GET http://other.test/ HTTP/1.1\r\n\r\n", 400),
    ("GET /%zz HTTP/1.1\r\n\r\n", 400), ("GET /a%00 HTTP/1.1\r\n\r\n", 400),
    ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
    ("POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    ("GET / HTTP/1.1\r\nE2b-Sandbox-Id: a\r\nE2b-Sandbox-Port: 65536\r\n\r\n", 400),
    (f"GET /{'a' * 40_000} HTTP/1.1\r\n\r\n", 431), ("GET / HTTP/1.1\r\n" + "A: b\r\n" * 101, 431),
], ids=lambda value: str(value)[:30])
def test_what_is_not_http_is_refused(server, request_, status):
    assert server.finish(server.begin(request_)).status == status


def test_requests_share_a_connection_and_may_come_in_any_pieces(server):
    one = f"GET /sandboxes HTTP/1.1\r\nEmpty:\r\nX-API-Key: {KEY}\r\nContent-Length: 2\r\n\r\n{{}}"
    connection = server.begin("HEAD / HTTP/1.1\r\n\r\n" + one)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    for letter in one + "GET /health HTTP/1.0\r\n\r\n":
        connection.sendall(letter.encode())
        time.sleep(0.001)
    answers = connection.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"200", b"200", b"200", b"204"]
    assert b"<html" not in answers


def test_a_slow_client_is_told_so_and_one_too_many_is_turned_away(vmm):
    server = serve(vmm, "--client-timeout", "2s", "--max-connections", "3")
    head = server.begin("GET / HTTP/1.1\r\n")
    body = server.begin(
        f"POST /sandboxes HTTP/1.1\r\nX-API-Key: {KEY}\r\nContent-Length: 9\r\n\r\n{{"
    )
    silent = server.connect()
    server.call("GET", "/health").refuses(429, "3 connections")
    head.settimeout(0.2)
    while True:  # it never rests for long
        try:
            assert head.recv(100).startswith(b"HTTP/1.1 408")
            break
        except TimeoutError:
            head.sendall(b"A")
    server.finish(body).refuses(408, "slowly")
    assert silent.recv(1) == b""
    wait_until(lambda: status_of(server.process.pid)["Threads"] == ["2"])
    assert server.call("GET", "/health").status == 204


def test_sandboxes_are_listed_in_pages_by_what_is_asked(server, vmm):
    for number in range(1, 8):
        plant_own(vmm, number)
    vmm.do("update", own_name(6), "--label", "a b=c&d")
    plant(vmm, "unfinished", lasting=0)

    def names(query):
        answer = server.call("GET", f"/v2/sandboxes?{query}")
        return "".join(one["sandboxID"][-1] for one in answer.json), answer.headers["X-Next-Token"]

    assert names("") == names("state=running,paused&template=t") == ("7654321", None)
    page, token = names("limit=4&order=asc")
    vmm.do("rm", own_name(4))
    assert (page, names(f"limit=3&order=asc&nextToken={token}")) == ("1234", ("567", None))
    assert names("metadata=a%252520b%3Dc%252526d")[0] == "6"
    assert names("startedAfter=1970-01-01T01:00:05.5%2B01:00")[0] == "76"
    assert names("state=running")[0] == names("template=other")[0] == ""
    for query in "limit=0", "limit=101", "state=up", "order=up", "metadata=a", "startedAfter=now":
        server.call("GET", f"/v2/sandboxes?{query}").refuses(400, query.partition("=")[0])
    assert server.call("GET", f"/sandboxes/{own_name(6)}").json["metadata"] == {"a b": "c&d"}


def test_one_sandbox_too_many_is_refused(vmm):
    plant_own(vmm)
    server = serve(vmm, "--rootfs", vmm.root, "--max-sandboxes", "1")
    server.call("POST", "/sandboxes", {"templateID": "base"}).refuses(429, "limit is 1")


def test_nothing_inside_a_sandbox_is_open_without_its_token(server, vmm):
    box = plant_own(vmm)
    for name in box, "absent":
        stranger = Inside(server, {"sandboxID": name, "envdAccessToken": f"{1:020}-{'0' * 40}"})
        stranger.call("GET", "/files?path=/a").refuses(401, "X-Access-Token")
        stranger.call("GET", "/files?path=/a&signature=v1_x").refuses(401, "X-Access-Token")
        stranger.call("GET", "/", E2b_Sandbox_Port="80").refuses(401, "Traffic")
        stranger.stream("process.Process/Start", {}).refuses(401)
        server.call("GET", "/", key=None, Host=f"80-{name}.localhost").refuses(401, "Traffic")
    keyed = {"E2b_Sandbox_Id": box}
    server.call("GET", "/health", **keyed).refuses(502, "was not found", "paused")
    server.call("GET", "/envs", **keyed).refuses(501, "/envs")
    server.call("POST", "/process.Process/List", b"", Content_Type="application/proto",
                **keyed).refuses(415, "application/json")
    for body in b"", envelope({})[:-1], b"\1" + envelope({})[1:], envelope({}) * 2:
        server.call("POST", "/process.Process/Start", body, Content_Type="application/connect+json",
                    **keyed).refuses(400, "message")


def test_tls_is_served_when_asked_and_then_nothing_else_is(vmm):
    host(*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=a.test "
         "-addext subjectAltName=DNS:a.test -keyout key.pem -out cert.pem".split())
    plain = serve(vmm, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    context = ssl.create_default_context(cafile="cert.pem")
    secure = Client(
        plain.port, lambda: context.wrap_socket(plain.connect(), server_hostname="a.test")
    )
    assert secure.call("GET", "/sandboxes").json == []
    secure.call("POST", "/sandboxes", b" " * (1 << 20) + b"{}").refuses(400, "templateID")
    with pytest.raises((ConnectionError, OSError)):
        plain.call("GET", "/health")


def test_it_listens_on_loopback_unless_it_is_told_otherwise(vmm, world):
    for words, said in ((), b"vmm: serving on http://127.0.0.1:3000\n"), (
            ("--listen", "0.0.0.0:3000"), b"vmm: warning: without --tls-cert"):
        process = vmm.begin("serve", *words, **world.options(E2B_API_KEY=KEY))
        assert read_until(process.stderr, b"3000\n").startswith(said)
        status = world.run("curl", "-sf", "http://198.51.100.1:3000/health").returncode
        assert status == (0 if words else 7)
        process.send_signal(signal.SIGINT)
        assert finish(process).returncode == 0


def test_openapi_describes_each_route_of_our_own(server):
    document = server.call("GET", "/openapi.json", key=None).json
    described = {
        (method.upper(), path.replace("{sandboxID}", "*"))
        for path, item in document["paths"].items()
        for method in item.keys() - {"parameters"}
    }
    assert described == {(method, path) for method, path, _ in ABOUT
                         if path.startswith(("/vmm/", "/metrics"))}
    for kind, name in re.findall(r"#/components/(\w+)/(\w+)", json.dumps(document)):
        assert name in document["components"][kind]


def test_prometheus_gets_states_and_answers(server, vmm):
    plant_own(vmm)
    server.call("GET", "/sandboxes", key=None)
    wait_until(lambda: b'code="401"' in server.call("GET", "/metrics").body)
    lines = server.call("GET", "/metrics").body.decode().splitlines()
    assert {'vmm_sandboxes{state="stopped"} 1', 'vmm_serve_requests_total{code="401"} 1'} < set(
        lines
    )
    assert [
        line
        for line in lines
        if not re.fullmatch(r'# (HELP|TYPE) vmm_\w+ .+|vmm_\w+(\{\w+="\w+"\})? [\d.]+', line)
    ] == []
