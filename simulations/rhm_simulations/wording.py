"""What tasks, learners and courses need to describe themselves for a methods paragraph.

Each sentence is a template, in which {name} stands for that setting and mathematics is between
dollar signs. A setting that no sentence takes up is listed as it is stored, so none is left out.
"""

from collections.abc import Mapping
from typing import Any

ASK = "[Describe it here.]"


class Stored(dict[str, Any]):
    """The stored settings of a series. It remembers which of them the wording depends on."""

    per_position = False
    """Whether the series' task has an output at every position."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.read: set[str] = set()

    def take(self, name: str) -> Any:
        self.read.add(name)
        return self.get(name)
