"""TensorFlow, which names no CUDA of its own and so takes the stack's runtime."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import assert_never

from envgen.base.versions import at_least
from envgen.catalog.accelerators import Cpu, Cuda, Metal
from envgen.catalog.stacks import Stack
from envgen.model.plan import Plan

SMOKE_PARTS: Sequence[str] = ("smoke/on_tensorflow", "smoke/uses")
# The uses of packages are written for TensorFlow 2's API, so there packages are only imported.
API_1_SMOKE_PARTS: Sequence[str] = ("smoke/on_tensorflow", "smoke/tensorflow_1")


def requirements(plan: Plan) -> Iterator[str]:
    stack = plan.stack
    match stack.accelerator:
        case Metal(plugin):
            yield f"tensorflow-metal=={plugin}"
        case Cuda(ptxas=ptxas):
            yield from [ptxas] if ptxas and stack.has_ptxas else []
        case Cpu():
            pass
        case other:
            assert_never(other)


def hook_variables(plan: Plan) -> dict[str, str]:
    variables = {"TF_USE_LEGACY_KERAS": "1"} if plan.choice.keras.package == "tf-keras" else {}
    if plan.stack.runtime:
        # Or it takes nearly all of the card at once, and leaves cuDNN and the display none.
        variables["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    return variables


def compiles_with_xla(stack: Stack) -> bool:
    return stack.has_ptxas or (stack.on_cpu and at_least(stack.version, "2.16"))
