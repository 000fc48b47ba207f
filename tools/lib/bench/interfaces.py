"""The same small and large jobs through each interface, to show where one is the slowest."""

import contextlib
import importlib
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from method import HUNG_S, MEMORY_MIB, Sample, show, started
from server import Server, headers, serving, start_message

SIZES = {"100 bytes": 100, "8 MiB": 8 << 20}
PATH = "/dev/shm/file"


@dataclass
class Interface:
    """Each reply may have more than the guest's bytes, or have them encoded."""

    run: Callable[[list[str]], bytes]
    write: Callable[[bytes], object]
    read: Callable[[], bytes]


def use_cli() -> Interface:
    def run(words: list[str]) -> bytes:
        return subprocess.run(["./vmm", "exec", "box", "--", *words], stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, check=True).stdout

    def write(data: bytes) -> None:
        Path("file").write_bytes(data)
        subprocess.run(["./vmm", "cp", "file", f"box:{PATH}"], check=True)

    def read() -> bytes:
        subprocess.run(["./vmm", "cp", f"box:{PATH}", "back"], check=True)
        return Path("back").read_bytes()

    return Interface(run, write, read)


def use_python(build: Path) -> Interface:
    os.environ["VMM_LIBRARY"] = shutil.copy(build / "libvmm.so.0", os.getcwd())
    sys.path.append(str(Path(__file__).parents[3] / "sdk/python"))
    box = importlib.import_module("vmm").Sandbox.open("box")
    return Interface(lambda words: str(box.run(words, check=True).stdout).encode(),
                     partial(box.files.write, PATH), partial(box.files.read, PATH))


def use_server(server: Server) -> Interface:
    def ask(method: str, url: str, kind: str, body: bytes | None = None) -> bytes:
        connection.request(method, url, body, headers(kind))
        answer = connection.getresponse()
        if answer.status != 200:
            raise SystemExit(f"bench: the server has answered {answer.read()!r}")
        return answer.read()

    connection = server.connect()
    return Interface(
        lambda words: ask("POST", "/process.Process/Start", "connect+json", start_message(*words)),
        partial(ask, "POST", f"/files?path={PATH}", "octet-stream"),
        partial(ask, "GET", f"/files?path={PATH}", "json"))


@contextlib.contextmanager
def use_mcp() -> Iterator[Interface]:
    def call(tool: str, **arguments: str) -> bytes:
        requests.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
            "name": tool, "arguments": arguments}}).encode() + b"\n")
        requests.flush()
        if b'"isError":true' in (answer := answers.readline())[:200] + answer[-200:]:
            raise SystemExit(f"bench: the MCP server has answered {answer[:200]!r}")
        return answer

    with started(["./vmm", "mcp", "--rootfs", "rootfs.ext4", "--memory", f"{MEMORY_MIB}M",
                  "--max-result", "10M"], subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        requests = open(process.stdin.fileno(), "wb", closefd=False)
        answers = open(process.stdout.fileno(), "rb", 1 << 16, closefd=False)
        yield Interface(lambda words: call("run_command", command=" ".join(words)),
                        lambda data: call("write_file", path=PATH, content=data.decode()),
                        partial(call, "read_file", path=PATH))
        process.stdin.close()
        process.wait(HUNG_S)


def measure(interfaces: dict[str, Interface]) -> Sample:
    def time_job(title: str, job: Callable[[], object], least_bytes: int = 0) -> None:
        began = time.monotonic()
        reply = job()
        sample[f"{title}, {name} (ms)"] = 1000 * (time.monotonic() - began)
        if isinstance(reply, bytes) and len(reply) < least_bytes:
            raise SystemExit(f"bench: {name} has cut its reply short")

    sample: Sample = {}
    for name, interface in interfaces.items():
        time_job("Run `true`", partial(interface.run, ["/bin/true"]))
        for size, count in SIZES.items():
            data = random.randbytes(count // 2).hex().encode()
            time_job(f"Write {size}", partial(interface.write, data))
            time_job(f"Read {size}", interface.read, count)
            time_job(f"Print {size}", partial(interface.run, ["/bin/cat", PATH]), count)
    return dict(sorted(sample.items()))


def show_jobs(build: Path, rounds: int) -> None:
    with serving() as server, use_mcp() as mcp:
        interfaces = {"the CLI": use_cli(), "Python": use_python(build),
                      "the server": use_server(server), "MCP": mcp}
        measure(interfaces)
        show(partial(measure, interfaces), rounds)
