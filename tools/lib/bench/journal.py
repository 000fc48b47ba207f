"""A work's attempts at samples, so that it can go on in another lab from where one has died."""

import json
import os
from collections import deque
from pathlib import Path

Attempt = dict[str, float] | None  # None if it was lost


def read(path: Path) -> list[Attempt]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def count_samples(path: Path) -> int:
    return sum(attempt is not None for attempt in read(path))


class Journal:
    """A work always asks for its samples in the same order."""

    def __init__(self) -> None:
        self.path = Path(os.devnull)
        self.earlier: deque[Attempt] = deque()

    def open(self, path: Path) -> None:
        self.path = path
        self.earlier = deque(read(path))

    def show_life(self) -> None:
        """A lab is taken for frozen if the file stays as it is for long."""
        self.path.touch()

    def add(self, attempt: Attempt) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(attempt) + "\n")


journal = Journal()
