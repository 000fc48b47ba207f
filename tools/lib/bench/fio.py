"""fio: in a guest against other monitors, on a layer against a raw disk, and with no guest."""

import contextlib
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from contenders import Machine, vmm, with_debian
from method import SECONDS, Sample, between_marks, compare, find_figures, output_of

DATA_MIB = 256


@dataclass
class Job:
    order: str  # as fio calls it
    kib: int
    depth: int

    @property
    def name(self) -> str:
        kind = "Random 4 KiB" if self.kib == 4 else "Sequential 1 MiB"
        return f"{kind} {self.order.removeprefix('rand')}, depth {self.depth}"

    @property
    def title(self) -> str:
        return f"{self.name} ({'IOPS' if self.kib == 4 else 'MiB/s'})"

    @property
    def options(self) -> str:
        return f"--name=j --stonewall --rw={self.order} --bs={self.kib}k --iodepth={self.depth}"


JOBS = [Job("randread", 4, 1), Job("randread", 4, 32), Job("read", 1024, 4),
        Job("randwrite", 4, 1), Job("randwrite", 4, 32), Job("write", 1024, 4)]
TIMED = f"--time_based --runtime={SECONDS} --ramp_time=1 --minimal --size={DATA_MIB}M"
# fio would send the output of these to files, but the rest of each line becomes a comment.
MARKS = "--exec_prerun='echo began #' --exec_postrun='echo ended #'"
# Version 3 of fio's terse format has the error, and then 41 fields each for reads and for writes.
# The third of those is the IOPS, which for requests of 1 MiB is also the speed.
TERSE = r"(?m)^3;fio-[^;]*;j;\d+;0;\d+;\d+;(\d+);(?:[^;]*;){40}(\d+);"


def make_data(name: str, offset: int = 0) -> None:
    with open(name, "r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(random.randbytes(1 << 20) * DATA_MIB)


def fio_in_guest(target: str, timed: str = TIMED, jobs: list[Job] = JOBS) -> str:
    return " ".join([f"fio {timed} --direct=1 --ioengine=libaio {target}",
                     *(job.options for job in jobs)])


def read_rates(output: str, jobs: list[Job] = JOBS) -> Sample:
    figures = find_figures(output, TERSE, 2 * len(jobs))
    return {job.title: read + written
            for job, read, written in zip(jobs, figures[::2], figures[1::2])}


@contextlib.contextmanager
def ext4_folder() -> Iterator[Path]:
    """This folder, if it is on an ext4, or else a new ext4 on a loop device."""
    if output_of(["findmnt", "-nro", "FSTYPE", "-T", "."]).split()[-1] == "ext4":
        yield Path()
        return
    if os.geteuid():
        raise SystemExit("bench: /var/tmp is not on an ext4, and only root can mount one")
    output_of(["sh", "-ec", f"""mke2fs -qFt ext4 -b 4096 -E lazy_itable_init=0 host.ext4 \
        {3 * DATA_MIB}M; mkdir -p ext4; mount -o loop host.ext4 ext4"""])
    try:
        yield Path("ext4")
    finally:
        output_of(["umount", "--lazy", "ext4"])


def compare_fio(peer: Machine, rounds: int) -> None:
    """Each job has a guest to itself. On the emulated host, few of QEMU's would outlive all."""
    def measure(machine: Machine, job: Job) -> Sample:
        output_of(["sync", data])  # or this side would write back what the other has changed
        fio = fio_in_guest(f"--filename=/dev/vdc {MARKS}", jobs=[job])
        guest = replace(with_debian([fio], data), needs_io_uring=True)
        times, output = between_marks(machine(guest))
        rate = read_rates(output, [job])[job.title]
        return {job.title: rate, f"Host CPU time for each request: {job.name} (µs)":
                1e6 * times.cpu_s / times.elapsed_s / rate}

    with ext4_folder() as folder:
        data = str(folder / "data")
        make_data(data)
        for job in JOBS:
            compare(partial(measure, vmm, job), partial(measure, peer, job), rounds)


def compare_layer(rounds: int) -> None:
    """The data follows the root's file system. The raw disk is a copy of that root.
    The run for evidence waits until the root has been hashed, which the others would do meanwhile.
    """
    output_of(["cp", "--sparse=always", "rootfs.ext4", "longer.ext4"])
    offset = Path("longer.ext4").stat().st_size
    make_data("longer.ext4", offset)
    output_of(["cp", "--sparse=always", "longer.ext4", "raw"])
    output_of(["./vmm", "--rootfs", "longer.ext4", "--evidence", "evidence", "--", "true"])

    def measure(device: str) -> Sample:
        fio = fio_in_guest(f"--filename=/dev/{device} --offset={offset} --allow_mounted_write=1")
        return read_rates(output_of(vmm(with_debian([fio], "raw", root="longer.ext4"))))

    compare(lambda: measure("vda"), lambda: measure("vdc"), rounds)


def measure_device(build: Path, *layer: str) -> Sample:
    return {job.title: float(output_of([str(build / "tests/drive_blk"), "data", job.order,
                                        str(job.kib), str(job.depth), str(SECONDS), *layer]))
            for job in JOBS}


def compare_device_layer(build: Path, rounds: int) -> None:
    def measure_layer() -> Sample:
        Path("layer").unlink(missing_ok=True)
        return measure_device(build, "layer")

    make_data("data")
    compare(measure_layer, lambda: measure_device(build), rounds)


def compare_device(build: Path, rounds: int) -> None:
    """Both go through the host's page cache, as a guest's disk does."""
    make_data("data")
    # Like ours, it has aligned buffers and batches, keeps no map of blocks and times no request.
    words = [f"fio {TIMED} --ioengine=io_uring --filename=data --invalidate=0 --norandommap",
             "--mem_align=4096 --gtod_reduce=1 --iodepth_batch=0 --iodepth_batch_complete_max=32",
             *(job.options for job in JOBS)]
    compare(lambda: measure_device(build), lambda: read_rates(output_of(" ".join(words).split())),
            rounds)
