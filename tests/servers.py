"""The servers of world.py. Each notes what it hears in the file "heard", before it answers."""

import base64
import contextlib
import gzip
import hashlib
import json
import socket
import socketserver
import ssl
import struct
import sys
import threading
import time
from http.server import SimpleHTTPRequestHandler

ADDRESSES = {
    "other.test": ["203.0.113.20"],
    "inner.test": ["127.0.0.1"],
    "wrapped.test": ["::ffff:127.0.0.1"],
    "mixed.test": ["127.0.0.1", "203.0.113.10"],
    "six.test": ["2001:db8::10"],
    "own.test": ["198.51.100.1"],
    "halting.test": ["192.0.2.1", "203.0.113.10"],  # there is no route to the first
    "missing.test": [],
    "behind.test": [],  # only the proxy knows it
}
USUAL_ADDRESS = "203.0.113.10"

A, CNAME, MX, TXT, AAAA, SRV, HTTPS, CAA = 1, 5, 15, 16, 28, 33, 65, 257
QUESTION = b"\xc0\x0c"  # a pointer to its name


def texts(*strings):
    return b"".join(bytes([len(text)]) + text.encode() for text in strings)


def domain(name):
    return texts(*name.split("."), "")


def record(kind, data, owner=QUESTION):
    return owner + struct.pack(">HHIH", kind, 1, 60, len(data)) + data


GLUE = record(A, socket.inet_aton(USUAL_ADDRESS), domain("web.test"))
RECORDS = {
    ("web.test", TXT): [record(TXT, texts("v=spf1 -all"))],
    ("web.test", MX): [record(MX, b"\0\12\4mail" + QUESTION)],
    ("web.test", CAA): [record(CAA, b"\0" + texts("issue") + b"ca.test")],
    ("web.test", HTTPS): [record(HTTPS, b"\0\1\0\0\4\0\4" + socket.inet_aton(USUAL_ADDRESS))],
    ("alias.wild.test", CNAME): [record(CNAME, domain("web.test"))],
    ("alias.wild.test", TXT): [record(CNAME, domain("web.test")),
                               record(TXT, texts("by an alias"), domain("web.test")), GLUE],
    ("_mongodb._tcp.wild.test", SRV): [record(SRV, b"\0\1\0\2\0\7" + domain("a.wild.test"))],
    ("_http._tcp.a.wild.test", SRV): [record(SRV, b"\0\1\0\2\0\x50" + domain("b.wild.test"))],
    ("long.wild.test", TXT): [record(TXT, texts(f"{number:0250}")) for number in range(5)],
    ("huge.wild.test", TXT): [record(TXT, texts(f"{number:0250}")) for number in range(240)],
    ("broken.wild.test", TXT): [QUESTION + struct.pack(">HHIH", TXT, 1, 60, 5000)],
}


def note(server, **details):
    with open("heard", "a") as file:
        file.write(json.dumps({"server": server, **details}) + "\n")


def respond(query, limit):
    labels, at = [], 12
    while size := query[at]:
        labels.append(query[at + 1:at + 1 + size].decode())
        at += 1 + size
    name, kind = ".".join(labels), int.from_bytes(query[at + 1:at + 3], "big")
    note("dns", name=name, type=kind, query=query.hex())
    addresses = ADDRESSES.get(name, [USUAL_ADDRESS])
    family = socket.AF_INET if kind == A else socket.AF_INET6
    found = RECORDS.get((name, kind), []) + [
        record(kind, socket.inet_pton(family, text)) for text in addresses
        if kind == (AAAA if ":" in text else A)]
    extra = [GLUE] * (kind in (MX, SRV))
    flags = 0x8180 if addresses else 0x8183
    if at + 5 + len(b"".join(found + extra)) > limit:
        flags, found, extra = flags | 0x200, [], []
    return b"".join([query[:2], struct.pack(">5H", flags, 1, len(found), 0, len(extra)),
                     query[12:at + 5], *found, *extra])


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        channel.sendto(respond(query, 512), self.client_address)


class LongNames(socketserver.StreamRequestHandler):
    def handle(self):
        while size := int.from_bytes(self.rfile.read(2), "big"):
            response = respond(self.rfile.read(size), 65535)
            self.wfile.write(struct.pack(">H", len(response)) + response)


class Web(SimpleHTTPRequestHandler):
    """/NAME/... is the method get_NAME, if there is one, and otherwise a file under files/."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, *arguments):
        super().__init__(*arguments, directory="files")

    def log_message(self, *words):
        pass

    def parse_request(self):
        is_sound = super().parse_request()
        if is_sound:
            note("web", path=self.path, headers=dict(self.headers), port=self.client_address[1],
                 address=self.connection.getsockname()[0].removeprefix("::ffff:"))
        return is_sound

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def reply_in_chunks(self, chunks, status=200):
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def do_GET(self):
        getattr(self, "get_" + self.path.split("/")[1], super().do_GET)()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        if "Transfer-Encoding" in self.headers:
            self.rfile.readline()
        self.reply(hashlib.sha256(body).hexdigest().encode())

    def get_hello(self):
        self.reply(b"hello\n")

    def get_echo(self):
        Web.last_login = self.headers.get("Authorization", "")
        self.reply(bytes(self.headers), X_Echo=self.headers.get("Authorization", ""))

    def get_trickle(self):
        """The header a byte at a time, and with a pause before the byte that /trickle/N names."""
        def trickle(text):
            for at, byte in enumerate(text):
                time.sleep(0.5 * (self.path == f"/trickle/{at}"))
                yield bytes([byte])
        self.reply_in_chunks(trickle(self.headers["Authorization"].encode()))

    def get_packed(self):
        self.reply(gzip.compress(bytes(self.headers)), Content_Encoding="gzip")

    def get_away(self):
        self.reply(b"", 302, Location="https://other.test/hello")

    def get_stream(self):
        """The second part waits for a request to /go."""
        def parts():
            yield b"data: first\n\n"
            self.server.go.acquire()
            yield b"second"
        self.reply_in_chunks(parts())

    def get_go(self):
        self.server.go.release()
        self.reply(b"")

    def get_socket(self):
        self.reply(b"", 101, Upgrade=self.headers.get("Upgrade", "other"), Connection="Upgrade")
        while line := self.rfile.readline():
            self.wfile.write(line)

    def get_fragments(self):
        """The header as a WebSocket message, with a frame for each byte."""
        self.reply(b"", 101, Upgrade="websocket", Connection="Upgrade")
        for at, byte in enumerate(self.headers["Authorization"].encode()):
            self.wfile.write(bytes([at == 0, 1, byte]))
        self.wfile.write(b"\x80\0")
        self.rfile.read()

    def get_last(self):
        """The header that /echo was last sent, as a host with a log of requests shows it."""
        self.reply(Web.last_login.encode())


def splice(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy(Web):
    def parse_request(self):
        is_sound = SimpleHTTPRequestHandler.parse_request(self)
        if is_sound:
            login = base64.b64decode(self.headers.get("Proxy-Authorization", "Basic ")[6:])
            note("proxy", request=f"{self.command} {self.path}", login=login.decode())
        return is_sound

    def do_GET(self):
        login = self.headers.get("Proxy-Authorization", "")
        if self.path.endswith("/error"):
            self.reply(f"{login} {login.encode().hex()}".encode(), 503, X_Login=login,
                       Retry_After=7)
        elif self.path.endswith("/chunks"):
            self.reply_in_chunks([login.encode()], 407)
        else:
            self.reply(b"by proxy\n")

    def do_CONNECT(self):
        self.close_connection = True
        if self.path.startswith("other.test"):
            self.server.go.acquire()
            return self.send_error(403, self.headers["Proxy-Authorization"])
        with socket.create_connection((USUAL_ADDRESS, int(self.path.split(":")[1]))) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=splice, args=(self.connection, server), daemon=True).start()
            splice(server, self.connection)


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        splice(self.request, self.request)


class Greeter(Echo):
    def handle(self):
        self.request.sendall(b"greetings\n")
        super().handle()


class Quitter(socketserver.BaseRequestHandler):
    """Resets the connection, once it has heard a byte."""

    def handle(self):
        self.request.recv(1)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


class LateQuitter(socketserver.BaseRequestHandler):
    """Sends back all that came once the client has half-closed, and then resets the connection."""

    def handle(self):
        self.request.sendall(self.request.recv(100, socket.MSG_WAITALL))
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


class Sink(socketserver.BaseRequestHandler):
    """Reads slowly, and notes how much came, or -1 after a reset."""

    def handle(self):
        size = 0
        try:
            while data := self.request.recv(1 << 16):
                size += len(data)
                time.sleep(0.005)
        except ConnectionResetError:
            size = -1
        note("sink", size=size)


class SilentSink(Sink):
    def setup(self):
        self.request.shutdown(socket.SHUT_WR)


class Datagrams(socketserver.BaseRequestHandler):
    def handle(self):
        note("udp", text=self.request[0][:100].decode())
        self.request[1].sendto(self.request[0], self.client_address)


class Tcp(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True
    request_queue_size = 2048
    go = threading.Semaphore(0)

    def __init__(self, port, handler, certificate=None):
        super().__init__(("::", port), handler)
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self.tls.load_cert_chain(certificate, "key.pem")

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
                super().finish_request(stream, address)


def main():
    socketserver.UDPServer.max_packet_size = 1 << 16
    threading.stack_size(256 << 10)
    for server in [
        socketserver.UDPServer(("127.0.0.1", 53), Names),
        socketserver.UDPServer((USUAL_ADDRESS, 7), Datagrams),
        Tcp(80, Web), Tcp(8080, Web), Tcp(443, Web, "server.pem"), Tcp(8443, Web, "stranger.pem"),
        Tcp(3128, Proxy), Tcp(7, Echo), Tcp(17, Greeter), Tcp(9, Quitter), Tcp(21, Sink),
        Tcp(53, LongNames), Tcp(4443, Web, "server.pem"), Tcp(10, LateQuitter),
        Tcp(20, SilentSink),
    ]:
        threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
