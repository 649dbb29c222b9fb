"""What to ask each solver for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envgen.backends import backend_of
from envgen.base.versions import numbers
from envgen.catalog.packages import USUAL_BUILDS, package_facts, unmet_needs
from envgen.catalog.stacks import TENSORFLOW, Stack
from envgen.catalog.systems import systems
from envgen.model.plan import Plan
from envgen.solve.conda import CondaRequest
from envgen.solve.pip import PipRequest
from envgen.solve.problem import Pins

_PIP_ONLY = ("nvidia-", "torch=", "jax-")


def name_in(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def is_met(need: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(canonicalize_name(need.name))
    return version is not None and need.specifier.contains(version, prereleases=True)


def stack_requirements(plan: Plan) -> tuple[str, ...]:
    stack, keras, beside = plan.stack, plan.choice.keras, plan.needs.tensorflow
    return (
        f"{stack.distribution}=={stack.version}",
        *stack.requires,
        *([f"{keras.package}=={keras.version}.*,{keras.accepts}"] if keras.package else ()),
        *backend_of(stack).requirements(plan),
        *([f"{beside.distribution}=={beside.version}"] if beside else ()),
        *(text for text in (beside.requires if beside else ()) if Requirement(text).specifier),
        *(stack.runtime.pip if stack.runtime else ()),
    )


def cpu_tensorflow(plan: Plan) -> Stack | None:
    """The set's `tensorflow-cpu`, if it has one."""
    stack = plan.needs.tensorflow or plan.stack
    return stack if stack.distribution == "tensorflow-cpu" else None


def pip_request(plan: Plan, as_of: str | None) -> PipRequest:
    """The stack alone, without the user's or the front ends' packages."""
    machine = {**plan.spec.runs_on.markers, "python_version": plan.choice.python}
    source_only = map(Requirement, plan.stack.source_only)
    return PipRequest(
        platform=plan.spec.runs_on,
        python=plan.choice.python,
        requirements=stack_requirements(plan),
        constraints=tuple(package_facts().python_caps.get(plan.choice.python, ())),
        glibc=_tested_glibc(plan),
        needed_glibc=plan.stack.glibc,
        macos=plan.stack.macos,
        as_of=as_of,
        excludes=_excludes(plan.stack),
        overrides=plan.stack.overrides,
        source_only=tuple(
            r.name for r in source_only if not r.marker or r.marker.evaluate(machine)
        ),
    )


def _excludes(stack: Stack) -> tuple[str, ...]:
    others = (name for name in USUAL_BUILDS if stack.api and name != stack.distribution)
    return (*stack.excludes, *others)


def conda_request(plan: Plan, as_of: str | None, more_limits: Sequence[str] = ()) -> CondaRequest:
    limits = (*plan.stack.requires, *more_limits)
    runtime = plan.stack.runtime
    caps = [Requirement(text) for text in limits if not text.startswith(_PIP_ONLY)]
    return CondaRequest(
        platform=plan.spec.runs_on,
        specs=(f"python {plan.choice.python}.*", "pip", *(runtime.conda if runtime else ())),
        constraints=tuple(f"{cap.name} {cap.specifier}" for cap in caps if cap.specifier),
        glibc=_tested_glibc(plan),
        cuda=runtime.cuda if runtime and runtime.conda else None,
        as_of=as_of,
    )


def foreseen_caps(plan: Plan, pins: Pins) -> tuple[str, ...]:
    """Caps that the solved set would turn out to need. Knowing them saves a solve of each layer."""
    if plan.stack.backend != TENSORFLOW:
        return ()
    # These rows leave TensorBoard to TensorFlow, which asks for its own minor.
    tensorboard = "999" if "tensorboard" in plan.stack.requires else plan.stack.minor
    expected = {"setuptools": "999", "tensorboard": tensorboard}
    if pins.is_stored and unmet_needs({**expected, "setuptools": pins.pip.get("setuptools", "0")}):
        return ()
    return tuple(f"{rule.package}<{rule.since}" for rule in unmet_needs(expected))


def _tested_glibc(plan: Plan) -> str | None:
    """A newer glibc than stacks are verified with would only change the set, and narrow its use."""
    if plan.spec.glibc is None:
        return None
    return min(plan.spec.glibc, systems().default_glibc, key=numbers)
