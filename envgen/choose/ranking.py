"""Filter the stacks by the rules, then sort what is left."""

from __future__ import annotations

from dataclasses import dataclass

from envgen.base.versions import numbers
from envgen.catalog.load import Catalog
from envgen.catalog.stacks import Stack
from envgen.choose import beside_torch, packages
from envgen.choose.rules import try_stack
from envgen.model.plan import Choice, Objection
from envgen.target.spec import Spec


@dataclass(frozen=True)
class Ranking:
    """What fits a target, best first, and why each other stack does not."""

    choices: tuple[Choice, ...]
    objections: tuple[tuple[Stack, Objection], ...]

    @property
    def best(self) -> Choice | None:
        return self.choices[0] if self.choices else None


def rank(spec: Spec, catalog: Catalog) -> Ranking:
    any_patch = spec.versions is not None or bool(spec.as_of or spec.ruled_out or spec.demands)
    pairs = catalog.pairs_on(spec.runs_on) if beside_torch.must_share(spec) else []
    # A patch with proof stays on offer while the one that will replace it has none.
    offered = [
        stack
        for stack in (*pairs, *catalog.on(spec.runs_on, spec.line))
        if stack.listed or catalog.runs_of(stack) or any_patch
    ]
    outcomes = [(stack, try_stack(stack, spec, catalog)) for stack in offered]
    choices = [outcome for _, outcome in outcomes if isinstance(outcome, Choice)]
    return Ranking(
        # The sort is stable, so equals keep the matrix's order of patches and runtimes.
        choices=tuple(sorted(choices, key=lambda c: merit(c, spec, catalog), reverse=True)),
        objections=tuple((s, why) for s, why in outcomes if isinstance(why, Objection)),
    )


def reach(choice: Choice) -> tuple[bool, int]:
    """Serve the most cards, but not by sending the others back to a hand-installed CUDA."""
    return choice.stack.cuda_from != "system", sum(card.usable for card in choice.cards)


def merit(choice: Choice, spec: Spec, catalog: Catalog) -> tuple[object, ...]:
    """The newest wins, up to the time of the target's packages. Past that time, the oldest."""
    stack, failed = choice.stack, bool(choice.run and choice.run.failure)
    late = packages.lateness(stack, spec, catalog) is not None
    # The older a host of TensorFlow 1's API is, the more of it is left.
    oldest_first = late or spec.has_api_1
    age = tuple(-number if oldest_first else number for number in numbers(stack.minor))
    in_source = len(packages.without_wheels(spec, choice.python))
    is_wary = any(card.gpu.compute_capability in stack.wary_of for card in choice.cards)
    rest = not failed, not choice.compiles_ptx, not is_wary, stack.listed
    return *reach(choice), -in_source, not late, bool(stack.torch), age, *rest
