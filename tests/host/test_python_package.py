"""The Python package, where it needs no guest."""

import ctypes
import inspect
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, TOP, host

import vmm as package
from vmm import _errors, _options, _structs

HEADER = TOP / "vmm/include/vmm.h"


@pytest.fixture(autouse=True)
def own_state(vmm, monkeypatch):
    monkeypatch.setenv("VMM_HOME", str(vmm.state))
    monkeypatch.setenv("VMM_LIBRARY", str(BUILD / "libvmm.so.0"))


def test_each_member_is_where_the_header_has_it():
    checks = []
    for name, struct in vars(_structs).items():
        for member, kind in getattr(struct, "_fields_", ()):
            theirs = "struct vmm" + re.sub("[A-Z]", r"_\g<0>", name).lower()
            checks.append(f"offsetof({theirs}, {member}) == {getattr(struct, member).offset} && "
                          f"sizeof((({theirs} *)0)->{member}) == {ctypes.sizeof(kind)}")
    assert len(checks) > 90
    Path("check.c").write_text("".join(f'_Static_assert({check}, "");\n' for check in checks))
    host("cc", "-fsyntax-only", "-include", HEADER, "check.c")


def test_the_table_of_options_is_up_to_date():
    generated = host(BUILD / "obj/vmm/cli/describe", "python")
    assert generated == (TOP / "sdk/python/vmm/_options.py").read_text()


def test_a_sandbox_has_a_keyword_for_each_option_of_vmm_create(vmm):
    flags = set(re.findall(r"^  (?:-\w, |    )--(\S+)", vmm.do("create", "--help"), re.M))
    keywords = {one.flag: one.keyword for one in _options.CONFIG + _options.COMMAND}
    assert len(flags) > 30
    for kind in package.Sandbox, package.AsyncSandbox:
        for flag in flags - {"config", "env-file", "help"}:
            assert keywords[flag] in inspect.signature(kind).parameters
        with pytest.raises(TypeError, match="memroy"):
            kind(memroy="1G")


def test_each_code_has_the_exception_of_its_name():
    names = re.findall(r"^\tVMM_ERROR_(\w+)", HEADER.read_text(), re.M)
    for code, kind in _errors.BY_CODE.items():
        name = names[code - 1].replace("TIMEOUT", "TIME_LIMIT")
        assert kind.__name__ == name.title().replace("_", "") + "Error"


@pytest.mark.parametrize("options, phrase", [
    ({}, "nothing to boot"), ({"rootfs": Path("absent")}, "absent"), ({"name": "a/b"}, "a/b"),
    ({"rootfs": "a\0b"}, "NUL"), ({"memory": "lots"}, "memory"), ({"cpus": 0}, "cpus"),
    ({"ttl": -1}, "ttl"), ({"env": {"a=b": ""}}, "a=b"), ({"rootfs": "r", "allow": "*"}, "wide"),
    ({"env": {"TOKEN": None}}, "'TOKEN' is None"), ({"deny": [None, "a.test"]}, "item 0")])
def test_a_bad_option_is_an_exception_that_names_it(vmm, options, phrase):
    with pytest.raises(package.InvalidError, match=phrase):
        package.Sandbox(**options)
    assert not list(vmm.state.glob("sandboxes/*"))


def test_the_import_leaves_out_what_takes_long_and_is_seldom_needed():
    loaded = host(sys.executable, "-BSc", "import sys, vmm; print(*sys.modules)",
                  cwd=TOP / "sdk/python").split()
    assert "vmm._async" in loaded and not {"asyncio", "hashlib", "ssl"} & set(loaded)


def test_the_wheel_works_elsewhere_and_finds_the_library_beside_the_program(vmm):
    host("cp", "-r", TOP / "sdk/python", "source")
    host(sys.executable, "-m", "pip", "wheel", "-q", "--no-index", "--no-build-isolation",
         "--no-cache-dir", "./source")
    host("rm", "-r", "source")
    host(sys.executable, "-m", "venv", "--without-pip", "venv")
    host(sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "-q", "--no-index",
         *Path().glob("*.whl"))
    assert list(Path("venv").glob("lib/*/*/vmm/py.typed"))
    program = "import vmm\ntry: vmm.Sandbox.open('a')\nexcept vmm.Error as e: print(repr(e))"
    for path, said in (vmm.home, "NotFoundError"), ("/none", "HostError"):
        output = host("venv/bin/python", "-Ic", program, env={"PATH": path, "VMM_HOME": vmm.state})
        assert output.startswith(said)
