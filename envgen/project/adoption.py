"""A project's packages on their way into envgen.yml."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from envgen.model.uses import UsedName
from envgen.project.facts import Fact, HasIndex
from envgen.target import values
from envgen.target.dependency import Dependency, parse_dependency
from envgen.target.options import Target

FROM_PIP = "taken from pip, which has the same project"


@dataclass(frozen=True)
class Relaxed:
    """A pin that could not hold as the project wrote it."""

    name: str
    was: str
    # None when it was left out.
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

    def __str__(self) -> str:
        return f"{f'{self.subject} {self.value}'.strip()}: {f'{self.where} {self.why}'.strip()}"

    def to_json(self) -> dict[str, str]:
        return asdict(self)


@dataclass(frozen=True)
class Note:
    """What became of a line that was not kept as it stood, where nothing is lost by that."""

    where: str
    text: str
    outcome: str


@dataclass(frozen=True)
class Adoption:
    # All but `add`. The project's private indexes are here too.
    keys: Target = field(default_factory=Target)
    # What goes under `add:`.
    dependencies: tuple[Dependency, ...] = ()
    # Constraints on packages that are not listed. They hold if something needs the package.
    limits: tuple[Dependency, ...] = ()
    # The versions that a lock file gives to pip packages that are not listed, by name.
    locked: Mapping[str, str] = field(default_factory=dict)
    # Indexes on which any package may be. Sourcing finds out which are.
    searched: tuple[HasIndex, ...] = ()
    # For a conda package, by its name: the same project from pip, should that serve better.
    from_pip: Mapping[str, Dependency] = field(default_factory=dict)
    # The packages that the project had from conda, and so never had to compile.
    prebuilt: frozenset[str] = frozenset()
    # The lists and locks that were read.
    files: tuple[Path, ...] = ()
    # All that those files say, with what was not taken over, such as CUDA's pins.
    facts: tuple[Fact, ...] = ()
    inferred: tuple[Inferred, ...] = ()
    unknown_imports: tuple[str, ...] = ()
    uses: tuple[UsedName, ...] = ()
    notes: tuple[Note, ...] = ()
    relaxed: tuple[Relaxed, ...] = ()
    # About the project's code. `--strict` lets these pass.
    warnings: tuple[str, ...] = ()
    # How many of the code's needs the chosen TensorFlow and Keras do not meet.
    unserved: int = 0
    # The Pythons that the project allows, where it gives a range. Newest first.
    pythons: tuple[str, ...] = values.PYTHONS
    # Whether it lists a whole conda environment, and not only what the project imports.
    is_dump: bool = False
    # The day on which its newest package of unstated version was built.
    built: str | None = None

    @property
    def target(self) -> Target:
        return replace(self.keys, add=tuple(dict.fromkeys(map(str, self.dependencies))))

    def with_keys(self, **keys: str | None) -> Adoption:
        return replace(self, keys=Target.from_keys({**self.keys.declared(), **keys}))

    def noting(self, notes: Iterable[Note] = (), relaxed: Iterable[Relaxed] = ()) -> Adoption:
        return replace(self, notes=(*self.notes, *notes), relaxed=(*self.relaxed, *relaxed))

    def inferring(self, inferred: Iterable[Inferred]) -> Adoption:
        return replace(self, inferred=(*self.inferred, *inferred))

    def changing(self, old: Dependency, new: Dependency | str | None, why: str) -> Adoption:
        """None leaves it out. A pin that moves twice is reported once."""
        new = parse_dependency(new, old.origin) if isinstance(new, str) else new
        earlier = next((each for each in self.relaxed if each.now == str(old)), None)
        was, now = earlier.was if earlier else str(old), str(new) if new else None
        relaxed = [each for each in self.relaxed if each != earlier]
        if was != now:
            relaxed.append(Relaxed(old.name, was, now, why))
        return replace(self.exchanging(old, new), relaxed=tuple(dict.fromkeys(relaxed)))

    def taking_from_pip(self, name: str) -> Adoption:
        """Exchange one of `from_pip` for the conda package of that name."""
        old = next(each for each in self.dependencies if each.in_conda and each.name == name)
        others = {key: each for key, each in self.from_pip.items() if key != name}
        moved = replace(self.exchanging(old, self.from_pip[name]), from_pip=others)
        return moved.noting([Note(old.origin, old.name, FROM_PIP)])

    def exchanging(self, old: Dependency, new: Dependency | None) -> Adoption:
        """Silently, for a change that the project asked for."""
        kept = (new if d.name == old.name and d == old else d for d in self.dependencies)
        return replace(self, dependencies=tuple(each for each in kept if each))
