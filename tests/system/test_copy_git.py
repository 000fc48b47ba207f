"""What real Git does with a repository that has come out of a guest."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import assert_refused

slow = pytest.mark.slow

QUIET = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true"}


def git(directory, *words, check=True):
    return subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@test", "-C", directory, *words],
        env={**os.environ, **QUIET}, check=check, capture_output=True, text=True).stdout


def make_repository(path, *options):
    git(".", "init", "-q", *options, path)
    for name in "one", "sub/one", "sub/two":
        put(f"{path}/{name}", name)
        git(path, "add", ".")
        git(path, "commit", "-qm", name)


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.chmod(path, 0o755)


def send(box):
    """The directory "guest" becomes the guest's /guest."""
    box.shell("rm -rf /guest")
    box.vmm.do("cp", "guest", "box:/")


def fetch(box, destination, *words):
    """Returns the warnings."""
    result = box.vmm.attempt("cp", "box:/guest/.", destination, *words)
    assert result.returncode == 0, result.stderr.decode()
    return result.stderr.decode()


def touch():
    return f"touch {os.getcwd()}/ran"


def monitor_config():
    return f"[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = \"{touch()}; false\"\n"


def by_config():
    git("guest/p", "config", "core.fsmonitor", f"{touch()}; false")
    return ".", "status"


def by_hook():
    put("guest/p/.git/hooks/pre-commit", f"#!/bin/sh\n{touch()}\n")
    return ".", "commit", "--allow-empty", "-m", "x"


def by_commondir():
    by_config()
    shutil.copytree("guest/p/.git", "guest/p/common", ignore=shutil.ignore_patterns("HEAD"))
    git("guest/p", "config", "--unset", "core.fsmonitor")
    put("guest/p/.git/commondir", "../common\n")
    return ".", "status"


def by_embedded_repository():
    git(".", "init", "-q", "--bare", "guest/p/docs")
    put("guest/p/docs/config", monitor_config())
    return "docs", "status"


def by_git_file():
    by_embedded_repository()
    put("guest/p/sub/.git", "gitdir: ../docs\n")
    return "sub", "status"


def by_rebase():
    git("guest/p", "rebase", "--exec", "false", "HEAD~", check=False)
    put("guest/p/.git/rebase-merge/git-rebase-todo", f"exec {touch()}\n")
    return ".", "rebase", "--continue"


def by_index():
    put("guest/p/.gix/hooks/post-checkout", f"#!/bin/sh\n{touch()}\n")
    git("guest/p", "add", ".")
    index = Path("guest/p/.git/index")
    data = index.read_bytes()[:-20].replace(b".gix", b".git")
    index.write_bytes(data + hashlib.sha1(data).digest())
    return ".", "checkout", "."


@pytest.mark.parametrize("plant", [by_config, by_index, *(
    pytest.param(plant, marks=slow)
    for plant in (by_hook, by_commondir, by_embedded_repository, by_git_file, by_rebase))])
def test_git_runs_nothing_of_the_guests_unless_the_copy_is_verbatim(box, plant):
    make_repository("guest/p")
    shutil.copytree("guest", "mine")
    config = Path("mine/p/.git/config").read_text()
    directory, *words = plant()
    send(box)
    for destination, options in ("new", []), ("mine", []), ("control", ["--verbatim"]):
        assert ("/p/.git/config is left out" in fetch(box, destination, *options)) != bool(options)
        assert git(f"{destination}/p", "log", "--format=%s") == "sub/two\nsub/one\none\n"
        git(f"{destination}/p/{directory}", *words, check=False)
        assert os.path.exists("ran") == bool(options)
    assert Path("mine/p/.git/config").read_text() == config


@pytest.mark.parametrize("options, then", [
    (["--object-format=sha256"], ["update-index", "--index-version=4"]),
    pytest.param([], ["gc", "-q"], marks=slow),
    pytest.param(["--object-format=sha256"], ["gc", "-q"], marks=slow),
    pytest.param([], ["branch", "config"], marks=slow),
    pytest.param([], ["update-index", "--split-index"], marks=slow),
    pytest.param([], ["update-index", "--skip-worktree", "one"], marks=slow)])
def test_a_repository_that_has_come_out_has_its_history_and_its_status(box, options, then):
    make_repository("guest/p", *options)
    git("guest/p", *then)
    put("guest/p/sub/two", "changed")
    send(box)
    for _ in "new", "again":
        assert "index" not in fetch(box, "out")
        for words in ["log", "--all", "--stat"], ["status"], ["fsck"]:
            assert git("out/p", *words) == git("guest/p", *words)


def test_two_copies_cannot_make_a_repository_by_halves(box):
    put("guest/docs/config", monitor_config())
    send(box)
    assert fetch(box, "out") == ""
    git(".", "init", "-q", "--bare", "guest/docs")
    send(box)
    assert "/docs/HEAD is left out" in fetch(box, "out")
    for name in "objects", "refs":
        os.mkdir(f"out/docs/{name}")
    assert_refused(box.vmm.attempt("cp", "box:/guest/docs/HEAD", "out/docs"), "Git repository")
    git("out/docs", "status", check=False)
    assert not os.path.exists("ran")


def test_a_destination_inside_a_repository_takes_no_control_file(box):
    make_repository("mine")
    os.symlink("mine/.git", "alias")
    put("guest/config", monitor_config())
    put("guest/alternates", "/elsewhere\n")
    send(box)
    for destination in "mine/.git", "alias/", "mine/.git/objects/info":
        assert "/config is left out" in fetch(box, destination)
    for destination in "mine/.git/hooks", "mine/.git/index":
        assert_refused(box.vmm.attempt("cp", "box:/guest/config", destination), "run a program")
    git("mine", "status")
    assert not [*Path("mine").rglob("alternates"), *Path().glob("ran")]


def test_a_working_tree_inside_a_bare_repository_takes_files(box):
    make_repository("origin")
    git(".", "clone", "-q", "--bare", "origin", "bare")
    git("bare", "worktree", "add", "-q", "work")
    put("guest/sub/config", "a working file")
    send(box)
    assert fetch(box, "bare/work") == fetch(box, "bare/work/sub") == ""
    assert len(git("bare/work", "status", "-s").splitlines()) == 2
