"""Take one stack as far as this machine allows."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import envgen
from envgen.base.network import read_network
from envgen.bundle.record import read_record
from envgen.bundle.render import render_bundle
from envgen.bundle.write import write_bundle
from envgen.catalog.accelerators import Cpu
from envgen.catalog.companions import Demand
from envgen.catalog.evidence import Compilation, Run
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import TENSORFLOW, Keras, Stack
from envgen.choose.explain import explain
from envgen.choose.ranking import Ranking
from envgen.choose.rules import try_stack
from envgen.environment.build import build_conda
from envgen.environment.location import set_listed
from envgen.environment.smoke import run_smoke_test
from envgen.errors import NoFitError
from envgen.model.lock import Lock
from envgen.model.plan import Choice, Plan
from envgen.project.adoption import Adoption
from envgen.report import QUIET
from envgen.resolve.constraints import Constraints
from envgen.resolve.planner import Planner
from envgen.resolve.search import search
from envgen.solve.conda import solve_conda
from envgen.solve.failures import Unsatisfiable
from envgen.solve.pip import solve_pip
from envgen.solve.problem import Pins
from envgen.solve.requests import conda_request, pip_request
from envgen.solve.session import Solvers
from envgen.target import values
from envgen.target.manifest import Manifest, with_keys
from envgen.target.options import Target
from envgen.target.spec import parse_target
from scripts import standin
from scripts.compiling.check import check
from scripts.compiling.record import claimed
from scripts.compiling.verdict import Verdict
from scripts.standin.idle import CannotTry
from scripts.wine import install_bundle as install_for_windows
from scripts.wine import try_bundle

Report = dict[str, Any]


@dataclass(frozen=True)
class Case:
    stack: Stack
    python: str
    keras: Keras

    @property
    def toolkit(self) -> tuple[object, ...]:
        runtime = self.stack.runtime
        return self.stack.platform, self.stack.cuda_from, runtime.cuda if runtime else None

    def can_install(self, wine: bool) -> bool:
        under_wine = (
            wine and self.stack.platform == "windows" and self.stack.cuda_from in (None, "wheels")
        )
        return self.stack.platform == "linux" or under_wine

    def __str__(self) -> str:
        return f"{self.stack.id}, Python {self.python}, {self.keras.module}"


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def verify(case: Case, folder: Path, *, install: bool, wine: bool) -> Run:
    run = Run(case.stack.id, case.python, case.keras.module, "documented", today())
    plan = _plan(case)
    try:
        _write(plan, folder / "bundle")
    except NoFitError as error:
        if case.stack.platform == "windows" and _only_conda_fails(plan):
            note = (
                "only its pip packages were found to agree: the conda channel used lacks the rest"
            )
            return replace(run, note=note)
        return replace(run, failure=" ".join([f"{error.message}:", *error.details])[:400])
    run = replace(run, level="solved")
    if not install or not case.can_install(wine):
        return run
    if case.stack.platform == "windows":
        return _under_wine(run, case.stack, folder)
    if case.stack.cuda_from == "system":
        return _with_cpu_build(run, plan, folder)
    return _on_linux(run, plan, folder)


def install_again(case: Case, folder: Path, as_of: str) -> None:
    """The set that was verified on that day, where `verify` would have left it."""
    bundle, prefix = folder / "bundle", folder / "env"
    _write(_plan(case), bundle, as_of)
    record = read_record(bundle)
    assert record
    if case.stack.platform == "windows":
        install_for_windows(bundle, prefix)
    else:
        target = record.targets[0]
        build_conda(target, target.folder(bundle), prefix, read_network(), QUIET)


def try_compiling(case: Case, folder: Path) -> list[Compilation]:
    """A row for each capability that the stack claims. It is installed in `folder`."""
    stack, capabilities = case.stack, claimed(case.stack)
    try:
        if not stack.has_ptxas:
            raise CannotTry("it has no ptxas by design")
        verdicts = check(stack, folder / "env", capabilities, case.keras.module)
    except CannotTry as reason:
        verdicts = dict.fromkeys(capabilities, Verdict("not-tried", str(reason)))
    return [
        Compilation(stack.id, level, v.result, today(), v.note) for level, v in verdicts.items()
    ]


def _plan(case: Case) -> Plan:
    """A plan for exactly this stack, on the newest card that it has machine code for."""
    stack = case.stack
    cards = ["none"] if stack.on_cpu else ["Apple M1"] if stack.metal else reversed(stack.sass)
    system, named = f"{stack.runs_on.os} {stack.runs_on.arch}", values.tensorflow(stack.version)
    unproven = replace(load_catalog(), runs=(), compilations=())
    for card in cards:
        backend = stack.backend if stack.backend != TENSORFLOW else None
        spec = parse_target(Target(gpu=[card], os=system, python=case.python, backend=backend))
        torch = [Demand("torch", torch=f"=={stack.torch.version}")] if stack.torch else []
        spec = replace(spec, demands=tuple(torch))
        choice = try_stack(stack, spec.with_versions(named), unproven)
        if isinstance(choice, Choice):
            return explain(
                spec, replace(choice, keras=case.keras), Ranking((choice,), ()), unproven
            )
    raise NoFitError(f"no card fits {stack.id}")


def _locks(plan: Plan, pins: Pins) -> list[Lock]:
    """envgen's own search, held to this one plan."""

    class Held(Planner):
        def manifest(self, constraints: Constraints) -> Manifest:
            return Manifest()

        def plans(self, constraints: Constraints, *, guards: bool = False) -> list[Plan]:
            return [plan]

    with closing(Solvers(read_network(), 1)) as solvers:
        planner = Held(lambda _: Manifest(), solvers, Path(), None, lambda _: pins)
        return search(planner, Adoption(), QUIET).locks


def _write(plan: Plan, bundle: Path, as_of: str | None = None) -> None:
    pins = Pins(as_of or today())
    files, record = render_bundle([plan], _locks(plan, pins), True)
    if record.targets[0].lock.as_of is None:
        day = as_of or "today"
        raise NoFitError(f"it does not solve as of {day}", details=["the cut-off was lifted"])
    write_bundle(bundle, files, with_keys(Manifest(), plan.spec.declared).text, None, QUIET)


def _only_conda_fails(plan: Plan) -> bool:
    network = read_network()
    try:
        solve_pip(pip_request(plan, today()), network)
    except Unsatisfiable:
        return False
    try:
        solve_conda(conda_request(plan, today()), network)
    except Unsatisfiable:
        return True
    return False


def _on_linux(run: Run, plan: Plan, folder: Path) -> Run:
    bundle, prefix, driver = folder / "bundle", folder / "env", folder / "driver"
    report = _install(bundle, prefix)
    stack = plan.stack
    # JAX looks for a card's device files, which no stand-in can supply.
    if stack.on_cpu or stack.backend == "jax":
        return _after_training(run, report)
    standin.build(driver)
    posing = {"LD_LIBRARY_PATH": str(driver), "STANDIN_CC": plan.spec.gpus[0].compute_capability}
    if stack.torch or stack.backend == "torch":
        posing["LD_PRELOAD"] = str(standin.build_runtime(driver))
    links_driver = "libcuda.so" in _failure(report)
    if links_driver:
        no_card = {**posing, "STANDIN_DEVICES": "0"}
        report = run_smoke_test(bundle, prefix, "--allow-cpu", env=no_card)
    if not report["ok"]:
        return replace(run, failure=_failure(report))
    listing = run_smoke_test(bundle, prefix, "--list-only", env=posing)
    if links_driver and not listing["ok"]:
        note = "it imports only with a driver, and needs a real one to register a GPU"
        return replace(run, level="trains-on-cpu", note=note)
    return _after_listing(run, listing)


def _after_training(run: Run, report: Report) -> Run:
    return (
        replace(run, level="trains-on-cpu")
        if report["ok"]
        else replace(run, failure=_failure(report))
    )


def _after_listing(run: Run, listing: Report) -> Run:
    if listing["ok"]:
        return replace(run, level="gpu-registered")
    return replace(run, level="trains-on-cpu", failure=_failure(listing))


def _with_cpu_build(run: Run, plan: Plan, folder: Path) -> Run:
    """Without CUDA 8 or 9 the GPU build cannot even be imported, but its other pins can be run."""
    cpu_stack = replace(plan.stack, distribution="tensorflow", accelerator=Cpu())
    choice = replace(plan.choice, stack=cpu_stack, min_driver=None)
    _write(replace(plan, choice=choice), folder / "cpu")
    report = _install(folder / "cpu", folder / "env")
    if not report["ok"]:
        return replace(run, failure=f"with the CPU build, {_failure(report)}")
    return replace(run, note="its other packages train with the CPU build of this version")


def _under_wine(run: Run, stack: Stack, folder: Path) -> Run:
    on_cpu, listing = try_bundle(folder / "bundle", folder)
    if not on_cpu["ok"]:
        return replace(run, failure=f"under Wine, {_failure(on_cpu)}")
    reached = _after_training(run, on_cpu) if stack.on_cpu else _after_listing(run, listing)
    return replace(reached, note="under Wine, not on real Windows")


def _install(bundle: Path, prefix: Path) -> Report:
    report = envgen.install(bundle, prefix=prefix, allow_cpu=True).smoke_test
    set_listed(prefix, listed=False)
    return report


def _failure(report: Report) -> str:
    failed = [stage for stage in report["stages"] if stage["status"] == "failed"]
    return "; ".join(f"stage {s['name']}: {s.get('cause') or s['detail']}" for s in failed)[:400]
