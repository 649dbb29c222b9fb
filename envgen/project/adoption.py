"""A project's packages on their way into envgen.yml."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from envgen.catalog.packages import pip_name
from envgen.errors import excerpt, redact
from envgen.target import values
from envgen.target.options import Target

# More lines than this with one outcome are reported together.
_MOST_ALIKE = 6


@dataclass(frozen=True)
class Relaxed:
    """A pin that could not hold as the project wrote it."""

    name: str
    was: str
    # None when the package was left out.
    now: str | None
    why: str

    def __str__(self) -> str:
        outcome = f"became {self.now}" if self.now else "is left out"
        return f"{self.was} {outcome}: {self.why}."

    def to_json(self) -> dict[str, str | None]:
        return asdict(self)


@dataclass(frozen=True)
class Wanted:
    # As `add:` spells it.
    text: str
    where: str
    # conda's build string, where the file gives one.
    build: str = ""
    # For one that comes from conda: the same from pip, should that serve better.
    from_pip: str | None = None

    @property
    def pip_name(self) -> str:
        return pip_name(self.name) if self.in_conda else self.name

    @property
    def name(self) -> str:
        return values.package_name(self.text)

    @property
    def in_conda(self) -> bool:
        return self.text.startswith(values.CONDA_PREFIX)


@dataclass(frozen=True)
class Note:
    """What became of a line that was not kept as it stood."""

    where: str
    text: str
    outcome: str


@dataclass(frozen=True)
class Adoption:
    # All but `add`.
    keys: Target
    wanted: tuple[Wanted, ...] = ()
    notes: tuple[Note, ...] = ()
    relaxed: tuple[Relaxed, ...] = ()
    # The Pythons that the project allows, where it gives a range. Newest first.
    pythons: tuple[str, ...] = values.PYTHONS
    # Whether it lists a whole conda environment, and not only what the project imports.
    is_dump: bool = False
    # The day on which its newest package of unstated version was built.
    built: str | None = None

    @property
    def target(self) -> Target:
        return replace(self.keys, add=tuple(dict.fromkeys(each.text for each in self.wanted)))

    @property
    def report(self) -> list[str]:
        alike: dict[str, list[Note]] = {}
        for note in self.notes:
            alike.setdefault(note.outcome, []).append(note)
        lines = []
        for note in self.notes:
            if len(group := alike[note.outcome]) <= _MOST_ALIKE:
                lines.append(f"{note.where}: {excerpt(note.text, 100)}: {note.outcome}")
            elif note is group[0]:
                names = ", ".join(values.conda_name(excerpt(each.text, 60)) for each in group)
                lines.append(f"{note.where.rpartition(':')[0]}: {names}: each {note.outcome}")
        return [redact(line) for line in lines]

    def with_keys(self, **keys: str | None) -> Adoption:
        return replace(self, keys=Target.from_keys({**self.keys.declared(), **keys}))

    def noting(self, notes: Iterable[Note] = (), relaxed: Iterable[Relaxed] = ()) -> Adoption:
        return replace(self, notes=(*self.notes, *notes), relaxed=(*self.relaxed, *relaxed))

    def changing(self, wanted: Wanted, now: str | None, why: str) -> Adoption:
        """None leaves it out. A pin that moves twice is reported once."""
        earlier = next((each for each in self.relaxed if each.now == wanted.text), None)
        was = earlier.was if earlier else wanted.text
        others = (each for each in self.wanted if now or each != wanted)
        kept = (replace(each, text=now) if each == wanted and now else each for each in others)
        relaxed = [each for each in self.relaxed if each != earlier]
        relaxed += [Relaxed(wanted.name, was, now, why)] * (was != now)
        return replace(self, wanted=tuple(kept), relaxed=tuple(dict.fromkeys(relaxed)))
