"""What can be refused of a pool without a guest. tests/system/test_pools.py has the rest."""

import os

import pytest
from harness import assert_refused
from serving import KEY


def plant_pool(vmm, name, text):
    directory = vmm.state / "pools" / name
    directory.mkdir(parents=True)
    (directory / "lock").touch()
    os.mkfifo(directory / "removal")
    if text is not None:
        (directory / "options").write_text(text)


@pytest.mark.parametrize("words, phrase", [
    (["p"], "a pool needs a size, from 1 to 256"),
    (["p", "--size", "257"], "a pool needs a size, from 1 to 256"),
    (["../p", "--size", "1"], "../p"),
    (["p", "--size", "1", "--disk", "file"], "only with :ro"),
    (["p", "--size", "1", "-v", "data:/data"], "only with :ro"),
    (["p", "--size", "1", "-p", "80:80"], "-p"),
    (["p", "--size", "1", "--memory", "1M"], "--memory is too small"),
    (["p", "--size", "1", "--allow", "a b"], "a b"),
    (["p", "--size", "1", "--rootfs", "missing"], "missing"),
])
def test_a_pool_that_cannot_be_made_is_refused_and_leaves_nothing(vmm, words, phrase):
    assert_refused(vmm.attempt("pool", "create", "--rootfs", vmm.root, *words), phrase)
    assert list(vmm.state.glob("pools/*")) + list(vmm.state.glob("sandboxes/*")) == []


def test_a_missing_pool_is_named(vmm):
    for words in "run --pool p -- true", "create box --pool p", "pool rm p", "serve --pool p":
        assert_refused(vmm.attempt(*words.split(), env={"E2B_API_KEY": KEY}),
                       "there is no pool p; see vmm pool ls")
    vmm.do("pool", "rm", "--force", "p")


@pytest.mark.parametrize("text, problem", [
    (None, "is being removed; finish that with: vmm pool rm p"),
    ("format=2\0capacity=1\0\0", "it has format 2, and this vmm reads format 1"),
    ("format=1\0capacity=999\0\0", "it is malformed"),
    ("", "cannot be read"),
])
def test_a_damaged_pool_is_listed_with_its_problem_and_can_be_removed(vmm, text, problem):
    plant_pool(vmm, "p", text)
    [pool] = vmm.ask("pool", "ls")
    assert problem in pool["problem"]
    assert_refused(vmm.attempt("run", "--pool", "p", "--", "true"), problem)
    assert_refused(vmm.attempt("pool", "create", "p", "--rootfs", vmm.root, "--size", "1"),
                   "there is a pool p already")
    vmm.do("pool", "rm", "p")
    assert list(vmm.state.glob("pools/*")) == []


def test_a_pool_of_format_1_opens_and_keeps_its_machine(vmm):
    plant_pool(vmm, "p", "format=1\0capacity=3\0config.image=app\0config.cpus=2\0\0")
    assert vmm.do("pool", "ls").split() == "NAME SIZE READY SOURCE p 3 0 app".split()
    for words in ["--cpus", "1"], ["--image", "other"], ["--jail", "strict"], ["-v", "a:/a"]:
        assert_refused(vmm.attempt("create", "box", "--pool", "p", *words), "cannot go with --pool")
