"""QEMU, stripped of all that it can do without: no ACPI, no timer chips, and a read-only root.
It also carries passt, which is a network and no monitor."""

import contextlib
import json
import os
import select
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, Any

from contenders import TAP, TO_BE_SAVED, USER_ADDRESS, USER_ROUTER, Guest, Peer, Restore
from method import Process, await_line, started

NETWORKS = {"tap": f"tap,ifname={TAP},script=no,downscript=no,vhost=off", "user": "user,ipv6=off"}
PASST_MTU = 65520  # what its DHCP would set
RESEND_S = 0.02


def machine(guest: Guest, netdev: str | None = None) -> list[str]:
    words = ["qemu-system-x86_64", "-accel", "kvm", "-cpu", "host", "-m", str(guest.memory_mib),
             "-M", "microvm,x-option-roms=off,pit=off,pic=off,rtc=off,acpi=off",
             "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
             "-global", "virtio-mmio.force-legacy=false", "-global", "virtio-mmio.ioeventfd=on",
             "-kernel", "vmlinux", "-append", guest.kernel_line("reboot=t root=/dev/vda ro"),
             "-drive", f"id=root,file={guest.root},format=raw,if=none,readonly=on,aio=io_uring",
             "-device", "virtio-blk-device,drive=root"]
    for number, disk in enumerate(guest.disks):
        access = "readonly=on" if disk.is_read_only else "readonly=off"
        words += ["-object", f"iothread,id=io{number}", "-drive",
                  f"id=disk{number},file={disk.path},format=raw,if=none,{access},aio=io_uring",
                  "-device", f"virtio-blk-device,drive=disk{number},iothread=io{number}"]
    if guest.network:
        words += ["-netdev", f"{netdev or NETWORKS[guest.network]},id=net",
                  "-device", "virtio-net-device,netdev=net"]
    return [*words, "-serial", "stdio"] if guest.script else words


def machine_with_passt(guest: Guest) -> list[str]:
    """passt goes into the background once it listens, and ends with QEMU. It is told what it would
    otherwise copy from the host's way out, which the benchmark's namespace lacks."""
    passt = (f"passt --quiet --one-off --socket passt.socket --runas {os.getuid()}:{os.getgid()} "
             f"--ipv4-only --interface lo --address {USER_ADDRESS} --netmask 24 "
             f"--gateway {USER_ROUTER} --mac-addr 06:00:00:00:00:02 --dns none --search none")
    guest = replace(guest, script=f"ip link set eth0 mtu {PASST_MTU}; {guest.script}")
    script = f"rm -f passt.socket; {passt} 2>passt.log || {{ cat passt.log >&2; exit 1; }}"
    return ["sh", "-c", f'{script}; exec "$@"', "sh",
            *machine(guest, "stream,server=off,addr.type=unix,addr.path=passt.socket")]


@dataclass
class Controlled:
    process: Process
    control: IO[str]  # speaks QMP

    def ask(self, command: str, **arguments: Any) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.control,
              flush=True)
        return next(answer for answer in map(json.loads, self.control)
                    if "return" in answer or "error" in answer)["return"]

    def migrate(self, uri: str) -> float:
        """Returns the downtime that QEMU reports, and ends it."""
        self.ask("qmp_capabilities")
        self.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.ask("migrate", uri=uri)
        while (answer := self.ask("query-migrate"))["status"] not in ("completed", "failed"):
            time.sleep(0.2)
        self.process.kill()
        self.process.wait()
        return float(answer["downtime"])


@contextlib.contextmanager
def controlled(*words: str, tap: str | None = None,
               fds: tuple[int, ...] = ()) -> Iterator[Controlled]:
    """Its guest is TO_BE_SAVED, on the TAP if there is one."""
    guest = replace(TO_BE_SAVED, network="tap" if tap else None)
    ours, theirs = socket.socketpair()
    words = (*machine(guest, NETWORKS["tap"].replace(TAP, tap or TAP)), *words,
             "-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control")
    with ours, theirs, \
            started(list(words), subprocess.PIPE, fds=(theirs.fileno(), *fds)) as process:
        theirs.close()
        yield Controlled(process, ours.makefile("rw"))


@contextlib.contextmanager
def restore() -> Iterator[int]:
    """A line that comes before the console is restored is lost, so it is sent until it is taken."""
    with open("qemu.state", "rb") as state, \
            controlled("-incoming", f"fd:{state.fileno()}", fds=(state.fileno(),)) as qemu:
        process = qemu.process
        assert process.stdin and process.stdout
        while not select.select([process.stdout], [], [], RESEND_S)[0]:
            process.stdin.write(b"\n")
        await_line(process, b"over")
        yield process.pid


def save() -> Restore:
    with controlled() as qemu:
        await_line(qemu.process, b"ready")
        qemu.migrate("exec:cat >qemu.state")
    return restore


QEMU = Peer("QEMU microvm", ["start", "warm-boot", "restore", "memory", "fio", "tap", "gateway",
                             "connections", "gcc", "counts"], machine=machine, save=save)
PASST = Peer("passt", ["gateway", "connections"], machine=machine_with_passt)
