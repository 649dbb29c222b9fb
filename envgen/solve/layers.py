"""Solve both layers of one target, and make them agree."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from envgen.base.network import Network
from envgen.base.wording import listing
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts, pip_name
from envgen.model.addresses import shareable
from envgen.model.conflict import Conflict
from envgen.model.lock import LOCAL_FOLDER, Lock
from envgen.model.plan import Plan
from envgen.solve.audit import audit, foreign_cuda
from envgen.solve.conda import CondaLayer, CondaRequest
from envgen.solve.failures import Unsatisfiable
from envgen.solve.piplayer import Packages, PipLayer
from envgen.solve.problem import Problem
from envgen.solve.pythonlimits import python_conflict
from envgen.solve.requests import conda_request, cpu_tensorflow, foreseen_caps, pip_request
from envgen.solve.session import Solvers
from envgen.target.dependency import FromIndex

# conda adds these for its pip, and a channel may lack the version that an old set needs.
_PIP_MAY_OWN = ("setuptools", "wheel", "packaging")


@dataclass(frozen=True)
class Solved:
    lock: Lock
    notices: tuple[str, ...]


def solve_target(problem: Problem, solvers: Solvers) -> Solved | Conflict:
    plan = problem.plan
    try:
        lock = _both_layers(problem, solvers)
    except Unsatisfiable as failure:
        return failure.conflict
    disputed = _disputed(lock)
    if clashes := {name: v for name, v in disputed.items() if name not in _PIP_MAY_OWN}:
        detail = (
            f"conda would install {name} {lock.conda_versions[name]}, and pip needs {version}."
            for name, version in clashes.items()
        )
        return Conflict("versions", tuple(detail), tuple(clashes), in_conda=True)
    lock = replace(lock, conda=tuple(p for p in lock.conda if p.name not in disputed))
    lock = _with_one_tensorflow(plan, lock)
    python = lock.conda_versions["python"]
    if conflict := audit(plan, lock) or _python_conflict(problem, lock.pip, python, solvers):
        return conflict
    notices = (*_source_notices(lock), *_index_notices(plan, lock, solvers.network))
    return Solved(lock, notices)


def try_target(problem: Problem, solvers: Solvers) -> dict[str, str] | Conflict:
    """A quick trial of the pip layer, on any allowed patch of its TensorFlow. Gives versions."""
    plan, outgrown = problem.plan, problem.dates.outgrown
    if outgrown and not plan.spec.tensorflow:
        detail = f"{listing(outgrown)} did not support TensorFlow {plan.stack.minor} in its day."
        return Conflict("versions", (detail,), (*outgrown, plan.stack.distribution))
    layer = PipLayer(problem, solvers, _patches(plan))
    try:
        lock = Lock((), layer.solve(layer.prefer), None, None)
    except Unsatisfiable as failure:
        return failure.conflict
    python = f"{plan.choice.python}.9"
    conflict = foreign_cuda(plan, lock) or _python_conflict(problem, lock.pip, python, solvers)
    return conflict or lock.pip_versions


def _patches(plan: Plan) -> list[str]:
    wanted, stack = plan.spec.versions, plan.stack
    same = (s for s in load_catalog().on(stack.runs_on, stack.line) if s.minor == stack.minor)
    usable = (s.version for s in same if plan.choice.python in s.pythons)
    return [version for version in usable if not wanted or version in wanted]


def _python_conflict(
    problem: Problem, packages: Packages, python: str, solvers: Solvers
) -> Conflict | None:
    added = {each.name for each in problem.plan.spec.from_indexes}
    return python_conflict(packages, python, added, solvers.projects.within(problem.origins))


def _both_layers(problem: Problem, solvers: Solvers) -> Lock:
    """Solved at once: usually they share no package. Where they do, conda follows pip."""
    pip, request = PipLayer(problem, solvers), _conda_request(problem)
    pip.start()
    if wishes := [n for n in problem.plan.needs.conda_wishes if n not in problem.pins.withheld]:
        with suppress(Unsatisfiable):
            solvers.conda(wishful := replace(request, specs=(*request.specs, *wishes)))
            request = wishful
    lock = _with_pip(solvers.conda(request), pip, problem)
    request = replace(request, as_of=problem.dates.conda and problem.dates.pip)
    for relation in ("==", "<=", ">="):
        if not (disputed := _disputed(lock)):
            break
        bounds = (f"{name} {relation}{version}" for name, version in disputed.items())
        with suppress(Unsatisfiable):
            conda = solvers.conda(replace(request, constraints=(*request.constraints, *bounds)))
            lock = _with_pip(conda, pip, problem)
    return lock


def _conda_request(problem: Problem) -> CondaRequest:
    plan, pins = problem.plan, problem.pins
    limits = [*foreseen_caps(plan, pins), *(t for t in plan.stack.prefers if t in plan.needs.pip)]
    request = conda_request(plan, problem.dates.conda, limits)
    envgens = (text for text in plan.needs.conda if text not in pins.withheld)
    added = (each.conda_spec for each in plan.spec.dependencies if each.in_conda)
    return replace(
        request,
        specs=(*request.specs, *envgens, *added),
        glibc=_glibc(problem),
        prefer=tuple(pins.conda_files),
    )


def _glibc(problem: Problem) -> str | None:
    plan = problem.plan
    return plan.spec.glibc if problem.leeway.own_glibc else pip_request(plan, None).glibc


def _with_pip(conda: CondaLayer, layer: PipLayer, problem: Problem) -> Lock:
    lock = Lock(conda.packages, layer.solve(layer.prefer), None, _glibc(problem), conda.channel)
    if _disputed(lock):
        supplied = {n: v for n, v in lock.conda_python_packages.items() if _pep440(v)}
        versions = lock.pip_versions
        wanted = {name: supplied.get(name, version) for name, version in versions.items()}
        pip = layer.again_if_cached(wanted) or layer.solve({**versions, **supplied})
        lock = replace(lock, pip=pip)
    return replace(lock, as_of=problem.dates.pip)


def _source_notices(lock: Lock) -> Iterator[str]:
    known = {*package_facts().source_only, *package_facts().plain_source}
    listed = (p for p in lock.pip if isinstance(p.source, FromIndex) and p.name not in known)
    if built := [package.name for package in listed if not package.files[0].name.endswith(".whl")]:
        yield (
            f"Installing will build {listing(built)} from source, for lack of a wheel. "
            "Any with compiled code needs a compiler."
        )


def _index_notices(plan: Plan, lock: Lock, network: Network) -> Iterator[str]:
    """Of packages and addresses that come from this user's settings, which teammates may lack."""
    kept = [p for p in shareable(lock, plan.spec.indexes).pip if p.source == FromIndex()]
    for index in dict.fromkeys(package.index for package in kept if package.index):
        names = listing(package.name for package in kept if package.index == index)
        if index == LOCAL_FOLDER:
            yield (
                f"A folder in your pip or uv settings supplies {names}. For others to install "
                "this bundle, put each file in the project and add it by its path."
            )
        else:
            yield (
                f"{index}, an index in your pip or uv settings, supplies {names}. "
                "--index NAME=URL records it for others."
            )
    if any(not package.files[0].url for package in kept):
        yield (
            "Your package index's addresses could hold a token or a path of this machine, so the "
            "bundle leaves them out. envgen installs it as usual; for conda-lock and pylock.toml, "
            "its README gives one more step."
        )
    elif any(network.is_mirror_address(package.files[0].url) for package in kept):
        yield (
            "The bundle names your own package index, without credentials. "
            "requirements.txt and environment.yml name none."
        )


def _with_one_tensorflow(plan: Plan, lock: Lock) -> Lock:
    """Where a package needs `tensorflow` by that name, it serves the CPU too: stock pip insists."""
    cpu = cpu_tensorflow(plan)
    if not cpu or lock.pip_versions.get("tensorflow") != cpu.version:
        return lock
    return replace(lock, pip=tuple(p for p in lock.pip if p.name != cpu.distribution))


def _disputed(lock: Lock) -> dict[str, str]:
    """pip's version of each package that conda holds at another, by its conda name."""
    pip = lock.pip_versions
    return {
        package.name: pip[name]
        for package in lock.conda
        if package.is_python_package
        and (name := pip_name(package.name)) in pip
        and _pep440(package.version) != Version(pip[name])
    }


def _pep440(version: str) -> Version | None:
    try:
        return Version(version)
    except InvalidVersion:
        return None
