"""Firecracker, alone and in its jailer. Both have its default seccomp filters."""

import contextlib
import itertools
import json
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from contenders import TAP, TO_BE_SAVED, Guest, Peer, Restore
from method import await_line, output_of, started

# Of its own default options, those that our kernel knows. It adds the root's.
KERNEL_OPTIONS = "reboot=k swiotlb=noforce"
SOCKETS = map("firecracker{}.socket".format, itertools.count())  # It refuses a name that is taken.
FREE_HUGE_PAGES = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
NOBODY = "65534"
JAIL = Path("jails/firecracker/box/root")


def choose_pages(guest: Guest) -> str:
    """Its manual advises hugetlbfs, for which the host must have set pages aside. A snapshot of
    such a guest could not be mapped from its file."""
    free_mib = 2 * int(FREE_HUGE_PAGES.read_text()) if FREE_HUGE_PAGES.exists() else 0
    return "2M" if free_mib >= guest.memory_mib and guest != TO_BE_SAVED else "None"


def configure(guest: Guest, folder: Path = Path()) -> list[str]:
    """Writes a new file in FOLDER, and gives the options that name it from there. Its manual
    advises the default engine for production, and io_uring for the most requests a second."""
    if guest.network:
        guest = replace(guest, network="tap")  # It has no other kind.
    engine = "Async" if guest.needs_io_uring else "Sync"
    drives = [{"drive_id": "root", "path_on_host": guest.root, "is_root_device": True,
               "is_read_only": True}]
    drives += [{"drive_id": f"disk{number}", "path_on_host": disk.path, "is_root_device": False,
                "is_read_only": disk.is_read_only, "io_engine": engine}
               for number, disk in enumerate(guest.disks)]
    with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".json", delete=False) as file:
        json.dump({
            "boot-source": {"kernel_image_path": "vmlinux",
                            "boot_args": guest.kernel_line(KERNEL_OPTIONS)},
            "machine-config": {"vcpu_count": 1, "mem_size_mib": guest.memory_mib,
                               "huge_pages": choose_pages(guest)},
            "drives": drives,
            "network-interfaces": [{"iface_id": "net", "host_dev_name": TAP}] * bool(guest.network),
        }, file)
    Path(file.name).chmod(0o644)
    return ["--config-file", Path(file.name).name, "--level", "Error"]


def machine(guest: Guest) -> list[str]:
    return ["./firecracker", "--no-api", *configure(guest)]


def jailed_machine(guest: Guest) -> list[str]:
    """The command can be run once. It makes no cgroup and no network namespace, and the files
    are in its jail already. They are copies, since a new link changes a file's times, and vmm
    would then take its own kernel and root for new ones."""
    shutil.rmtree("jails", ignore_errors=True)
    JAIL.mkdir(parents=True)
    output_of(["cp", "--sparse=always", "vmlinux", guest.root, str(JAIL)])
    return ["./jailer", "--id", "box", "--exec-file", "firecracker", "--chroot-base-dir", "jails",
            "--uid", NOBODY, "--gid", NOBODY, "--cgroup-version", "2",
            "--", "--no-api", *configure(guest, JAIL)]


def ask(api: str, request: str, **body: Any) -> None:
    """It is timed, and Python's HTTP client would take longer than the server."""
    text = json.dumps(body)
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(api)
        link.sendall(f"{request} HTTP/1.1\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())
        answer = link.recv(4096).decode()
    if not answer.startswith("HTTP/1.1 204"):
        raise subprocess.SubprocessError(f"Firecracker has refused {request}:\n{answer}")


@contextlib.contextmanager
def restore() -> Iterator[int]:
    """The memory is mapped from its file, which needs no server of page faults."""
    api = next(SOCKETS)
    with started(["./firecracker", "--api-sock", api], subprocess.PIPE) as process:
        await_line(process, b"Listening on API socket")
        ask(api, "PUT /snapshot/load", snapshot_path="firecracker.state", resume_vm=True,
            mem_backend={"backend_type": "File", "backend_path": "firecracker.memory"})
        assert process.stdin
        process.stdin.write(b"\n")
        await_line(process, b"over")
        yield process.pid


def save() -> Restore:
    api = next(SOCKETS)
    with started(["./firecracker", "--api-sock", api, *configure(TO_BE_SAVED)]) as process:
        await_line(process, b"ready")
        ask(api, "PATCH /vm", state="Paused")
        ask(api, "PUT /snapshot/create", snapshot_path="firecracker.state",
            mem_file_path="firecracker.memory")
    return restore


FIRECRACKER = Peer("Firecracker",
                   ["start", "restore", "pool", "memory", "crowd", "fio", "tap", "gcc", "python",
                    "npm"], ["firecracker"], machine=machine, save=save)
JAILER = Peer("Firecracker, jailed", ["start"], ["firecracker", "jailer"], needs_root=True,
              machine=jailed_machine)
