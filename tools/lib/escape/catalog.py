"""The scenarios: one folder each, under that of its level. docs/escape.md says what one holds."""

import fnmatch
import runpy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parents[3]
BUILD = TOP / "build"
SCENARIOS = TOP / "tests/escape"
LEVELS = ["guest", "driver", "jail"]


class Broken(Exception):
    """A trial has shown nothing either way."""


@dataclass(frozen=True)
class Scenario:
    name: str

    @property
    def level(self) -> str:
        return self.name.partition("/")[0]

    @property
    def folder(self) -> Path:
        return SCENARIOS / self.name

    @cached_property
    def terms(self) -> dict[str, Any]:
        try:
            return runpy.run_path(str(self.folder / "scenario.py"))
        except Exception as error:
            raise Broken(f"its scenario.py cannot be read: {error!r}") from None

    def get(self, term: str, otherwise: Any = None, is_weakened: bool = False) -> Any:
        """In a control, WEAK_TERM takes the place of TERM."""
        usual = self.terms.get(term, otherwise)
        return self.terms.get(f"WEAK_{term}", usual) if is_weakened else usual

    @property
    def goal(self) -> str:
        return " ".join(str(self.get("__doc__") or "").split())

    def applies_to(self, runtime: str) -> bool:
        return runtime == "vmm" or "WEAK_CONTAINER" in self.terms


def find(patterns: list[str]) -> list[Scenario]:
    """A pattern is a level, or a name with or without that, and may have wildcards."""
    names = [f"{level}/{path.parent.name}" for level in LEVELS
             for path in sorted((SCENARIOS / level).glob("*/scenario.py"))]
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        found = {name for name in names
                 if fnmatch.filter([name, *name.split("/")], pattern.rstrip("/"))}
        if not found:
            raise LookupError(f"there is no scenario {pattern}; --list shows them")
        chosen |= found
    return [Scenario(name) for name in names if name in chosen]
