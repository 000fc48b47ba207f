"""seeds.py DIRECTORY: writes each fuzzer's first inputs, and the disks that two of them damage."""

import gzip
import io
import lzma
import os
import random
import ssl
import struct
import sys
import tarfile
from pathlib import Path

from chunks import DISK, END, TASKS, LOG, MACHINE, MANIFEST, MEMORY, MEMORY_ZEROS, PROCEED
from containers import entry, layout_of, tar
from disks import BLOCK, changed_copy, debugfs, digest, make_disk, write
from harness import TOP

SNAPSHOT = TOP / "tests/fixtures/format-1.snapshot"
REQUEST = (b"POST /x HTTP/1.1\r\nHost: a.test\r\nAuthorization: Bearer vmm-secret-K-placeholder\r\n"
           b"Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
UPGRADE = b"GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
RESPONSES = [b"HTTP/1.1 200 OK\r\nContent-Length: 16\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n",
             b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n10\r\n",
             b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"]
QUERY = b"\1\2\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1"
RESPONSE = QUERY[:7] + b"\1" + QUERY[8:] + b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4\1\2\3\4"


def piece(data):
    data = data.encode() if isinstance(data, str) else data
    return (bytes([len(data)]) if len(data) < 255 else struct.pack("<BH", 255, len(data))) + data


def fields(*parts):
    """Each part is one struct, as words."""
    return "".join("".join(f"{word}\0" for word in part.split()) + "\0" for part in parts).encode()


def noise(count, size, kinds):
    """For the fuzzers whose input is a series of steps, any bytes are a fair start."""
    chance = random.Random(1)
    return [bytes([number % kinds]) + bytes(byte % 191 for byte in chance.randbytes(size))
            for number in range(count)]


def client_hello():
    out = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), out, False, "a.test")
    try:
        client.do_handshake()
    except ssl.SSLWantReadError:
        pass
    return out.read()


def agent():
    def frame(kind, stream=0, value=0, payload=b""):
        return bytes([10, kind, stream, value, 0]) + piece(payload)

    saved = fields("next_task=2 names=1 tasks=1", "text=a.test peer=", "title=t reason= id=1",
                   "bytes=2") + b"a\0" + fields(*["offset=1"] * 7)
    program = struct.pack("<III", 2, 1, 0) + b"/bin/sh\0sh\0"
    talk = (frame(14) + frame(5, 1, payload=b"out\n") + frame(22, value=1, payload=program)
            + frame(15, payload=struct.pack("<QQ", 1, 1)) + b"\2" + piece("in") + frame(7))
    end = frame(6, 1) + frame(6, 2) + frame(1, value=3) + b"\6"
    console = b"\1" + piece("vmm-agent: no root\n\x1b[2J\n") + b"\x09"
    return [b"\4\0\0" + talk + end + console, b"\4\1\x09" + talk + b"\x08" + end,
            b"\3" + piece(saved) + end]


def session_reader():
    def event(kind, number, size, body=b""):
        return bytes([kind, number]) + struct.pack("<H", size) + piece(body)

    status = event(17, 1, 544, struct.pack("<II", 0x4b, 3))
    talk = (event(0, 1, 8) + event(6, 1, 360) + event(7, 1, 16, b"\1") + event(10, 1, 3, b"hi")
            + event(8, 1, 24, bytes(20) + b"a\0b") + event(16, 1, 4, b"\x1b\na")
            + event(18, 0, 19, bytes(16) + b"hi"))
    saved = (event(21, 0, 80, struct.pack("<4Q", 5, 0, 0, 1))
             + event(22, 0, 392, bytes(8) + b"a.test") + event(23, 0, 1408, b"\2")
             + event(24, 0, 1))
    return [b"\0" + talk + status, b"\1" + saved + status]


def file_entry():
    return [struct.pack("<6I2Q", 8, 0, 0o100644, 0, 0, 0, 3, 0) + b"/a\0b\0c\0\0"]


def config():
    run = ("memory: 1G\ncpus: 2\nallow: [a.test, '*.b.test:443']\nenv: {A: b, C: }\nttl: 1h30m\n"
           "interactive: yes\ncommand: [sh, -c, &a 'x', *a]\n")
    words = "--config f -m 512M -it --env-file f -eA=b --disk d:ro --cpu-quota 50% -- ls".split()
    definitions = sorted((TOP / "guest/images").glob("*.yaml"))
    return [*(b"\0\0" + run.encode(codec) for codec in ("utf-8", "utf-16", "utf-8-sig")),
            b'\0\1{"memory": 512.0, "publish": ["8080:80"], "name": "\\ud83d\\ude00"}',
            *(b"\1\0" + path.read_bytes() for path in definitions),
            b"\2\0" + piece("cpus: 1\n") + b"".join(map(piece, words))]


def devices():
    def start(kind):
        return bytes([kind, 0, *[0] * (kind < 2), 0, 0, 0])

    disk = b"".join(bytes([0x3a, kind, 3, 9, 0, 0]) for kind in (1, 0, 2, 3, 4, 0, 5))
    packets = b"".join(bytes([0x3a, 8, 120, 0, 0x3a, op, 9, 150, 0, 0, 0x37, event, 40])
                       for op, event in [(1, 0), (5, 5), (7, 2), (4 + 64, 5), (3, 1)])
    return [start(0) + disk, start(2) + packets, *noise(32, 120, 8)]


def diff():
    return [bytes([form, form, pair]) for form in range(6) for pair in range(4)]


def gateway_events():
    names = b"Web.Test.", b"a\n\xff" * 200
    return [b"\0" + struct.pack("<Q2IHB", 2, 7, 1, 80, 6), b"\0" + struct.pack("<3Q", 3, 1, 9),
            *(start + name for name in names for start in (
                b"\0" + struct.pack("<QIH", 1, 7, 1),
                b"\1" + struct.pack("<2I4Q", 1, 7, 2, 0, 0, 0),
                b"\1" + struct.pack("<3I", 2, 7, 0), b"\1" + struct.pack("<3I", 2, 7, 6))),
            *(b"\2" + struct.pack("<256s2I128x", name, 0, 8) for name in names)]


def http():
    return [bytes([check, route, 0]) + piece(request) + b"\1" + piece(response) + b"\2\3"
            for check, route, request, response in zip(
                [2, 1, 2, 0], [0, 1, 0, 2], [REQUEST] * 3 + [UPGRADE], RESPONSES)]


def image():
    def item(kind, name, data=b"", key=""):
        return bytes([kind]) + piece(name) + piece(data) + piece(key) + b"\xed\x0d\0\1"

    low = (item(1, "d") + item(0, "d/f", "text", "user.a") + item(2, "l", "d") + item(5, "h", "d/f")
           + item(0, "l/../g", "x", "security.capability") + item(4, "p"))
    high = item(0, "d/.wh.f") + item(0, "d/.wh..wh..opq") + item(0, "l/new", "y") + item(1, "h")
    root = tar("a", entry("b", "symlink", to="a"), entry("c", "device", devmajor=1),
               entry("d", xattrs={"user.k": b"v"}))
    layout = layout_of("layout", root, pack=bytes, Env=["A=b"], Cmd=["sh"], User="1:1",
                       Labels={"vmm.init": "true"})
    layout.tag(layout.index("arm64", "amd64"), "many")
    files = [(str(path.relative_to("layout")), path.read_bytes())
             for path in sorted(layout.path.rglob("*")) if path.is_file()]
    one = layout_of("one", root.rstrip(b"\0"), pack=gzip.compress, Env=["A=b"], Entrypoint="sh")
    small = [(str(path.relative_to("one")), path.read_bytes())
             for path in sorted(one.path.rglob("*")) if path.is_file()]
    with io.BytesIO() as old:
        with tarfile.open(fileobj=old, mode="w", format=tarfile.GNU_FORMAT) as archive:
            archive.addfile(entry("n" * 200)[0])
        gnu = old.getvalue()[:2048]
    return [b"\0" + root[:4096], b"\0" + gzip.compress(root, mtime=0), b"\0" + lzma.compress(root),
            b"\0" + gnu, b"\1" + low, b"\2" + low + b"\xff" + high,
            *(b"\1" + b"".join(item(0, *file) for file in each) for each in (files, small)),
            *(bytes([3, pair]) for pair in range(4))]


def jail():
    def notice(kind):
        return bytes([4 | 8, 8]) + struct.pack("<II", 0, kind)

    def event(kind):
        return bytes([1 | 16, 4]) + struct.pack("<I", kind)

    return [notice(0) + b"".join(map(event, range(5))) + notice(1) * 17, notice(0) + notice(2)]


def kernel():
    elf = (b"\x7fELF\2\1\1".ljust(16, b"\0")
           + struct.pack("<HHIQQQIHHHHHH", 2, 62, 1, 1 << 24, 64, 0, 0, 64, 56, 1, 0, 0, 0)
           + struct.pack("<IIQQQQQQ", 1, 5, 120, 0, 1 << 24, 8, 1 << 20, 0) + b"kernel!\0")
    packed = bytearray(2048)
    for at, form, value in [(0x1f1, "B", 1), (0x1f4, "I", 64), (0x1fe, "H", 0xaa55),
                            (0x200, "H", 0x6aeb), (0x202, "4s", b"HdrS"), (0x206, "H", 0x20f),
                            (0x211, "B", 1), (0x22c, "I", 0x7fffffff), (0x230, "I", 1 << 21),
                            (0x236, "H", 3), (0x238, "I", 2047), (0x258, "Q", 1 << 24),
                            (0x260, "I", 1 << 22)]:
        struct.pack_into("<" + form, packed, at, value)
    return [b"\0\1" + piece("initrd") + bytes(image) for image in (elf, packed)]


def packets():
    def frame(protocol, body):
        head = struct.pack(">BBHIBBHII", 0x45, 0, 20 + len(body), 0, 64, protocol, 0, 1, 2)
        checksum = -sum(struct.unpack(">10H", head)) % 0xffff
        return bytes(12) + b"\x08\0" + head[:10] + struct.pack(">H", checksum) + head[12:] + body

    return [QUERY, RESPONSE, REQUEST, client_hello(), frame(1, b"\x08" + bytes(11)),
            frame(17, struct.pack(">4H", 1, 53, 8 + len(QUERY), 0) + QUERY),
            frame(6, struct.pack(">HHIIBBHI", 1, 80, 0, 0, 0x50, 2, 100, 0))]


def archive():
    def head(kind, name=b"", size=0):
        return struct.pack("<HHIQqqII", kind, len(name), 0o6755, size, 1, 1, 0, 0) + name

    file = struct.pack("<I", 2) + b"hi" + bytes(4)
    return [head(1, size=2) + file,
            head(2) + head(3, b"l", 2) + b".." + head(2, b"d") + head(1, b"f", 2) + file + head(0)
            + head(4, b"o") + head(0),
            head(2) + head(5, b"s") + struct.pack("<IQ", 0xffffffff, 9000) + file
            + head(6, b"h", 2) + b"/s" + head(0),
            head(2) + head(2, b".git") + head(1, b"index") + struct.pack("<I", 77) + b"DIRC"
            + struct.pack(">II60xH", 4, 1, 1) + b"\0a\0" + bytes(4) + head(0) + head(0)]


def staging():
    """Each request is a kind, a number, the index of a name, and a payload."""
    def requests(*pairs):
        return b"".join(bytes([kind, 1, name, 2]) + b"hi" for kind, name in pairs)

    return [bytes([choices]) + requests((5, 0), (0, 0), (1, 4), (2, 0), (7, 1), (6, 0), (4, 0))
            + requests((5, 0), (9, 2), (10, 0), (5, 1), (13, 0), (6, 0), (15, 0), (16, 0))
            for choices in range(4)]


def proxy():
    def said(who, data):
        return bytes([who, 3]) + piece(data)

    tunnel = said(1, b"HTTP/1.1 200 OK\r\n\r\n")
    exchange = said(0, REQUEST) + said(1, RESPONSES[2]) + b"\3\0\1\1\1\0\2"
    return [b"\x08\2\0" + exchange, b"\x08\1\1" + exchange, b"\x08\2\2" + tunnel + exchange,
            b"\0\1\0" + said(0, b"GE") + said(1, b"hi") + said(0, REQUEST[4:]),
            *(bytes([choices, 2, 0]) + said(0, client_hello()) + said(1, b"\x16\3\3\0\1x")
              for choices in (8, 104)), b"\7" + said(0, QUERY) + said(1, QUERY)]


def serve():
    chunks = b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\n"
    yield b"\0\7GET /a%20?b=c+d&e HTTP/1.1\r\nA:\r\n\r\nPOST / HTTP/1.1\r\n" + chunks
    yield b"\0\7PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nhi"
    yield b'\1\7--B\r\nContent-Disposition: form-data; filename="%22"\r\n\r\nhi\r\n--B--'
    yield b"\2\7HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\n" + chunks
    yield b"\2\7HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi"
    yield b"\4\7" + struct.pack("<HIIQ4sHIIQ2s", 4, 0, 200, 2, b"A\0b\0", 2, 1, 0, 0, b"hi")
    yield b"\3\7\x08" + bytes(39) + b"/a\0b\0c\0\0"


def snapshot():
    def manifest(more, recorded=""):
        marks = f"digests={digest(bytes(16384))} " * (1 + recorded.count("="))
        return bytes([MANIFEST]) + piece(fields(
            f"layout=1 cpus=1 memory_bytes={64 << 20} disk_bytes=32768 {more} {marks}",
            f"format=1 id={'0' * 20} lasting=1 config.name=box config.rootfs=/root {recorded}"))

    disk, end = bytes([DISK, 2, 4]), bytes([END, 0])
    state = bytes([MACHINE]) + piece("state") + bytes([TASKS]) + piece("\0")
    memory = bytes([MEMORY, 0, 8, MEMORY_ZEROS, 2, 2])
    text = fields("layout=1 cpus=1 memory_bytes=1048576",
                  f"format=1 id={'0' * 20} config.name=box config.rootfs=/root")
    return [b"\4" + struct.pack("<3I", 0, len(text), 0) + piece(text)
            + struct.pack("<3I", 1, 2, 3) + piece("state"),
            b"\10" + struct.pack("<IIQIIQ", 1, 8192, 4096, 2, 4096, 0) + bytes(4096)
            + struct.pack("<IIQ", 3, 0, 0),
            b"\0" + manifest("disk_only=1") + disk + end, b"\2" + SNAPSHOT.read_bytes()[:2048],
            b"\0" + manifest("", "config.disks=/d:ro config.kernel=/k") + memory + end + state,
            b"\1" + manifest("") + memory + bytes([PROCEED, 0, LOG, 1, 10]) + disk + end + state]


def stack():
    tcp = b"\0\0\0\0" + b"\5\0" + b"\1\0" + b"\1" + piece("hello") + b"\x09\x08\x40\1\0"
    fin = b"\3\0\1\0\0\0"
    return [tcp + fin + b"\x0a\1\1\0", tcp + b"\1\1\xff" * 9 + b"\x0c\x0a\x0b" + fin,
            b"\0\1\0" + piece("ping") + b"\5\0\x09\x08\x09\x0c\x13",
            b"\0\2\0" + piece(QUERY) + b"\5\0",
            b"\0\2\0" + piece(QUERY) + b"\5\2" + piece(RESPONSE),
            b"\0\4\0\0\5\0\1\0\1" + piece(struct.pack(">H", len(QUERY)) + QUERY) + b"\x09" * 4
            + b"\5\2" + piece(RESPONSE) + b"\x09" * 3 + fin,
            b"\0\3\0" + piece(b"\x08" + bytes(11)), b"\x87\x09\1\0\x08\x09\1\0", b"\x47\x08\4\1\0"]


def tcp():
    """After the SYN's options: the handshake's end, bytes each way, a timeout, and both FINs."""
    def segment(size=0, gap=0, flags=0):
        return bytes([0, flags, gap, 0, 0, size])

    rest = (segment() + segment(9) + segment(9, gap=20) + b"\1\x3f\2\x12\3\x3f" + segment()
            + b"\4" + segment(flags=1) + segment())
    return [b"\0\0\x3f\7" + rest, b"\1\0\x3f\0" + segment(flags=2) + rest]


def readers():
    messages = b"".join(bytes([kind]) + piece("A /a\x1b\n") for kind in (0, 1, 2, 3, 5, 4))
    return [bytes([0, form]) + messages for form in range(5)] + [
        b"\1" + piece(fields("settings.kernel=full settings.environment=A=b")) + bytes(24) + b"a"]


def registry():
    challenge = b"\1" + piece('Bearer realm="https://t.test/\\"a?b",service=r.test') + piece("")
    token = b"\0" + piece("") + piece('{"token": "", "access_token": "t"}')
    complaint = b"\3" + piece("") + piece('{"errors": [{"message": "no"}]}')
    return [challenge + bytes([kinds]) + token + complaint for kinds in range(3)]


def texts():
    seal = f'"seq":1,"key":"{"58" + "66" * 31}","hash":"{"0" * 64}","signature":"{"0" * 128}"}}\n'
    kinds = [
        ["*.a.test:80,443-445/tcp", "[2001:db8::]/32:53/udp", "10.0.0.0/8", "K@a.test:443",
         "127.0.0.1:8080:80"],
        ["http://u:p%40@proxy.test:3128/\n.a.test,192.0.2.0/24,[::1]:80"],
        ["r.test:5000/a/b:tag@sha256:" + "0" * 64, "0123456789abcdef.layer:4096:77", "v:/data:ro"],
        ["1.5GiB", "1h30m", "10MB/s", "50%"],
        ["é\x1b[2J\u202e\u0085"],
        [fields(f"format=1 id={'0' * 20} state=1 config.name=box config.allow=a config.allow=b")],
        [struct.pack("<8sIIQQ", b"vmmlayer", 1, BLOCK, 0, 0).ljust(BLOCK, b"\0") + b"\xf0\1"],
        ['{"format":2,"event":"create",' + seal, '{"event":"create"}\n'],
        ["-----BEGIN CERTIFICATE-----\r\nMIIB\r\n-----END CERTIFICATE-----\r\n"],
        ["`--ip` needs `--tap`; run: `vmm update a --allow +b`"],
        ["é\x1b[1;31m\x1b[?25l\x1b]52;c;YQ==\a\x1b(B\x1b[6n\u009b"]]
    return [bytes([number]) + (text if isinstance(text, bytes) else text.encode())
            for number, kind in enumerate(kinds) for text in kind]


def make_disks():
    """Without checksums, but for one, since they would stop nearly all damage at the door."""
    for number, features in enumerate(["^metadata_csum", "^metadata_csum,^64bit,^extent",
                                       "^metadata_csum,inline_data", "metadata_csum"]):
        base = make_disk(f"base-{number}", "-N", "64", "-O", features, size="8M")
        debugfs(base, "mkdir etc", "mkdir work", "mkdir gone", write("/etc/hosts", b"1 a\n"),
                write("/work/a.c", b"one\ntwo\nthree\n"), write("/gone/big", b"x\0" * 30000),
                "symlink short /etc", f"symlink long /{'l' * 99}", "ea_set /etc user.a b")
        changed = changed_copy(
            base, "rm /work/a.c", write("/work/a.c", b"one\n2\nthree"), "rm /gone/big",
            "rmdir gone", write("/work/holes", b"a" + bytes(9000) + b"b"),
            "ln /work/a.c /work/twin", "rm short", "symlink short /work", "mknod pipe p",
            "sif /etc/hosts mode 0104755", f"ea_set /work user.long {'v' * 300}",
            path=f"changed-{number}")
        if number % 2 == 0:
            Path("block").write_bytes(b"journal\n".ljust(BLOCK, b"\0"))
            debugfs(changed, "jo", "jw -b 1500 block", "jw -r 1501 /dev/null", "jc")


def main():
    top = Path(sys.argv[1]).absolute()
    (top / "disks").mkdir(parents=True)
    os.chdir(top / "disks")
    make_disks()
    for maker in (agent, config, devices, diff, file_entry, gateway_events, http, image, jail,
                  kernel, packets, archive, proxy, readers, registry, serve, session_reader,
                  snapshot, stack, staging, tcp, texts):
        folder = top / "seeds" / maker.__name__
        folder.mkdir(parents=True)
        for number, seed in enumerate(maker()):
            (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
