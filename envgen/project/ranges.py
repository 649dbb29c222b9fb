"""Versions and ranges, from conda's and pip's spelling to that of envgen's options."""

from __future__ import annotations

import contextlib
import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from poetry.core.constraints.version import parse_constraint

from envgen.base.versions import numbers

_PLAIN = r"\d+(?:\.\d+)*"


def from_conda(version: str) -> SpecifierSet | None:
    """pip's form of conda's `=1.5`, `>=2.8.*,<2.11.*` or `2.10|2.11`. None when it has none."""
    choices = [_clauses(each) for each in version.split("|")]
    series = [re.fullmatch(rf"==({_PLAIN})\.\*", each) for each in choices]
    spans = sorted(numbers(each[1]) for each in series if each)
    text = choices[-1]
    if len(spans) == len(choices) > 1 and len({span[:-1] for span in spans}) == 1:
        stem, low, high = "".join(f"{n}." for n in spans[0][:-1]), spans[0][-1], spans[-1][-1]
        gaps = [n for n in range(low, min(high, low + 30)) if all(s[-1] != n for s in spans)]
        text = ",".join([f">={stem}{low}", f"<{stem}{high + 1}", *(f"!={stem}{n}.*" for n in gaps)])
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return None


def _clauses(text: str) -> str:
    clauses = []
    for clause in text.split(","):
        if series := re.fullmatch(rf"(?:=?({_PLAIN})|=?=?({_PLAIN})\.?\*)", clause):
            clauses.append(f"=={series[1] or series[2]}.*")
        elif clause.strip("=*"):
            clause = re.sub(r"^=?(?=\d)", "==", clause)
            clauses.append(clause if clause[0] == "!" else re.sub(r"\.?\*$", "", clause))
    return ",".join(clauses)


def to_conda(specifier: SpecifierSet) -> str:
    return str(specifier).replace("===", "==")


def from_poetry(text: str) -> SpecifierSet:
    """pip's form of a range that may be Poetry's. Raises ValueError for any other text."""
    text = re.sub(r"([<>]=? ?[\d.]+)\.\*", r"\1", text.strip())
    with contextlib.suppress(InvalidSpecifier):
        return SpecifierSet("" if text == "*" else text)
    try:
        allowed = parse_constraint(text)
    except (AssertionError, RecursionError) as error:
        raise ValueError(text) from error
    if allowed.is_empty():
        raise ValueError(text)
    parts = [part.strip() for part in str(allowed).split("||")]
    if series := _as_one_range(parts):
        return series
    # pip has no "or", so of other alternatives the newest is taken.
    newest = parts[-1]
    return SpecifierSet("" if newest == "*" else re.sub(r"^(?=\d)", "==", newest))


def _as_one_range(parts: list[str]) -> SpecifierSet | None:
    """`~3.8 || ~3.10` is `>=3.8,<3.11,!=3.9.*`."""
    spans = [re.fullmatch(r">=(\d+)\.(\d+)(?:\.0)?,<\1\.(\d{1,3})(?:\.0)?", p) for p in parts]
    series = [f"{s[1]}.{n}" for s in spans if s for n in range(int(s[2]), int(s[3]))]
    return from_conda("|".join(series)) if len(parts) > 1 and all(spans) else None


def pinned_version(specifier: str) -> str | None:
    """The version in pip's ==1.5.3 or conda's =1.5.3, if pip can read it."""
    version = specifier.lstrip("=")
    with contextlib.suppress(InvalidVersion):
        return str(Version(version))
    return None


def exact(specifier: str) -> str | None:
    """The version that a specifier stays within: 2.10 for ==2.10.* and for ~=2.10.1."""
    if match := re.fullmatch(rf"==({_PLAIN})(?:\.\*)?", specifier):
        return match[1]
    match = re.fullmatch(rf"~=({_PLAIN})\.\d+", specifier)
    return match[1] if match else None


def tensorflow_key(specifier: SpecifierSet) -> str | None:
    text = str(specifier)
    if text.startswith("==") and (version := exact(text)):
        # To pip, ==2.10 is 2.10.0; to envgen, 2.10 is any 2.10.x.
        return version if text.endswith("*") or version.count(".") > 1 else text
    return text.replace("===", "==") or None


def keras_key(specifier: SpecifierSet) -> str | None:
    if version := exact(str(specifier)):
        return ".".join(version.split(".")[:3])
    majors = [m for m in "23" if any(specifier.contains(f"{m}.{n}.1") for n in range(40))]
    return majors[0] if len(majors) == 1 else None


def is_said_by(specifier: SpecifierSet, keras: str | None) -> bool:
    """Whether that value of `keras:` allows no version that the specifier forbids."""
    if keras and keras.count(".") == 2 and str(specifier).startswith("=="):
        return True
    if keras and "." in keras:
        return specifier.contains(f"{keras}.0")
    majors = [keras] if keras else ["2", "3"]
    return all(specifier.contains(f"{major}.{n}.0") for major in majors for n in range(40))


def allows_python(specifier: SpecifierSet, python: str) -> bool:
    """Whether it allows any patch of that minor. Authors mean ==3.7 and <=3.7 to allow 3.7.9."""
    if version := exact(str(specifier)):
        return numbers(python)[: len(numbers(version))] == numbers(version)[:2]
    return any(specifier.contains(f"{python}.{patch}") for patch in range(30))
