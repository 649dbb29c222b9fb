"""What a diagnosis calls for, and the advice that is made from it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from envgen.findings import Cure

# What bash, cmd and PowerShell all take literally with no quotes.
_BARE = re.compile(r"[A-Za-z0-9][\w.:=-]*", re.ASCII)


@dataclass(frozen=True)
class Needs:
    """Unlike what is known of the user's setup, none of it is given up to make something fit."""

    # The versions that would do, the best first. With none, any will.
    tensorflows: tuple[str, ...] = ()
    # Other keys of envgen.yml, such as keras, with their values.
    keys: tuple[tuple[str, str], ...] = ()
    add: tuple[str, ...] = ()
    # Needed only for as long as the user's own TensorFlow stays.
    pin: str = ""


@dataclass(frozen=True)
class Remedy:
    """Its text ends in the command that the cure spells, on a line of its own."""

    text: str
    cure: Cure | None = None

    def after(self, advice: str) -> Remedy:
        return replace(self, text=f"{advice}\n{self.text}".strip())


def as_typed(changes: Iterable[tuple[str, str]]) -> list[str]:
    return [f"--{key} {v}" if _BARE.fullmatch(v) else f'--{key} "{v}"' for key, v in changes]
