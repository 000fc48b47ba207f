"""A helper outlives any harmless call that a library makes, and no call of an intruder's."""

import json
import re
import socket
from pathlib import Path

import pytest
from containers import debugfs, disk_of, tar
from disks import Stored, changed_copy, make_disk, write
from harness import assert_refused, unshared
from libraries import FORBIDDEN, HARMLESS, with_newer_library
from stand_in import StandIn

MOST_LOGGED = 16


def import_under(vmm, calls, under=()):
    Path("root.tar").write_bytes(tar("file"))
    return vmm.attempt("image", "import", "root.tar", "it", under=under,
                       env=with_newer_library(vmm, "vmm-convert", calls))


def diff_under(vmm, calls, *words, under=()):
    stored = Stored(vmm, make_disk("base"), changed_copy("base", write("/new", b"new\n")))
    return stored.attempt(*words, under=under, env=with_newer_library(vmm, "vmm-compare", calls))


class Syslog:
    """A command has this as its /dev/log if it runs with the prefix `under`."""

    def __init__(self):
        Path("dev").mkdir()
        Path("dev/null").touch()
        self.server = socket.create_server("dev/log", family=socket.AF_UNIX)
        self.under = unshared("-m", "mount --bind /dev/null dev/null; mount --rbind dev /dev")

    def refused(self, title):
        self.server.setblocking(False)
        with self.server, self.server.accept()[0] as stream:
            text = stream.makefile().read()
        return re.findall(rf"{title} was refused a harmless system call: (\w+)\(", text)


@pytest.fixture(params=["listener", "no-listener"])
def host_kind(request, vmm):
    """A prefix for a command, and what vmm then has to say."""
    if request.param == "listener":
        return [], b""
    return [vmm.helper("hold_listener")], (
        b"vmm: warning: this host does not give the jail its seccomp reports; see vmm doctor\n")


def test_an_import_outlives_harmless_calls_and_each_kind_is_logged_once(vmm, host_kind):
    syslog, (under, warning) = Syslog(), host_kind
    result = import_under(vmm, [*HARMLESS.values()] * 3, syslog.under + under)
    assert (result.returncode, result.stderr) == (0, warning)
    assert debugfs(disk_of(vmm, "it"), ["cat /file"]) == [b"file"]
    assert syslog.refused("the converter")[:len(HARMLESS)] == list(HARMLESS)


def test_a_diff_and_its_export_outlive_harmless_calls(vmm, host_kind):
    syslog, (under, warning) = Syslog(), host_kind
    result = diff_under(vmm, HARMLESS.values(), "--export", "out", under=syslog.under + under)
    assert (result.returncode, result.stderr) == (0, warning)
    assert b"/new" in result.stdout and Path("out/new").read_text() == "new\n"
    assert syslog.refused("the comparer")[:len(HARMLESS)] == list(HARMLESS)


def test_only_so_many_refused_calls_are_logged(vmm):
    syslog = Syslog()
    result = import_under(vmm, [f"{number},0,0,0" for number in range(600, 900)], syslog.under)
    assert (result.returncode, result.stderr) == (0, b"")
    assert syslog.refused("the converter") == ["unknown"] * MOST_LOGGED


@pytest.mark.parametrize("name", FORBIDDEN)
def test_an_intruders_call_ends_the_converter_with_or_without_a_listener(vmm, name):
    # The filter that it inherits from vmm-image would hide ptrace() from a listener.
    named = ", which the kernel's log names" if name == "ptrace" else f": {name}("
    assert_refused(import_under(vmm, [FORBIDDEN[name]]), f"forbidden system call{named}")
    result = import_under(vmm, [FORBIDDEN[name]], [vmm.helper("hold_listener")])
    assert result.returncode == 125 and result.stderr.endswith(
        b"the converter made a forbidden system call, which the kernel's log names\n")


@pytest.mark.parametrize("program, title", [("vmm-check", "checker"), ("vmm-decode", "decoder")])
def test_the_checker_and_the_decoder_outlive_harmless_calls_and_no_others(vmm, program, title):
    Stored(vmm, make_disk("base"), changed_copy("base", write("/new", b"new\n")))
    vmm.do("snapshot", "export", "s", "saved")

    def attempt(name, calls):
        words = ("snapshot", "import", "saved") if title == "decoder" else (
            "diff", "--until", "s", "--export")
        return vmm.attempt(*words, name, env=with_newer_library(vmm, program, calls))

    # The checker may open files to read them, so that call is not refused.
    refused = [HARMLESS[name] for name in HARMLESS.keys() - {"openat"}]
    assert attempt("first", refused).returncode == 0
    result = attempt("second", [FORBIDDEN["execve"]])
    assert result.returncode == 125
    assert f"the {title} made a forbidden system call: execve(".encode() in result.stderr


def refused_in(box, process):
    return [event["call"].partition("(")[0] for event in box.events("call-refused")
            if event["process"] == process]


def test_the_gateway_outlives_harmless_calls_and_the_sandboxs_log_has_them(vmm, world):
    box = StandIn(vmm, world, "--allow", "web.test")
    for program in "vmm-stack", "vmm-proxy":
        with_newer_library(vmm, program, [*HARMLESS.values()] * 2)
    assert box.curl("http://web.test/hello") == "hello\n" and box.flows(1)
    for process in "stack", "relay":
        assert refused_in(box, process)[:len(HARMLESS)] == list(HARMLESS)
    assert box.events("violation") == [] and b"system call" not in box.end().stderr


def test_a_secret_gets_through_an_openssl_that_opens_files_for_its_first_context(vmm, world):
    box = StandIn(vmm, world, "--secret", "TOKEN@api.test", TOKEN="the-value",
                  SSL_CERT_FILE=world.authority)
    with_newer_library(vmm, "vmm-proxy")
    assert box.shell('curl -sH "Authorization: $TOKEN" https://api.test/hello') == "hello\n"
    assert world.logins() == {"the-value"}
    assert box.flows(1) and "openat" in refused_in(box, "relay")


def test_doctor_finds_a_converter_and_a_proxy_that_cannot_work_even_with_no_kvm(vmm):
    def examine(**options):
        findings = json.loads(vmm.attempt("doctor", "--json", **options).stdout)
        return [f"{item['verdict']}: {item['detail']}" for item in findings
                if item["subject"] in ("tls", "import")]

    assert [finding[:3] for finding in examine()] == ["ok:", "ok:"]
    with_newer_library(vmm, "vmm-convert", [FORBIDDEN["execve"]])
    tls, imported = examine(env=with_newer_library(vmm, "vmm-proxy", [], [FORBIDDEN["socket"]]))
    assert tls.startswith("failure: vmm-proxy made a forbidden system call: socket(")
    assert re.match(r"failure: .*the converter made a forbidden system call: execve\(", imported)
