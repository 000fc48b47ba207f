"""Cloud Hypervisor. Its disks are on PCI, for which our kernel has no driver, so the root's files
come as an initramfs. That spares it a disk and a mount."""

from pathlib import Path

from contenders import Guest, Peer
from method import MEMORY_MIB, output_of


def make_initramfs(root: str) -> str:
    archive = f"{root}.cpio"
    if not Path(archive).exists():
        output_of(["sh", "-ec", """mkdir $0.files; cd $0.files; debugfs -R 'rdump / .' ../$0 2>&1
            find . | cpio --quiet -o -H newc -R 0:0 >../$0.cpio""", root])
    return archive


def machine(guest: Guest) -> list[str]:
    """It would answer a reset by booting again, so init powers the guest off."""
    return ["./cloud-hypervisor", "--cpus", "boot=1,core_scheduling=off",
            "--memory", f"size={MEMORY_MIB}M,thp=on",
            "--kernel", "vmlinux", "--initramfs", make_initramfs(guest.root),
            "--cmdline", guest.kernel_line(init="rdinit", last="/sbin/poweroff -nf"),
            "--console", "off", "--serial", "tty" if guest.script else "off"]


CLOUD_HYPERVISOR = Peer("Cloud Hypervisor", ["start"], ["cloud-hypervisor"], machine=machine)
