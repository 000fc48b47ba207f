"""All that tools/bench can measure, how often, and where."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import audits
import counts
import density
import diffs
import fio
import images
import interfaces
import machines
import network
import podman
import pools
import sandboxes
import server
import snapshots
import workloads

ALONE, SIZES, WITH = ("vmm",), ("The larger", "The smaller"), ("With", "Without")
LAYERS = "The layer", "A raw disk"
# For sides: that member of each peer that names the work, in turn.
MACHINES, RUNTIMES, SAVERS = AGAINST_PEERS = ("machine",), ("runtime",), ("save",)
# The CPUs of the lab, if one is needed. It is sound with one, but an I/O thread wants a second.
NATIVE, ONE_CPU, TWO_CPUS = range(3)


class Step(NamedTuple):
    run: Callable[[], None]
    cpus: int


@dataclass
class Work:
    sides: tuple[str, ...]
    run: Callable[..., None]  # gets the peer's member, if any, and the rounds
    rounds: int
    cpus: int = ONE_CPU
    preparations: tuple[Step, ...] = ()  # each leaves something in the stock, for the next


def list_works(build: Path, stock: Path) -> dict[str, Work]:
    def workload(name: str) -> Work:
        return Work(MACHINES, partial(workloads.compare_workload, name, stock), 5, TWO_CPUS,
                    (Step(partial(workloads.make_disk, name, stock), NATIVE),))

    return {
        "start": Work(MACHINES, machines.compare_start, 11, TWO_CPUS),
        "first-run": Work(("The first", "`--boot full`"), machines.compare_first_run, 11, TWO_CPUS),
        "run": Work(RUNTIMES, sandboxes.compare_run, 7, TWO_CPUS),
        "launch": Work(ALONE, machines.show_launch, 51, TWO_CPUS),
        "own-launch": Work(ALONE, partial(machines.show_own_launch, build), 31, NATIVE),
        "warm": Work(("vmm", "A cold run"), snapshots.compare_cold, 11, TWO_CPUS),
        "warm-boot": Work(MACHINES, snapshots.compare_boot, 11, TWO_CPUS),
        "restore": Work(SAVERS, snapshots.compare_restore, 11, TWO_CPUS),
        "pool": Work(SAVERS, pools.compare_restore, 11, TWO_CPUS),
        "pool-exec": Work(("vmm", "`exec`"), pools.compare_exec, 11, TWO_CPUS),
        "clones": Work(("All", "One"), density.compare_clones, 5, TWO_CPUS),
        "exec": Work(RUNTIMES, sandboxes.compare_exec, 21, TWO_CPUS),
        "memory": Work(MACHINES, machines.compare_memory, 3, TWO_CPUS),
        "idle": Work(ALONE, density.show_idleness, 2),
        "crowd": Work(SAVERS, density.compare_crowd, 1),
        "fio": Work(MACHINES, fio.compare_fio, 5, TWO_CPUS),
        "layer": Work(LAYERS, fio.compare_layer, 7, TWO_CPUS),
        "device": Work(("vmm", "fio"), partial(fio.compare_device, build), 3, NATIVE),
        "device-layer": Work(LAYERS, partial(fio.compare_device_layer, build), 5, NATIVE),
        "tap": Work(MACHINES, network.compare_tap, 9, TWO_CPUS),
        "gateway": Work(MACHINES, network.compare_gateway, 5, TWO_CPUS),
        "connections": Work(MACHINES, partial(network.compare_connections, build), 5),
        "traffic": Work(RUNTIMES, partial(network.compare_traffic, build), 5),
        "gateway-start": Work(WITH, network.compare_start, 31),
        "stdout": Work(RUNTIMES, sandboxes.compare_output, 1),
        "cp": Work(RUNTIMES, sandboxes.compare_copy, 7),
        "cp-files": Work(RUNTIMES, sandboxes.compare_small_copies, 1),
        **{name: workload(name) for name in workloads.WORKLOADS},
        "counts": Work(MACHINES, counts.compare_counts, 1, TWO_CPUS),
        "own-counts": Work(ALONE, counts.show_counts, 1),
        "stream": Work(SIZES, sandboxes.compare_stream, 1),
        "ls": Work(SIZES, sandboxes.compare_ls, 15),
        "create": Work(SIZES, partial(images.compare_create, stock / "images"), 21, ONE_CPU,
                       (Step(partial(images.make_images, stock), NATIVE),)),
        "warm-size": Work(SIZES, snapshots.compare_sizes, 11),
        "fork": Work(SIZES, snapshots.compare_fork, 5),
        "migrate": Work(("vmm", "QEMU microvm"), snapshots.compare_migration, 5),
        "clone-memory": Work(ALONE, snapshots.show_memory, 3),
        "log": Work(WITH, partial(audits.compare_exec, build), 501),
        "log-guest": Work(WITH, audits.compare_guest, 11),
        "serve": Work(("The server", "libvmm"), partial(server.compare_command, build), 201),
        "interfaces": Work(ALONE, partial(interfaces.show_jobs, build), 3),
        "serve-load": Work(ALONE, server.show_load, 1),
        "serve-upload": Work(SIZES, server.compare_upload, 1),
        "oci": Work(ALONE, podman.show_run, 11),
        "oci-overhead": Work(ALONE, podman.show_overhead, 3),
        "import": Work(("vmm", "umoci and mke2fs"), images.compare_import, 5, NATIVE),
        "files": Work(SIZES, images.compare_files, 3, NATIVE),
        "verify": Work(ALONE, partial(audits.show_verify, build), 3, NATIVE),
        "diff": Work(("vmm", "`diff -r`"), partial(diffs.compare_diff, stock), 11, NATIVE,
                     (Step(partial(diffs.make_root, stock), NATIVE),
                      Step(partial(diffs.make_changes, stock), ONE_CPU))),
    }
