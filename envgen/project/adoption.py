"""A project's packages on their way into envgen.yml."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from envgen.catalog.packages import pip_name
from envgen.errors import excerpt, redact
from envgen.project.facts import Fact
from envgen.target import values
from envgen.target.dependency import Dependency, parse_dependency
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
class Inferred:
    """Something that the project does not declare, and that its files show."""

    subject: str
    value: str
    where: str
    why: str

    def to_json(self) -> dict[str, str]:
        return asdict(self)


@dataclass(frozen=True)
class UsedName:
    """A library's name that the project's code uses, such as tensorflow.contrib.slim."""

    name: str
    file: str
    line: int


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
    # All but `add`. The project's private indexes are here too.
    keys: Target = field(default_factory=Target)
    # What goes under `add:`. Paths are relative to the bundle.
    dependencies: tuple[Dependency, ...] = ()
    # Constraints on packages that are not listed. They hold if something needs the package.
    limits: tuple[Dependency, ...] = ()
    # The versions that a lock file gives to pip packages that are not listed, by name.
    locked: Mapping[str, str] = field(default_factory=dict)
    # For a conda package, by its name: the same project from pip, should that serve better.
    from_pip: Mapping[str, Dependency] = field(default_factory=dict)
    # The packages that the project had from conda, and so never had to compile.
    prebuilt: frozenset[str] = frozenset()
    files: tuple[Path, ...] = ()
    # All that those files say, with what was not taken over, such as CUDA's pins.
    facts: tuple[Fact, ...] = ()
    inferred: tuple[Inferred, ...] = ()
    unknown_imports: tuple[str, ...] = ()
    uses: tuple[UsedName, ...] = ()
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
        return replace(self.keys, add=tuple(dict.fromkeys(map(str, self.dependencies))))

    @property
    def wanted(self) -> tuple[Wanted, ...]:
        return tuple(
            Wanted(
                str(each),
                each.origin,
                "py" if each.name in self.prebuilt else "",
                str(self.from_pip[each.name]) if each.name in self.from_pip else None,
            )
            for each in self.dependencies
        )

    def with_wanted(self, wanted: Iterable[Wanted]) -> Adoption:
        wanted = list(wanted)
        return replace(
            self,
            dependencies=tuple(parse_dependency(each.text, each.where) for each in wanted),
            from_pip={w.name: parse_dependency(w.from_pip, w.where) for w in wanted if w.from_pip},
            prebuilt=frozenset(each.name for each in wanted if each.build),
        )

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

    def changing(
        self, old: Dependency | Wanted, new: Dependency | str | None, why: str
    ) -> Adoption:
        """None leaves it out. A pin that moves twice is reported once."""
        old = parse_dependency(old.text, old.where) if isinstance(old, Wanted) else old
        new = parse_dependency(new, old.origin) if isinstance(new, str) else new
        earlier = next((each for each in self.relaxed if each.now == str(old)), None)
        was, now = earlier.was if earlier else str(old), str(new) if new else None
        relaxed = [each for each in self.relaxed if each != earlier]
        if was != now:
            relaxed.append(Relaxed(old.name, was, now, why))
        return replace(self._exchanging(old, new), relaxed=tuple(dict.fromkeys(relaxed)))

    def taking_from_pip(self, name: str) -> Adoption:
        """Exchange one of `from_pip` for the conda package of that name."""
        old = next(each for each in self.dependencies if each.in_conda and each.name == name)
        others = {key: each for key, each in self.from_pip.items() if key != name}
        moved = replace(self._exchanging(old, self.from_pip[name]), from_pip=others)
        return moved.noting([Note(old.origin, old.conda_spec, "taken from pip")])

    def _exchanging(self, old: Dependency, new: Dependency | None) -> Adoption:
        kept = (new if each == old else each for each in self.dependencies)
        return replace(self, dependencies=tuple(each for each in kept if each))
