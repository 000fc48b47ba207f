"""What tools/bench makes of its figures, and the one of its programs that needs no guest."""

import argparse
import json
import math
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import bench
import chart
import machines
import method
import pytest
import results
from contenders import TO_BE_SAVED, Disk, Guest, vmm_options
from harness import MIB, host, sparse_file
from journal import Journal, count_samples
from peers import PEERS, firecracker
from targets import find_target
from works import AGAINST_PEERS, list_works

START, READS = "`-- true`, start to exit (ms)", "Random 4 KiB read, depth 1 (IOPS)"


@pytest.fixture
def sheet(tmp_path):
    return results.Sheet(tmp_path / "figures.json", "emulated", "a work", ("vmm", "QEMU microvm"))


def test_a_ratio_is_of_medians_and_is_judged_in_its_own_direction(sheet, capsys):
    sheet.add(START, [100, 300, 9000], [1000])
    sheet.add(READS, [140], [100])
    assert [(row["ratio"], row["target"]) for row in results.read(sheet.path)] == [
        (0.3, {"at_most": 0.33, "met": True}), (1.4, {"at_least": 1.5, "met": False})]
    assert capsys.readouterr().out.splitlines()[-2:] == [
        f"| {START} | 300 (100–9,000) | 1,000 | 0.30 | At most 0.33 |",
        f"| {READS} | 140 | 100 | 1.40 | At least 1.5: **missed** |"]


def test_a_row_that_only_mentions_a_work_has_no_target_and_no_bar(sheet):
    sheet.sides = "vmm", "microsandbox"
    sheet.add("An empty program, just before `run … -- true` (ms)", [35], [38])
    rows = results.read(sheet.path)
    assert not rows[0]["target"] and "program" not in chart.draw(rows, ["microsandbox"])


def test_a_peer_that_hung_meets_no_target_and_leaves_plain_json(sheet):
    sheet.add(START, [100], [math.inf])
    (row,) = json.loads(sheet.path.read_text(), parse_constant=pytest.fail)["results"]
    assert (row["sides"][1]["median"], row["ratio"], row["target"]["met"]) == (None, None, False)


def test_the_chart_has_the_last_figures_and_says_that_they_are_emulated(sheet):
    sheet.sides = "vmm", "<a peer>"
    for name, ours in (START, 90), (START, 25), (READS, 50):
        sheet.add(name, [ours], [100])
    picture = ElementTree.fromstring(chart.draw(results.read(sheet.path), ["<a peer>"]))
    texts = [each.text for each in picture.findall("{*}text")]
    assert texts[1:] == [
        "Against <a peer>, on an emulated host", "-- true, start to exit", "4.00×",
        "Random 4 KiB read, depth 1", "0.50×"]
    assert [bar.get("class") for bar in picture.findall("{*}rect")[1:]] == ["better", "worse"]


def failing(times):
    errors = [subprocess.SubprocessError("it crashed")] * times

    def measure():
        if errors:
            raise errors.pop()
        return {READS: 1}

    return measure


@pytest.fixture
def new_lab(sheet, tmp_path, monkeypatch):
    def begin():
        monkeypatch.setattr(method, "journal", Journal())
        method.journal.open(tmp_path / "journal")

    monkeypatch.setattr(method, "IS_UNSOUND", True)
    monkeypatch.setattr(method, "sheet", sheet)
    begin()
    return begin


def samples_and_losses(sheet):
    (row,) = results.read(sheet.path)
    return [(side["samples"], side["lost"]) for side in row["sides"]]


def test_a_sample_that_the_lab_spoils_is_taken_again_and_counted(sheet, new_lab):
    method.compare(failing(0), failing(method.MOST_LOST), 2)
    assert samples_and_losses(sheet) == [([1, 1], 0), ([1, 1], method.MOST_LOST)]


@pytest.mark.parametrize("is_unsound, failures", [(False, 1), (True, method.MOST_LOST + 1)])
def test_any_other_failure_ends_the_work(new_lab, monkeypatch, is_unsound, failures):
    monkeypatch.setattr(method, "IS_UNSOUND", is_unsound)
    with pytest.raises(subprocess.SubprocessError):
        method.compare(failing(failures), failing(0), 1)


def test_a_sound_lab_shows_its_progress_too(new_lab, monkeypatch):
    monkeypatch.setattr(method, "IS_UNSOUND", False)
    method.compare(failing(0), failing(0), 2)
    assert count_samples(method.journal.path) == 4


def test_a_work_goes_on_in_the_next_lab(sheet, new_lab):
    with pytest.raises(StopIteration):
        method.compare(iter([{READS: 2}]).__next__, failing(1), 2)
    new_lab()
    method.compare(lambda: {READS: 3}, pytest.fail, 2)
    assert samples_and_losses(sheet) == [([2, 3], 0), ([1, 1], 1)]


def test_a_new_lab_has_all_its_attempts(sheet, new_lab):
    with pytest.raises(subprocess.SubprocessError):
        method.compare(failing(99), failing(0), 1)
    new_lab()
    method.compare(failing(1), failing(0), 1)
    assert samples_and_losses(sheet) == [([1], method.MOST_LOST + 2), ([1], 0)]


@pytest.mark.parametrize("attempt, is_done", [("{}", True), ("null", False)])
def test_frozen_labs_are_replaced_while_they_give_samples(tmp_path, monkeypatch, attempt, is_done):
    script = f"echo {attempt} >>$0; [ $(wc -l <$0) -gt $1 ] || exec sleep 100"
    path = tmp_path / "journal"
    words = ["sh", "-c", script, path, str(bench.MOST_FRUITLESS_LABS)]
    monkeypatch.setattr(bench, "FROZEN_S", 1)
    assert bench.outlast_labs(words, dict(os.environ), path) == is_done


@pytest.mark.parametrize("text", ["words", "[]", "{}"])
def test_a_file_that_holds_something_else_is_refused_and_kept(tmp_path, text):
    path = tmp_path / "other.json"
    path.write_text(text)
    with pytest.raises(SystemExit, match="other.json is not a file of figures"):
        results.merge(path, [])
    assert path.read_text() == text


def test_each_comparison_has_a_peer_and_each_peer_can_do_its_works():
    works = list_works(Path(), Path())
    assert {name for name, work in works.items() if work.sides in AGAINST_PEERS} == {
        name for peer in PEERS.values() for name in peer.works}
    for peer in PEERS.values():
        assert all(getattr(peer, works[name].sides[0]) for name in peer.works), peer.name


def test_a_full_boot_has_a_target_of_its_own():
    targets = [[target and target.value
                for target in (find_target(row, PEERS[word].name) for row in machines.STARTS)]
               for word in ("firecracker", "jailer")]
    assert targets == [[0.5, None], [None, 0.9]]


def choose_peers(*works, peer=None):
    return bench.choose_peers(argparse.Namespace(work=works, peer=peer, has_kvm=False))


def test_a_missing_peer_is_named_and_is_an_error_if_it_was_asked_for(tmp_path, monkeypatch, capsys):
    (tmp_path / "firecracker").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert set(PEERS) - set(choose_peers("start")) == {"jailer", "cloud-hypervisor"}
    assert capsys.readouterr().err.splitlines() == [
        "bench: Firecracker, jailed is left out, since the PATH has no jailer",
        "bench: Cloud Hypervisor is left out, since the PATH has no cloud-hypervisor"]
    with pytest.raises(SystemExit, match="cannot be run, since the PATH has no cloud-hypervisor"):
        choose_peers("start", peer=["qemu", "cloud-hypervisor"])


@pytest.mark.parametrize("needs_io_uring, engine", [(False, "Sync"), (True, "Async")])
def test_firecracker_gets_the_guest_that_vmm_gets(tmp_path, needs_io_uring, engine):
    guest = Guest("root", "fio", [Disk("data")], memory_mib=512, needs_io_uring=needs_io_uring)
    config = json.loads((tmp_path / firecracker.configure(guest, tmp_path)[1]).read_text())
    assert vmm_options(guest) == ["--rootfs", "root", "--memory", "512", "--disk", "data"]
    assert config["machine-config"]["mem_size_mib"] == 512
    assert [(drive["path_on_host"], drive.get("io_engine")) for drive in config["drives"]] == [
        ("root", None), ("data", engine)]


def test_firecracker_boots_on_huge_pages_if_the_host_has_enough(tmp_path, monkeypatch):
    (tmp_path / "free").write_text("128\n")
    monkeypatch.setattr(firecracker, "FREE_HUGE_PAGES", tmp_path / "free")
    guests = Guest("root"), Guest("root", memory_mib=512), TO_BE_SAVED
    assert list(map(firecracker.choose_pages, guests)) == ["2M", "None", "None"]


def test_a_sample_waits_until_a_kernel_has_been_cached(tmp_path):
    (tmp_path / "kernels").mkdir()
    script = 'echo locked; sleep 0.3; touch "$0"'
    with method.running(["flock", f"{tmp_path}/kernels/lock", "sh", "-c", script,
                         f"{tmp_path}/done"], b"locked"):
        method.await_kernel_cache(str(tmp_path))
        assert (tmp_path / "done").exists()


@pytest.mark.parametrize("script, error", [("echo began", "ended early"),
                                           ("printf 'began ended'", "held its output back")])
def test_a_guest_that_cannot_be_timed_gives_no_figure(monkeypatch, script, error):
    monkeypatch.setattr(method, "settle", lambda: None)
    with pytest.raises(subprocess.SubprocessError, match=error):
        method.between_marks(["sh", "-c", script])


def test_the_driver_without_a_guest_really_writes(vmm):
    sparse_file("disk", MIB)
    assert int(host(vmm.helper("drive_blk"), "disk", "write", "64", "4", "1")) > 0
    assert open("disk", "rb").read() == b"x" * MIB


def test_the_driver_writes_only_to_a_layer_if_it_has_one(vmm):
    sparse_file("disk", MIB)
    assert int(host(vmm.helper("drive_blk"), "disk", "write", "64", "4", "1", "layer")) > 0
    assert open("disk", "rb").read() == bytes(MIB)
    with open("layer", "rb") as layer:
        layer.seek(-MIB, os.SEEK_END)
        assert layer.read() == b"x" * MIB
