"""Confirm that a solved set is the stack that was chosen, and nothing that fights it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement

from envgen.base.versions import in_series
from envgen.catalog.accelerators import Cuda
from envgen.catalog.packages import cuda_part, package_facts
from envgen.catalog.runtimes import without_cuda_major
from envgen.catalog.stacks import TENSORFLOW, Stack
from envgen.model.conflict import Conflict
from envgen.model.lock import Lock, locked_distribution
from envgen.model.plan import Plan


def audit(plan: Plan, lock: Lock) -> Conflict | None:
    stack = plan.stack
    faults = list(_wrong_builds(plan, lock))
    texts = [*_missing_cuda(stack, stack.runtime, lock)] if stack.runtime else []
    faults += [_cuda_conflict(text, lock) for text in (*texts, *_clashing_cuda(stack, lock))]
    if not faults:
        return None
    detail = tuple(f"The set would hold {text}." for fault in faults[:3] for text in fault.detail)
    return replace(faults[0], detail=detail)


def foreign_cuda(plan: Plan, lock: Lock) -> Conflict | None:
    """The part of the audit that a trial without the stack's own CUDA can be given."""
    found = next(_clashing_cuda(plan.stack, lock), None)
    return _cuda_conflict(f"The set would hold {found}.", lock) if found else None


def _cuda_conflict(text: str, lock: Lock) -> Conflict:
    return Conflict("cuda", (text,), ("torch",) if "torch" in lock.pip_versions else ())


def _wrong_builds(plan: Plan, lock: Lock) -> Iterator[Conflict]:
    stack, facts = plan.stack, package_facts()
    name = locked_distribution(stack, lock)
    own = next((package for package in lock.pip if package.name == name), None)
    ending = stack.runs_on.wheel_ending
    endings = (ending, "-any.whl") if stack.backend == "jax" else (ending,)
    is_right = own and own.files and own.files[0].name.endswith(endings)
    if not own or own.version != stack.version or not is_right:
        build = "build" if stack.on_cpu else "GPU build"
        yield Conflict("versions", (f"no {build} of {stack.distribution} {stack.version}",))
    # None of the builds that `tensorflow` points to has CUDA.
    with_cuda = stack.runtime and stack.backend == TENSORFLOW
    first = locked_distribution(plan.needs.tensorflow, lock) if plan.needs.tensorflow else name
    allowed = {first if first in facts.tensorflows else "tensorflow"}
    allowed |= set(() if with_cuda else facts.behind_tensorflow)
    others = [(n, v) for n, v in lock.pip_versions.items() if n not in allowed]
    for name, version in [*others, *lock.conda_versions.items()]:
        if name in facts.tensorflows:
            which = "the GPU build" if with_cuda else "the first"
            detail = f"a second TensorFlow, {name} {version}, which overwrites {which}"
            yield Conflict("second-build", (detail,), (name,))


def _clashing_cuda(stack: Stack, lock: Lock) -> Iterator[str]:
    if stack.runtime:
        yield from _foreign_cuda(stack, stack.runtime, lock)
    # These own the same files, and the one that is written last wins.
    seen: dict[str, str] = {}
    for name in lock.pip_versions:
        if name.startswith("nvidia-") and (part := without_cuda_major(name)) != name:
            other = seen.setdefault(part, name)
            if other != name:
                yield f"both {other} and {name}, which overwrite each other"


def _missing_cuda(stack: Stack, runtime: Cuda, lock: Lock) -> Iterator[str]:
    if runtime.source == "system":
        return
    held = lock.pip_versions if runtime.source == "wheels" else lock.conda_versions
    for library, file in stack.libraries.items():
        if runtime.package_of(library) not in held:
            yield f"no {runtime.package_of(library)}, which supplies {file}"
    cudnn = held.get(runtime.package_of("cudnn"), runtime.cudnn)
    if not in_series(cudnn, runtime.cudnn):
        yield f"cuDNN {cudnn} in place of {runtime.cudnn}"


def _foreign_cuda(stack: Stack, runtime: Cuda, lock: Lock) -> Iterator[str]:
    pip, conda = lock.pip_versions, lock.conda_versions
    own = {Requirement(pin).name for pin in (*runtime.pip, runtime.ptxas, *stack.requires) if pin}
    own |= set(runtime.wheels.values())
    used = {cuda_part(name) for name in own} | {name.lower() for name in stack.libraries}
    foreign = [(n, v) for n, v in pip.items() if n not in own and (cuda_part(n) or "") in used]
    if runtime.source != "conda":
        # cuda-version holds no files.
        libraries = set(package_facts().conda_cuda) - {"cuda-version"}
        foreign += [(name, version) for name, version in conda.items() if name in libraries]
    for name, version in sorted(foreign, key=lambda package: "cudnn" not in package[0]):
        part = "cuDNN" if "cudnn" in name else "CUDA"
        yield f"another {part}, {name} {version}, which would replace the one for your card"
