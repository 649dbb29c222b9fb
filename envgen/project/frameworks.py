"""Settle the lines about Python, TensorFlow and Keras into envgen.yml's keys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from packaging.specifiers import SpecifierSet

from envgen.catalog.load import load_catalog
from envgen.catalog.platforms import Platform
from envgen.project import ranges
from envgen.project.adoption import Adoption, Relaxed
from envgen.project.facts import Fact, Locks, Needs, NeedsPython
from envgen.target import values
from envgen.target.dependency import Dependency

KERASES = ("keras", "keras-gpu", "keras-base", "tf-keras")


@dataclass(frozen=True)
class Wish:
    """The versions of a package that one line allows."""

    fact: Fact
    name: str
    specifier: SpecifierSet
    # Those on which the line applies.
    pythons: tuple[str, ...]


def with_python(adoption: Adoption, wishes: Sequence[NeedsPython]) -> Adoption:
    pythons, key, first = values.PYTHONS, None, None
    for wish in wishes:
        allowed = tuple(p for p in pythons if ranges.allows_python(wish.versions, p))
        if not allowed and first:
            adoption = adoption.noting(relaxed=[contradiction("python", wish, first)])
            continue
        version = ranges.exact(str(wish.versions)) or ""
        if len(allowed) == 1 or (not allowed and "." in version):
            key = allowed[0] if allowed else ".".join(version.split(".")[:2])
        pythons = allowed or pythons
        first = first or (wish if pythons != values.PYTHONS else None)
    return replace(adoption.with_keys(python=key), pythons=pythons)


def pythons_alike(
    pythons: Sequence[str], tensorflows: Sequence[Wish], others: Sequence[Wish], platform: Platform
) -> tuple[str, ...]:
    """Where lines depend on the Python: the best Python, and all for which the same lines apply.

    The best is the newest for which the TensorFlow that the project asks of it exists.
    """
    stacks = load_catalog().on(platform) or load_catalog().stacks
    required = [wish for wish in tensorflows if not wish.fact.only_with]

    def merit(python: str) -> tuple[bool, bool]:
        own = [wish.specifier for wish in required if python in wish.pythons]
        fitting = (s for s in stacks if all(s.version in specifier for specifier in own))
        return any(python in stack.pythons for stack in fitting), bool(own)

    conditions = {wish.pythons for wish in (*tensorflows, *others)} - {values.PYTHONS}
    best = max(pythons, key=merit) if conditions else pythons[0]
    return tuple(p for p in pythons if all((p in each) == (best in each) for each in conditions))


def with_tensorflow(adoption: Adoption, wishes: Sequence[Wish]) -> tuple[Adoption, set[Path]]:
    """Several lines mean what satisfies them all. Optional ones count if no other names it.

    Also returns the files that contradict an earlier one, and so describe another environment.
    """
    required = [wish for wish in wishes if not wish.fact.only_with]
    if not any(isinstance(wish.fact, Needs) for wish in required):
        required += [wish for wish in wishes if wish.fact.only_with]
    versions = [stack.version for stack in load_catalog().stacks]
    taken: list[Wish] = []
    contrary: set[Path] = set()
    for wish in (each for each in required if each.specifier and "nightly" not in each.name):
        limits = [each.specifier for each in (*taken, wish)]
        is_repeated = any(wish.specifier == each.specifier for each in taken)
        if not taken or is_repeated or any(all(v in each for each in limits) for v in versions):
            taken.append(wish)
        elif not wish.fact.only_with:
            relaxed, file = (
                contradiction(wish.name, wish.fact, taken[0].fact),
                wish.fact.origin.file,
            )
            if all(file != each.fact.origin.file for each in taken):
                contrary.add(file)
                why = f"{relaxed.why}, so {file} changes no other file's versions"
                relaxed = replace(relaxed, why=why)
            adoption = adoption.noting(relaxed=[relaxed])
    return adoption.with_keys(tensorflow=ranges.tensorflow_key(_narrowest(taken))), contrary


def with_keras(adoption: Adoption, wishes: Sequence[Wish]) -> Adoption:
    """What `keras:` cannot say, such as a range, goes under `add:`."""
    legacy = [wish for wish in wishes if wish.name == "tf-keras"]
    own = [wish for wish in wishes if wish.name != "tf-keras"]
    has_legacy = any(isinstance(wish.fact, Needs) for wish in legacy)
    if has_legacy and not any(isinstance(wish.fact, Needs) for wish in own):
        # Beside tf-keras, the Keras 3 in a lock is only what TensorFlow brought.
        own = []
    adoption, specifier = _agreed(adoption, own)
    key = ranges.keras_key(specifier)
    if specifier and not ranges.is_said_by(specifier, key):
        adoption = _adding(adoption, "keras", specifier, own[0])
    if not has_legacy:
        return adoption.with_keys(keras=key)
    adoption, legacy_specifier = _agreed(adoption, legacy)
    if legacy_specifier or (key or "").startswith("3"):
        adoption = _adding(adoption, "tf-keras", legacy_specifier, legacy[0])
    return adoption.with_keys(keras=key or "2")


def contradiction(name: str, fact: Fact, earlier: Fact) -> Relaxed:
    what = f"{fact.text} in {fact.origin.file}" if isinstance(fact, Locks) else fact.text
    return Relaxed(name, what, None, f"it contradicts {earlier.text} in {earlier.origin}")


def _agreed(adoption: Adoption, wishes: Sequence[Wish]) -> tuple[Adoption, SpecifierSet]:
    taken: list[Wish] = []
    for wish in (each for each in wishes if each.specifier):
        if (_narrowest(taken) & wish.specifier).is_unsatisfiable() and taken:
            adoption = adoption.noting(relaxed=[contradiction(wish.name, wish.fact, taken[0].fact)])
        else:
            taken.append(wish)
    return adoption, _narrowest(taken)


def _narrowest(wishes: Sequence[Wish]) -> SpecifierSet:
    limits = [wish.specifier for wish in wishes]
    pinned = (
        limit for limit in limits if re.fullmatch(r"==\d+\.\d+\.\d+\.\*|==[\w.]+", str(limit))
    )
    return next(pinned, None) or reduce(SpecifierSet.__and__, limits, SpecifierSet())


def _adding(adoption: Adoption, name: str, specifier: SpecifierSet, wish: Wish) -> Adoption:
    added = Dependency(name, str(specifier), origin=str(wish.fact.origin))
    return replace(adoption, dependencies=(*adoption.dependencies, added))
