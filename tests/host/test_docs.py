"""The manual, as far as it can be checked without a guest."""

import re

import manual
import pytest
from harness import TOP

DOCUMENTS = sorted([*TOP.glob("*.md"), *TOP.glob("docs/*.md")])
PATH_IN_BACKQUOTES = r"`(\w[\w.-]*/[\w./-]*|\w+\.(?:[ch]|py|md|txt))[` ]"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


@pytest.mark.parametrize("page", DOCUMENTS, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (TOP / "README.md").read_text()
    assert [page for page in TOP.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", manual.PAGES)
def test_every_page_opens_with_an_example(name):
    manual.Example(name)


@pytest.mark.parametrize("text", [
    "## Section\n```console\n$ true\n```",
    "```console\n$ echo 1\n2\n```",
    "```console\n$ echo 1\n```",
    "```console\n$ false\n```",
    "```console\n$ echo 1; false\n...\n$ echo 2\n2\n```",
    "```console\n$ echo 1; echo vmm: warning\n...\n```",
])
def test_an_example_that_is_missing_or_untrue_fails(text, tmp_path, monkeypatch):
    monkeypatch.setitem(manual.PAGES, "page", tmp_path / "page")
    (tmp_path / "page").write_text("# Page\n```console\n$ seq 3; false\n1\n...\n$ echo $?\n1\n```")
    manual.Example("page").run()
    (tmp_path / "page").write_text(f"# Page\n{text}\n")
    with pytest.raises(AssertionError):
        manual.Example("page").run()


def missing_from_the_tree(text):
    """A function() must be in a file that its paragraph, list item or table row names."""
    missing = []
    for passage in re.split(r"\n(?=\n|\d+\. |\|)", text):
        paths = [TOP / path for path in re.findall(PATH_IN_BACKQUOTES, passage)]
        missing += [str(path.relative_to(TOP)) for path in paths if not path.exists()]
        code = "".join(path.read_text() for path in paths if path.is_file())
        missing += [name for name in re.findall(r"`(\w+)\(\)`", passage)
                    if not re.search(rf"^(\w.*[ *]| +def ){name}\(", code, re.M)]
    return missing


@pytest.mark.parametrize("name", ["architecture.md", "contributing.md"])
def test_the_paths_and_functions_that_a_page_names_exist(name):
    assert missing_from_the_tree(prose(TOP / "docs" / name)) == []


def test_a_missing_path_and_a_function_that_is_only_called_there_are_found():
    text = "1. `main()` and `loop_serve()` in `vmm/supervisor/main.c`\n2. `main()` in `vmm/gone/`"
    assert missing_from_the_tree(text) == ["loop_serve", "vmm/gone", "main"]
