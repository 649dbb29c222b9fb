"""Other back ends, and the CPU, for a card that TensorFlow serves poorly or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envgen.catalog.evidence import describe_plainly
from envgen.catalog.load import Catalog
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.choose import packages
from envgen.choose.ranking import rank
from envgen.model.plan import Choice, Plan
from envgen.target.spec import Spec

_CARD_RULES = ("kernels", "cuda-support", "cudnn")


def other_backends(spec: Spec, catalog: Catalog) -> Iterator[Choice]:
    """The best of each that has machine code for all the cards."""
    for backend in (name for name in BACKENDS if name != spec.backend):
        other = replace(spec, backend=backend, tensorflow=None, backend_versions=None, ruled_out=())
        best = rank(replace(other, demands=tuple(packages.known_demands(other))), catalog).best
        if best and all(card.usable for card in best.cards) and not best.compiles_ptx:
            yield best


def without_cards(spec: Spec) -> Spec:
    return replace(spec, gpus=(), driver=None, cuda=None, cuda_from=None)


def mentions(plan: Plan, catalog: Catalog) -> Iterator[str]:
    spec = plan.spec
    is_left_behind = any(each.rule in _CARD_RULES for each in plan.rejected[:1])
    is_poorly_served = spec.backend == TENSORFLOW and (plan.choice.compiles_ptx or is_left_behind)
    if not spec.gpus or not (is_poorly_served or spec.runs_on.arch == "arm64"):
        return
    for choice in other_backends(spec, catalog):
        yield (
            f"Keras 3 can also run on {choice.stack.title}, which has GPU code for this card: "
            f"--backend {choice.stack.backend}. {describe_plainly(choice.run)}"
        )
