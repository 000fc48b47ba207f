"""What release cfb1967 has stored opens whole, as far as that shows with no guest."""

import pytest
from harness import MIB, Sandbox, pick
from release import unpack_state
from signing import check_chain


@pytest.fixture
def box(vmm):
    unpack_state(vmm)
    return Sandbox(vmm, "box")


def test_its_record_has_all_its_options(vmm, box):
    info = vmm.ask("inspect", "box", "--show-env")
    assert pick(info, "state", "labels") == ("stopped", {"owner": "tests"})
    assert pick(info["config"], "image", "cpus", "memory_bytes", "disk_bytes", "volumes") == (
        "app:1", 2, 96 * MIB, 256 * MIB, ["data:/data"])
    assert pick(info["config"], "environment", "directory") == (["GREETING=hello"], "/etc")


def test_its_image_and_its_volume_are_listed_and_survive_gc(vmm, box):
    assert vmm.do("gc") == ""
    (image,), (volume,) = vmm.ask("image", "ls"), vmm.ask("volume", "ls")
    assert pick(image, "name", "sandboxes", "problem") == ("app:1", ["box"], None)
    assert pick(volume, "name", "sandboxes", "size_bytes") == ("data", ["box"], 16 * MIB)


def test_its_layer_is_compared_with_its_image(vmm, box):
    patch = vmm.attempt("diff", "box", "--patch")
    assert patch.returncode == 0, patch.stderr
    assert [line for line in patch.stdout.decode().splitlines() if line[0] in "+-"] == [
        "--- /dev/null", "+++ b/added", "+from the layer",
        "--- a/etc/changed", "+++ b/etc/changed", "-from the image", "+from the layer"]


def test_its_logs_verify_and_go_on_under_its_key(vmm, box):
    gone, before = Sandbox(vmm, "gone"), box.log()
    assert (gone.verdict(), box.verdict()) == ("finished", "unfinished")
    assert "gone" in vmm.do("report", "gone", "-o", "-")
    vmm.do("update", "box", "-l", "owner=others")
    vmm.do("rm", "box")
    assert box.log().startswith(before) and box.verdict() == "finished"
    check_chain(box.log().splitlines(), vmm.do("audit", "key"))
