"""The values of variables are shown, exported and passed on only when that is asked for."""

import os
from pathlib import Path

import pytest
from chunks import read_chunks, write_chunks
from harness import TOP, assert_refused, plant

VALUE = "tok-5c1e88a04d7b"


def test_a_sandbox_is_shown_without_values_unless_they_are_asked_for(vmm):
    plant(vmm, "box", **{"command.environment": f"TOKEN={VALUE}=",
                         "config.cloud_init": f"#cloud-config {VALUE}"})
    for words in ["inspect", "box"], ["ls", "--json"], ["ls"]:
        assert VALUE not in vmm.do(*words)
    for config in vmm.ask("inspect", "box")["config"], vmm.ask("ls")[0]["config"]:
        assert (config["environment"], config["cloud_init"]) == (["TOKEN"], True)
    for info in vmm.ask("inspect", "box", "--show-env"), vmm.ask("ls", "--show-env")[0]:
        assert info["config"]["environment"] == [f"TOKEN={VALUE}="]
        assert info["config"]["cloud_init_text"] == f"#cloud-config {VALUE}"


def test_an_export_of_the_disk_has_no_value_and_its_clone_must_be_given_each(vmm):
    """The snapshot is the fixture's manifest, changed to be of a read-only disk alone."""
    manifest, *rest = read_chunks((TOP / "tests/fixtures/format-1.snapshot").read_bytes())
    text = b"disk_only=1\0" + manifest.data.replace(b"command.environment=A=1", (
        f"config.read_only=1\0command.environment=A={VALUE}\0command.environment=AB=").encode())
    Path("base").write_bytes(b"base" * 4096)
    vmm.do("snapshot", "import", "-", "here", "--rootfs", "base",
           input=write_chunks([manifest._replace(data=text), rest[-3]]))
    vmm.do("snapshot", "export", "here", "file")
    assert VALUE.encode() not in Path("file").read_bytes()
    vmm.do("snapshot", "import", "file", "there")
    assert [each["environment"] for each in vmm.ask("snapshot", "ls")] == [["A", "AB"]] * 2
    assert [each["environment"] for each in vmm.ask("snapshot", "ls", "--show-env")] == [
        [f"A={VALUE}", "AB="], ["A", "AB"]]

    assert_refused(vmm.attempt("create", "box", "--from", "there"), "values of A, AB;")
    assert_refused(vmm.attempt("--from", "there", "-e", "AB=", "-e", "A", "--", "true", env={}),
                   "values of A;")
    assert vmm.leftovers() == []


@pytest.mark.parametrize("command", ["run", "create", "serve", "mcp"])
def test_a_blank_variable_in_a_file_does_not_take_the_hosts_value(vmm, command):
    Path("it.yaml").write_text("cpus: 1\nenv: {TOKEN: }\n")
    assert_refused(vmm.attempt(command, "--config", "it.yaml", env={**os.environ, "TOKEN": VALUE}),
                   "it.yaml, line 2: TOKEN has no value")
