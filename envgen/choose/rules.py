"""Try one stack against one target: the result is a choice, or the first objection."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen import frontends
from envgen.base.versions import at_least, in_series, major, numbers
from envgen.base.wording import listing
from envgen.catalog.evidence import best_run
from envgen.catalog.load import Catalog
from envgen.catalog.runtimes import SOURCE_LABELS
from envgen.catalog.stacks import TENSORFLOW, Keras, Stack
from envgen.choose import beside_torch, cards, packages
from envgen.hardware.gpu import Gpu
from envgen.model.plan import CardFit, Choice, Objection
from envgen.target import values
from envgen.target.spec import Spec


def try_stack(stack: Stack, spec: Spec, catalog: Catalog) -> Choice | Objection:
    if objection := _version(stack, spec) or _cuda_from(stack, spec):
        return objection
    served = _serve(stack, spec, catalog)
    if isinstance(served, Objection):
        return served
    if objection := _cuda(stack, spec) or _glibc(stack, spec) or _python(stack, spec):
        return objection
    kerases = list(_kerases(stack, spec.keras))
    if not kerases:
        own = listing(dict.fromkeys(keras.version for keras in stack.keras), "or")
        return Objection("keras", f"works with Keras {own}, not {spec.keras}")
    if objection := _unverified(stack, spec, catalog) or packages.stack_objection(stack, spec):
        return objection
    if packages.wants_keras_2(spec):
        kerases.sort(key=lambda keras: major(keras.version) != "2")
    pythons = [spec.python] if spec.python else _pythons(stack, catalog)
    pythons.sort(key=lambda python: len(packages.without_wheels(spec, python)))
    runs = catalog.runs_of(stack)
    driver = cards.min_driver(stack, spec, [card.gpu for card in served if card.usable])
    seen = catalog.compilations_of(stack).values()
    compiles_for = tuple(row.capability for row in seen if row.result == "compiles")
    objections = []
    for keras in kerases:
        for python in pythons:
            run = best_run(runs, python, keras.module)
            choice = Choice(stack, python, keras, served, driver, run, compiles_for)
            objection = (
                frontends.objection(spec, choice)
                or _failed(choice, spec)
                or packages.python_objection(stack, spec, python)
            )
            if objection is None:
                return choice
            objections.append(objection)
    return objections[0]


def progress(objection: Objection) -> int:
    """How far a stack got. Among one TensorFlow's stacks, the furthest explains the refusal."""
    order = ["tensorflow", "cuda-from", "card", "kernels", "cuda-support", "cudnn", "driver"]
    order += ["compiles", "cuda", "glibc", "python", "keras"]
    return order.index(objection.rule) if objection.rule in order else len(order)


def _version(stack: Stack, spec: Spec) -> Objection | None:
    if spec.versions is None or spec.versions.contains(stack.version):
        return None
    return Objection("tensorflow", f"is outside the declared {spec.versions}")


def _cuda_from(stack: Stack, spec: Spec) -> Objection | None:
    if stack.cuda_from == "system" and spec.exports_container:
        return Objection("cuda-from", "needs a CUDA installed by hand, which a container lacks")
    if spec.cuda_from in (None, stack.cuda_from):
        return None
    return Objection("cuda-from", f"cannot be had with CUDA from {SOURCE_LABELS[spec.cuda_from]}")


def _serve(stack: Stack, spec: Spec, catalog: Catalog) -> tuple[CardFit, ...] | Objection:
    """Each card with its verdict, provided that the stack can use at least one."""
    served, objections = [], []
    for gpu in spec.gpus:
        if problem := cards.card_problem(spec, gpu):
            objections.append(Objection("card", f"cannot help: {problem}"))
        elif objection := _card_objection(stack, spec, gpu, catalog):
            objections.append(objection)
            problem = f"{stack.name} {stack.minor} {objection.reason}"
        by_ptx = not problem and cards.compiles_ptx(stack, gpu)
        served.append(CardFit(gpu, problem, by_ptx))
    is_of_no_use = served and len(objections) == len(served)
    return max(objections, key=progress) if is_of_no_use else tuple(served)


def _card_objection(stack: Stack, spec: Spec, gpu: Gpu, catalog: Catalog) -> Objection | None:
    if objection := cards.kernel_objection(stack, gpu):
        return objection
    if cards.driver_objection(spec, cards.library_driver(stack, spec, [gpu])):
        return cards.driver_objection(spec, cards.min_driver(stack, spec, [gpu]))
    if stack.id == spec.held_stack:
        return None
    # What the user wrote: a team or a lock also narrows `spec.tensorflow`.
    wish = values.tensorflow(spec.declared.tensorflow) if spec.declared.tensorflow else ()
    is_named = any(clause.operator == "==" for clause in wish)
    return cards.ptx_fault(stack, spec, gpu) or (
        None if is_named else cards.compile_fault(stack, gpu, catalog)
    )


def _cuda(stack: Stack, spec: Spec) -> Objection | None:
    if not spec.cuda or not stack.runtime or at_least(spec.cuda, stack.runtime.cuda):
        return None
    return Objection("cuda", f"needs CUDA {stack.runtime.cuda}, above the declared {spec.cuda}")


def _glibc(stack: Stack, spec: Spec) -> Objection | None:
    if spec.glibc is None or at_least(spec.glibc, stack.glibc):
        return None
    return Objection("glibc", f"needs glibc {stack.glibc} or later here, not {spec.glibc}")


def _python(stack: Stack, spec: Spec) -> Objection | None:
    if spec.python is None or spec.python in stack.pythons:
        return None
    if why := stack.broken_pythons.get(spec.python):
        return Objection("python", f"does not install on Python {spec.python}: {why}")
    if numbers(spec.python) > numbers(stack.pythons[-1]):
        return Objection("python", f"stops at Python {stack.pythons[-1]}")
    return Objection("python", f"needs Python {stack.pythons[0]} or later")


def _unverified(stack: Stack, spec: Spec, catalog: Catalog) -> Objection | None:
    """A new release waits for its first record, unless the target names no other."""
    if not catalog.is_unverified(stack):
        return None
    others = catalog.on(stack.runs_on, stack.line)
    verified = (s.version for s in others if not catalog.is_unverified(s))
    if spec.versions and not any(map(spec.versions.contains, verified)):
        return None
    if stack.torch and beside_torch.is_named(stack.torch, spec):
        return None
    new = stack.torch if stack.torch and catalog.is_unverified(stack.torch) else stack
    option = "--tensorflow " if new.backend == TENSORFLOW else f"--add {new.backend}=="
    return Objection(
        "evidence", f"has not been tried yet ({option}{new.version} takes it all the same)"
    )


def _failed(choice: Choice, spec: Spec) -> Objection | None:
    """A stack that failed verification is handed out only to someone who names its version."""
    named = any(clause.operator == "==" for clause in spec.versions or ())
    if choice.run and choice.run.failure and not named:
        return Objection("evidence", f"failed verification: {choice.run.failure}")
    return None


def _kerases(stack: Stack, wish: str | None) -> Iterator[Keras]:
    for keras in stack.keras:
        if wish in (None, major(keras.version)):
            yield keras
        elif wish and keras.accepts and "." in wish:
            accepted = SpecifierSet(keras.accepts)
            if in_series(keras.version, wish):
                yield keras
            elif accepted.contains(wish) or accepted.contains(f"{wish}.99"):
                yield replace(keras, version=wish)


def _pythons(stack: Stack, catalog: Catalog) -> list[str]:
    """The best proven first, then the newest."""
    ranks: dict[str, int] = {}
    # A stack that follows from a GPU one, and has no record, borrows the Python of its release.
    is_derived = stack.on_cpu or stack.torch
    for run in catalog.runs_of(stack) or (catalog.runs_of_release(stack) if is_derived else ()):
        if not run.failure:
            ranks[run.python] = max(run.rank, ranks.get(run.python, 0))
    return sorted(stack.pythons, key=lambda p: (ranks.get(p, 0), numbers(p)), reverse=True)
