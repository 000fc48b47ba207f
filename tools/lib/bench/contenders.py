"""How each monitor is asked to run a guest. Both get the same kernel, disks, CPU and memory."""

from dataclasses import dataclass

from method import MEMORY_MIB

HOST_ADDRESS, GUEST_ADDRESS, TAP = "192.0.2.1", "192.0.2.2/24", "bench0"


@dataclass
class Guest:
    root: str
    script: str | None = None  # none is `true`, for which QEMU needs no console
    with_io: bool = False  # the disk "data", and the TAP


def vmm(guest: Guest) -> list[str]:
    words = ["./vmm", "--kernel", "vmlinux", "--rootfs", guest.root, "--memory", str(MEMORY_MIB)]
    if guest.with_io:
        words += ["--disk", "data:ro", "--tap", TAP, "--ip", GUEST_ADDRESS]
    return [*words, "--", *(["sh", "-c", guest.script] if guest.script else ["true"])]


def qemu_disk(name: str, path: str) -> list[str]:
    return ["-drive", f"id={name},file={path},format=raw,if=none,readonly=on,aio=io_uring",
            "-device", f"virtio-blk-device,drive={name}"]


def qemu(guest: Guest) -> list[str]:
    """Stripped of all that it can do without: no ACPI, no timer chips, and a read-only root."""
    words = ["qemu-system-x86_64", "-accel", "kvm", "-cpu", "host", "-m", str(MEMORY_MIB),
             "-M", "microvm,x-option-roms=off,pit=off,pic=off,rtc=off,acpi=off",
             "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
             "-kernel", "vmlinux", *qemu_disk("root", guest.root)]
    line = "quiet loglevel=3 noreplace-smp panic=-1 reboot=t root=/dev/vda ro"
    if not guest.script:
        return [*words, "-append", f"{line} init=/bin/true"]
    setup = "export PATH=/usr/bin:/usr/sbin:/bin:/sbin; "
    if guest.with_io:
        words += [*qemu_disk("data", "data"), "-device", "virtio-net-device,netdev=net",
                  "-netdev", f"tap,id=net,ifname={TAP},script=no,downscript=no,vhost=off"]
        setup += "mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t tmpfs tmp /tmp; "
        setup += f"ip address add {GUEST_ADDRESS} dev eth0; ip link set eth0 up; "
    # QEMU lists its devices at the end of the line, where a "--" would hide them from the kernel.
    # The pause lets the console drain before init's exit ends the guest.
    line += f' console=ttyS0 S="{setup}{guest.script}; sleep 1" init=/bin/sh -c "eval $S"'
    return [*words, "-serial", "stdio", "-append", line]
