"""A message names an option in the words of the interface that was called."""

import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, TOP, assert_refused, host, plant

# It calls libvmm as a C program does, unless it is told to load it through the package.
CALLER = """
import ctypes, sys, vmm
from vmm import _native
if sys.argv[1] == "c":
    _native.library = lambda: ctypes.CDLL(_native._places()[0])
try:
    eval(sys.argv[2])
except vmm.Error as error:
    print(error)
"""


def error_in(vmm, language, call):
    return host(sys.executable, "-c", CALLER, language, call, env={
        "VMM_HOME": vmm.state, "VMM_LIBRARY": BUILD / "libvmm.so.0",
        "PYTHONPATH": TOP / "sdk/python"}).strip()


def test_one_mistake_is_named_by_its_flag_its_key_its_member_and_its_keyword(vmm):
    cause = " is too small; the least is 1024"
    Path("file").write_text("net-rate: 1")
    assert_refused(vmm.run("--net-rate", "1"), "vmm: --net-rate" + cause)
    assert_refused(vmm.run("--config", "file"), "vmm: net-rate" + cause)
    assert_refused(vmm.run("--config", "file", "--net-rate", "2"), "vmm: --net-rate" + cause)
    call = "vmm.Sandbox(rootfs='r', net_rate=1)"
    assert error_in(vmm, "c", call) == "net_bytes_per_s" + cause
    assert error_in(vmm, "python", call) == "net_rate" + cause


def test_a_command_is_named_by_its_call_where_there_is_one(vmm):
    plant(vmm, "box", state=3)
    call = f"vmm.Sandbox(rootfs='{vmm.root}', name='box')"
    assert_refused(vmm.attempt("create", "box", "--rootfs", vmm.root), "or: vmm rm box\n")
    assert error_in(vmm, "c", call).endswith("or: vmm_remove(box)")
    assert error_in(vmm, "python", call).endswith("or: Sandbox.remove(box)")
    assert error_in(vmm, "c", "vmm.Sandbox.open('a')").endswith("see vmm_list()")
    assert error_in(vmm, "python", "vmm.Sandbox.open('a')").endswith("see vmm ls")


def test_a_helper_passes_a_message_on_for_its_caller_to_name(vmm):
    plant(vmm, "box", state=3)
    assert_refused(vmm.attempt("cp", "box:/a", "b"), "vmm start box")
    call = "vmm.Sandbox.open('box').copy_out('/a', 'b')"
    assert "vmm_start(box)" in error_in(vmm, "c", call)


def test_the_reason_in_a_record_is_named_when_it_is_read(vmm):
    plant(vmm, "box", state=4, reason="it did not boot in time; see `--boot-timeout`")
    assert vmm.ask("inspect", "box")["reason"].endswith("; see --boot-timeout")


@pytest.mark.parametrize("text", [
    "--memory", "pip install --user a", "`--unknown`", "`--`", "`--memory 1`", "`vmm lsd`",
    "`vmm rm a, b`", "`vmm rm ", "`", "``", "a`"])
def test_text_that_only_looks_like_an_option_stays_as_it_is(vmm, text):
    error = error_in(vmm, "c", f"vmm.Sandbox(rootfs='{vmm.root}', ip='{text}')")
    assert error.startswith(f"ip {text} is not an IPv4 address")


def test_an_exact_mention_is_only_respelt_whoever_wrote_it(vmm):
    text = "`vmm update a --allow +b` `vmm wake --force a`"
    error = error_in(vmm, "c", f"vmm.Sandbox(rootfs='{vmm.root}', ip='{text}')")
    assert error.startswith("ip vmm_update(a, allow=+b) vmm_wake(VMM_WAKE_FORCE, a) is not")


def test_each_message_has_its_options_in_backquotes_and_libvmm_knows_them():
    table = (TOP / "vmm/protocol/option_table.h").read_text()
    known = re.findall(r'"([a-z -]+)=', (TOP / "vmm/lib/mentions.c").read_text())
    known += [f"--{flag}" for flag in re.findall(r'ROW\(x, \w+, "([^"]+)"', table)]
    commands = tuple(name for name in known if name.startswith("vmm "))
    bare = re.compile(r"(?:^|[ (])(%s)(?![\w-])" % "|".join(set(known) - {"none"}))
    # These are not for libvmm's caller: another program's flags, and a value in the log.
    exempt = "systemd-run --user", "--network", "a log is what vmm audit show"
    mentions = []
    for path in TOP.glob("vmm/**/*.[ch]"):
        if {"cli", "frontends", "option_table.h", "mentions.c"} & set(path.parts[len(TOP.parts):]):
            continue
        code = re.sub(r"""(?s)("(?:\\.|[^"\\])*")|/\*.*?\*/|'\\?.'""", r"\1", path.read_text())
        for text in re.findall(r'"((?:\\.|[^"\\])*)"', re.sub(r'"\s+(?:[A-Z_]+ )?"', "", code)):
            mentions += re.findall(r"`([^`]*)`", text)
            if text not in exempt and not any(" " in one and one in text for one in exempt):
                assert not bare.findall(re.sub(r"`[^`]*`?|^ --secret", "", text)), path
    assert len(mentions) > 100
    assert not [one for one in mentions
                if one not in [*known, "--%s"] and not one.startswith(commands)]
