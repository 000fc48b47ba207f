"""--vsock. The host's side is Unix sockets."""

import os
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import TIMEOUT_S, finish, read_until

AGENT_PORT = 0x766D6D00


def start_echo(vmm, path="v", **options):
    process = vmm.start("--vsock", path, "--", "vsock_peer", "echo", "52", **options)
    read_until(process.stdout, b"listening\n")
    return process


def call(*pieces):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect("v")
    connection.settimeout(TIMEOUT_S)
    for piece in pieces:
        connection.sendall(piece)
    return connection


def listen(path, backlog=128):
    server = socket.socket(socket.AF_UNIX)
    server.settimeout(TIMEOUT_S)
    server.bind(path)
    server.listen(backlog)
    return server


def read_all(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def send_all_and_close(connection, data):
    connection.sendall(data)
    connection.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize("engine", ["io_uring", "fallback"])
def test_the_host_calls_sends_much_and_closes_its_half(vmm, engine):
    start_echo(vmm, under=[vmm.helper("deny"), "io_uring_setup"] if engine == "fallback" else [])
    data = random.Random(4).randbytes(3 << 20)
    connection = call(b"CONN", b"ECT 5", b"2\nearly")
    with ThreadPoolExecutor() as pool:
        pool.submit(send_all_and_close, connection, data)
        greeting, _, reply = read_all(connection).partition(b"\n")
    assert re.fullmatch(rb"OK \d+", greeting) and reply == b"early" + data + b"bye"


def test_bad_calls_are_closed_and_hold_up_no_other(vmm):
    start_echo(vmm)
    silent = call(b"CONNECT")
    for line in (b"CONNECT 53\n", b"CONNECT %d\n" % AGENT_PORT, b"CONNECT 4294967348\n",
                 b"HELLO\n", b"CONNECT " + b"0" * 15):
        assert read_all(call(line)) == b""
    silent.sendall(b" 52\r\n")
    assert read_until(silent, b"\n").startswith(b"OK ")


def test_a_thousand_calls_are_open_at_once(vmm):
    start_echo(vmm, under=["prlimit", "--nofile=1024:4096"])
    connections = [call(b"CONNECT 52\n") for _ in range(1000)]
    assert len({connection.recv(64) for connection in connections}) == 1000
    for number, connection in enumerate(connections):
        send_all_and_close(connection, b"%d" % number)
    assert list(map(read_all, connections)) == [b"%dbye" % number for number in range(1000)]


@pytest.mark.slow
def test_the_guest_dials_a_thousand_times_at_once(vmm):
    with listen("v_80", backlog=4) as server:
        process = vmm.start("--vsock", "v", "--", "vsock_peer", "dial", "80", "1000")
        connections = [server.accept()[0] for _ in range(1000)]
    for connection in connections:
        with connection:
            connection.sendall(read_all(connection) + b"\n")
    assert finish(process).stdout.split() == [b"%d" % number for number in range(1000)]
    assert os.listdir() == ["v_80"]


def test_a_dial_goes_nowhere_that_was_not_offered(vmm):
    with listen(f"v_{AGENT_PORT}"):
        for words in [], ["--vsock", "v"]:
            script = f"vsock_peer dial 80 1 2>&1 || vsock_peer dial {AGENT_PORT} 1 2>&1 || true"
            assert vmm.shell(script, *words).count("connect: Connection reset by peer") == 2


def test_a_long_path_works_and_a_stale_socket_is_replaced(vmm):
    directory = Path("d" * 120).resolve()
    directory.mkdir()
    os.chdir(directory)
    listen("v").close()
    start_echo(vmm, directory / "v")
    assert read_until(call(b"CONNECT 52\n"), b"\n").startswith(b"OK ")
