"""What a package's code shows about the stack that it was written for."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from envgen.base.data import read_matrix, read_once
from envgen.pycode.facts import Code
from envgen.pycode.imports import imported_at_once
from envgen.pycode.reading import read_code

# The package proper, without its tests, examples and build script.
MODULES = r"^(?!.*(?:tests?|examples?|docs?)/).*(?<!setup)(?<!_test)\.py$"
# Parsing all of a large package takes a minute. After this many finds, the rest are estimated.
_ENOUGH = 10


@dataclass(frozen=True)
class Sign:
    mentions: str
    imports: str = ""
    uses: str = ""
    at_once: bool = False
    implies: str = ""

    def is_in(self, code: Code) -> bool:
        if self.uses:
            return any(re.search(self.uses, use.name) for use in code.uses)
        return any(
            not each.level and re.match(self.imports, each.module)
            for each in code.imports
            if not self.at_once or (each.at_once and not each.optional)
        )


@read_once
def wheel_signs() -> dict[str, Sign]:
    return read_matrix("wheel-signs.toml", dict[str, Sign])


def signs_in(files: Mapping[str, str], *, is_wheel: bool) -> dict[str, float]:
    """The share of its modules that show each sign, and `imports:NAME` for each module that
    importing it would import."""
    modules, parsed = sorted(filter(str.strip, files.values()), key=len), cache(_parsed)
    shares = {name: _share(sign, modules, parsed) for name, sign in wheel_signs().items()}
    for name, sign in wheel_signs().items():
        if sign.implies:
            shares[sign.implies] = max(shares[sign.implies], shares[name])
    at_once = sorted(imported_at_once(files)) if is_wheel else []
    return shares | {f"imports:{module}": 1.0 for module in at_once}


def _parsed(text: str) -> Code:
    """Old code often has `np` from a neighbour's `import *`."""
    return read_code(f"import numpy as np\n{text}")


def _share(sign: Sign, modules: Sequence[str], parsed: Callable[[str], Code]) -> float:
    candidates = [text for text in modules if re.search(sign.mentions, text)]
    found = tried = 0
    while tried < len(candidates) and found < _ENOUGH:
        found += not (sign.imports or sign.uses) or sign.is_in(parsed(candidates[tried]))
        tried += 1
    return found / tried * len(candidates) / len(modules) if found else 0.0
