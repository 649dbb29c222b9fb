"""Solve both layers of one target, and make them agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from envgen.base.network import Network
from envgen.base.wording import listing
from envgen.catalog.packages import package_facts, pip_name
from envgen.model.conflict import Conflict
from envgen.model.lock import Lock
from envgen.model.plan import Plan
from envgen.solve.audit import audit, foreign_cuda
from envgen.solve.conda import CondaLayer, CondaRequest
from envgen.solve.failures import Unsatisfiable
from envgen.solve.piplayer import Packages, PipLayer
from envgen.solve.pythonlimits import python_conflict
from envgen.solve.requests import Pins, conda_request, cpu_tensorflow, foreseen_caps
from envgen.solve.session import Solvers
from envgen.target.values import CONDA_PREFIX, package_name

# conda adds these for its pip, and a channel may lack the version that an old set needs.
_PIP_MAY_OWN = ("setuptools", "wheel", "packaging")


@dataclass(frozen=True)
class Solved:
    lock: Lock
    notices: tuple[str, ...]


def solve_target(
    plan: Plan, pins: Pins, solvers: Solvers, added: Sequence[str]
) -> Solved | Conflict:
    """The plan's stack and front ends, with these of its added packages."""
    try:
        return _Solve(plan, pins, solvers, added).run()
    except Unsatisfiable as failure:
        return failure.conflict


def try_target(
    plan: Plan, pins: Pins, solvers: Solvers, added: Sequence[str], patches: Sequence[str]
) -> Packages | Conflict:
    """A quick trial of the pip layer, with any of these patches of the plan's TensorFlow."""
    in_pip = [text for text in added if not text.startswith(CONDA_PREFIX)]
    if pins.outgrown and not plan.spec.tensorflow:
        detail = (
            f"{listing(pins.outgrown)} did not support TensorFlow {plan.stack.minor} in its day."
        )
        return Conflict("versions", (detail,), (*pins.outgrown, plan.stack.distribution))
    try:
        packages = PipLayer(plan, pins, solvers, in_pip, patches).solve(pins.pip)
    except Unsatisfiable as failure:
        return failure.conflict
    names, python = set(map(package_name, in_pip)), f"{plan.choice.python}.9"
    conflict = foreign_cuda(plan, Lock((), packages, None, None))
    return conflict or python_conflict(packages, python, names, solvers.projects) or packages


class _Solve:
    def __init__(self, plan: Plan, pins: Pins, solvers: Solvers, added: Sequence[str]) -> None:
        self._plan, self._pins, self._solvers = plan, pins, solvers
        in_conda = [a.removeprefix(CONDA_PREFIX) for a in added if a.startswith(CONDA_PREFIX)]
        self._add_conda = (*plan.needs.conda, *in_conda)
        self._add_pip = [a for a in added if not a.startswith(CONDA_PREFIX)]
        self._pip = PipLayer(plan, pins, solvers, self._add_pip)
        self._conda_as_of = pins.as_of
        self._notices = self._pip.notices

    def run(self) -> Solved:
        # Both layers at once: usually they share no package, and this answer stands.
        self._pip.start()
        lock = self._with_pip(self._conda())
        for relation in ("==", "<=", ">="):
            if not (disputed := _disputed(lock)):
                break
            bounds = [f"{name} {relation}{version}" for name, version in disputed.items()]
            try:
                lock = self._with_pip(self._solvers.conda(self._conda_request(bounds)))
            except Unsatisfiable:
                continue
        lock = _with_one_tensorflow(self._plan, self._settle(lock))
        added, network = set(map(package_name, self._add_pip)), self._solvers.network
        if conflict := audit(self._plan, lock) or python_conflict(
            lock.pip, lock.conda_versions["python"], added, self._solvers.projects
        ):
            raise Unsatisfiable(conflict)
        self._notice_sources(lock)
        self._notice_addresses(lock, network)
        return Solved(lock, tuple(self._notices))

    def _settle(self, lock: Lock) -> Lock:
        disputed = _disputed(lock)
        for name in _PIP_MAY_OWN:
            if version := disputed.pop(name, None):
                self._notice(
                    f"conda-forge has no {name} {version}, so it comes from pip. This is harmless."
                )
                lock = replace(lock, conda=tuple(p for p in lock.conda if p.name != name))
        if disputed:
            detail = (
                f"conda would install {name} {lock.conda_versions[name]}, and pip needs {version}."
                for name, version in disputed.items()
            )
            conflict = Conflict("versions", tuple(detail), tuple(disputed), in_conda=True)
            raise Unsatisfiable(conflict)
        return lock

    def _conda_request(self, bounds: Sequence[str] = ()) -> CondaRequest:
        plan = self._plan
        limits = [
            *foreseen_caps(plan, self._pins),
            *(t for t in plan.stack.prefers if t in plan.needs.pip),
        ]
        as_of = self._conda_as_of and self._pip.as_of
        request = conda_request(plan, as_of, limits)
        return replace(
            request,
            specs=(*request.specs, *self._add_conda),
            constraints=(*request.constraints, *bounds),
            glibc=self._pip.glibc,
            prefer=tuple(self._pins.conda_files),
        )

    def _conda(self) -> CondaLayer:
        spec, added = self._plan.spec, listing(self._add_conda, "or")
        who = f"{added} needs" if added else "This index can supply this environment only with"
        tries = [(self._conda_request(), "")]
        if self._conda_as_of:
            lifted = f"{who} newer packages than the tested set, so its date was lifted."
            dated = (
                f"The conda channel has nothing as old as {spec.as_of}, so its packages are newer."
            )
            tries.append((replace(tries[-1][0], as_of=None), dated if spec.as_of else lifted))
        if self._pip.glibc != spec.glibc:
            notice = f"{who} packages built for glibc {spec.glibc}."
            tries.append((replace(tries[-1][0], glibc=spec.glibc), notice))
        failures = []
        for request, notice in tries:
            try:
                layer = self._solvers.conda(request)
            except Unsatisfiable as failure:
                failures.append((request.as_of is not None, failure))
                continue
            self._conda_as_of, self._pip.glibc = request.as_of, request.glibc
            if not spec.as_of:
                self._pip.as_of = request.as_of
            self._notice(notice)
            return layer
        raise min(failures, key=lambda each: each[0])[1]

    def _with_pip(self, conda: CondaLayer) -> Lock:
        partial = Lock(conda.packages, (), None, None, conda.channel)
        supplied = {n: v for n, v in partial.conda_python_packages.items() if _pep440(v)}
        pip = self._pip.solve(self._pins.pip)
        versions = {package.name: package.version for package in pip}
        if _disputed(replace(partial, pip=pip)):
            wanted = {**versions, **{n: v for n, v in supplied.items() if n in versions}}
            pip = self._pip.again_if_cached(wanted) or self._pip.solve({**versions, **supplied})
        return replace(partial, pip=pip, as_of=self._pip.as_of, glibc=self._pip.glibc)

    def _notice_sources(self, lock: Lock) -> None:
        known = {*package_facts().source_only, *package_facts().plain_source}
        built = [
            p.name for p in lock.pip if not p.files[0].name.endswith(".whl") and p.name not in known
        ]
        if built:
            self._notice(
                f"Installing will build {listing(built)} from source, for lack of a wheel. "
                "Any with compiled code needs a compiler."
            )

    def _notice_addresses(self, lock: Lock, network: Network) -> None:
        if any(network.is_mirror_address(package.files[0].url) for package in lock.pip):
            self._notice(
                "conda-lock.yml needs an address for each package, so it names your own package "
                "index, without credentials. requirements.txt and environment.yml name none."
            )

    def _notice(self, text: str) -> None:
        if text:
            self._notices[text] = None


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
