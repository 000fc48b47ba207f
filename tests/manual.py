"""
Takes the opening example out of a page of the manual, and runs it.

The example is the page's first ```console block, which must come before its first section. A line
that starts with "$ " is a command, and the lines after it are its output, in which "..." stands for
any text. A block that is opened as ```LANGUAGE title="NAME" is saved as the file NAME first.
"""

import re
import shlex
import subprocess
from pathlib import Path

from harness import TIMEOUT_S, TOP

# These explain the design and the measurements, and are not about a job for the reader.
WITHOUT_EXAMPLE = {"architecture.md", "contributing.md", "performance.md", "security.md"}
PAGES = {page.name: page for page in [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
         if page.name not in WITHOUT_EXAMPLE}
# These run outside the lab, in tests/clients. All the others run in tests/system.
OUTSIDE_THE_LAB = {"development.md", "escape.md", "serve.md"}

# Prints a command before it runs. A failure is printed too, unless the page asks for the status.
SHOW = """show() {
    local status=$?
    [[ $status = 0 || $1 = '$ echo $?' ]] || echo "[exit status $status]"
    printf '%s\\n' "$1"
    return $status
}
"""


class Example:
    def __init__(self, name):
        opening = PAGES[name].read_text().partition("\n## ")[0]
        found = re.search(r"^```console\n(\$ .*?)^```", opening, re.M | re.S)
        assert found, f"{name} does not open with an example"
        self.transcript = found[1]
        self.files = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', opening, re.M | re.S))

    def run(self, under=(), **options):
        """Runs it in the working directory. Its output must be what the page shows."""
        for name, text in self.files.items():
            Path(name).write_text(text)
        commands = re.findall(r"^\$ (?:.*\\\n)*.*", self.transcript, re.M)
        script = SHOW + "".join(f"show {shlex.quote(line)}\n{line[2:]}\n" for line in commands)
        output = subprocess.run(
            [*under, "bash", "-c", script + "show END"], stdin=subprocess.DEVNULL, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIMEOUT_S, **options).stdout
        # "..." may span lines, but cannot hide a command, a failure or a message from vmm.
        anything = r"(?:(?!^\$ |^\[exit status |^vmm: )(?s:.))*"
        pattern = anything.join(map(re.escape, self.transcript.split("...")))
        assert re.fullmatch(pattern + "END\n", output, re.M), output
