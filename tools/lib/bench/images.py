"""What images cost: to import, which needs no KVM, and to make a sandbox of."""

import contextlib
import functools
import os
import random
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from method import MEMORY_MIB, Sample, settle, compare, milliseconds_of, output_of

FILES = 50_000
FILES_IN_A_DIRECTORY = 100
MIB = 1 << 20


class Noise:
    """Never ends, and compresses to about half."""

    def __init__(self) -> None:
        self.chance = random.Random(1)

    def read(self, size: int) -> bytes:
        return self.chance.randbytes(size).translate(bytes(range(16)) * 16)


def make_layout(name: str, files: int, file_bytes: int, in_a_directory: int) -> None:
    noise = Noise()
    with tarfile.open("layer.tar", "w") as layer:
        for number in range(files):
            member = tarfile.TarInfo(f"d{number // in_a_directory}/file-{number}")
            member.size = file_bytes
            layer.addfile(member, noise)  # type: ignore[arg-type]
    output_of(["umoci", "init", "--layout", name])
    output_of(["umoci", "new", "--image", name])
    output_of(["umoci", "raw", "add-layer", "--image", name, "layer.tar"])
    os.remove("layer.tar")


def peak_kib(pid: int) -> dict[int, int]:
    """Of a process and all below it. Those that are jailed are not ours to wait for."""
    with contextlib.suppress(OSError, TypeError):
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        peaks = {pid: int(peak[1])} if peak else {}
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            peaks |= peak_kib(int(child))
        return peaks
    return {}


def measure(name: str, *commands: list[str]) -> Sample:
    """The memory is that of the command whose processes' peaks add up to the most."""
    for made in "state", "bundle":
        shutil.rmtree(made, ignore_errors=True)
    Path("disk").unlink(missing_ok=True)
    os.sync()
    began, most_kib = time.monotonic(), 0
    for words in commands:
        peaks: dict[int, int] = {}
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peaks |= peak_kib(process.pid)
                time.sleep(0.005)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        most_kib = max(most_kib, sum(peaks.values()))
    return {f"{name} (s)": time.monotonic() - began, f"{name}: peak RSS (MiB)": most_kib / 1024}


def import_of(name: str, layout: str) -> Sample:
    return measure(name, ["./vmm", "image", "import", layout, "image"])


def compare_import(rounds: int) -> None:
    name = f"Import of 1 GiB in {FILES:,} files"
    make_layout("usual", FILES, 1024 * MIB // FILES, FILES_IN_A_DIRECTORY)
    rootless = ["--rootless"] if os.geteuid() else []
    compare(lambda: import_of(name, "usual"),
            lambda: measure(name, ["umoci", "unpack", *rootless, "--image", "usual", "bundle"],
                            ["mke2fs", "-qt", "ext4", "-d", "bundle/rootfs", "disk", "2G"]),
            rounds)


def compare_files(rounds: int) -> None:
    for shape, width in (f"{FILES_IN_A_DIRECTORY} to a", FILES_IN_A_DIRECTORY), ("in one", 1 << 30):
        name = f"Import of {10 * FILES:,} and {FILES:,} files of 2 KiB, {shape} directory"
        for layout, files in (f"more-{width}", 10 * FILES), (f"fewer-{width}", FILES):
            make_layout(layout, files, 2048, width)
        compare(functools.partial(import_of, name, f"more-{width}"),
                functools.partial(import_of, name, f"fewer-{width}"), rounds)


def make_images(home: Path) -> None:
    """BusyBox and some noise, in a state directory that the lab can read where it is."""
    os.environ["VMM_HOME"] = str(home)
    for name, mebibytes in ("large", 10 * 1024), ("small", 8):
        words = ["./vmm", "image", "import", "-", name]
        with subprocess.Popen(words, stdin=subprocess.PIPE) as importer, tarfile.open(
                fileobj=importer.stdin, mode="w|", bufsize=MIB) as root:
            root.add("/bin/busybox", "bin/true")
            for number in range(mebibytes // 8):
                member = tarfile.TarInfo(f"data/{number}")
                member.size = 8 * MIB
                with open("/dev/urandom", "rb") as noise:
                    root.addfile(member, noise)
        if importer.returncode:
            raise subprocess.CalledProcessError(importer.returncode, words)


def compare_create(images: Path, rounds: int) -> None:
    def create(image: str) -> Sample:
        settle()
        took = milliseconds_of(["./vmm", "create", "box", "--image", image, f"-m{MEMORY_MIB}"])
        output_of(["./vmm", "rm", "box"])
        return {"`create` from an image of 10 GiB and of 10 MiB (ms)": took}

    Path("state/images").mkdir(parents=True, exist_ok=True)
    output_of(["mount", "--bind", str(images), "state/images"])
    try:
        compare(lambda: create("large"), lambda: create("small"), rounds)
    finally:
        output_of(["umount", "state/images"])
