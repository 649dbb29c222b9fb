"""Find fields in a protocol buffer, stepping over the rest without reading it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_FIXED_SIZES = {1: 8, 5: 4}
# Far more than any graph has in one message, and few enough to refuse other data at once.
_MOST_FIELDS = 1_000_000


class Message(NamedTuple):
    file: BinaryIO
    start: int
    end: int

    def all(self, number: int, *deeper: int) -> Iterator[Message]:
        """Those at this path of field numbers. Raises ValueError if the data is not whole."""
        for field in [part for found, part in self._parts() if found == number]:
            yield from field.all(*deeper) if deeper else [field]

    def first(self, *path: int) -> Message | None:
        return next(self.all(*path), None)

    def text(self, *path: int, limit: int = 200) -> str:
        field = self.first(*path) if path else self
        if field is None or field.end - field.start > limit:
            return ""
        self.file.seek(field.start)
        return self.file.read(field.end - field.start).decode()

    def _parts(self) -> Iterator[tuple[int, Message]]:
        self.file.seek(self.start)
        for _ in range(_MOST_FIELDS):
            if self.file.tell() == self.end:
                return
            number, kind = divmod(self._number(), 8)
            if number == 0 or kind not in (0, 2, *_FIXED_SIZES):
                raise ValueError("it is not a protocol buffer")
            value = _FIXED_SIZES.get(kind) or self._number()
            start = self.file.tell()
            end = start + (value if kind else 0)
            if end > self.end:
                raise ValueError("it ends too soon")
            if kind == 2:
                yield number, Message(self.file, start, end)
            self.file.seek(end)
        raise ValueError("it has too many fields")

    def _number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            if not (byte := self.file.read(1)):
                raise ValueError("it ends too soon")
            value |= (byte[0] & 127) << shift
            if byte[0] < 128:
                return value
        raise ValueError("it is not a protocol buffer")
