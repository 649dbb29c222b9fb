"""Search a log for every pattern, in one pass and in bounded memory."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from envgen.doctor.signatures import patterns
from envgen.errors import redact

# Longer than any match, so that none is lost between two pieces.
_OVERLAP = 4096
_BEFORE, _AFTER = 160, 240
_MOST_SIGHTINGS = 40
_SPELLINGS = {
    # Escape, as notebooks, reprs and web pages show it.
    **dict.fromkeys(("\\u001b[", "\\x1b[", "\\033[", "\u241b[", "\ufffd["), "\x1b["),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys(("\u2018", "\u2019", "&#39;", "&#x27;"), "'"),
    **dict.fromkeys(("\u201c", "\u201d", "&quot;", '\\"'), '"'),
    # The one letter whose lower case is longer, which would shift every position.
    "\u0130": "I",
    # A line end as a notebook file stores it.
    '\\n",': "\n",
}
_DECORATIONS = (
    re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]"),
    # A colour code that lost its escape. One that is cut short stays for the next piece.
    re.compile(r"\[(?<!\x1b\[)[0-9;]{1,12}m(?![a-z])"),
    re.compile(
        r"[\x00-\x08\x0e-\x1a\x7f-\x84\x86-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
    ),
)
_RECORD_START = re.compile(r" (?=\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.|[IWEF]0000 \d\d:)|\n")
_NO_DIGITS = bytes.maketrans(b"0123456789", b" " * 10)


@dataclass(frozen=True)
class Sighting:
    """A line that shows something, and the values in it."""

    line: str
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Mark:
    """Everything that matched one clue or signature, with repeats folded."""

    sightings: dict[object, Sighting] = field(default_factory=dict)
    counts: dict[object, int] = field(default_factory=dict)
    # Where in the log each was last seen.
    positions: dict[object, int] = field(default_factory=dict)

    @classmethod
    def of(cls, lines: Iterable[str], position: int = 0) -> Mark:
        """A mark that was worked out, not matched."""
        seen: dict[object, Sighting] = {line: Sighting(line) for line in lines}
        return cls(seen, dict.fromkeys(seen, 1), dict.fromkeys(seen, position))

    @property
    def last(self) -> int:
        return max(self.positions.values(), default=0)

    @property
    def latest(self) -> Sighting | None:
        key = max(self.positions, key=self.positions.__getitem__, default=None)
        return self.sightings.get(key)

    def values(self, name: str) -> list[str]:
        return [seen.values[name] for seen in self.sightings.values() if name in seen.values]

    def lines(self) -> list[str]:
        counts: dict[str, int] = {}
        for key in sorted(self.sightings, key=self.positions.__getitem__):
            line = self.sightings[key].line
            counts[line] = max(counts.get(line, 0), self.counts[key])
        return [line if n == 1 else f"{line} [{n} times]" for line, n in counts.items()]


Marks = dict[str, Mark]


def scan(pieces: Iterable[str]) -> Marks:
    marks: Marks = {}
    for text, start, end, offset in _windows(pieces):
        # Same length as the text, so a match there is a place here.
        flat = text.lower().replace("\n", " ")
        words = b" ".join(set(flat.encode(errors="replace").translate(_NO_DIGITS).split()))
        for number, pattern in enumerate(patterns()):
            if pattern.word.encode() not in words:
                continue
            for match in pattern.regex.finditer(flat, start):
                if match.start() >= end:
                    break
                mark = marks.get(pattern.mark) or marks.setdefault(pattern.mark, Mark())
                _record(mark, (number, match.groups()), match, text, offset)
    return marks


def _record(mark: Mark, key: object, match: re.Match[str], text: str, offset: int) -> None:
    if key not in mark.sightings:
        if len(mark.sightings) >= _MOST_SIGHTINGS:
            return
        named = (name for name, value in match.groupdict().items() if value)
        values = {name: text[slice(*match.span(name))].replace("\n", " ") for name in named}
        mark.sightings[key] = Sighting(_line_around(text, *match.span()), values)
    mark.counts[key] = mark.counts.get(key, 0) + 1
    mark.positions[key] = offset + match.start()


def _windows(pieces: Iterable[str]) -> Iterator[tuple[str, int, int, int]]:
    """Clean text, the span of it in which matches may start, and its offset in the log."""
    done, waiting, offset = "", "", 0
    for piece in pieces:
        waiting = redact(_clean(waiting + piece))
        if len(waiting) > 2 * _OVERLAP:
            text = done + waiting
            end = len(text) - _OVERLAP
            yield text, len(done), end, offset
            done, waiting = text[end - _OVERLAP : end], text[end:]
            offset += end - _OVERLAP
    yield done + waiting, len(done), len(done + waiting), offset


def _clean(text: str) -> str:
    """Plain characters, single spaces, and no empty lines or quoting marks."""
    for spelling, plain in _SPELLINGS.items():
        text = text.replace(spelling, plain)
    for decoration in _DECORATIONS:
        text = decoration.sub("", text)
    # The dots keep the white space at each end, where other pieces join.
    lines = (" ".join(line.lstrip("> ").split()) for line in f".{text}.".splitlines())
    return "\n".join(filter(None, lines))[1:-1]


def _line_around(text: str, start: int, end: int) -> str:
    """The message that holds a match. It is cut between words: half an address hides a password."""
    start += text[start].isspace()
    before = _RECORD_START.split(text[max(start - _BEFORE, 0) : start])[-1]
    if len(before) == _BEFORE:
        before = "... " + before.partition(" ")[2]
    matched = text[start:end].rstrip()
    stop = start + min(len(matched), _AFTER)
    after = _RECORD_START.split(text[stop : stop + _AFTER])[0]
    if len(after) == _AFTER:
        after = after.rpartition(" ")[0] + " ..."
    return (before + text[start:stop] + after).replace("\n", " ").replace("\x1b", "").strip()
