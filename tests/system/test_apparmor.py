"""
A host that restricts user namespaces as Ubuntu 24.04 does.

Ubuntu's kernel moves a process into the profile unprivileged_userns when a program with no profile
clones it into a user namespace. Debian's has no such step. So here the user's programs run under a
profile that allows everything, and a jailed program gets the other profile on top as it is
executed, just after that clone. An exec under no_new_privs may add a profile, but not leave one.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import BUILD, TOP, assert_refused, host, in_the_lab, unshared
from jail import EVERY_PROGRAM

pytestmark = in_the_lab

APPARMOR = BUILD / "apparmor"
USER = ["sh", "-ec", 'echo exec user >/proc/self/attr/apparmor/exec; exec "$@"', "-",
        "setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
LIBRARIES = APPARMOR / "usr/lib/x86_64-linux-gnu"
PARSER = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", LIBRARIES,
          APPARMOR / "usr/sbin/apparmor_parser", "--config-file=/dev/null", "--skip-cache"]


def parse(action, text):
    host(*PARSER, "--base", APPARMOR / "etc/apparmor.d", action, input=text)


@pytest.fixture(scope="module")
def restriction(installation):
    """Debian ships the same profile as Ubuntu, but only to complain."""
    moves = "".join(f"{installation}/libexec/{name} pix -> &unprivileged_userns,\n"
                    for name in EVERY_PROGRAM)
    text = (APPARMOR / "etc/apparmor.d/unprivileged_userns").read_text()
    text = text.replace("flags=(complain)", "") + f"""
        profile user flags=(attach_disconnected) {{
            capability, network, unix, signal, ptrace, userns, /{{,**}} rwlkm, /** pix, {moves}
        }}"""
    parse("--replace", text)
    yield
    parse("--remove", text)


@pytest.fixture
def user(vmm, restriction):
    vmm.share_digests()
    host("chown", "-R", "54321:54321", vmm.state.parent)
    return {"under": USER}


def findings(vmm, user):
    return {item["subject"]: (item["verdict"], item["detail"])
            for item in json.loads(vmm.do("doctor", "--json", **user))}


def test_without_our_profile_all_works_and_vmm_says_once_how_to_get_the_rest(vmm, user):
    first = vmm.run("--name", "box", "--", "true", **user)
    assert_refused(first, "warning: AppArmor", f"{vmm.home}/libexec/apparmor-profile", status=0)
    log = map(json.loads, vmm.do("logs", "box", "--json", **user).splitlines())
    (jail,) = [event for event in log if event["event"] == "jail"]
    assert jail["missing"] == ["mount namespace", "empty root"]
    Path("root").mkdir()
    assert vmm.do("image", "import", "root", "second", **user) == ""
    assert_refused(vmm.boot_bare("hello", "--jail", "strict", **user), "strict", "empty root")
    found = findings(vmm, user)
    assert found["jail"][0] == "warning" and "apparmor_parser" in found["jail"][1]
    assert {found[name][0] for name in ("tls", "import", "copy", "diff", "gateway")} == {"ok"}


def test_with_our_profile_each_program_gets_the_whole_jail(vmm, user):
    profile = (vmm.home / "libexec/apparmor-profile").read_text().replace(
        str(BUILD), str(vmm.home))
    assert re.search(r"^\s*userns,$", profile, re.M)
    Path("root/bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", "root/bin")
    parse("--replace", profile)
    try:
        vmm.do("image", "import", "--jail", "strict", "root", "it", **user)
        vmm.do("create", "box", "--jail", "strict", "--image", "it", **user)
        vmm.do("cp", "box:/bin/busybox", "copied", **user)
        vmm.do("diff", "box", **user)
    finally:
        vmm.attempt("rm", "--force", "box", **user)
        parse("--remove", profile)


@pytest.mark.slow
def test_the_deb_loads_the_profile_only_under_apparmor_4_and_takes_it_away_again(vmm):
    Path("apparmor_parser").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, PARSER))} "$@"\n')
    Path("apparmor_parser").chmod(0o755)
    Path("ldconfig").symlink_to("/bin/true")
    assert host(*unshared("-m", f"""PATH=$PWD:$PATH; mkdir -p /etc/apparmor.d
        mount -t tmpfs - /etc/apparmor.d; mount -t tmpfs - /usr/libexec
        ln -s {vmm.home}/libexec /usr/libexec/vmm"""), "sh", "-ec", f"""
        show() {{ echo $(ls /etc/apparmor.d) $(grep ^vmm /sys/kernel/security/apparmor/profiles); }}
        {TOP}/deploy/package/postinst configure; show
        cp -r {APPARMOR}/etc/apparmor.d/abi /etc/apparmor.d
        {TOP}/deploy/package/postinst configure; {TOP}/deploy/package/postinst configure; show
        {TOP}/deploy/package/prerm remove
        show""").splitlines() == ["", "abi vmm vmm (unconfined)", "abi"]
