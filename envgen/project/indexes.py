"""The private indexes that a project names, and the packages that it takes from each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from envgen.catalog.packages import package_facts
from envgen.errors import InputError, redact
from envgen.project.adoption import Adoption
from envgen.project.facts import HasIndex, Locks, Needs
from envgen.target.dependency import Dependency, FromIndex
from envgen.target.options import Index


def with_indexes(adoption: Adoption) -> Adoption:
    """Which packages a searched index serves is left open: only the index can tell."""
    declared = [fact for fact in adoption.facts if isinstance(fact, HasIndex)]
    indexes = _one_name_for_each(declared)
    locks = [
        fact.dependency
        for fact in adoption.facts
        if isinstance(fact, Locks | Needs) and not fact.only_with
    ]
    # One that serves TensorFlow stands in for the public index, and may only be its mirror.
    general = {_index_of(d, indexes) for d in locks if d.name in package_facts().tensorflows} - {
        None
    }
    served: dict[HasIndex, list[str]] = {}
    for each in (*adoption.dependencies, *(d for d in locks if d.name in adoption.locked)):
        if (index := _index_of(each, indexes)) and index not in general:
            served.setdefault(index, []).append(each.name)
    named = [saved_index(index, names) for index, names in served.items()]
    searched = [
        *(replace(each, searched="instead") for each in general if each),
        *(
            replace(each, name=indexes[each.name, each.url].name)
            for each in declared
            if each.searched and not each.only_with
        ),
    ]
    return replace(
        adoption,
        keys=replace(adoption.keys, indexes=named),
        dependencies=tuple(
            replace(each, source=FromIndex()) if isinstance(each.source, FromIndex) else each
            for each in adoption.dependencies
        ),
        searched=tuple({each.url: each for each in searched}.values()),
    )


def saved_index(index: HasIndex, packages: Sequence[str]) -> Index:
    if "$" in index.url or not re.match(r"https?://", index.url) or redact(index.url) != index.url:
        raise InputError(
            f"{index.origin}: this index's address cannot be saved in a bundle, since it may hold "
            "a token, a variable or a path of one machine",
            hint="write a plain https:// address, with the login in ~/.netrc; "
            "or take the index out of this file, and put it in PIP_EXTRA_INDEX_URL",
        )
    return Index(index.name, index.url, tuple(packages))


def _one_name_for_each(declared: list[HasIndex]) -> dict[tuple[str, str], HasIndex]:
    """From each name and address in the files to the index as it will be saved."""
    by_address: dict[str, HasIndex] = {}
    for each in declared:
        if each.url.rstrip("/") not in by_address:
            is_taken = any(each.name == other.name for other in by_address.values())
            name = f"{each.name}-{len(by_address) + 1}" if is_taken else each.name
            by_address[each.url.rstrip("/")] = replace(each, name=name)
    return {(each.name, each.url): by_address[each.url.rstrip("/")] for each in declared}


def _index_of(dependency: Dependency, indexes: dict[tuple[str, str], HasIndex]) -> HasIndex | None:
    name = dependency.source.name if isinstance(dependency.source, FromIndex) else None
    if name is None:
        return None
    for key, index in indexes.items():
        if name in key:
            return index
    raise InputError(
        f"{dependency.origin}: {dependency.name} comes from the index {name!r}, "
        "which the project does not define",
        hint="give that index's address in the same file",
    )
