"""Which Pythons can run a Lambda layer's function, from the layout of its bytes.

Unmarshalling it to find out could crash this process, and calling it would run the file's code.
"""

from __future__ import annotations

import base64
import itertools

from envgen.project.models.facts import Bytecode, model_facts

# marshal's letters for a function's code and for bytes. It may add 128 to either.
_CODE, _BYTES = ord("c"), ord("s")
_LONGEST = 100_000


def pythons_of(saved: str) -> set[str]:
    """Empty for bytes that no known Python writes."""
    data = _decoded(saved) if len(saved) < _LONGEST else b""
    if not data or data[0] & 127 != _CODE:
        return set()
    fitting = [row for row in model_facts().bytecode if _fits(data, row)]
    # A function that starts as in 3.11 or later also ends as in 3.6.
    return {row.python for row in [row for row in fitting if row.first] or fitting}


def _decoded(saved: str) -> bytes:
    """Keras wrote escaped text until 2.1, and base64 since."""
    try:
        return base64.b64decode(saved.replace("\n", ""), validate=True)
    except ValueError:
        return saved.encode("raw_unicode_escape")


def _bytes_at(data: bytes, start: int) -> bytes | None:
    size = int.from_bytes(data[start + 1 : start + 5], "little")
    is_whole = start + 5 + size <= len(data) and data[start] & 127 == _BYTES
    return data[start + 5 : start + 5 + size] if is_whole else None


def _fits(data: bytes, row: Bytecode) -> bool:
    code = _bytes_at(data, 1 + 4 * row.numbers)
    if not code or not code.endswith(bytes(row.last)):
        return False
    if row.first and not _starts(code, row):
        return False
    if row.covered is not None and row.covered != _is_covered(data, len(code)):
        return False
    operations = code[::2]
    for place, operation in enumerate(operations):
        if (slots := row.caches.get(str(operation))) is not None:
            following = operations[place + 1 : place + 2 + slots]
            if len(following) - len(following.lstrip(b"\0")) != slots:
                return False
    return set(row.lacks).isdisjoint(operations)


def _starts(code: bytes, row: Bytecode) -> bool:
    instructions = zip(code[::2], code[1::2], strict=False)
    rest = itertools.dropwhile(lambda instruction: instruction[0] in row.before, instructions)
    return next(rest, None) == (row.first, 0)


def _is_covered(data: bytes, length: int) -> bool:
    """Only from Python 3.10 does the table of lines give a step for the last line too."""
    for start in range(len(data) - 5, 0, -1):
        size = int.from_bytes(data[start + 1 : start + 5], "little")
        if start + 5 + size == len(data) and (table := _bytes_at(data, start)) is not None:
            return sum(table[::2]) == length
    return False
