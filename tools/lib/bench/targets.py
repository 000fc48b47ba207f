"""What the project aims for: a ratio to the second side, or with one side the figure itself."""

import re
from dataclasses import dataclass


@dataclass
class Target:
    pattern: str  # found in a row's name
    against: str  # the name of its last side
    is_most: bool
    value: float

    def is_met(self, figure: float | None) -> bool:
        return figure is not None and (
            figure <= self.value if self.is_most else figure >= self.value)

    def describe(self, figure: float | None) -> dict[str, float | bool]:
        return {"at_most" if self.is_most else "at_least": self.value, "met": self.is_met(figure)}

    def word(self, figure: float | None) -> str:
        return (f"At {'most' if self.is_most else 'least'} {self.value:g}"
                + ("" if self.is_met(figure) else ": **missed**"))


MOST, LEAST = True, False
TARGETS = [
    Target("^`-- true`, start", "Firecracker", MOST, 0.5),
    Target("^`-- true`, start", "Cloud Hypervisor", MOST, 0.5),
    Target("^`-- true`, start", "QEMU microvm", MOST, 0.33),
    Target("^`--boot full", "Firecracker, jailed", MOST, 0.9),
    Target(r"^`run … -- true` \(", "microsandbox", MOST, 0.08),
    Target("^The first run", "`--boot full`", MOST, 1.2),
    Target("^`run --from.*against a boot", "QEMU microvm", MOST, 0.15),
    Target("^`run --from.*against a restore", "Firecracker", MOST, 0.7),
    Target("^`run --pool", "Firecracker", MOST, 0.25),
    Target("^`run --pool", "`exec`", MOST, 2.5),
    Target("^An idle clone among", "vmm", MOST, 2),
    Target("^An idle clone among", "Firecracker", MOST, 0.5),
    Target("^200 programs|^200,000 reads", "Without", MOST, 1.05),
    Target(", elapsed|[Hh]ost CPU time", "Firecracker", MOST, 1),
    Target("^Random|^Sequential", "Firecracker", LEAST, 1.5),
    Target("^Gateway", "QEMU microvm", LEAST, 3),
    Target("^Gateway", "passt", LEAST, 1),
    Target("^New connections", "QEMU microvm", LEAST, 1.2),
    Target("share of the run", "vmm", MOST, 0.1),
    Target("network on", "A cold run", MOST, 0.15),
    Target("clones at once", "One", MOST, 20),
    Target("`exec … -- true`, net", "microsandbox", MOST, 0.08),
    Target("PSS beside guest RAM, with", "vmm", MOST, 1),
    Target("own threads woke at all", "vmm", MOST, 0),
    Target("^Random", "QEMU microvm", LEAST, 1.5),
    Target("^Sequential", "QEMU microvm", LEAST, 1.2),
    Target("^Random|^Sequential", "A raw disk", LEAST, 0.9),
    Target("^Random|^Sequential", "fio", LEAST, 0.9),
    Target("^TAP", "QEMU microvm", LEAST, 1.2),
    Target(r"^(Standard output|`cp`).*MiB/s", "microsandbox", LEAST, 2),
    Target("^A command", "libvmm", MOST, 1.5),
    Target("adds to runc", "vmm", MOST, 1.3),
    Target("went wrong", "vmm", MOST, 0),
    Target("gcc, elapsed", "QEMU microvm", MOST, 1.02),
]


def find_target(name: str, against: str) -> Target | None:
    return next((target for target in TARGETS
                 if target.against == against and re.search(target.pattern, name)), None)
