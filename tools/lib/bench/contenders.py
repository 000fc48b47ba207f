"""What is asked of a monitor, and how vmm is asked. The files in peers/ say it for the others."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from method import MEMORY_MIB, STATE, await_kernel_cache, output_of

HOST_ADDRESS, GUEST_ADDRESS, TAP = "192.0.2.1", "192.0.2.2/24", "bench0"
USER_ROUTER, USER_ADDRESS = "10.0.2.2", "10.0.2.15"  # as in QEMU's own user-mode network
SERVER_ADDRESS, SERVER_NAME, SERVER_PORT = "203.0.113.10", "bench.test", 5201
# Each monitor's guest is faster with no interrupt for a frame that has gone. A gateway implies it.
QUIET_SENDING = "virtio_net.napi_tx=0"
FULL_BOOT = "--boot", "full"

Network = Literal["tap", "user"] | None  # "user" reaches $SERVER without privilege


class Disk(NamedTuple):
    path: str
    is_read_only: bool = False


@dataclass
class Guest:
    """It has the kernel `vmlinux` and one vCPU."""

    root: str  # a file that must not change
    script: str | None = None  # with none it runs `true`, and needs no console
    disks: list[Disk] = field(default_factory=list)
    network: Network = None
    memory_mib: int = MEMORY_MIB
    needs_io_uring: bool = False  # for its disks, even where that is not a monitor's default

    def kernel_line(self, *options: str, init: str = "init", last: str = "/bin/true") -> str:
        """For a monitor that has no agent. When LAST exits, the kernel resets the guest."""
        line = " ".join(["quiet loglevel=3 pci=off noreplace-smp panic=-1", *options])
        if not self.script:
            return f"{line} 8250.nr_uarts=0 {init}={last}"
        steps = [f"export PATH=/usr/bin:/usr/sbin:/bin:/sbin SERVER={SERVER_ADDRESS}"]
        if self.disks:
            steps.append("mount -t devtmpfs dev /dev")
        if self.network:
            line += f" {QUIET_SENDING}"
            address, router = (GUEST_ADDRESS, HOST_ADDRESS) if self.network == "tap" \
                else (f"{USER_ADDRESS}/24", USER_ROUTER)
            steps += [f"ip address add {address} dev eth0", "ip link set eth0 up",
                      f"ip route add default via {router}"]
        # A monitor may list its devices at the end, where a "--" would hide them from the kernel.
        # The pause lets the console drain before init's exit ends the guest.
        script = "; ".join([*steps, self.script, "sleep 1", f"exec {last}"])
        return f'{line} console=ttyS0 S="{script}" {init}=/bin/sh -c "eval $S"'


# It has run one command when it is ready, and runs another when its console gets a line.
TO_BE_SAVED = Guest("rootfs.ext4",
                    "/bin/true; echo ready; read line; /bin/true; echo over; sleep 999")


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
# Starts a clone of a saved guest, and gives its process's id once it has answered a command.
Restore = Callable[[], contextlib.AbstractContextManager[int]]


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


def vmm_options(guest: Guest) -> list[str]:
    """Its default kernel is `vmlinux`. With `--kernel`, it would never use its cache."""
    words = ["--rootfs", guest.root, "--memory", str(guest.memory_mib)]
    for disk in guest.disks:
        words += ["--disk", disk.path + ":ro" * disk.is_read_only]
    if guest.network == "tap":
        words += ["--tap", TAP, "--ip", GUEST_ADDRESS, "--append", QUIET_SENDING]
    if guest.network == "user":  # by a name, which costs the gateway more than an address does
        words += RULE
    return words


@functools.cache
def fill_caches(*options: str) -> None:
    """The first run with these options hashes the root and caches the kernel for later ones."""
    output_of(["./vmm", "run", *options, "--", "true"])
    await_kernel_cache(STATE)


def vmm(guest: Guest) -> list[str]:
    """The command finds the caches full. More options can go after its first word."""
    options = vmm_options(guest)
    fill_caches(*options)
    script = f"SERVER={LOOKUP}; {guest.script}" if guest.network == "user" else guest.script
    return ["./vmm", *options, "--", *(["sh", "-c", script] if script else ["true"])]


@dataclass
class Peer:
    """It has whichever of the last three its works ask for."""

    name: str
    works: list[str]
    programs: list[str] = field(default_factory=list)  # copied from the PATH to where works run
    needs_root: bool = False
    machine: Machine | None = None
    runtime: Runtime | None = None
    save: Callable[[], Restore] | None = None  # saves TO_BE_SAVED
