"""Which Keras goes with a stack, by the target's `keras`, its added packages and its date."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from packaging.specifiers import SpecifierSet

from envgen.base.versions import in_series, major, numbers
from envgen.base.wording import listing
from envgen.catalog.history import history
from envgen.catalog.stacks import Keras, Stack
from envgen.choose import packages
from envgen.model.plan import Objection
from envgen.target.spec import Spec


def options(stack: Stack, spec: Spec) -> list[Keras] | Objection:
    """The best first."""
    found = list(_wished(stack, spec.keras))
    if not found:
        return _objection(stack, f"{spec.keras}")
    for demand in spec.demands:
        if demand.keras is not None and not _has_room_for(stack, demand.package, demand.keras):
            return _objection(stack, f"{demand.package}{demand.keras}")
    limits = [d.keras for d in spec.demands if d.keras is not None and d.package == "keras"]
    if limits or spec.as_of:
        # Such code says `import keras`, which the Keras inside TensorFlow does not answer.
        found.sort(key=lambda keras: keras.package is None)
        found = [_narrowed(keras, spec, SpecifierSet(",".join(limits))) for keras in found]
    if packages.wants_keras_2(spec):
        found.sort(key=lambda keras: major(keras.version) != "2")
    return found


def releases(keras: Keras) -> list[str]:
    """Those that it stands for, oldest first. Only before 2.5 is there more than one."""
    accepted = SpecifierSet(keras.accepts).filter(history().keras) if keras.accepts else ()
    return sorted(accepted, key=numbers) or [keras.version]


def _wished(stack: Stack, wish: str | None) -> Iterator[Keras]:
    for keras in stack.keras:
        if wish in (None, major(keras.version)):
            yield keras
        elif wish and keras.accepts and "." in wish:
            accepted = SpecifierSet(keras.accepts)
            if in_series(keras.version, wish):
                yield keras
            elif accepted.contains(wish) or (wish.count(".") == 1 and f"{wish}.99" in accepted):
                yield replace(keras, version=wish)


def _objection(stack: Stack, wish: str) -> Objection:
    spans = []
    # The Keras inside an old TensorFlow carries the number of a release that it is not.
    for keras in [each for each in stack.keras if each.accepts] or stack.keras:
        own = releases(keras)
        known = sorted({*own, *history().keras}, key=numbers)
        for is_accepted, (first, *later) in groupby(known, key=own.__contains__):
            if is_accepted:
                spans.append(f"{first} to {later[-1]}" if later else first)
    return Objection("keras", f"works with Keras {listing(dict.fromkeys(spans), 'or')}, not {wish}")


def _has_room_for(stack: Stack, package: str, limit: str) -> bool:
    offered = [k.accepts for k in stack.keras if k.accepts and (k.package or "keras") == package]
    return not offered or not all((SpecifierSet(limit) & k).is_unsatisfiable() for k in offered)


def _narrowed(keras: Keras, spec: Spec, limit: SpecifierSet) -> Keras:
    """The release that the added packages allow, and that was the newest on the target's date."""
    is_named = "." in (spec.keras or "")
    if keras.package != "keras" or keras.version not in history().keras or is_named:
        return keras
    allowed = list(limit.filter(releases(keras))) or [keras.version]
    if spec.as_of:
        in_time = [version for version in allowed if history().keras[version] <= spec.as_of]
        return replace(keras, version=in_time[-1] if in_time else allowed[0])
    return keras if keras.version in allowed else replace(keras, version=allowed[-1])
