"""What vmm is for, from end to end. `tools/test slow` runs it on an older host kernel too."""

from pathlib import Path


def test_a_task_gets_its_files_works_in_steps_and_hands_back_its_result(vmm):
    Path("project").mkdir()
    Path("project/numbers").write_text("3\n1\n2\n")
    Path("job.yaml").write_text(
        "memory: 256M\nttl: 1h\npids: 100\nworkdir: /work\ncopy-in: project:/work\njail: strict\n"
    )
    box = vmm.create("job", "--config", "job.yaml")
    box.shell("sort numbers >sorted")
    assert vmm.do("attach", "job", box.detach("wc -l <sorted")) == "3\n"
    vmm.do("stop", "job")
    vmm.do("start", "job")
    vmm.do("cp", "job:sorted", "project")
    vmm.do("rm", "job")
    assert Path("project/sorted").read_text() == "1\n2\n3\n"
    assert vmm.leftovers() == []

    result = vmm.run("-i", "--", "sh", "-c", "cat; exit 3", input=b"hello\n")
    assert (result.returncode, result.stdout, result.stderr) == (3, b"hello\n", b"")
