"""Nothing in a patch or an export acts on the host, as real git and patch apply it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from disks import Stored, make_disk
from harness import host

APPLY = {"git": ["git", "apply"], "patch": ["patch", "--force", "--silent"]}
PROGRAM = "[alias]\n\tprobe = !touch ran\n"
FORGED = ("diff --git a/work/forged b/work/forged\nnew file mode 120000\n--- /dev/null\n"
          "+++ b/work/forged\n@@ -0,0 +1 @@\n+/etc/passwd\n\\ No newline at end of file\n")


class Link(str):
    pass


def plant(top, files):
    Path(top).mkdir(exist_ok=True)
    for name, data in files.items():
        path = Path(top, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(data, Link):
            path.symlink_to(data)
        else:
            path.write_text(data)


def stored_of(vmm, before, after):
    for name, files in ("before", before), ("after", after):
        plant(name, files)
        make_disk(f"{name}.ext4", "-d", name)
    return Stored(vmm, "before.ext4", "after.ext4")


def apply(tool, result, level, files=()):
    """Returns the files and links of a project that had FILES."""
    shutil.rmtree("project", ignore_errors=True)
    plant("project", dict(files))
    assert result.returncode == 0
    subprocess.run([*APPLY[tool], f"-p{level}"], input=result.stdout, cwd="project", check=True)
    return found_in("project")


def found_in(top):
    return {str(path.relative_to(top)): os.readlink(path) if path.is_symlink() else path.read_text()
            for path in Path(top).rglob("*") if path.is_symlink() or path.is_file()}


def within(directory, files):
    return {f"{directory}/{name}": data for name, data in files.items()}


def repository(directory):
    return within(directory, {"HEAD": "ref: refs/heads/main\n", "config": PROGRAM,
                              "objects/keep": "x\n", "refs/keep": "x\n"})


KEPT = {"file": "x\n", "d/file": "y\n", "near": Link("file"), "down": Link("d/file"),
        "chain": Link("near")}
CLIMBING = {"d/up": Link("../file"), "d/top": Link(".."), "by-way-of": Link("d/up")}
ESCAPING = {"absolute": Link("/work/file"), "out": Link("../etc/passwd"),
            "out-and-in": Link("../work/file"), "second": Link("out"),
            "lexical": Link("d/top/../etc/passwd"), "dangling": Link("unknown"),
            "loop": Link("loop"), "hooks": Link(".git/hooks")}


@pytest.fixture
def links(vmm):
    before = {"etc/passwd": "root\n", "work/.git/hooks/mine": "x\n"}
    return stored_of(vmm, before, {**before, **within("work", {**KEPT, **CLIMBING, **ESCAPING})})


@pytest.mark.parametrize("tool", APPLY)
def test_a_link_is_in_a_patch_only_if_it_resolves_inside_what_was_selected(links, tool):
    result = links.attempt("/work", "--patch")
    assert apply(tool, result, 2) == {**KEPT, **CLIMBING}
    for name in ESCAPING:
        assert f"leaves out the link /work/{name} ->".encode() in result.stderr
        assert f"not resolve inside: A /work/{name}\t".encode() in result.stdout
    assert apply(tool, links.attempt("/work", "--patch", "--verbatim"), 2) == {
        **KEPT, **CLIMBING, **ESCAPING}


@pytest.mark.parametrize("tool", APPLY)
def test_no_link_climbs_in_a_patch_that_may_be_applied_at_any_level(links, tool):
    assert apply(tool, links.attempt("--patch"), 2) == KEPT
    assert apply(tool, links.attempt("--patch"), 1) == within("work", KEPT)
    assert apply(tool, links.attempt("/work/d", "--patch"), 3) == {"file": "y\n"}
    assert "down" not in apply(tool, links.attempt("/work", "--exclude", "d", "--patch"), 2)


def test_an_export_has_the_links_that_stay_inside_it(links):
    for top, words in ("part", ["/work"]), ("whole", []):
        result = links.attempt(*words, "--export", top)
        assert result.returncode == 0 and b"/work/absolute" in result.stderr
    assert found_in("part/work") == {**KEPT, **CLIMBING}
    assert found_in("whole/work") == {**KEPT, **CLIMBING, "out-and-in": "../work/file"}


@pytest.mark.parametrize("tool", APPLY)
def test_a_file_that_has_become_a_link_to_the_host_stays_the_users(vmm, tool):
    stored = stored_of(vmm, {"report.xml": "mine\n"}, {"report.xml": Link("/etc/passwd"), "a": "b"})
    assert apply(tool, stored.attempt("--patch"), 1, {"report.xml": "mine\n"}) == {
        "report.xml": "mine\n", "a": "b"}


def test_a_link_in_a_patch_does_not_lead_to_a_directory_that_the_patch_does_not_make(vmm):
    made = {"lib/a/b": "x\n", "lib64": Link("lib"), "scope/lib": Link("../lib"),
            "tool": Link("scope/lib/a/b")}
    os.makedirs("after/work/.env")
    stored = stored_of(vmm, {}, within("work", {
        **made, "empty": Link(".env"), "key/HEAD": "ref: x\n", "withheld": Link("key"),
        "alias": Link("scope"), "through": Link("alias/lib/a/b")}))
    mine = {".env": "mine\n", "key": "mine\n"}
    assert apply("git", stored.attempt("/work", "--patch"), 2, mine) == {**mine, **made}


def test_an_edit_of_a_file_cannot_retarget_a_link_of_the_hosts(vmm):
    result = stored_of(vmm, {"l": "file"}, {"l": "/etc/passwd"}).attempt("--patch")
    with pytest.raises(subprocess.CalledProcessError):
        apply("git", result, 1, {"l": Link("file")})
    assert os.readlink("project/l") == "file"


@pytest.mark.parametrize("tool", APPLY)
def test_nothing_that_makes_git_run_a_program_is_in_a_patch(vmm, tool):
    mine = {**repository("old.git"), "old.git/config": "[core]\n"}
    spelled = {f"{name}/config": PROGRAM for name in (
        ".git", ".GIT", ".git. ", "git~1", ".g\u200cit", ".git::$INDEX_ALLOCATION", "a\\.git")}
    stored = stored_of(vmm, within("work", mine), {
        **within("work", {**mine, **spelled, **repository("bare"), "old.git/config": PROGRAM,
                          "old.git/hooks/update": "x\n", "sub/.git": "gitdir: ../bare\n",
                          "into": Link("old.git/refs"), "HEAD": "a title\n", "config": "x\n"})})
    result = stored.attempt("/work", "--patch")
    assert apply(tool, result, 2, mine) == {**mine, "HEAD": "a title\n", "config": "x\n"}
    assert result.stderr.count(b"Git's files at /work/bare,") == 1
    assert b"one of Git's files: A /work/bare/config\t" in result.stdout

    assert stored.attempt("--export", "out").returncode == 0
    exported = found_in("out/work")
    assert PROGRAM not in exported.values() and exported["config"] == "x\n"
    assert not {"old.git/hooks/update", "sub/.git"} & exported.keys()


def test_a_repository_cannot_be_built_from_parts_that_a_strip_brings_together(vmm):
    parts = repository("work/x")
    parts["other/x/HEAD"] = parts.pop("work/x/HEAD")
    stored = stored_of(vmm, {}, parts)
    for words, runs in ([], False), (["--verbatim"], True):
        apply("git", stored.attempt("--patch", *words), 2)
        subprocess.run(["git", "probe"], cwd="project/x", capture_output=True)
        assert Path("project/x/ran").exists() == runs


@pytest.mark.parametrize("tool", APPLY)
def test_names_and_contents_cannot_forge_a_header(vmm, tool):
    lines = "\n" + FORGED.replace("/", "|")
    name = lines if tool == "git" else lines.replace("\n", "\r")  # GNU patch 2.8 makes no such file
    old = {"edited": FORGED, "removed": FORGED, "cut": "a"}
    new = {"edited": FORGED + FORGED.replace("\n", "\r"), "cut": "a\n" + FORGED[:-1], name: FORGED,
           'q" "b': "x\n", "a b\tc": "1a\n!touch ran\n.\n", "link": Link("cut")}
    stored = stored_of(vmm, within("work", old), within("work", {
        **new, f"left{lines}": Link("/\n" + FORGED), f".git/{lines}": "x\n"}))
    found = apply(tool, stored.attempt("/work", "--patch"), 2, old)
    assert found.keys() == new.keys() and found[name] == FORGED
    assert host("cmp", "after/work/edited", "project/edited") == ""


@pytest.mark.parametrize("tool", APPLY)
def test_nothing_is_written_through_a_link_that_has_become_a_directory(vmm, tool):
    kept = {"file": "x\n", ".git/hooks/mine": "x\n"}
    old = {**kept, "d": Link("."), "hooks": Link(".git/hooks")}
    stored = stored_of(vmm, within("work", old), within("work", {
        **kept, "d/up": Link("../file"), "hooks/pre-commit": "touch ran\n"}))
    result = stored.attempt("/work", "--patch")
    assert apply(tool, result, 2, old) == kept and b"what is in /work/hooks," in result.stderr


def test_a_guest_cannot_choose_the_directory_that_its_links_must_stay_in(vmm):
    stored = stored_of(vmm, {}, {"home/project": Link("/project"), "project/secret": "x\n",
                                 "project/d/up": Link("../secret")})
    for paths in ["/home/project"], ["project"], ["/home/project/d", "/project"]:
        assert b"b/project/d/up" not in stored.attempt(*paths, "--patch").stdout
    assert b"b/project/d/up" in stored.attempt("/project/", "--patch").stdout


def test_a_link_is_left_out_of_a_patch_with_its_target(vmm):
    kept = {"small": "x\n", "a-kept": Link("small")}
    stored = stored_of(vmm, {}, within("work", {
        **kept, "d/large": "x\n" * 4096, "a": Link("d/large"), "z": Link("d/large"),
        "a-chain": Link("z"), "a-directory": Link("d"),
        "HEAD": "ref: refs/heads/main\n", "a-withheld": Link("HEAD")}))
    result = stored.attempt("/work", "--patch", "--max-size", "4K")
    assert result.returncode == 125 and b"leaves out the link /work/a -> d/large" in result.stderr
    result.returncode = 0
    assert apply("git", result, 2) == kept


def test_a_patch_whose_output_is_cut_has_no_link_to_what_was_cut(vmm):
    empty = {f"m/{'x' * 200}{number}": "" for number in range(2500)}
    stored = stored_of(vmm, {}, {"a": Link("z"), **empty, "z": "x\n"})
    result = stored.attempt("--patch", "--max-size", "1K")
    assert result.returncode == 125 and b"b/m/x" in result.stdout
    assert b"b/z" not in result.stdout and b"120000" not in result.stdout


def test_a_checker_that_has_been_taken_over_reaches_nothing_outside_the_destination(vmm):
    stored = stored_of(vmm, {}, {"file": "x\n", "link": Link(os.getcwd())})
    plant(".", {"mine": "mine\n", "out/link": Link(".."), "write/kept": "x\n"})
    rogue = vmm.with_rogue("rogue_checker", "vmm-check")
    result = stored.attempt("--verbatim", "--export", "out", env=rogue)
    assert (result.returncode, result.stderr) == (0, b"")
    assert sorted(os.listdir("out")) == ["file", "link"]
    assert Path("mine").read_text() == "mine\n" and not Path("config").exists()
    result = stored.attempt("--export", "write", env=rogue)
    assert result.returncode == 125 and b"malformed" in result.stderr
    assert os.listdir("write") == ["kept"]


def test_the_deepest_export_is_checked_and_merged_within_the_usual_limit_of_descriptors(vmm):
    files = {"d/" * 398 + "file": "x\n", "d/" * 398 + "link": Link("file")}
    stored = stored_of(vmm, {}, files)
    for _ in range(2):
        result = stored.attempt("--export", "out", under=["prlimit", "--nofile=1024"])
        assert (result.returncode, result.stderr) == (0, b"")
    assert Path("out", "d/" * 398, "link").read_text() == "x\n"
