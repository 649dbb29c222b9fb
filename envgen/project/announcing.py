"""Tell the user, in a few lines, what became of an adopted project."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from envgen.base.wording import listing
from envgen.errors import NoFitError, excerpt, redact
from envgen.project.adoption import Adoption, Inferred, Relaxed
from envgen.project.optional import offered
from envgen.report import Reporter
from envgen.target.dependency import FromPath

# Notes name this many. Warnings name all.
_MOST_NAMED = 6
_KEYS = {"tensorflow": "TensorFlow", "keras": "Keras", "python": "Python"}


def announce(adoption: Adoption, reporter: Reporter, *, strict: bool) -> None:
    for line in notices(adoption):
        reporter.notice(redact(line))
    if strict and adoption.relaxed:
        raise NoFitError(
            "the project's packages cannot hold as written",
            details=[f"{each.was}: {each.why}." for each in adoption.relaxed],
            hint="mend those lines, or leave out --strict to have them loosened or left out",
        )
    for line in (*_relaxed(adoption.relaxed), *adoption.warnings):
        reporter.warning(redact(line))


def notices(adoption: Adoption) -> Iterator[str]:
    if adoption.files:
        yield f"Read {_some(map(str, adoption.files))}: {listing(_taken(adoption))}."
    by_outcome: dict[str, list[str]] = {}
    for note in adoption.notes:
        by_outcome.setdefault(note.outcome, []).append(excerpt(note.text, 100))
    for outcome, texts in by_outcome.items():
        yield f"{_some(texts)}: {outcome}."
    for index in adoption.keys.indexes:
        yield f"{_some(index.packages)}: taken from the index {index.name} alone."
    if optional := offered(adoption.facts):
        yield f"Optional, and not taken: {_some(map(str, optional))}."
    plain = [each for each in adoption.inferred if _is_a_plain_import(each)]
    together = plain if len(plain) > 1 else []
    yield from (str(each) for each in adoption.inferred if each not in together)
    if together:
        yield f"Packages that the code imports: {listing(each.value for each in together)}"


def _is_a_plain_import(inferred: Inferred) -> bool:
    return inferred.subject == "Package" and bool(re.fullmatch(r"imports [\w.]+", inferred.why))


def _taken(adoption: Adoption) -> list[str]:
    keys = adoption.keys.declared()
    inferred = {each.subject.lower() for each in adoption.inferred}
    parts = [
        f"{title} {keys[key]}" for key, title in _KEYS.items() if key in keys.keys() - inferred
    ]
    sources = [each.source for each in adoption.dependencies]
    own = [each for each in sources if isinstance(each, FromPath) and not each.with_needs]
    count = len(sources) - len(own)
    parts.append("1 package" if count == 1 else f"{count or 'no other'} packages")
    return [*parts, "the project's own code"] if own else parts


def _relaxed(relaxed: Iterable[Relaxed]) -> Iterator[str]:
    """Those that are left out for one reason share a line."""
    alike: dict[object, list[Relaxed]] = {}
    for each in dict.fromkeys(relaxed):
        alike.setdefault(each if each.now else each.why, []).append(each)
    for first, *others in alike.values():
        names = listing(each.was for each in (first, *others))
        yield f"{names} are left out. Of each, {first.why}." if others else str(first)


def _some(texts: Iterable[str]) -> str:
    texts = list(dict.fromkeys(texts))
    if len(texts) > _MOST_NAMED + 1:
        texts[_MOST_NAMED:] = [f"{len(texts) - _MOST_NAMED} more"]
    return listing(texts)
