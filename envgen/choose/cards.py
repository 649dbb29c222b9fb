"""Whether a stack can drive a card, and with which driver."""

from __future__ import annotations

from collections.abc import Sequence

from envgen.base.versions import at_least, minor, numbers
from envgen.catalog.cuda import CudaRelease, cuda_releases, first_to_compile
from envgen.catalog.load import Catalog, load_catalog
from envgen.catalog.runtimes import cudnn_capabilities
from envgen.catalog.stacks import BACKENDS, TENSORFLOW, Stack
from envgen.catalog.systems import systems
from envgen.hardware.gpu import Gpu
from envgen.model.plan import Objection
from envgen.target.spec import Spec

# A branch is not a ceiling: R470 runs to 475.14 on Windows.
_BRANCH_WIDTH = 9


def kernel_objection(stack: Stack, gpu: Gpu) -> Objection | None:
    """The back end, the CUDA libraries and cuDNN must all hold code that this card runs."""
    if stack.runtime is None or gpu.compute_capability is None:
        return None
    capability = numbers(gpu.compute_capability)
    card = f"compute capability {gpu.compute_capability} ({gpu.architecture})"
    by_ptx = compiles_ptx(stack, gpu)
    if stack.torch and compiles_ptx(stack.torch, gpu):
        return Objection(
            "kernels", f"goes with {stack.torch.title}, which has no GPU code for {card}"
        )
    if stack.oldest and capability < numbers(stack.oldest):
        return Objection("kernels", f"does not support {card}")
    if by_ptx and not any(numbers(ptx) <= capability for ptx in stack.ptx):
        return Objection("kernels", f"has no GPU code for {card}")
    if by_ptx and stack.ptx_newest and capability > numbers(stack.ptx_newest):
        return Objection("kernels", f"has GPU code that does not compile for {card}")
    cuda = cuda_releases()[stack.runtime.cuda]
    # Compiled code also runs on later cards of its generation. A compiler must know the card,
    # and JAX compiles everything.
    too_new = capability[0] > numbers(cuda.newest)[0] or (
        (by_ptx or stack.backend == "jax") and not at_least(cuda.version, gpu.first_cuda or "0")
    )
    if too_new:
        return Objection("cuda-support", f"uses CUDA {cuda.version}, which predates {card}")
    if capability < numbers(cuda.oldest):
        return Objection("cuda-support", f"uses CUDA {cuda.version}, which has dropped {card}")
    oldest, newest = cudnn_capabilities(stack.runtime.cudnn)
    if capability < numbers(oldest) or capability[0] > numbers(newest)[0]:
        cudnn = minor(stack.runtime.cudnn)
        return Objection("cudnn", f"uses cuDNN {cudnn}, which has no GPU code for {card}")
    return None


def compiles_ptx(stack: Stack, gpu: Gpu) -> bool:
    """Machine code runs on its own generation, from its own minor up. Others must compile."""
    if gpu.compute_capability is None:
        return False
    capability = numbers(gpu.compute_capability)
    built = map(numbers, stack.sass)
    return not any(sass[0] == capability[0] and sass <= capability for sass in built)


def card_problem(spec: Spec, gpu: Gpu) -> str | None:
    """Why no stack at all could use this card in this target."""
    name = BACKENDS[spec.backend]
    if gpu.kind == "apple":
        return None if spec.os == "macos" else f"{gpu.name} runs {name} only under macOS"
    if spec.os == "macos":
        return f"macOS has no driver for {gpu.name}"
    is_on_arm = gpu.arm_host or spec.runs_on.arch == "arm64"
    if is_on_arm and spec.backend == TENSORFLOW and not load_catalog().serves(spec.os, "arm64"):
        verb = "comes with" if gpu.arm_host else "is beside"
        return f"{gpu.name} {verb} an Arm processor, and TensorFlow's builds for Arm have no CUDA"
    if is_on_a_board(gpu):
        return f"{gpu.name} needs NVIDIA's own builds of {name}, which envgen cannot lock"
    if gpu.arm_host and spec.runs_on.arch != "arm64":
        return f"{gpu.name} comes with an Arm processor, and this target has another"
    wsl, capability = systems().wsl, numbers(gpu.compute_capability or "")
    if spec.os == "wsl" and capability < numbers(wsl.oldest_capability):
        return (
            f"WSL2 needs a {wsl.oldest_architecture} card or later, "
            f"and {gpu.name} is {gpu.architecture}"
        )
    if spec.driver and gpu.last_driver and not within_branch(spec.driver, gpu.last_driver):
        return f"driver {spec.driver} has dropped {gpu.name}, whose last is R{gpu.last_driver}"
    if spec.driver and gpu.first_driver and not at_least(spec.driver, gpu.first_driver):
        return f"driver {spec.driver} predates {gpu.name}, whose first is R{gpu.first_driver}"
    return None


def is_on_a_board(gpu: Gpu) -> bool:
    """A Jetson or a T4G."""
    is_served = gpu.kind == "apple" or gpu.compute_capability in systems().arm_capabilities
    return gpu.arm_host and not is_served


def capping_card(spec: Spec) -> Gpu | None:
    """One machine has one driver, so the card that drivers dropped first caps it for all."""
    capped = [gpu for gpu in spec.gpus if gpu.last_driver]
    return min(capped, key=lambda gpu: numbers(gpu.last_driver or ""), default=None)


def within_branch(driver: str, branch: str) -> bool:
    return numbers(driver)[0] <= numbers(branch)[0] + _BRANCH_WIDTH


def cuda_for_missing_kernels(stack: Stack, gpu: Gpu) -> CudaRelease | None:
    """For a card that has machine code for only some kernels: whose driver compiles the rest."""
    capability = numbers(gpu.compute_capability or "0")
    own = [s for s in stack.sass if numbers(s)[0] == capability[0] and numbers(s) <= capability]
    is_partial = own and all(sass in stack.partial_sass for sass in own)
    return first_to_compile(stack.ptx_version) if is_partial and stack.ptx_version else None


def library_driver(stack: Stack, spec: Spec, gpus: Sequence[Gpu]) -> str | None:
    """The oldest driver that knows these cards, and loads this stack's CUDA for them."""
    if stack.runtime is None:
        return None
    by_ptx = any(compiles_ptx(stack, gpu) for gpu in gpus)
    cuda = cuda_releases()[stack.runtime.cuda]
    floors = [cuda.driver(spec.os, compiles_ptx=by_ptx)]
    floors += [gpu.first_driver for gpu in gpus if gpu.first_driver]
    return max(floors, key=numbers)


def min_driver(stack: Stack, spec: Spec, gpus: Sequence[Gpu]) -> str | None:
    """The oldest driver that runs this stack on all these cards."""
    floor = library_driver(stack, spec, gpus)
    cudas = filter(None, (cuda_for_missing_kernels(stack, gpu) for gpu in gpus))
    return floor and max([floor, *(cuda.shipped_driver(spec.os) for cuda in cudas)], key=numbers)


def driver_cuda(stack: Stack, cuda: str, gpus: Sequence[Gpu]) -> str:
    """The same limit, as the CUDA version that the driver must report."""
    by_ptx = any(compiles_ptx(stack, gpu) for gpu in gpus)
    cudas = filter(None, (cuda_for_missing_kernels(stack, gpu) for gpu in gpus))
    own = cuda_releases()[cuda].driver_cuda(compiles_ptx=by_ptx)
    return max([own, *(each.version for each in cudas)], key=numbers)


def compile_fault(stack: Stack, gpu: Gpu, catalog: Catalog) -> Objection | None:
    seen = catalog.compilations_of(stack).get(gpu.compute_capability or "")
    if not seen or seen.result != "fails":
        return None
    card = f"{gpu.name} (compute capability {gpu.compute_capability})"
    return Objection("compiles", f"was seen to fail when it compiles GPU code for {card}")


def ptx_fault(stack: Stack, spec: Spec, gpu: Gpu) -> Objection | None:
    """The driver loads the stack, and cannot compile the kernels that this card lacks."""
    cuda = cuda_for_missing_kernels(stack, gpu)
    objection = cuda and driver_objection(spec, cuda.shipped_driver(spec.os))
    if not objection:
        return None
    why = f"an older one cannot compile most of its GPU code for {gpu.name}"
    return Objection("driver", f"{objection.reason}: {why}")


def driver_objection(spec: Spec, needed: str | None) -> Objection | None:
    if needed is None:
        return None
    if spec.driver:
        if at_least(spec.driver, needed):
            return None
        return Objection("driver", f"needs driver {needed} or later, not {spec.driver}")
    cap = capping_card(spec)
    if cap and cap.last_driver and not within_branch(needed, cap.last_driver):
        last = f"the last for {cap.name} is version {cap.last_driver}"
        return Objection("driver", f"needs driver {needed} or later, and {last}")
    return None
