"""
The mock servers, in the worker's own network namespace, which has no route out. Every address of
203.0.113.0/24 (RFC 5737) and loopback has a name server, HTTP on 80 and 8080, and HTTPS.
"""

import contextlib
import socket
import ssl
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ALLOWED, OTHER, DENIED, LOOPBACK = "203.0.113.1", "203.0.113.2", "203.0.113.66", "127.0.0.1"
NAMES = {"allowed.test": ALLOWED, "other.test": OTHER, "inner.test": LOOPBACK}  # all else: DENIED
SETUP = f"""
    ip link set lo up; ip route add local 203.0.113.0/24 dev lo
    echo nameserver {LOOPBACK} >resolv.conf; echo hosts: files dns >nsswitch.conf
    for file in resolv.conf nsswitch.conf; do mount --bind $file /etc/$file; done
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock \\
        -addext subjectAltName=DNS:allowed.test,DNS:other.test -keyout key.pem -out mock.pem"""


@dataclass
class Heard:
    address: str
    port: int
    data: bytes


def in_background(work: Callable[..., None], *arguments: object) -> None:
    def quietly() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


def serve(listener: socket.socket, converse: Callable[[socket.socket], None]) -> None:
    """Each caller gets a thread, until the listener is shut down."""
    def accept() -> None:
        while True:
            in_background(converse, listener.accept()[0])

    in_background(accept)


def echo_with_pause(stream: socket.socket, head: bytes) -> None:
    cut = head.find(b"Bearer ") + len(b"Bearer abc")
    stream.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + head[:cut])
    time.sleep(2)
    stream.sendall(head[cut:])


class World:
    def __init__(self, directory: Path) -> None:
        if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
            raise SystemExit("escape: the worker must have a network namespace of its own")
        subprocess.run(["sh", "-ec", SETUP], cwd=directory, check=True, capture_output=True)
        self.notes: list[Heard] = []
        self.certificate = directory / "mock.pem"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, directory / "key.pem")
        for port in 80, 443, 8080:
            serve(socket.create_server(("", port)), self.echo_requests)
        for address in ALLOWED, DENIED, LOOPBACK:
            server = socket.socket(type=socket.SOCK_DGRAM)
            server.bind((address, 53))
            in_background(self.answer_queries, server)

    def heard(self, text: str, address: str | None = None, port: int | None = None) -> bool:
        return any(text.encode() in note.data.lower() and address in (None, note.address)
                   and port in (None, note.port) for note in self.notes)

    def echo_requests(self, stream: socket.socket) -> None:
        note = Heard(*stream.getsockname()[:2], data=b"")  # type: ignore[misc]
        self.notes.append(note)
        if note.port == 443:
            note.data = stream.recv(4096, socket.MSG_PEEK)
            stream = self.tls.wrap_socket(stream, server_side=True)
        with stream, stream.makefile("rb") as lines:
            head = b""
            for line in lines:
                note.data += line
                head += line
                if not line.strip():
                    if b"x-pause:" in head.lower():
                        return echo_with_pause(stream, head)
                    status = b"503 Unavailable" if b"/error " in head else b"200 OK"
                    stream.sendall(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s"
                                   % (status, len(head), head))
                    if b"connection: close" in head.lower():
                        return
                    head = b""

    def answer_queries(self, server: socket.socket) -> None:
        while True:
            query, caller = server.recvfrom(4096)
            self.notes.append(Heard(server.getsockname()[0], 53, query))
            labels, at = [], 12
            while at < len(query) and query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode("latin-1").lower())
                at += 1 + query[at]
            wants_address = query[at + 1:at + 3] == b"\0\1"
            record = struct.pack(">HHHIH4s", 0xc00c, 1, 1, 0, 4,
                                 socket.inet_aton(NAMES.get(".".join(labels), DENIED)))
            server.sendto(query[:2] + struct.pack(">5H", 0x8180, 1, wants_address, 0, 0)
                          + query[12:at + 5] + record * wants_address, caller)
