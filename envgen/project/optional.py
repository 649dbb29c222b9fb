"""A project's extras and groups: which it offers, and what taking some of them brings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from envgen.base.wording import listing
from envgen.errors import InputError, did_you_mean
from envgen.project.facts import Fact, NamesPackage, Needs, OptionalList, Takes


def offered(facts: Iterable[Fact]) -> list[OptionalList]:
    return list(dict.fromkeys(f.only_with for f in facts if f.only_with and f.only_with.name))


def require_offered(wanted: Iterable[OptionalList], facts: Sequence[Fact]) -> None:
    known = offered(facts)
    for each in wanted:
        if each in known:
            continue
        options = [str(other) for other in known]
        same = [str(other) for other in known if other.name == each.name]
        close = did_you_mean(each.name, [other.name for other in known if other.kind == each.kind])
        others = f"it has {listing(options)}" if options else f"leave out --{each.kind}"
        raise InputError(
            f"the project has no {each.kind} called {each.name!r}",
            hint=f"did you mean {same[0]}?" if same else close or others,
        )


def selected(facts: Sequence[Fact], wanted: Iterable[OptionalList]) -> list[Fact]:
    """The facts of those lists, and of the lists that they take, are no longer optional."""
    facts = list(_with_own_extras(facts))
    takes = [fact for fact in facts if isinstance(fact, Takes)]
    taken: set[OptionalList | None] = {None, *wanted}
    while more := {each.other for each in takes if each.only_with in taken} - taken:
        taken |= more
    return [
        replace(f, only_with=None) if f.only_with and f.only_with in taken else f for f in facts
    ]


def _with_own_extras(facts: Sequence[Fact]) -> Iterator[Fact]:
    """A package that needs itself, as in `all = ["ours[plot]"]`, means its own extras."""
    own = {canonicalize_name(f.text) for f in facts if isinstance(f, NamesPackage)}
    for fact in facts:
        if (
            isinstance(fact, Needs)
            and fact.dependency.name in own
            and not fact.dependency.is_direct
        ):
            for extra in fact.dependency.extras:
                other = OptionalList("extra", extra)
                yield Takes(fact.origin, fact.text, other, only_with=fact.only_with)
        else:
            yield fact
