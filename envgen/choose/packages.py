"""How added packages steer the choice."""

from __future__ import annotations

from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.base.versions import major
from envgen.base.wording import listing
from envgen.catalog.companions import Demand, companions
from envgen.catalog.history import has_keras_3
from envgen.catalog.load import Catalog
from envgen.catalog.stacks import TENSORFLOW, Stack
from envgen.choose import beside_torch
from envgen.model.plan import Choice, Needs, Objection
from envgen.target import values
from envgen.target.spec import Spec


def known_demands(spec: Spec) -> list[Demand]:
    """What the matrices know of the added packages."""
    names = dict.fromkeys(canonicalize_name(each.name) for each in spec.requirements)
    rows = [(name, companions()[name]) for name in names if name in companions()]
    kerases = [
        Demand(name, keras=str(each.specifier))
        for each in spec.requirements
        if (name := canonicalize_name(each.name)) in ("keras", "tf-keras")
    ]
    if spec.backend != TENSORFLOW:
        # No back end has a version below zero.
        why = "works only on TensorFlow"
        return [Demand(name, "<0", why) for name, row in rows if not row.any_backend]
    torches = [each for each in spec.requirements if each.name.lower() == "torch"]
    return [
        *(Demand(name, row.tensorflow, row.why, row.keras_2) for name, row in rows),
        *(Demand("torch", torch=str(each.specifier)) for each in torches),
        *kerases,
    ]


def allows(demand: Demand, version: str) -> bool:
    return SpecifierSet(demand.tensorflow).contains(version, prereleases=True)


def stack_objection(stack: Stack, spec: Spec) -> Objection | None:
    for demand in spec.demands:
        if not allows(demand, stack.seen_as):
            return Objection("packages", f"does not suit {demand.package}, which {demand.why}")
    return python_objection(stack, spec, None)


def python_objection(stack: Stack, spec: Spec, python: str | None) -> Objection | None:
    for ruling in spec.ruled_out:
        is_for_it = ruling.torch is None or (stack.torch and stack.torch.version == ruling.torch)
        if (
            is_for_it
            and ruling.python == python
            and stack.version in SpecifierSet(ruling.tensorflow)
        ):
            return Objection("packages", ruling.reason)
    return beside_torch.objection(stack, spec, python)


def without_wheels(spec: Spec, python: str) -> list[str]:
    """Each with its version limit, since other versions may well have a wheel."""
    lacking = (d.package for d in spec.demands if d.pythons is not None and python not in d.pythons)
    limits = {each.name: each.specifier for each in spec.from_indexes}
    return [name + limits.get(name, "") for name in lacking]


def wants_keras_2(spec: Spec) -> list[str]:
    return [demand.package for demand in spec.demands if demand.keras_2]


def lateness(stack: Stack, spec: Spec, catalog: Catalog) -> Objection | None:
    """Why an older stack would be better, if one fits."""
    if spec.has_api_1:
        return None
    if spec.as_of and (stack.released or "9999") > spec.as_of:
        return Objection("as-of", f"came out after {spec.as_of}")
    if spec.as_of and stack.torch and (stack.torch.released or "9999") > spec.as_of:
        return Objection("as-of", f"goes with a torch that came out after {spec.as_of}")
    for demand in spec.demands:
        is_later = demand.made_on and (catalog.born(stack.minor) or "9999") > demand.made_on
        if is_later and not _declares_a_ceiling(spec):
            reason = f"came out after {demand.package}'s release of {demand.made_on}"
            return Objection("packages", reason)
        if not SpecifierSet(demand.extra_limit).contains(stack.version, prereleases=True):
            reason = f"is not among those that {demand.package} suggests ({demand.extra_limit})"
            return Objection("packages", reason)
        if demand.plain_keras_2 and has_keras_3(stack.minor):
            return Objection("packages", f"brings Keras 3, and {demand.package} imports Keras 2")
    return None


def _declares_a_ceiling(spec: Spec) -> bool:
    """A range that ends somewhere says what the code runs on, which beats a guess from a date."""
    declared = values.tensorflow(spec.declared.tensorflow) if spec.declared.tensorflow else ()
    return any(clause.operator in ("<", "<=", "~=") for clause in declared)


def needs(spec: Spec, choice: Choice, catalog: Catalog) -> Needs:
    wanted = [text for demand in spec.demands for text in demand.needs]
    reasons, warnings = [], list(_overridden_limits(spec, choice.stack))
    if (old := wants_keras_2(spec)) and has_keras_3(choice.stack.seen_as):
        wanted.append(f"tf-keras=={choice.stack.minor}.*")
        if major(choice.keras.version) == "2":
            reasons.append(f"tf.keras is Keras 2 here, for the sake of {listing(old)}.")
        else:
            warnings.append(f"Keras 2 suits {listing(old)} better: if that fails, add --keras 2.")
    if late := lateness(choice.stack, spec, catalog):
        warnings.append(f"{choice.stack.title} {late.reason}, but this target allows no older one.")
    if spec.as_of:
        cuda = " CUDA follows the card, not the date." if spec.gpus else ""
        reasons.append(f"Packages are taken as of {spec.as_of}.{cuda}")
        warnings += _too_new_for_the_code(spec, choice.stack, catalog)
    lacking = without_wheels(spec, choice.stack.pythons[-1])
    if lacking and not spec.python and not without_wheels(spec, choice.python):
        reasons.append(f"It has Python {choice.python}, for the sake of {listing(lacking[:3])}.")
    torch = beside_torch.needs(spec, choice.stack)
    return Needs(
        pip=tuple(dict.fromkeys([*wanted, *torch.pip])),
        reasons=(*reasons, *torch.reasons),
        warnings=(*warnings, *torch.warnings),
    )


def _too_new_for_the_code(spec: Spec, stack: Stack, catalog: Catalog) -> list[str]:
    is_before_2 = (spec.as_of or "") < (catalog.born("2.0") or "")
    is_forced = spec.gpus and stack.backend == TENSORFLOW and not spec.declared.tensorflow
    if not (is_before_2 and is_forced and major(stack.seen_as) == "2"):
        return []
    return [
        f"Code of {spec.as_of} was written for TensorFlow 1, and most of it fails on TensorFlow 2. "
        "To run it as it is, add --tensorflow-api 1, or use --gpu none for 1.15 on the CPU."
    ]


def preferred_limits(spec: Spec, stack: Stack) -> list[str]:
    """Those of the stack's soft limits that the user has not pinned otherwise."""
    pinned = {canonicalize_name(each.name) for each in spec.requirements if each.specifier}
    return [text for text in stack.prefers if Requirement(text).name not in pinned]


def _overridden_limits(spec: Spec, stack: Stack) -> Iterator[str]:
    for limit in map(Requirement, stack.prefers):
        for own in (each for each in spec.requirements if each.name.lower() == limit.name):
            floors = [c.version.removesuffix(".*") for c in own.specifier if c.operator[0] in "=>~"]
            if not all(map(limit.specifier.contains, floors)):
                yield (
                    f"Your {own} takes the place of envgen's {limit}. TensorFlow {stack.minor} "
                    "may print more warnings with it, and is not known to fail."
                )
