"""What one target could settle for, with what it has locked first."""

from __future__ import annotations

from dataclasses import dataclass, replace

from envgen.base.versions import minor
from envgen.catalog.history import history
from envgen.catalog.load import Catalog
from envgen.catalog.platforms import platform_of
from envgen.catalog.stacks import Stack
from envgen.choose.nofit import no_fit, require_one_driver
from envgen.choose.ranking import Ranking, rank, reach
from envgen.choose.rules import try_stack
from envgen.model.plan import Choice
from envgen.model.summary import Summary
from envgen.target import values
from envgen.target.spec import Spec


@dataclass(frozen=True)
class Locked:
    """What an existing bundle chose for a target. It stays for as long as it fits."""

    summary: Summary
    any_patch: bool = False

    @property
    def version(self) -> str:
        return minor(self.summary.version) if self.any_patch else self.summary.version

    def likeness(self, stack: Stack) -> tuple[bool, bool]:
        """Whether it has the very same CUDA packages, and whether at least the same versions."""
        held, runtime = self.summary, stack.runtime
        offered = (runtime.source, runtime.cuda, runtime.cudnn) if runtime else (None,) * 3
        is_same = bool(stack.torch) and held.stack_id.endswith(stack.accelerator.id)
        return is_same, offered == (held.cuda_from, held.cuda, held.cudnn)


@dataclass(frozen=True)
class Member:
    spec: Spec
    ranking: Ranking
    is_locked: bool
    # In order of preference.
    options: tuple[Choice, ...]


def member_for(spec: Spec, catalog: Catalog, locked: Locked | None) -> Member:
    require_one_driver(spec)
    ranking = rank(spec, catalog)
    if ranking.best is None:
        raise no_fit(spec, ranking, catalog)
    kept = []
    if locked and platform_of(locked.summary.os).os == spec.runs_on.os:
        kept = [
            _as_locked(choice, spec, catalog, locked)
            for choice in with_version(spec, locked.version, catalog)
            if reach(choice) >= reach(ranking.best)
            and (choice.stack.torch or not ranking.best.stack.torch)
        ]
        kept.sort(key=lambda choice: locked.likeness(choice.stack), reverse=True)
    return Member(spec, ranking, locked is not None, (*kept, *ranking.choices))


def with_version(spec: Spec, version: str, catalog: Catalog) -> tuple[Choice, ...]:
    """What fits within a minor or a patch, even one that is no longer listed."""
    wanted = values.tensorflow(version) & (spec.versions or "")
    choices = rank(spec.with_versions(wanted), catalog).choices
    return tuple(choice for choice in choices if not (choice.run and choice.run.failure))


def _as_locked(choice: Choice, spec: Spec, catalog: Catalog, locked: Locked) -> Choice:
    python, named = spec.python or locked.summary.python, values.tensorflow(choice.stack.version)
    held = replace(spec.with_versions(named), python=python)
    if spec.as_of and not spec.keras and not any(d.keras is not None for d in spec.demands):
        # A date chooses Keras only once. Bundles exist whose date did not choose it at all.
        own = locked.summary.keras if locked.summary.keras_package == "keras" else None
        held = replace(held, as_of=None, keras=own if own in history().keras else None)
    kept = try_stack(choice.stack, held, catalog)
    return kept if isinstance(kept, Choice) and not (kept.run and kept.run.failure) else choice
