"""torch beside TensorFlow: unless they share one CUDA, each overwrites the other's."""

from __future__ import annotations

from packaging.specifiers import SpecifierSet

from envgen.base.versions import at_least
from envgen.catalog.packages import package_facts
from envgen.catalog.stacks import TENSORFLOW, TENSORFLOW_ON_GPU, Stack
from envgen.model.plan import Needs, Objection
from envgen.target.spec import Spec

_OLD_TORCHES = [f"1.{minor}.{patch}" for minor in range(13) for patch in range(3)]


def wanted(spec: Spec) -> SpecifierSet | None:
    """The torches that the added packages allow. None if they need none."""
    limits = [demand.torch for demand in spec.demands if demand.torch is not None]
    return SpecifierSet(",".join(limits)) if limits and spec.backend == TENSORFLOW else None


def can_clash(spec: Spec) -> bool:
    """Only on Linux does the default index's torch have CUDA."""
    return spec.line == TENSORFLOW_ON_GPU and spec.runs_on.os == "linux"


def must_share(spec: Spec) -> bool:
    return can_clash(spec) and wanted(spec) is not None


def is_named(torch: Stack, spec: Spec) -> bool:
    return any(
        clause.operator == "==" and clause.contains(torch.version) for clause in wanted(spec) or ()
    )


def objection(stack: Stack, spec: Spec, python: str | None) -> Objection | None:
    limit, last = wanted(spec), package_facts().torch_without_cuda.last_python
    if limit is None or not can_clash(spec):
        return None
    if stack.torch:
        reason = f"shares its CUDA with no torch{limit}"
        return None if stack.torch.version in limit else Objection("torch", reason)
    if python and _allows_an_old_one(limit) and not at_least(last, python):
        reason = (
            "shares its CUDA with no torch that suits this target, "
            f"and a torch without CUDA packages needs Python {last} or earlier"
        )
        return Objection("torch", reason)
    return None


def needs(spec: Spec, stack: Stack) -> Needs:
    limit, old = wanted(spec), package_facts().torch_without_cuda
    if stack.torch:
        shared = f"{stack.torch.title} has GPU code for the card too, and the two share that CUDA."
        return Needs(reasons=(shared, "TensorFlow on several GPUs is untried with torch's NCCL."))
    if (
        stack.on_cpu
        and stack.platform == "linux"
        and (limit is not None or stack.backend == "torch")
    ):
        size = "On x86-64 Linux torch always brings CUDA: about 3 GB that this target will not use."
        return Needs(warnings=(size,))
    if limit is None or stack.on_cpu:
        return Needs()
    if spec.os == "windows":
        return Needs(
            warnings=("torch is CPU-only on native Windows. Under WSL2 it can use the card.",)
        )
    if not can_clash(spec):
        return Needs()
    if not _allows_an_old_one(limit):
        return Needs(warnings=(f"No torch{limit} can share a CUDA with TensorFlow on this card.",))
    warning = (
        f"No torch can share the CUDA of TensorFlow {stack.minor} here, so an old one that brings "
        f"no CUDA packages is taken (torch{old.versions}). It may not use the card."
    )
    return Needs(pip=(f"torch{old.versions}", *old.needs), warnings=(warning,))


def _allows_an_old_one(limit: SpecifierSet) -> bool:
    old = limit & package_facts().torch_without_cuda.versions
    return any(version in old for version in _OLD_TORCHES)
