"""The outcome of choosing: a stack for a target, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from envgen.base.wording import listing
from envgen.catalog.evidence import Run, describe, describe_plainly
from envgen.catalog.stacks import Keras, Stack
from envgen.hardware.gpu import Gpu
from envgen.model.summary import CardSummary, Rejection, Summary
from envgen.target.spec import Spec


@dataclass(frozen=True)
class Objection:
    """Why a rule refuses a stack. The reason completes the sentence "TensorFlow 2.10 ..."."""

    rule: str
    reason: str


@dataclass(frozen=True)
class CardFit:
    gpu: Gpu
    # Why the stack cannot use it, as a full clause.
    problem: str | None = None
    compiles_ptx: bool = False

    @property
    def usable(self) -> bool:
        return self.problem is None


@dataclass(frozen=True)
class Choice:
    """One way to serve a target."""

    stack: Stack
    python: str
    keras: Keras
    cards: tuple[CardFit, ...]
    min_driver: str | None
    run: Run | None
    # The capabilities that the stack was seen to compile GPU code for.
    compiles_for: tuple[str, ...] = ()

    @property
    def compiles_ptx(self) -> bool:
        return any(card.compiles_ptx for card in self.cards)


@dataclass(frozen=True)
class Needs:
    """Packages that a target needs beyond its stack, and what to tell the user about them."""

    pip: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # Useful pip packages that are left out, with a warning, where they cannot be had.
    wishes: tuple[str, ...] = ()
    # Useful conda packages, left out without a word where they cannot be had. A venv has none.
    conda_wishes: tuple[str, ...] = ()
    # A TensorFlow for the CPU, beside another back end.
    tensorflow: Stack | None = None


@dataclass(frozen=True)
class Plan:
    spec: Spec
    choice: Choice
    needs: Needs
    reasons: tuple[str, ...]
    rejected: tuple[Rejection, ...]
    warnings: tuple[str, ...]
    # What an adopted project's code showed, each with the keys subject, value, where and why.
    inferred: tuple[Mapping[str, str], ...] = ()
    # Its imports that no package is known to supply.
    unknown_imports: tuple[str, ...] = ()

    @property
    def stack(self) -> Stack:
        return self.choice.stack

    @property
    def needs_conda(self) -> bool:
        """Whether a venv is not enough. A conda program serves only a conda environment."""
        added = [each.name for each in self.spec.dependencies if each.in_conda]
        others = {*self.needs.conda, *added} - {"micromamba"}
        return self.stack.cuda_from == "conda" or bool(others)

    @property
    def evidence(self) -> str:
        return self.choice.run.level if self.choice.run else "documented"

    @property
    def evidence_detail(self) -> str:
        """How far the stack is proven, and where this target differs from what was run."""
        run = self.choice.run
        if run is None or run.failure:
            return describe(run)
        return f"{describe(run, on_cpu=self.stack.on_cpu)} {self._checked(run)}"

    @property
    def tested(self) -> str:
        """The same for people, with what was compiled for the target's own cards."""
        run = self.choice.run
        checked = [self._checked(run)] if run and not run.failure else []
        level = describe_plainly(run, on_cpu=self.stack.on_cpu)
        return " ".join([level, *self._compiling(), *checked])

    def _checked(self, run: Run) -> str:
        choice = self.choice
        differences = {
            f"Python {choice.python}": run.python != choice.python,
            f"{choice.keras.package or 'tf.keras'} {choice.keras.version}": (
                run.keras != choice.keras.module or choice.keras not in choice.stack.keras
            ),
            "TensorFlow 1's API": self.spec.has_api_1,
            "WSL2": self.spec.os == "wsl",
        }
        unrun = " or ".join(what for what, differs in differences.items() if differs)
        checked = f"Checked on {run.date} with Python {run.python}"
        return f"{checked}, not with {unrun}." if unrun else f"{checked}."

    def _compiling(self) -> Iterator[str]:
        if self.stack.backend == "torch":  # Its kernels come compiled.
            return
        usable = [c.gpu for c in self.choice.cards if c.usable and c.gpu.compute_capability]
        compiles = self.choice.compiles_for
        if seen := [gpu.name for gpu in usable if gpu.compute_capability in compiles]:
            yield f"It was seen to compile GPU code for {listing(seen)}, not to run it."
        if unseen := [gpu.name for gpu in usable if gpu.name not in seen]:
            yield f"It was not seen to compile GPU code for {listing(unseen, 'or')}."

    @property
    def summary(self) -> Summary:
        choice, stack, runtime = self.choice, self.stack, self.stack.runtime
        beside = self.needs.tensorflow
        return Summary(
            label=self.spec.label,
            name=self.spec.name,
            os=self.spec.os,
            glibc=self.spec.glibc,
            python=choice.python,
            keras=choice.keras.version,
            keras_package=choice.keras.package,
            cuda=runtime.cuda if runtime else None,
            cudnn=runtime.cudnn if runtime else None,
            cuda_from=stack.cuda_from,
            metal=stack.metal,
            needs_conda=self.needs_conda,
            min_driver=choice.min_driver,
            stack_id=stack.id,
            evidence=self.evidence,
            evidence_detail=self.evidence_detail,
            tested=self.tested,
            front_ends=tuple(self.spec.front_ends),
            cards=tuple(
                CardSummary(card.gpu.name, card.gpu.compute_capability, card.usable)
                for card in choice.cards
            ),
            distribution=stack.distribution,
            version=stack.version,
            reasons=self.reasons,
            rejected=self.rejected,
            warnings=self.warnings,
            compiles_for=choice.compiles_for,
            backend=stack.backend,
            arch=stack.runs_on.arch,
            other_tensorflow=(beside.distribution, beside.version) if beside else None,
        )

    def to_json(self) -> dict[str, Any]:
        return self.summary.to_json()
