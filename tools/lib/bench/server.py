"""vmm serve: what it adds to a command, and its memory under many clients and a large upload."""

import contextlib
import ctypes
import http.client
import json
import os
import re
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from method import HUNG_S, MEMORY_MIB, Sample, compare, output_of, show
from sandboxes import peak_mib

KEY = "a-key-for-the-benchmark"
CLIENTS, LOAD_S = 50, 60


@dataclass
class Server:
    pid: int
    port: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=HUNG_S)

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024


@contextlib.contextmanager
def serving() -> Iterator[Server]:
    output_of(["ip", "link", "set", "lo", "up"])
    output_of(["./vmm", "create", "box", "--rootfs", "rootfs.ext4", "--disk-size", "2G",
               "--memory", f"{MEMORY_MIB}M"])
    with subprocess.Popen(["./vmm", "serve", "--listen", "0"], stderr=subprocess.PIPE,
                          env={**os.environ, "E2B_API_KEY": KEY}) as process:
        try:
            said = process.stderr.readline() if process.stderr else b""
            yield Server(process.pid, int(said.rpartition(b":")[2]))
        finally:
            process.kill()
            output_of(["./vmm", "rm", "box"])


def headers(kind: str) -> dict[str, str]:
    return {"X-API-Key": KEY, "E2b-Sandbox-Id": "box", "Content-Type": f"application/{kind}"}


def start_message(*words: str) -> bytes:
    text = json.dumps({"process": {"cmd": words[0], "args": words[1:]}, "stdin": False}).encode()
    return struct.pack(">BI", 0, len(text)) + text


def run_by_server(client: socket.socket, request: bytes) -> None:
    client.sendall(request)
    answer = b""
    while not answer.endswith(b"\r\n0\r\n\r\n") and (more := client.recv(4096)):
        answer += more
    if b'"exitCode":0' not in answer:
        raise SystemExit(f"bench: the server has answered {answer!r}")


def run_by_library(library: ctypes.CDLL, box: ctypes.c_void_p) -> None:
    """The two structs are cut short, as a program of an older release would have them."""
    words = (ctypes.c_char_p * 2)(b"/bin/true")
    command = (ctypes.c_size_t * 2)(16, ctypes.addressof(words))
    result, task = (ctypes.c_size_t * 2)(12), ctypes.c_void_p()
    if (library.vmm_exec(box, command, ctypes.byref(task), None)
            or library.vmm_task_wait(task, result, None) or result[1]):
        raise SystemExit("bench: a command through libvmm has failed")
    library.vmm_task_free(task)


def compare_command(build: Path, rounds: int) -> None:
    def measure(by_server: bool) -> Sample:
        began = time.monotonic()
        run_by_server(client, request) if by_server else run_by_library(library, box)
        return {"A command, `true` (ms)": 1000 * (time.monotonic() - began)}

    library, box = ctypes.CDLL(str(build / "libvmm.so.0")), ctypes.c_void_p()
    body = start_message("/bin/true")
    lines = [f"{name}: {value}\r\n" for name, value in headers("connect+json").items()]
    request = (f"POST /process.Process/Start HTTP/1.1\r\n{''.join(lines)}"
               f"Content-Length: {len(body)}\r\n\r\n").encode() + body
    with serving() as server, socket.create_connection(("127.0.0.1", server.port)) as client:
        library.vmm_open(b"box", None, None, ctypes.byref(box), None)
        compare(lambda: measure(True), lambda: measure(False), rounds)


def be_client(server: Server, number: int, end: float) -> tuple[int, int]:
    """Its requests, and those that went wrong."""
    path, data = f"/files?path=/tmp/{number}", os.urandom(4096)
    steps = [("POST", path, data, headers("octet-stream"), b'"file"'),
             ("GET", path, None, headers("json"), data),
             ("POST", "/process.Process/Start", start_message("/bin/true"), headers("connect+json"),
              b'"exitCode":0'),
             ("GET", "/vmm/sandboxes", None, {"X-API-Key": KEY}, b'"box"')]
    count = errors = 0
    while time.monotonic() < end:
        with contextlib.closing(server.connect()) as connection:
            for method, url, body, fields, expected in steps:
                connection.request(method, url, body, fields)
                answer = connection.getresponse()
                count += 1
                errors += expected not in answer.read() or answer.status != 200
    return count, errors


def show_load(rounds: int) -> None:
    def measure() -> Sample:
        with serving() as server, ThreadPoolExecutor(CLIENTS) as pool:
            end = time.monotonic() + LOAD_S
            clients = [pool.submit(be_client, server, number, end) for number in range(CLIENTS)]
            sizes = []
            while time.monotonic() < end:
                time.sleep(1)
                sizes.append(server.resident_mib())
            counts, errors = zip(*(client.result() for client in clients))
        third = len(sizes) // 3
        return {
            f"{CLIENTS} clients for a minute: requests": sum(counts),
            "Those that went wrong": sum(errors),
            "The server's highest RSS in the second third of it (MiB)": max(sizes[third:-third]),
            "And in the last (MiB)": max(sizes[-third:]),
        }

    show(measure, rounds)


def measure_upload(mib: int) -> Sample:
    piece = os.urandom(1 << 20)
    with serving() as server, contextlib.closing(server.connect()) as connection:
        connection.request(
            "POST", "/files?path=/large", iter([piece] * mib), headers("octet-stream")
        )
        answer = connection.getresponse().read()
        if int(output_of(["./vmm", "exec", "box", "stat", "-c", "%s", "/large"])) != mib << 20:
            raise SystemExit(f"bench: the upload was cut short: {answer!r}")
        return {"The server's peak RSS, for an upload of 1 GiB and of 16 MiB (MiB)":
                peak_mib(server.pid)}


def compare_upload(rounds: int) -> None:
    compare(lambda: measure_upload(1024), lambda: measure_upload(16), rounds)
