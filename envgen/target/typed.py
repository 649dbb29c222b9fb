"""Options as they are typed in some folder, turned into what envgen.yml keeps."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envgen.errors import InputError
from envgen.target import values
from envgen.target.dependency import FromIndex, parse_dependency, relative_to_bundle
from envgen.target.options import Target


def as_stored(target: Target, bundle: Path) -> Target:
    """Paths become relative to the bundle, and an index gets the packages that are being added."""
    for text in target.add:
        values.validate("add", text)
    for index in target.indexes:
        values.validate_index(index)
    added = tuple(relative_to_bundle(text, bundle) for text in target.add)
    names = tuple(d.name for d in map(parse_dependency, added) if d.source == FromIndex())
    unassigned = [index for index in target.indexes if not index.packages]
    if names and len(unassigned) > 1:
        raise InputError(
            "with several --index, it is not clear which one serves which package",
            hint="add the packages of one index at a time",
        )
    others = {name for index in target.indexes for name in index.packages}
    own = tuple(name for name in names if name not in others)
    indexes = [replace(index, packages=index.packages or own) for index in target.indexes]
    return replace(target, add=added, indexes=indexes)
