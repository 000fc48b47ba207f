"""A mistake in what a person has written is found before anything is pulled or booted."""

import time
from pathlib import Path

import pytest
from containers import stored
from harness import assert_refused


@pytest.mark.parametrize("text, line, phrase", [
    ("base: a\n\ncomands: [ls]", 3, "no key comands; did you mean commands?"),
    ("base: a\nxyzzy: 1", 2, "but only base, packages, files, commands"),
    ("base: a\nbase: b", 2, "base is given twice"),
    ("\n\npackages: [git]", 3, "needs a base"),
    ("", 1, "needs a base"),
    ("FROM debian\nRUN ls", 1, "needs a base"),
    ("base: a b", 1, "cannot be an image's name"),
    ("base: [a]", 1, "base takes one value"),
    ("base: a\npackages: git", 2, "packages is a list"),
    ("base: a\npackages:\n- git\n- -oAPT::x", 4, "not the name of one package"),
    ("base: a\ncommands:\n- ls\n- echo a: b", 4, "put quotes around"),
    ("base: a\ncommands:\n- []", 3, "a command is empty"),
    ("base: a\ncommands:\n\t- ls", 3, "indent with spaces"),
    ("base: a\nenvironment:\n  A: 1\n  B:\n  C: 3", 4, "B has no value"),
    ("base: a\nenvironment:\n- A=1\n- B", 4, "'B' needs a name and a value"),
    ("base: a\nuser:\ncmd: ls", 2, "user has no value"),
    ("base: a\ncommands:\n- ls\n-\n- ls", 4, "an item of a list is blank"),
    ("base: a\nfiles:\n- {to: /a, text: x, mode: }", 3, "mode has no value"),
    ("base: a\nfiles:\n- to: /a\n  txet: x", 4, "did you mean text?"),
    ("base: a\nfiles:\n- text: x\n  to: a", 3, "a path that starts with /"),
    ("base: a\nfiles:\n- {to: /a}", 3, "either 'from' or 'text'"),
    ("base: a\nfiles:\n- {to: /a, from: absent}", 3, "cannot read ./absent: No such file"),
    ("base: a\nfiles:\n- {to: /a, text: x, mode: rwx}", 3, "octal"),
    ("base: a\nfiles:\n- {to: /a, text: x, mode: 200}", 3, "chmod"),
    ("base: a\nfiles:\n- a:/b", 3, "a file is a mapping"),
    ("base: a\nkernel: /boot/vmlinuz", 2, "full or stripped"),
    ("base: a\ninit: maybe", 2, "true or false"),
    ("base: a\ncommands: [[[ls]]]", 2, "within a value"),
])
def test_a_mistake_in_a_definition_is_given_with_its_line(vmm, text, line, phrase):
    Path("it.yaml").write_text(text)
    assert_refused(vmm.attempt("image", "build", "it.yaml", "it"), f"it.yaml, line {line}:", phrase)
    assert stored(vmm) == {}


@pytest.mark.parametrize("encoding, newline", [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_a_definition_is_read_however_it_was_saved(vmm, encoding, newline):
    text = "# caf\u00e9 \U0001f600\nuser: me\nbase: absent\n"
    Path("it.yaml").write_text(text, encoding, newline=newline)
    assert_refused(vmm.attempt("image", "build", "it.yaml", "it"), "cannot pull absent")

    # An image keeps it as UTF-8 with no mark, so this one is up to date.
    fields = ["format=1", "name=it", "digest=1", "disk=" + "2" * 64,
              f"created_at_ms={int(time.time()) * 1000}", "definition=" + text, "", ""]
    (vmm.state / "images/it.image").write_text("\0".join(fields), "utf-8", newline=newline)
    assert vmm.do("image", "build", "it.yaml", "it", "--if-older-than", "1d") == ""


@pytest.mark.parametrize("text, options, phrase", [
    ("packages: [git]", [], "must start with the line #cloud-config"),
    ("", [], "must start with the line #cloud-config"),
    ("#cloud-config\nruncmd:\n- [a\nusers: []", [], "config, line 4: this is not valid YAML"),
    ("#cloud-config\n", ["--read-only"], "--read-only"),
    ("#cloud-config\n" + "#" * (1 << 20), [], "too large"),
], ids=["no header", "empty", "syntax", "read-only", "large"])
def test_a_cloud_config_that_would_be_passed_over_is_refused(vmm, text, options, phrase):
    Path("config").write_text(text)
    assert_refused(vmm.run("--cloud-init", "config", *options, "--", "true"), phrase)


def test_a_wrong_source_or_kernel_is_explained(vmm):
    Path("root.tar").touch()
    assert_refused(vmm.run("--image", "a", "--", "true"), "either --image or --rootfs")
    assert_refused(vmm.attempt("--image", "root.tar"), "is a file", "vmm image import")
    assert_refused(vmm.run("--kernel", "full", "--", "true"), "full kernel", "tools/build full")
    Path("full").write_text("a file comes first")
    assert_refused(vmm.run("--kernel", "full", "--", "true"), "the kernel ./full")
