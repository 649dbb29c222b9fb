"""What is known of one log or environment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from envgen.catalog.stacks import Stack
from envgen.doctor.failure import Failure
from envgen.doctor.matches import Mark, Marks
from envgen.doctor.needs import Needs
from envgen.doctor.setup import Setup
from envgen.resolve.inference.packages import OpenIndex


@dataclass
class Case:
    marks: Marks
    setup: Setup
    # Words for the blanks in a signature's cause.
    details: dict[str, str] = field(default_factory=dict)
    # The stacks that this TensorFlow could be.
    builds: Sequence[Stack] = ()
    failure: Failure = field(default_factory=Failure)
    # The command that failed, where that is known.
    command: Sequence[str] = ()
    # Only `run --fix` may ask the package index about an unfamiliar import.
    index: OpenIndex | None = None
    # What a deduced mark calls for, in place of what its signature's row says.
    needs: dict[str, Needs] = field(default_factory=dict)

    def note(self, mark: str, *lines: str) -> None:
        self.marks[mark] = Mark.of(lines)

    def call_for(self, mark: str, line: str, needs: Needs) -> None:
        self.note(mark, line)
        self.needs[mark] = needs

    def lines(self, *marks: str) -> list[str]:
        return [line for mark in marks if mark in self.marks for line in self.marks[mark].lines()]
