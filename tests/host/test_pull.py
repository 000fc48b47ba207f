"""Pulls from Debian's docker-registry, and from a registry that misbehaves. All on loopback."""

import base64
import contextlib
import json
import os
import pty
import random
import re
import signal
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path

import pytest
from containers import (Layout, Server, disk_of, entry, layout_of, list_disk, serve_layout, stored,
                        tar)
from harness import BUILD, MIB, TIMEOUT_S, assert_refused, finish, host, read_until, with_room
from harness import wait_until

PASSWORD = "open:s\u00e9same"
BASIC = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
HTPASSWD = "ada:$2y$04$jq3OukdJ3sjXM5uTGgmad.PubcC9CfpA3FD6zLqWROEsf0NI.vFay"


@contextlib.contextmanager
def real_registry(**http_and_auth):
    """Gives its HOST:PORT. What it stores outlasts it."""
    Path("registry.yml").write_text(json.dumps({
        "version": "0.1", "storage": {"filesystem": {"rootdirectory": os.path.abspath("blobs")}},
        **http_and_auth, "http": {"addr": "127.0.0.1:0", **http_and_auth.get("http", {})}}))
    with subprocess.Popen([BUILD / "docker-registry", "serve", "registry.yml"], bufsize=0,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            read_until(process.stderr, b"listening on ")
            port = re.search(r":(\d+)", read_until(process.stderr, b'"').decode())[1]
            threading.Thread(target=process.stderr.readall, daemon=True).start()
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def push(source, target, *options):
    host("skopeo", "--insecure-policy", "copy", "--all", "--dest-tls-verify=false", *options,
         f"oci:{source}", f"docker://{target}")


@pytest.fixture
def filled(vmm):
    """The registry's storage has app:latest, and there is a certificate."""
    layout_of("layout", tar("one", "two"), tar(".wh.one"), Cmd=["hello"])
    with real_registry() as name:
        push("layout", f"{name}/app")
    host("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
         "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem")


def logged_in(config, encoding="utf-8"):
    Path("config.json").write_text(json.dumps(config), encoding)
    return {"DOCKER_CONFIG": os.getcwd(), "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}


def test_a_pull_gives_what_an_import_would(vmm, filled):
    vmm.do("image", "import", "layout", "imported")
    with real_registry() as name:
        push("layout", f"{name}/library/python:3.12", "--format=v2s2")
        vmm.do("image", "pull", "python:3.12", env={"VMM_REGISTRY": name})
        vmm.do("image", "pull", f"{name}/app")
        pinned = f"{name}/app@" + vmm.ask("image", "inspect", f"{name}/app")["manifest_digest"]
        vmm.do("image", "pull", pinned)
        assert_refused(vmm.attempt("image", "pull", f"{name}/app:absent"), "404 (manifest unknown)")
    images = vmm.ask("image", "ls")
    assert {image["name"] for image in images} == {f"{name}/app", pinned, "imported", "python:3.12"}
    assert len({image["digest"] for image in images}) == 1
    assert list(list_disk(disk_of(vmm, "python:3.12"))) == ["/two"]


@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_an_index_gives_the_image_for_this_machine(vmm, form):
    layout = Layout("layout")
    layout.tag(layout.index("arm64", "amd64"), "both").tag(layout.index("arm64"), "arm")
    with real_registry() as name:
        for tag in layout.tags:
            push(f"layout:{tag}", f"{name}/app:{tag}", f"--format={form}")
        assert_refused(vmm.attempt("image", "pull", f"{name}/app:arm"), "is for linux/arm64")
        vmm.do("image", "pull", f"{name}/app:both")
    assert list(list_disk(disk_of(vmm, f"{name}/app:both"))) == ["/amd64"]


def test_a_password_comes_from_dockers_config_or_its_helper(vmm, filled):
    Path("htpasswd").write_text(HTPASSWD)
    for helper, script in {"safe": 'echo "$1 $(cat)" >asked; cat secret.json',
                           "empty": "echo credentials not found in native keychain; exit 1",
                           "locked": "echo it is locked; exit 1", "slow": "exec sleep 999"}.items():
        Path(f"docker-credential-{helper}").write_text(f"#!/bin/sh\n{script}")
        os.chmod(f"docker-credential-{helper}", 0o755)
    Path("secret.json").write_text(json.dumps({"Username": "ada", "Secret": PASSWORD}))
    with real_registry(auth={"htpasswd": {"realm": "test", "path": "htpasswd"}}) as name:
        pull = "image", "pull", f"{name}/app"
        assert_refused(vmm.attempt(*pull), "401", f"docker login {name}")
        for config, phrase in [({"auths": {name: {"auth": "YTpi"}}}, "config.json"),
                               ({"auths": {name + "0": {"auth": BASIC}}}, "docker login"),
                               ({"credsStore": "absent"}, "docker-credential-absent, which"),
                               ({"credsStore": "empty"}, "docker login"),
                               ({"credsStore": "locked"}, "has failed: it is locked"),
                               ({"credsStore": "slow"}, "has not answered in time")]:
            result = vmm.attempt(*pull, "--stall-timeout=2", env=logged_in(config))
            assert_refused(result, "401", phrase)
        assert stored(vmm) == {}
        for config, encoding in [
                ({"auths": {name: {"auth": BASIC}}}, "utf-8"),
                ({"auths": {f"https://{name}/v1/": {"username": "ada", "password": PASSWORD}}},
                 "utf-8-sig"),
                ({"credsStore": "absent", "credHelpers": {name: "safe"}}, "utf-8")]:
            vmm.do(*pull, env=logged_in(config, encoding))
            vmm.do("image", "rm", f"{name}/app")
    assert Path("asked").read_text() == f"get {name}\n"


def sign_token(scope):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    certificate = "".join(Path("cert.pem").read_text().splitlines()[1:-1])
    kind, name, action = scope.split(":")
    text = b".".join(encode(json.dumps(part).encode()) for part in [
        {"typ": "JWT", "alg": "RS256", "x5c": [certificate]},
        {"iss": "test", "aud": "a, b", "exp": int(time.time()) + 3600, "nbf": 0,
         "access": [{"type": kind, "name": name, "actions": [action]}]}])
    signature = subprocess.run(["openssl", "dgst", "-sha256", "-sign", "key.pem"], input=text,
                               capture_output=True, check=True).stdout
    return (text + b"." + encode(signature)).decode()


def test_a_token_is_got_with_a_password_a_refresh_token_or_nothing(vmm, filled):
    def issue(request):
        body = request.rfile.read(int(request.headers["Content-Length"] or 0)).decode()
        asked = dict(urllib.parse.parse_qsl(body or request.path.partition("?")[2]))
        if asked["service"] == "a, b" and (is_public or asked.get("refresh_token") == "r&t" or
                                           request.headers["Authorization"] == f"Basic {BASIC}"):
            key = "access_token" if body else "token"
            request.send(200, json.dumps({key: sign_token(asked["scope"])}).encode())
        else:
            request.send(401)

    with Server(issue) as issuer, real_registry(auth={"token": {
            "realm": f"http://{issuer.name}/token", "service": "a, b", "issuer": "test",
            "rootcertbundle": "cert.pem"}}) as name:
        is_public = False
        assert_refused(vmm.attempt("image", "pull", f"{name}/app"), "401", "docker login")
        for login in {"auth": BASIC}, {"identitytoken": "r&t"}, {}:
            is_public = not login
            vmm.do("image", "pull", f"{name}/app", env=logged_in({"auths": {name: login}}))
            vmm.do("image", "rm", f"{name}/app")
    assert len(issuer.seen) == 4


def test_a_certificate_is_verified(vmm, filled):
    with real_registry(http={"tls": {"certificate": "cert.pem", "key": "key.pem"}}) as name:
        assert_refused(vmm.attempt("image", "pull", f"{name}/app"), "certificate")
        vmm.do("image", "pull", f"{name}/app", env={"SSL_CERT_FILE": "cert.pem"})


@pytest.fixture
def layout(vmm):
    return layout_of("layout", tar(entry("noise", data=random.Random(4).randbytes(MIB))))


def registry_where(layout, for_layer):
    """FOR_LAYER answers the requests for that blob, and gets its bytes."""
    digest = layout.layers[0]["digest"]
    data = layout.file(digest).read_bytes()
    return Server(lambda request: for_layer(request, data) if digest in request.path
                  else serve_layout(layout, request))


def test_a_pull_that_needs_no_credentials_is_confined(vmm, layout):
    with Server(lambda request: serve_layout(layout, request)) as registry:
        vmm.do("image", "pull", f"{registry.name}/app",
               under="strace -ff -o trace -e execve,seccomp -s 4096".split())
    [trace] = [trace for trace in map(Path.read_text, Path().glob("trace.*"))
               if re.search(r'execve\(".*?/libexec/vmm-image"', trace)]
    assert re.search(r"FLAG_SPEC_ALLOW.* = 0", trace)


def test_a_redirect_is_followed_and_gets_no_credentials(vmm, layout):
    def guard(request):
        if request.headers["Authorization"] != f"Basic {BASIC}":
            request.send(401, WWW_Authenticate='Basic realm="x"')
        elif "/blobs/" in request.path:
            request.send(307, b"moved", Location=f"http://{other.name}{request.path}")
        else:
            serve_layout(layout, request)

    def lure(request):
        request.send(401, WWW_Authenticate=f'Bearer realm="http://{other.name}/token"')

    for answer in lure, lambda request: serve_layout(layout, request):
        with Server(answer) as other, Server(guard) as registry:
            env = logged_in({"auths": {registry.name: {"auth": BASIC}}})
            result = vmm.attempt("image", "pull", f"{registry.name}/a", env=env)
        if answer is lure:
            assert_refused(result, f"redirects to http://{other.name}, which answers 401")
        assert (result.returncode == 0) != (answer is lure) and b"credentials" not in result.stderr
        assert {request.headers["Authorization"] for request in other.seen} == {None}


def test_a_challenge_is_met_after_a_redirect_and_among_others(vmm, layout):
    def answer(request):
        if request.path.startswith("/token"):
            request.send(200, b'{"token": "", "access_token": "right"}')
        elif request.path.startswith("/v2"):
            request.send(307, Location="/moved" + request.path)
        elif request.headers["Authorization"] == "Bearer right":
            serve_layout(layout, request)
        else:
            request.send(401, WWW_Authenticate='Basic realm="\\", Bearer realm=wrong", '
                         f'Bearer realm="http://{registry.name}/token"')

    with Server(answer) as registry:
        vmm.do("image", "pull", f"{registry.name}/app")
    assert vmm.do("image", "ls", "-q") == f"{registry.name}/app\n"


def test_a_registry_that_restarts_is_waited_for(vmm, layout):
    def last_words(request):
        first.__exit__()
        serve_layout(layout, request)
        has_gone.set()

    has_gone = threading.Event()
    first = Server(last_words)
    process = vmm.begin("image", "pull", f"{first.name}/app")
    assert has_gone.wait(TIMEOUT_S)
    time.sleep(0.2)
    with Server(lambda request: serve_layout(layout, request), first.server_port):
        assert finish(process).returncode == 0


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_busy_registry_is_asked_again_and_a_broken_download_goes_on(vmm, layout, knows_ranges):
    def answer(request, data):
        ranges.append(request.headers["Range"])
        if len(ranges) == 1:
            request.send(429, Retry_After=1)
        elif len(ranges) == 2:
            request.send(200, data[:5000], Content_Length=len(data))
        elif len(ranges) == 3:
            request.send(503, b"busy")
        elif knows_ranges:
            request.send(206, data[5000:], Content_Range=f"bytes 5000-{len(data) - 1}/{len(data)}")
        else:
            request.send(200, data)

    ranges = []
    with registry_where(layout, answer) as registry:
        vmm.do("image", "pull", f"{registry.name}/app")
    assert ranges == [None, None, "bytes=5000-", "bytes=5000-"]


def stall(request, data):
    request.send(200, data[:10], Content_Length=len(data))
    request.rfile.read()


def redirect_for_ever(request, data):
    request.protocol_version = "HTTP/1.1"
    request.send(302, Location="/elsewhere", Content_Length=1 << 60)
    while True:
        request.wfile.write(data)


@pytest.mark.parametrize("answer, phrase", [
    (lambda request, data: request.send(404), "answers 404"),
    (lambda request, data: request.send(401, WWW_Authenticate="Basic"), "answers 401"),
    (lambda request, data: request.send(429, Retry_After=3600), "try again in 3600 s"),
    (lambda request, data: request.send(429), "too many requests"),
    (lambda request, data: request.send(403, b'{"errors": [{"message": "\\u001b[2J"}]}'), "\\x1b"),
    (lambda request, data: request.send(200, data[::-1]), "its digest is wrong"),
    (lambda request, data: request.send(200, data[:999]), "truncated"),
    (lambda request, data: request.send(200, data * 2), "more than the"),
    (lambda request, data: request.send(302, Location=request.path), "redirects"),
    (lambda request, data: request.send(302, Location=f"file://{os.getcwd()}/x"), '"file"'),
    (redirect_for_ever, "a redirect that does not end"),
    (stall, "has stalled for 1 s"),
])
def test_a_registry_that_fails_leaves_the_store_as_it_was(vmm, layout, answer, phrase):
    Path("old").write_bytes(tar("old"))
    with registry_where(layout, answer) as registry:
        vmm.do("image", "import", "old", f"{registry.name}/app")
        before = stored(vmm)
        result = vmm.attempt("image", "pull", f"{registry.name}/app", "--stall-timeout=1")
    assert_refused(result, f"cannot pull {registry.name}/app", phrase)
    assert stored(vmm) == before and vmm.leftovers() == []


class Layered(Server):
    """Has an image of many layers. FOR_LAYER answers for those, and gets each one's number."""

    def __init__(self, count, for_layer, size=1):
        self.layout = layout_of("layered", *(
            tar(f"in-{n}", entry("last", data=random.Random(n).randbytes(size)))
            for n in range(count)))
        numbers = {layer["digest"]: n for n, layer in enumerate(self.layout.layers)}

        def answer(request):
            number = numbers.get(request.path.rpartition("/")[2])
            self.serve(request) if number is None else for_layer(request, number)

        super().__init__(answer)
        self.pull = "image", "pull", f"{self.name}/app"

    def serve(self, request):
        serve_layout(self.layout, request)

    def assert_pulled(self, vmm):
        vmm.do("image", "import", "layered", "imported")
        assert disk_of(vmm, f"{self.name}/app") == disk_of(vmm, "imported")


def test_six_layers_are_downloaded_at_once_and_applied_in_their_order(vmm):
    def answer(request, number):
        asked.append(number)
        together.wait(TIMEOUT_S)
        # The first layer arrives after the sixth.
        if number == 0:
            assert has_sixth.wait(TIMEOUT_S)
        registry.serve(request)
        if number == 5:
            has_sixth.set()

    def note():
        crowds.append(len(asked))

    asked, crowds, has_sixth, together = [], [], threading.Event(), threading.Barrier(6, note)
    with Layered(12, answer) as registry:
        vmm.do(*registry.pull)
    assert crowds == [6, 12] and sorted(asked) == list(range(12))
    registry.assert_pulled(vmm)


def test_the_first_bad_layer_is_named_and_the_other_downloads_are_ended(vmm):
    def answer(request, number):
        if number == 1:
            assert has_failed.wait(TIMEOUT_S)
            request.send(404)
        elif number == 2:
            request.send(200, b"wrong")
            has_failed.set()
        elif number == 3:
            request.send(429, Retry_After=30)
        else:
            registry.serve(request) if number == 0 else request.rfile.read()

    has_failed = threading.Event()
    with Layered(5, answer) as registry:
        assert_refused(vmm.attempt(*registry.pull, "--stall-timeout=1h"), "answers 404")
    assert stored(vmm) == {} and vmm.leftovers() == []


def test_an_interrupt_ends_all_downloads(vmm):
    def answer(request, number):
        begun.wait(TIMEOUT_S)
        request.rfile.read()
        ended.wait(TIMEOUT_S)

    begun, ended = threading.Barrier(4), threading.Barrier(4)
    with Layered(3, answer) as registry:
        process = vmm.begin(*registry.pull, "--stall-timeout=1h")
        begun.wait(TIMEOUT_S)
        process.send_signal(signal.SIGINT)
        ended.wait(TIMEOUT_S)
        assert finish(process).returncode != 0
    wait_until(lambda: stored(vmm) == {} and vmm.leftovers() == [])


@pytest.mark.parametrize("refuse", [lambda request: request.send(429, Retry_After=60),
                                    lambda request: request.rfile.read()])
def test_a_registry_that_cannot_serve_several_layers_is_asked_for_one_at_a_time(vmm, refuse):
    def answer(request, number):
        asked.append(number)
        if asked.count(number) > 1:
            registry.serve(request)
        else:
            together.wait(TIMEOUT_S)
            refuse(request)

    asked, together = [], threading.Barrier(4)
    with Layered(4, answer) as registry:
        vmm.do(*registry.pull, "--stall-timeout=2")
    assert asked[4:] == [0, 1, 2, 3]
    registry.assert_pulled(vmm)


def test_a_token_that_expires_under_several_downloads_is_renewed_once(vmm):
    def issue(request):
        request.send(200, b'{"token": "new"}')

    def answer(request, number):
        if request.headers["Authorization"] == "Bearer new":
            registry.serve(request)
        else:
            together.wait(TIMEOUT_S)
            request.send(401, WWW_Authenticate=f'Bearer realm="http://{issuer.name}/token"')

    together = threading.Barrier(6)
    with Server(issue) as issuer, Layered(9, answer) as registry:
        vmm.do(*registry.pull)
    assert len(issuer.seen) == 1
    registry.assert_pulled(vmm)


def test_layers_that_wait_their_turn_do_not_take_the_space_that_the_image_needs(vmm):
    with Layered(12, lambda request, _: registry.serve(request), 3 * MIB) as registry:
        vmm.do(*registry.pull, under=with_room(vmm.state, 20))


def test_a_registry_that_is_silent_or_absent_is_named(vmm):
    with Server(lambda request: request.rfile.read()) as silent:
        result = vmm.attempt("image", "pull", f"{silent.name}/app", "--stall-timeout=1")
    assert_refused(result, "has stalled")
    assert_refused(vmm.attempt("--image", f"{silent.name}/app", "--", "true"),
                   "there is no image", "cannot pull", "connect")


def test_a_manifest_must_have_the_digest_that_was_asked_for(vmm, layout):
    with Server(lambda request: request.send(200, b"{}")) as registry:
        result = vmm.attempt("image", "pull", f"{registry.name}/app@sha256:{'0' * 64}")
    assert_refused(result, "its digest is wrong")


def test_no_layer_is_downloaded_that_is_here_already_or_too_large(vmm, layout):
    def blobs_for(*words, **options):
        registry.seen.clear()
        result = vmm.attempt("image", "pull", f"{registry.name}/app", *words, **options)
        return result.returncode, [request.path.split("/")[3] for request in registry.seen]

    with Server(lambda request: serve_layout(layout, request)) as registry:
        assert blobs_for("--max-size=1M") == (125, ["manifests", "blobs"])
        assert blobs_for(under=with_room(vmm.state, 5)) == (125, ["manifests", "blobs"])
        assert blobs_for() == (0, ["manifests", "blobs", "blobs"])
        assert blobs_for() == (0, ["manifests"])
        layout.tag(layout.image(tar("new")))
        assert blobs_for("--if-older-than=7d") == (0, [])
        assert blobs_for("--if-older-than=1ms") == (0, ["manifests", "blobs", "blobs"])
    assert list(list_disk(disk_of(vmm, f"{registry.name}/app"))) == ["/new"]
    assert len(stored(vmm)) == 2


def test_progress_shows_on_a_terminal_and_is_wiped(vmm, layout):
    ours, theirs = pty.openpty()
    with Server(lambda request: serve_layout(layout, request)) as registry:
        process = vmm.begin("image", "pull", f"{registry.name}/app", stderr=theirs)
        assert re.search(rb"vmm: downloading layer 1: \S+ of 1.0M", read_until(ours, b"storing"))
        read_until(ours, b"\r\x1b[K")
        assert finish(process).returncode == 0
