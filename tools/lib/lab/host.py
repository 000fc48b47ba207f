"""The emulated host: QEMU's software CPU has AMD-V, so Linux on it offers a real /dev/kvm."""

import ctypes
import itertools
import os
import select
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import frames
from frames import Port

BOOT_LIMIT_S = 300
IDLE_LIMIT_S = 3600
NUDGE_PERIOD_S = 0.5
PR_SET_PDEATHSIG = 1
# With ERMS, Linux clears and copies memory by `rep stosb`, which QEMU emulates a byte at a time.
CPU = "max,-erms"
# With more than one, QEMU 7.2 now and then crashes or hangs a guest, under any monitor.
CPUS = os.environ.get("VMM_LAB_CPUS", "1")


class LabError(Exception):
    pass


def died(console: Path, when: str) -> LabError:
    lines = console.read_text(errors="replace").splitlines()[-30:] if console.exists() else []
    headline = f"the emulated host stopped {when}; the fault is the lab's"
    return LabError("\n".join([headline, *lines]))


def nudge(port: Port) -> None:
    """At a VM exit QEMU 7.2 rewrites the CPU's interrupt requests without a lock, and can drop one
    that has just come. If that was the one-shot timer's, the host sleeps until some other interrupt
    revives it. So send it frames that mean nothing."""
    # The client forwards signals, which it can do only if no other thread takes them.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while True:
        time.sleep(NUDGE_PERIOD_S)
        port.send(0, frames.NUDGE)


def boot(checkout: Path, boot_files: Path, console: Path) -> Port:
    """Returns once the server answers. QEMU dies with this process."""
    ours, theirs = socket.socketpair()
    share = "local,security_model=none,multidevs=remap"
    with console.open("wb") as log, theirs:
        subprocess.Popen(
            ["qemu-system-x86_64", "-M", "q35", "-accel", "tcg,thread=multi", "-cpu", CPU,
             "-smp", CPUS, "-m", "8G", "-nodefaults", "-no-user-config", "-no-reboot",
             "-display", "none", "-serial", "stdio",
             "-kernel", boot_files / "kernel", "-initrd", boot_files / "initrd",
             "-append", "console=ttyS0 quiet panic=-1 oops=panic mitigations=off "
                        f"CHECKOUT_HEX={os.fsencode(checkout).hex()} "
                        f"BOOT_FILES_HEX={os.fsencode(boot_files).hex()}",
             "-virtfs", f"{share},mount_tag=real,readonly=on,path=/",
             "-virtfs", f"{share},mount_tag=checkout,path={str(checkout).replace(',', ',,')}",
             "-chardev", f"socket,id=port,fd={theirs.fileno()}",
             "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=port"],
            stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[theirs.fileno()],
            start_new_session=True,
            preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
    port = Port(ours.detach())
    if not select.select([port.fd], [], [], BOOT_LIMIT_S)[0] or not port.receive():
        raise died(console, "while booting")
    threading.Thread(target=nudge, args=(port,), daemon=True).start()
    return port


class Switchboard:
    """Shares one emulated host among the clients of a Unix socket, a job for each."""

    def __init__(self, host: Port) -> None:
        self.host = host
        self.clients: dict[int, Port] = {}
        self.last_used = time.monotonic()

    def from_host(self) -> None:
        while frame := self.host.receive():
            if client := self.clients.get(frame[0]):
                client.send(*frame)
        os._exit(1)

    def from_client(self, job: int, client: Port) -> None:
        while frame := client.receive():
            if frame[1] == frames.POWER_OFF:
                os._exit(0)
            self.host.send(job, *frame[1:])
        self.host.send(job, frames.HANGUP)
        self.last_used = time.monotonic()
        self.clients.pop(job).close()

    def serve(self, listener: socket.socket) -> None:
        threading.Thread(target=self.from_host, daemon=True).start()
        jobs = itertools.count(1)
        while self.clients or time.monotonic() - self.last_used < IDLE_LIMIT_S:
            if select.select([listener], [], [], 60)[0]:
                job, client = next(jobs), Port(listener.accept()[0].detach())
                self.clients[job] = client
                threading.Thread(target=self.from_client, args=(job, client), daemon=True).start()
