"""How local, git and addressed packages take part in choosing and solving."""

from __future__ import annotations

from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envgen.catalog.companions import Demand
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import TENSORFLOW
from envgen.index.origins import Direct, Origins
from envgen.model.lock import PipPackage
from envgen.target import values
from envgen.target.dependency import Dependency
from envgen.target.spec import Spec


def with_direct_needs(spec: Spec, origins: Origins) -> Spec:
    """Their needs steer the stack and are dated just as added packages are."""
    brought, demands = [], []
    own = {each.package.name for each in origins.direct}
    for direct in origins.direct:
        asked = [each for each in origins.dependencies if each.name == direct.package.name]
        if asked and not any(
            values.may_apply(d.requirement, spec.runs_on, spec.python) for d in asked
        ):
            continue
        needs = _needs(direct.package, spec, [extra for each in asked for extra in each.extras])
        name, tensorflows = direct.package.name, package_facts().tensorflows
        limit = SpecifierSet(",".join(n.specifier for n in needs if n.name in tensorflows))
        demands.append(
            Demand(
                name,
                tensorflow=str(limit) if spec.backend == TENSORFLOW else "",
                why=f"needs TensorFlow {limit}",
                pythons=_pythons(direct),
            )
        )
        brought += [need for need in needs if need.name not in (*tensorflows, *own)]
    return replace(spec, brought=tuple(brought), demands=(*spec.demands, *demands))


def _needs(package: PipPackage, spec: Spec, extras: list[str]) -> list[Dependency]:
    """Those that hold on this target, whichever Python it gets."""
    pythons = [spec.python] if spec.python else values.PYTHONS
    return [
        Dependency(canonicalize_name(need.name), str(need.specifier), tuple(sorted(need.extras)))
        for need in map(Requirement, package.requires)
        if not need.url
        and any(
            all(values.may_apply(need, spec.runs_on, p, e) for p in pythons) for e in ("", *extras)
        )
    ]


def _pythons(direct: Direct) -> tuple[str, ...] | None:
    limit = SpecifierSet(direct.requires_python)
    allowed = tuple(python for python in values.PYTHONS if f"{python}.9" in limit)
    return allowed if allowed != values.PYTHONS else None
