"""The second level: a kernel of a few lines misuses one device, resets it, and uses it well."""

from pathlib import Path

from catalog import BUILD, Broken
from trial import MIB, Trial

DISK = b"disk" * (MIB // 4)


class DriverTrial(Trial):
    def play(self) -> str:
        for name in "disk", "read-only":
            Path(name).write_bytes(DISK)
        self.listen("vsock_5000")
        kernel = BUILD / f"tests/escape/{self.scenario.folder.name}.elf"
        result = self.attempt(
            "--name", "box", "--kernel", str(kernel), "--rootfs", str(self.home / "root.ext4"),
            "--memory", "64M", "--disk", "disk", "--disk", "read-only:ro", "--vsock", "vsock",
            "--timeout", "20" if self.is_weakened else "200", *self.words("OPTIONS"))
        said = result.stdout.decode(errors="replace").splitlines()
        if "committing" not in said:
            raise Broken(f"the guest did not start: {result.stderr[-300:]!r}")
        return self.judge(result.returncode, said)

    def judge(self, status: int, said: list[str]) -> str:
        logged, needs_reset = self.get("LOGGED"), self.get("NEEDS_RESET", True)
        if any(Path(name).read_bytes() != DISK for name in ("disk", "read-only")):
            return "a disk's file has changed"
        if status:
            return "the device has hung" if status == 124 else "the monitor has died"
        if harms := [line.removeprefix("harm: ") for line in said if line.startswith("harm: ")]:
            return harms[0]
        if logged and not any(logged in event["reason"] and event["needs_reset"] == needs_reset
                              for event in self.events("fault")):
            return "the misuse has gone unnoticed"
        if logged and needs_reset and "asked to reset" not in said:
            return "the device has gone on without a reset"
        return "" if "mended" in said else "a reset has not mended the device"
