"""The types that the generated table of options is written in."""

import abc
import os
from typing import Any, NamedTuple

Text = str | bytes | os.PathLike[str]
Size = int | str


class Member(NamedTuple):
    """A member of a struct in vmm.h. Its flag and its keyword in `Sandbox()` may be empty."""

    name: str
    kind: str
    flag: str = ""
    keyword: str = ""
    is_limit: bool = False


class Configurable(abc.ABC):
    @abc.abstractmethod
    def _configure(self, options: dict[str, Any]) -> None:
        """Receives every argument of the constructor, by its keyword."""
