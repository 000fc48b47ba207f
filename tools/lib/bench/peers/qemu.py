"""QEMU, stripped of all that it can do without: no ACPI, no timer chips, and a read-only root."""

from contenders import TAP, Guest
from method import MEMORY_MIB

NAME = "QEMU microvm"
NETWORKS = {"tap": f"tap,ifname={TAP},script=no,downscript=no,vhost=off", "user": "user,ipv6=off"}


def machine(guest: Guest) -> list[str]:
    words = ["qemu-system-x86_64", "-accel", "kvm", "-cpu", "host", "-m", str(MEMORY_MIB),
             "-M", "microvm,x-option-roms=off,pit=off,pic=off,rtc=off,acpi=off",
             "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
             "-global", "virtio-mmio.force-legacy=false", "-global", "virtio-mmio.ioeventfd=on",
             "-kernel", "vmlinux", "-append", guest.kernel_line(),
             "-drive", f"id=root,file={guest.root},format=raw,if=none,readonly=on,aio=io_uring",
             "-device", "virtio-blk-device,drive=root"]
    for number, disk in enumerate(guest.disks):
        access = "readonly=on" if disk.is_read_only else "readonly=off"
        words += ["-object", f"iothread,id=io{number}", "-drive",
                  f"id=disk{number},file={disk.path},format=raw,if=none,{access},aio=io_uring",
                  "-device", f"virtio-blk-device,drive=disk{number},iothread=io{number}"]
    if guest.network:
        words += ["-netdev", f"{NETWORKS[guest.network]},id=net",
                  "-device", "virtio-net-device,netdev=net"]
    return [*words, "-serial", "stdio"] if guest.script else words
