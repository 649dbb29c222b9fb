"""The pairs of TensorFlow and Keras that a target could have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.specifiers import SpecifierSet

from envgen.base.versions import in_series, major, numbers
from envgen.catalog import names
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import Keras, Stack
from envgen.choose.packages import known_demands
from envgen.choose.ranking import rank
from envgen.choose.rules import try_stack
from envgen.frontends.facts import facts, within
from envgen.model.plan import Choice
from envgen.target.spec import Spec


@dataclass(frozen=True, eq=False)
class Candidate:
    spec: Spec
    choice: Choice
    keras: Keras

    @property
    def minor(self) -> str:
        return self.choice.stack.minor

    @cached_property
    def versions(self) -> names.Versions:
        return names.Versions(self.minor, self.keras, has_api_1=self.spec.has_api_1)

    @property
    def keras_key(self) -> str | None:
        """What `keras:` must say to get this Keras. None where it comes anyway."""
        if self.keras.package == "keras" and _keras_is_free(self.choice.stack):
            return self.keras.version
        return None if self.keras == self.choice.keras else major(self.keras.version)

    @property
    def drawbacks(self) -> tuple[int, bool, bool]:
        """Cards that it leaves idle, a CUDA to install by hand, and an R that was never tried."""
        idle = sum(not card.usable for card in self.choice.cards)
        rows = [row for row in facts().r.release if f"r-{row.package}" in self.spec.front_ends]
        r_release = next((row for row in rows if within(self.minor, row.for_tensorflow)), None)
        return idle, self.choice.stack.cuda_from == "system", bool(r_release and r_release.untried)

    def allows(self, **keys: str) -> bool:
        """Whether it still fits with this `python` or `keras`."""
        named = self.spec.with_versions(SpecifierSet(f"=={self.minor}.*"))
        spec = replace(named, **{"keras": self.keras_key or named.keras, **keys})  # type: ignore[arg-type]
        return rank(spec, load_catalog()).best is not None


def candidates_for(spec: Spec) -> list[Candidate]:
    """Oldest first. A Keras under `add:` limits them where it can."""
    spec = replace(spec, demands=(*spec.demands, *known_demands(spec)))
    best_of: dict[str, Choice] = {}
    choices = rank(spec, load_catalog()).choices
    # Of the hosts of TensorFlow 1's API, the first that fits serves the most.
    for choice in choices[:1] if spec.has_api_1 else choices:
        best_of.setdefault(choice.stack.minor, choice)
    found = [
        Candidate(spec, best_of[minor], keras)
        for minor in sorted(best_of, key=numbers)
        for keras in _fitting_kerases(spec, best_of[minor])
    ]
    limits = [each for each in spec.dependencies if each.name == "keras" and not each.in_conda]
    within_limits = [
        candidate
        for candidate in found
        if all(_may_be(candidate.keras, SpecifierSet(each.specifier)) for each in limits)
    ]
    return within_limits or found


def kerases_of(stack: Stack) -> Iterator[Keras]:
    yield from stack.keras
    for keras in stack.keras if _keras_is_free(stack) else ():
        accepted = SpecifierSet(keras.accepts).filter(names.releases("keras"))
        if keras.package == "keras":
            yield from (replace(keras, version=each) for each in accepted)


def _keras_is_free(stack: Stack) -> bool:
    """Until TensorFlow 2.5, Keras was a package apart, of which several releases would do."""
    return numbers(stack.seen_as) < (2, 5)


def _fitting_kerases(spec: Spec, choice: Choice) -> Iterator[Keras]:
    yield choice.keras
    for keras in dict.fromkeys(kerases_of(choice.stack)):
        if keras == choice.keras or not in_series(
            keras.version, spec.keras or major(keras.version)
        ):
            continue
        key = Candidate(spec, choice, keras).keras_key
        if isinstance(try_stack(choice.stack, replace(spec, keras=key), load_catalog()), Choice):
            yield keras


def _may_be(keras: Keras, limit: SpecifierSet) -> bool:
    """Keras "3" stands for any release of 3."""
    releases = [each for each in names.releases("keras") if in_series(each, keras.version)]
    ends = [version for each in (*releases, keras.version) for version in (each, f"{each}.99")]
    pinned = [clause.version.removesuffix(".*") for clause in limit if clause.operator == "=="]
    return any(map(limit.contains, ends)) or any(in_series(v, keras.version) for v in pinned)
