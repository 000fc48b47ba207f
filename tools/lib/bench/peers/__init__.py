"""What vmm is compared with, by the words that `--peer` takes."""

from peers.cloud_hypervisor import CLOUD_HYPERVISOR
from peers.firecracker import FIRECRACKER, JAILER
from peers.microsandbox import MICROSANDBOX
from peers.qemu import PASST, QEMU

PEERS = {"firecracker": FIRECRACKER, "jailer": JAILER, "cloud-hypervisor": CLOUD_HYPERVISOR,
         "qemu": QEMU, "passt": PASST, "microsandbox": MICROSANDBOX}
