"""Try one stack against one target: the result is a choice, or the first objection."""

from __future__ import annotations

from envgen import frontends
from envgen.base.days import days_after
from envgen.base.versions import at_least, numbers
from envgen.catalog.evidence import best_run
from envgen.catalog.history import history
from envgen.catalog.load import Catalog
from envgen.catalog.runtimes import SOURCE_LABELS
from envgen.catalog.stacks import TENSORFLOW, Stack
from envgen.catalog.tensorflow1 import tensorflow_1
from envgen.choose import beside_torch, cards, packages
from envgen.choose import keras as keras_rules
from envgen.hardware.gpu import Gpu
from envgen.model.plan import CardFit, Choice, Objection
from envgen.target import values
from envgen.target.spec import Spec

# A new Python takes about this long to get wheels of the usual packages.
_PYTHON_SETTLES_DAYS = 365
# uv cannot install into it, and conda-forge has none for Windows, so no date leads to it.
_LAST_RESORT = "3.5"


def try_stack(stack: Stack, spec: Spec, catalog: Catalog) -> Choice | Objection:
    if objection := _version(stack, spec) or _cuda_from(stack, spec):
        return objection
    if spec.has_api_1:
        if not (hosted := tensorflow_1().hosted_by(stack)):
            return Objection("tensorflow-api", "cannot offer TensorFlow 1's API")
        stack = hosted
    served = _serve(stack, spec, catalog)
    if isinstance(served, Objection):
        return served
    if objection := _cuda(stack, spec) or _glibc(stack, spec) or _python(stack, spec):
        return objection
    kerases = keras_rules.options(stack, spec)
    if isinstance(kerases, Objection):
        return kerases
    if objection := _unverified(stack, spec, catalog) or packages.stack_objection(stack, spec):
        return objection
    pythons = [spec.python] if spec.python else _pythons(stack, spec, catalog)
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
    order = ["tensorflow", "cuda-from", "tensorflow-api", "card", "kernels", "cuda-support"]
    order += ["cudnn", "driver", "compiles", "cuda", "glibc", "python", "keras"]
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


def _pythons(stack: Stack, spec: Spec, catalog: Catalog) -> list[str]:
    """First those that the packages have wheels for, then those of the date, then by proof."""
    ranks: dict[str, int] = {}
    # A stack that follows from a GPU one, and has no record, borrows the Python of its release.
    is_derived = stack.on_cpu or stack.torch
    for run in catalog.runs_of(stack) or (catalog.runs_of_release(stack) if is_derived else ()):
        if not run.failure:
            ranks[run.python] = max(run.rank, ranks.get(run.python, 0))
    proven = sorted(stack.pythons, key=lambda p: (ranks.get(p, 0), numbers(p)), reverse=True)
    return sorted(proven, key=lambda p: (len(packages.without_wheels(spec, p)), _too_new(p, spec)))


def _too_new(python: str, spec: Spec) -> str:
    """The day from which it was in common use, if that is after the target's date."""
    day = days_after(history().python.get(python, "9000-01-01"), _PYTHON_SETTLES_DAYS)
    if spec.as_of and python == _LAST_RESORT:
        return "9999"
    return day if spec.as_of and day > spec.as_of else ""
