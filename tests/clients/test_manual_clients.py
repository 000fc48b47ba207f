"""The examples of the manual that need Node, or that start the lab by themselves."""

import os

import manual
import pytest
from harness import BUILD, TOP
from serving import KEY


def test_the_servers_page_shows_what_its_example_does(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(BUILD / "node_modules", "node_modules")
    manual.Example("serve.md").run(env={"PATH": os.environ["PATH"], "E2B_API_KEY": KEY,
                                        "E2B_API_URL": server.url, "E2B_SANDBOX_URL": server.url})


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(manual.OUTSIDE_THE_LAB - {"serve.md"}))
def test_a_page_shows_what_its_tool_does(page):
    manual.Example(page).run(cwd=TOP)
