"""What is asked of a monitor, and how vmm is asked. Each file in peers/ says it for another."""

import contextlib
import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from method import MEMORY_MIB, output_of

HOST_ADDRESS, GUEST_ADDRESS, TAP = "192.0.2.1", "192.0.2.2/24", "bench0"
SERVER_ADDRESS, SERVER_NAME, SERVER_PORT = "203.0.113.10", "bench.test", 5201
# Each monitor's guest is faster with no interrupt for a frame that has gone. A gateway implies it.
QUIET_SENDING = "virtio_net.napi_tx=0"

Network = Literal["tap", "user"] | None  # "user" reaches $SERVER without privilege


class Disk(NamedTuple):
    path: str
    is_read_only: bool = False


@dataclass
class Guest:
    """It has the kernel `vmlinux`, one vCPU and MEMORY_MIB."""

    root: str  # a file that must not change
    script: str | None = None  # with none it runs `true`, and needs no console
    disks: list[Disk] = field(default_factory=list)
    network: Network = None

    def kernel_line(self) -> str:
        """For a monitor that has no agent. The guest ends by a triple fault."""
        line = "quiet loglevel=3 pci=off noreplace-smp panic=-1 reboot=t root=/dev/vda ro"
        if not self.script:
            return f"{line} init=/bin/true"
        steps = [f"export PATH=/usr/bin:/usr/sbin:/bin:/sbin SERVER={SERVER_ADDRESS}"]
        if self.disks:
            steps.append("mount -t devtmpfs dev /dev")
        if self.network:
            line += f" {QUIET_SENDING}"
            address = GUEST_ADDRESS if self.network == "tap" else "10.0.2.15/24"
            steps += [f"ip address add {address} dev eth0", "ip link set eth0 up"]
        if self.network == "user":
            steps.append("ip route add default via 10.0.2.2")
        # A monitor may list its devices at the end, where a "--" would hide them from the kernel.
        # The pause lets the console drain before init's exit ends the guest.
        script = "; ".join([*steps, self.script, "sleep 1"])
        return f'{line} console=ttyS0 S="{script}" init=/bin/sh -c "eval $S"'


def with_debian(commands: list[str], *disks: str, root: str = "rootfs.ext4",
                network: Network = None) -> Guest:
    """Debian's programs are on a second disk, so the DISKS begin at /dev/vdc. As the root, it
    would have vmm hash it for the log during the first runs."""
    steps = ["mount -t ext4 -o ro /dev/vdb /mnt", "mount --bind /dev /mnt/dev",
             "mount -t proc proc /mnt/proc", "mount -t tmpfs tmp /mnt/tmp",
             *(f"chroot /mnt /usr/bin/{command}" for command in commands)]
    return Guest(root, "; ".join(steps), [Disk("debian.ext4", True), *map(Disk, disks)], network)


# Gives the command that runs a guest to its end, with the script's output on standard output.
Machine = Callable[[Guest], list[str]]


@dataclass
class Runtime:
    """The commands for a sandbox called `box`, up to the words that are the same for all."""

    root: str
    run: list[str]
    create: list[str]
    exec: list[str]
    cp: list[str]
    remove: list[str]
    run_with_network: list[str]
    writes_root: bool = True

    def take_root(self, image: str = "rootfs.ext4") -> None:
        """A copy only if it needs one, since vmm hashes each root that it has not seen."""
        how = ["cp", "--sparse=always"] if self.writes_root else ["ln", "-sf"]
        output_of([*how, image, self.root])

    @contextlib.contextmanager
    def running(self, image: str = "rootfs.ext4") -> Iterator[None]:
        self.take_root(image)
        output_of(self.create)
        try:
            yield
        finally:
            output_of(self.remove)


RULE = ["--allow", f"{SERVER_NAME}:{SERVER_PORT}"]
LOOKUP = f"$(nslookup -type=a {SERVER_NAME} | sed -n 's/^Address: //p')"
OURS = ["--rootfs", "ours.raw", "--memory", f"{MEMORY_MIB}M"]
VMM = Runtime("ours.raw", ["./vmm", "run", *OURS, "--"], ["./vmm", "create", "box", *OURS],
              ["./vmm", "exec", "box", "--"], ["./vmm", "cp"], ["./vmm", "rm", "box"],
              ["./vmm", "run", *OURS, *RULE, "--"], writes_root=False)


def vmm(guest: Guest) -> list[str]:
    words = ["./vmm", "--kernel", "vmlinux", "--rootfs", guest.root, "--memory", str(MEMORY_MIB)]
    for disk in guest.disks:
        words += ["--disk", disk.path + ":ro" * disk.is_read_only]
    if guest.network == "tap":
        words += ["--tap", TAP, "--ip", GUEST_ADDRESS, "--append", QUIET_SENDING]
    script = guest.script
    if guest.network == "user":  # by a name, which costs the gateway more than an address does
        words += RULE
        script = f"SERVER={LOOKUP}; {script}"
    return [*words, "--", *(["sh", "-c", script] if script else ["true"])]


@dataclass
class Peer:
    name: str
    machine: Machine | None
    runtime: Runtime | None


def load_peers() -> dict[str, Peer]:
    """A script defines NAME, and `machine`, RUNTIME or both."""
    scripts = {path.stem: runpy.run_path(str(path))
               for path in sorted(Path(__file__).parent.glob("peers/*.py"))}
    return {stem: Peer(script["NAME"], script.get("machine"), script.get("RUNTIME"))
            for stem, script in scripts.items()}
